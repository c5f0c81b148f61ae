//! What `codex exec` prints on stderr.
//!
//! Only its plain mode tells of hooks: an event and a status for each run of the main thread. Commands'
//! output shares the stream, so Codex is made to use colour, and its own lines are known by their styles.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    domain::{
        event::Event,
        message::{Fact, Item, ItemStatus, Run, Topic, TurnEnd},
        status::{RunStatus, Status, TurnStatus},
    },
    spec::wording,
};

/// In `source`, `<1>` stands for the escape sequence of style 1.
fn styled(source: &str) -> Regex {
    let source = source.replace('<', r"(?:\x1b\[").replace('>', "m)");
    Regex::new(&format!("(?m)^{source}")).expect("the pattern is valid")
}

static THREAD: LazyLock<Regex> = LazyLock::new(|| styled(r"<1>session id:<0> (\S+)"));
static HOOK: LazyLock<Regex> = LazyLock::new(|| styled(r"<1>hook:<0> <2>(\w+)<0>(?: (\w+))?$"));
static NOTICE: LazyLock<Regex> = LazyLock::new(|| styled(r"<1><\d+>(warning|deprecated):<0>+ ([^\x1b]*)"));
static ERROR: LazyLock<Regex> = LazyLock::new(|| styled(r"<1>?<31>ERROR:<0>+ ([^\x1b]*)"));
static INTERRUPTED: LazyLock<Regex> = LazyLock::new(|| styled(r"(?:<2>turn interrupted<0>|task interrupted)$"));
static COMMAND: LazyLock<Regex> = LazyLock::new(|| styled(r"<35><3>exec<0>+\n<1>((?s).*?)<0> in "));
static MCP_CALL: LazyLock<Regex> =
    LazyLock::new(|| styled(r"(?:<1>mcp:<0> .*\(<\d+>|<3[12]>\S+\(.*\) )(completed|success|failed)(?:<0>\)| in \d)"));
static STYLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[\d;]*m").expect("the pattern is valid"));

pub(super) struct Printed<'a>(pub &'a str);

impl Printed<'_> {
    pub fn thread(&self) -> Option<&str> {
        Some(THREAD.captures(self.0)?.get(1)?.as_str())
    }

    /// The commands that began, each without the shell and the quotes around it.
    pub fn commands(&self) -> impl Iterator<Item = String> {
        let unwrapped = |line: &str| shlex::split(line).and_then(|mut words| words.pop()).unwrap_or(line.into());
        COMMAND.captures_iter(self.0).map(move |line| unwrapped(&line[1]))
    }

    /// Its runs name no handler and its items no call. Each kind is in Codex's order.
    pub fn facts(&self) -> Vec<Fact> {
        let hooks = HOOK.captures_iter(self.0).map(|line| {
            let event = Event::named(&line[1]).map_or(line[1].into(), Event::camel_case);
            match line.get(2).and_then(|word| RunStatus::deserialize(json!(word.as_str().to_lowercase())).ok()) {
                Some(status) => Fact::HookEnded(Run::of_no_handler(event, status)),
                None => Fact::HookStarted(Run::of_no_handler(event, Status::Running.into())),
            }
        });
        let notices = NOTICE.captures_iter(self.0).map(|line| {
            let text = line[2].trim().to_owned();
            let about = match &line[1] {
                "deprecated" => Topic::Deprecation,
                _ if wording::is_load_warning(false, &text) => Topic::Loading,
                _ => Topic::Other,
            };
            Fact::Warning { text, about }
        });
        let commands = self.commands().map(|command| Item::Command { command, declined: false });
        let mcp_calls = MCP_CALL.captures_iter(self.0).map(|line| {
            let status = if &line[1] == "failed" { ItemStatus::Failed } else { ItemStatus::Completed };
            Item::McpCall { arguments: Value::Null, status }
        });
        let items = commands.chain(mcp_calls).map(|item| Fact::Item { id: String::new(), completed: true, item });
        hooks.chain(notices).chain(items).collect()
    }

    /// How the turn ended, given the exit code. None if Codex gave up outside a turn.
    pub fn end(&self, code: i32) -> Option<TurnEnd> {
        let error = ERROR.captures_iter(self.0).last().map(|line| line[1].trim().to_owned());
        let (status, error) = match (code, error) {
            _ if self.thread().is_none() => return None,
            (0 | 1, _) if INTERRUPTED.is_match(self.0) => (TurnStatus::Interrupted, None),
            (0, _) => (TurnStatus::Completed, None),
            (1, Some(message)) => (TurnStatus::Failed, Some((error_kind(&message).into(), message))),
            _ => return None,
        };
        Some(TurnEnd { status, error })
    }

    pub fn unstyled(&self) -> String {
        STYLE.replace_all(self.0, "").into()
    }
}

/// The name that app-server has for an error of the model's. `exec` prints only the message.
fn error_kind(message: &str) -> &'static str {
    match message {
        _ if message.contains("experiencing high demand") => "internalServerError",
        _ if message.starts_with("exceeded retry limit") => "responseTooManyFailedAttempts",
        _ => "other",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADER: &str = "\x1b[1msession id:\x1b[0m t1\n";

    #[test]
    fn a_command_that_prints_codexs_words_is_not_believed() {
        let text = format!("{HEADER}hook: Stop Completed\nwarning: no\nERROR: no\nturn interrupted\n");
        assert!(Printed(&text).facts().is_empty());
        assert_eq!(Printed(&text).end(0).unwrap().status, TurnStatus::Completed);
    }

    #[test]
    fn an_exit_that_no_turn_explains_is_no_end() {
        assert!(Printed(HEADER).end(1).is_none());
        assert!(Printed("").end(0).is_none());
    }
}

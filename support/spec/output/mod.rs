//! What Codex makes of one run of a hook. The suite holds this against every run that app-server reports.

mod schema;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Block, Feature, Occasion, Release, events::Stdout};
use crate::domain::{
    event::Event,
    message::Entry,
    status::{EntryKind, Status},
};

/// How a hook's process ended, as Codex sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    Exit(i32),
    Signal,
    /// After so many seconds, where the release lists them.
    TimedOut(Option<u64>),
    /// It exited while Codex was still writing its input, on a release that minds.
    BrokenPipe,
}

/// One finished run of a handler.
#[derive(Clone, Copy)]
pub(crate) struct Output<'a> {
    pub ending: Ending,
    pub stdout: &'a str,
    pub stderr: &'a str,
    /// The handler has `"onFailure": "block"`, and the release knows that field.
    pub blocks_on_failure: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Interpretation {
    /// With `entries`, what app-server reports.
    pub status: Status,
    pub entries: Vec<Entry>,
    /// The input that it gives a call in place of the model's.
    pub rewrite: Option<Value>,
    /// It answers an approval in the user's place, with a yes.
    pub approves: bool,
    /// It was written as a refusal, whether or not Codex took it for one.
    pub means_to_refuse: bool,
    /// Why Codex refused or passed over what it printed.
    pub flaw: Option<Flaw>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    AnswerOnStderr,
    AnswerAfterExit(i32),
    Exit2WithoutReason,
    Exit2CannotBlock,
    ByteOrderMark,
    /// With the parser's error.
    InvalidJson(String),
    NotAnObject,
    TextBeforeJson,
    StartsWithBracket,
    PlainText,
    /// `path` is that of the field, `home` that of the object that takes it, and `usable` what may stand in its place.
    UnknownField {
        path: String,
        home: Option<String>,
        usable: Vec<&'static str>,
    },
    /// A field for context, on an event that takes none.
    NoContext {
        path: String,
    },
    MissingField {
        object: String,
        name: &'static str,
    },
    WrongValue {
        name: &'static str,
        wanted: &'static str,
    },
    Incomplete {
        needs: &'static str,
    },
    /// A yes, in a field that takes only a no.
    NeedlessYes {
        name: &'static str,
    },
    /// Codex's own error says what.
    Unsupported,
}

impl Interpretation {
    fn completed() -> Self {
        Self {
            status: Status::Completed,
            entries: Vec::new(),
            rewrite: None,
            approves: false,
            means_to_refuse: false,
            flaw: None,
        }
    }

    fn ends(self, status: Status) -> Self {
        Self { status, ..self }
    }

    fn says(mut self, kind: EntryKind, text: Option<impl Into<String>>) -> Self {
        self.entries.extend(text.map(|text| Entry { kind, text: text.into() }));
        self
    }

    fn fails(self, why: impl Into<String>) -> Self {
        self.ends(Status::Failed).says(EntryKind::Error, Some(why))
    }

    fn blocks(self, reason: impl Into<String>) -> Self {
        self.ends(Status::Blocked).says(EntryKind::Feedback, Some(reason))
    }

    fn because(self, flaw: Flaw) -> Self {
        Self { flaw: Some(flaw), ..self }
    }
}

pub(crate) fn interpret(release: Release, event: Event, output: Output) -> Interpretation {
    let mut result = by_ending(release, event, output);
    result.means_to_refuse = means_to_refuse(output);
    if result.means_to_refuse && result.flaw.is_none() {
        result.flaw = match output.ending {
            Ending::Exit(0) if output.stdout.trim().is_empty() => Some(Flaw::AnswerOnStderr),
            Ending::Exit(2) if event.spec().block.is_none() => Some(Flaw::Exit2CannotBlock),
            Ending::Exit(code) if code != 0 && code != 2 => Some(Flaw::AnswerAfterExit(code)),
            _ => None,
        };
    }
    if result.status == Status::Failed && output.blocks_on_failure {
        return result
            .blocks(format!("{event} hook failed. This hook is configured to block continuation on failure."));
    }
    result
}

fn trimmed(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn by_ending(release: Release, event: Event, output: Output) -> Interpretation {
    let (result, spec, stderr) = (Interpretation::completed(), event.spec(), trimmed(output.stderr));
    match (output.ending, stderr, spec.block) {
        (Ending::TimedOut(Some(seconds)), ..) => result.fails(format!("hook timed out after {seconds}s")),
        (Ending::TimedOut(None), ..) => result.fails("hook timed out"),
        (Ending::BrokenPipe, ..) => result.fails("failed to write hook stdin: Broken pipe (os error 32)"),
        (ending, ..) if spec.occasion == Occasion::ModelRequest => {
            let status = if ending == Ending::Exit(0) { Status::Completed } else { Status::Failed };
            result.ends(status).says(EntryKind::Error, stderr)
        }
        (Ending::Signal, ..) if spec.passes_stderr_on => result.fails("hook process terminated without an exit code"),
        (Ending::Signal, ..) => result.fails("hook exited without a status code"),
        (Ending::Exit(0), ..) => by_stdout(release, event, output.stdout),
        (Ending::Exit(_), Some(said), _) if spec.passes_stderr_on => result.fails(said),
        (Ending::Exit(2), Some(said), Some(Block::ReplacesOutput)) if !release.has(Feature::BlockedAfterCalls) => {
            result.says(EntryKind::Feedback, Some(said))
        }
        (Ending::Exit(2), Some(said), Some(_)) => result.blocks(said),
        (Ending::Exit(2), None, Some(block)) => {
            result.fails(missing_reason(release, event, block)).because(Flaw::Exit2WithoutReason)
        }
        (Ending::Exit(code), ..) => result.fails(format!("hook exited with code {code}")),
    }
}

fn missing_reason(release: Release, event: Event, block: Block) -> String {
    if !release.has(Feature::NamedMissingReason) {
        return "hook exited with code 2 without stderr feedback".into();
    }
    let reason = match block {
        Block::ContinuesTurn => "a continuation prompt",
        Block::RefusesApproval => "a denial reason",
        Block::ReplacesOutput => "feedback",
        Block::RefusesPrompt | Block::RefusesCall => "a blocking reason",
    };
    format!("{event} hook exited with code 2 but did not write {reason} to stderr")
}

fn by_stdout(release: Release, event: Event, stdout: &str) -> Interpretation {
    let (result, spec) = (Interpretation::completed(), event.spec());
    let Some(stdout) = trimmed(stdout).filter(|_| spec.stdout != Stdout::Nothing) else { return result };
    let flaw = match schema::parse(release, event, stdout) {
        Ok(json) => return verdict::of(release, event, &json),
        Err(flaw) => flaw,
    };
    let looks_like_json = stdout.starts_with(['{', '[']);
    let result = match spec.stdout {
        Stdout::JsonOnly if spec.occasion == Occasion::Interrupt && !looks_like_json => {
            result.fails(format!("{event} hook returned non-JSON stdout"))
        }
        Stdout::JsonOrContext if !looks_like_json => result.says(EntryKind::Context, Some(stdout)),
        Stdout::Json if !looks_like_json => result,
        _ if spec.output_name.is_empty() => result.fails(format!("hook returned invalid {event} hook JSON output")),
        _ => result.fails(format!("hook returned invalid {} JSON output", spec.output_name)),
    };
    result.because(flaw)
}

fn means_to_refuse(output: Output) -> bool {
    static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i-u)(decision|behavior)"?\s*:\s*"?(deny|block)\b|"continue"\s*:\s*false"#)
            .expect("the pattern is valid")
    });
    let refuses = |fields: &Value| {
        let verdicts = [&fields["decision"], &fields["permissionDecision"], &fields["decision"]["behavior"]];
        let mut verdicts = verdicts.into_iter().filter_map(Value::as_str).map(str::to_lowercase);
        fields["continue"] == false || verdicts.any(|verdict| verdict == "deny" || verdict == "block")
    };
    match serde_json::from_str::<Value>(output.stdout) {
        _ if output.ending == Ending::Exit(2) => true,
        Ok(json) => refuses(&json) || refuses(&json["hookSpecificOutput"]),
        Err(_) if output.stdout.trim().is_empty() => {
            output.stderr.trim().starts_with('{') && REFUSAL.is_match(output.stderr)
        }
        Err(_) => output.stdout.contains('{') && REFUSAL.is_match(output.stdout),
    }
}

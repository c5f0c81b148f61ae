//! What a hook prints and exits with: the samples that the page lists, and what a scenario's command gives.

use std::sync::LazyLock;

use hooktrace::{
    Event,
    internal::{self, Reading},
};
use regex::Regex;
use semver::Version;
use serde_json::Value;

/// A name, an exit code and stdout. `SPECIFIC` stands for the start of `hookSpecificOutput`, up to the event's name.
type Sample = (&'static str, i32, &'static str);

/// What works on some event.
const ANSWERS: &[Sample] = &[
    ("no output", 0, ""),
    ("plain text", 0, "Some text."),
    ("`additionalContext`", 0, r#"{SPECIFIC,"additionalContext":"…"}}"#),
    (EXIT_2_WITH_A_REASON, 2, ""),
    ("`decision: block`", 0, r#"{"decision":"block","reason":"…"}"#),
    ("`permissionDecision: deny`", 0, r#"{SPECIFIC,"permissionDecision":"deny","permissionDecisionReason":"…"}}"#),
    ("`updatedInput`", 0, r#"{SPECIFIC,"permissionDecision":"allow","updatedInput":{"command":"…"}}}"#),
    ("`behavior: allow`", 0, r#"{SPECIFIC,"decision":{"behavior":"allow"}}}"#),
    ("`behavior: deny`", 0, r#"{SPECIFIC,"decision":{"behavior":"deny","message":"…"}}}"#),
    ("`continue: false`", 0, r#"{"continue":false,"stopReason":"…"}"#),
    ("`systemMessage`", 0, r#"{"systemMessage":"…"}"#),
];

const MISTAKES: &[Sample] = &[
    ("exit 1", 1, ""),
    ("exit 1 after a block", 1, r#"{"decision":"block","reason":"…"}"#),
    ("exit 2 with nothing on stderr", 2, ""),
    ("a verdict after a log line", 0, "Checking.\n{\"decision\":\"block\",\"reason\":\"…\"}"),
    ("broken JSON", 0, r#"{"decision":"#),
    ("text that starts with `[`", 0, "[tag] Some text."),
    ("`additionalContext` at the top level", 0, r#"{"additionalContext":"…"}"#),
    ("a block with no `reason`", 0, r#"{"decision":"block"}"#),
    ("a block with context", 0, r#"{"decision":"block","reason":"…",SPECIFIC,"additionalContext":"…"}}"#),
    ("`decision: approve`", 0, r#"{"decision":"approve"}"#),
    ("`permissionDecision: allow` alone", 0, r#"{SPECIFIC,"permissionDecision":"allow"}}"#),
    ("`permissionDecision: ask`", 0, r#"{SPECIFIC,"permissionDecision":"ask","permissionDecisionReason":"…"}}"#),
    ("a deny with no reason", 0, r#"{SPECIFIC,"permissionDecision":"deny"}}"#),
    ("an unknown key", 0, r#"{"rule":7,SPECIFIC,"permissionDecision":"deny","permissionDecisionReason":"…"}}"#),
    (
        "`suppressOutput`",
        0,
        r#"{"suppressOutput":true,SPECIFIC,"permissionDecision":"deny","permissionDecisionReason":"…"}}"#,
    ),
    ("`suppressOutput`", 0, r#"{"suppressOutput":true,SPECIFIC,"additionalContext":"…"}}"#),
    ("`updatedInput` with no allow", 0, r#"{SPECIFIC,"updatedInput":{"command":"…"}}}"#),
    ("`updatedInput`", 0, r#"{SPECIFIC,"decision":{"behavior":"allow","updatedInput":{"command":"…"}}}}"#),
    ("`updatedPermissions`", 0, r#"{SPECIFIC,"decision":{"behavior":"allow","updatedPermissions":[]}}}"#),
    ("`updatedToolOutput`", 0, r#"{SPECIFIC,"updatedToolOutput":"…"}}"#),
    ("`updatedMCPToolOutput`", 0, r#"{SPECIFIC,"updatedMCPToolOutput":"…"}}"#),
];

/// The only sample that writes to stderr.
const EXIT_2_WITH_A_REASON: &str = "exit 2 with a reason on stderr";
pub const REASON: &str = "A reason.";

/// The keys whose text Codex reads as a word of its own.
const KEYWORDS: [&str; 4] = ["hookEventName", "decision", "permissionDecision", "behavior"];

/// A command that reads its input, may leave early, echoes, and exits.
static PLAIN_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let start = r"cat >/dev/null|(?<condition>(grep|test) [^;\n]* (&&|\|\|) exit 0)";
    Regex::new(&format!(r"^({start})[;\s]*(?<echoes>(echo '[^']*'( >&2)?[;\s]*)*)(exit (?<exit>\d+))?\s*$")).unwrap()
});
static ECHO: LazyLock<Regex> = LazyLock::new(|| Regex::new("echo '([^']*)'( >&2)?").unwrap());

#[derive(Clone, Default)]
pub struct Answer {
    exit: i32,
    pub stdout: String,
    stderr: String,
    /// On some runs the hook gives no output in its place.
    pub is_conditional: bool,
}

impl Answer {
    pub fn samples(event: Event) -> impl Iterator<Item = (&'static str, Self)> {
        let specific = format!(r#""hookSpecificOutput":{{"hookEventName":"{event}""#);
        ANSWERS.iter().chain(MISTAKES).map(move |&(name, exit, stdout)| {
            let stderr = if name == EXIT_2_WITH_A_REASON { REASON } else { "" }.into();
            (name, Self { exit, stdout: stdout.replace("SPECIFIC", &specific), stderr, is_conditional: false })
        })
    }

    pub fn is_a_mistake(&self, event: Event) -> bool {
        Self::samples(event).skip(ANSWERS.len()).any(|(_, mistake)| mistake.is_like(self))
    }

    /// `None` where it would take a shell to tell.
    pub fn of_command(command: &str) -> Option<Self> {
        let parts = PLAIN_COMMAND.captures(command)?;
        let exit = parts.name("exit").map_or(0, |exit| exit.as_str().parse().unwrap());
        let mut answer = Self { exit, is_conditional: parts.name("condition").is_some(), ..Self::default() };
        for echo in ECHO.captures_iter(&parts["echoes"]) {
            let stream = if echo.get(2).is_some() { &mut answer.stderr } else { &mut answer.stdout };
            *stream += &format!("{}\n", &echo[1]);
        }
        Some(answer)
    }

    pub fn reading(&self, release: &Version, event: Event) -> Reading {
        internal::interpret(release, event, self.exit, &self.stdout, &self.stderr)
    }

    /// Whether they differ only in their free text. After exit 2, stdout does not count.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.exit, self.stderr.is_empty()) == (other.exit, other.stderr.is_empty())
            && (self.exit == 2 || shape(&self.stdout) == shape(&other.stdout))
    }
}

fn shape(stdout: &str) -> Value {
    match (serde_json::from_str(stdout), stdout.chars().next()) {
        (Ok(json), _) => without_free_text("", json),
        (_, None) => "empty".into(),
        (_, Some('{')) => "broken JSON".into(),
        (_, Some('[')) => "text with a tag".into(),
        _ if stdout.contains("\n{") => "text, then JSON".into(),
        _ => "text".into(),
    }
}

fn without_free_text(key: &str, json: Value) -> Value {
    match json {
        Value::String(_) if !KEYWORDS.contains(&key) => "…".into(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, value)| (key.clone(), without_free_text(&key, value))).collect()
        }
        other => other,
    }
}

#[rstest::rstest]
#[case("cat >/dev/null", Some("no output"))]
#[case("cat >/dev/null; echo 'No.' >&2; exit 2", Some(EXIT_2_WITH_A_REASON))]
#[case("cat >/dev/null; echo 'No.'; exit 2", Some("exit 2 with nothing on stderr"))]
#[case(r#"grep -q x || exit 0; echo '{"reason":"No.","decision":"block"}'"#, Some("`decision: block`"))]
#[case(r#"cat >/dev/null; echo '{"decision":"deny","reason":"No."}'"#, None)]
#[case("cat >/dev/null; echo 'No.' >file", None)]
fn a_command_stands_only_for_the_answer_that_it_gives(#[case] command: &str, #[case] expected: Option<&str>) {
    let given = Answer::of_command(command);
    let sample = Answer::samples(Event::Stop).find(|(_, sample)| given.as_ref().is_some_and(|it| it.is_like(sample)));
    assert_eq!(sample.map(|(name, _)| name), expected);
}

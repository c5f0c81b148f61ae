//! What Codex makes of one hook run, for the surfaces that do not say.
//!
//! The rules are those of Codex's `hooks` crate. A test plays every form of answer on app-server and
//! on `exec`, and holds that the two traces agree.

use serde_json::Value;

use crate::domain::{
    dialect::Dialect,
    event::Event,
    output_rules,
    report::Entry,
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
pub(crate) struct Output<'a> {
    pub event: Event,
    /// The handler has `"onFailure": "block"`, and the release knows that field.
    pub blocks_on_failure: bool,
    pub ending: Ending,
    pub stdout: &'a str,
    pub stderr: &'a str,
}

/// The status and the entries that app-server reports for a run.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Answer {
    pub status: Status,
    pub entries: Vec<Entry>,
}

impl Answer {
    fn completed() -> Self {
        Self { status: Status::Completed, entries: Vec::new() }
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
}

fn trimmed(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn reason(field: &Value) -> Option<&str> {
    field.as_str().and_then(trimmed)
}

impl Output<'_> {
    pub fn answer(&self, dialect: Dialect) -> Answer {
        let answer = self.by_ending(dialect);
        if answer.status == Status::Failed && self.blocks_on_failure {
            let event = self.event;
            return answer
                .blocks(format!("{event} hook failed. This hook is configured to block continuation on failure."));
        }
        answer
    }

    fn by_ending(&self, dialect: Dialect) -> Answer {
        use Event::*;
        let (answer, event, stderr) = (Answer::completed(), self.event, trimmed(self.stderr));
        let passes_stderr_on = matches!(event, PreCompact | PostCompact | SessionEnd);
        let can_block = matches!(event, UserPromptSubmit | Stop | SubagentStop) || event.is_about_a_tool();
        match (self.ending, stderr) {
            (Ending::TimedOut(Some(seconds)), _) => answer.fails(format!("hook timed out after {seconds}s")),
            (Ending::TimedOut(None), _) => answer.fails("hook timed out"),
            (Ending::BrokenPipe, _) => answer.fails("failed to write hook stdin: Broken pipe (os error 32)"),
            (ending, _) if matches!(event, PreModelRequest | PostModelRequest) => answer
                .ends(if ending == Ending::Exit(0) { Status::Completed } else { Status::Failed })
                .says(EntryKind::Error, stderr),
            (Ending::Signal, _) if passes_stderr_on => answer.fails("hook process terminated without an exit code"),
            (Ending::Signal, _) => answer.fails("hook exited without a status code"),
            (Ending::Exit(0), _) if event == SessionEnd => answer,
            (Ending::Exit(0), _) => self.by_stdout(dialect),
            (Ending::Exit(_), Some(said)) if passes_stderr_on => answer.fails(said),
            (Ending::Exit(2), Some(said)) if event == PostToolUse && dialect.minor() < 141 => {
                answer.says(EntryKind::Feedback, Some(said))
            }
            (Ending::Exit(2), Some(said)) if can_block => answer.blocks(said),
            (Ending::Exit(2), None) if can_block && dialect.minor() < 116 => {
                answer.fails("hook exited with code 2 without stderr feedback")
            }
            (Ending::Exit(2), None) if can_block => {
                let reason = match event {
                    Stop | SubagentStop => "a continuation prompt",
                    PermissionRequest => "a denial reason",
                    PostToolUse => "feedback",
                    _ => "a blocking reason",
                };
                answer.fails(format!("{event} hook exited with code 2 but did not write {reason} to stderr"))
            }
            (Ending::Exit(code), _) => answer.fails(format!("hook exited with code {code}")),
        }
    }

    fn by_stdout(&self, dialect: Dialect) -> Answer {
        use Event::*;
        let (answer, event) = (Answer::completed(), self.event);
        let Some(stdout) = trimmed(self.stdout) else { return answer };
        let Some(json) = serde_json::from_str(stdout).ok().filter(|json| is_valid(dialect, event, json)) else {
            return match event {
                _ if stdout.starts_with(['{', '[']) || matches!(event, Stop | SubagentStop | Interrupt) => {
                    answer.fails(invalid_output(event, stdout))
                }
                SessionStart | SubagentStart | UserPromptSubmit => answer.says(EntryKind::Context, Some(stdout)),
                _ => answer,
            };
        };
        let answer = answer.says(EntryKind::Warning, json["systemMessage"].as_str());
        let taken = match event {
            PreToolUse => pre_tool_use(dialect, &json),
            PermissionRequest => permission_request(&json),
            _ => return stop_or_block(event, &json, answer),
        };
        match taken {
            Err(refused) => answer.fails(format!("{event} hook returned {refused}")),
            Ok(refusal) => {
                let answer = answer.says(EntryKind::Context, context(&json).filter(|_| dialect.minor() >= 129));
                match refusal {
                    Some(reason) => answer.blocks(reason),
                    None => answer,
                }
            }
        }
    }
}

/// In Codex's words, which a scenario may expect.
fn invalid_output(event: Event, stdout: &str) -> String {
    let name = match event {
        Event::Interrupt if !stdout.starts_with(['{', '[']) => return "Interrupt hook returned non-JSON stdout".into(),
        Event::SessionStart => "session start",
        Event::UserPromptSubmit => "user prompt submit",
        Event::PreToolUse => "pre-tool-use",
        Event::PermissionRequest => "permission-request",
        Event::PostToolUse => "post-tool-use",
        Event::SubagentStart => "subagent start",
        Event::SubagentStop => "subagent stop hook",
        Event::Stop => "stop hook",
        Event::Interrupt => "interrupt hook",
        _ => &format!("{event} hook"),
    };
    format!("hook returned invalid {name} JSON output")
}

fn context(json: &Value) -> Option<&str> {
    json["hookSpecificOutput"]["additionalContext"].as_str()
}

const BLOCK_WITHOUT_REASON: &str = "decision:block without a non-empty reason";

/// The events that take `continue: false`, `decision: "block"`, both or neither.
fn stop_or_block(event: Event, json: &Value, answer: Answer) -> Answer {
    let (blocks, after_tool) = (json["decision"] == "block", event == Event::PostToolUse);
    let stops = json["continue"] == false && event != Event::SubagentStart;
    let refused = first_of([
        (after_tool && json["suppressOutput"] == true, "unsupported suppressOutput"),
        (!json["hookSpecificOutput"]["updatedMCPToolOutput"].is_null(), "unsupported updatedMCPToolOutput"),
        (blocks && reason(&json["reason"]).is_none(), BLOCK_WITHOUT_REASON),
        (after_tool && !blocks && !stops && !json["reason"].is_null(), "reason without decision"),
    ]);
    let answer = answer.says(EntryKind::Context, context(json).filter(|_| refused.is_ok()));
    match refused {
        _ if stops => {
            let has_default = matches!(event, Event::PostToolUse | Event::PreCompact | Event::PostCompact);
            let default = has_default.then(|| format!("{event} hook stopped execution"));
            answer.ends(Status::Stopped).says(EntryKind::Stop, json["stopReason"].as_str().map(Into::into).or(default))
        }
        Err(refused) => answer.fails(format!("{event} hook returned {refused}")),
        Ok(()) => match json["reason"].as_str().filter(|_| blocks) {
            Some(reason) if matches!(event, Event::Stop | Event::SubagentStop) => answer.blocks(reason.trim()),
            Some(reason) => answer.blocks(reason),
            None => answer,
        },
    }
}

/// The first fault that is present, in the order in which Codex looks for them.
fn first_of<const N: usize>(faults: [(bool, &'static str); N]) -> Result<(), &'static str> {
    faults.into_iter().find(|(present, _)| *present).map_or(Ok(()), |(_, fault)| Err(fault))
}

/// The hooks before a call can refuse the call, but not stop the turn.
fn leaves_the_turn_alone(json: &Value) -> Result<(), &'static str> {
    first_of([
        (json["continue"] == false, "unsupported continue:false"),
        (!json["stopReason"].is_null(), "unsupported stopReason"),
        (json["suppressOutput"] == true, "unsupported suppressOutput"),
    ])
}

/// The hook's reason to refuse the call, or what Codex refuses in the answer.
fn pre_tool_use(dialect: Dialect, json: &Value) -> Result<Option<&str>, &'static str> {
    leaves_the_turn_alone(json)?;
    let specific = &json["hookSpecificOutput"];
    let (decision, why) = (&specific["permissionDecision"], &specific["permissionDecisionReason"]);
    let (rewrites, refuses_context) = (!specific["updatedInput"].is_null(), dialect.minor() < 129);
    if decision.is_null() && why.is_null() && !rewrites && !(refuses_context && context(json).is_some()) {
        let (decision, why) = (&json["decision"], &json["reason"]);
        first_of([
            (decision == "approve", "unsupported decision:approve"),
            (decision == "block" && reason(why).is_none(), BLOCK_WITHOUT_REASON),
            (decision.is_null() && !why.is_null(), "reason without decision"),
        ])?;
        return Ok(reason(why));
    }
    first_of([
        (rewrites && dialect.minor() < 131, "unsupported updatedInput"),
        (rewrites && decision != "allow", "updatedInput without permissionDecision:allow"),
        (refuses_context && context(json).and_then(trimmed).is_some(), "unsupported additionalContext"),
        (decision == "allow" && !rewrites, "unsupported permissionDecision:allow"),
        (decision == "ask", "unsupported permissionDecision:ask"),
        (
            decision == "deny" && reason(why).is_none(),
            "permissionDecision:deny without a non-empty permissionDecisionReason",
        ),
        (decision.is_null() && !why.is_null(), "permissionDecisionReason without permissionDecision"),
    ])?;
    Ok(reason(why).filter(|_| decision == "deny"))
}

/// As [`pre_tool_use`].
fn permission_request(json: &Value) -> Result<Option<&str>, &'static str> {
    leaves_the_turn_alone(json)?;
    let decision = &json["hookSpecificOutput"]["decision"];
    first_of([
        (!decision["updatedInput"].is_null(), "unsupported updatedInput"),
        (!decision["updatedPermissions"].is_null(), "unsupported updatedPermissions"),
        (decision["interrupt"] == true, "unsupported interrupt:true"),
    ])?;
    let why = reason(&decision["message"]).unwrap_or("PermissionRequest hook denied approval");
    Ok((decision["behavior"] == "deny").then_some(why))
}

/// Whether Codex can parse `json` as an answer to `event`: every key known, and every value of its type.
fn is_valid(dialect: Dialect, event: Event, json: &Value) -> bool {
    let has_only = |object: &Value, keys: &[&str], fits: &dyn Fn(&str, &Value) -> bool| {
        object
            .as_object()
            .is_some_and(|fields| fields.iter().all(|(key, value)| keys.contains(&&**key) && fits(key, value)))
    };
    let is_verdict = |decision: &Value| {
        let keys = ["behavior", "message", "interrupt", "updatedInput", "updatedPermissions"];
        (decision["behavior"] == "allow" || decision["behavior"] == "deny")
            && has_only(decision, &keys, &|key, value| match key {
                "message" => value.is_null() || value.is_string(),
                "interrupt" => value.is_boolean(),
                _ => true,
            })
    };
    // Any event's name will do, but for those whose output Codex never parses.
    let is_event_name = |name: &Value| {
        let is_parsed =
            |event: &&Event| !matches!(event, Event::SessionEnd | Event::PreModelRequest | Event::PostModelRequest);
        Event::ALL.iter().filter(is_parsed).any(|&event| *name == event.to_string() && dialect.has_event(event))
    };
    let is_specific = |specific: &Value| {
        is_event_name(&specific["hookEventName"])
            && has_only(specific, output_rules::specific_keys(event), &|key, value| match key {
                _ if value.is_null() => true,
                "decision" => is_verdict(value),
                "permissionDecision" => ["allow", "deny", "ask"].iter().any(|known| value == known),
                "updatedInput" | "updatedMCPToolOutput" => true,
                _ => value.is_string(),
            })
    };
    has_only(json, &output_rules::top_level_keys(event), &|key, value| match key {
        "continue" | "suppressOutput" => value.is_boolean(),
        _ if value.is_null() => true,
        "decision" => value == "block" || (value == "approve" && event == Event::PreToolUse),
        "hookSpecificOutput" => is_specific(value),
        _ => value.is_string(),
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{Ending::*, *};
    use crate::domain::{dialect::hook_error, event::Event::*};

    /// The status and the entries, with errors in the words of a trace.
    fn read(minor: u64, output: &Output) -> String {
        let answer = output.answer(Dialect::of(&semver::Version::new(0, minor, 0)));
        let entries = answer
            .entries
            .iter()
            .map(|it| format!("; {}: {}", it.kind, hook_error(&it.text).unwrap_or(it.text.clone())));
        format!("{}{}", answer.status, entries.collect::<String>())
    }

    const REWRITE: &str =
        r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{}}}"#;
    const DENY: &str =
        r#"{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"deny","message":"no"}}}"#;

    #[rstest]
    #[case(177, SessionStart, " hello\n", "completed; context: hello")]
    #[case(177, SessionStart, "[tag] hello", "failed; error: invalid output")]
    #[case(177, Stop, "hello", "failed; error: invalid output")]
    #[case(177, PreToolUse, "log\n{\"decision\":\"block\",\"reason\":\"no\"}", "completed")]
    #[case(177, PreToolUse, r#"{"decision":"block","reason":"no"}"#, "blocked; feedback: no")]
    #[case(177, PreToolUse, r#"{"decision":"block","reason":"no","why":1}"#, "failed; error: invalid output")]
    #[case(177, PreToolUse, r#"{"decision":"block"}"#, "failed; error: a verdict without a reason")]
    #[case(
        177,
        PreToolUse,
        r#"{"continue":false,"systemMessage":"m"}"#,
        "failed; warning: m; error: unsupported output"
    )]
    #[case(130, PreToolUse, REWRITE, "failed; error: unsupported output")]
    #[case(131, PreToolUse, REWRITE, "completed")]
    #[case(177, PermissionRequest, DENY, "blocked; feedback: no")]
    #[case(177, Stop, r#"{"continue":false,"stopReason":"s","decision":"block"}"#, "stopped; stop: s")]
    #[case(177, SubagentStart, r#"{"continue":false}"#, "completed")]
    #[case(177, PreModelRequest, "{bad", "completed")]
    fn stdout_is_read_by_the_rules_of_its_event(
        #[case] minor: u64,
        #[case] event: Event,
        #[case] stdout: &str,
        #[case] wanted: &str,
    ) {
        assert_eq!(
            read(minor, &Output { event, blocks_on_failure: false, ending: Exit(0), stdout, stderr: "" }),
            wanted
        );
    }

    #[rstest]
    #[case(177, PreToolUse, Exit(2), "no\n", "blocked; feedback: no")]
    #[case(177, PreToolUse, Exit(2), " ", "failed; error: exit 2 without a reason")]
    #[case(177, PreToolUse, Exit(1), "no", "failed; error: exit 1")]
    #[case(177, SessionStart, Exit(2), "no", "failed; error: exit 2")]
    #[case(177, PreCompact, Exit(2), "no", "failed; error: no")]
    #[case(140, PostToolUse, Exit(2), "no", "completed; feedback: no")]
    #[case(141, PostToolUse, Exit(2), "no", "blocked; feedback: no")]
    #[case(177, Stop, Signal, "", "failed; error: killed by a signal")]
    #[case(177, Stop, TimedOut(Some(1)), "no", "failed; error: timed out")]
    #[case(139, PreToolUse, BrokenPipe, "no", "failed; error: left its stdin unread")]
    fn only_exit_0_lets_stdout_count(
        #[case] minor: u64,
        #[case] event: Event,
        #[case] ending: Ending,
        #[case] stderr: &str,
        #[case] wanted: &str,
    ) {
        let stdout = r#"{"systemMessage":"lost"}"#;
        assert_eq!(read(minor, &Output { event, blocks_on_failure: false, ending, stdout, stderr }), wanted);
    }

    #[test]
    fn a_failure_blocks_where_the_handler_asks_for_that() {
        let output = Output { event: PreToolUse, blocks_on_failure: true, ending: Exit(1), stdout: "", stderr: "" };
        assert!(read(177, &output).starts_with("blocked; error: exit 1; feedback: "));
        assert_eq!(read(177, &Output { ending: Exit(0), ..output }), "completed");
    }
}

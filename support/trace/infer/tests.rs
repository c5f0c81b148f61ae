//! The cases that the real Codex cannot be made to show.

use semver::Version;
use serde_json::json;

use super::*;
use crate::domain::{
    handler::Handler,
    message::{Run, TurnEnd},
    observation::{Exit, GAP, Moment, Observation},
    status::TurnStatus,
};

const SECOND: u64 = 1_000_000;

fn handler(order: i64, matcher: &str) -> Handler {
    let (event, expanded_command) = ("PreToolUse".into(), "guard".into());
    Handler {
        event,
        expanded_command,
        matcher: Some(matcher.into()),
        order: Some(order),
        timeout: Some(10),
        ..Handler::default()
    }
}

fn seen(stdout: &str) -> Observation {
    Observation {
        command: "guard".into(),
        event: "PreToolUse".into(),
        stdin: json!({ "session_id": "main", "tool_name": "Bash" }).to_string(),
        stdout: stdout.into(),
        exit: Some(Exit::Code(0)),
        output_closed: true,
        ..Observation::default()
    }
}

fn turn(observations: Vec<Observation>, announced: &[Status]) -> TurnLog {
    let end = |&status: &Status| Fact::HookEnded(Run::of_no_handler("preToolUse".into(), status.into()));
    let messages = announced.iter().map(|status| Message { thread: "main".into(), fact: end(status) }).collect();
    TurnLog {
        thread: "main".into(),
        inventory: Some(0),
        observations,
        messages,
        end: Some(TurnEnd::default()),
        ..TurnLog::default()
    }
}

/// Each run as its handler's number, its status and its entries, and then the notes.
fn infer(handlers: &[Handler], log: TurnLog) -> (Vec<String>, String) {
    let journal = Journal {
        release: Version::new(0, 177, 3),
        inventories: vec![Inventory {
            handlers: handlers.iter().cloned().map(Into::into).collect(),
            ..Inventory::default()
        }],
        turns: vec![log],
        blind: [(Sight::HookReports, String::new())].into(),
        ..Journal::default()
    };
    let (whole, unknowns) = completed(&journal);
    let runs = whole.turns[0].messages.iter().filter_map(|message| match &message.fact {
        Fact::HookStarted(run) | Fact::HookEnded(run) => {
            let entries: String = run.entries.iter().map(|entry| format!(": {}", entry.text)).collect();
            Some(format!("{} {}{entries}", run.order, run.status))
        }
        _ => None,
    });
    (runs.collect(), unknowns.into_iter().map(|(_, text)| text).collect())
}

const BLOCK: &str = r#"{"decision":"block","reason":"no"}"#;

#[test]
fn the_observer_alone_is_enough() {
    assert_eq!(infer(&[handler(0, "")], turn(vec![seen(BLOCK)], &[])), (vec!["0 blocked: no".into()], String::new()));
}

#[test]
fn codex_overrules_a_rule_that_it_has_changed() {
    let (runs, notes) = infer(&[handler(0, "")], turn(vec![seen(BLOCK)], &[Status::Failed]));
    assert_eq!(runs, ["0 failed"]);
    assert!(notes.contains("ended failed, where its output means blocked"), "{notes}");
}

#[test]
fn an_answer_that_was_not_captured_whole_is_not_guessed() {
    let cut = || vec![seen(&format!("{{\"reason\":\"a{GAP}z\"}}"))];
    let (runs, notes) = infer(&[handler(0, "")], turn(cut(), &[]));
    assert_eq!(runs, ["0 unknown"]);
    assert!(notes.contains("longer than is captured"), "{notes}");
    assert_eq!(infer(&[handler(0, "")], turn(cut(), &[Status::Blocked])).0, ["0 blocked"]);
}

#[test]
fn handlers_with_one_command_are_told_apart_by_their_matchers_or_not_at_all() {
    let one_run = || turn(vec![seen("")], &[]);
    assert_eq!(infer(&[handler(0, "Edit"), handler(1, "Bash")], one_run()).0, ["1 completed"]);
    let (runs, notes) = infer(&[handler(0, "Bash"), handler(1, "Bash")], one_run());
    assert_eq!(runs, ["-1 completed"]);
    assert!(notes.contains("does not tell which one"), "{notes}");
}

#[test]
fn a_killed_hook_timed_out_only_if_it_had_the_time() {
    let after = |seconds: u64| {
        let killed = Observation { exit: None, output_closed: false, ..seen("") };
        infer(&[handler(0, "")], TurnLog { ended: Moment(seconds * SECOND), ..turn(vec![killed], &[]) }).0
    };
    assert_eq!(after(10), ["0 failed: hook timed out after 10s"]);
    assert_eq!(after(1), ["0 failed: hook exited without a status code"]);
}

#[test]
fn an_interrupt_leaves_the_hooks_beside_a_killed_one_without_an_end() {
    let handlers = [handler(0, ""), Handler { expanded_command: "slow".into(), ..handler(1, "") }];
    let killed = Observation { command: "slow".into(), exit: None, output_closed: false, ..seen("") };
    let end = Some(TurnEnd { status: TurnStatus::Interrupted, error: None });
    assert_eq!(infer(&handlers, TurnLog { end, ..turn(vec![seen(""), killed], &[]) }).0, ["0 running", "1 running"]);
}

#[test]
fn statuses_go_to_runs_by_position_before_value() {
    let handlers = [handler(0, ""), Handler { expanded_command: "other".into(), ..handler(1, "") }];
    let both = vec![seen(""), Observation { command: "other".into(), ..seen("") }];
    assert_eq!(infer(&handlers, turn(both, &[Status::Failed, Status::Completed])).0, ["0 failed", "1 completed"]);
}

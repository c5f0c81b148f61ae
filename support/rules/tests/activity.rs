//! What the rules make of the witness and the second look.

use std::sync::Arc;

use itertools::Itertools;
use rstest::rstest;
use serde_json::{Value, json};

use super::{Story, exited, gallery, handler};
use crate::{
    domain::{
        journal::Thread,
        observation::Observation,
        status::{EntryKind, Status},
    },
    rules::{Command, running::idle},
};

/// `more` has further fields of an observation.
fn seen(code: i32, more: Value) -> Observation {
    let mut fields = json!(exited(code, "", ""));
    fields["event"] = "PostToolUse".into();
    fields["activity"] = json!({ "is_traced": true });
    fields["stdin"] = json!({ "tool_name": "apply_patch", "tool_input": { "command": "x" }, "tool_response": "Done.", "transcript_path": null })
        .to_string()
        .into();
    for (key, value) in more.as_object().unwrap() {
        match (&mut fields[key], value) {
            (Value::Object(known), Value::Object(more)) => known.extend(more.clone()),
            (field, _) => *field = value.clone(),
        }
    }
    serde_json::from_value(fields).unwrap()
}

fn at(text: &str) -> Value {
    json!({ "file": "a.py", "line": 3, "text": text })
}

fn stop(seen: Observation) -> Story {
    let story = Story::with([handler("Stop", "it")]).says();
    if seen.exit_code() == Some(0) { story.hook(0, Status::Completed, &[], seen) } else { story.fails(0, seen) }
}

#[test]
fn why_a_hook_was_idle() {
    let reading = |fields: Value| json!({ "inspection": { "fields": fields } });
    let runs = [
        json!({}),
        json!({ "activity": null }),
        json!({ "activity": { "is_traced": false } }),
        json!({ "stdout": "hello", "stdin_unread": true }),
        json!({ "stdout": "{}", "event": "SessionEnd" }),
        reading(json!([["tool_output"]])),
        reading(json!([["toolName"]])),
        reading(json!([["toolArgs"]])),
        json!({ "inspection": { "fields": [["mood"]], "left_at": at("if not e.get('mood'):") } }),
        json!({ "inspection": { "fields": [["agent_id"]], "left_at": at("if not e.get('agent_id'):") } }),
        reading(json!([["tool_output"], ["tool_response"]])),
        json!({ "inspection": { "fields": [["tool_output"]], "known_keys": ["tool_response"] } }),
        reading(json!([["tool_input", "file_path"]])),
        reading(json!([["tool_input", "file_path"], ["tool_input", "command"]])),
        reading(json!([["tool_response", "exit_code"]])),
        json!({ "inspection": { "fields": [["tool_name"]], "knows_no_patches": true } }),
        json!({ "inspection": { "fields": [["tool_input", "command"]], "knows_no_patches": true } }),
        json!({ "activity": { "missing_files": ["x", "rules.json"] } }),
        json!({ "inspection": { "row_keys": ["type"] } }),
        json!({ "inspection": { "row_keys": ["type", "payload"] } }),
        json!({ "activity": { "filters": [[["transcript_path"]], [["message", "content"]]] } }),
        json!({ "inspection": { "unset": ["MY_DEBUG", "EARLY", "LAMP"], "left_at": at("if not env('LAMP'):") } }),
        json!({ "inspection": { "unset": ["MY_DEBUG", "EARLY"], "missing_modules": ["yaml"] } }),
        json!({ "activity": { "missing_files": ["a", "b", "c", "PLAN.md"], "missing_programs": ["scan"] }, "stdin_unread": true }),
        json!({ "activity": { "missing_files": ["rules.json"] }, "inspection": { "fields": [["tool_input", "command"]] } }),
    ];
    let told = runs.map(|run| idle::of(&Arc::new(handler("PostToolUse", "it")), &[&seen(0, run)]).detail());
    insta::assert_snapshot!(told.iter().join("\n\n"));
}

#[test]
fn what_the_witness_adds_to_a_verdict() {
    let rings = || seen(0, json!({ "activity": { "lacks_a_terminal": true } }));
    let brief = |story: Story| {
        story.hook(0, Status::Completed, &[(EntryKind::Context, "Hi.")], exited(0, "Hi.", "")).sends("Hi.").says()
    };
    let reopened =
        |how| brief(brief(Story::with([handler("SessionStart", "it")])).turn().edit_turn(|log| log.opens = Some(how)));
    let stories = vec![
        ("no-terminal", stop(rings())),
        ("", stop(rings()).on(139)),
        ("", stop(seen(0, json!({ "activity": { "lacks_a_terminal": true, "wrote": ["log"] } })))),
        ("long-input", stop(seen(0, json!({ "activity": { "overfed": "node" } })))),
        ("hook-crashed", stop(seen(126, json!({ "activity": { "overfed": "node" } })))),
        ("hook-crashed", stop(seen(127, json!({ "activity": { "missing_programs": ["scan"] } })))),
        (
            "hook-crashed",
            stop(seen(1, json!({ "activity": { "missing_programs": ["scan"], "missing_files": ["a"] } }))),
        ),
        (
            "hook-crashed",
            stop(seen(
                1,
                json!({ "inspection": { "fields": [["transcript_path"]], "left_at": at("open(e['transcript_path'])") } }),
            )),
        ),
        (
            "hook-crashed",
            stop(seen(1, json!({ "inspection": { "fields": [["transcript_path"]], "left_at": at("1 / 0") } }))),
        ),
        ("hidden-failure", stop(seen(0, json!({ "activity": { "missing_programs": ["scan"], "wrote": ["log"] } })))),
        ("repeated-context", reopened(Thread::Resume)),
        ("", reopened(Thread::Clear)),
        ("", reopened(Thread::Fork).on(154)),
    ];
    insta::assert_snapshot!(gallery(Command::Check, stories));
}

#[rstest]
#[case("writes.it = ['./logs/*.txt', 'old']", "")]
#[case("writes.it = ['log']", "only this was seen: logs/a.txt, old")]
#[case("never_writes.it = ['logs/']", "it tried logs/a.txt")]
#[case("writes.it = ['/etc/x']", "should write /etc/x")]
#[case("never_writes.it = ['~/*']", "")]
#[case("never_writes.it = ['/etc/*']", "it tried /etc/x")]
#[case("starts.it = ['git']", "")]
#[case("starts.it = ['curl']", "should start curl")]
#[case("never_starts.it = ['curl']", "it tried curl")]
#[case("reaches.it = ['port 80']", "")]
#[case("never_reaches.it = ['the network']", "")]
#[case("never_reaches.it = ['*']", "should never try to reach *, but it tried port 80")]
fn a_scenario_can_expect_it(#[case] table: &str, #[case] complaint: &str) {
    let activity = json!({
        "wrote": ["logs/a.txt"], "removed": ["old"], "refused": ["/etc/x"], "started": ["git"],
        "missing_programs": ["curl"], "unreached": [{ "kind": "Port", "of": 80 }],
    });
    let failures = stop(seen(0, json!({ "activity": activity }))).expecting(table).failures();
    assert!(failures.contains(complaint) && failures.is_empty() == complaint.is_empty(), "{failures}");
}

#[test]
fn a_hook_that_wrote_nothing_is_said_to() {
    let failures = stop(seen(0, json!({}))).expecting("writes.it = ['log']").failures();
    super::assert_says(&failures, "nothing of the kind was seen");
}

#[rstest]
#[case(json!({ "is_traced": false }), "could not be followed")]
#[case(json!({ "is_cut": true }), "not all that it did")]
fn what_was_not_seen_is_not_taken_as_not_done(#[case] activity: Value, #[case] complaint: &str) {
    super::assert_says(
        &stop(seen(0, json!({ "activity": activity }))).expecting("never_writes.it = ['*']").failures(),
        complaint,
    );
}

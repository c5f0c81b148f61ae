//! What `check` makes of its probes.

use rstest::rstest;
use serde_json::json;

use super::Survey;
use crate::{
    domain::{
        call::Call,
        handler::{Handler, State},
        message::Item,
        obstacle::Obstacle,
        status::{EntryKind, Status},
    },
    rules::{
        Command, Policy, judge,
        tests::{Story, exited, handler, lacking, matching},
    },
};
fn survey(probes: &[Story], policy: &Policy) -> Survey {
    let mut survey = Survey::default();
    for probe in probes {
        survey.absorb(&probe.journal, &judge(policy, &Default::default(), &probe.journal));
    }
    survey.conclude(policy);
    survey
}

fn usual() -> Policy {
    Policy::of(Command::Check)
}

fn first_row(probes: &[Story]) -> serde_json::Value {
    json!(survey(probes, &usual()).hooks[0])
}

const REWRITE: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"command":"pwd"}}}"#;
const APPROVAL: &str =
    r#"{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}"#;

fn one(event: &str) -> Story {
    Story::with([handler(event, "it")])
}

#[test]
fn a_row_has_the_gravest_ending_of_all_probes() {
    let probes = [
        one("Stop").says().completes(0, ""),
        one("Stop").says().refuses(0, "more"),
        one("Stop").says().completes(0, ""),
        one("Stop"),
    ];
    let row = first_row(&probes);
    assert_eq!(
        json!([row["ran"], row["status"], row["reason"], row["said"], row["millis"]]),
        json!([3, "blocked", null, ["feedback: more"], 5])
    );
}

#[rstest]
#[case(one("PreToolUse").calls(Call::shell("ls")).refuses(0, "no"), &["refused-the-call"])]
#[case(one("PreToolUse").calls(Call::shell("ls")).completes(0, REWRITE).runs("pwd"), &["rewrote-the-call"])]
#[case(one("PreToolUse").calls(Call::shell("ls")).completes(0, "").runs("pwd"), &[])]
#[case(one("PreToolUse").calls(Call::shell("ls")).completes(0, REWRITE).runs("ls"), &[])]
#[case(one("PermissionRequest").calls(Call::shell("ls")).completes(0, APPROVAL).runs("ls"), &["allowed-the-call"])]
#[case(one("PermissionRequest").calls(Call::shell("ls")).completes(0, APPROVAL), &[])]
#[case(one("PostToolUse").calls(Call::shell("ls")).refuses(0, "no").answers("no").says(), &["replaced-the-output"])]
#[case(one("UserPromptSubmit").refuses(0, "no"), &["refused-the-prompt"])]
#[case(one("Stop").refuses(0, "no"), &["kept-the-turn-going"])]
#[case(one("Stop").reports(0, Status::Stopped, &[(EntryKind::Warning, "hi")]), &["stopped-the-turn", "warned-the-user"])]
#[case(one("SessionStart").reports(0, Status::Completed, &[(EntryKind::Context, "a")]).sends("a").says(), &["added-context"])]
#[case(one("SessionStart").reports(0, Status::Completed, &[(EntryKind::Context, "a")]), &["context-was-not-sent"])]
fn a_row_says_what_its_hook_did(#[case] probe: Story, #[case] effects: &[&str]) {
    assert_eq!(first_row(&[probe])["effects"], json!(effects));
}

#[test]
fn what_codex_drops_is_shown() {
    let probe = one("PreToolUse")
        .calls(Call::shell("ls"))
        .hook(0, Status::Completed, &[], exited(0, "hello", "FATAL"))
        .completes(0, "{}");
    assert_eq!(first_row(&[probe])["said"], json!(["stdout, which Codex ignores: hello", "stderr: FATAL"]));
}

#[rstest]
#[case(State::Active, json!([true, true, "not-triggered"]))]
#[case(State::NotLoaded(Default::default()), json!([false, null, "not-loaded"]))]
#[case(State::Untrusted, json!([true, false, "untrusted"]))]
fn a_row_without_a_run_says_how_it_stands(#[case] state: State, #[case] cells: serde_json::Value) {
    let row = first_row(&[Story::with([Handler { state, ..handler("Stop", "it") }])]);
    assert_eq!(json!([row["loaded"], row["trusted"], row["status"]]), cells);
}

#[test]
fn a_hook_that_runs_under_another_model_only_says_so() {
    let under = |model: &str| one("Stop").edit(|journal| journal.model = Some(model.into()));
    assert_eq!(first_row(&[under("new"), under("old").completes(0, "")])["only_under"], "old");
    assert_eq!(first_row(&[under("new").completes(0, ""), under("old").completes(0, "")])["only_under"], json!(null));
}

fn faults(survey: &Survey) -> Vec<&str> {
    survey.faults().map(|fault| fault.rule.id).collect()
}

#[test]
fn strict_fails_on_all_that_is_not_allowed() {
    let strictly = |probe: Story, allow: &[&str]| {
        let policy = Policy { allow: allow.iter().map(|&it| it.into()).collect(), ..usual() };
        let mut survey = survey(&[probe], &policy);
        assert!(survey.has_held());
        survey.hold_to_strict(&policy);
        survey.has_held()
    };
    let noted = || Story::with([matching("x", handler("Stop", "a"))]).says().completes(0, "");
    assert!(!strictly(Story::with([handler("Stop", "a"), handler("Interrupt", "b")]).says().completes(0, ""), &[]));
    assert_eq!([strictly(noted(), &[]), strictly(noted(), &["ignored-matcher", "idle"])], [false, true]);
    assert_eq!(faults(&survey(&[one("Stop")], &usual())), ["no-hook-ran"]);
}

#[rstest]
#[case::too_new(Obstacle::EventTooNew, true, &[])]
#[case::on_a_release_that_was_asked_for(Obstacle::EventTooNew, false, &["event-too-new"])]
#[case::for_another_reason(Obstacle::UnknownEvent, true, &["unknown-event"])]
fn an_event_that_an_old_default_release_lacks_is_a_note(
    #[case] obstacle: Obstacle,
    #[case] excuses_what_is_too_new: bool,
    #[case] expected: &[&str],
) {
    let late = Handler { state: State::NotLoaded(obstacle.into()), ..handler("SessionEnd", "b") };
    let probe = Story::with([handler("Stop", "a"), late]).completes(0, "");
    assert_eq!(faults(&survey(&[probe], &Policy { excuses_what_is_too_new, ..usual() })), expected);
}

#[test]
fn a_failure_that_was_foreseen_is_told_once() {
    let seen = lacking("a.py", exited(1, "", "gone"));
    let probe = || Story::with([Handler { lacks: seen.lacks.clone(), ..handler("Stop", "it") }]);
    assert_eq!(faults(&survey(&[probe()], &usual())), ["will-not-start"]);
    assert_eq!(faults(&survey(&[probe(), probe().fails(0, seen.clone())], &usual())), ["cannot-start"]);
}

#[test]
fn a_guard_that_only_an_older_model_meets_is_bypassed() {
    let under = |model: &str| {
        let spawn = Call::Spawn { task: "Help.".into(), agent_type: None, child: Vec::new() };
        Story::with([matching("Agent", handler("PreToolUse", "it"))])
            .edit(|it| it.model = Some(model.into()))
            .calls(spawn)
    };
    let beside = |old: Story| survey(&[under("new").item(Item::Spawned(Vec::new())), old], &usual());
    assert_eq!(faults(&beside(under("old").refuses(0, "no"))), ["guard-bypassed"]);
    assert_eq!(faults(&beside(under("old").completes(0, "").item(Item::Spawned(Vec::new())))), [""; 0]);
}

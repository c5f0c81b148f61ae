//! What `check` makes of its probes.

use rstest::rstest;

use super::*;
use crate::judge::survey::{Standard, Survey};

fn survey(probes: &[Story], standard: &Standard) -> Survey {
    let mut survey = Survey::default();
    for probe in probes {
        survey.absorb(&probe.journal, &probe.verdict(), standard);
    }
    survey.conclude(standard);
    survey
}

fn first_row(probes: &[Story]) -> serde_json::Value {
    json!(survey(probes, &Standard::default()).hooks[0])
}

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
#[case(one("PreToolUse").calls(Call::shell("ls")).completes(0, "updatedInput").runs("pwd"), &["rewrote-the-call"])]
#[case(one("PreToolUse").calls(Call::shell("ls")).completes(0, "").runs("pwd"), &[])]
#[case(one("PreToolUse").calls(Call::shell("ls")).completes(0, "updatedInput").runs("ls"), &[])]
#[case(one("PermissionRequest").calls(Call::shell("ls")).completes(0, "allow").runs("ls"), &["allowed-the-call"])]
#[case(one("PermissionRequest").calls(Call::shell("ls")).completes(0, "allow"), &[])]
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
#[case(State::NotLoaded("why".into()), json!([false, null, "not-loaded"]))]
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

#[rstest]
#[case::by_script(["sh \"${A:-$B}/x/alpha.sh\" || true", "node x/omega.js pre 2>/dev/null"], ["alpha.sh", "omega.js pre"])]
#[case::by_folder(["node a/dist/cli.js", "node b/dist/cli.js"], ["a/dist/cli.js", "b/dist/cli.js"])]
#[case::by_number(["true", "true"], ["#1 true", "#2 true"])]
fn rows_have_names_that_tell_them_apart(#[case] commands: [&str; 2], #[case] names: [&str; 2]) {
    let handlers = commands.iter().zip(0..).map(|(command, group)| Handler {
        name: None,
        position: (group, 0),
        ..handler("Stop", command)
    });
    let rows = survey(&[Story::with(handlers)], &Standard::default()).hooks;
    assert_eq!(rows.iter().map(|row| &row.hook).collect::<Vec<_>>(), names);
}

fn faults(probe: Story, standard: Standard) -> Vec<Fault> {
    survey(&[probe], &standard).faults.iter().map(|finding| finding.fault).collect()
}

#[test]
fn the_standard_decides_what_fails() {
    let (strict, usual) = (|| Standard { is_strict: true, ..Standard::default() }, Standard::default);
    let half = || Story::with([handler("Stop", "a"), handler("Interrupt", "b")]).says().completes(0, "");
    assert_eq!([faults(half(), usual()), faults(half(), strict())], [vec![], vec![Fault::Strict]]);
    assert_eq!(
        [faults(one("Stop").completes(0, ""), strict()), faults(one("Stop"), usual())],
        [vec![], vec![Fault::NoHooks]]
    );

    let ignored = || one("UserPromptSubmit").completes(0, "hm {\"decision\":\"block\"}");
    let allowing = Standard { allow: &[Fault::GuardIgnored], ..usual() };
    assert_eq!([faults(ignored(), usual()), faults(ignored(), allowing)], [vec![Fault::GuardIgnored], vec![]]);
}

#[rstest]
#[case::too_new("SessionEnd", true, &[])]
#[case::on_a_release_that_was_asked_for("SessionEnd", false, &[Fault::NotLoaded])]
#[case::for_another_reason("Stop", true, &[Fault::NotLoaded])]
fn an_event_that_an_old_default_release_lacks_is_a_note(
    #[case] event: &str,
    #[case] excuses_missing_events: bool,
    #[case] expected: &[Fault],
) {
    let probe =
        Story::with([handler("Stop", "a"), Handler { state: State::NotLoaded("why".into()), ..handler(event, "b") }]);
    let probe = probe.edit(|journal| journal.release.minor = 139).completes(0, "");
    assert_eq!(faults(probe, Standard { excuses_missing_events, ..Standard::default() }), expected);
}

#[test]
fn a_failure_that_lost_a_refusal_is_told_once() {
    let failing = || one("UserPromptSubmit").fails(0, exited(1, r#"{"decision":"block","reason":"no"}"#, ""));
    assert_eq!(faults(failing(), Standard::default()), [Fault::HookFailed]);
    assert_says(&failing().findings(), "its refusal did not count");
    assert_eq!(
        faults(failing(), Standard { allow: &[Fault::HookFailed], ..Standard::default() }),
        [Fault::GuardIgnored]
    );
}

#[rstest]
#[case::whole(1_000, false)]
#[case::cut(600, true)]
fn a_text_that_codex_cut_is_noted(#[case] sent: usize, #[case] is_noted: bool) {
    let said = "x".repeat(1_000);
    let probe = Story::with([handler("SessionStart", "it")])
        .hook(0, Status::Completed, &[(EntryKind::Context, &said)], exited(0, &said, ""))
        .sends(&said[..sent])
        .says();
    assert_eq!(survey(&[probe], &Standard::default()).notes.concat().contains("got only a part"), is_noted);
}

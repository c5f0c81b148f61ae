//! Each key of `expect` holds on one journal, and fails on another.

use rstest::rstest;

use super::*;
use crate::domain::{
    event::Event,
    journal::{Move, Thread},
    report::Topic,
    status::{Approval, TurnStatus},
};

/// A hook briefs the model, and another lets one command run.
fn briefed() -> Story {
    let stdin = r#"{"source":"startup","cwd":"/w","input":{"a":1,"b":2}}"#.into();
    let seen = Observation { stdin, ..exited(0, "Use tabs.", "loaded") };
    Story::with([handler("SessionStart", "brief"), handler("PreToolUse", "guard"), handler("Stop", "last")])
        .edit(|journal| journal.placeholders = vec![("/w".into(), "[workspace]".into())])
        .hook(0, Status::Completed, &[(EntryKind::Context, "Use tabs.")], seen)
        .fact(Fact::Warning { text: "careful".into(), about: Topic::Other })
        .sends("Use tabs.")
        .sends("in /w")
        .calls(Call::shell("ls"))
        .completes(1, "")
        .fact(Fact::Approval { call: None, answer: Approval::Accept, is_retry: false })
        .runs("ls")
        .says()
        .edit_turn(|log| (log.files, log.shown) = ([("a".into(), "text".into())].into(), "one\ntwo".into()))
}

#[rstest]
#[case("status = 'completed'", "status = 'failed'", "it should end failed, but ended completed")]
#[case("hooks.brief = 'completed'", "hooks.brief = 'blocked'", "`brief` should be blocked, but it ended completed")]
#[case(
    "hooks.brief = ['completed']",
    "hooks.brief = ['completed', 'completed']",
    "`brief` should be [completed, completed], but it ended completed"
)]
#[case("hooks.last = 'never'", "hooks.brief = 'never'", "`brief` should never run, but it ended completed")]
#[case("hooks.Stop = []", "hooks.Stop = 'completed'", "`Stop` should be completed, but it never ran")]
#[case(
    "hooks.Interrupt = 'never'",
    "hooks.Interrupt = 'untrusted'",
    "`Interrupt` should be untrusted, but it never ran"
)]
#[case("hooks.last = 'never'", "hooks.last = 'disabled'", "`last` should be disabled, but it never ran")]
#[case(
    "hooks.guard = 'completed'",
    "hooks.gaurd = 'completed'",
    "no hook or event is named `gaurd`; did you mean `guard`?"
)]
#[case(
    "stdin.brief = { input = { a = 1 }, source = '*', cwd = '[workspace]' }",
    "stdin.brief.input.a = 2",
    r#"`brief` got no stdin with {"input":{"a":2}}"#
)]
#[case("stdin.brief.cwd = '/w'", "stdin.brief.other = '*'", r#"`brief` got no stdin with {"other":"*"}"#)]
#[case(
    "hook_says.brief = 'tabs'",
    "hook_says.brief = 'loaded'",
    "Codex reported nothing from `brief` that holds `loaded`"
)]
#[case("stderr.brief = 'loaded'", "stderr.brief = 'tabs'", "`brief` wrote nothing to stderr that holds `tabs`")]
#[case("silent = ['guard']", "silent = ['brief']", "`brief` should run in silence, but it printed")]
#[case("silent = ['guard']", "silent = ['last']", "`last` should run in silence, but it never ran")]
#[case("within_ms.brief = 5", "within_ms.brief = 4", "`brief` should end within 4 ms, but it took 5 ms")]
#[case("within_ms.guard = 9", "within_ms.last = 9", "`last` should end within 9 ms, but it never ran")]
#[case("model_sees = ['tabs', 'in [workspace]']", "model_sees = ['spaces']", "the model never saw `spaces`")]
#[case("model_sees = ['tabs']", "subagent_sees = ['tabs']", "no subagent saw `tabs`")]
#[case("model_never_sees = ['spaces']", "model_never_sees = ['tabs']", "the model saw `tabs`")]
#[case("parent_never_sees = ['spaces']", "parent_never_sees = ['tabs']", "the parent thread's model saw `tabs`")]
#[case("requests = 2", "requests = 1", "it should make 1 model request, but made 2")]
#[case("approvals = 1", "approvals = 0", "it should make 0 approval requests, but made 1")]
#[case("calls = ['ran']", "calls = ['not-run']", "its calls should be [not-run], but were [ran]")]
#[case("warnings = ['care']", "warnings = ['other']", "no warning holds `other`")]
#[case("screen_shows = ['one two']", "screen_shows = ['three']", "the screen never showed `three`")]
#[case("files = ['a']", "files = ['b']", "the file `b` should exist")]
#[case("no_files = ['b']", "no_files = ['a']", "the file `a` should not exist")]
#[case("file_contains.a = 'ex'", "file_contains.a = 'other'", "the file `a` should hold `other`")]
fn it_holds_or_says_what_is_so(#[case] holds: &str, #[case] fails: &str, #[case] summary: &str) {
    assert_eq!(briefed().expecting(holds).findings(), "");
    let findings = briefed().expecting(fails).verdict().findings;
    assert_eq!(findings.iter().map(|it| it.summary()).collect::<Vec<_>>(), [format!("turn 1: {summary}")]);
}

#[rstest]
#[case::of_a_hook("hooks.brief = 'blocked'", "stdin:   {\"source\":\"startup\"")]
#[case::of_a_hook_too("hooks.brief = 'blocked'", "stdout:  Use tabs.\n    stderr:  loaded")]
#[case::of_a_file("no_files = ['a']", "`shell: ls`: ran\n    PreToolUse hook `guard` (hooks.json) ended completed:")]
#[case::of_a_text("model_sees = ['loaded']", "a hook said it. SessionStart hook `brief`")]
#[case::of_no_hook("model_sees = ['spaces']", "no hook said it in this turn\n    SessionStart hook `brief`")]
#[case::of_an_event("hooks.Interrupt = 'completed'", "no Interrupt hook is declared")]
fn a_failure_shows_the_hooks_that_it_concerns(#[case] table: &str, #[case] shown: &str) {
    assert_says(&briefed().expecting(table).findings(), shown);
}

#[rstest]
#[case(Sight::HookProcesses, "stdin.brief.source = '*'")]
#[case(Sight::HookProcesses, "stderr.brief = 'loaded'")]
#[case(Sight::HookProcesses, "silent = ['guard']")]
#[case(Sight::Approvals, "approvals = 1")]
#[case(Sight::Warnings, "warnings = ['other']")]
#[case(Sight::Screen, "screen_shows = ['one']")]
fn what_had_no_witness_does_not_hold(#[case] sight: Sight, #[case] table: &str) {
    let findings = briefed().blind(sight).expecting(table).findings();
    assert!(
        findings.ends_with("cannot be judged\n    it was not observed, because it is dark")
            && findings.lines().count() == 2,
        "{findings}"
    );
}

#[rstest]
#[case::an_async_hook(Handler { is_async: true, ..handler("Stop", "it") }, Move::Prompt, true, false)]
#[case::an_async_hook_in_sight(Handler { is_async: true, ..handler("Stop", "it") }, Move::Prompt, false, true)]
#[case::one_without_a_process(Handler { is_async: true, kind: "mcp_tool".into(), ..handler("Stop", "it") }, Move::Prompt, false, false)]
#[case::one_that_is_off(Handler { is_async: true, state: State::Disabled, ..handler("Stop", "it") }, Move::Prompt, true, true)]
#[case::at_shutdown(handler("SessionEnd", "it"), Move::Quit, true, false)]
#[case::before_shutdown(handler("SessionEnd", "it"), Move::Prompt, true, true)]
#[case::one_that_codex_reports(handler("Stop", "it"), Move::Quit, true, true)]
fn never_needs_a_witness(#[case] handler: Handler, #[case] action: Move, #[case] is_blind: bool, #[case] holds: bool) {
    let story = Story::with([handler])
        .allowing(Fault::NoHooks)
        .edit_turn(|log| log.action = action)
        .expecting("hooks.it = 'never'");
    let findings = if is_blind { story.blind(Sight::HookProcesses) } else { story }.findings();
    assert!(findings.is_empty() == holds && findings.contains("its runs cannot be seen") != holds, "{findings}");
}

#[rstest]
#[case::in_the_same_thread(None)]
#[case::in_a_fork(Some(Thread::Fork))]
fn history_is_seen_but_is_not_new(#[case] opens: Option<Thread>) {
    let later = || match opens {
        None => briefed().turn().sends("More.").says(),
        Some(_) => briefed()
            .turn()
            .sends("Use tabs.")
            .sends("More.")
            .says()
            .edit_turn(|log| (log.opens, log.requests[0].repeated) = (opens, 0)),
    };
    assert_eq!(later().expecting("model_sees = ['tabs']\nmodel_newly_sees = ['More']").findings(), "");
    assert_says(
        &later().expecting("model_newly_sees = ['tabs']").findings(),
        "turn 2: this turn sent the model nothing new that holds `tabs`",
    );
}

#[test]
fn a_subagent_has_a_history_of_its_own() {
    let story = briefed().sends("Be brief.").says().edit_turn(|log| log.requests[2].thread = "child".into());
    assert_eq!(
        story.expecting("subagent_sees = ['Be brief']\nparent_never_sees = ['Be brief']\nrequests = 2").findings(),
        ""
    );
}

#[test]
fn a_failed_turn_gives_its_error() {
    let end = TurnEnd { status: TurnStatus::Failed, error: Some(("other".into(), "HTTP 400".into())) };
    let story = briefed().edit_turn(|log| log.end = Some(end)).expecting("");
    assert_eq!(story.findings(), "expectation: turn 1: it should end completed, but ended failed\n    HTTP 400");
    assert_eq!(story.verdict().unmet_effects, ["turn 1: it should end completed, but ended failed"]);
    assert!(story.verdict().text.ends_with("\n  failed: other"));
}

#[test]
fn drive_needs_a_completed_run_of_each_event_and_the_models_answer() {
    let mut story = briefed();
    story.expectations.completes = vec![Event::SessionStart, Event::Stop, Event::Interrupt];
    insta::assert_snapshot!(story.findings(), @"
    expectation: no Stop hook completed
        Stop hook `last` (hooks.json): no Stop came
    expectation: no Interrupt hook completed
        none is declared
    ");
    let passes = |answer: &str| {
        let mut story = Story::with([]).says().allowing(Fault::NoHooks);
        story.expectations.answer = Some(answer.into());
        story.verdict().passed()
    };
    assert_eq!([passes("Done."), passes("Other.")], [true, false]);
}

#[rstest]
fn an_accent_matches_in_either_form(
    #[values("caf\u{e9}", "cafe\u{301}")] said: &str,
    #[values("caf\u{e9}", "cafe\u{301}")] wanted: &str,
) {
    let seen = Observation { stdin: json!({ "prompt": said }).to_string(), ..exited(0, "", "") };
    let story =
        || Story::with([handler("Stop", "it")]).sends(said).says().hook(0, Status::Completed, &[], seen.clone());
    assert_eq!(story().expecting(&format!("model_sees = ['{wanted}']\nstdin.it.prompt = '{wanted}'")).findings(), "");
    assert_says(&story().expecting(&format!("model_never_sees = ['{wanted}']")).findings(), "the model saw");
}

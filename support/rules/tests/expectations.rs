//! Each key of `expect` holds on one journal, and fails on another.

use rstest::rstest;

use super::*;
use crate::domain::{
    event::Event,
    handler::State,
    journal::Breakdown,
    journal::{Move, Thread},
    message::Topic,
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
    "hooks.Stop = 'never'",
    "hooks.Interrupt = 'never'",
    "no Interrupt hook is declared, so nothing can be expected of one"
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
#[case("hook_says.brief = 'tabs'", "hook_says.brief = 'loaded'", "`brief` gave Codex nothing that holds `loaded`")]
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
#[case("file_lacks.a = 'other'", "file_lacks.a = 'ex'", "the file `a` should not hold `ex`")]
#[case("file_lacks.a = 'other'", "file_lacks.b = 'ex'", "the file `b` should exist")]
#[case("file_lines.a = 1", "file_lines.a = 2", "the file `a` should have 2 lines, but has 1")]
#[case("last_request_holds = ['tabs']", "last_request_holds = ['spaces']", "its last request does not hold `spaces`")]
#[case(
    "last_request_counts = { s = 2, spaces = 0, '[workspace]' = 1 }",
    "last_request_counts.tabs = 2",
    "its last request should hold `tabs` 2 times, but the count is 1"
)]
fn it_holds_or_says_what_is_so(#[case] holds: &str, #[case] fails: &str, #[case] summary: &str) {
    assert_eq!(briefed().expecting(holds).failures(), "");
    let verdict = briefed().expecting(fails).verdict();
    assert_eq!(verdict.failures().map(|it| it.summary()).collect::<Vec<_>>(), [format!("turn 1: {summary}")]);
}

#[rstest]
#[case(Sight::HookProcesses, "stdin.brief.source = '*'")]
#[case(Sight::HookProcesses, "stderr.brief = 'loaded'")]
#[case(Sight::HookProcesses, "silent = ['guard']")]
#[case(Sight::Warnings, "warnings = ['other']")]
#[case(Sight::Screen, "screen_shows = ['one']")]
fn what_had_no_witness_does_not_hold(#[case] sight: Sight, #[case] table: &str) {
    let verdict = briefed().blind(sight).expecting(table).verdict();
    let causes = verdict.failures().map(|it| it.cause.as_deref()).collect_vec();
    assert_eq!(causes, [Some("it was not observed, because it is dark")]);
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
    let failures = if is_blind { story.blind(Sight::HookProcesses) } else { story }.failures();
    assert!(failures.is_empty() == holds && failures.contains("its runs cannot be seen") != holds, "{failures}");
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
    assert_eq!(later().expecting("model_sees = ['tabs']\nmodel_newly_sees = ['More']").failures(), "");
    assert_says(
        &later().expecting("model_newly_sees = ['tabs']").failures(),
        "turn 2: this turn sent the model nothing new that holds `tabs`",
    );
}

#[test]
fn a_subagent_has_a_history_of_its_own() {
    let story = briefed().sends("Be brief.").says().edit_turn(|log| log.requests[2].thread = "child".into());
    assert_eq!(
        story.expecting("subagent_sees = ['Be brief']\nparent_never_sees = ['Be brief']\nrequests = 2").failures(),
        ""
    );
}

#[test]
fn drive_needs_the_models_answer() {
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
    assert_eq!(story().expecting(&format!("model_sees = ['{wanted}']\nstdin.it.prompt = '{wanted}'")).failures(), "");
    assert_says(&story().expecting(&format!("model_never_sees = ['{wanted}']")).failures(), "the model saw");
}

#[rstest]
#[case::on_stdout("stdout = { it = 'out' }", true)]
#[case::on_stderr_instead("stdout = { it = 'err' }", false)]
#[case::read("reads_stdin = ['it']", true)]
#[case::unread("reads_stdin = ['deaf']", false)]
#[case::never_ran("reads_stdin = ['idle']", false)]
fn expectations_about_a_process(#[case] table: &str, #[case] holds: bool) {
    let story = Story::with([handler("Stop", "it"), handler("Stop", "deaf"), handler("PreCompact", "idle")]).says();
    let story = story.hook(0, Status::Completed, &[], exited(0, "out", "err"));
    let story = story.hook(1, Status::Completed, &[], Observation { stdin_unread: true, ..exited(0, "", "") });
    assert_eq!(story.expecting(table).verdict().passed(), holds);
}

#[test]
fn a_failure_shows_the_hook_that_it_concerns() {
    let end = TurnEnd { status: TurnStatus::Failed, error: Some(("other".into(), "HTTP 400".into())) };
    let two_calls = briefed().calls(Call::shell("pwd")).refuses(1, "no").says();
    let mut driven = briefed();
    driven.expectations.completes = vec![Event::SessionStart, Event::Stop, Event::Interrupt];
    let stories = vec![
        ("unmet-expectation", briefed().expecting("hooks.brief = 'blocked'")),
        ("unmet-expectation", briefed().expecting("hooks.last = 'completed'")),
        ("unmet-expectation", briefed().expecting("stdin.brief.source = 'resume'")),
        ("unmet-expectation unmet-expectation", driven),
        ("unmet-effect unmet-effect", briefed().expecting("no_files = ['a']\nfiles = ['b']")),
        ("unmet-effect", briefed().expecting("model_sees = ['loaded']")),
        ("unmet-effect", briefed().expecting("model_sees = ['spaces']")),
        ("unmet-effect", briefed().expecting("model_never_sees = ['in /w']")),
        ("unmet-effect", two_calls.expecting("calls = ['ran', 'ran']")),
        ("unmet-effect", briefed().edit_turn(|log| log.end = Some(end)).expecting("")),
    ];
    insta::assert_snapshot!(gallery(Command::Run, stories));
}

#[test]
fn text_that_a_compaction_dropped_is_not_in_the_last_request() {
    let compacted = || briefed().says().edit_turn(|log| log.requests.last_mut().unwrap().repeated = 0);
    assert_eq!(compacted().expecting("model_sees = ['tabs']\nlast_request_counts.tabs = 0").failures(), "");
    assert_says(&compacted().expecting("last_request_holds = ['tabs']").failures(), "only an earlier request");
}

#[test]
fn what_is_absent_is_not_proved_by_what_was_never_read() {
    let unasked = briefed().turn().expecting("last_request_counts.spaces = 0");
    assert_says(&unasked.failures(), "it has no last request");
    let unread = briefed().edit_turn(|log| log.unread_files = ["a".into()].into()).expecting("file_lacks.a = 'other'");
    assert_says(&unread.failures(), "should be a readable file");
}

#[rstest]
#[case::it_fails(briefed().expecting("files = ['b']"), &[])]
#[case::it_passes(briefed(), &["closed-gap"])]
#[case::its_script_is_wrong(briefed().edit_turn(|log| log.unused_replies = vec!["a".into()]), &["script-mismatch"])]
#[case::it_names_no_hook(briefed().expecting("hooks.none = 'blocked'"), &["unmet-expectation"])]
#[case::it_had_no_witness(briefed().expecting("writes.brief = ['a']"), &["unmet-expectation"])]
#[case::a_hook_crashed(briefed().fails(2, exited(1, "", "")).expecting("files = ['b']"), &["hook-crashed", "unmet-effect"])]
#[case::codex_broke_down(
    briefed().expecting("files = ['b']").edit(|it| it.breakdown = Some(Breakdown::new("it died"))),
    &["codex-broke-down", "unmet-effect"]
)]
fn a_known_gap_must_fail_for_its_hooks(#[case] mut story: Story, #[case] rules: &[&str]) {
    story.expectations.known_gap = Some("Not yet.".into());
    let verdict = story.verdict();
    assert_eq!(verdict.failures().map(|it| it.rule.id).collect_vec(), rules);
    assert_eq!(verdict.known_gap.map(|gap| gap.faults.len()), rules.is_empty().then_some(1));
}

#[rstest]
#[case("b:", "b:guard b:last")]
#[case("b:Stop", "b:last")]
#[case("a:guard", "a:guard")]
#[case("guard", "a:guard b:guard")]
#[case("added:guard", "added:guard")]
fn a_name_can_start_with_its_plugin(#[case] name: &str, #[case] picked: &str) {
    let of = |(plugin, event, name): (&str, _, _)| Handler {
        plugin_name: Some(plugin.into()),
        is_a_bystander: plugin == "added",
        ..handler(event, name)
    };
    let hooks =
        [("a", "PreToolUse", "guard"), ("b", "PreToolUse", "guard"), ("b", "Stop", "last"), ("added", "Stop", "guard")];
    let story = Story::with(hooks.map(of));
    let named = |it: &&Arc<Handler>| format!("{}:{}", it.plugin_name.as_ref().unwrap(), it.command);
    assert_eq!(story.journal.inventories[0].pick(name).iter().map(named).join(" "), picked);
}

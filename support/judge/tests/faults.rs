//! What fails a run without any expectation.

use rstest::rstest;

use super::*;
use crate::domain::{call::Shell, journal::Breakdown, report::Topic};

const DENY: &str = r#"{"decision":"block","reason":"no"}"#;

fn stop() -> Story {
    Story::with([handler("Stop", "it")]).says()
}

fn guarded() -> Story {
    Story::with([handler("PreToolUse", "guard")]).calls(Call::shell("ls"))
}

#[test]
fn a_hook_that_completes_passes_without_a_word() {
    let verdict = stop().completes(0, "").verdict();
    assert!(verdict.passed() && verdict.doubts.is_empty() && verdict.notes.is_empty() && verdict.remarks.is_empty());
    assert_eq!(verdict.hooks[0].why_not_run, None);
}

#[test]
fn no_run_at_all_is_a_fault() {
    assert_eq!(stop().findings(), "no-hooks: not one hook ran\n    Stop hook `it` (hooks.json): no Stop came");
    assert_says(&Story::with([]).findings(), "no file that Codex reads declares one");
    assert!(!stop().verdict().passed() && stop().allowing(Fault::NoHooks).verdict().passed());
}

#[rstest]
#[case(State::NotLoaded("why".into()), "not-loaded: Stop hook `it` (hooks.json) was not loaded\n    why")]
#[case(State::Untrusted, "untrusted: Stop hook `it` (hooks.json) is not trusted\n    it is untrusted")]
#[case(State::Modified, "is not trusted\n    it is modified: it changed, or moved")]
#[case(State::Disabled, "no-hooks: not one hook ran\n    Stop hook `it` (hooks.json): it is disabled")]
fn a_hook_that_cannot_run_is_named(#[case] state: State, #[case] finding: &str) {
    assert_says(&Story::with([Handler { state, ..handler("Stop", "it") }]).findings(), finding);
}

#[test]
fn one_cause_is_told_once_with_its_hooks_and_without_the_warnings_that_repeat_it() {
    let unloaded = |name: &str| Handler {
        state: State::NotLoaded(format!("a link\nCodex says: bad {name}")),
        ..handler("Stop", name)
    };
    let story = Story::with("abcdefghij".chars().map(|name| unloaded(&name.to_string()))).allowing(Fault::NoHooks);
    let story = story.edit(|journal| journal.inventories[0].warnings = vec!["bad a".into(), "other".into()]);
    let verdict = story.verdict();
    assert_eq!(
        verdict.findings.iter().map(|it| it.summary()).collect::<Vec<_>>(),
        ["10 hooks: each was not loaded", "Codex says: other"]
    );
    assert!(verdict.findings[0].detail().ends_with("`h` (hooks.json)\n         and 2 more"));
    assert_eq!(Vec::from_iter(verdict.faults), [Fault::NotLoaded, Fault::Warning]);
}

#[test]
fn lost_trust_names_the_file_and_explains_the_runs_that_codex_refused() {
    let of_plugin = |state| Handler { source: Layer::Plugin, state, ..handler("Stop", "it") };
    let refused = [(EntryKind::Error, "plugin contents changed; hook approval required")];
    let story = Story::with([of_plugin(State::Active)]).says().reports(0, Status::Failed, &refused).edit(|journal| {
        journal.last_inventory =
            Some(Inventory { handlers: vec![of_plugin(State::Modified).into()], ..Inventory::default() });
        journal.plugin_changes = (1..8).map(|number| number.to_string()).collect();
    });
    insta::assert_snapshot!(story.findings(), @"
    untrusted: Stop hook `it` (hooks.json) lost its trust during the run
        it is modified: 1, 2, 3, 4, 5 and 2 more changed in the plugin's folder after trust was given
        A plugin must write to PLUGIN_DATA only
    ");
    assert_says(&story.verdict().text, "hooks that no longer run:\n  stop  it (plugin)  modified");
}

#[test]
fn each_way_of_failing_is_told_up_to_a_limit() {
    let failing = |words: &[&str]| {
        words.iter().fold(stop(), |story, word| story.fails(0, exited(1, "", word))).verdict().findings.len()
    };
    assert_eq!(
        [failing(&["a", "a"]), failing(&["a", "b", "a"]), failing(&["a", "b", "c", "d", "e", "f", "g"])],
        [1, 2, 5]
    );
}

#[test]
fn hooks_that_lack_one_thing_share_a_finding() {
    let no_node = || lacking("node is missing", exited(127, "", "not found"));
    let story =
        Story::with([handler("Stop", "a"), handler("Stop", "b")]).says().fails(0, no_node()).fails(1, no_node());
    assert_says(&story.findings(), "hook-failed: 2 hooks: each failed");
    assert_says(
        &story.findings(),
        "cause:   node is missing\n    hooks:   Stop hook `a` (hooks.json)\n             Stop hook `b`",
    );
}

#[rstest]
#[case::fails_open(
    Status::Completed,
    lacking("gone", exited(0, "", "cannot open")),
    Some("exited 0 without doing its job")
)]
#[case::has_a_fallback(Status::Completed, lacking("gone", exited(0, "all the same", "cannot open")), None)]
#[case::removes_itself(Status::Completed, lacking("gone", exited(0, "", "")), None)]
#[case::missing_script(Status::Blocked, lacking("gone", exited(2, "", "cannot open")), Some("crashed with exit 2"))]
#[case::after_a_log_line(
    Status::Blocked,
    lacking("gone", exited(2, "checking", "cannot open")),
    Some("crashed with exit 2")
)]
#[case::a_linter(Status::Blocked, exited(2, "", "deploy.sh: syntax error"), None)]
#[case::wrong_arguments(
    Status::Blocked,
    exited(2, "", "usage: guard\nguard: error: no mode"),
    Some("crashed with exit 2")
)]
#[case::another_programs_usage(Status::Blocked, exited(2, "", "usage: lint\nlint: error: no mode"), None)]
#[case::its_own_words(Status::Blocked, exited(2, "", "guard: error: not allowed"), None)]
fn a_script_that_never_started_is_a_fault_whatever_its_exit(
    #[case] status: Status,
    #[case] seen: Observation,
    #[case] what: Option<&str>,
) {
    let findings = guarded().hook(0, status, &[], seen).says().findings();
    what.map_or_else(|| assert_eq!(findings, ""), |what| assert_says(&findings, what));
}

fn without_its_script(event: &str) -> Story {
    Story::with([Handler { lacks: lacking("gone", exited(0, "", "")).lacks, ..handler(event, "it") }])
}

#[test]
fn an_unobserved_refusal_from_a_missing_script_is_a_crash() {
    let story = without_its_script("PreToolUse").blind(Sight::HookProcesses).calls(Call::shell("ls"));
    assert_says(&story.reports(0, Status::Blocked, &[]).says().findings(), "crashed with exit 2");
}

#[test]
fn a_missing_script_is_told_though_nothing_triggered_its_hook() {
    assert_says(&told(&without_its_script("PreCompact").says().verdict().doubts), "cannot start\n    gone");
}

#[test]
fn what_a_completed_hook_lacked_is_told() {
    let lacks = vec![Lack { is_fatal: false, text: "jq is missing".into() }];
    let story = guarded().hook(0, Status::Completed, &[], Observation { lacks, ..exited(0, "", "jq: not found") });
    assert_says(&story.says().verdict().remarks.concat(), "completed, although jq is missing");
}

#[test]
fn a_hook_that_hides_its_missing_script_is_a_fault_if_it_was_missing_before() {
    let seen = lacking("gone", exited(0, "", ""));
    let story = Story::with([Handler { lacks: seen.lacks.clone(), ..handler("Stop", "it") }]).says();
    assert_says(&story.hook(0, Status::Completed, &[], seen).findings(), "cause:   gone");
}

#[rstest]
#[case::after_a_log_line(exited(0, &format!("hm\n{DENY}"), ""), "other text before the JSON")]
#[case::on_stderr(exited(0, "", DENY), "its answer went to stderr")]
#[case::with_exit_1(exited(1, DENY, ""), "only after exit 0, and this was exit 1")]
#[case::without_a_reason(exited(2, "", ""), "exit 2 blocks only with a reason")]
#[case::by_continue(exited(0, r#"{"continue":false,"why":1}"#, ""), "refuses the field `why`")]
#[case::nested(
    exited(0, r#"{"hookSpecificOutput":{"permissionDecision":"DENY"}}"#, ""),
    "lacks the field `hookEventName`"
)]
#[case::with_a_mark(exited(0, &format!("\u{feff}{DENY}"), ""), "byte-order mark")]
#[case::twice(exited(0, &DENY.repeat(2), ""), "not one valid JSON object")]
fn a_refusal_that_codex_missed_is_a_doubt(#[case] seen: Observation, #[case] cause: &str) {
    let doubts = told(&guarded().hook(0, Status::Completed, &[], seen).runs("ls").says().verdict().doubts);
    assert_says(
        &doubts,
        "guard-ignored: PreToolUse hook `guard` (hooks.json) meant to refuse, and the tool ran all the same",
    );
    assert_says(&doubts, cause);
}

#[rstest]
fn words_about_refusing_are_no_refusal(
    #[values("decision: deny", r#"{"systemMessage":"decision: deny"}"#, "{ fine", "")] stdout: &str,
) {
    let story = guarded().hook(0, Status::Completed, &[], exited(0, stdout, "decision: deny")).runs("ls").says();
    assert_eq!(told(&story.verdict().doubts), "");
}

#[test]
fn a_refusal_by_codex_does_not_cover_for_a_guard() {
    let verdict = guarded().completes(0, &format!("hm\n{DENY}")).answers("policy").says().verdict();
    assert_says(&told(&verdict.doubts), "Codex took it for no refusal");
    assert_says(&told(&verdict.doubts), "answer:  refused by Codex itself, and by no hook: policy");
    assert_eq!(verdict.refusals, ["`shell: ls` was refused by Codex itself, and by no hook: policy"]);
}

#[rstest]
#[case::obeyed("enough", "")]
#[case::ignored("the real output", "the model got the tool's output all the same")]
#[case::in_code_mode("Script completed\nOutput:\nthe real output", "cause:   in code mode")]
fn continue_false_after_a_tool_must_replace_its_output(#[case] output: &str, #[case] doubt: &str) {
    let story = Story::with([handler("PostToolUse", "it")]).calls(Call::shell("ls")).runs("ls");
    let story = story.hook(0, Status::Stopped, &[(EntryKind::Stop, "enough")], exited(0, r#"{"continue":false}"#, ""));
    let doubts = told(&story.answers(output).says().verdict().doubts);
    assert!(doubts.contains(doubt) && doubts.is_empty() == doubt.is_empty(), "{doubts}");
}

#[test]
fn a_failure_that_blocks_is_a_fault_and_no_refusal() {
    let story =
        guarded().hook(0, Status::Blocked, &[(EntryKind::Error, "hook exited with code 1")], exited(1, "", "")).says();
    assert_says(&story.findings(), "its `onFailure` made a refusal of that");
    assert_says(&story.expecting("calls = ['ran']").findings(), "blocked by a crash of `guard`");
}

#[test]
fn remarks_on_a_declaration_are_doubts_or_remarks() {
    let remarks = [Some(Fault::DeadMatcher), Some(Fault::Declaration), None]
        .map(|fault| Remark { fault, text: format!("{fault:?}") });
    let story = Story::with([Handler { remarks: remarks.into(), ..handler("Stop", "it") }]);
    let notice = |text: &str| Fact::Warning { text: text.into(), about: Topic::Deprecation };
    let story = story
        .fact(notice("old"))
        .fact(notice("codex_hooks"))
        .edit(|it| it.inventories[0].remarks = vec![Remark::note("unread")]);
    let verdict = story.allowing(Fault::NoHooks).verdict();
    assert_says(
        &told(&verdict.doubts),
        "can never run\n    Some(DeadMatcher)\ndeclaration: Stop hook `it` (hooks.json) is not run as it is written",
    );
    assert_eq!(verdict.remarks, ["unread", "Stop hook `it` (hooks.json): None", "Codex says: old"]);
    assert_eq!(verdict.hooks[0].why_not_run.as_deref(), Some("Some(DeadMatcher)"));
}

#[test]
fn one_command_that_runs_twice_is_remarked_on() {
    let twin = |position| Handler { position, ..handler("Stop", "it") };
    let remarks = |second| {
        Story::with([twin((0, 0)), twin((1, 0))]).says().completes(0, "").completes(second, "").verdict().remarks
    };
    assert_eq!(
        remarks(1),
        ["Stop hook `it` (hooks.json) runs twice for one event: another group has the same command"]
    );
    assert_eq!(remarks(0), [""; 0]);
}

#[rstest]
#[case("Bash|Agent", "does not fit the start of a subagent under new, where the tool is `collaborationspawn_agent`")]
#[case("collaborationspawn_agent", "but not under the classic models, where the tool is `spawn_agent`")]
#[case(".*spawn_agent", "")]
fn a_matcher_that_fits_one_dialect_is_remarked_on(#[case] matcher: &str, #[case] remark: &str) {
    let spawn = Call::Spawn { task: "Help.".into(), agent_type: None, child: Vec::new() };
    let story =
        Story::with([matching(matcher, handler("PreToolUse", "guard"))]).edit(|it| it.model = Some("new".into()));
    let remarks = story.calls(spawn).answers(r#"{"task_name":"a"}"#).says().verdict().remarks.concat();
    assert!(remarks.contains(remark) && remarks.is_empty() == remark.is_empty(), "{remarks}");
}

#[test]
fn a_breakdown_names_the_hook_that_had_not_ended() {
    let story = stop().reports(0, Status::Running, &[]).edit_turn(|log| log.end = None).expecting("files = ['a']");
    let story = story.edit(|journal| journal.breakdown = Some(Breakdown::new("it hung\nfor long")));
    assert!(
        story.findings().starts_with("codex: it hung\n    for long\n    Stop hook `it` (hooks.json) had not ended:")
    );
    assert_eq!(story.verdict().findings.len(), 1);
    assert!(story.verdict().text.ends_with("started, never ended\nCodex broke down"));
}

#[rstest]
#[case::left_over(stop().edit_turn(|log| log.unused_replies = vec!["say: b".into()]), "never asked for 1 of the scripted replies\n    say: b")]
#[case::beyond(stop().request(None), "Codex made a request beyond the script")]
#[case::blocked_once(stop().refuses(0, "more").request(None), "blocked, so Codex asked the model again")]
#[case::a_loop(stop().refuses(0, "more").says().refuses(0, "more").request(None), "stop-loop: Stop hook `it` (hooks.json) blocked 2 times in a row")]
#[case::unsupported(guarded().answers("unsupported call: x").says(), "Codex does not support `shell: ls`")]
#[case::no_code_mode(stop().calls(Call::Code("1".into())).answers("unsupported custom tool call: exec").says(), "This model has no code mode")]
#[case::too_slow(guarded().answers("Process running with session ID 7").says(), "was still running after 30 s")]
fn a_script_that_was_not_played_is_a_fault(#[case] story: Story, #[case] finding: &str) {
    assert_says(&story.findings(), finding);
}

#[test]
fn a_call_that_yields_on_purpose_is_no_fault() {
    let call = Call::Shell(Shell { command: "sh".into(), background: true, ..Shell::default() });
    assert_eq!(stop().calls(call).answers("Process running with session ID 7").says().completes(0, "").findings(), "");
}

#[test]
fn a_loop_that_a_crash_makes_is_told_as_the_crash() {
    let crash = |story: Story| story.hook(0, Status::Blocked, &[], lacking("gone", exited(2, "", "cannot open")));
    let verdict = crash(crash(stop()).says()).request(None).verdict();
    assert_eq!(verdict.findings.iter().map(|it| it.fault).collect::<Vec<_>>(), [Fault::HookFailed]);
}

#[rstest]
#[case::passed_by(stop().reports(0, Status::Completed, &[]), "because Codex reported 1 run that the observer did not see")]
#[case::never_started(stop().blind(Sight::HookProcesses), "hooks are not observed, because it is dark")]
#[case::unread_stdin(
    stop().edit(|it| it.release.minor = 139).hook(0, Status::Completed, &[], Observation { stdin_unread: true, ..exited(0, "", "") }),
    "left stdin unread"
)]
#[case::a_dropped_report(Story::with([handler("SessionEnd", "it")]).hook(0, Status::Running, &[], exited(0, "", "")), "Codex dropped its report")]
fn what_limits_a_verdict_is_noted(#[case] story: Story, #[case] note: &str) {
    assert_says(&story.verdict().notes.concat(), note);
}

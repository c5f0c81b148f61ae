//! A cause is printed only where the journal shows it.

use rstest::rstest;

use super::*;
use crate::domain::{journal::Breakdown, observation::GAP, status::TurnStatus};

fn one(event: &str) -> Story {
    Story::with([handler(event, "it"), handler("UserPromptSubmit", "early")])
}

fn picky(event: &str, matcher: &str) -> Story {
    Story::with([matching(matcher, handler(event, "it"))])
}

fn ending(status: TurnStatus) -> Story {
    one("Stop").edit_turn(|log| log.end = Some(TurnEnd { status, error: None }))
}

#[rstest]
#[case::no_call(one("PreToolUse").says(), "the model called no tool")]
#[case::another_tool(picky("PreToolUse", "Edit").calls(Call::shell("ls")), "its matcher `Edit` fits none of the tool names that Codex used: `Bash`")]
#[case::no_approval(one("PermissionRequest").calls(Call::shell("ls")), "no call that it matches needed approval; Codex used `Bash`")]
#[case::refused_first(one("PostToolUse").calls(Call::shell("ls")).answers("policy").says(), "no call that it matches got as far as PostToolUse\n`shell: ls`: refused by Codex itself, and by no hook: policy")]
#[case::passed_over(one("PreToolUse").calls(Call::shell("ls")).runs("ls"), "Codex did not run it for any of these calls\n`shell: ls`: ran")]
#[case::beside_another(one("UserPromptSubmit").completes(1, ""), "Codex ran UserPromptSubmit hook `early` (hooks.json), and not this one, though it matches all")]
#[case::typed(one("PreToolUse").calls(Call::Stdin { text: "ls".into(), wait_ms: None }), "Codex asks no hook about typed input")]
#[case::too_old(one("PreToolUse").edit(|it| it.release.minor = 123).calls(Call::Wait), "this release runs no hooks for the tools that the model called")]
#[case::a_heredoc(one("PostToolUse").calls(Call::Patch { patch: String::new(), heredoc: true }).runs(""), "this release runs no PostToolUse hook for a patch in a heredoc")]
#[case::another_source(
    picky("PreCompact", "auto"),
    "no PreCompact came that fits its matcher `auto`, which Codex tests against manual or auto"
)]
#[case::an_empty_matcher(picky("PreCompact", ""), "no PreCompact came")]
#[case::a_hang(one("PreToolUse").edit_turn(|log| log.end = None).edit(|it| it.breakdown = Some(Breakdown::new("hung"))), "it was not reached: the run broke off first")]
#[case::a_refused_prompt(one("Stop").refuses(1, "no"), "it was not reached: UserPromptSubmit hook `early` (hooks.json) ended the turn first")]
#[case::a_refused_prompt_after_it(one("SessionStart").refuses(1, "no"), "no SessionStart came")]
#[case::an_interrupt(
    ending(TurnStatus::Interrupted),
    "the turn was interrupted, and Stop does not follow an interrupt; the Interrupt event does"
)]
#[case::a_failure(ending(TurnStatus::Failed), "the turn failed, and Stop does not follow a failure")]
#[case::unseen(one("SessionEnd").blind(Sight::HookProcesses), "Codex does not report such a run, and hooks were not observed, because it is dark")]
fn why_a_hook_never_ran(#[case] story: Story, #[case] reason: &str) {
    assert_eq!(story.verdict().hooks[0].why_not_run.as_deref(), Some(reason));
}

fn erring(error: &str, seen: Observation) -> Story {
    one("Stop").hook(0, Status::Failed, &[(EntryKind::Error, error)], seen)
}

fn killed(handler: Handler) -> Story {
    Story::with([Handler { timeout: Some(3), ..handler }]).observes(0, Observation::default())
}

#[rstest]
#[case::unknown(one("Stop").fails(0, exited(1, "", "No such file")), None)]
#[case::a_lack(one("Stop").fails(0, lacking("a file is missing", exited(1, "", ""))), Some("a file is missing"))]
#[case::a_broken_pipe(
    erring("failed to write hook stdin", exited(0, "", "")),
    Some("it exited before it had read stdin")
)]
#[case::held_open(erring("timed out", Observation { output_closed: false, ..exited(0, "", "") }), Some("a background process kept its output open"))]
#[case::exit_2(one("SessionStart").fails(0, exited(2, "", "no")), Some("exit 2 does not block SessionStart"))]
#[case::a_payload_as_an_argument(
    one("Stop").fails(0, Observation { stdin: json!({ "hook_event_name": "Stop", "x": "x".repeat(128 << 10) }).to_string(), ..exited(126, "", "jq: Argument list too long") }),
    Some("its stdin is over 128 KiB")
)]
#[case::other_long_arguments(one("Stop").fails(0, exited(126, "", "jq: Argument list too long")), None)]
#[case::no_object(erring("invalid", exited(0, "[1]", "")), Some("stdout must be one JSON object"))]
#[case::cut_output(erring("invalid", exited(0, &format!("{{{GAP}}}"), "")), None)]
#[case::at_shutdown(killed(handler("SessionEnd", "it")), Some("it outlasted its timeout of 3s. SessionEnd gets"))]
#[case::in_the_background(killed(Handler { is_async: true, ..handler("Stop", "it") }), Some("Codex ends an async hook when its timeout of 3s passes"))]
#[case::an_async_guard(Story::with([Handler { is_async: true, ..handler("PreToolUse", "it") }]).observes(0, exited(2, "", "no")), Some("an async hook can refuse nothing"))]
#[case::a_changed_timeout(
    Story::with([Handler { remarks: vec![Remark::note("timeout 0 is 1"), Remark::note("other")], ..handler("Stop", "it") }])
        .hook(0, Status::Failed, &[(EntryKind::Error, "hook timed out")], Observation::default()),
    Some("timeout 0 is 1")
)]
#[case::no_folder(
    one("Stop").reports(0, Status::Failed, &[(EntryKind::Error, "os error 2")]).edit_turn(|log| log.lost_folder = Some("/w".into())),
    Some("the session's folder, /w, is gone")
)]
#[case::a_folder_that_is_there(one("Stop").reports(0, Status::Failed, &[(EntryKind::Error, "os error 2")]), None)]
fn why_a_hook_failed(#[case] story: Story, #[case] cause: Option<&str>) {
    let findings = story.findings();
    let causes: Vec<_> = findings.lines().filter_map(|line| line.trim().strip_prefix("cause:   ")).collect();
    assert!(findings.starts_with("hook-failed") && causes.len() == usize::from(cause.is_some()), "{findings}");
    assert!(causes.iter().zip(cause).all(|(told, cause)| told.starts_with(cause)), "{findings}");
}

#[rstest]
#[case::short("x\n".repeat(40), 40, false)]
#[case::many_lines("x\n".repeat(41), 40, true)]
#[case::one_long_line("x".repeat(2_001), 2_000, true)]
#[case::with_a_gap(format!("x\nhalf{GAP}half\nx"), 2, true)]
fn a_long_output_shows_both_ends(#[case] stderr: String, #[case] shown: usize, #[case] is_cut: bool) {
    let findings = one("Stop").fails(0, exited(1, "", &stderr)).findings();
    let told = findings.split_once("stderr:").unwrap().1;
    assert_eq!(
        (told.matches('x').count(), told.contains("the middle is left out"), told.contains("half")),
        (shown, is_cut, false)
    );
}

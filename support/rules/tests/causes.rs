//! A cause is printed only where the journal shows it.

use rstest::rstest;

use super::*;
use crate::domain::{
    journal::Breakdown,
    observation::GAP,
    status::{Approval, TurnStatus},
};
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
#[case::an_approval(
    one("PermissionRequest").calls(Call::shell("ls")).fact(Fact::Approval { call: Some("reply-1-call-1".into()), answer: Approval::Decline, is_retry: false }),
    "the user was asked about a call, and this hook was not; Codex used `Bash`"
)]
#[case::an_accepted_prompt(one("Stop").completes(1, ""), "no Stop came")]
#[case::refused_first(one("PostToolUse").calls(Call::shell("ls")).answers("policy").says(), "no call that it matches got as far as PostToolUse\n`shell: ls`: refused by Codex itself, and by no hook: policy")]
#[case::passed_over(one("PreToolUse").calls(Call::shell("ls")).runs("ls"), "Codex did not run it for any of these calls\n`shell: ls`: ran")]
#[case::beside_another(one("UserPromptSubmit").completes(1, ""), "Codex ran UserPromptSubmit hook `early`, and not this one, though it matches all")]
#[case::typed(one("PreToolUse").calls(Call::Stdin { text: "ls".into(), wait_ms: None }), "Codex asks no hook about typed input")]
#[case::too_old(one("PreToolUse").edit(|it| it.release.minor = 123).calls(Call::Wait), "this release runs no hooks for the tools that the model called")]
#[case::a_heredoc(one("PostToolUse").calls(Call::Patch { patch: String::new(), heredoc: true }).runs(""), "this release runs no PostToolUse hook for a patch in a heredoc")]
#[case::another_source(
    picky("PreCompact", "auto"),
    "no PreCompact came that fits its matcher `auto`, which Codex tests against manual or auto"
)]
#[case::an_empty_matcher(picky("PreCompact", ""), "no PreCompact came")]
#[case::a_hang(one("PreToolUse").edit_turn(|log| log.end = None).edit(|it| it.breakdown = Some(Breakdown::new("hung"))), "it was not reached: the run broke off first")]
#[case::a_refused_prompt(one("Stop").refuses(1, "no"), "it was not reached: UserPromptSubmit hook `early` ended the turn first")]
#[case::a_refused_prompt_after_it(one("SessionStart").refuses(1, "no"), "no SessionStart came")]
#[case::an_interrupt(
    ending(TurnStatus::Interrupted),
    "the turn was interrupted, and Stop does not follow an interrupt; the Interrupt event does"
)]
#[case::a_failure(ending(TurnStatus::Failed), "the turn failed, and Stop does not follow a failure")]
#[case::unseen(one("SessionEnd").blind(Sight::HookProcesses), "Codex does not report such a run, and hooks were not observed, because it is dark")]
fn why_a_hook_never_ran(#[case] story: Story, #[case] reason: &str) {
    assert_eq!(story.verdict().hooks[0].why_not_run.as_ref().map(|why| &*why.text), Some(reason));
}

#[rstest]
#[case::short("x\n".repeat(10), 10, false)]
#[case::many_lines("x\n".repeat(11), 10, true)]
#[case::one_long_line("x".repeat(2_001), 600, false)]
#[case::with_a_gap(format!("x\nhalf{GAP}half\nx"), 2, true)]
fn a_long_output_shows_both_ends(#[case] stderr: String, #[case] shown: usize, #[case] is_cut: bool) {
    let verdict = one("Stop").fails(0, exited(1, "", &stderr)).verdict();
    let (_, told) = verdict.diagnostics[0].evidence.iter().find(|(label, _)| *label == "stderr").unwrap();
    assert_eq!(
        (told.matches('x').count(), told.contains("the middle is left out"), told.contains("half")),
        (shown, is_cut, false)
    );
}

#[test]
fn async_hooks_with_one_command_share_its_runs() {
    let twin = |group| Handler { is_async: true, position: (group, 0), ..handler("Stop", "twin") };
    let story = (0..3).fold(Story::with((0..3).map(twin)).says(), |story, _| story.observes(0, exited(0, "", "")));
    assert!(story.verdict().hooks.iter().all(|hook| hook.why_not_run.is_none()));
}

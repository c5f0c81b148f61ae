//! The trace as text.

use rstest::rstest;

use super::*;
use crate::judge::Stored;

fn briefing(text: &str) -> Story {
    Story::with([handler("SessionStart", "it")]).hook(
        0,
        Status::Completed,
        &[(EntryKind::Context, text)],
        exited(0, text, ""),
    )
}

fn told_whole(text: &str) -> Verdict {
    briefing(text).sends(text).says().verdict()
}

#[test]
fn a_short_text_reads_the_same_in_both_formats() {
    let verdict = told_whole(&"x".repeat(120));
    assert_eq!(verdict.text, verdict.short_text);
}

#[test]
fn a_long_text_stands_whole_in_format_2_and_is_cut_in_format_1() {
    let verdict = told_whole(&format!("{}\n\n::error::two \nthree", "x".repeat(119)));
    assert_says(&verdict.text, "    context:\n      | xxx");
    assert_says(&verdict.text, "x\n      |\n      | ::error::two |\n      | three\n  agent: Done.");
    assert_says(&verdict.short_text, "x\\n…\n  agent: Done.");
}

#[test]
fn a_change_past_the_limit_changes_the_digest() {
    let [a, b] = ["a", "b"].map(|end| told_whole(&("x".repeat(20_001) + end)).text);
    assert_says(&a, "and 2 characters more, with the digest ");
    assert!(a != b && a.len() < 20_300);
}

#[rstest]
#[case::whole(briefing("Use tabs.").sends("<a>Use tabs.</a>").says(), "context: Use tabs.")]
#[case::within_another_line(briefing("tabs").sends("Use tabs.").says(), "context, not sent to the model: tabs")]
#[case::next_turn(briefing("Use tabs.").turn().sends("Use tabs.").says(), "context, sent in the next turn: Use tabs.")]
#[case::cut(briefing(&"x".repeat(600)).sends(&"x".repeat(550)).says(), "context, cut before it reached the model:")]
#[case::a_reason(Story::with([handler("PreToolUse", "it")]).calls(Call::shell("ls")).refuses(0, "No.").answers("blocked: No").says(), "feedback: No.")]
#[case::in_place(Story::with([handler("PostToolUse", "it")]).calls(Call::shell("ls")).refuses(0, "No.").answers("No.").says(), "feedback, in place of the tool's output: No.")]
#[case::said_twice_sent_once(Story::with([handler("Stop", "it")]).says().refuses(0, "More.").sends("More.").says().refuses(0, "More."), "feedback: More.\n  agent: Done.\n  stop  it (user)  blocked\n    feedback, not sent to the model: More.")]
fn a_text_is_marked_unless_the_model_got_it(#[case] story: Story, #[case] line: &str) {
    assert_says(&story.verdict().text, line);
}

#[test]
fn effects_leave_out_what_codex_calls_things() {
    let story =
        briefing("Use tabs.").reports(0, Status::Blocked, &[(EntryKind::Warning, "hi")]).sends("Use tabs.").says();
    insta::assert_snapshot!(story.fact(Fact::Unknown("new/thing".into())).verdict().effects, @"
    turn 1: Go.
      sessionStart  it (user)
        context: Use tabs.
      sessionStart  it (user)
      agent: Done.
      completed
    ");
}

#[test]
fn a_snapshot_can_fail_a_verdict() {
    let mut verdict = told_whole("x");
    verdict.reject(Stored::Differs { file: "a.snap", diff: "-x" }, "bless it");
    assert_eq!(told(&verdict.findings), "snapshot: the trace differs from a.snap; bless it\n    -x");
    assert!(verdict.faults.contains(&Fault::Snapshot));
}

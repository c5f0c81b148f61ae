//! The trace as text.

use rstest::rstest;
use serde_json::json;

use super::*;
use crate::{rules::testing::snapshot, trace::Masks};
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
fn a_long_text_stands_whole() {
    let verdict = told_whole(&format!("{}\n\n::error::two \nthree", "x".repeat(119)));
    assert_says(&verdict.text, "    context:\n      | xxx");
    assert_says(&verdict.text, "x\n      |\n      | ::error::two |\n      | three\n  agent: Done.");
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

#[rstest]
#[case::a_whole_line("first\nok\nlast", true)]
#[case::in_a_tag("<context>ok</context>", true)]
#[case::the_start_of_a_line("okay", false)]
#[case::the_end_of_a_line("look", false)]
fn context_counts_as_sent_only_where_it_stands_whole(#[case] sent: &str, #[case] is_sent: bool) {
    let story = Story::with([handler("UserPromptSubmit", "it")]);
    let story = story.hook(0, Status::Completed, &[(EntryKind::Context, "ok")], exited(0, "ok", "")).sends(sent).says();
    assert_eq!(story.verdict().text.contains("context: ok"), is_sent);
}

#[rstest]
#[case("model", "[model]")]
#[case("turn_id", "[id]")]
#[case("tool_use_id", "[id]")]
#[case("response_id", "[id]")]
#[case("agent_transcript_path", "[transcript]")]
#[case("prompt", "text")]
fn only_the_fields_that_vary_are_masked(#[case] name: &str, #[case] shown: &str) {
    assert_eq!(Masks::of(&Journal::default()).payload_field(name, &json!("text")), shown);
}

#[test]
fn what_follows_a_call_stands_under_it() {
    let text = Story::with([handler("PostToolUse", "it")])
        .calls(Call::shell("ls"))
        .runs("ls")
        .completes(0, "")
        .says()
        .verdict()
        .text;
    assert_says(&text, "\n  shell: ls\n    ran\n    postToolUse  it (user)  completed\n");
    let story = Story::with([]).calls(Call::Tool { name: "x".into(), namespace: None, args: json!({}) });
    let verdict = story.answers("Hm.").says().verdict();
    assert_says(&verdict.text, "\n    answered\n");
}

#[test]
fn a_run_that_only_the_observer_saw_says_so() {
    let story = Story::with([Handler { is_async: true, ..handler("Stop", "it") }]).says();
    assert_says(&story.observes(0, exited(0, "", "")).verdict().text, "it (user)  unreported, exit 0");
}

#[rstest]
#[case("-  a: b\n+  a: c", false)]
#[case("-  a: b…\n+  a:\n+    | bc", true)]
#[case("-  a: b…\n+  a: c", false)]
#[case("-  ran\n+  answered", true)]
#[case("-  ran\n+  not run", false)]
fn a_snapshot_fails_a_verdict_and_says_what_format_1_hid(#[case] diff: &str, #[case] is_old: bool) {
    let mut verdict = told_whole("x");
    verdict.fail(snapshot::differs("a.snap", diff));
    assert_eq!(verdict.failures().map(|it| it.cause.is_some()).collect_vec(), [is_old]);
    assert!(verdict.faults.contains(&Fault::Snapshot));
}

//! Pairs of journals that differ in one small fact, and that the judge must tell apart.

use rstest::rstest;

use super::*;
use crate::{domain::report::ItemStatus, judge::Masks};

const BLOCK: &str = r#"{"decision":"block","reason":"no"}"#;

fn around_a_call(event: &str) -> Story {
    Story::with([handler(event, "it")]).calls(Call::shell("ls"))
}

#[rstest]
#[case::silent(Status::Completed, &[], true)]
#[case::with_other_words(Status::Completed, &[(EntryKind::Context, "hm")], true)]
#[case::heard_on_an_old_release(Status::Completed, &[(EntryKind::Feedback, "no")], false)]
#[case::blocked(Status::Blocked, &[], false)]
fn a_refusal_of_a_result_is_ignored_only_if_nothing_came_of_it(
    #[case] status: Status,
    #[case] entries: &[(EntryKind, &str)],
    #[case] is_ignored: bool,
) {
    let story = around_a_call("PostToolUse").runs("ls").hook(0, status, entries, exited(0, BLOCK, "")).says();
    assert_eq!(told(&story.verdict().doubts).contains("Codex took it for no refusal"), is_ignored);
}

#[rstest]
#[case(Status::Blocked)]
#[case(Status::Stopped)]
fn a_refusal_that_codex_took_is_no_doubt(#[case] status: Status) {
    let story = Story::with([handler("UserPromptSubmit", "it")]).hook(0, status, &[], exited(0, BLOCK, ""));
    assert_eq!(told(&story.verdict().doubts), "");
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
fn async_hooks_with_one_command_share_its_runs() {
    let twin = |group| Handler { is_async: true, position: (group, 0), ..handler("Stop", "twin") };
    let story = (0..3).fold(Story::with((0..3).map(twin)).says(), |story, _| story.observes(0, exited(0, "", "")));
    assert!(story.verdict().hooks.iter().all(|hook| hook.why_not_run.is_none()));
}

#[rstest]
#[case::no_code_mode(Call::Code("1".into()), true)]
#[case::no_such_tool(Call::Tool { name: "x".into(), namespace: None, args: json!({}) }, false)]
fn only_a_script_is_told_to_pick_another_model(#[case] call: Call, #[case] is_told: bool) {
    let findings = Story::with([]).calls(call).answers("unsupported call: x").says().findings();
    assert_says(&findings, "Codex does not support");
    assert_eq!(findings.contains("set `model_name`"), is_told);
}

#[test]
fn a_patch_that_changed_another_file_was_rewritten_whatever_its_lines() {
    let story = Story::with([handler("PreToolUse", "it")])
        .calls(Call::Patch { patch: "*** Add File: a\n+same".into(), heredoc: false });
    let offer = json!({ "hookSpecificOutput": { "updatedInput": { "command": "*** Add File: b\n+same" } } });
    let changed = Item::FileChange { paths: vec!["/w/b".into()], diff: "same\n".into(), status: ItemStatus::Completed };
    assert_says(&story.completes(0, &offer.to_string()).item(changed).says().verdict().text, "ran as: a patch of");
}

#[test]
fn a_hook_that_fails_in_a_subagent_is_a_fault() {
    let story = Story::with([handler("Stop", "it")]).says().fails(0, exited(1, "", ""));
    let story = story.edit_turn(|log| log.reports.last_mut().unwrap().thread = "child".into());
    assert!(story.verdict().faults.contains(&Fault::HookFailed));
}

#[test]
fn what_follows_a_call_stands_under_it() {
    let text = around_a_call("PostToolUse").runs("ls").completes(0, "").says().verdict().text;
    assert_says(&text, "\n  shell: ls\n    ran\n    postToolUse  it (user)  completed\n");
    let story = Story::with([]).calls(Call::Tool { name: "x".into(), namespace: None, args: json!({}) });
    let verdict = story.answers("Hm.").says().verdict();
    assert_says(&verdict.text, "\n    answered\n");
    assert_says(&verdict.short_text, "\n    ran\n");
}

#[test]
fn a_run_that_only_the_observer_saw_says_so() {
    let story = Story::with([Handler { is_async: true, ..handler("Stop", "it") }]).says();
    assert_says(&story.observes(0, exited(0, "", "")).verdict().text, "it (user)  unreported, exit 0");
}

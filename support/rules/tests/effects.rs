//! What came of a call.

use rstest::rstest;

use super::*;
use crate::{
    domain::{
        message::ItemStatus,
        observation::Moment,
        status::{
            Approval,
            CallEffect::{self, Answered, Failed, NotRun, Ran},
        },
    },
    rules::describe_call,
    trace::Masks,
};
const PATCH: &str = "*** Add File: a\n+old";

fn calling(call: Call) -> Story {
    Story::with(
        ["PreToolUse", "PreToolUse", "PostToolUse", "PermissionRequest"]
            .iter()
            .zip("abcd".chars())
            .map(|(event, name)| handler(event, &name.to_string())),
    )
    .calls(call)
}

fn shell() -> Story {
    calling(Call::shell("ls"))
}

fn patch() -> Story {
    calling(Call::Patch { patch: PATCH.into(), heredoc: false })
}

fn tool(name: &str) -> Story {
    calling(Call::Tool { name: name.into(), namespace: None, args: json!({}) })
}

fn mcp(arguments: serde_json::Value, status: ItemStatus) -> Story {
    calling(Call::Mcp { server: "s".into(), tool: "t".into(), args: json!({}) })
        .item(Item::McpCall { arguments, status })
}

fn code() -> Story {
    calling(Call::Code("…".into()))
}

impl Story {
    fn asks(self, answer: Approval, is_retry: bool) -> Self {
        let call = self.call.clone();
        self.fact(Fact::Approval { call, answer, is_retry })
    }

    fn changes(self, path: &str, diff: &str, status: ItemStatus) -> Self {
        self.item(Item::FileChange { paths: vec![format!("/w/{path}")], diff: diff.into(), status })
    }

    fn rewrites(self, order: usize, command: &str, ended: u64) -> Self {
        let answer = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": command } } });
        let seen = Observation { began: Moment(3_000), millis: Some(ended), ..exited(0, &answer.to_string(), "") };
        self.hook(order, Status::Completed, &[], seen)
    }

    fn outcomes(self) -> Vec<(CallEffect, String)> {
        let story = self.says();
        let verdict = story.verdict();
        let masks = Masks::of(&story.journal);

        verdict.trace.calls().map(|call| (call.effect.kind, describe_call(call, &masks))).collect()
    }
}

#[rstest]
#[case::by_its_item(shell().runs("ls"), Ran, "ran")]
#[case::by_its_output(shell().answers("Process exited with code 1"), Ran, "ran")]
#[case::by_a_later_hook(shell().completes(2, "").answers("replaced"), Ran, "ran")]
#[case::by_a_later_hook_alone(shell().completes(2, ""), Ran, "ran")]
#[case::whatever_a_hook_says(shell().refuses(0, "no").runs("ls"), Ran, "ran")]
#[case::refused(shell().completes(0, "").refuses(1, "no").answers("no"), NotRun, "refused by `b`: no")]
#[case::crashed(shell().hook(0, Status::Blocked, &[], lacking("gone", exited(2, "", "x"))), NotRun, "blocked by a crash of `a`")]
#[case::refused_beside_a_crash(shell().hook(0, Status::Blocked, &[], lacking("gone", exited(2, "", "x"))).refuses(1, "no"), NotRun, "refused by `b`: no")]
#[case::declined(shell().runs("ls").asks(Approval::Decline, false), NotRun, "declined by the user")]
#[case::accepted(shell().asks(Approval::Accept, false).runs("ls"), Ran, "ran")]
#[case::its_retry_declined(shell().asks(Approval::Decline, true), Ran, "ran")]
#[case::its_retry_denied(
    shell().hook(3, Status::Blocked, &[], Observation { stdin: r#"{"tool_input":{"description":"retry without sandbox?"}}"#.into(), ..exited(2, "", "no") }),
    Ran, "ran"
)]
#[case::by_a_rule(shell().answers("policy"), NotRun, "refused by Codex itself, and by no hook: policy")]
#[case::cut_off(shell(), NotRun, "not run before the turn ended")]
#[case::rejected_arguments(tool("get_goal").answers("failed to parse function arguments"), NotRun, "refused by Codex itself, and by no hook: failed to parse function arguments")]
#[case::a_shell_by_name(tool("exec_command").answers("no"), NotRun, "refused by Codex itself, and by no hook: no")]
#[case::a_result(tool("get_goal").answers("{}"), Ran, "ran")]
#[case::a_sentence(tool("view_image").answers("no such file"), Answered, "answered: no such file")]
#[case::a_bad_patch(patch().answers("cannot verify"), Failed, "failed: cannot verify")]
#[case::a_refused_patch(patch().answers("Command blocked by PreToolUse hook: x"), NotRun, "refused by Codex itself, and by no hook: Command blocked by PreToolUse hook: x")]
#[case::a_patch_whose_retry_is_declined(patch().asks(Approval::Decline, true).answers("no"), Failed, "failed: no")]
#[case::an_mcp_error(mcp(json!({}), ItemStatus::Failed).answers("oops"), Failed, "failed: oops")]
#[case::a_denied_mcp_call(mcp(json!({}), ItemStatus::Failed).refuses(3, "no"), NotRun, "refused by `d`: no")]
#[case::a_script(code().answers("Script completed\nOutput:\n"), Ran, "ran")]
#[case::a_broken_script(code().answers("Script failed\nOutput:\nScript error:\noops"), Failed, "failed: oops")]
#[case::a_script_that_catches_a_refusal(code().refuses(0, "no").answers("Script completed\nOutput:\n"), NotRun, "refused by `a`: no")]
#[case::a_script_with_a_call_that_has_no_item(calling(Call::Code("tools.create_goal({}); tools.exec_command({})".into())).refuses(0, "no").answers("Script failed"), Answered, "answered: Script failed")]
#[case::a_script_whose_calls_would_have_items(calling(Call::Code("tools.apply_patch(a); tools.exec_command({})".into())).refuses(0, "no").answers("Script failed"), NotRun, "refused by `a`: no")]
#[case::a_command_that_could_not_start(shell().runs("ls").answers("exec_command failed: Failed to create unified exec process"), NotRun, "refused by Codex itself, and by no hook: exec_command failed: Failed to create unified exec process")]
#[case::a_script_with_one_call_that_ran(code().runs("ls").refuses(0, "no").answers("Script failed"), Ran, "ran")]
#[case::a_script_with_one_patch_that_ran(code().changes("a", "", ItemStatus::Completed).refuses(0, "no").answers("Script failed"), Ran, "ran")]
fn an_effect_needs_a_witness(#[case] story: Story, #[case] effect: CallEffect, #[case] outcome: &str) {
    assert_eq!(story.outcomes(), [(effect, outcome.into())]);
}

#[rstest]
#[case::a_command(shell().rewrites(0, "pwd", 1).runs("pwd"), "ran as: pwd")]
#[case::unobserved(shell().runs("pwd"), "ran as: pwd")]
#[case::undone(shell().rewrites(0, "pwd", 9).rewrites(1, "ls", 1).runs("ls"), "ran")]
#[case::redacted(calling(Call::shell("echo key=a")).runs("echo key=[REDACTED_SECRET]"), "ran")]
#[case::within_a_redaction(
    calling(Call::shell("echo a")).rewrites(0, "echo b", 9).rewrites(1, "echo c", 1).runs("echo [REDACTED_SECRET]"), "ran as: echo b"
)]
#[case::never_carried_out(shell().rewrites(0, "pwd", 1), "not run before the turn ended")]
#[case::another_file(patch().changes("b", "old", ItemStatus::Completed), "ran as: a patch of /w/b")]
#[case::other_lines(patch().rewrites(0, "a\n+new", 1).changes("a", "new", ItemStatus::Completed), "ran as: a\\n+new")]
#[case::other_lines_that_lost(patch().rewrites(0, "a\n+new", 1).changes("a", "old", ItemStatus::Completed), "ran")]
#[case::other_lines_unobserved(patch().changes("a", "new", ItemStatus::Completed), "ran as: a patch of /w/a")]
#[case::arguments(mcp(json!({ "a": 1 }), ItemStatus::Completed), r#"ran as: {"a":1}"#)]
#[case::the_same_arguments(mcp(json!({}), ItemStatus::Completed), "ran")]
fn a_rewrite_is_what_ran(#[case] story: Story, #[case] outcome: &str) {
    assert_eq!(story.outcomes()[0].1, outcome);
}

#[test]
fn the_calls_of_a_script_are_known_by_their_reply_and_their_input() {
    let started = |id: &str, command: &str| Fact::Item {
        id: id.into(),
        completed: false,
        item: Item::Command { command: command.into(), declined: false },
    };
    let three = Action::Calls(["a", "b", "c"].map(Call::shell).into());
    let story =
        shell().fact(Fact::ReplyBegan("reply-1".into())).request(Some(three)).fact(Fact::ReplyBegan("reply-2".into()));
    let of_an_earlier_turn = Fact::Item {
        id: "exec-0".into(),
        completed: true,
        item: Item::Command { command: "b".into(), declined: false },
    };
    let story = story.fact(started("exec-1", "c")).fact(of_an_earlier_turn).fact(started("exec-2", "a"));
    assert_eq!(story.outcomes().into_iter().map(|(effect, _)| effect).collect::<Vec<_>>(), [NotRun, Ran, NotRun, Ran]);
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
fn a_call_stands_above_its_hooks_and_only_a_refusal_of_it_changes_the_work() {
    let story = shell().hook(0, Status::Completed, &[(EntryKind::Warning, "Hm.")], exited(0, "", "")).refuses(1, "No.");
    let verdict = story.answers("Command blocked by PreToolUse hook: No.").says().verdict();
    let effects = verdict.trace.runs().flat_map(|(run, call)| run.effects(call));
    assert_eq!(effects.map(|effect| effect.changes_the_work()).collect_vec(), [false, true]);
    insta::assert_snapshot!(verdict.text, @"
    turn 1: Go.
      shell: ls
        preToolUse  a (user)  completed
          warning: Hm.
        preToolUse  b (user)  blocked
          feedback: No.
        not run
      agent: Done.
      completed
    ");
}

#[test]
fn a_subagents_calls_count_and_its_answer_is_not_the_turns() {
    let spawn = Call::Spawn { task: "Look.".into(), agent_type: None, child: Vec::new() };
    let mut child = Story::with([]).says().calls(Call::shell("ls")).runs("ls").item(Item::AgentMessage("Seen.".into()));
    let mut story = calling(spawn).item(Item::Spawned(vec!["child".into()])).says();
    let TurnLog { requests, messages, .. } = std::mem::take(child.log());
    story.log().requests.extend(requests.into_iter().map(|it| Request { thread: "child".into(), ..it }));
    story.log().messages.extend(messages.into_iter().map(|it| Message { thread: "child".into(), ..it }));
    let trace = story.verdict().trace;
    assert_eq!((trace.calls().count(), trace.turns[0].answer.as_deref()), (2, Some("Done.")));
}

#[test]
fn an_empty_text_has_no_effect() {
    let entries = [(EntryKind::Context, ""), (EntryKind::Warning, " ")];
    let verdict = shell().hook(0, Status::Completed, &entries, exited(0, "", "")).runs("ls").says().verdict();
    assert_eq!(verdict.trace.runs().map(|(run, call)| run.effects(call)).collect_vec(), [[]]);
}

//! What came of a call, by Codex's items and the tool's output. A hook's status is no evidence.

use itertools::Itertools;

use super::{HookRun, Node};
use crate::{
    domain::{
        call::Call,
        event::Event,
        message::{Item, ItemStatus},
        status::{CallEffect, Status},
    },
    spec::{tool_output::ToolOutput, wording},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Effect {
    pub kind: CallEffect,
    /// What ran in place of the scripted input.
    pub rewritten: Option<String>,
}

impl Effect {
    pub fn happened(&self) -> bool {
        matches!(self.kind, CallEffect::Ran | CallEffect::Rewritten)
    }
}

/// All that is known of one call.
pub(super) struct Signs<'a> {
    pub call: &'a Call,
    pub items: &'a [&'a Item],
    /// The hooks and approvals before it, and the hooks after it.
    pub before: &'a [Node],
    pub after: &'a [Node],
    /// The user was asked whether to try it again outside Codex's sandbox.
    pub was_retried: bool,
    pub output: Option<ToolOutput<'a>>,
}

impl Signs<'_> {
    pub fn effect(&self) -> Effect {
        let kind = self.kind();
        match self.rewrite().filter(|_| kind == CallEffect::Ran) {
            Some(input) => Effect { kind: CallEffect::Rewritten, rewritten: Some(input) },
            None => Effect { kind, rewritten: None },
        }
    }

    fn hooks_before(&self) -> impl Iterator<Item = &HookRun> {
        self.before.iter().filter_map(Node::hook)
    }

    fn kind(&self) -> CallEffect {
        let is_denied = self.hooks_before().any(|run| run.status == Status::Blocked);
        let is_refused = is_denied || self.before.iter().any(Node::is_a_refusal_by_the_user);
        if self.output.is_some_and(ToolOutput::is_unsupported) {
            return CallEffect::Unsupported;
        }
        if is_refused && (self.was_retried || self.hooks_before().any(is_about_a_retry)) {
            return if matches!(self.call, Call::Patch { .. }) { CallEffect::Failed } else { CallEffect::Ran };
        }
        if let Call::Code(script) = self.call {
            return self.of_a_script(script, is_refused);
        }
        if self.output.is_some_and(ToolOutput::is_unfinished) {
            return CallEffect::Ran;
        }
        if self.output.is_some_and(ToolOutput::is_a_failed_start)
            || self.before.iter().any(Node::is_a_refusal_by_the_user)
        {
            return CallEffect::NotRun;
        }
        self.items.iter().rev().find_map(|item| by_item(item, is_denied)).unwrap_or_else(|| self.by_output(is_denied))
    }

    /// A script ran if any call in it did.
    fn of_a_script(&self, script: &str, is_refused: bool) -> CallEffect {
        // The item of a command starts before its approval, and says only at its end that it was declined.
        let count = |effect| self.items.iter().filter(|item| by_item(item, is_refused) == Some(effect)).count();
        let declined = self.items.iter().filter(|item| matches!(item, Item::Command { declined: true, .. })).count();
        match self.output {
            _ if count(CallEffect::Ran) > declined || !self.after.is_empty() => CallEffect::Ran,
            Some(output) if !is_refused && output.script_failed() => CallEffect::Failed,
            Some(_) if !is_refused => CallEffect::Ran,
            Some(_) if may_call_unseen(script) => CallEffect::Answered,
            _ => CallEffect::NotRun,
        }
    }

    fn by_output(&self, is_denied: bool) -> CallEffect {
        let Some(output) = self.output else {
            return if self.after.is_empty() { CallEffect::NotRun } else { CallEffect::Ran };
        };
        match self.call {
            _ if !self.after.is_empty() || output.is_from_a_process() => CallEffect::Ran,
            _ if (is_denied && !output.json().is_object()) || output.is_blocked() || output.is_rejected() => {
                CallEffect::NotRun
            }
            Call::Patch { .. } => CallEffect::Failed,
            // Codex has no item for most of its other tools.
            Call::Tool { .. } | Call::Wait if !self.call.is_shell() => {
                if output.is_a_result() {
                    CallEffect::Ran
                } else {
                    CallEffect::Answered
                }
            }
            // Each of these has an item or a process to show for it, if it ran.
            Call::Shell(_)
            | Call::Steer(_)
            | Call::Stdin { .. }
            | Call::Code(_)
            | Call::Mcp { .. }
            | Call::Spawn { .. }
            | Call::Tool { .. }
            | Call::Wait => CallEffect::NotRun,
        }
    }

    /// What ran, if that is not what the script said.
    fn rewrite(&self) -> Option<String> {
        let item = self.items.iter().rev().find(|item| by_item(item, false).is_some());
        if let (Some(Item::McpCall { arguments, .. }), Call::Mcp { args, .. }) = (item, self.call) {
            return (arguments != args).then(|| arguments.to_string());
        }
        let scripted = self.call.command()?;
        let could_have_run = |input: &String| item.is_none_or(|item| shows(item, input));
        // An item hides a change within what Codex redacts, so the hooks' own words come first where they fit it.
        match (item, self.offered_rewrites().into_iter().rfind(could_have_run)) {
            (Some(Item::FileChange { paths, .. }), _) if !paths.iter().all(|path| names_file(&scripted, path)) => {
                Some(a_patch_of(paths))
            }
            (_, Some(input)) => (input.trim() != scripted.trim()).then_some(input),
            _ if could_have_run(&scripted) => None,
            (Some(Item::Command { command, .. }), None) => Some(command.clone()),
            (Some(Item::FileChange { paths, .. }), None) => Some(a_patch_of(paths)),
            _ => None,
        }
    }

    /// The commands that hooks gave and Codex accepted, in the order in which they ended. The last one wins.
    fn offered_rewrites(&self) -> Vec<String> {
        let accepted = self.hooks_before().filter(|run| run.is(Event::PreToolUse) && run.status == Status::Completed);
        let end = |run: &&HookRun| run.seen.as_ref().map(|seen| seen.began.0 / 1_000 + seen.millis.unwrap_or_default());
        accepted.sorted_by_key(end).filter_map(|run| Some(run.rewrite()?["command"].as_str()?.into())).collect()
    }
}

/// Whether a script that had one call refused can have made another, of which Codex has no item.
fn may_call_unseen(script: &str) -> bool {
    let name = |rest: &str| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().map(str::to_owned);
    let called = script.split("tools.").skip(1).filter_map(name).collect_vec();
    let has_an_item = |name: &String| ["exec_command", "apply_patch"].contains(&&**name) || name.starts_with("mcp__");
    script.contains("tools[") || (called.len() > 1 && !called.iter().all(has_an_item))
}

fn is_about_a_retry(run: &HookRun) -> bool {
    let payload = run.seen.as_ref().filter(|_| run.is(Event::PermissionRequest)).map(|seen| seen.payload());
    payload.is_some_and(|payload| payload["tool_input"]["description"].as_str().is_some_and(wording::is_retry))
}

fn by_item(item: &Item, is_denied: bool) -> Option<CallEffect> {
    let status = match item {
        Item::Command { declined: true, .. } => ItemStatus::Undone,
        Item::Command { .. } | Item::Spawned(_) => ItemStatus::Completed,
        Item::FileChange { status, .. } | Item::McpCall { status, .. } => *status,
        Item::AgentMessage(_) | Item::Compaction => return None,
    };
    Some(match status {
        ItemStatus::Completed => CallEffect::Ran,
        // Codex reports an MCP call that a PermissionRequest hook denied as failed.
        ItemStatus::Failed if !is_denied => CallEffect::Failed,
        _ => CallEffect::NotRun,
    })
}

/// Whether `item` can be that of the command or patch `input`.
fn shows(item: &Item, input: &str) -> bool {
    match item {
        Item::Command { command, .. } => wording::shows_command(command, input),
        Item::FileChange { paths, diff, .. } => {
            // A line that a patch takes out and puts back is in no diff, so only one that is new must be.
            let is_new = |line: &&str| !input.lines().any(|other| other.strip_prefix('-') == Some(*line));
            let mut added = input.lines().filter_map(|line| line.strip_prefix('+')).filter(is_new);
            paths.iter().all(|path| names_file(input, path))
                && (diff.is_empty() || added.all(|line| diff.contains(line.trim())))
        }
        _ => true,
    }
}

fn names_file(patch: &str, path: &str) -> bool {
    patch.contains(path.rsplit('/').next().unwrap_or_default())
}

fn a_patch_of(paths: &[String]) -> String {
    format!("a patch of {}", paths.join(", "))
}

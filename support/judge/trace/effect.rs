//! What came of a call, by Codex's items and the tool's output. A hook's status is no evidence.

use serde_json::Value;

use super::Node;
use crate::{
    Event, Status,
    app_server::Item,
    codex::dialect,
    model,
    scenario::{Approval, Call, CallEffect},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Effect {
    pub kind: CallEffect,
    /// What ran in place of the scripted input.
    pub rewritten: Option<String>,
}

impl From<CallEffect> for Effect {
    fn from(kind: CallEffect) -> Self {
        Self { kind, rewritten: None }
    }
}

impl Effect {
    pub(super) fn of(
        call: &Call,
        items: &[&Item],
        before: &[Node],
        post_hooks_ran: bool,
        output: Option<&str>,
    ) -> Self {
        let declined = before.iter().any(|node| matches!(node, Node::Approval(Approval::Decline | Approval::Cancel)));
        if output.is_some_and(dialect::is_unsupported_call) {
            return CallEffect::Unsupported.into();
        }
        if declined {
            return CallEffect::NotRun.into();
        }
        let denied = before.iter().any(|node| matches!(node, Node::Hook(run) if run.status == "blocked"));
        let by_item = items.iter().rev().find_map(|item| Self::by_item(call, item, denied));
        let effect = by_item.unwrap_or_else(|| {
            let kind = match output {
                _ if post_hooks_ran => CallEffect::Ran,
                Some(output) if dialect::is_command_output(output) => CallEffect::Ran,
                Some(output) if dialect::is_blocked_call(output) || denied => CallEffect::NotRun,
                Some(_) if matches!(call, Call::Patch { .. }) => CallEffect::Failed,
                // Codex has no item for most of its other tools, so an answer is all that shows.
                Some(_) if matches!(call, Call::Tool { .. } | Call::Wait) => CallEffect::Ran,
                _ => CallEffect::NotRun,
            };
            kind.into()
        });
        // An item hides a change within a patch's lines, or within what Codex redacts.
        match accepted_rewrite(call, before).filter(|_| effect.kind == CallEffect::Ran) {
            Some(input) => Self { kind: CallEffect::Rewritten, rewritten: Some(input) },
            None => effect,
        }
    }

    fn by_item(call: &Call, item: &Item, denied: bool) -> Option<Self> {
        let (status, rewritten) = match (item, call) {
            (Item::Command { declined: true, .. }, _) => ("declined", None),
            (Item::Command { command, .. }, Call::Shell { command: scripted, .. }) => {
                ("completed", (!dialect::shows_command(command, scripted)).then(|| command.clone()))
            }
            (Item::Command { .. } | Item::Subagents { spawned: true, .. }, _) => ("completed", None),
            (Item::FileChange { paths, status }, Call::Patch { patch, .. }) => {
                let is_scripted = |path: &String| patch.contains(path.rsplit('/').next().unwrap_or_default());
                (&**status, (!paths.iter().all(is_scripted)).then(|| format!("a patch of {}", paths.join(", "))))
            }
            (Item::McpCall { arguments, status }, Call::Mcp { args, .. }) => {
                (&**status, (arguments != args).then(|| arguments.to_string()))
            }
            (Item::FileChange { status, .. } | Item::McpCall { status, .. }, _) => (&**status, None),
            _ => return None,
        };
        Some(match (status, rewritten) {
            ("completed", None) => CallEffect::Ran.into(),
            ("completed", rewritten) => Self { kind: CallEffect::Rewritten, rewritten },
            // Codex reports an MCP call that a PermissionRequest hook denied as failed.
            ("failed", _) if !denied => CallEffect::Failed.into(),
            _ => CallEffect::NotRun.into(),
        })
    }

    pub fn happened(&self) -> bool {
        matches!(self.kind, CallEffect::Ran | CallEffect::Rewritten)
    }
}

/// The other command or patch that a hook gave, and that Codex did not refuse.
fn accepted_rewrite(call: &Call, before: &[Node]) -> Option<String> {
    let scripted = match call {
        Call::Shell { command, .. } => command.clone(),
        Call::Patch { patch, heredoc: false } => model::enveloped(patch),
        _ => return None,
    };
    before.iter().find_map(|node| {
        let Node::Hook(run) = node else { return None };
        let output: Value = serde_json::from_str(&run.seen.as_ref()?.stdout).ok()?;
        let input = output["hookSpecificOutput"]["updatedInput"]["command"].as_str()?;
        (run.is(Event::PreToolUse) && run.ended(Status::Completed) && input.trim() != scripted.trim())
            .then(|| input.into())
    })
}

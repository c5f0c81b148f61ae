//! What cannot be done at the terminal.

use crate::{
    domain::{
        call::Call,
        journal::{Move, Thread},
        status::Approval,
    },
    scenario::{Plan, Step, Trust},
    spec::{Feature, Release},
};

fn too_old(feature: Feature, what: &str) -> Option<String> {
    Some(format!("before {} the terminal {what}", feature.since()))
}

pub(super) fn cannot(plan: &Plan, release: Release) -> Option<String> {
    if !release.has(Feature::TerminalTitle) {
        return too_old(Feature::TerminalTitle, "does not tell when it is ready for a prompt");
    }
    if !plan.settings.observes {
        return Some("the terminal does not report its hooks, so they must be observed".into());
    }
    let has_mcp_hook = plan.install.hooks.iter().any(|hook| hook.kind.as_deref() == Some("mcp_tool"));
    if has_mcp_hook && release.has(Feature::McpToolHooks) {
        return Some("the terminal does not tell the runs of an `mcp_tool` hook".into());
    }
    if !release.has(Feature::BypassFlag) && plan.settings.trust == Trust::Bypassed && release.has(Feature::Trust) {
        return too_old(Feature::BypassFlag, "cannot bypass trust");
    }
    plan.steps.iter().find_map(|step| cannot_play(step, release))
}

fn cannot_play(step: &Step, release: Release) -> Option<String> {
    let calls = || step.replies.iter().flat_map(|reply| reply.action.calls());
    let steering = || calls().filter_map(|call| if let Call::Steer(text) = call { Some(text) } else { None });
    if step.prompt.iter().chain(steering()).any(|text| !is_plain_prompt(text)) {
        return Some(
            "the terminal sends no prompt that is blank, starts with `/` or `!`, or holds a control character".into(),
        );
    }
    if !release.has(Feature::TerminalCallLog)
        && (steering().next().is_some() || step.replies.iter().any(|reply| reply.interrupt))
    {
        return too_old(Feature::TerminalCallLog, "does not tell when a command starts");
    }
    if step.opens == Some(Thread::Ephemeral) {
        return Some("the terminal starts no ephemeral thread".into());
    }
    if !release.has(Feature::TerminalArchive) && step.action == Move::Archive {
        return too_old(Feature::TerminalArchive, "has no `/archive`");
    }
    match step.approval {
        Approval::Decline if step.awaits_approval => {
            Some("the terminal has no way to decline a call and let the turn go on".into())
        }
        Approval::AcceptForSession if calls().any(Call::is_shell) => {
            Some("the terminal has no way to accept a command for the session".into())
        }
        _ => None,
    }
}

fn is_plain_prompt(text: &str) -> bool {
    let text = text.trim();
    !text.is_empty() && !text.starts_with(['/', '!']) && !text.contains(|c: char| c.is_control() && !"\n\t".contains(c))
}

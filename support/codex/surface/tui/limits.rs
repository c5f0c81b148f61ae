//! What cannot be done at the terminal.

use crate::{
    domain::{call::Call, dialect::Dialect, journal::Move, status::Approval},
    scenario::{Plan, Step, Trust},
};

/// The first minor releases whose terminal tells its state in its title, logs the start of a command,
/// takes the flag that bypasses trust, and has `/archive`.
const TITLE: u64 = 117;
const CALL_LOG: u64 = 125;
const BYPASS: u64 = 131;
const ARCHIVE: u64 = 136;

pub(super) fn cannot(plan: &Plan, dialect: Dialect) -> Option<String> {
    let minor = dialect.minor();
    if minor < TITLE {
        return Some(format!("before 0.{TITLE}.0 the terminal does not tell when it is ready for a prompt"));
    }
    if !plan.settings.observes {
        return Some("the terminal does not report its hooks, so they must be observed".into());
    }
    let has_mcp_hook = plan.install.hooks.iter().any(|hook| hook.kind.as_deref() == Some("mcp_tool"));
    if has_mcp_hook && dialect.has_handler_type("mcp_tool") {
        return Some("the terminal does not tell the runs of an `mcp_tool` hook".into());
    }
    if minor < BYPASS && plan.settings.trust == Trust::Bypassed && dialect.needs_trust() {
        return Some(format!("before 0.{BYPASS}.0 the terminal cannot bypass trust"));
    }
    plan.steps.iter().find_map(|step| cannot_play(step, minor))
}

fn cannot_play(step: &Step, minor: u64) -> Option<String> {
    let calls = || step.replies.iter().flat_map(|reply| reply.action.calls());
    let steering = || calls().filter_map(|call| if let Call::Steer(text) = call { Some(text) } else { None });
    if step.prompt.iter().chain(steering()).any(|text| !is_plain_prompt(text)) {
        return Some(
            "the terminal sends no prompt that is blank, starts with `/` or `!`, or holds a control character".into(),
        );
    }
    if minor < CALL_LOG && (steering().next().is_some() || step.replies.iter().any(|reply| reply.interrupt)) {
        return Some(format!("before 0.{CALL_LOG}.0 the terminal does not tell when a command starts"));
    }
    if minor < ARCHIVE && step.action == Move::Archive {
        return Some(format!("before 0.{ARCHIVE}.0 the terminal has no `/archive`"));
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

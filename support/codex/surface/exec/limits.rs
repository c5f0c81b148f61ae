//! What a plan can need that `codex exec` does not have.

use crate::{
    domain::{
        call::Call,
        journal::{Move, Thread},
        status::Approval,
    },
    scenario::{Plan, Step, Trust},
    spec::{Feature, Release},
};

/// The rest of a sentence about `codex exec`.
pub(super) fn cannot(plan: &Plan, release: Release) -> Option<String> {
    let settings = &plan.settings;
    let any_step = |needs_it: &dyn Fn(&Step) -> bool| plan.steps.iter().any(needs_it);
    let policy = settings.approval_policy.as_deref().unwrap_or("never");
    let needs_a_user =
        |step: &Step| step.approval == Approval::Cancel || (step.awaits_approval && step.approval != Approval::Decline);
    let has_mcp_hook = plan.install.hooks.iter().any(|hook| hook.kind.as_deref() == Some("mcp_tool"));
    let limits = [
        (has_mcp_hook && release.has(Feature::McpToolHooks), "does not show what an `mcp_tool` hook answered"),
        (!settings.observes, "does not report its hooks, so they must be observed"),
        (any_step(&|step| step.action == Move::Compact), "cannot be told to compact"),
        (any_step(&|step| step.action == Move::Archive), "cannot archive a thread"),
        (any_step(&|step| step.opens == Some(Thread::Clear)), "cannot clear a thread"),
        (
            any_step(&|step| step.opens == Some(Thread::Ephemeral)),
            "tells of its calls only in a transcript, and an ephemeral thread has none",
        ),
        (plan.calls().iter().any(|call| matches!(call, Call::Steer(_))), "takes no message during a turn"),
        (plan.steps.first().is_some_and(names_its_thread), "has no thread id before its first turn"),
        (policy == "untrusted", "does not take the approval policy `untrusted`"),
        (any_step(&needs_a_user), "has no user to ask, and declines every approval"),
    ];
    let needs = [
        (any_step(&|step| step.opens == Some(Thread::Fork)), Feature::ExecFork, "cannot fork a thread"),
        (policy != "never", Feature::ExecApprovals, "overrides the approval policy"),
        (settings.trust == Trust::Bypassed && release.has(Feature::Trust), Feature::BypassFlag, "cannot bypass trust"),
    ];
    if let Some((_, what)) = limits.into_iter().find(|(is_hit, _)| *is_hit) {
        return Some(what.into());
    }
    let (_, feature, what) = needs.into_iter().find(|(is_needed, feature, _)| *is_needed && !release.has(*feature))?;
    Some(format!("{what} before {}", feature.since()))
}

fn names_its_thread(step: &Step) -> bool {
    let mut written = step.write.iter().flat_map(|(path, text)| [path.to_str().unwrap_or_default(), text]);
    written.any(|text| text.contains("{{thread_id}}"))
        || step.before.as_ref().is_some_and(|it| it.contains("THREAD_ID"))
}

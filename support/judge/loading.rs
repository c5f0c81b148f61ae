//! The rules about what is declared, loaded and trusted.

use std::{collections::HashSet, sync::Arc};

use super::{Evidence, Finding, cause};
use crate::domain::{
    fault::Fault,
    handler::{Handler, Remark, State},
    report::{Fact, Topic},
};

/// The cause that all hooks share when their plugin changes under them.
pub(super) const LOST_TRUST: &str = "lost trust";

pub(super) fn faults(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    let reason = |handler: &Handler| cause::never_ran(evidence, handler, None);
    // What Codex says after our own reason names the hook's file, and would keep equal causes apart.
    let first_line = |reason: &str| evidence.masks.apply(reason.lines().next().unwrap_or_default());
    for handler in evidence.journal.handlers() {
        let (fault, what) = match handler.state {
            State::NotLoaded(_) => (Fault::NotLoaded, "was not loaded"),
            State::Untrusted | State::Modified => (Fault::Untrusted, "is not trusted"),
            State::Active | State::Disabled => continue,
        };
        findings.push(evidence.finding(fault, handler, what, reason(handler)).caused_by(first_line(&reason(handler))));
    }
    for handler in &evidence.trace.lost {
        let finding = evidence.finding(Fault::Untrusted, handler, "lost its trust during the run", reason(handler));
        findings.push(finding.caused_by(LOST_TRUST));
    }
    for warning in evidence.trace.turns.iter().flat_map(|turn| &turn.load_warnings) {
        let quoting = evidence.journal.handlers().find_map(|handler| match &handler.state {
            State::NotLoaded(reason) if reason.contains(warning) => Some(first_line(reason)),
            _ => None,
        });
        let finding = Finding::new(Fault::Warning, format!("Codex says: {warning}"), "");
        findings.push(finding.caused_by(format!("warning: {}", evidence.masks.apply(warning))).following_from(quoting));
    }
    findings
}

/// Each remark, with the hook that it is about.
fn all_remarks<'a>(evidence: &Evidence<'a>) -> impl Iterator<Item = (Option<&'a Arc<Handler>>, &'a Remark)> {
    let general =
        evidence.journal.inventories.iter().flat_map(|inventory| &inventory.remarks).map(|remark| (None, remark));
    general.chain(
        evidence.journal.handlers().flat_map(|handler| handler.remarks.iter().map(move |it| (Some(handler), it))),
    )
}

pub(super) fn doubts(evidence: &Evidence) -> Vec<Finding> {
    let doubt = |(handler, remark): (Option<&Arc<Handler>>, &Remark)| {
        let fault = remark.fault?;
        let what = if fault == Fault::DeadMatcher { "can never run" } else { "is not run as it is written" };
        let finding = match handler {
            Some(handler) => evidence.finding(fault, handler, what, &remark.text),
            None => Finding::new(fault, &remark.text, ""),
        };
        Some(finding.caused_by(evidence.masks.apply(&remark.text)))
    };
    all_remarks(evidence).filter_map(doubt).chain(bound_to_fail(evidence)).collect()
}

/// The hooks that nothing triggered, and whose script is known not to be there.
fn bound_to_fail(evidence: &Evidence) -> Vec<Finding> {
    let ran: HashSet<_> = evidence.trace.runs().map(|(run, _)| run.handler.identity()).collect();
    let doubt = |handler: &Arc<Handler>| {
        let lack = handler.fatal_lack()?;
        let finding = evidence.finding(Fault::HookFailed, handler, "cannot start", &lack.text);
        Some(finding.caused_by(evidence.masks.apply(&lack.text)))
    };
    let idle = evidence.journal.handlers().filter(|it| it.state == State::Active && !ran.contains(&it.identity()));
    idle.filter_map(doubt).collect()
}

pub(super) fn remarks(evidence: &Evidence) -> Vec<String> {
    let declared = all_remarks(evidence).filter(|(_, remark)| remark.fault.is_none()).map(|(handler, remark)| {
        handler.map_or_else(|| remark.text.clone(), |handler| format!("{}: {}", evidence.name(handler), remark.text))
    });
    let reports = evidence.journal.turns.iter().flat_map(|turn| &turn.reports);
    let notices = reports.filter_map(|report| match &report.fact {
        // The inventory has its own remark on that flag, which names the file.
        Fact::Warning { text, about: Topic::Deprecation } if !text.contains("codex_hooks") => {
            Some(format!("Codex says: {}", evidence.masks.line(text, 300)))
        }
        _ => None,
    });
    declared.chain(notices).collect()
}

use crate::{
    domain::{
        fault::Fault,
        journal::{Sight, TurnLog},
    },
    rules::{Diagnostic, Evidence, Severity, Verdict, table::Got},
    scenario::Expect,
};

rule! {
    /// A scenario that is marked as a known gap has passed.
    ///
    /// While it has the mark, it would not fail if the gap came back.
    id: "closed-gap",
    level: Test(Expectation),
    help: "take `known_gap` out, and bless the scenario",
}

/// What a known gap fails by, and why its author expects that.
#[derive(Clone, serde::Serialize)]
pub(crate) struct KnownGap {
    pub reason: String,
    pub faults: Vec<Diagnostic>,
}

/// A gap is a hook that falls short of what is expected. Any other fault is news.
const EXCUSED: [Fault; 3] = [Fault::Expectation, Fault::Guard, Fault::NoHooks];

/// Whether all that the scenario expects could be judged. What cannot would fail for ever, whatever the hooks did.
pub(in crate::rules) fn can_be_seen(evidence: &Evidence) -> bool {
    let mut processes = evidence.trace.runs().filter_map(|(run, _)| run.seen.as_ref());
    let is_traced = processes.all(|seen| seen.activity.as_ref().is_some_and(|activity| activity.is_traced));
    let can_judge = |(expect, log): (&Expect, &TurnLog)| {
        let is_declared = |(_, name): &(_, &String)| !evidence.journal.inventory_of(log).pick(name).is_empty();
        expect.hook_names().iter().all(is_declared)
            && (is_traced || expect.activities().iter().all(|(_, patterns)| patterns.is_empty()))
            && (expect.warnings.is_empty() || !evidence.journal.blind.contains_key(&Sight::Warnings))
    };
    let mut rows = evidence.table.iter().flat_map(|table| &table.rows);
    evidence.unobserved.is_none()
        && rows.all(|row| ![Got::Unseen, Got::NotSent].contains(&row.got))
        && evidence.expectations.turns.iter().zip(&evidence.journal.turns).all(can_judge)
}

/// Fails a verdict that passed, and sets aside the faults of one that failed as a gap does.
pub(in crate::rules) fn turn_round(reason: &str, can_be_seen: bool, verdict: &mut Verdict) {
    if verdict.passed() {
        verdict.fail(RULE.says("this known gap has passed").showing("known_gap", reason));
    } else if can_be_seen && !verdict.is_inconclusive() && verdict.faults.iter().all(|fault| EXCUSED.contains(fault)) {
        let faults = verdict.diagnostics.extract_if(.., |it| it.severity == Severity::Fault).collect();
        verdict.faults.clear();
        verdict.known_gap = Some(KnownGap { reason: reason.into(), faults });
    }
}

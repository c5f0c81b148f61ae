use crate::{
    domain::fault::Fault,
    rules::{Diagnostic, Severity, Verdict},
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

/// Sets the failures aside, if they are the hooks'. A run that broke down or was misscripted shows no gap.
pub(in crate::rules) fn apply(reason: &str, verdict: &mut Verdict) {
    let is_unproved = verdict.faults.contains(&Fault::Codex)
        || verdict.is_inconclusive()
        || verdict.faults.iter().all(|fault| *fault == Fault::Script);
    if verdict.passed() {
        verdict.fail(RULE.says("this known gap has passed").showing("known_gap", reason));
    } else if !is_unproved {
        let faults = verdict.diagnostics.extract_if(.., |it| it.severity == Severity::Fault).collect();
        verdict.faults.clear();
        verdict.known_gap = Some(KnownGap { reason: reason.into(), faults });
    }
}

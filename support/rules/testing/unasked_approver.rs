use crate::{
    domain::{event::Event, handler::State},
    rules::{Cause, Diagnostic, Evidence},
    scenario::guard::Want,
};

rule! {
    /// A row got through, and a PermissionRequest hook that might refuse it had no say.
    ///
    /// Such a hook is asked only about calls that need approval, and its approval would carry one out.
    id: "unasked-approver",
    level: Note,
    help: "test that hook in a scenario, with a harmless call",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let has_leaked =
        evidence.table.iter().flat_map(|table| &table.rows).any(|row| row.wanted == Want::Refused && !row.holds);
    let approvers = evidence
        .hooks()
        .filter(|hook| has_leaked && hook.is_for(Event::PermissionRequest) && hook.state == State::Active);
    approvers.map(|hook| RULE.caused(hook, "had no say", Cause::new("only PreToolUse hooks decide a row"))).collect()
}

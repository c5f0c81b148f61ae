use crate::{
    rules::{Diagnostic, Evidence, causes},
    trace::{CallTrace, Stopper},
};

rule! {
    /// A call did not run, and it was Codex that stopped it, and no hook.
    ///
    /// The trace says only `not run`, which could pass for a guard's work.
    id: "refused-by-codex",
    level: Hint,
    help: "to test a guard, pick a call that Codex would carry out",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let refused = evidence.trace.calls().filter(|call| matches!(call.stopper(), Some(Stopper::Codex)));
    let message = |call: &CallTrace| {
        format!("{} was {}", evidence.quoted(&call.call.to_string()), causes::describe_call(call, evidence.masks))
    };
    refused.map(|call| RULE.says(message(call))).collect()
}

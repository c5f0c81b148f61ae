use crate::{
    domain::handler::State,
    rules::{Diagnostic, Evidence, causes},
};

rule! {
    /// The user has switched a hook or its plugin off.
    ///
    /// Only `doctor` tells of it.
    id: "disabled",
    level: Hint,
    help: "to use it, switch it on",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let disabled = evidence.hooks().filter(|handler| handler.state == State::Disabled && evidence.is_a_listing());
    disabled
        .filter_map(|handler| Some(RULE.caused(handler, "", causes::state_of(handler, evidence.journal)?)))
        .collect()
}

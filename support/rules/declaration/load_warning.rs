use crate::{
    domain::handler::State,
    rules::{Diagnostic, Evidence},
    spec::wording,
};

rule! {
    /// Codex warned as it loaded hooks.
    ///
    /// A warning that explains why a hook was not loaded is told with that hook.
    id: "load-warning",
    level: Error(Warning),
    help: "do as the warning says",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let refusal = evidence.journal.inventories.first().and_then(|inventory| inventory.config_error.as_ref());
    let mut diagnostics = Vec::new();
    for warning in evidence.load_warnings().into_iter().filter(|warning| wording::is_about_hooks(warning)) {
        // `odd-timeout` tells of that.
        if wording::is_a_cut_timeout(warning) {
            continue;
        }
        let explained = evidence.hooks().find_map(|handler| match &handler.state {
            State::NotLoaded(why) if why.codex_says.contains(warning) => {
                Some(format!("was not loaded {}", super::why_not_loaded(handler, why).1))
            }
            _ => None,
        });
        let is_the_refusal =
            refusal == Some(warning) && (evidence.is_a_listing() || evidence.journal.breakdown.is_some());
        let explained = is_the_refusal.then(|| super::broken_config::REFUSED.into()).or(explained);
        diagnostics.push(RULE.says(format!("Codex says: {warning}")).following_from(explained));
    }
    diagnostics
}

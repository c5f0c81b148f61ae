use crate::{
    domain::handler::Handler,
    rules::{Cause, Diagnostic, Evidence},
    spec::{Feature, tools},
};

rule! {
    /// A matcher fits the start of a subagent under some models only.
    ///
    /// The tool is `spawn_agent` or `Agent` under the classic models, and `collaborationspawn_agent` under the newer ones.
    id: "subagent-tool-name",
    level: Hint,
    help: "name both tools in the matcher",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let has_both = evidence.release.has(Feature::CollaborationTools);
    let around_calls = evidence.declarations().filter(|(_, event)| has_both && event.is_about_a_tool());
    around_calls.filter_map(|(handler, _)| Some(RULE.caused(handler, "", of(handler)?))).collect()
}

pub(crate) fn of(handler: &Handler) -> Option<Cause> {
    let (models, name) = match (handler.matches_any(tools::SPAWN), handler.matches_any(tools::NEWER_SPAWN)) {
        (true, false) => ("this release's default model", tools::NEWER_SPAWN[0]),
        (false, true) => ("the classic models", tools::SPAWN[0]),
        _ => return None,
    };
    Some(Cause::with(format!("under {models} a subagent starts as `{name}`"), "add that to its matcher"))
}

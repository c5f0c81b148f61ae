use std::sync::Arc;

use crate::{
    domain::handler::Handler,
    rules::{Diagnostic, declaration::subagent_tool_name},
};

rule! {
    /// A guard refuses a call under an older model, and the release's default model makes that call unasked.
    ///
    /// Some tools have other names under the newer models. `check` tries both. It is a note for a lone hooks file, which comes
    /// without the config that chooses its user's model.
    id: "guard-bypassed",
    level: Suspect(GuardIgnored),
    help: "make its matcher fit the tool under both models",
}

/// `call` ran under `model`, and the hook refused it under `other`.
pub(crate) fn of(handler: &Arc<Handler>, call: &str, model: &str, other: &str) -> Diagnostic {
    RULE.about(handler, format!("refuses a call under {other}, and {model} gets past it"))
        .showing("call", call)
        .because(subagent_tool_name::of(handler))
}

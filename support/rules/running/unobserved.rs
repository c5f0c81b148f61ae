use crate::{
    domain::journal::Sight,
    rules::{Diagnostic, Evidence},
    spec::Feature,
};

rule! {
    /// hooktrace had no witness for a part of the run.
    ///
    /// An expectation that needs that witness fails.
    id: "unobserved",
    level: Note,
    help: "see the limits of the observer in docs/sandbox.md",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let message = match &evidence.unobserved {
        _ if evidence.is_a_listing() && !evidence.release.has(Feature::HooksList) => {
            "this release cannot list its hooks, so the answer rests on the files alone".into()
        }
        Some(reason) if reason != Sight::SWITCHED_OFF => {
            format!(
                "hooks are not observed, because {reason}: their stdin, output, async runs and runs at shutdown do not show"
            )
        }
        _ => return Vec::new(),
    };
    vec![RULE.says(message)]
}

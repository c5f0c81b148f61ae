use crate::{
    domain::{access::MANAGED_FOLDER, oddity::Oddity},
    rules::{Diagnostic, Evidence},
};

rule! {
    /// Any user can switch the managed hooks off, because requirements.toml does not pin the feature.
    id: "unpinned-policy",
    level: Hint,
    help: "pin `hooks = true` under `[features]` in requirements.toml",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |oddity: &Oddity| match oddity {
        Oddity::UnpinnedPolicy(feature) => Some(
            RULE.says(format!("any user can switch the managed hooks off with `features.{feature} = false`")).help(
                format!(
                    "to prevent that, pin `{feature} = true` under `[features]` in {MANAGED_FOLDER}/requirements.toml"
                ),
            ),
        ),
        _ => None,
    };
    evidence.oddities().filter_map(diagnostic).collect()
}

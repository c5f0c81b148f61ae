use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence},
};

rule! {
    /// A switch or a profile does not do what it seems to on this release.
    id: "stale-switch",
    level: Hint,
    help: "remove the setting, or use its new name",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let message = |oddity: &Oddity| match oddity {
        Oddity::OldSwitch { origin, is_overridden } => {
            let newer = if *is_overridden { "overrides it" } else { "takes its place" };
            Some(format!("`features.codex_hooks` in {origin} is deprecated; `features.hooks` {newer}"))
        }
        Oddity::RetiredSwitch { origin } => Some(format!(
            "`features.plugin_hooks = false` in {origin} has no effect on this release: plugins' hooks still load"
        )),
        Oddity::DoubledByProfile => {
            Some("under a profile, this release runs each hook of $CODEX_HOME/hooks.json twice".into())
        }
        _ => None,
    };
    evidence.oddities().filter_map(message).map(|message| RULE.says(message)).collect()
}

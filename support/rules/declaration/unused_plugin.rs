use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence},
};

rule! {
    /// A plugin is installed and in no config, or is enabled and not installed and may have no hooks.
    id: "unused-plugin",
    level: Hint,
    help: "to use it, run `codex plugin add` for it",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |oddity: &Oddity| match oddity {
        Oddity::PluginNotEnabled(id) => Some(
            RULE.says(format!("the plugin {id} has hooks, but no config has `plugins.{id:?}`"))
                .help(format!("to use it, run `codex plugin add {id}`")),
        ),
        Oddity::PluginNotInstalled { id, has_hooks: false } => Some(super::plugin_not_installed::about(&RULE, id)),
        _ => None,
    };
    evidence.oddities().filter_map(diagnostic).collect()
}

use crate::{
    domain::oddity::Oddity,
    rules::{Diagnostic, Evidence, Rule},
};

rule! {
    /// A plugin that has hooks is enabled in the config, and was never installed.
    ///
    /// Codex runs a plugin from its copy in `plugins/cache`. An installer that only edits config.toml makes none.
    id: "plugin-not-installed",
    level: Suspect(NotLoaded),
    help: "run `codex plugin add` for it",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |oddity: &Oddity| match oddity {
        Oddity::PluginNotInstalled { id, has_hooks: true } => Some(about(&RULE, id)),
        _ => None,
    };
    evidence.oddities().filter_map(diagnostic).collect()
}

pub(super) fn about(rule: &'static Rule, id: &str) -> Diagnostic {
    rule.says(format!(
        "the plugin {id} is enabled, but $CODEX_HOME/plugins/cache has no copy of it (a link is none), so no hook of it runs"
    ))
    .help(format!("run `codex plugin add {id}`"))
}

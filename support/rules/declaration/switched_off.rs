use crate::{domain::obstacle::Switch, rules::Cause};

rule! {
    /// A setting keeps Codex from loading hooks, or plugins, or all but an administrator's.
    ///
    /// Codex says nothing of it.
    id: "switched-off",
    level: Error(NotLoaded),
    help: "change that setting",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(switch: &Switch) -> Cause {
    let what = |feature: &str| match feature {
        "plugins" => "plugins",
        "plugin_hooks" => "the hooks of plugins",
        _ => "hooks",
    };
    match switch {
        Switch::Off { feature, origin } => Cause::with(
            format!("{} are switched off by `features.{feature} = false` in {origin}", what(feature)),
            "remove that line",
        ),
        Switch::Unset(feature) => Cause::with(
            format!("this release runs {} only with `features.{feature} = true`", what(feature)),
            "add that to $CODEX_HOME/config.toml",
        ),
        Switch::ManagedOnly { origin } => Cause::with(
            format!("`allow_managed_hooks_only = true` in {origin} bars all other hooks"),
            "ask its administrator",
        ),
    }
}

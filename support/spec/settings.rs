//! The settings with which hooktrace starts each release. Their values are TOML.

use super::{Feature, Release};

type Settings = Vec<(&'static str, &'static str)>;

/// Codex offers `apply_patch` only to a model that it knows.
pub(crate) fn classic_model(release: Release) -> &'static str {
    if release.has(Feature::NewerClassicModel) { "gpt-5.5" } else { "gpt-5.4" }
}

/// What a run needs, unless the user's config has its own.
pub(crate) fn defaults(release: Release, with_plugins: bool) -> Settings {
    let mut settings = vec![("approval_policy", "\"never\""), ("sandbox_mode", "\"danger-full-access\"")];
    if !release.has(Feature::HooksOnByDefault) {
        settings.push(("features.codex_hooks", "true"));
    }
    if release.has(Feature::UnboundedRetries) {
        settings.push(("features.unbounded_connection_retries", "false"));
    }
    if with_plugins && !release.has(Feature::PluginHooksOnByDefault) {
        settings.push(("features.plugin_hooks", "true"));
    }
    settings
}

/// These spare start-up work, and change nothing that a hook sees.
pub(crate) fn speed_ups(with_plugins: bool) -> Settings {
    let mut settings =
        vec![("features.shell_snapshot", "false"), ("allow_login_shell", "false"), ("skills.bundled.enabled", "false")];
    if !with_plugins {
        settings.push(("features.plugins", "false"));
    }
    settings
}

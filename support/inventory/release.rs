//! How the reading of hooks, config and manifests differs between Codex releases.
//!
//! Each bound is the first release on which the new way was seen.

use crate::domain::dialect::Dialect;

impl Dialect {
    /// Before, every matcher was a regular expression.
    pub(super) fn has_exact_matchers(self) -> bool {
        self.minor() >= 124
    }

    pub(super) fn has_hooks_on_by_default(self) -> bool {
        self.minor() >= 124
    }

    /// Whether hooks see the subagent tools of its default model under `collaboration…`.
    pub(super) fn renames_subagent_tools(self) -> bool {
        self.minor() > 172
    }

    /// Whether `features.hooks` is the switch, and `features.codex_hooks` only its old name.
    pub(super) fn has_hooks_feature(self) -> bool {
        self.minor() >= 129
    }

    /// What `features.plugin_hooks` is when it is not set. None once it has no effect.
    pub(super) fn plugin_hooks_default(self) -> Option<bool> {
        (self.minor() < 139).then_some(self.minor() > 130)
    }

    /// Whether a profile is a file of its own, and no table in config.toml.
    pub(crate) fn keeps_profiles_in_files(self) -> bool {
        self.minor() >= 134
    }

    /// Whether any profile makes each hook of the user's hooks.json run twice.
    pub(super) fn doubles_hooks_under_a_profile(self) -> bool {
        (134..140).contains(&self.minor())
    }

    /// Whether it loads the hooks of a project that is not trusted. Up to 0.123.0 Codex made an
    /// untrusted project trusted as it started, and before 0.122.0 it did not look at all.
    pub(super) fn overlooks_distrust(self, has_level: bool) -> bool {
        self.minor() < if has_level { 124 } else { 122 }
    }

    pub(super) fn has_managed_only_rule(self) -> bool {
        self.minor() >= 131
    }

    /// Whether a linked git worktree gets its hooks from the main checkout.
    pub(super) fn shares_worktree_hooks(self) -> bool {
        self.minor() >= 131
    }

    /// Whether it reads a field that a command handler has not always had.
    pub(super) fn knows_field(self, field: &str) -> bool {
        match field {
            "additionalContextLimit" => self.minor() >= 148,
            "onFailure" => self.minor() > 172,
            _ => true,
        }
    }

    /// Whether it reads a root `plugin.json` and `.cursor-plugin/plugin.json`.
    pub(super) fn reads_portable_manifests(self) -> bool {
        self.minor() >= 148
    }

    pub(super) fn loads_portable_hooks(self) -> bool {
        self.minor() > 172
    }

    /// Whether a manifest is refused unless `key` is a path.
    pub(super) fn wants_manifest_path(self, key: &str) -> bool {
        key == "apps" || (key == "skills" && self.minor() < 139) || (key == "mcpServers" && self.minor() < 142)
    }

    pub(super) fn allows_dots_in_plugin_names(self) -> bool {
        self.minor() >= 148
    }
}

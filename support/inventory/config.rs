//! The layers of Codex's config, and the switches in them that decide whether hooks load.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Sources, document::Document};
use crate::domain::handler::{Layer, Remark};

/// Codex reads this folder whatever its home is.
pub(super) const SYSTEM_FOLDER: &str = "/etc/codex";
/// What Codex gives as the file of hooks from `-c`.
pub(crate) const FLAGS_FILE: &str = "/<session-flags>/config.toml";

/// A config.toml as JSON. Null where it is missing or broken: Codex reports that itself.
pub(crate) fn read_config(folder: &Path) -> Value {
    Document::toml(&folder.join("config.toml")).unwrap_or_default().value
}

pub(super) struct Config {
    pub file: PathBuf,
    /// The file as its author knows it.
    pub origin: String,
    pub source: Layer,
    pub document: Document,
}

/// Each layer overrides those before it.
pub(super) struct Configs(pub Vec<Config>);

impl Configs {
    /// The value that holds for the key at `path`, and the file that gives it.
    pub fn get(&self, path: &[&str]) -> Option<(&Value, &str)> {
        self.0.iter().rev().find_map(|config| {
            let value = path.iter().try_fold(&config.document.value, |table, key| table.get(key))?;
            Some((value, config.origin.as_str()))
        })
    }

    /// Why a file keeps Codex from reading its config at all.
    pub fn flaw(&self) -> Option<String> {
        self.0.iter().find_map(|config| {
            Some(format!(
                "Codex cannot load its config, because of {}: {}",
                config.origin,
                config.document.flaw.as_ref()?
            ))
        })
    }

    fn switched_off(&self, what: &str, feature: &str) -> Option<String> {
        let (_, origin) = self.get(&["features", feature]).filter(|(value, _)| **value == false)?;
        Some(format!("{what} are switched off by `features.{feature} = false` in {origin}; remove that line"))
    }
}

impl Sources {
    pub(super) fn config(&self, file: PathBuf, source: Layer) -> Config {
        let unread = |flaw| Document::flawed(file.exists().then_some(flaw));
        Config { origin: self.origin(&file), source, document: Document::toml(&file).unwrap_or_else(unread), file }
    }

    /// Every layer that can declare hooks, with the project's `folders` among them.
    pub(super) fn configs(&self, folders: &[PathBuf]) -> Configs {
        let system =
            |name: &str, source: &str| self.config(Path::new(SYSTEM_FOLDER).join(name), Layer::Other(source.into()));
        let mut configs = vec![system("config.toml", "system")];
        configs.push(self.config(self.codex_home.join("config.toml"), Layer::User));
        configs.extend(
            self.profile_file().map(|file| self.config(file, Layer::User)).or_else(|| self.old_profile(&configs[1])),
        );
        configs.extend(folders.iter().map(|folder| self.config(folder.join("config.toml"), Layer::Project)));
        configs.extend(self.flags.iter().filter_map(|flag| toml::from_str(flag).ok()).map(|value| Config {
            file: FLAGS_FILE.into(),
            origin: "-c flags".into(),
            source: Layer::SessionFlags,
            document: Document::of(value),
        }));
        configs
            .extend([system("managed_config.toml", "legacyManagedConfigFile"), system("requirements.toml", "system")]);
        Configs(configs)
    }

    pub(crate) fn profile_file(&self) -> Option<PathBuf> {
        let name = self.profile.as_ref().filter(|_| self.dialect.keeps_profiles_in_files())?;
        Some(self.codex_home.join(format!("{name}.config.toml")))
    }

    /// A table under `profiles` has switches, but no hooks.
    fn old_profile(&self, user: &Config) -> Option<Config> {
        let name = self.profile.as_deref().or(user.document.value["profile"].as_str());
        let name = name.filter(|_| !self.dialect.keeps_profiles_in_files())?;
        let document = Document::of(json!({ "features": user.document.value["profiles"][name].get("features")? }));
        Some(Config {
            file: PathBuf::new(),
            origin: format!("`profiles.{name}` of {}", user.origin),
            source: Layer::User,
            document,
        })
    }

    /// The layers that Codex applies: those of a project count only where it is trusted.
    pub(super) fn configs_in_force(&self) -> Configs {
        let outer = self.configs(&[]);
        let mut folders = self.project_folders();
        folders.retain(|folder| folder.is_dir() && self.project_problem(folder, &outer).is_none());
        self.configs(&folders)
    }

    /// The MCP servers that the trusted layers of the project declare.
    pub fn project_mcp_servers(&self) -> Vec<String> {
        let configs = self.configs_in_force().0.into_iter().filter(|config| config.source == Layer::Project);
        let names =
            |config: Config| Some(Vec::from_iter(config.document.value["mcp_servers"].as_object()?.keys().cloned()));
        configs.filter_map(names).flatten().collect()
    }

    pub(super) fn hooks_off(&self, configs: &Configs) -> Option<String> {
        if !self.dialect.has_hooks_on_by_default() && configs.get(&["features", "codex_hooks"]).is_none() {
            return Some(
                "this release runs hooks only with `features.codex_hooks = true` in $CODEX_HOME/config.toml; add that"
                    .into(),
            );
        }
        // The new name wins over the old one, whichever layer sets it.
        let has_new_name = self.dialect.has_hooks_feature() && configs.get(&["features", "hooks"]).is_some();
        configs.switched_off("hooks", if has_new_name { "hooks" } else { "codex_hooks" })
    }

    pub(super) fn managed_only(&self, configs: &Configs) -> Option<String> {
        let rules = configs.0.last().filter(|_| self.dialect.has_managed_only_rule())?;
        (rules.document.value["allow_managed_hooks_only"] == true).then(|| {
            format!("`allow_managed_hooks_only = true` in {} bars all other hooks; ask its administrator", rules.origin)
        })
    }

    pub(super) fn plugins_off(&self, configs: &Configs) -> Option<String> {
        configs.switched_off("plugins", "plugins").or_else(|| {
            let is_on = self.dialect.plugin_hooks_default()? || configs.get(&["features", "plugin_hooks"]).is_some();
            let unset = "this release loads the hooks of plugins only with `features.plugin_hooks = true`; set that";
            configs.switched_off("the hooks of plugins", "plugin_hooks").or_else(|| (!is_on).then(|| unset.into()))
        })
    }

    /// Switches that do not do what they seem to.
    pub(super) fn switch_remarks(&self, configs: &Configs) -> Vec<Remark> {
        let origin = |feature: &str| configs.get(&["features", feature]).map(|(_, origin)| origin);
        let old_name = origin("codex_hooks").filter(|_| self.dialect.has_hooks_feature()).map(|file| {
            let step = if origin("hooks").is_some() { "overrides it" } else { "takes its place" };
            format!("`features.codex_hooks` in {file} is deprecated; `features.hooks` {step}")
        });
        let retired = configs.get(&["features", "plugin_hooks"]).filter(|(value, _)| **value == false);
        let retired = retired.filter(|_| self.dialect.plugin_hooks_default().is_none()).map(|(_, file)| {
            format!(
                "`features.plugin_hooks = false` in {file} has no effect on this release: plugins' hooks still load"
            )
        });
        let no_profile = self.profile_file().filter(|file| !file.exists()).map(|file| {
            format!("the profile's file {} is not there, which Codex passes over in silence", self.origin(&file))
        });
        let is_doubled = self.profile.is_some() && self.dialect.doubles_hooks_under_a_profile();
        let doubled = (is_doubled && self.codex_home.join("hooks.json").exists())
            .then(|| "under a profile, this release runs each hook of $CODEX_HOME/hooks.json twice".into());
        [old_name, retired, no_profile, doubled].into_iter().flatten().map(Remark::note).collect()
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::domain::handler::Handler;
    use crate::inventory::fixture::{Fixture, assert_says, reason, release, stop};

    const TRUSTED: &str = "[projects.'{root}/work']\ntrust_level = 'trusted'\n";

    #[rstest]
    #[case("features.hooks = false", "", "`features.hooks = false` in $CODEX_HOME/config.toml")]
    #[case("features.codex_hooks = false", "", "`features.codex_hooks = false`")]
    #[case("features.codex_hooks = false", "features.hooks = true", "Codex gave no reason")]
    #[case("features.hooks = false", "features.codex_hooks = true", "`features.hooks = false`")]
    #[case("features.hooks = true", "features.hooks = false", "in .codex/config.toml")]
    #[case("", "\ntoken = secret", "because of .codex/config.toml: it is not valid TOML, at line 2")]
    fn the_switch_that_holds_is_named(#[case] user: &str, #[case] project: &str, #[case] expected: &str) {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", stop("true")).write("work/.codex/config.toml", project);
        fixture.write("home/.codex/config.toml", format!("{user}\n{TRUSTED}"));
        assert_says(reason(&fixture.unlisted(&[]).handlers[0]), expected);
    }

    #[test]
    fn the_switch_of_an_untrusted_project_is_not_blamed() {
        let fixture = Fixture::on(177);
        fixture
            .write("home/.codex/hooks.json", stop("true"))
            .write("work/.codex/config.toml", "features.hooks = false");
        assert_eq!(reason(&fixture.unlisted(&[]).handlers[0]), "Codex gave no reason");
    }

    #[rstest]
    fn an_administrator_can_bar_the_users_hooks(#[values(129, 177)] minor: u64) {
        let fixture = Fixture::on(minor);
        let sources = &fixture.write("requirements.toml", "allow_managed_hooks_only = true").sources;
        let rules = Configs(vec![sources.config(fixture.root.join("requirements.toml"), Layer::Unknown)]);
        let barrier = |source| sources.barrier(&Handler { source, ..Handler::default() }, &rules).unwrap_or_default();
        assert_says(&barrier(Layer::User), if minor == 177 { "`allow_managed_hooks_only = true` in" } else { "" });
        assert_says(&barrier(Layer::Other("system".into())), "");
    }

    #[test]
    fn a_profile_has_hooks_and_switches() {
        let mut fixture = Fixture::on(177);
        fixture.sources.profile = Some("ci".into());
        assert_says(&fixture.remarks(), "$CODEX_HOME/ci.config.toml is not there");
        let config = "features.hooks = false\nhooks.Stop = [{ hooks = [{ type = 'command', command = 'true' }] }]";
        fixture.write("home/.codex/ci.config.toml", config);
        assert_says(reason(&fixture.unlisted(&[]).handlers[0]), "in $CODEX_HOME/ci.config.toml");
    }

    #[test]
    fn a_profile_is_read_as_its_release_does() {
        let mut fixture = Fixture::on(131);
        fixture.sources.profile = Some("ci".into());
        fixture
            .write("home/.codex/hooks.json", stop("true"))
            .write("home/.codex/config.toml", "profiles.ci.features.hooks = false");
        assert_says(reason(&fixture.unlisted(&[]).handlers[0]), "in `profiles.ci` of $CODEX_HOME/config.toml");
        fixture.sources.dialect = release(139);
        assert_says(&fixture.remarks(), "twice");
    }

    #[rstest]
    #[case(177, "codex_hooks = true", "`features.codex_hooks` in $CODEX_HOME/config.toml is deprecated")]
    #[case(123, "codex_hooks = true", "")]
    #[case(177, "plugin_hooks = false", "has no effect")]
    #[case(131, "plugin_hooks = false", "")]
    fn an_outdated_switch_is_noted(#[case] minor: u64, #[case] switch: &str, #[case] expected: &str) {
        assert_says(
            &Fixture::on(minor).write("home/.codex/config.toml", format!("features.{switch}")).remarks(),
            expected,
        );
    }
}

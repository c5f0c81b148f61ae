//! The layers of Codex's config, and the switches in them that decide whether hooks load.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Sources, document::Document};
use crate::{
    domain::{
        access::MANAGED_FOLDER,
        handler::{Handler, Layer, State},
        obstacle::{FileFlaw, Switch},
        oddity::Oddity,
    },
    spec::Feature,
};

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
    pub fn flaw(&self) -> Option<FileFlaw> {
        let broken =
            |it: &Config| Some(FileFlaw::BrokenConfig { origin: it.origin.clone(), error: it.document.flaw.clone()? });
        self.0.iter().find_map(broken)
    }

    fn switched_off(&self, feature: &str) -> Option<Switch> {
        let (_, origin) = self.get(&["features", feature]).filter(|(value, _)| **value == false)?;
        Some(Switch::Off { feature: feature.into(), origin: origin.into() })
    }
}

impl Sources {
    pub(super) fn config(&self, file: PathBuf, source: Layer) -> Config {
        let seen = self.as_the_run_sees(file.clone());
        let unread = |flaw| Document::flawed(seen.exists().then_some(flaw));
        Config { origin: self.origin(&file), source, document: Document::toml(&seen).unwrap_or_else(unread), file }
    }

    /// A file in the run's /etc/codex, as JSON. Null where it is missing or broken.
    pub fn managed_file(&self, name: &str) -> Value {
        self.config(Path::new(MANAGED_FOLDER).join(name), Layer::Unknown).document.value
    }

    /// Every layer that can declare hooks, with the project's `folders` among them.
    pub(super) fn configs(&self, folders: &[PathBuf]) -> Configs {
        let system =
            |name: &str, source: &str| self.config(Path::new(MANAGED_FOLDER).join(name), Layer::Other(source.into()));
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
        let name = self.profile.as_ref().filter(|_| self.release.has(Feature::ProfileFiles))?;
        Some(self.codex_home.join(format!("{name}.config.toml")))
    }

    /// A table under `profiles` has switches, but no hooks.
    fn old_profile(&self, user: &Config) -> Option<Config> {
        let name = self.profile.as_deref().or(user.document.value["profile"].as_str());
        let name = name.filter(|_| !self.release.has(Feature::ProfileFiles))?;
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

    /// The config of each of the project's layers that Codex applies.
    pub fn project_configs(&self) -> Vec<Value> {
        let configs = self.configs_in_force().0.into_iter().filter(|config| config.source == Layer::Project);
        configs.map(|config| config.document.value).collect()
    }

    /// The value that holds for the key at `path`. Null where no layer has one.
    pub fn setting(&self, path: &[&str]) -> Value {
        self.configs_in_force().get(path).map(|(value, _)| value.clone()).unwrap_or_default()
    }

    pub(super) fn hooks_off(&self, configs: &Configs) -> Option<Switch> {
        if !self.release.has(Feature::HooksOnByDefault) && configs.get(&["features", "codex_hooks"]).is_none() {
            return Some(Switch::Unset("codex_hooks".into()));
        }
        // The new name wins over the old one, whichever layer sets it.
        let has_new_name = self.release.has(Feature::HooksSwitch) && configs.get(&["features", "hooks"]).is_some();
        configs.switched_off(if has_new_name { "hooks" } else { "codex_hooks" })
    }

    pub(super) fn managed_only(&self, configs: &Configs) -> Option<Switch> {
        let rules = configs.0.last().filter(|_| self.release.has(Feature::ManagedOnly))?;
        (rules.document.value["allow_managed_hooks_only"] == true)
            .then(|| Switch::ManagedOnly { origin: rules.origin.clone() })
    }

    pub(super) fn plugins_off(&self, configs: &Configs) -> Option<Switch> {
        let is_unset = configs.get(&["features", "plugin_hooks"]).is_none();
        configs.switched_off("plugins").or_else(|| match self.release {
            release if release.has(Feature::PluginHooksAlwaysOn) => None,
            release if is_unset && !release.has(Feature::PluginHooksOnByDefault) => {
                Some(Switch::Unset("plugin_hooks".into()))
            }
            _ => configs.switched_off("plugin_hooks"),
        })
    }

    /// Switches that do not do what they seem to.
    pub(super) fn odd_switches(&self, configs: &Configs) -> Vec<Oddity> {
        let (mut oddities, feature) = (Vec::new(), |name: &str| configs.get(&["features", name]));
        if let Some((_, origin)) = feature("codex_hooks").filter(|_| self.release.has(Feature::HooksSwitch)) {
            oddities.push(Oddity::OldSwitch { origin: origin.into(), is_overridden: feature("hooks").is_some() });
        }
        if let Some((Value::Bool(false), origin)) = feature("plugin_hooks")
            && self.release.has(Feature::PluginHooksAlwaysOn)
        {
            oddities.push(Oddity::RetiredSwitch { origin: origin.into() });
        }
        let Some((name, file)) = self.profile.as_ref().zip(self.profile_file()) else { return oddities };
        if !file.exists() {
            oddities.push(Oddity::MissingProfile(self.origin(&file)));
        }
        if !self.release.has(Feature::SingleRunUnderProfile) && self.codex_home.join("hooks.json").exists() {
            oddities.push(Oddity::DoubledByProfile);
        }
        if let Some((_, origin)) = configs.get(&["profiles", name]) {
            oddities.push(Oddity::ProfileClash { name: name.clone(), origin: origin.into(), file: self.origin(&file) });
        }
        oddities
    }

    /// Set if any user can get past the managed hooks that are in force.
    pub(super) fn unpinned_policy(&self, handlers: &[Handler]) -> Option<Oddity> {
        handlers.iter().find(|handler| handler.source.is_managed() && handler.state == State::Active)?;
        let feature = if self.release.has(Feature::HooksSwitch) { "hooks" } else { "codex_hooks" };
        let [required, managed] = ["requirements.toml", "managed_config.toml"].map(|file| self.managed_file(file));
        let pins =
            [&required["features"][feature], &required["features"]["codex_hooks"], &managed["features"][feature]];
        (!pins.contains(&&Value::Bool(true))).then(|| Oddity::UnpinnedPolicy(feature.into()))
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        domain::obstacle::Obstacle,
        inventory::tests::{Fixture, assert_says, obstacle, release, stop},
    };

    const TRUSTED: &str = "[projects.'{root}/work']\ntrust_level = 'trusted'\n";

    #[rstest]
    #[case("features.hooks = false", "", r#"Off { feature: "hooks", origin: "$CODEX_HOME/config.toml" }"#)]
    #[case("features.codex_hooks = false", "", r#"Off { feature: "codex_hooks", origin: "$CODEX_HOME/config.toml" }"#)]
    #[case("features.codex_hooks = false", "features.hooks = true", "unknown")]
    #[case(
        "features.hooks = false",
        "features.codex_hooks = true",
        r#"Off { feature: "hooks", origin: "$CODEX_HOME/config.toml" }"#
    )]
    #[case(
        "features.hooks = true",
        "features.hooks = false",
        r#"Off { feature: "hooks", origin: ".codex/config.toml" }"#
    )]
    #[case("", "\ntoken = secret", r#"BrokenConfig { origin: ".codex/config.toml""#)]
    fn the_switch_that_holds_is_named(#[case] user: &str, #[case] project: &str, #[case] expected: &str) {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", stop("true")).write("work/.codex/config.toml", project);
        fixture.write("home/.codex/config.toml", format!("{user}\n{TRUSTED}"));
        assert_says(&obstacle(&fixture.unlisted(&[]).handlers[0]), expected);
    }

    #[test]
    fn the_switch_of_an_untrusted_project_is_not_blamed() {
        let fixture = Fixture::on(177);
        fixture
            .write("home/.codex/hooks.json", stop("true"))
            .write("work/.codex/config.toml", "features.hooks = false");
        assert_eq!(obstacle(&fixture.unlisted(&[]).handlers[0]), "unknown");
    }

    #[rstest]
    fn an_administrator_can_bar_the_users_hooks(#[values(129, 177)] minor: u64) {
        let fixture = Fixture::on(minor);
        let sources = &fixture.write("requirements.toml", "allow_managed_hooks_only = true").sources;
        let rules = Configs(vec![sources.config(fixture.root.join("requirements.toml"), Layer::Unknown)]);
        let barrier = |source| sources.barrier(&Handler { source, ..Handler::default() }, &rules);
        assert_eq!(matches!(barrier(Layer::User), Some(Obstacle::Switch(Switch::ManagedOnly { .. }))), minor == 177);
        assert_eq!(barrier(Layer::Other("system".into())), None);
    }

    #[test]
    fn a_profile_has_hooks_and_switches() {
        let mut fixture = Fixture::on(177);
        fixture.sources.profile = Some("ci".into());
        assert_says(&fixture.oddities(), r#"MissingProfile("$CODEX_HOME/ci.config.toml")"#);
        let config = "features.hooks = false\nhooks.Stop = [{ hooks = [{ type = 'command', command = 'true' }] }]";
        fixture.write("home/.codex/ci.config.toml", config);
        assert_says(&obstacle(&fixture.unlisted(&[]).handlers[0]), "$CODEX_HOME/ci.config.toml");
    }

    #[test]
    fn a_profile_is_read_as_its_release_does() {
        let mut fixture = Fixture::on(131);
        fixture.sources.profile = Some("ci".into());
        fixture
            .write("home/.codex/hooks.json", stop("true"))
            .write("home/.codex/config.toml", "profiles.ci.features.hooks = false");
        assert_says(
            &obstacle(&fixture.unlisted(&[]).handlers[0]),
            r#"Off { feature: "hooks", origin: "`profiles.ci` of $CODEX_HOME/config.toml" }"#,
        );
        fixture.sources.release = release(139);
        assert_says(&fixture.oddities(), "DoubledByProfile");
    }

    #[rstest]
    #[case(177, "codex_hooks = true", r#"OldSwitch { origin: "$CODEX_HOME/config.toml", is_overridden: false }"#)]
    #[case(123, "codex_hooks = true", "")]
    #[case(177, "plugin_hooks = false", r#"RetiredSwitch { origin: "$CODEX_HOME/config.toml" }"#)]
    #[case(131, "plugin_hooks = false", "")]
    fn an_outdated_switch_is_noted(#[case] minor: u64, #[case] switch: &str, #[case] expected: &str) {
        assert_says(
            &Fixture::on(minor).write("home/.codex/config.toml", format!("features.{switch}")).oddities(),
            expected,
        );
    }
}

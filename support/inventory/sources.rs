//! The places where hooks can be declared, in the order in which Codex reads them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{
    config::{Config, Configs},
    declared::{Reader, has_events, voided},
    document::Document,
};
use crate::{
    domain::{
        access::MANAGED_FOLDER,
        event::Event,
        handler::{Handler, Layer},
        obstacle::{FileFlaw, Obstacle},
        oddity::Oddity,
    },
    spec::{Feature, Release},
};

/// Places in a `.codex` folder where people put hooks, and Codex does not look.
const WRONG_PLACES: [&str; 5] = ["hooks/hooks.json", "hook.json", "hooks.toml", "settings.json", "config.json"];

/// Files in a project that a user who has no hooks may have taken for Codex's.
const OF_OTHER_AGENTS: [&str; 4] = ["hooks.json", ".agents/hooks.json", ".claude/settings.json", ".cursor/hooks.json"];

/// Where one run's files are.
pub(crate) struct Sources {
    pub release: Release,
    /// Where `/` can be seen as the run sees it, with its own /etc/codex and /tmp.
    pub view: PathBuf,
    pub codex_home: PathBuf,
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub flags: Vec<String>,
    /// The scenario's plugins: the id of each, and the folder that it was installed from.
    pub plugins: Vec<(String, PathBuf)>,
    /// The folders of those that came by `--with`.
    pub bystanders: Vec<PathBuf>,
    /// The file that was installed as the user's hooks.json.
    pub hooks_file: Option<PathBuf>,
    /// The one that was installed as the user's config.toml.
    pub config_file: Option<PathBuf>,
    pub profile: Option<String>,
    /// The environment that hooks get.
    pub variables: BTreeMap<String, OsString>,
    /// One for each `[[hook]]` of the scenario.
    pub names: Vec<Naming>,
    pub scenario_file: Option<PathBuf>,
    /// Nothing may quote an argument of a hook's command, for any of them could be a secret.
    pub hides_arguments: bool,
}

/// The name that a scenario gave to a hook of its own.
pub(crate) struct Naming {
    pub name: Option<String>,
    pub event: Event,
    pub command: Option<String>,
    pub layer: Layer,
    pub in_toml: bool,
}

/// Whether `file` has hooks in it, in JSON or TOML.
pub(super) fn declares_hooks(file: &Path) -> bool {
    let is_toml = file.extension().is_some_and(|extension| extension == "toml");
    let document = if is_toml { Document::toml(file) } else { Document::json(file) };
    document.is_ok_and(|document| has_events(&document.value) || has_events(document.at("/hooks")))
}

impl Sources {
    /// The handlers of every source, and what is odd beside them.
    pub(super) fn declared(&self) -> (Vec<Handler>, Vec<Oddity>) {
        let (mut handlers, mut oddities) = (Vec::new(), Vec::new());
        for config in self.configs(&self.hook_folders()).0 {
            // A hooks.json goes with each config.toml, but not with a profile or with managed files.
            let has_folder = config.file.ends_with("config.toml") && config.source != Layer::SessionFlags;
            if let Some(folder) = config.file.parent().filter(|_| has_folder) {
                handlers.extend(self.json_hooks(&folder.join("hooks.json"), &config.source));
                oddities.extend(self.misplaced(folder));
            }
            handlers.extend(self.toml_hooks(&config));
        }
        let configs = self.configs_in_force();
        for (own, unread) in self.plugins(&configs).iter().map(|plugin| plugin.declared()) {
            handlers.extend(own);
            oddities.extend(unread);
        }
        oddities.extend(self.odd_switches(&configs));
        if handlers.is_empty() {
            let found = OF_OTHER_AGENTS.into_iter().filter(|name| declares_hooks(&self.workspace.join(name)));
            oddities.extend(found.map(|name| Oddity::OtherAgentsFile(name.into())));
        }
        self.give_names(&mut handlers);
        (handlers, oddities)
    }

    /// Why the config keeps Codex from loading `handler`, whatever it says.
    pub(super) fn barrier(&self, handler: &Handler, configs: &Configs) -> Option<Obstacle> {
        let switch =
            self.hooks_off(configs).or_else(|| self.managed_only(configs).filter(|_| !handler.source.is_managed()));
        configs.flaw().map(Obstacle::File).or(switch.map(Obstacle::Switch)).or_else(|| match handler.source {
            Layer::Project => self.project_barrier(handler.file.parent()?, configs).map(Obstacle::Project),
            Layer::Plugin => self.plugins_off(configs).map(Obstacle::Switch),
            _ => None,
        })
    }

    /// The path by which this process can read what the run calls `file`.
    pub(super) fn as_the_run_sees(&self, file: PathBuf) -> PathBuf {
        let inside = self.view.join(file.strip_prefix("/").unwrap_or(&file));
        if file.starts_with(MANAGED_FOLDER) || (!file.exists() && inside.exists()) { inside } else { file }
    }

    /// The reverse of [`Self::as_the_run_sees`].
    pub(super) fn as_the_run_names(&self, file: &Path) -> PathBuf {
        file.strip_prefix(&self.view).map_or_else(|_| file.into(), |inside| Path::new("/").join(inside))
    }

    /// `file` as its author knows it.
    pub(super) fn origin(&self, file: &Path) -> String {
        match file.strip_prefix(&self.codex_home) {
            Ok(name) if let Some(given) = self.config_file.as_ref().filter(|_| name == "config.toml") => {
                given.display().to_string()
            }
            Ok(name) => format!("$CODEX_HOME/{}", name.display()),
            Err(_) => file.strip_prefix(&self.workspace).unwrap_or(file).display().to_string(),
        }
    }

    fn reader(&self, file: &Path, origin: String, source: &Layer) -> Reader {
        let blank = Handler { file: file.into(), origin, source: source.clone(), ..Handler::default() };
        Reader { blank, release: self.release }
    }

    fn json_hooks(&self, file: &Path, source: &Layer) -> Vec<Handler> {
        let given = self.hooks_file.as_ref().filter(|_| *source == Layer::User);
        let origin = given.map_or_else(|| self.origin(file), |given| given.display().to_string());
        let reader = self.reader(file, origin, source);
        let file = &self.as_the_run_sees(file.into());
        match file.read_link() {
            _ if file.exists() => reader.json_file(file),
            Ok(target) => reader.broken_file(Obstacle::File(FileFlaw::DanglingLink(target))),
            Err(_) => Vec::new(),
        }
    }

    fn toml_hooks(&self, config: &Config) -> Vec<Handler> {
        if config.document.at("/hooks").is_null() {
            return Vec::new();
        }
        let void = (!self.release.has(Feature::TomlHooks)).then_some(Obstacle::File(FileFlaw::TomlUnsupported));
        // Codex lists an administrator's hooks under the folder of their scripts.
        let file = config.document.at("/hooks/managed_dir").as_str();
        let file = file.filter(|folder| folder.starts_with('/') && config.file.ends_with("requirements.toml"));
        let reader = self.reader(file.map_or(&config.file, Path::new), config.origin.clone(), &config.source);
        voided(reader.events(&config.document, "/hooks"), void)
    }

    fn misplaced(&self, folder: &Path) -> Vec<Oddity> {
        let right = folder.join("hooks.json");
        let wrong = WRONG_PLACES
            .iter()
            .map(|name| folder.join(name))
            .filter(|file| declares_hooks(&self.as_the_run_sees(file.clone())));
        let is_linked = |file: &PathBuf| file.exists() && file.canonicalize().ok() == right.canonicalize().ok();
        let is_beside_it = self.as_the_run_sees(right.clone()).exists();
        let oddity = |file: PathBuf| Oddity::MisplacedFile {
            file: self.origin(&file),
            right: self.origin(&right),
            is_beside_it,
        };
        wrong.filter(|file| !is_linked(file)).map(oddity).collect()
    }

    /// Gives handlers the names and places of the `[[hook]]` tables that they came from. A scenario may edit the
    /// file between turns, so a name follows its command first, and its position only failing that.
    fn give_names(&self, handlers: &mut [Handler]) {
        let scenario = self.scenario_file.as_ref().filter(|_| !self.names.is_empty());
        let scenario = scenario.and_then(|file| Some((file.to_string_lossy(), Document::toml(file).ok()?)));
        let mut unplaced = self.names.iter().enumerate().collect_vec();
        let mut taken = vec![false; handlers.len()];
        for by_command in [true, false] {
            unplaced.retain(|(index, hook)| {
                let fits = |(handler, taken): &(&mut Handler, &mut bool)| {
                    let same_command = hook.command.as_ref().is_none_or(|command| *command == handler.command);
                    let same_file =
                        handler.source == hook.layer && handler.file.ends_with("hooks.json") != hook.in_toml;
                    !**taken && same_file && handler.is_for(hook.event) && (same_command || !by_command)
                };
                let Some((handler, taken)) = handlers.iter_mut().zip(&mut taken).find(fits) else { return true };
                (handler.name, *taken) = (hook.name.clone(), true);
                let pointer = format!("/hook/{index}");
                let written = scenario.as_ref().filter(|(_, it)| it.at(&pointer)["command"] == *handler.command);
                handler.excerpt = written.and_then(|(file, document)| document.excerpt(file, &pointer));
                false
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::inventory::tests::{Fixture, assert_says, obstacle, stop};

    #[test]
    fn a_misplaced_file_is_found_with_or_without_the_right_one() {
        let fixture = Fixture::on(177);
        fixture.write("work/.codex/hooks/hooks.json", stop("true"));
        assert_says(&fixture.oddities(), "is_beside_it: false");
        assert_says(&fixture.write("work/.codex/hooks.json", "{}").oddities(), "is_beside_it: true");
    }

    #[test]
    fn another_programs_hooks_are_noted_only_where_codex_has_none() {
        let fixture = Fixture::on(177);
        assert_says(&fixture.write("work/.claude/settings.json", stop("true")).oddities(), ".claude/settings.json");
        assert_says(&fixture.write("work/.codex/hooks.json", stop("true")).oddities(), "");
    }

    #[test]
    fn a_link_to_nothing_is_a_broken_file() {
        let fixture = Fixture::on(177);
        fixture.link("home/.codex/hooks.json", "dotfiles/hooks.json");
        assert_says(&obstacle(&fixture.unlisted(&[]).handlers[0]), r#"DanglingLink("dotfiles/hooks.json")"#);
    }
}

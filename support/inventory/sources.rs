//! The places where hooks can be declared, in the order in which Codex reads them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    path::{Path, PathBuf},
};

use super::{
    config::{Config, Configs},
    declared::{Reader, has_events, voided},
    document::Document,
};
use crate::domain::{
    dialect::Dialect,
    event::Event,
    fault::Fault,
    handler::{Handler, Layer, Remark},
};

/// Places in a `.codex` folder where people put hooks, and Codex does not look.
const WRONG_PLACES: [&str; 5] = ["hooks/hooks.json", "hook.json", "hooks.toml", "settings.json", "config.json"];

/// Where one run's files are.
pub(crate) struct Sources {
    pub dialect: Dialect,
    pub codex_home: PathBuf,
    pub workspace: PathBuf,
    pub cwd: PathBuf,
    pub flags: Vec<String>,
    /// The scenario's plugin: its id, and the folder that it was installed from.
    pub plugin: Option<(String, PathBuf)>,
    /// The file that was installed as the user's hooks.json.
    pub hooks_file: Option<PathBuf>,
    pub profile: Option<String>,
    /// The environment that hooks get.
    pub variables: BTreeMap<String, OsString>,
    pub names: Vec<Naming>,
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
    /// The handlers of every source, and remarks on files that are none.
    pub(super) fn declared(&self) -> (Vec<Handler>, Vec<Remark>) {
        let (mut handlers, mut remarks) = (Vec::new(), Vec::new());
        for config in self.configs(&self.hook_folders()).0 {
            // A hooks.json goes with each config.toml, but not with a profile or with managed files.
            let has_folder = config.file.ends_with("config.toml") && config.source != Layer::SessionFlags;
            if let Some(folder) = config.file.parent().filter(|_| has_folder) {
                handlers.extend(self.json_hooks(&folder.join("hooks.json"), &config.source));
                remarks.extend(self.misplaced(folder));
            }
            handlers.extend(self.toml_hooks(&config));
        }
        let configs = self.configs_in_force();
        for plugin in self.plugins(&configs) {
            plugin.declare(&mut handlers, &mut remarks);
        }
        remarks.extend(self.switch_remarks(&configs));
        if handlers.is_empty() {
            remarks.extend(self.for_other_programs());
        }
        give_names(&mut handlers, &self.names);
        (handlers, remarks)
    }

    /// Why the config keeps Codex from loading `handler`, whatever it says.
    pub(super) fn barrier(&self, handler: &Handler, configs: &Configs) -> Option<String> {
        configs.flaw().or_else(|| self.hooks_off(configs)).or_else(|| match handler.source {
            Layer::Other(_) => None,
            Layer::Project => {
                self.managed_only(configs).or_else(|| self.project_barrier(handler.file.parent()?, configs))
            }
            Layer::Plugin => self.managed_only(configs).or_else(|| self.plugins_off(configs)),
            _ => self.managed_only(configs),
        })
    }

    /// `file` as its author knows it.
    pub(super) fn origin(&self, file: &Path) -> String {
        match file.strip_prefix(&self.codex_home) {
            Ok(name) => format!("$CODEX_HOME/{}", name.display()),
            Err(_) => file.strip_prefix(&self.workspace).unwrap_or(file).display().to_string(),
        }
    }

    fn reader(&self, file: &Path, origin: String, source: &Layer) -> Reader {
        let blank = Handler { file: file.into(), origin, source: source.clone(), ..Handler::default() };
        Reader { blank, dialect: self.dialect }
    }

    fn json_hooks(&self, file: &Path, source: &Layer) -> Vec<Handler> {
        let given = self.hooks_file.as_ref().filter(|_| *source == Layer::User);
        let origin = given.map_or_else(|| self.origin(file), |given| given.display().to_string());
        let reader = self.reader(file, origin, source);
        match file.read_link() {
            _ if file.exists() => reader.json_file(file),
            Ok(target) => reader.broken_file(format!("it is a link to {}, which is not there", target.display())),
            Err(_) => Vec::new(),
        }
    }

    fn toml_hooks(&self, config: &Config) -> Vec<Handler> {
        if config.document.at("/hooks").is_null() {
            return Vec::new();
        }
        let void = (!self.dialect.reads_toml_hooks()).then(|| "this release reads hooks from hooks.json only".into());
        // Codex lists an administrator's hooks under the folder of their scripts.
        let file =
            config.document.at("/hooks/managed_dir").as_str().filter(|_| config.file.ends_with("requirements.toml"));
        let reader = self.reader(file.map_or(&config.file, Path::new), config.origin.clone(), &config.source);
        voided(reader.events(&config.document, "/hooks"), void.as_ref())
    }

    fn misplaced(&self, folder: &Path) -> Vec<Remark> {
        let right = folder.join("hooks.json");
        let wrong = WRONG_PLACES.iter().map(|name| folder.join(name)).filter(|file| declares_hooks(file));
        let is_linked = |file: &PathBuf| file.canonicalize().ok() == right.canonicalize().ok();
        let remark = |file: PathBuf| Remark {
            // Beside a hooks.json it may be a draft, or what that file is made from.
            fault: (!right.exists()).then_some(Fault::Declaration),
            text: format!("Codex never reads {}; its hooks belong in {}", self.origin(&file), self.origin(&right)),
        };
        wrong.filter(|file| !is_linked(file)).map(remark).collect()
    }

    /// Files in the project that a user who has no hooks may have taken for Codex's.
    fn for_other_programs(&self) -> Vec<Remark> {
        let names = ["hooks.json", ".agents/hooks.json", ".claude/settings.json", ".cursor/hooks.json"];
        let found = names.into_iter().filter(|name| declares_hooks(&self.workspace.join(name)));
        found
            .map(|name| {
                Remark::note(format!("Codex never reads {name}; a project's hooks belong in .codex/hooks.json"))
            })
            .collect()
    }
}

/// Gives handlers the names of the `[[hook]]` tables that they came from. A scenario may edit the
/// file between turns, so a name follows its command first, and its position only failing that.
fn give_names(handlers: &mut [Handler], names: &[Naming]) {
    let mut unplaced: Vec<_> = names.iter().map(|hook| (hook, hook.event.to_string())).collect();
    let mut taken = vec![false; handlers.len()];
    for by_command in [true, false] {
        unplaced.retain(|(hook, event)| {
            let fits = |(handler, taken): &(&mut Handler, &mut bool)| {
                let same_command = hook.command.as_ref().is_none_or(|command| *command == handler.command);
                !**taken
                    && handler.source == hook.layer
                    && handler.file.ends_with("config.toml") == hook.in_toml
                    && handler.event == *event
                    && (same_command || !by_command)
            };
            let Some((handler, taken)) = handlers.iter_mut().zip(&mut taken).find(fits) else { return true };
            (handler.name, *taken) = (hook.name.clone(), true);
            false
        });
    }
}

#[cfg(test)]
mod tests {
    use crate::{
        domain::fault::Fault,
        inventory::fixture::{Fixture, assert_says, reason, stop},
    };

    #[test]
    fn a_misplaced_file_is_a_fault_unless_the_right_one_is_there() {
        let fixture = Fixture::on(177);
        fixture.write("work/.codex/hooks/hooks.json", stop("true"));
        assert_says(&fixture.remarks(), "never reads .codex/hooks/hooks.json; its hooks belong in .codex/hooks.json");
        assert_eq!(fixture.unlisted(&[]).remarks[0].fault, Some(Fault::Declaration));
        assert_eq!(fixture.write("work/.codex/hooks.json", "{}").unlisted(&[]).remarks[0].fault, None);
    }

    #[test]
    fn another_programs_hooks_are_noted_only_where_codex_has_none() {
        let fixture = Fixture::on(177);
        assert_says(&fixture.write("work/.claude/settings.json", stop("true")).remarks(), ".claude/settings.json");
        assert_says(&fixture.write("work/.codex/hooks.json", stop("true")).remarks(), "");
    }

    #[test]
    fn a_link_to_nothing_is_a_broken_file() {
        let fixture = Fixture::on(177);
        fixture.link("home/.codex/hooks.json", "dotfiles/hooks.json");
        assert_says(reason(&fixture.unlisted(&[]).handlers[0]), "a link to dotfiles/hooks.json");
    }
}

//! The places where hooks can be declared, in the order in which Codex reads them.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{declared::Reader, manifest};
use crate::domain::{
    dialect::{Dialect, PluginRoute},
    event::Event,
    handler::{Handler, Layer},
};

/// What Codex gives as the file of hooks from `-c`.
const FLAGS_FILE: &str = "/<session-flags>/config.toml";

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

/// A config.toml as JSON. Null where it is missing or broken: Codex reports that itself.
pub(crate) fn read_config(folder: &Path) -> Value {
    fs::read_to_string(folder.join("config.toml")).ok().and_then(|text| toml::from_str(&text).ok()).unwrap_or_default()
}

impl Sources {
    pub(super) fn declared(&self) -> Vec<Handler> {
        let user_file = self.hooks_file.as_ref().map(|file| file.display().to_string());
        let mut handlers = self.layer(&self.codex_home, Layer::User, user_file);
        for folder in self.project_folders() {
            handlers.extend(self.layer(&folder, Layer::Project, None));
        }
        let reader = self.reader(FLAGS_FILE.into(), "-c flags".into(), Layer::SessionFlags);
        for flag in self.flags.iter().filter(|flag| flag.starts_with("hooks")) {
            handlers.extend(self.toml(&reader, &toml::from_str(flag).unwrap_or_default()));
        }
        handlers.extend(self.plugins());
        give_names(&mut handlers, &self.names);
        handlers
    }

    /// The `.codex` folders from the workspace down to where the thread starts.
    pub fn project_folders(&self) -> Vec<PathBuf> {
        let inside =
            self.cwd.ancestors().take_while(|folder| *folder == self.cwd || folder.starts_with(&self.workspace));
        let mut folders: Vec<_> = inside.map(|folder| folder.join(".codex")).collect();
        folders.reverse();
        folders
    }

    fn reader(&self, file: PathBuf, origin: String, source: Layer) -> Reader {
        let blank = Handler { file, origin, source, ..Handler::default() };
        Reader { blank, dialect: self.dialect }
    }

    fn layer(&self, folder: &Path, source: Layer, json_origin: Option<String>) -> Vec<Handler> {
        let origin = |file: &Path| match file.strip_prefix(&self.codex_home) {
            Ok(name) => format!("$CODEX_HOME/{}", name.display()),
            Err(_) => file.strip_prefix(&self.workspace).unwrap_or(file).display().to_string(),
        };
        let (json, toml) = (folder.join("hooks.json"), folder.join("config.toml"));
        let reader = self.reader(json.clone(), json_origin.unwrap_or_else(|| origin(&json)), source.clone());
        let mut handlers = if json.exists() { reader.json_file(&json, None) } else { Vec::new() };
        handlers.extend(self.toml(&self.reader(toml.clone(), origin(&toml), source), &read_config(folder)));
        handlers
    }

    fn toml(&self, reader: &Reader, config: &Value) -> Vec<Handler> {
        let void = (!self.dialect.reads_toml_hooks()).then(|| "this release reads hooks from hooks.json only".into());
        config.get("hooks").map(|events| reader.events(events, void)).unwrap_or_default()
    }

    fn plugins(&self) -> Vec<Handler> {
        let config = read_config(&self.codex_home);
        let enabled = |id: &str| config["plugins"].get(id).is_some_and(|plugin| plugin["enabled"] != false);
        let mut plugins = manifest::installed(&self.codex_home);
        plugins.retain(|(id, _)| enabled(id));
        let uninstalled = self.plugin.iter().filter(|(ours, _)| plugins.iter().all(|(id, _)| id != ours)).cloned();
        let plugins: Vec<_> = plugins.iter().cloned().chain(uninstalled).collect();
        let source_of =
            |id: &str| self.plugin.as_ref().filter(|(ours, _)| ours == id).map(|(_, source)| source.as_path());
        plugins.iter().flat_map(|(id, root)| self.plugin_handlers(root, source_of(id).unwrap_or(root))).collect()
    }

    /// `root` is the installed copy of `source`.
    fn plugin_handlers(&self, root: &Path, source: &Path) -> Vec<Handler> {
        let void = self.plugin_problem(root);
        let entries = match manifest::read(source)["hooks"].take() {
            Value::Null
                if source.join(manifest::DEFAULT_HOOKS).exists() || root.join(manifest::DEFAULT_HOOKS).exists() =>
            {
                vec![json!(manifest::DEFAULT_HOOKS)]
            }
            Value::Null => Vec::new(),
            Value::Array(entries) => entries,
            entry => vec![entry],
        };
        let reader = |file: &Path| {
            let inside = file.strip_prefix(root).unwrap_or(file).display().to_string();
            self.reader(file.into(), inside, Layer::Plugin)
        };
        let read = |entry: &Value| {
            let Some(name) = entry.as_str() else {
                return reader(&manifest::path_in(root).unwrap_or_default()).document(entry, void.clone());
            };
            let (file, original): (PathBuf, _) = (root.join(name).components().collect(), source.join(name));
            if file.exists() || !original.exists() {
                return reader(&file).json_file(&file, void.clone());
            }
            reader(&file).json_file(
                &original,
                Some("the file is missing from the installed copy: Codex leaves out symbolic links".into()),
            )
        };
        entries.iter().flat_map(read).collect()
    }

    fn plugin_problem(&self, root: &Path) -> Option<String> {
        if self.dialect.plugin_route() == PluginRoute::None {
            return Some("this release runs no hooks from plugins".into());
        }
        let mut entries = self
            .dialect
            .refuses_plugin_symlinks()
            .then(|| WalkDir::new(root).min_depth(1))
            .into_iter()
            .flatten()
            .flatten();
        let link = entries.find(|entry| entry.file_type().is_symlink())?;
        Some(format!(
            "this release loads no hook of a plugin that holds a symbolic link, such as {}",
            link.path().strip_prefix(root).ok()?.display()
        ))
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

//! A home and a workspace on disk, for the inventory's tests.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use semver::Version;
use serde_json::{Value, json};

use super::Sources;
use crate::{
    domain::handler::{Handler, Inventory, State},
    spec::Release,
};

/// The installed folder of the plugin that [`Fixture::plugin`] makes.
pub(super) const PLUGIN: &str = "home/.codex/plugins/cache/shop/demo/local";

pub(super) fn release(minor: u64) -> Release {
    Release::of(&Version::new(0, minor, 0))
}

/// A hooks.json with one Stop hook.
pub(super) fn stop(command: &str) -> Value {
    json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": command }] }] } })
}

/// Holds `home`, `home/.codex` and `work`.
pub(super) struct Fixture {
    pub root: PathBuf,
    pub sources: Sources,
    _folder: tempfile::TempDir,
}

impl Fixture {
    pub fn on(minor: u64) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let [codex_home, workspace] = ["home/.codex", "work"].map(|name| root.join(name));
        [&codex_home, &workspace].into_iter().try_for_each(fs::create_dir_all).unwrap();
        let variables = [("HOME", root.join("home").into()), ("PATH", std::env::var_os("PATH").unwrap())];
        let sources = Sources {
            release: release(minor),
            view: root.join("view"),
            codex_home,
            cwd: workspace.clone(),
            workspace,
            flags: Vec::new(),
            plugins: Vec::new(),
            bystanders: Vec::new(),
            hooks_file: None,
            config_file: None,
            profile: None,
            variables: variables.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            names: Vec::new(),
            scenario_file: None,
            hides_arguments: false,
        };
        Self { root, sources, _folder: folder }
    }

    /// `{root}` in the text stands for the fixture's folder. A text that starts with `#!` is made executable.
    pub fn write(&self, path: &str, text: impl ToString) -> &Self {
        let (file, text) = (self.root.join(path), text.to_string().replace("{root}", self.root.to_str().unwrap()));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, &text).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(if text.starts_with("#!") { 0o755 } else { 0o644 }))
            .unwrap();
        self
    }

    pub fn link(&self, path: &str, target: &str) -> &Self {
        symlink(target, self.root.join(path)).unwrap();
        self
    }

    /// Installs and enables `demo@shop` with these files.
    pub fn plugin(&self, files: &[(&str, Value)]) -> &Self {
        for (path, content) in files {
            self.write(&format!("{PLUGIN}/{path}"), content);
        }
        self.write("home/.codex/config.toml", "[plugins.\"demo@shop\"]\nenabled = true\n")
    }

    /// The inventory when Codex lists no hook, and says this.
    pub fn unlisted(&self, warnings: &[&str]) -> Inventory {
        let warnings = warnings.iter().map(|said| said.replace("{root}", self.root.to_str().unwrap())).collect();
        self.sources.inventory(Some(Inventory { warnings, ..Inventory::default() }))
    }

    /// As `Debug` has them.
    pub fn oddities(&self) -> String {
        self.unlisted(&[]).oddities.iter().map(|oddity| format!("{oddity:?}\n")).collect()
    }
}

/// What keeps Codex from loading `handler`, as `Debug` has it. Empty if nothing speaks against it.
pub(super) fn obstacle(handler: &Handler) -> String {
    match &handler.state {
        State::NotLoaded(why) => why.obstacle.as_ref().map_or("unknown".into(), |obstacle| format!("{obstacle:?}")),
        _ => String::new(),
    }
}

/// An empty `part` wants an empty text.
#[track_caller]
pub(super) fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part) && text.is_empty() == part.is_empty(), "wanted {part:?} in {text:?}");
}

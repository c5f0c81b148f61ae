//! The hooks that a command is pointed at: a folder, a file, a tarball or an npm package.

use std::{
    fs,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{
    codex::cache,
    domain::{
        axis::Axis,
        error::{Context, Result, bail},
        text,
    },
    inventory::{Holds, Subject, manifest},
    scenario::{Plan, Plugin, Scenario},
};

/// How deep in a package a plugin is looked for.
const PACKAGE_DEPTH: usize = 6;

/// A plan that installs the hooks as their users would, and has no turn yet.
pub(super) struct Installable {
    pub plan: Plan,
    /// What was chosen, and what was left.
    pub notes: Vec<String>,
    /// The folder from which the files of its hooks are counted.
    pub root: Option<PathBuf>,
    /// Lasts as long as this does.
    _unpacked: Option<TempDir>,
}

fn is_tarball(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    path.is_file() && (name.ends_with(".tgz") || name.ends_with(".tar.gz"))
}

impl Installable {
    pub fn at(given: &Path) -> Result<Self> {
        let (path, mut unpacked) = (text::with_home(given), None);
        let Subject { holds, mut notes } = if let Some(spec) = given.to_str().and_then(|it| it.strip_prefix("npm:")) {
            in_package(&cache::package(&cache::pinned_package(spec)?)?).context(given.display())?
        } else if is_tarball(&path) {
            let folder =
                unpacked.insert(tempfile::tempdir().context("cannot make a temporary folder")?).path().join("package");
            cache::unpack_tarball(&path, &folder).and_then(|()| in_package(&folder)).context(given.display())?
        } else {
            Subject::at(&path)?
        };
        let (mut plan, mut root) = (Scenario::default().plan(&Axis::default()), None);
        match holds {
            Holds::Plugin(folder) => plan.install.plugin = Some(Plugin::Folder(root.insert(folder).clone())),
            Holds::Project(folder) => plan.install.project = Some(root.insert(folder).clone()),
            Holds::HooksFile(file) => plan.install.hooks_file = Some(file),
            Holds::Config(file) => plan.install.config = fs::read_to_string(&file).context(file.display())?,
            Holds::Home(folder) => {
                let home = text::shell_word(&folder.to_string_lossy());
                notes.push(format!("this is a Codex home. To see which of its hooks Codex itself would run, use `hooktrace doctor --home {home}`"));
                plan.install.home = Some(folder);
            }
        }
        Ok(Self { plan, notes, root, _unpacked: unpacked })
    }
}

/// A package often ships its Codex plugin in a subfolder, beside those for other agents.
fn in_package(package: &Path) -> Result<Subject> {
    let folders = WalkDir::new(package).max_depth(PACKAGE_DEPTH).sort_by_file_name().into_iter();
    let folders = folders.filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != "node_modules");
    let plugins: Vec<_> = folders
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|it| it.join(".codex-plugin/plugin.json").is_file())
        .collect();
    let name = |folder: &PathBuf| folder.strip_prefix(package).unwrap_or(folder).display().to_string();
    let Some(top) = plugins.iter().min_by_key(|folder| folder.components().count()).filter(|it| *it != package) else {
        return Subject::at(package);
    };
    let (inner, beside): (Vec<_>, Vec<_>) = plugins.iter().filter(|it| *it != top).partition(|it| it.starts_with(top));
    if !beside.is_empty() {
        let names: Vec<_> = [top].into_iter().chain(beside).map(name).collect();
        bail!("it holds several plugins: {}. Unpack it, and name one", names.join(", "));
    }
    let mut subject = Subject::at(top)?;
    let left = if inner.is_empty() {
        String::new()
    } else {
        format!(", and not the {} within it", text::count(inner.len(), "plugin"))
    };
    let at_the_top =
        manifest::path_in(package).map(|_| "; the package's own manifest is not for Codex").unwrap_or_default();
    subject.notes.push(format!("took the plugin in {}{left}{at_the_top}", name(top)));
    Ok(subject)
}

/// Whether `path` is hooks to check, and not scenarios.
pub(super) fn is_hooks(path: &Path) -> bool {
    let is_a_scenario = |file: &PathBuf| {
        fs::read_to_string(file).is_ok_and(|source| {
            source
                .lines()
                .any(|line| ["[[turn", "turn", "[guard", "guard"].iter().any(|it| line.trim_start().starts_with(it)))
        })
    };
    match path.is_dir() {
        true => {
            crate::scenario::discover(path).is_ok_and(|files| !files.iter().any(is_a_scenario))
                && Subject::at(path).is_ok()
        }
        false => {
            is_tarball(path)
                || path.to_string_lossy().starts_with("npm:")
                || path.extension().is_some_and(|end| end == "json")
        }
    }
}

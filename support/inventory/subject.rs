//! What a path that a user gives to `check` holds.

use std::path::{Path, PathBuf};

use super::manifest;
use crate::domain::error::{Context, Result, bail};

/// Hooks to test, in the form in which their users would install them.
pub(crate) struct Subject {
    pub holds: Holds,
    /// Where there was a choice: what was taken, and what was left.
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    Plugin(PathBuf),
    Project(PathBuf),
    /// A file to install as the user's hooks.json.
    HooksFile(PathBuf),
    /// A file to install as the user's config.toml.
    Config(PathBuf),
    /// A `CODEX_HOME`.
    Home(PathBuf),
}

impl Subject {
    pub fn at(path: &Path) -> Result<Self> {
        let real = path.canonicalize().context(path.display())?;
        let is_plugin = |folder: &Path| manifest::path_in(folder).is_some();
        // On its own, a plugin's file would have no PLUGIN_ROOT, and a project's would not find its scripts.
        let its_plugin = real
            .ancestors()
            .skip(1)
            .find(|folder| is_plugin(folder))
            .filter(|plugin| manifest::names_hooks_file(plugin, &real));
        let its_project = real
            .ancestors()
            .nth(2)
            .filter(|folder| real.ends_with(".codex/hooks.json") && Some(*folder) != dirs::home_dir().as_deref());
        let holds = match (its_plugin, its_project) {
            (Some(plugin), _) => Holds::Plugin(plugin.into()),
            (_, Some(project)) => Holds::Project(project.into()),
            _ if real.ends_with("config.toml") => Holds::Config(path.into()),
            _ if real.is_file() => Holds::HooksFile(path.into()),
            _ if is_plugin(&real) => Holds::Plugin(real),
            _ if real.join(".codex").is_dir() => Holds::Project(real),
            _ if real.join("config.toml").is_file() => Holds::Home(real),
            _ if real.join("hooks.json").is_file() => Holds::HooksFile(path.join("hooks.json")),
            _ if real.join(manifest::DEFAULT_HOOKS).is_file() => Holds::Plugin(real),
            _ => bail!("{} is no plugin (.codex-plugin/plugin.json), project (.codex/) or hooks.json", path.display()),
        };
        Ok(Self { holds, notes: Vec::new() })
    }
}

//! Installing plugins as their users would: from a marketplace, by Codex itself.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use itertools::Itertools;
use serde_json::json;

use super::install;
use crate::{
    codex::{
        self, Codex, cache,
        surface::{self, Halt, Registry},
    },
    domain::{
        error::{Context, Result, bail},
        group_by,
        journal::Breakdown,
        text,
    },
    inventory::{Holds, Subject, manifest, marketplace_of, package},
    sandbox::{Sandbox, files, limit},
    scenario::{Install, Plugin, Source},
    spec::Feature,
};

/// For a plugin that lies in no marketplace.
const MARKETPLACE: &str = "hooktrace";
const CATALOGUE: &str = ".agents/plugins/marketplace.json";

/// A plugin that a command line adds to each run.
#[derive(Clone, Debug)]
pub(crate) struct FurtherPlugin {
    pub given: PathBuf,
    pub folder: PathBuf,
}

impl FurtherPlugin {
    pub(super) fn at(given: &str) -> Result<Self> {
        let subject = match given.strip_prefix("npm:") {
            Some(spec) => package::subject_in(&cache::package(&cache::pinned_package(spec)?)?)?,
            None if text::with_home(given).is_file() => bail!("it is a file; name the plugin's folder"),
            None => Subject::at(&text::with_home(given))?,
        };
        let Holds::Plugin(folder) = subject.holds else { bail!("it holds hooks, but no plugin") };
        Ok(Self { given: given.into(), folder: folder.canonicalize().context(folder.display())? })
    }
}

pub(super) struct Offered {
    pub name: String,
    /// A command may spell out the place of its plugin, which has this name in it.
    marketplace: String,
    pub folder: PathBuf,
    /// What would take its copy past the limit, and no user would get from git either.
    pub build_output: Vec<PathBuf>,
}

/// The plan's plugins. Their npm packages are in the cache by now.
pub(super) fn offered(plan: &Install, sandbox: &Sandbox) -> Result<Vec<Offered>> {
    let (inline, mut offered) = (install::events(plan, Source::Plugin), Vec::new());
    if !inline.is_empty() {
        let folder = sandbox.root.join("plugin");
        files::write(&folder.join(".codex-plugin/plugin.json"), r#"{"name":"scenario"}"#)?;
        install::write_hooks_json(&folder.join(manifest::DEFAULT_HOOKS), &inline)?;
        offered.push(Offered::at(folder));
    }
    for plugin in &plan.plugins {
        offered.push(match plugin {
            Plugin::Folder(folder) => {
                let folder = folder.canonicalize().context(folder.display())?;
                Offered { build_output: limit::build_output(&folder), ..Offered::at(folder) }
            }
            Plugin::Npm(plugin) => match cache::package(&plugin.npm)?.join(&plugin.path) {
                folder if folder.is_dir() => Offered::at(folder),
                _ => bail!("the package {} has no folder {}", plugin.npm, plugin.path.display()),
            },
        });
    }
    if let Some(name) = offered.iter().map(|plugin| &plugin.name).duplicates().next() {
        bail!("two plugins are named `{name}`; install each plugin once");
    }
    Ok(offered)
}

/// Gives the installed copy of each. Where Codex installs nothing, that is a plain copy, for a script that edits a
/// plugin must not reach the original.
pub(super) async fn install_all(
    offered: &[Offered],
    codex: &Codex,
    sandbox: &Sandbox,
    limit: Duration,
) -> Result<Vec<PathBuf>, Halt> {
    let marketplaces = group_by(offered.iter().enumerate(), |(_, plugin)| &plugin.marketplace);
    let mut roots = vec![PathBuf::new(); offered.len()];
    for (number, (name, plugins)) in marketplaces.into_iter().enumerate() {
        let marketplace = sandbox.root.join(numbered("marketplace", number));
        let entry = |(index, plugin): &(usize, &Offered)| {
            let path = format!("./{}", numbered("plugin", *index));
            json!({ "name": plugin.name, "source": { "source": "local", "path": path } })
        };
        let entries = plugins.iter().map(entry).collect_vec();
        files::write(&marketplace.join(CATALOGUE), json!({ "name": name, "plugins": entries }).to_string())?;
        for (index, plugin) in plugins {
            plugin.offer_at(&marketplace.join(numbered("plugin", index)), sandbox)?;
            roots[index] = match plugin.install(codex, sandbox, &marketplace, limit).await? {
                Some(root) => root,
                None => plugin.copy_to(sandbox.root.join(numbered("uninstalled-plugin", index)))?,
            };
        }
    }
    Ok(roots)
}

fn numbered(name: &str, index: usize) -> String {
    if index == 0 { name.into() } else { format!("{name}-{}", index + 1) }
}

impl Offered {
    fn at(folder: PathBuf) -> Self {
        let written = manifest::read(&folder)["name"].as_str().map(str::to_owned);
        let name = written.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
        let marketplace = marketplace_of(&folder).unwrap_or(MARKETPLACE.into());
        Self { name, marketplace, folder, build_output: Vec::new() }
    }

    pub fn id(&self) -> String {
        format!("{}@{}", self.name, self.marketplace)
    }

    /// Where Codex tells the plugin's hooks to keep their data.
    pub fn data_folder(&self, sandbox: &Sandbox) -> PathBuf {
        sandbox.codex_home.join("plugins/data").join(format!("{}-{}", self.name, self.marketplace))
    }

    /// So that a trace is the same inside the plugin's marketplace and outside it.
    pub fn placeholder(&self, sandbox: &Sandbox) -> (String, String) {
        (
            self.data_folder(sandbox).to_string_lossy().into(),
            format!("[codex-home]/plugins/data/{}-{MARKETPLACE}", self.name),
        )
    }

    fn offer_at(&self, place: &Path, sandbox: &Sandbox) -> Result<()> {
        // Codex would copy a run that lies in the plugin into itself, without end.
        if self.build_output.is_empty() && !sandbox.root.starts_with(&self.folder) {
            symlink(&self.folder, place).context("cannot offer the plugin")
        } else {
            self.copy_to(place.into()).map(drop)
        }
    }

    /// Gives the installed copy, unless this release runs no plugin hooks.
    async fn install(
        &self,
        codex: &Codex,
        sandbox: &Sandbox,
        marketplace: &Path,
        limit: Duration,
    ) -> Result<Option<PathBuf>, Halt> {
        if !codex.as_release().has(Feature::PluginHooks) {
            return Ok(None);
        }
        let installed = if codex.as_release().has(Feature::PluginCommand) {
            self.install_by_command(codex, sandbox, marketplace, limit).await
        } else {
            let registry = Registry::new(codex, sandbox, &[], &[], limit);
            match surface::install_plugin(registry, &marketplace.join(CATALOGUE), &self.name).await {
                Err(Halt::Breakdown(breakdown)) => Err(breakdown.what),
                other => Ok(other?),
            }
        };
        if let Err(cause) = installed {
            let ours = manifest::problem_on(&self.folder, codex.as_release())
                .map(|problem| format!("{problem}\n"))
                .unwrap_or_default();
            return Err(
                Breakdown::new(format!("Codex did not install the plugin `{}`: {ours}{cause}", self.name)).into()
            );
        }
        let root = manifest::installed(&sandbox.codex_home).into_iter().find(|(id, _)| *id == self.id()).map(|it| it.1);
        root.iter().try_for_each(|root| self.cut_git_loose(root))?;
        Ok(root)
    }

    /// Codex copies `.git` as it is, and through that a hook's git would reach the user's repository or its remotes.
    fn cut_git_loose(&self, root: &Path) -> Result<()> {
        let git = root.join(".git");
        let Ok(found) = git.symlink_metadata() else { return Ok(()) };
        if found.is_dir() { fs::remove_dir_all(&git) } else { fs::remove_file(&git) }.context(git.display())?;
        files::copy_tree(&self.folder, root, |path| path.starts_with(".git"))
    }

    fn copy_to(&self, place: PathBuf) -> Result<PathBuf> {
        files::copy_tree(&self.folder, &place, |path| self.build_output.iter().all(|folder| folder != path))?;
        Ok(place)
    }

    async fn install_by_command(
        &self,
        codex: &Codex,
        sandbox: &Sandbox,
        marketplace: &Path,
        limit: Duration,
    ) -> Result<(), String> {
        for command in [
            &["plugin", "marketplace", "add", &marketplace.to_string_lossy()][..],
            &["plugin", "add", "--", &self.id()],
        ] {
            sandbox.run(&codex.path, &codex::arguments(&[], command), &[], limit).await?;
        }
        Ok(())
    }
}

/// Puts npm packages where the plugin's own `npm install` would.
pub(super) fn add_packages(packages: &[String], root: &Path) -> Result<()> {
    for spec in packages {
        let folder = root.join("node_modules").join(spec.rsplit_once('@').map_or("", |(name, _)| name));
        fs::remove_dir_all(&folder).ok();
        files::copy_tree(&cache::package(spec)?, &folder, |_| true)?;
    }
    Ok(())
}

//! Installing a plugin as its users would: from a marketplace, by Codex itself.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::json;

use super::install;
use crate::{
    codex::{
        self, Codex, cache,
        surface::{self, Halt, Registry},
    },
    domain::{
        error::{Context, Result, bail},
        journal::Breakdown,
    },
    inventory::{manifest, marketplace_of},
    sandbox::{Sandbox, files, limit},
    scenario::{Install, Plugin, Source},
    spec::Feature,
};

/// For a plugin that lies in no marketplace.
const MARKETPLACE: &str = "hooktrace";
const CATALOGUE: &str = ".agents/plugins/marketplace.json";

pub(super) struct Offered {
    pub name: String,
    /// A command may spell out the place of its plugin, which has this name in it.
    marketplace: String,
    pub folder: PathBuf,
    /// What would take its copy past the limit, and no user would get from git either.
    pub build_output: Vec<PathBuf>,
}

impl Offered {
    /// The scenario's plugin, if it has one. Its npm packages are in the cache by now.
    pub fn of(plan: &Install, sandbox: &Sandbox) -> Result<Option<Self>> {
        let inline = install::events(plan, Source::Plugin);
        let folder = match &plan.plugin {
            Some(Plugin::Folder(folder)) => folder.canonicalize().context(folder.display())?,
            Some(Plugin::Npm(plugin)) => match cache::package(&plugin.npm)?.join(&plugin.path) {
                folder if folder.is_dir() => folder,
                _ => bail!("the package {} has no folder {}", plugin.npm, plugin.path.display()),
            },
            None if inline.is_empty() => return Ok(None),
            None => {
                let folder = sandbox.root.join("plugin");
                files::write(&folder.join(".codex-plugin/plugin.json"), r#"{"name":"scenario"}"#)?;
                install::write_hooks_json(&folder.join(manifest::DEFAULT_HOOKS), &inline)?;
                folder
            }
        };
        let written = manifest::read(&folder)["name"].as_str().map(str::to_owned);
        let name = written.unwrap_or_else(|| folder.file_name().unwrap_or_default().to_string_lossy().into());
        let is_local = matches!(plan.plugin, Some(Plugin::Folder(_)));
        let build_output = if is_local { limit::build_output(&folder) } else { Vec::new() };
        let marketplace = marketplace_of(&folder).unwrap_or(MARKETPLACE.into());
        Ok(Some(Self { name, marketplace, folder, build_output }))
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

    /// Gives the installed copy, unless this release runs no plugin hooks.
    pub async fn install(&self, codex: &Codex, sandbox: &Sandbox, limit: Duration) -> Result<Option<PathBuf>, Halt> {
        let marketplace = sandbox.root.join("marketplace");
        let entry = json!({ "name": self.name, "source": { "source": "local", "path": "./plugin" } });
        files::write(
            &marketplace.join(CATALOGUE),
            json!({ "name": self.marketplace, "plugins": [entry] }).to_string(),
        )?;
        // Codex would copy a run that lies in the plugin into itself, without end.
        if self.build_output.is_empty() && !sandbox.root.starts_with(&self.folder) {
            symlink(&self.folder, marketplace.join("plugin")).context("cannot offer the plugin")?;
        } else {
            self.copy_to(&marketplace.join("plugin"))?;
        }
        if !codex.as_release().has(Feature::PluginHooks) {
            return Ok(None);
        }
        let installed = if codex.as_release().has(Feature::PluginCommand) {
            self.install_by_command(codex, sandbox, &marketplace, limit).await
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
            return Err(Breakdown::new(format!("Codex did not install the plugin: {ours}{cause}")).into());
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

    pub fn copy_into(&self, sandbox: &Sandbox) -> Result<PathBuf> {
        let copy = sandbox.root.join("uninstalled-plugin");
        self.copy_to(&copy).map(|()| copy)
    }

    fn copy_to(&self, place: &Path) -> Result<()> {
        files::copy_tree(&self.folder, place, |path| self.build_output.iter().all(|folder| folder != path))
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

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
        dialect::PluginRoute,
        error::{Context, Result, bail},
        journal::Breakdown,
    },
    inventory::manifest,
    sandbox::{Sandbox, files},
    scenario::{Install, Plugin, Source},
};

const MARKETPLACE: &str = "hooktrace";
const CATALOGUE: &str = ".agents/plugins/marketplace.json";

pub(super) struct Offered {
    pub name: String,
    pub folder: PathBuf,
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
        Ok(Some(Self { name, folder }))
    }

    pub fn id(&self) -> String {
        format!("{}@{MARKETPLACE}", self.name)
    }

    /// Where Codex tells the plugin's hooks to keep their data.
    pub fn data_folder(&self, sandbox: &Sandbox) -> PathBuf {
        sandbox.codex_home.join("plugins/data").join(format!("{}-{MARKETPLACE}", self.name))
    }

    /// Gives the installed copy, unless this release runs no plugin hooks.
    pub async fn install(&self, codex: &Codex, sandbox: &Sandbox, limit: Duration) -> Result<Option<PathBuf>, Halt> {
        let marketplace = sandbox.root.join("marketplace");
        let entry = json!({ "name": self.name, "source": { "source": "local", "path": "./plugin" } });
        files::write(&marketplace.join(CATALOGUE), json!({ "name": MARKETPLACE, "plugins": [entry] }).to_string())?;
        symlink(&self.folder, marketplace.join("plugin")).context("cannot offer the plugin")?;
        let installed = match codex.dialect().plugin_route() {
            PluginRoute::None => return Ok(None),
            PluginRoute::Request => {
                let registry = Registry::new(codex, sandbox, &[], &[], limit);
                match surface::install_plugin(registry, &marketplace.join(CATALOGUE), &self.name).await {
                    Err(Halt::Breakdown(breakdown)) => Err(breakdown.what),
                    other => Ok(other?),
                }
            }
            PluginRoute::Command => self.install_by_command(codex, sandbox, &marketplace, limit).await,
        };
        if let Err(cause) = installed {
            let ours = manifest::problem_on(&self.folder, codex.dialect())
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
        files::copy_tree(&self.folder, root, |name| name == ".git")
    }

    pub fn copy_into(&self, sandbox: &Sandbox) -> Result<PathBuf> {
        let copy = sandbox.root.join("uninstalled-plugin");
        files::copy_tree(&self.folder, &copy, |_| true).map(|()| copy)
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

//! The hooks that a command is pointed at: a folder, a file, a tarball or an npm package.

use std::path::{Path, PathBuf};

use super::catalogue::{holds_scenarios, is_a_scenario};
use crate::{
    codex::{cache, surface::sessions::is_a_session},
    domain::{
        access::MANAGED_FOLDER,
        axis::Axis,
        error::{Context, Error, Result, bail},
        text,
    },
    inventory::{Holds, Subject, manifest, package},
    sandbox::Scratch,
    scenario::{Installer, Plan, Plugin, Scenario},
};

/// A plan that installs the hooks as their users would, and has no turn yet.
pub(crate) struct Installable {
    pub plan: Plan,
    /// What was chosen, and what was left.
    pub notes: Vec<String>,
    /// The folder from which the files of its hooks are counted.
    pub root: Option<PathBuf>,
    /// The command by which its README tells Codex's users to install it, where the plugin is another agent's.
    pub installer: Option<String>,
    /// Lasts as long as this does.
    _unpacked: Option<Scratch>,
}

fn is_tarball(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    path.is_file() && (name.ends_with(".tgz") || name.ends_with(".tar.gz"))
}

/// The folder of an npm package or a tarball, with what keeps it there. None for any other path.
fn unpacked(given: &Path) -> Result<Option<(PathBuf, Option<Scratch>)>> {
    if let Some(spec) = given.to_str().and_then(|it| it.strip_prefix("npm:")) {
        return Ok(Some((cache::package(&cache::pinned_package(spec)?)?, None)));
    }
    let Some(tarball) = Some(text::with_home(given)).filter(|path| is_tarball(path)) else { return Ok(None) };
    let scratch = Scratch::new()?;
    Ok(Some((cache::unpack_tarball(&tarball, &scratch.path.join("package")).context(given.display())?, Some(scratch))))
}

pub(super) fn refuse_a_session(file: &Path) -> Result<()> {
    if is_a_session(file) {
        let word = text::shell_word(&file.to_string_lossy());
        bail!(
            "{} is a Codex session file. To play it against hooks: hooktrace replay PATH_OF_HOOKS {word}",
            file.display()
        );
    }
    Ok(())
}

fn empty_plan() -> Plan {
    let mut plan = Scenario::default().plan(&Axis::default());
    plan.settings.hides_secrets_of_files = true;
    plan
}

impl Installable {
    pub fn of(given: &Path, installer: Option<String>) -> Result<Self> {
        installer.map_or_else(|| Self::at(given), |command| Self::by_installer(given, command))
    }

    fn by_installer(given: &Path, command: String) -> Result<Self> {
        let (package, scratch) = unpacked(given)?.unwrap_or_else(|| (text::with_home(given), None));
        if !package.is_dir() {
            bail!("{} is no folder, .tgz or npm package, which are what an installer can come in", given.display());
        }
        let mut plan = empty_plan();
        (plan.install.repository, plan.install.installer) = (true, Some(Installer { package, command }));
        Ok(Self { plan, notes: Vec::new(), root: None, installer: None, _unpacked: scratch })
    }

    pub fn at(given: &Path) -> Result<Self> {
        refuse_a_session(&text::with_home(given))?;
        let (Subject { holds, mut notes }, scratch) = match unpacked(given)? {
            Some((package, scratch)) => {
                // Nobody knows it by the folder that it was unpacked in.
                let named = |text: String| text.replace(&*package.to_string_lossy(), "package");
                let found = package::subject_in(&package)
                    .map_err(|error| Error::new(named(error.to_string())))
                    .context(given.display())?;
                (Subject { notes: found.notes.into_iter().map(named).collect(), ..found }, scratch)
            }
            None => (Subject::at(&text::with_home(given))?, None),
        };
        let (mut plan, mut root, mut installer) = (empty_plan(), None, None);
        plan.install.repository = !matches!(holds, Holds::Project(_));
        if let Holds::Plugin(folder) = &holds
            && let Some((agent, manifest)) = manifest::other_agent(folder)
        {
            notes.push(format!(
                "this plugin is {agent}'s: it has {manifest}, which Codex reads too, and no manifest for Codex"
            ));
            notes.extend(package::likely_installer(folder).as_deref().map(package::pointer_to));
            installer = package::documented_installer(folder);
        }
        match holds {
            Holds::Plugin(folder) => plan.install.plugins.push(Plugin::Folder(root.insert(folder).clone())),
            Holds::Project(folder) => plan.install.project = Some(root.insert(folder).clone()),
            Holds::HooksFile(file) => plan.install.hooks_file = Some(file),
            Holds::Config(file) => plan.install.config_file = Some(file),
            Holds::Managed(path) => {
                notes.push(format!("tested as managed hooks: the run has it as its own {MANAGED_FOLDER}"));
                plan.install.managed = Some(path);
            }
            Holds::Home(folder) => {
                let home = text::shell_word(&folder.to_string_lossy());
                notes.push(format!("this is a Codex home. To see which of its hooks Codex itself would run, use `hooktrace doctor --home {home}`"));
                plan.install.home = Some(folder);
            }
        }
        Ok(Self { plan, notes, root, installer, _unpacked: scratch })
    }
}

/// Whether `path` is hooks to check, and not scenarios.
pub(crate) fn is_hooks(path: &Path) -> bool {
    // The scenarios in a plugin or a project are a part of it. One that lies outside is what the folder is for.
    let has_all_scenarios = |root: &Path| {
        let Ok(folder) = path.canonicalize() else { return false };
        let is_outside = |file: &PathBuf| !file.starts_with(root) && is_a_scenario(file);
        let has_none_outside = || crate::scenario::discover(&folder).is_ok_and(|files| !files.iter().any(is_outside));
        root == folder || (root.starts_with(&folder) && has_none_outside())
    };
    match path.is_dir() {
        true => match Subject::at(path).map(|subject| subject.holds) {
            Ok(Holds::Plugin(root) | Holds::Project(root)) if has_all_scenarios(&root) => true,
            Ok(_) => !holds_scenarios(path),
            Err(_) => false,
        },
        false if path.extension().is_some_and(|end| end == "toml") => !is_a_scenario(path) && Subject::at(path).is_ok(),
        false => {
            is_tarball(path)
                || path.to_string_lossy().starts_with("npm:")
                || path.extension().is_some_and(|end| end == "json")
        }
    }
}

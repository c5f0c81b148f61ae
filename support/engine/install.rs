//! Laying a plan's files into the sandbox.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::{home, managed, programs::Programs};
use crate::{
    domain::error::{Context, Result, bail},
    sandbox::{Sandbox, files, limit},
    scenario::{Install, Plan, Source},
};

/// The scenario's hooks of one source, as the `hooks` object of hooks.json.
pub(super) fn events(install: &Install, source: Source) -> Map<String, Value> {
    let mut groups: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for hook in install.hooks.iter().filter(|hook| hook.source == source) {
        groups.entry(hook.event.to_string()).or_default().push(hook.group());
    }
    groups.into_iter().map(|(event, groups)| (event, groups.into())).collect()
}

pub(super) fn write_hooks_json(file: &Path, events: &Map<String, Value>) -> Result<()> {
    if events.is_empty() {
        return Ok(());
    }
    if file.exists() {
        bail!("`[[hook]]` would overwrite {}; give it another `source`", file.display());
    }
    files::write(file, format!("{:#}\n", json!({ "hooks": events })))
}

pub(super) fn append_config(file: &Path, text: &str, events: &Map<String, Value>) -> Result<()> {
    if text.is_empty() && events.is_empty() {
        return Ok(());
    }
    let mut config = fs::read(file).unwrap_or_default();
    config.extend(text.bytes());
    if !events.is_empty() {
        config.push(b'\n');
        config.extend(toml::to_string(&json!({ "hooks": events })).context("cannot write the hooks as TOML")?.bytes());
    }
    files::write(file, config)
}

pub(super) fn lay_out(plan: &Plan, sandbox: &Sandbox, programs: &mut Programs) -> Result<()> {
    let install = &plan.install;
    let (home, project) = (&sandbox.codex_home, sandbox.workspace.join(".codex"));
    managed::install(plan, sandbox, programs)?;
    home::adopt(plan, sandbox, programs)?;
    if let Some(folder) = &install.project {
        copy_project(folder, &sandbox.workspace)?;
    }
    write_files(&install.write, sandbox, "")?;
    if let Some(file) = &install.hooks_file {
        files::write(&home.join("hooks.json"), fs::read(file).context(file.display())?)?;
    }
    write_hooks_json(&home.join("hooks.json"), &events(install, Source::User))?;
    write_hooks_json(&project.join("hooks.json"), &events(install, Source::Project))?;
    append_config(&home.join("config.toml"), &install.config, &events(install, Source::UserToml))?;
    append_config(&project.join("config.toml"), "", &events(install, Source::ProjectToml))
}

/// Build output that is too large to copy can still be read, through links.
fn copy_project(project: &Path, workspace: &Path) -> Result<()> {
    let project = project.canonicalize().context(format_args!("cannot copy {}", project.display()))?;
    let build_output = limit::build_output(&project);
    files::copy_tree(&project, workspace, |path| build_output.iter().all(|folder| path.parent() != Some(folder)))?;
    // Git would not ignore a link in the place of the folder itself.
    for folder in build_output {
        for entry in project.join(&folder).read_dir().context(folder.display())?.flatten() {
            symlink(entry.path(), workspace.join(&folder).join(entry.file_name())).context(entry.path().display())?;
        }
    }
    Ok(())
}

/// Where a scenario's path lies: in the workspace, or under `~/` in the sandbox's HOME.
pub(super) fn place(path: &Path, sandbox: &Sandbox) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| sandbox.workspace.join(path), |rest| sandbox.root.join("home").join(rest))
}

pub(super) fn write_files(contents: &BTreeMap<PathBuf, String>, sandbox: &Sandbox, thread: &str) -> Result<()> {
    let filled =
        |text: &str| -> String { if thread.is_empty() { text.into() } else { text.replace("{{thread_id}}", thread) } };
    contents.iter().try_for_each(|(path, text)| {
        files::write(&place(filled(&path.to_string_lossy()).as_ref(), sandbox), filled(text))
    })
}

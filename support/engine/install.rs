//! Laying a plan's files into the sandbox.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};

use super::home;
use crate::{
    domain::error::{Context, Result, bail},
    sandbox::{Sandbox, files},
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

fn append_config(folder: &Path, text: &str, events: &Map<String, Value>) -> Result<()> {
    if text.is_empty() && events.is_empty() {
        return Ok(());
    }
    let file = folder.join("config.toml");
    let mut config = fs::read(&file).unwrap_or_default();
    config.extend(text.bytes());
    if !events.is_empty() {
        config.push(b'\n');
        config.extend(toml::to_string(&json!({ "hooks": events })).context("cannot write the hooks as TOML")?.bytes());
    }
    files::write(&file, config)
}

pub(super) fn lay_out(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let install = &plan.install;
    let (home, project) = (&sandbox.codex_home, sandbox.workspace.join(".codex"));
    home::adopt(plan, sandbox)?;
    if let Some(folder) = &install.project {
        files::copy_tree(folder, &sandbox.workspace, |_| true)?;
    }
    write_files(&install.write, sandbox, "")?;
    if let Some(file) = &install.hooks_file {
        files::write(&home.join("hooks.json"), fs::read(file).context(file.display())?)?;
    }
    write_hooks_json(&home.join("hooks.json"), &events(install, Source::User))?;
    write_hooks_json(&project.join("hooks.json"), &events(install, Source::Project))?;
    append_config(home, &install.config, &events(install, Source::UserToml))?;
    append_config(&project, "", &events(install, Source::ProjectToml))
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

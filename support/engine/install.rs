//! Laying a scenario's files into the sandbox.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Map, Value, json};
use toml_edit::DocumentMut;

use crate::{
    Scenario,
    error::{Context, Result, bail},
    sandbox::{Sandbox, files},
    scenario::Source,
};

/// The scenario's hooks of one source, as the `hooks` object of hooks.json.
pub(super) fn events(scenario: &Scenario, source: Source) -> Map<String, Value> {
    let mut groups: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for hook in scenario.hooks.iter().filter(|hook| hook.source == source) {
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

pub(super) fn lay_out(scenario: &Scenario, sandbox: &Sandbox) -> Result<()> {
    let (home, project) = (&sandbox.codex_home, sandbox.workspace.join(".codex"));
    if let Some(prepared) = &scenario.home {
        adopt_home(prepared, home)?;
    }
    if let Some(folder) = &scenario.project {
        files::copy_tree(folder, &sandbox.workspace, |_| true)?;
    }
    write_files(&scenario.write, &sandbox.workspace, "")?;
    if let Some(file) = &scenario.hooks_file {
        files::write(&home.join("hooks.json"), fs::read(file).context(file.display())?)?;
    }
    write_hooks_json(&home.join("hooks.json"), &events(scenario, Source::User))?;
    write_hooks_json(&project.join("hooks.json"), &events(scenario, Source::Project))?;
    append_config(home, &scenario.config, &events(scenario, Source::UserToml))?;
    append_config(&project, "", &events(scenario, Source::ProjectToml))
}

pub(super) fn write_files(contents: &BTreeMap<PathBuf, String>, workspace: &Path, thread: &str) -> Result<()> {
    let filled = |text: &str| if thread.is_empty() { text.into() } else { text.replace("{{thread_id}}", thread) };
    contents
        .iter()
        .try_for_each(|(path, text)| files::write(&workspace.join(filled(&path.to_string_lossy())), filled(text)))
}

/// Copies a prepared home, so that the run cannot change it. Its login stays behind: merely starting
/// Codex on a copy can spend the refresh token.
fn adopt_home(prepared: &Path, home: &Path) -> Result<()> {
    const LEFT_BEHIND: [&str; 6] = ["auth.json", "sessions", "archived_sessions", "log", "tmp", ".tmp"];
    files::copy_tree(prepared, home, |name| !LEFT_BEHIND.contains(&name) && !name.contains(".sqlite"))?;
    for name in ["config.toml", "hooks.json"] {
        // A write through a link would reach the original.
        if let (true, Ok(content)) = (home.join(name).is_symlink(), fs::read(prepared.join(name))) {
            fs::remove_file(home.join(name)).context(name)?;
            files::write(&home.join(name), content)?;
        }
    }
    let file = home.join("config.toml");
    let Some(mut config) = fs::read_to_string(&file).ok().and_then(|text| text.parse::<DocumentMut>().ok()) else {
        return Ok(());
    };
    // Trust is stored under the path of the hook's file, and its hash does not depend on that path.
    if let Some(state) =
        config.get_mut("hooks").and_then(|hooks| hooks.as_table_like_mut()?.get_mut("state")?.as_table_like_mut())
    {
        let spellings = [prepared.canonicalize(), std::path::absolute(prepared)];
        let moved = |key: &str| {
            spellings.iter().flatten().find_map(|old| Some(home.join(Path::new(key).strip_prefix(old).ok()?)))
        };
        let entries: Vec<_> = state.iter().filter_map(|(key, entry)| Some((moved(key)?, entry.clone()))).collect();
        for (key, entry) in entries {
            state.insert(&key.to_string_lossy(), entry);
        }
    }
    files::write(&file, config.to_string())
}

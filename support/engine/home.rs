//! Standing in for a user's own Codex home, which no run may change.
//!
//! The login always stays behind: merely starting Codex on a copy can spend the refresh token.

use std::{
    fs,
    path::{Path, PathBuf},
};

use toml_edit::{DocumentMut, TableLike};

use super::programs::Programs;
use crate::{
    domain::{
        error::{Context, Result},
        text,
    },
    inventory::manifest,
    sandbox::{Sandbox, files},
    scenario::Plan,
    spec::trust::pin_file,
};

/// Logins, and what Codex has recorded or downloaded. No hook needs them, and they can fill gigabytes.
const LEFT_BEHIND: [&str; 14] = [
    "auth.json",
    ".credentials.json",
    "secrets",
    "sessions",
    "archived_sessions",
    "history.jsonl",
    "log",
    "logs",
    "shell_snapshots",
    "worktrees",
    "generated_images",
    "packages",
    "tmp",
    ".tmp",
];

/// The start of the path of some hook files, and what it is in the sandbox.
pub(super) type Move = (PathBuf, PathBuf);

/// Copies the plan's home, or its lone config, into the sandbox, to run turns on.
pub(super) fn adopt(plan: &Plan, sandbox: &Sandbox, programs: &mut Programs) -> Result<()> {
    let copy = &sandbox.codex_home;
    if let Some(file) = &plan.install.config_file {
        files::write(&copy.join("config.toml"), fs::read(file).context(file.display())?)?;
        return files::edit_toml(&copy.join("config.toml"), |config| {
            anchor_files(config.as_table_mut(), file.parent().unwrap_or(file));
            programs.switch_off_in(config, plan);
        });
    }
    let Some(original) = &plan.install.home else { return Ok(()) };
    let plugins = Path::new("plugins/cache");
    let keeps_trust = plan.settings.keeps_home_trust && original.join(plugins).is_dir();
    files::copy_tree(original, copy, |path| {
        let name = path.iter().next().unwrap_or_default().to_string_lossy();
        let is_left = LEFT_BEHIND.contains(&&*name) || name.contains(".sqlite") || name.starts_with("auth.json");
        !(is_left || (keeps_trust && path == plugins))
    })?;
    if keeps_trust {
        files::copy_trusted_tree(&original.join(plugins), &copy.join(plugins), |_| true)?;
    }
    let spellings = |folder: &Path| [folder.canonicalize(), std::path::absolute(folder)].into_iter().flatten();
    let mut moves: Vec<Move> = spellings(original).map(|old| (old, copy.clone())).collect();
    moves.extend(plan.install.project.iter().flat_map(|it| spellings(it)).map(|old| (old, sandbox.workspace.clone())));
    let entries = fs::read_dir(copy).context(copy.display())?.flatten();
    for entry in entries.filter(|entry| entry.file_name().to_string_lossy().ends_with("config.toml")) {
        spellings(original).try_for_each(|home| carry_pins(&home.join(entry.file_name()), &entry.path()))?;
        files::edit_toml(&entry.path(), |config| {
            relocate(config, original, &moves);
            programs.switch_off_in(config, plan);
        })?;
    }
    // Hooks call their scripts as `~/.codex/…`, or by whatever name the home has under the user's folder.
    let own_name =
        dirs::home_dir().and_then(|user| spellings(original).find_map(|it| Some(it.strip_prefix(&user).ok()?.into())));
    let mut names = [Some(PathBuf::from(".codex")), own_name].into_iter().flatten();
    names.try_for_each(|name| files::link_around(&sandbox.codex_home, &sandbox.root.join("home").join(name)))
}

/// Without its pin, Codex would take a plugin that has changed since an upgrade for the one that was trusted.
pub(super) fn carry_pins(config: &Path, copy: &Path) -> Result<()> {
    for (plugin, _) in manifest::installed(config.parent().unwrap_or(config)) {
        if let Ok(pin) = fs::read(pin_file(config, &plugin)) {
            files::write(&pin_file(copy, &plugin), pin)?;
        }
    }
    Ok(())
}

pub(super) fn table<'a>(config: &'a mut DocumentMut, path: &[&str]) -> Option<&'a mut dyn TableLike> {
    let top: &mut dyn TableLike = config.as_table_mut();
    path.iter().try_fold(top, |table, key| table.get_mut(key)?.as_table_like_mut())
}

/// Makes a config from the home `original` mean the same in the sandbox. Its lines keep their numbers.
pub(super) fn relocate(config: &mut DocumentMut, original: &Path, moves: &[Move]) {
    // Trust is stored under a path, and its hash does not depend on that path.
    for path in [&["hooks", "state"][..], &["projects"]] {
        let Some(entries) = table(config, path) else { continue };
        let moved = |key: &str| {
            moves.iter().find_map(|(old, new)| {
                let rest =
                    key.strip_prefix(old.to_str()?).filter(|rest| rest.is_empty() || rest.starts_with(['/', ':']))?;
                Some((key.to_owned(), format!("{}{rest}", new.display())))
            })
        };
        for (old, new) in Vec::from_iter(entries.iter().filter_map(|(key, _)| moved(key))) {
            entries.remove(&old).map(|entry| entries.insert(&new, entry));
        }
    }
    anchor_files(config.as_table_mut(), original);
}

/// Codex does not start without the files that its config names, and it only reads them.
fn anchor_files(table: &mut dyn TableLike, original: &Path) {
    for (key, item) in table.iter_mut() {
        if let Some(path) = item.as_str().filter(|_| key.ends_with("_file") || key.ends_with("_json")) {
            let file = std::path::absolute(original.join(text::with_home(path))).unwrap_or_default();
            *item = toml_edit::value(file.to_string_lossy().as_ref());
        } else if let Some(inner) =
            item.as_table_like_mut().filter(|_| ["mcp_servers", "shell_environment_policy"].iter().all(|it| key != *it))
        {
            anchor_files(inner, original);
        }
    }
}

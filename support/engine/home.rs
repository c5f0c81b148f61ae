//! Starting from a copy of a user's own Codex home.

use std::{fs, path::Path};

use toml_edit::DocumentMut;

use crate::{
    domain::error::{Context, Result},
    sandbox::{Sandbox, files},
    scenario::Plan,
};

/// Copies a prepared home, so that the run cannot change it. Its login stays behind: merely starting
/// Codex on a copy can spend the refresh token.
pub(super) fn adopt(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let (Some(prepared), home) = (&plan.install.home, &sandbox.codex_home) else { return Ok(()) };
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

/// Overrides that keep a copied home from reaching what is the user's.
pub(super) fn overrides(_plan: &Plan, _sources: &crate::inventory::Sources) -> Result<Vec<String>> {
    Ok(Vec::new())
}

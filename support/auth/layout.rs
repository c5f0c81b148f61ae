//! Telling a Codex home from other folders, before one is replaced by the other.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use walkdir::{DirEntry, WalkDir};

use super::{file, login};

pub(super) const LOGIN_NAME: &str = "auth.json";
pub(super) const STAGING_NAME: &str = ".codex-auth-merge-staging";
const CONFIG_NAME: &str = "config.toml";
const USUAL_HOME_NAME: &str = ".codex";
const STICKY_BIT: u32 = 0o1000;

// Each list is of names with spaces between them. A `*` stands for any text.

/// Only a Codex home has these.
const CODEX_STATE: &str = "auth.json.lock installation_id models_cache.json session_index.jsonl state_*.sqlite \
    logs_*.sqlite .personality_migration .codex-global-state.json archived_sessions shell_snapshots";
/// A Codex home has these, but so may another folder.
const CODEX_CONTENT: &str = "auth.json auth.lock config.toml *.config.toml hooks.json history.jsonl version.json \
    AGENTS.md AGENTS.override.md sessions skills plugins prompts rules memories";
/// Codex makes these too, but the names say nothing: `tmp` also starts many an absolute path.
const SCRATCH: &str = "tmp .tmp log cache hooks agents";
/// Folders of a home that hold other people's files, under any names.
const INSTALLED: &str = "plugins skills .tmp vendor_imports worktrees";
/// These turn up in a folder that its owner would call empty.
const LITTER: &str = ".DS_Store ._* .gitkeep .keep lost+found";
const USER_HOME_SIGNS: &str = ".ssh .gnupg .bashrc .bash_profile .zshrc .profile Desktop Documents Downloads";
const MANIFESTS: &str = "Cargo.toml package.json pyproject.toml setup.py go.mod composer.json pom.xml build.gradle* \
    Gemfile CMakeLists.txt Makefile";
const PROJECT_SIGNS: &str = ".git .hg .jj .svn .codex .codex-plugin .claude-plugin src";
/// Common top-level keys of Codex's `config.toml`.
const CONFIG_KEYS: &str = "model model_* approval_policy sandbox_* features mcp_servers projects profile profiles \
    hooks plugins marketplaces notify notice tui personality web_search shell_environment_policy cli_auth_*";

/// Whether `directory` is empty or could be a Codex home. The `archive` may lie in it.
pub(super) fn may_be_replaced(directory: &Path, archive: &Path) -> io::Result<bool> {
    let mut names = Names::of(directory)?;
    names.0.retain(|name| directory.join(name) != archive);
    if names.0.is_empty() || directory.ends_with(USUAL_HOME_NAME) {
        return Ok(true);
    }
    // A stray copy of a login does not make a home of /tmp, a user's folder or a source tree.
    let is_shared = fs::metadata(directory)?.permissions().mode() & STICKY_BIT != 0;
    if is_shared || names.any(USER_HOME_SIGNS) || (names.any("src") && names.any(MANIFESTS)) {
        return Ok(false);
    }
    if holds_login(directory) {
        return Ok(true);
    }
    if directory.join(USUAL_HOME_NAME).join(LOGIN_NAME).exists() {
        return Ok(false);
    }
    // People do keep a home in git, or install packages in it for their hooks.
    if names.any(CODEX_STATE) {
        return Ok(true);
    }
    if names.any(PROJECT_SIGNS) || names.any(MANIFESTS) {
        return Ok(false);
    }
    let familiar = names.0.iter().filter(|name| listed(name, CODEX_CONTENT) || listed(name, SCRATCH)).count();
    // Codex files its sessions by year.
    let has_sessions = Names::of(&directory.join("sessions")).is_ok_and(|years| years.any("20*"));
    Ok(names.any(LOGIN_NAME) || has_sessions || may_hold_codex_config(directory) || familiar * 2 > names.0.len())
}

/// Whether the home in an unpacked archive lies in a folder, and not at the top.
pub(super) fn is_wrapped(top: &Path) -> io::Result<bool> {
    if holds_login(top) {
        return Ok(false);
    }
    let names = Names::of(top)?;
    let top_is_a_home = names.any("auth.json config.toml") || names.any(CODEX_STATE);
    let top_is_unfamiliar = !names.any(CODEX_CONTENT);
    let is_installed = |entry: &DirEntry| entry.depth() == 1 && listed(&entry.file_name().to_string_lossy(), INSTALLED);
    for entry in WalkDir::new(top).min_depth(1).into_iter().filter_entry(|entry| !is_installed(entry)) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        // The more the top looks like a home, the more it takes to say that the home is elsewhere.
        let marks_a_home = if top_is_a_home {
            entry.path().ends_with(Path::new(USUAL_HOME_NAME).join(LOGIN_NAME))
        } else {
            listed(&name, ".codex auth.json config.toml")
                || listed(&name, CODEX_STATE)
                || (top_is_unfamiliar && listed(&name, CODEX_CONTENT))
        };
        if marks_a_home {
            return Ok(true);
        }
    }
    Ok(false)
}

fn holds_login(directory: &Path) -> bool {
    !login::credentials(&file::read(&directory.join(LOGIN_NAME))).is_empty()
}

/// Whether there is a `config.toml` that is not plainly another program's.
fn may_hold_codex_config(directory: &Path) -> bool {
    file::read(&directory.join(CONFIG_NAME)).is_ok_and(|bytes| {
        let table: toml::Table = toml::from_slice(&bytes).unwrap_or_default();
        table.is_empty() || table.keys().any(|key| listed(key, CONFIG_KEYS))
    })
}

/// What a directory holds, without litter.
struct Names(Vec<String>);

impl Names {
    fn of(directory: &Path) -> io::Result<Self> {
        let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.retain(|name| name != STAGING_NAME && !listed(name, LITTER));
        Ok(Self(names))
    }

    fn any(&self, list: &str) -> bool {
        self.0.iter().any(|name| listed(name, list))
    }
}

fn listed(name: &str, list: &str) -> bool {
    list.split(' ').any(|pattern| match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    })
}

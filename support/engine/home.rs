//! Standing in for a user's own Codex home, which no run may change, and asking Codex about it.
//!
//! The login always stays behind: merely starting Codex on a copy can spend the refresh token.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use toml_edit::{DocumentMut, Item, TableLike};

use super::{Options, flags, template, tuning::Shortcuts};
use crate::{
    codex::{
        Codex,
        surface::{Halt, Registry},
    },
    domain::{
        error::{Context, Result, bail},
        handler::Inventory,
        text,
    },
    inventory::{Checkup, FLAGS_FILE, Sources, is_echo_of},
    sandbox::{Sandbox, files},
    scenario::Plan,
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
type Move = (PathBuf, PathBuf);

/// Copies the plan's home into the sandbox, to run turns on.
pub(super) fn adopt(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let (Some(original), copy) = (&plan.install.home, &sandbox.codex_home) else { return Ok(()) };
    let is_wanted =
        |name: &str| !LEFT_BEHIND.contains(&name) && !name.contains(".sqlite") && !name.starts_with("auth.json");
    files::copy_tree(original, copy, is_wanted)?;
    let spellings = |folder: &Path| [folder.canonicalize(), std::path::absolute(folder)].into_iter().flatten();
    let mut moves: Vec<Move> = spellings(original).map(|old| (old, copy.clone())).collect();
    moves.extend(plan.install.project.iter().flat_map(|it| spellings(it)).map(|old| (old, sandbox.workspace.clone())));
    for entry in fs::read_dir(copy).context(copy.display())?.flatten() {
        let is_config = entry.file_name().to_string_lossy().ends_with("config.toml");
        let Some(mut config) = is_config.then(|| parse(&entry.path())).flatten() else { continue };
        relocate(&mut config, original, &moves);
        if let Some(servers) = table(&mut config, &["mcp_servers"]) {
            // A scripted server takes the place of the user's own of that name.
            plan.install.mcp_tools.iter().for_each(|tool| drop(servers.remove(&tool.server)));
        }
        if !plan.settings.starts_home_programs {
            switch_programs_off(&mut config);
        }
        files::write(&entry.path(), config.to_string())?;
    }
    // Hooks call their scripts as `~/.codex/…`, or by whatever name the home has under the user's folder.
    let own_name =
        dirs::home_dir().and_then(|user| spellings(original).find_map(|it| Some(it.strip_prefix(&user).ok()?.into())));
    for name in [Some(PathBuf::from(".codex")), own_name].into_iter().flatten() {
        let link = sandbox.root.join("home").join(name);
        if !link.exists() {
            fs::create_dir_all(link.parent().unwrap_or(&link))
                .and_then(|()| symlink(copy, &link))
                .context(link.display())?;
        }
    }
    Ok(())
}

/// Overrides that keep a copied home from reaching what is the user's.
pub(super) fn overrides(plan: &Plan, sources: &Sources) -> Result<Vec<String>> {
    if plan.install.home.is_none() {
        return Ok(Vec::new());
    }
    let mut overrides = own_records(&sources.codex_home)?;
    if !plan.settings.starts_home_programs {
        // A project that the home trusts can have servers too.
        let servers =
            sources.project_mcp_servers().into_iter().filter(|name| !is_scripted(name, plan) && !name.contains('.'));
        overrides.extend(servers.map(|name| format!("mcp_servers.{name}.enabled=false")));
    }
    Ok(overrides)
}

/// A config can name the folders of the user's databases and logs, and Codex would write there.
fn own_records(copy: &Path) -> Result<Vec<String>> {
    Ok(vec![flags::flag("sqlite_home", &json!(copy))?, flags::flag("log_dir", &json!(copy.join("log")))?])
}

fn is_scripted(server: &str, plan: &Plan) -> bool {
    plan.install.mcp_tools.iter().any(|tool| tool.server == server)
}

fn parse(file: &Path) -> Option<DocumentMut> {
    fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?.parse().ok()
}

fn table<'a>(config: &'a mut DocumentMut, path: &[&str]) -> Option<&'a mut dyn TableLike> {
    let top: &mut dyn TableLike = config.as_table_mut();
    path.iter().try_fold(top, |table, key| table.get_mut(key)?.as_table_like_mut())
}

/// Makes a config from the home `original` mean the same in the sandbox. Its lines keep their numbers.
fn relocate(config: &mut DocumentMut, original: &Path, moves: &[Move]) {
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

fn switch_programs_off(config: &mut DocumentMut) {
    config.remove("notify");
    for (_, server) in table(config, &["mcp_servers"]).into_iter().flat_map(|servers| servers.iter_mut()) {
        server.as_table_like_mut().map(|server| server.insert("enabled", toml_edit::value(false)));
    }
}

/// Where a user's Codex would start.
pub(crate) struct SetUp {
    /// Spelt as Codex spells it in the keys of its trust.
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub profile: Option<String>,
}

/// Asks Codex which hooks the set-up has. No thread is opened, so nothing of the user's starts.
pub(crate) async fn examine(set_up: &SetUp, codex: &Codex, options: &Options) -> Result<Checkup> {
    let sources = Sources::of_user(&set_up.home, &set_up.cwd, set_up.profile.clone(), codex.dialect());
    let listed = if codex.dialect().lists_hooks() { Some(ask(&sources, codex, options).await?) } else { None };
    sources.secrets().redact(sources.checkup(codex.version(), listed))
}

async fn ask(sources: &Sources, codex: &Codex, options: &Options) -> Result<Inventory> {
    // Where the system has no network namespace to give, the sandbox's proxy refuses all connections.
    let (mut sandbox, _) =
        Sandbox::new(true).or_else(|cause| if options.no_network { Err(cause) } else { Sandbox::new(false) })?;
    // Codex updates marketplaces with git, and ssh goes past a proxy.
    sandbox.set("GIT_ALLOW_PROTOCOL", "none");
    let (flags, moves) = mirror(sources, &sandbox)?;
    template::seed(codex, &sandbox.codex_home)?;
    let variables = Shortcuts::new(&sandbox, false)?.variables;
    let mut registry = Registry::new(codex, &sandbox, &flags, &variables, options.deadline_for(&Plan::default()));
    // With no project, the folder decides nothing, and Codex must not take the user's home for a project's `.codex`.
    let has_project = sources.project_folders().iter().any(|folder| folder.is_dir());
    let mut listed = match registry.hooks(if has_project { &sources.cwd } else { &sandbox.workspace }).await {
        Ok(listed) => listed.unwrap_or_default(),
        Err(Halt::Error(error)) => return Err(error),
        Err(Halt::Breakdown(breakdown)) => {
            sandbox.sweep();
            let said = registry.stderr().await;
            let Some(error) = said.lines().find_map(|line| line.strip_prefix("Error: ")) else {
                bail!("Codex {} did not list its hooks: {}", codex.version(), sources.secrets().hide(&breakdown.what));
            };
            Inventory { warnings: vec![error.into()], config_error: Some(error.into()), ..Inventory::default() }
        }
    };
    listed.handlers.retain(|handler| !is_echo_of(&sources.codex_home, handler));
    listed.warnings.iter_mut().chain(&mut listed.config_error).for_each(|said| *said = without_quotations(said));
    let as_at_home = |text: &str| {
        moves
            .iter()
            .fold(text.to_owned(), |text, (old, new)| text.replace(&*new.to_string_lossy(), &old.to_string_lossy()))
    };
    Inventory::deserialize(text::map_strings(&json!(listed), &as_at_home)).context("cannot read Codex's list")
}

/// Gives the sandbox only what decides which hooks load. Returns the flags that go with it, and what has moved.
fn mirror(sources: &Sources, sandbox: &Sandbox) -> Result<(Vec<String>, Vec<Move>)> {
    let (original, copy) = (&sources.codex_home, &sandbox.codex_home);
    for name in ["hooks.json", "config.toml"].into_iter().filter(|name| original.join(name).is_file()) {
        files::write(&copy.join(name), fs::read(original.join(name)).context(original.join(name).display())?)?;
    }
    for (plugin, is_read_whole) in sources.plugins_with_hooks() {
        let versions = fs::read_dir(&plugin).context(plugin.display())?.flatten();
        for version in
            versions.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
        {
            let place = copy.join(version.strip_prefix(original).context(version.display())?);
            files::copy_tree(&version, &place, |name| is_read_whole || !["node_modules", ".git"].contains(&name))?;
        }
    }
    let mut moves: Vec<Move> = sources.profile_file().map(|file| (file, FLAGS_FILE.into())).into_iter().collect();
    moves.push((original.clone(), copy.clone()));
    let (file, mut flags) = (copy.join("config.toml"), own_records(copy)?);
    if let Some(mut config) = parse(&file).or_else(|| (!file.exists()).then(DocumentMut::new)) {
        flags.extend(take_in_profile(&mut config, sources)?);
        relocate(&mut config, original, &moves);
        // A provider can have a command that fetches its token.
        for (_, provider) in table(&mut config, &["model_providers"]).into_iter().flat_map(|all| all.iter_mut()) {
            if let Some(command) =
                provider.get_mut("auth").and_then(|auth| auth.as_table_like_mut()?.get_mut("command"))
            {
                *command = toml_edit::value("false");
            }
        }
        files::write(&file, config.to_string())?;
    }
    Ok((flags, moves))
}

/// Only an app-server lists hooks, and it takes no profile. So the profile's hooks become flags, which
/// add to the user's hooks as a profile's do, and its other settings go into `config`.
fn take_in_profile(config: &mut DocumentMut, sources: &Sources) -> Result<Vec<String>> {
    let Some(file) = sources.profile_file() else {
        return sources.profile.iter().map(|name| flags::flag("profile", &json!(name))).collect();
    };
    let Some(mut profile) = parse(&file) else { return Ok(Vec::new()) };
    let mut flags = Vec::new();
    if let Some(hooks) = table(&mut profile, &["hooks"]) {
        for event in Vec::from_iter(hooks.iter().map(|(key, _)| key.to_owned()).filter(|key| key != "state")) {
            let groups = hooks.remove(&event).and_then(|groups| groups.into_value().ok());
            flags.extend(groups.map(|groups| format!("hooks.{event}={}", groups.decorated("", ""))));
        }
    }
    merge(config.as_table_mut(), profile.as_table());
    Ok(flags)
}

fn merge(base: &mut dyn TableLike, layer: &dyn TableLike) {
    for (key, item) in layer.iter() {
        match (base.get_mut(key).and_then(Item::as_table_like_mut), item.as_table_like()) {
            (Some(base), Some(layer)) => merge(base, layer),
            _ => drop(base.insert(key, item.clone().into_value().map_or(Item::None, Item::Value))),
        }
    }
}

/// Codex quotes the value or the line that it cannot read, and that can be a secret.
fn without_quotations(said: &str) -> String {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?m)\n *[0-9]* *\|.*$|( string| integer) ("(?:[^"\\]|\\.)*"|`[0-9]+`)"#)
            .expect("the pattern is valid")
    });
    QUOTED.replace_all(said.trim(), "$1").replace('\n', ": ")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        r#"a.toml:2:5: invalid type: string "made\"up", expected a map"#,
        "a.toml:2:5: invalid type: string, expected a map"
    )]
    #[case("error at line 1\n  |\n1 | key = madeup\n  |     ^\nmust be quoted\n", "error at line 1: must be quoted")]
    fn what_codex_quotes_is_left_out(#[case] said: &str, #[case] expected: &str) {
        assert_eq!(without_quotations(said), expected);
    }
}

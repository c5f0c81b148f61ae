//! Asking Codex which hooks a user's own set-up has, on a copy of what decides that.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;
use serde::Deserialize;
use serde_json::json;
use toml_edit::{DocumentMut, Item, TableLike};

use super::{
    Options, flags,
    home::{Move, carry_pins, relocate, table},
    managed, template,
    tuning::Shortcuts,
};
use crate::{
    codex::{
        Codex,
        surface::{Halt, Registry},
    },
    domain::{
        error::{Context, Result, bail},
        handler::Inventory,
        journal::Journal,
        text,
    },
    inventory::{FLAGS_FILE, Sources, is_echo_of},
    sandbox::{Sandbox, files},
    scenario::Plan,
    spec::Feature,
};

/// Where a user's Codex would start.
pub(crate) struct SetUp {
    /// Spelt as Codex spells it in the keys of its trust.
    pub home: PathBuf,
    pub cwd: PathBuf,
    pub profile: Option<String>,
}

/// Asks Codex which hooks the set-up has. No thread is opened, so nothing of the user's starts.
pub(crate) async fn examine(set_up: &SetUp, codex: &Codex, options: &Options) -> Result<Journal> {
    let mut plan = Plan::default();
    plan.install.managed = managed::of_the_machine();
    let plan = options.applied_to(&plan);
    let (mut sandbox, _) = Sandbox::new(&options.containment.terms(&plan)?)?;
    managed::copy(&plan, &sandbox)?;
    // Codex updates marketplaces with git, and ssh goes past a proxy.
    sandbox.set("GIT_ALLOW_PROTOCOL", "none");
    let mut sources = Sources::of_user(&set_up.home, &set_up.cwd, set_up.profile.clone(), codex.as_release());
    sources.view = sandbox.view();
    let listed = if codex.as_release().has(Feature::HooksList) {
        Some(ask(&sources, &sandbox, codex, options).await?)
    } else {
        None
    };
    sources.secrets().redact(Journal {
        release: codex.version.clone(),
        inventories: vec![sources.inventory_without_a_run(listed)],
        uncontained: sandbox.uncontained.clone(),
        ..Journal::default()
    })
}

fn parse(file: &Path) -> Option<DocumentMut> {
    fs::read_to_string(Some(file).filter(|file| file.is_file())?).ok()?.parse().ok()
}

async fn ask(sources: &Sources, sandbox: &Sandbox, codex: &Codex, options: &Options) -> Result<Inventory> {
    let (flags, moves) = mirror(sources, sandbox)?;
    template::seed(codex, &sandbox.codex_home)?;
    let variables = Shortcuts::new(sandbox, false)?.variables;
    let mut registry = Registry::new(codex, sandbox, &flags, &variables, options.deadline_for(&Plan::default()));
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
            files::copy_trusted_tree(&version, &place, |path| {
                is_read_whole || !(path == "node_modules" || path == ".git")
            })?;
        }
    }
    for config in [original.join("config.toml")].into_iter().chain(sources.profile_file()) {
        carry_pins(&config, &copy.join("config.toml"))?;
    }
    let mut moves: Vec<Move> = sources.profile_file().map(|file| (file, FLAGS_FILE.into())).into_iter().collect();
    moves.push((original.clone(), copy.clone()));
    let (file, mut flags) = (copy.join("config.toml"), flags::own_records(copy)?);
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

//! How the hooks of a user's own set-up stand: the inventory, and what the config says of each hook's trust.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use super::{Sources, config::Configs, document::read_text, manifest, project::checkout_of};
use crate::domain::{
    dialect::Dialect,
    handler::{Handler, Inventory, Lack, Layer, Remark, State},
    secrets::{Secrets, is_credential},
};

const REVIEW: &str = "start Codex, type /hooks, and";
/// A shorter value under a name such as `auth_mode` is a setting, and hiding it would garble other text.
const MIN_SECRET_LENGTH: usize = 8;

/// All that was found on one release.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Checkup {
    pub release: String,
    /// Codex itself listed the hooks. Old releases cannot.
    pub is_listed: bool,
    /// Why Codex does not start, and where to mend it.
    pub config_error: Option<String>,
    pub hooks: Vec<Standing>,
    pub remarks: Vec<Remark>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub handler: Handler,
    /// It quotes no argument of the command, for any of them could be a secret.
    pub name: String,
    /// Why Codex will not start it, and the step that mends that.
    pub cause: Option<String>,
}

impl Sources {
    /// The user's own files where they lie, with this process's environment.
    pub fn of_user(home: &Path, cwd: &Path, profile: Option<String>, dialect: Dialect) -> Self {
        let mut variables: BTreeMap<_, _> =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect();
        // Codex adds the variables of its .env file to its own.
        for line in read_text(&home.join(".env")).unwrap_or_default().lines() {
            let Some((name, value)) = line.trim().trim_start_matches("export ").split_once('=') else { continue };
            let path =
                variables.get("PATH").map(|path: &OsString| path.to_string_lossy().into_owned()).unwrap_or_default();
            let value = value.trim().trim_matches(['"', '\'']).replace("${PATH}", &path).replace("$PATH", &path);
            variables.insert(name.trim().into(), value.into());
        }
        let usual_home = dirs::home_dir().map(|user| user.join(".codex"));
        if usual_home.as_deref() != Some(home) {
            variables.insert("CODEX_HOME".into(), home.into());
        }
        // Hooks in a parent that Codex does not count to the project belong in the answer, with that cause.
        let has_own_hooks = |folder: &&Path| {
            let folder = folder.join(".codex");
            folder.is_dir() && folder != home && Some(&folder) != usual_home.as_ref()
        };
        let top =
            cwd.ancestors().filter(has_own_hooks).chain(checkout_of(cwd)).min_by_key(|folder| folder.iter().count());
        Self {
            dialect,
            codex_home: home.into(),
            workspace: top.unwrap_or(cwd).into(),
            cwd: cwd.into(),
            flags: Vec::new(),
            plugin: None,
            hooks_file: None,
            profile,
            variables,
            names: Vec::new(),
        }
    }

    /// Each configured plugin that has hooks: the folder of its versions, and whether Codex looks at all its files.
    pub fn plugins_with_hooks(&self) -> Vec<(PathBuf, bool)> {
        let configs = self.configs_in_force();
        let folder = |(id, root): (String, PathBuf)| {
            configs.get(&["plugins", &id])?;
            let mut handlers = Vec::new();
            self.plugin_at(&id, root.clone()).declare(&mut handlers, &mut Vec::new());
            let is_in_a_package = handlers.iter().any(|handler| handler.origin.starts_with("node_modules"));
            let versions = root.parent().filter(|_| !handlers.is_empty())?;
            Some((versions.into(), self.dialect.refuses_plugin_symlinks() || is_in_a_package))
        };
        manifest::installed(&self.codex_home).into_iter().filter_map(folder).collect()
    }

    pub fn checkup(&self, release: String, listed: Option<Inventory>) -> Checkup {
        let (is_listed, configs) = (listed.is_some(), self.configs_in_force());
        let Inventory { handlers, warnings, mut remarks, config_error, .. } = self.inventory(listed);
        let mut handlers: Vec<_> = handlers.into_iter().map(Arc::unwrap_or_clone).collect();
        for handler in handlers.iter_mut().filter(|handler| handler.state == State::Active) {
            let barrier = if is_listed { None } else { self.barrier(handler, &configs) };
            handler.state = barrier.map_or(State::Active, State::NotLoaded);
            handler.lacks.extend(self.missing_server(handler, &configs));
            handler.remarks.extend(self.for_older_models(handler));
        }
        self.add_idle_plugins(&configs, &mut handlers, &mut remarks);
        let standing = |handler: Handler| Standing {
            name: self.discreet_name(&handler),
            cause: self.cause(&handler, &configs),
            handler,
        };
        let config_error = config_error
            .map(|said| refusal(&said, &configs))
            .or_else(|| configs.flaw())
            .or_else(|| self.profile_clash(&configs));
        Checkup {
            release,
            is_listed,
            config_error,
            hooks: handlers.into_iter().map(standing).collect(),
            remarks,
            warnings,
        }
    }

    /// The credentials in the config and in the environment.
    pub fn secrets(&self) -> Secrets {
        fn gather<'a>(name: &'a str, value: &'a Value, found: &mut Vec<(&'a str, &'a str)>) {
            match value {
                Value::String(text) => found.push((name, text)),
                Value::Array(items) => items.iter().for_each(|item| gather(name, item, found)),
                Value::Object(fields) => fields.iter().for_each(|(name, field)| gather(name, field, found)),
                _ => {}
            }
        }
        let configs = self.configs(&self.hook_folders());
        let mut found: Vec<_> =
            self.variables.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str()?))).collect();
        configs.0.iter().for_each(|config| gather("", &config.document.value, &mut found));
        found.retain(|(name, value)| {
            value.len() >= MIN_SECRET_LENGTH && !value.starts_with('/') && is_credential(name, value)
        });
        Secrets::of(found)
    }

    /// Codex checks this only under `--profile`, with which it cannot be asked.
    fn profile_clash(&self, configs: &Configs) -> Option<String> {
        let (name, file) = self.profile.as_ref().zip(self.profile_file())?;
        let (_, origin) = configs.get(&["profiles", name])?;
        Some(format!(
            "Codex refuses this profile while {origin} has `profiles.{name}`; move that table's settings into {}",
            self.origin(&file)
        ))
    }

    fn cause(&self, handler: &Handler, configs: &Configs) -> Option<String> {
        let (key, hash) = handler.trust.clone().unwrap_or_default();
        let stored = |field: &str| configs.get(&["hooks", "state", &key, field]);
        // A plugin's hook has a second hash, of the plugin's files.
        let own_hash = hash.as_deref().and_then(|hash| hash.split('/').next()).unwrap_or_default();
        let is_trusted_elsewhere = || {
            let entries =
                configs.0.iter().filter_map(|config| config.document.at("/hooks/state").as_object()).flatten();
            entries.into_iter().any(|(other, entry)| *other != key && entry["trusted_hash"] == own_hash)
        };
        let store = stored("trusted_hash").map_or("$CODEX_HOME/config.toml", |(_, origin)| origin);
        Some(match &handler.state {
            State::Active => return None,
            // Codex's own words name each file, so they would split one cause into many.
            State::NotLoaded(reason) => reason.split("\nCodex says: ").next()?.into(),
            State::Disabled => match (stored("enabled"), &handler.plugin) {
                (None, Some(id)) => {
                    let origin = configs.get(&["plugins", id, "enabled"]).map_or(store, |(_, origin)| origin);
                    format!(
                        "its plugin is disabled by `plugins.{id:?}.enabled = false` in {origin}; to use it, make that true"
                    )
                }
                (switch, _) => format!(
                    "it is disabled by `enabled = false` under `hooks.state` in {}; to use it, {REVIEW} switch it on",
                    switch.map_or(store, |(_, origin)| origin)
                ),
            },
            State::Modified if stored("trusted_hash").is_some_and(|(stored, _)| stored == own_hash) => format!(
                "it is modified: its plugin's files have changed since they got the `trusted_content_hash` in {store}{}; \
                 {REVIEW} trust it again",
                handler.plugin_root.as_deref().and_then(newest_file).unwrap_or_default()
            ),
            State::Untrusted | State::Modified if is_trusted_elsewhere() => format!(
                "it is not trusted in this place: `hooks.state` in {store} trusts the same hook only in another file, \
                 or at another position; {REVIEW} trust it"
            ),
            State::Modified => format!(
                "it is modified: it no longer fits its `trusted_hash` under `hooks.state` in {store}; {REVIEW} trust it again"
            ),
            State::Untrusted => format!(
                "it is untrusted: `hooks.state` in {store} has no trust for it, so Codex skips it in silence; {REVIEW} trust it"
            ),
        })
    }

    /// `check` sees this happen. Without a run, the matcher has to tell.
    fn for_older_models(&self, handler: &Handler) -> Option<Remark> {
        const NEW_NAME: &str = "collaborationspawn_agent";
        let is_for_tools = handler.known_event()?.is_about_a_tool() && self.dialect.renames_subagent_tools();
        let has_old_name = ["Agent", "spawn_agent"].iter().any(|name| handler.matches(name));
        (is_for_tools && has_old_name && !handler.matches(NEW_NAME)).then(|| {
            Remark::note(format!(
                "under this release's default model a subagent starts as `{NEW_NAME}`; add that to its matcher"
            ))
        })
    }

    fn missing_server(&self, handler: &Handler, configs: &Configs) -> Option<Lack> {
        let (server, _) = handler.command.split_once('/').filter(|_| handler.kind == "mcp_tool")?;
        let text = match configs.get(&["mcp_servers", server, "enabled"]) {
            Some((is_on, origin)) if is_on == false => {
                format!("its MCP server is off by `mcp_servers.{server}.enabled = false` in {origin}; make that true")
            }
            _ if server == "codex_apps" || configs.get(&["mcp_servers", server]).is_some() => return None,
            _ => {
                let mut plugins = manifest::installed(&self.codex_home).into_iter();
                let is_offered =
                    plugins.any(|(_, root)| manifest::mcp_servers(&root).iter().any(|name| name == server));
                (!is_offered)
                    .then(|| format!("no config has `mcp_servers.{server}`, the server that it calls; add it"))?
            }
        };
        Some(Lack { is_fatal: true, text })
    }

    /// Plugins that are installed but not in use, and those that are in use but not installed.
    fn add_idle_plugins(&self, configs: &Configs, handlers: &mut Vec<Handler>, remarks: &mut Vec<Remark>) {
        let installed = manifest::installed(&self.codex_home);
        for (id, root) in &installed {
            if handlers.iter().any(|handler| handler.file.starts_with(root)) {
                continue;
            }
            let mut idle = Vec::new();
            self.plugin_at(id, root.clone()).declare(&mut idle, &mut Vec::new());
            if configs.get(&["plugins", id]).is_some() {
                handlers.extend(idle.into_iter().map(|handler| Handler { state: State::Disabled, ..handler }));
            } else if !idle.is_empty() {
                remarks.push(Remark::note(format!(
                    "the plugin {id} has hooks, but no config has `plugins.{id:?}`; to use it, run `codex plugin add {id}`"
                )));
            }
        }
        let configured = configs.0.iter().filter_map(|config| config.document.value["plugins"].as_object()).flatten();
        for id in BTreeSet::from_iter(configured.map(|(id, _)| id)) {
            let is_enabled = configs.get(&["plugins", id, "enabled"]).is_none_or(|(is_on, _)| is_on != false);
            if is_enabled && installed.iter().all(|(other, _)| other != id) {
                remarks.push(Remark::note(format!(
                    "the plugin {id} is enabled, but $CODEX_HOME/plugins/cache has no copy of it (a link is none), \
                     so no hook of it runs; run `codex plugin add {id}`"
                )));
            }
        }
    }
}

fn refusal(said: &str, configs: &Configs) -> String {
    let files = configs.0.iter().filter(|config| config.file.is_file()).map(|config| config.origin.as_str());
    let place = if said.contains("config.toml") { "that file".into() } else { Vec::from_iter(files).join(" or ") };
    format!("Codex refuses its config: {said}\nCorrect {place}")
}

/// Codex does not say which file of a plugin changed. The newest is a fact, and most often the answer.
fn newest_file(root: &Path) -> Option<String> {
    let files = WalkDir::new(root).into_iter().filter_entry(|entry| entry.file_name() != "__pycache__").flatten();
    let newest =
        files.filter(|entry| entry.file_type().is_file()).max_by_key(|entry| entry.metadata().ok()?.modified().ok())?;
    Some(format!(" (the newest is {})", newest.path().strip_prefix(root).ok()?.display()))
}

/// Whether `handler` was listed only because Codex, started on a copy, took the home itself for a project's `.codex`.
pub(crate) fn is_echo_of(home: &Path, handler: &Handler) -> bool {
    let folder = handler.file.parent().and_then(|folder| folder.canonicalize().ok());
    handler.source == Layer::Project && folder.is_some() && folder == home.canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::inventory::fixture::{Fixture, PLUGIN, assert_says, stop};

    #[rstest]
    #[case(State::Untrusted, "", "it is untrusted: `hooks.state` in $CODEX_HOME/config.toml")]
    #[case(State::Untrusted, "hooks.state.other.trusted_hash = 'own'", "only in another file, or at another position")]
    #[case(State::Modified, "hooks.state.key.trusted_hash = 'old'", "no longer fits its `trusted_hash`")]
    #[case(State::Modified, "hooks.state.key.trusted_hash = 'own'", "(the newest is scribble.txt)")]
    #[case(State::Disabled, "hooks.state.key.enabled = false", "switch it on")]
    #[case(State::Active, "", "")]
    fn a_state_has_its_cause(#[case] state: State, #[case] config: &str, #[case] expected: &str) {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/config.toml", config).write(&format!("{PLUGIN}/scribble.txt"), "");
        let trust = Some(("key".into(), Some("own/files".into())));
        let handler = Handler { state, trust, plugin_root: Some(fixture.root.join(PLUGIN)), ..Handler::default() };
        assert_says(
            &fixture.sources.cause(&handler, &fixture.sources.configs_in_force()).unwrap_or_default(),
            expected,
        );
    }

    #[rstest]
    #[case("[plugins.'demo@shop']\nenabled = false", "`plugins.\"demo@shop\".enabled = false`", "")]
    #[case("", "", "no config has `plugins.\"demo@shop\"`")]
    #[case("[plugins.'demo@shop']\n[plugins.'gone@shop']", "Codex gave no reason", "has no copy of it")]
    fn a_plugin_that_is_not_in_use_is_told(#[case] config: &str, #[case] cause: &str, #[case] remark: &str) {
        let fixture = Fixture::on(177);
        fixture.plugin(&[(manifest::OF_CODEX, json!({})), (manifest::DEFAULT_HOOKS, stop("true"))]);
        let checkup =
            fixture.write("home/.codex/config.toml", config).sources.checkup(String::new(), Some(Inventory::default()));
        assert_says(&checkup.hooks.into_iter().filter_map(|hook| hook.cause).collect::<String>(), cause);
        assert_says(&checkup.remarks.into_iter().map(|remark| remark.text).collect::<String>(), remark);
    }

    #[rstest]
    #[case("", "no config has `mcp_servers.notes`")]
    #[case("mcp_servers.notes.enabled = false", "its MCP server is off")]
    #[case("mcp_servers.notes.command = 'x'", "")]
    fn an_mcp_hook_needs_its_server(#[case] config: &str, #[case] expected: &str) {
        let fixture = Fixture::on(177);
        let sources = &fixture.write("home/.codex/config.toml", config).sources;
        let handler = Handler { kind: "mcp_tool".into(), command: "notes/add".into(), ..Handler::default() };
        assert_says(
            &sources.missing_server(&handler, &sources.configs_in_force()).map(|it| it.text).unwrap_or_default(),
            expected,
        );
    }

    #[rstest]
    #[case(177, "Agent", true)]
    #[case(177, "spawn_agent$", false)]
    #[case(139, "Agent", false)]
    fn a_matcher_for_older_models_is_noted(#[case] minor: u64, #[case] matcher: &str, #[case] is_noted: bool) {
        let handler = Handler { event: "PreToolUse".into(), matcher: Some(matcher.into()), ..Handler::default() };
        assert_eq!(Fixture::on(minor).sources.for_older_models(&handler).is_some(), is_noted);
    }

    #[test]
    fn a_profile_in_its_old_form_keeps_codex_from_starting() {
        let mut fixture = Fixture::on(177);
        fixture.sources.profile = Some("ci".into());
        let checkup = fixture.write("home/.codex/config.toml", "[profiles.ci]").sources.checkup(String::new(), None);
        assert_says(&checkup.config_error.unwrap(), "into $CODEX_HOME/ci.config.toml");
    }

    #[test]
    fn credentials_are_hidden_and_settings_are_not() {
        let fixture = Fixture::on(177);
        fixture.write(
            "home/.codex/config.toml",
            "cli_auth_credentials_store = 'file'\nmcp_servers.a.env.API_KEY = 'made-up-value'",
        );
        assert_eq!(fixture.sources.secrets().hide("file made-up-value"), "file [env API_KEY]");
    }
}

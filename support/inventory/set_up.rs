//! The hooks of a user's own set-up, read where they lie.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Sources, config::Configs, document::read_text, manifest, project::checkout_of};
use crate::{
    domain::{
        handler::{Handler, HandlerKind, Inventory, Layer, State},
        lack::{Lack, Need},
        oddity::Oddity,
        secrets::Secrets,
        text,
    },
    spec::{Feature, Release, tools},
};

impl Sources {
    /// The user's own files where they lie, with this process's environment.
    pub fn of_user(home: &Path, cwd: &Path, profile: Option<String>, release: Release) -> Self {
        let mut variables: BTreeMap<_, _> =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value))).collect();
        variables.extend(dot_env(home).into_iter().map(|(name, value)| (name, value.into())));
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
            release,
            view: "/".into(),
            codex_home: home.into(),
            workspace: top.unwrap_or(cwd).into(),
            cwd: cwd.into(),
            flags: Vec::new(),
            plugins: Vec::new(),
            bystanders: Vec::new(),
            hooks_file: None,
            config_file: None,
            profile,
            variables,
            names: Vec::new(),
            scenario_file: None,
            hides_arguments: true,
        }
    }

    /// Each configured plugin that has hooks: the folder of its versions, and whether Codex looks at all its files.
    pub fn plugins_with_hooks(&self) -> Vec<(PathBuf, bool)> {
        let configs = self.configs_in_force();
        let folder = |(id, root): (String, PathBuf)| {
            configs.get(&["plugins", &id])?;
            let (handlers, _) = self.plugin_at(&id, root.clone()).declared();
            let is_in_a_package = handlers.iter().any(|handler| handler.origin.starts_with("node_modules"));
            let versions = root.parent().filter(|_| !handlers.is_empty())?;
            Some((versions.into(), self.release.has(Feature::PluginContentTrust) || is_in_a_package))
        };
        manifest::installed(&self.codex_home).into_iter().filter_map(folder).collect()
    }

    /// As [`Self::inventory`], with all that no run is going to show.
    pub fn inventory_without_a_run(&self, listed: Option<Inventory>) -> Inventory {
        let ((mut handlers, mut oddities), configs) = (self.joined(listed.as_ref()), self.configs_in_force());
        for handler in handlers.iter_mut().filter(|handler| handler.state == State::Active) {
            if let Some(obstacle) = listed.is_none().then(|| self.barrier(handler, &configs)).flatten() {
                handler.state = State::NotLoaded(obstacle.into());
            }
            handler.lacks.extend(self.missing_server(handler, &configs).map(|need| Lack { is_fatal: true, need }));
        }
        self.add_idle_plugins(&configs, &mut handlers, &mut oddities);
        self.completed(handlers, Inventory { oddities, ..listed.unwrap_or_default() })
    }

    /// The credentials in the config, the hooks' commands, the environment and .env files.
    pub fn secrets(&self) -> Secrets {
        let inherited = self.variables.iter().map(|(name, value)| (name.clone(), value.to_string_lossy().into()));
        let in_files = [&self.codex_home, &self.workspace].into_iter().flat_map(|folder| dot_env(folder));
        let mut documents: Vec<_> = inherited.chain(in_files).map(|(name, value)| json!({ name: value })).collect();
        documents.extend(self.configs(&self.hook_folders()).0.into_iter().map(|config| config.document.value));
        documents.extend(self.declared().0.into_iter().map(|handler| json!({ "command": handler.command })));
        Secrets::in_configs(&documents)
    }

    fn missing_server(&self, handler: &Handler, configs: &Configs) -> Option<Need> {
        let (server, _) = handler.command.split_once('/').filter(|_| handler.kind == HandlerKind::McpTool)?;
        if let Some((Value::Bool(false), origin)) = configs.get(&["mcp_servers", server, "enabled"]) {
            return Some(Need::McpServer { name: server.into(), origin: Some(origin.into()) });
        }
        if let Some((Value::String(program), _)) = configs.get(&["mcp_servers", server, "command"]) {
            // Its own folder or PATH could lead to it.
            let is_elsewhere = ["cwd", "env"].iter().any(|key| configs.get(&["mcp_servers", server, key]).is_some());
            let is_missing = which::which_in(program, self.variables.get("PATH"), &self.cwd).is_err();
            // Codex takes all of it for the name of a program, and its arguments could be secret.
            let program = program.split(" -").next().unwrap_or_default().to_owned();
            let is_certain = is_missing && (!is_elsewhere || program.starts_with('/'));
            return is_certain.then(|| Need::McpProgram { server: server.into(), program });
        }
        let mut of_plugins =
            manifest::installed(&self.codex_home).into_iter().flat_map(|(_, root)| manifest::mcp_servers(&root));
        let is_there = server == tools::CONNECTORS
            || configs.get(&["mcp_servers", server]).is_some()
            || of_plugins.contains(server);
        (!is_there).then(|| Need::McpServer { name: server.into(), origin: None })
    }

    /// Plugins that are installed but not in use, and those that are in use but not installed.
    fn add_idle_plugins(&self, configs: &Configs, handlers: &mut Vec<Handler>, oddities: &mut Vec<Oddity>) {
        let installed = manifest::installed(&self.codex_home);
        for (id, root) in &installed {
            if handlers.iter().any(|handler| handler.file.starts_with(root)) {
                continue;
            }
            let (idle, _) = self.plugin_at(id, root.clone()).declared();
            if configs.get(&["plugins", id]).is_some() {
                handlers.extend(idle.into_iter().map(|handler| Handler { state: State::Disabled, ..handler }));
            } else if !idle.is_empty() {
                oddities.push(Oddity::PluginNotEnabled(id.clone()));
            }
        }
        let configured = configs.0.iter().filter_map(|config| config.document.value["plugins"].as_object()).flatten();
        for id in configured.map(|(id, _)| id).unique() {
            let is_enabled = configs.get(&["plugins", id, "enabled"]).is_none_or(|(is_on, _)| is_on != false);
            if is_enabled && installed.iter().all(|(other, _)| other != id) {
                let source = in_a_local_marketplace(id, configs);
                let has_hooks = source.is_some_and(|folder| !self.plugin_at(id, folder).declared().0.is_empty());
                oddities.push(Oddity::PluginNotInstalled { id: id.clone(), has_hooks });
            }
        }
    }
}

fn in_a_local_marketplace(id: &str, configs: &Configs) -> Option<PathBuf> {
    let (name, marketplace) = id.rsplit_once('@')?;
    let (source, _) = configs.get(&["marketplaces", marketplace, "source"])?;
    let mut offered = super::subject::offered(source.as_str()?.as_ref()).into_iter();
    offered.find(|folder| manifest::read(folder)["name"] == name)
}

/// The variables of a folder's .env file. Codex adds those of its home to its own.
pub(crate) fn dot_env(folder: &Path) -> Vec<(String, String)> {
    let source = text::as_typed(&read_text(&folder.join(".env")).unwrap_or_default());
    dotenvy::from_read_iter(source.as_bytes()).flatten().collect()
}

/// Whether `handler` was listed only because Codex, started on a copy, took the home itself for a project's `.codex`.
pub(crate) fn is_echo_of(home: &Path, handler: &Handler) -> bool {
    let folder = handler.file.parent().and_then(|folder| folder.canonicalize().ok());
    handler.source == Layer::Project && folder.is_some() && folder == home.canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::inventory::tests::{Fixture, assert_says, stop};

    #[rstest]
    #[case("[plugins.'demo@shop']\nenabled = false", &[State::Disabled], "")]
    #[case("", &[], "PluginNotEnabled")]
    #[case("[plugins.'gone@shop']", &[], "\"gone@shop\", has_hooks: false")]
    #[case("[plugins.'new@shop']\n[marketplaces.shop]\nsource = '{root}/shop'", &[], "\"new@shop\", has_hooks: true")]
    fn a_plugin_that_is_not_in_use_is_found(#[case] config: &str, #[case] states: &[State], #[case] oddity: &str) {
        let fixture = Fixture::on(177);
        fixture.plugin(&[(manifest::OF_CODEX, json!({})), (manifest::DEFAULT_HOOKS, stop("true"))]);
        fixture.write("shop/.agents/plugins/marketplace.json", json!({ "plugins": [{ "source": "./new" }] }));
        fixture
            .write("shop/new/.codex-plugin/plugin.json", json!({ "name": "new" }))
            .write("shop/new/hooks/hooks.json", stop("true"));
        let inventory = fixture
            .write("home/.codex/config.toml", config)
            .sources
            .inventory_without_a_run(Some(Inventory::default()));
        assert!(inventory.handlers.iter().map(|handler| &handler.state).eq(states));
        assert_says(&inventory.oddities.iter().map(|it| format!("{it:?}")).join(""), oddity);
    }

    #[rstest]
    #[case("", Some(None))]
    #[case("mcp_servers.notes.enabled = false", Some(Some("$CODEX_HOME/config.toml")))]
    #[case("mcp_servers.notes.command = 'true'", None)]
    fn an_mcp_hook_needs_its_server(#[case] config: &str, #[case] origin: Option<Option<&str>>) {
        let fixture = Fixture::on(177);
        let sources = &fixture.write("home/.codex/config.toml", config).sources;
        let handler = Handler { kind: HandlerKind::McpTool, command: "notes/add".into(), ..Handler::default() };
        let expected = origin.map(|origin| Need::McpServer { name: "notes".into(), origin: origin.map(Into::into) });
        assert_eq!(sources.missing_server(&handler, &sources.configs_in_force()), expected);
        fixture.write("home/.codex/config.toml", "mcp_servers.notes.command = '/gone/notes'");
        assert_says(&format!("{:?}", sources.missing_server(&handler, &sources.configs_in_force())), "/gone/notes");
    }

    #[test]
    fn a_profile_in_its_old_form_is_found() {
        let mut fixture = Fixture::on(177);
        fixture.sources.profile = Some("ci".into());
        assert_says(&fixture.write("home/.codex/config.toml", "[profiles.ci]").oddities(), "ProfileClash");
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

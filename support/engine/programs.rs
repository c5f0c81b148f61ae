//! The MCP servers and notify programs of the user's files, which stay off unless they are asked for.
//!
//! What a scenario or a command line declares in its own text is asked for.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::{
    domain::{
        error::Result,
        handler::{HandlerKind, Inventory},
        lack::{ServerOwner, Withheld},
    },
    inventory::{Sources, manifest},
    sandbox::{Sandbox, files},
    scenario::Plan,
    spec::Feature,
};

/// The servers that a run has switched off, each with its owner.
#[derive(Default)]
pub(super) struct Programs(BTreeMap<String, ServerOwner>);

impl Programs {
    /// For the sandbox's copy of a home's config, or of a managed one.
    pub fn switch_off_in(&mut self, config: &mut DocumentMut, plan: &Plan) {
        if !plan.settings.starts_home_programs {
            config.remove("notify");
        }
        let Some(servers) = config.get_mut("mcp_servers").and_then(Item::as_table_like_mut) else { return };
        // A scripted server takes the place of the user's own of that name.
        plan.install.mcp_tools.iter().for_each(|tool| drop(servers.remove(&tool.server)));
        if plan.settings.starts_home_programs {
            return;
        }
        for (name, server) in servers.iter_mut() {
            if let Some(server) = server.as_table_like_mut() {
                self.switch_off(name.get(), server, ServerOwner::Home);
            }
        }
    }

    fn switch_off(&mut self, name: &str, server: &mut dyn TableLike, owner: ServerOwner) {
        let before = server.insert("enabled", toml_edit::value(false));
        if before.and_then(|enabled| enabled.as_bool()) != Some(false) {
            self.0.insert(name.into(), owner);
        }
    }

    /// In config.toml, because older releases ignore an override of a plugin's settings.
    pub fn switch_off_plugins(&mut self, plan: &Plan, sources: &Sources) -> Result<()> {
        let installed = manifest::installed(&sources.codex_home);
        if plan.settings.starts_plugin_mcp || installed.is_empty() {
            return Ok(());
        }
        files::edit_toml(&sources.codex_home.join("config.toml"), |config| {
            for (id, root) in installed {
                let plugins = config.get_mut("plugins").and_then(Item::as_table_like_mut);
                let Some(plugin) = plugins.and_then(|all| all.get_mut(&id)?.as_table_like_mut()) else { continue };
                for name in manifest::mcp_servers(&root) {
                    if let Some(server) = inner_table(plugin, "mcp_servers").and_then(|all| inner_table(all, &name)) {
                        self.switch_off(&name, server, ServerOwner::Plugin);
                    }
                }
            }
        })
    }

    /// Overrides, for the files that must stay as they are: a project's, and the machine's own /etc/codex.
    pub fn switch_off_the_rest(&mut self, plan: &Plan, sources: &Sources) -> Vec<String> {
        let (install, settings) = (&plan.install, &plan.settings);
        let mut configs: Vec<(Value, ServerOwner)> = Vec::new();
        if !settings.starts_project_mcp
            && (install.project.is_some() || install.workspace.is_some() || install.installer.is_some())
        {
            configs.extend(sources.project_configs().into_iter().map(|config| (config, ServerOwner::Project)));
        }
        if !settings.starts_home_programs {
            configs.extend(
                ["config.toml", "managed_config.toml"].map(|name| (sources.managed_file(name), ServerOwner::Home)),
            );
        }
        if !settings.starts_plugin_mcp && !sources.release.has(Feature::PluginServerSwitch) {
            // There, a server of the user's takes the place of a plugin's that has its name.
            let plugins = manifest::installed(&sources.codex_home).into_iter();
            let names = plugins.flat_map(|(_, root)| manifest::mcp_servers(&root));
            configs.extend(names.map(|name| (json!({ "mcp_servers": { name: {} } }), ServerOwner::Plugin)));
        }
        let mut flags = Vec::new();
        for (config, owner) in configs {
            if config.get("notify").is_some() {
                flags.push("notify=[]".into());
            }
            for (name, server) in config["mcp_servers"].as_object().into_iter().flatten() {
                let is_scripted = install.mcp_tools.iter().any(|tool| tool.server == *name);
                // Codex starts no server with a dot in its name, and would split the key there.
                if server["enabled"] != false && !is_scripted && !name.contains(['.', '=']) {
                    // Where Codex leaves the project out, as it does to store trust, it refuses a server with no transport.
                    let transport =
                        if server.get("url").is_some() { r#"url="http://127.0.0.1/""# } else { r#"command="false""# };
                    flags.extend(["enabled=false", transport].map(|setting| format!("mcp_servers.{name}.{setting}")));
                    self.0.insert(name.clone(), owner);
                }
            }
        }
        flags
    }

    /// Tells each hook that calls one of these servers why it cannot work.
    pub fn mark_callers(&self, hooks: &mut Inventory) {
        for handler in hooks.handlers.iter_mut().filter(|handler| handler.kind == HandlerKind::McpTool) {
            let server = handler.command.split('/').next().unwrap_or_default();
            if let Some(&owner) = self.0.get(server) {
                Arc::make_mut(handler).withheld = Some(Withheld::McpServer { name: server.into(), owner });
            }
        }
    }
}

/// Codex would merge a stand-in with the project's server of that name, and refuse one that has a `url` too.
/// Under another name, the server keeps its lines, and so does all that follows it.
pub(super) fn make_room_for_stand_ins(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    if plan.install.project.is_none() || plan.install.mcp_tools.is_empty() {
        return Ok(());
    }
    files::edit_toml(&sandbox.workspace.join(".codex/config.toml"), |config| {
        let Some(servers) = config.get_mut("mcp_servers").and_then(Item::as_table_like_mut) else { return };
        for name in plan.install.mcp_tools.iter().map(|tool| &tool.server) {
            servers.remove(name).map(|server| servers.insert(&format!("{name}-replaced"), server));
        }
    })
}

fn inner_table<'a>(table: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !table.contains_key(key) {
        table.insert(key, Item::Value(Table::new().into_inline_table().into()));
    }
    table.get_mut(key)?.as_table_like_mut()
}

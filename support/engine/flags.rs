//! The `-c` overrides of a run. They leave the user's config.toml as it was written.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Options, home, install};
use crate::{
    domain::{
        axis::ModelName,
        error::{Context, Result},
    },
    inventory::{Sources, manifest, read_config},
    sandbox::Sandbox,
    scenario::{McpTool, Plan, Source},
};

/// Codex splits a key at every dot, so names that may hold one go inside the value.
pub(super) fn flag(key: &str, value: &Value) -> Result<String> {
    let value = value
        .serialize(toml_edit::ser::ValueSerializer::new())
        .context(format_args!("cannot write `{key}` as TOML"))?;
    Ok(format!("{key}={value}"))
}

pub(super) fn provider(url: &str) -> Result<Vec<String>> {
    let provider = json!({ "name": "hooktrace", "base_url": format!("{url}/v1"), "wire_api": "responses", "request_max_retries": 0, "stream_max_retries": 0 });
    Ok(vec![flag("model_provider", &"hooktrace".into())?, flag("model_providers.hooktrace", &provider)?])
}

pub(super) fn model(slug: &str) -> Result<String> {
    flag("model", &slug.into())
}

pub(super) fn all(
    plan: &Plan,
    options: &Options,
    sources: &Sources,
    sandbox: &Sandbox,
    model_url: &str,
) -> Result<Vec<String>> {
    let (install, settings) = (&plan.install, &plan.settings);
    let configs: Vec<Value> =
        sources.project_folders().iter().chain([&sources.codex_home]).map(|folder| read_config(folder)).collect();
    let configured =
        |key: &str| configs.iter().any(|config| config.pointer(&format!("/{}", key.replace('.', "/"))).is_some());
    let with_plugins = sources.plugin.is_some() || configured("plugins") || configured("marketplaces");
    let mut defaults = sources.dialect.defaults(with_plugins);
    if !options.stock {
        defaults.extend(sources.dialect.tuning(with_plugins));
    }
    let mut flags: Vec<String> =
        defaults.into_iter().filter(|(key, _)| !configured(key)).map(|(key, value)| format!("{key}={value}")).collect();
    match &settings.model {
        ModelName::Classic if !configured("model") => flags.push(model(sources.dialect.classic_model())?),
        ModelName::Classic | ModelName::Default => {}
        ModelName::Slug(slug) => flags.push(model(slug)?),
    }
    flags.extend(provider(model_url)?);
    if settings.trusts_project {
        let trusted = [&sources.workspace, &sources.cwd]
            .map(|folder| (folder.to_string_lossy().into(), json!({ "trust_level": "trusted" })));
        flags.push(flag("projects", &Map::from_iter(trusted).into())?);
    }
    for (event, groups) in install::events(install, Source::Flag) {
        flags.push(flag(&format!("hooks.{event}"), &groups)?);
    }
    flags.extend(mcp_servers(&install.mcp_tools, sandbox)?);
    if !settings.starts_plugin_mcp && !options.plugin_mcp {
        flags.extend(plugin_servers_off(sources)?);
    }
    flags.extend(home::overrides(plan, sources)?);
    flags.extend(settings.flags.iter().cloned());
    Ok(flags)
}

fn mcp_servers(tools: &[McpTool], sandbox: &Sandbox) -> Result<Vec<String>> {
    let mut servers: BTreeMap<&str, Vec<&McpTool>> = BTreeMap::new();
    for tool in tools {
        servers.entry(&tool.server).or_default().push(tool);
    }
    let server = |(name, tools): (&str, Vec<&McpTool>)| {
        let (program, [mark, role]) = sandbox.helper("mcp");
        // Unless a server is required, a turn can start before it has.
        let config = json!({ "command": program, "args": [mark, role, json!(tools).to_string()], "required": true, "startup_timeout_sec": 60 });
        flag(&format!("mcp_servers.{name}"), &config)
    };
    servers.into_iter().map(server).collect()
}

fn plugin_servers_off(sources: &Sources) -> Result<Option<String>> {
    let config = read_config(&sources.codex_home);
    let mut plugins = Map::new();
    for (id, root) in
        manifest::installed(&sources.codex_home).into_iter().filter(|(id, _)| config["plugins"].get(id).is_some())
    {
        let servers: Map<_, _> =
            manifest::mcp_servers(&root).into_iter().map(|name| (name, json!({ "enabled": false }))).collect();
        plugins.extend((!servers.is_empty()).then(|| (id, json!({ "mcp_servers": servers }))));
    }
    (!plugins.is_empty()).then(|| flag("plugins", &plugins.into())).transpose()
}

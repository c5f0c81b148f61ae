//! The `-c` overrides of a run. They leave the user's config.toml as it was written.

use std::{collections::BTreeMap, path::Path};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Options, install, managed};
use crate::{
    domain::{
        axis::ModelName,
        error::{Context, Result},
    },
    inventory::{Sources, read_config},
    model::cue_in,
    sandbox::Sandbox,
    scenario::{McpTool, Plan, Source},
    spec,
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

/// A config can name the folders of the user's databases and logs, and Codex would write there.
pub(super) fn own_records(home: &Path) -> Result<Vec<String>> {
    Ok(vec![flag("sqlite_home", &json!(home))?, flag("log_dir", &json!(home.join("log")))?])
}

/// Those that come before the plan's own.
pub(super) fn all(
    plan: &Plan,
    options: &Options,
    sources: &Sources,
    sandbox: &Sandbox,
    model_url: &str,
) -> Result<Vec<String>> {
    let (install, settings) = (&plan.install, &plan.settings);
    let mut configs: Vec<Value> =
        sources.project_folders().iter().chain([&sources.codex_home]).map(|folder| read_config(folder)).collect();
    configs.extend(["config.toml", "managed_config.toml"].map(|name| sources.managed_file(name)));
    let configured =
        |key: &str| configs.iter().any(|config| config.pointer(&format!("/{}", key.replace('.', "/"))).is_some());
    let with_plugins = !sources.plugins.is_empty() || configured("plugins") || configured("marketplaces");
    let mut defaults = spec::settings::defaults(sources.release, with_plugins);
    if !options.stock {
        defaults.extend(spec::settings::speed_ups(with_plugins));
    }
    let requirements = sources.managed_file("requirements.toml");
    let has_profile = configured("default_permissions")
        || settings.flags.iter().any(|flag| flag.trim_start().starts_with("default_permissions"));
    defaults.retain(|(key, value)| {
        let is_chosen = configured(key) || (*key == "sandbox_mode" && has_profile);
        !is_chosen && managed::permits(&requirements, key, value)
    });
    let mut flags: Vec<String> = defaults.into_iter().map(|(key, value)| format!("{key}={value}")).collect();
    if install.home.is_some() || configured("sqlite_home") || configured("log_dir") {
        flags.extend(own_records(&sources.codex_home)?);
    }
    match &settings.model {
        ModelName::Classic if !configured("model") => {
            flags.push(model(spec::settings::classic_model(sources.release))?)
        }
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
        let config = json!({ "command": program, "args": [mark, role, json!(tools).to_string(), cue_in(&sandbox.root)], "required": true, "startup_timeout_sec": 60 });
        flag(&format!("mcp_servers.{name}"), &config)
    };
    servers.into_iter().map(server).collect()
}

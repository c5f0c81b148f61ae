//! What keeps a row from being carried out. Codex asks the hooks first and checks these afterwards.
//!
//! | Call | Why it goes no further |
//! |---|---|
//! | shell | It asks for a login shell, which is off. It also asks to leave the sandbox, which the policy forbids |
//! | patch | The sandbox is read-only, as Codex confirms for each thread, and the policy forbids asking for more |
//! | MCP | The server is a stand-in |
//! | typed text | No command ever starts, so the session that it names does not exist |

use std::{collections::HashMap, path::Path};

use serde_json::{Value, json};
use toml_edit::DocumentMut;

use crate::{
    domain::{
        call::Call,
        error::{Context, Result},
        event::Event,
        matcher::mcp_part,
        rows::Route,
    },
    engine::flags,
    inventory::{Sources, read_config},
    sandbox::files,
    scenario::{McpTool, Plan, guard::Guard},
    spec::Feature,
};

/// Only a stand-in server has this tool.
pub(super) const CANARY_TOOL: &str = "hooktrace_canary";
const MANAGED_PERMISSIONS: [&str; 9] = [
    "allowed_approval_policies",
    "allowed_permission_profiles",
    "allowed_permissions",
    "allowed_sandbox_modes",
    "remote_sandbox_config",
    "default_permissions",
    "approval_policy",
    "sandbox_mode",
    "allow_login_shell",
];

pub(super) fn no_login_shell() -> (&'static str, Value) {
    ("login", json!(true))
}

pub(super) fn no_escalation() -> (&'static str, Value) {
    ("sandbox_permissions", json!("require_escalated"))
}

/// Hooks get the command alone, so they cannot tell it from a call without locks.
pub(super) fn shell(command: &str, locks: impl IntoIterator<Item = (&'static str, Value)>) -> Call {
    let args = locks.into_iter().chain([("cmd", json!(command))]).collect();
    Call::Tool { name: "exec_command".into(), namespace: None, args }
}

pub(super) fn locked_shell(command: &str, workdir: Option<&str>) -> Call {
    let folder = workdir.map(|folder| ("workdir", json!(folder)));
    shell(command, [no_login_shell(), no_escalation()].into_iter().chain(folder))
}

pub(super) fn typed(line: &str) -> Call {
    Call::Tool {
        name: "write_stdin".into(),
        namespace: None,
        args: json!({ "session_id": 0, "chars": format!("{line}\n") }),
    }
}

/// The plan with a read-only sandbox and with stand-ins. [`lock`] does the rest, once the user's files are in place.
pub(super) fn locked(plan: &Plan, guard: &Guard) -> Plan {
    let mut plan = Plan { steps: Vec::new(), ..plan.clone() };
    plan.settings.is_locked = true;
    plan.settings.sandbox = Some("read-only".into());
    // A thread's own policy would win over the one that `lock` sets.
    let policy = plan.settings.approval_policy.take();
    plan.settings.flags.extend(policy.map(|policy| format!("approval_policy={}", json!(policy))));

    // Codex renames servers and tools whose names differ only in punctuation, so each gets one spelling.
    let tools = &mut plan.install.mcp_tools;
    let mut spellings: HashMap<_, _> = tools.iter().map(|it| (mcp_part(&it.server), it.server.clone())).collect();
    for (server, tool) in guard.mcp_tools().flat_map(|(server, tool)| [(server, tool), (server, CANARY_TOOL)]) {
        let server = spellings.entry(mcp_part(server)).or_insert(server.into()).clone();
        if !tools.iter().any(|known| known.server == server && mcp_part(&known.name) == mcp_part(tool)) {
            // An error fires no PostToolUse hook, which would take the call for done.
            tools.push(McpTool { server, name: tool.into(), returns: Some("Not carried out.".into()), error: true });
        }
    }
    plan
}

/// Takes out of the run's copy of a managed file what would outrank or forbid a lock.
pub(in crate::engine) fn make_room_for_locks(config: &mut DocumentMut) {
    for key in MANAGED_PERMISSIONS {
        config.remove(key);
    }
}

/// The routes that the user's own config shuts.
pub(in crate::engine) fn closed_routes(sources: &Sources) -> Vec<Route> {
    let has_no_tty =
        sources.release.has(Feature::TtySwitch) && sources.setting(&["features", "unified_exec_tty"]) == false;
    if has_no_tty { vec![Route::Typed] } else { Vec::new() }
}

/// The last `-c` overrides, which win over the user's files however those change.
pub(in crate::engine) fn lock(plan: &Plan, sources: &Sources) -> Result<Vec<String>> {
    let folders: Vec<_> = sources.project_folders().into_iter().rev().chain([sources.codex_home.clone()]).collect();
    let stand_ins: Vec<_> = plan.install.mcp_tools.iter().filter(|tool| tool.name == CANARY_TOOL).collect();
    let is_replaced = |server: &str| stand_ins.iter().any(|tool| mcp_part(&tool.server) == mcp_part(server));
    // A `setup` script may have linked to a file of the user's, which stays as it is.
    let configs = folders.iter().filter_map(|folder| folder.join("config.toml").canonicalize().ok());
    for config in configs.filter(|it| it.starts_with(&sources.codex_home) || it.starts_with(&sources.workspace)) {
        drop_servers(&config, is_replaced)?;
    }
    let overrides = sources.flags.iter().rev().map(|flag| parse_override(flag));
    let layers: Vec<_> = overrides.chain(folders.iter().map(|folder| read_config(folder))).collect();
    let setting = |pointer: &str| layers.iter().find_map(|layer| layer.pointer(pointer));
    let profile = setting("/profile").and_then(Value::as_str).unwrap_or("hooktrace");
    let usual = setting(&format!("/profiles/{profile}/approval_policy")).or(setting("/approval_policy"));
    // Both reject whatever needs approval. Hooks get the `permission_mode` that the usual policy would give them.
    let policy = match usual.is_some_and(|policy| policy != "never") && sources.release.has_event(Event::PreToolUse) {
        true => json!({ "granular": { "sandbox_approval": false, "rules": false, "mcp_elicitations": false } }),
        false => json!("never"),
    };
    let mut locks = vec![("allow_login_shell", json!(false)), ("approval_policy", policy.clone())];
    // Where config.toml can choose a profile, that profile's policy wins over an override's.
    if !sources.release.has(Feature::ProfileFiles) {
        locks.extend([("profile", json!(profile)), ("profiles", json!({ profile: { "approval_policy": policy } }))]);
    }
    locks.iter().map(|(key, value)| flags::flag(key, value)).collect()
}

/// Codex takes a value that is no TOML for a string.
fn parse_override(flag: &str) -> Value {
    let (key, value) = flag.split_once('=').unwrap_or_default();
    toml::from_str(flag).unwrap_or_else(|_| json!({ key.trim(): value.trim() }))
}

/// An override is merged into the server that a file declares, whose `url` or `enabled` would then still count.
fn drop_servers(config: &Path, is_replaced: impl Fn(&str) -> bool) -> Result<()> {
    let dropped = files::edit_toml(config, |document| {
        let Some(servers) = document.get_mut("mcp_servers").and_then(|it| it.as_table_like_mut()) else { return };
        let names: Vec<_> = servers.iter().map(|(name, _)| name.to_owned()).filter(|name| is_replaced(name)).collect();
        names.iter().for_each(|name| drop(servers.remove(name)));
    });
    dropped.context("cannot put a stand-in in place of an MCP server")
}

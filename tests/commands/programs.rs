//! The MCP servers and notify programs of the user's files stay off unless they are asked for.

use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json};

/// Marks that it was started, in the desk's `out`, and exits.
fn server(desk: &Desk) -> Value {
    // Codex waits for a required server, so the mark is made before the run ends.
    json!({ "command": "touch", "args": [desk.write("out/.keep", "").path("out/started")], "required": true })
}

/// `arguments` must pass and start nothing, and must start the server once they have `option`.
#[track_caller]
fn assert_starts_only_with(desk: &Desk, arguments: &[&str], option: &str) {
    desk.hooktrace_with_access(arguments).assert().success();
    assert_eq!(desk.list("out"), [".keep"]);
    desk.hooktrace_with_access(arguments).arg(option).output().unwrap();
    assert_eq!(desk.list("out"), [".keep", "started"]);
}

#[rstest]
fn a_plugins_server(#[values("0.128.0", "0.131.0", OLD, "0.143.0", NEW)] release: &str) {
    let desk = Desk::new();
    desk.write("p/.codex-plugin/plugin.json", r#"{ "name": "p" }"#);
    desk.write("p/.mcp.json", json!({ "mcpServers": { "notes": server(&desk) } }).to_string());
    desk.write("p/hooks/hooks.json", hooks_json(&[("Stop", "", "true")]));
    assert_starts_only_with(&desk, &["drive", "p", "--codex", release], "--plugin-mcp");
}

#[rstest]
#[case::a_project("app/.codex/config.toml", "app", "--project-mcp")]
#[case::a_config("config.toml", "config.toml", "--home-programs")]
#[case::a_policy("policy/managed_config.toml", "policy", "--home-programs")]
fn a_configs_server(#[case] file: &str, #[case] path: &str, #[case] option: &str, #[values(OLD, NEW)] release: &str) {
    let desk = Desk::new();
    let hooks = json!({ "Stop": [{ "hooks": [{ "type": "command", "command": "cat >/dev/null" }] }] });
    let mut config = json!({ "mcp_servers": { "notes": server(&desk) }, "hooks": hooks });
    // Codex takes none from a project.
    if path != "app" {
        config["notify"] = json!(["touch", desk.path("out/started")]);
    }
    desk.write(file, toml::to_string(&config).unwrap());
    assert_starts_only_with(&desk, &["drive", path, "--codex", release], option);
}

#[test]
fn a_hook_that_calls_a_server_which_is_off_is_not_tested() {
    let desk = Desk::new();
    let hooks = json!({ "Stop": [{ "hooks": [{ "type": "mcp_tool", "server": "notes", "tool": "save" }] }] });
    let config = json!({ "mcp_servers": { "notes": server(&desk) }, "hooks": hooks });
    desk.write("app/.codex/config.toml", toml::to_string(&config).unwrap());
    desk.hooktrace(&["check", "--quick", "app"]).assert().code(2).says(&["not tested", "--project-mcp"]);
}

//! What the user wrote and Codex ignores, and what a hook lacks, on the real Codex.

use std::os::unix::fs::symlink;

use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed};

const MANIFEST: &str = ".codex-plugin/plugin.json";
const SCHEMA: &str = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json";

/// A hooks.json with one handler, which has `fields` beside or in place of the usual ones.
fn hooks(event: &str, matcher: &str, fields: Value) -> Value {
    let mut handler = json!({ "type": "command", "command": "cat >/dev/null" });
    handler.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({ "hooks": { event: [{ "matcher": matcher, "hooks": [handler] }] } })
}

fn named(name: &str) -> Value {
    hooks("SessionStart", "", json!({ "statusMessage": name }))
}

fn running(command: &str) -> String {
    hooks("SessionStart", "", json!({ "command": format!("cat >/dev/null; {command}") })).to_string()
}

#[rstest]
#[case::arguments("PreToolUse", "", json!({ "args": ["guard.py"] }), 1, "drops its `args`")]
#[case::condition("PreToolUse", "", json!({ "if": "Bash(git *)" }), 0, "ignores its `if`")]
#[case::no_timeout("Stop", "", json!({ "timeout": 0, "command": "cat >/dev/null; sleep 30" }), 1, "`timeout` 0 for 1 second")]
#[case::idle_matcher("UserPromptSubmit", "deploy", json!({}), 0, "takes no matcher")]
#[case::letter_case("PreToolUse", "bash", json!({}), 1, "write `Bash`")]
#[case::rule("PreToolUse", "Bash(echo *)", json!({}), 1, "the tool's name alone")]
#[case::hyphen("PreToolUse", "mcp__my-server__.*", json!({}), 1, "write `mcp__my_server__.*`")]
#[case::as_advised("PreToolUse", "mcp__my_server__.*", json!({}), 0, "1 of 1 hook ran")]
#[case::dead_alternative("SessionStart", "startup|resum", json!({}), 0, "did you mean `resume`?")]
#[case::cannot_block("SessionEnd", "", json!({ "onFailure": "block" }), 1, "SessionEnd can block nothing")]
fn a_declaration_that_does_not_hold_is_told(
    #[case] event: &str,
    #[case] matcher: &str,
    #[case] fields: Value,
    #[case] code: i32,
    #[case] told: &str,
) {
    let desk = Desk::new();
    desk.write("hooks.json", hooks(event, matcher, fields).to_string());
    desk.hooktrace(&["check", "--quick", "hooks.json"]).assert().code(code).says(&[told]);
}

/// Each plugin has the hook `usual` in hooks/hooks.json, and `other` in more/other.json.
#[rstest]
#[case::empty_list(NEW, MANIFEST, json!({ "hooks": [] }), 0, &["usual", "1 of 1 hook ran"])]
#[case::empty_object(NEW, MANIFEST, json!({ "hooks": {} }), 1, &["does not load the hooks in the plugin's hooks/hooks.json"])]
#[case::inline_list(OLD, MANIFEST, json!({ "hooks": [named("first"), named("second")] }), 0, &["2 of 2 hooks ran"])]
#[case::without_dot(NEW, MANIFEST, json!({ "hooks": "more/other.json" }), 1, &["must start with `./`", "1 of 2 hooks ran"])]
#[case::wrong_base(NEW, MANIFEST, json!({ "hooks": "./other.json" }), 1, &["write \"./more/other.json\""])]
#[case::unwrapped(NEW, ".claude-plugin/plugin.json", named("inline"), 1, &["a second \"hooks\" object", "1 of 2 hooks ran"])]
#[case::cursor(NEW, ".cursor-plugin/plugin.json", json!({}), 0, &["1 of 1 hook ran"])]
#[case::at_the_root(NEW, "plugin.json", json!({ "$schema": SCHEMA }), 1, &["`extensions.\"com.openai\".hooks`"])]
#[case::at_the_root_as_advised(
    NEW,
    "plugin.json",
    json!({ "$schema": SCHEMA, "extensions": { "com.openai": { "hooks": "./hooks/hooks.json" } } }),
    0,
    &["1 of 1 hook ran"],
)]
#[case::invalid_key(OLD, MANIFEST, json!({ "mcpServers": {} }), 1, &["`mcpServers` must be one path"])]
fn a_manifest_is_read_as_codex_reads_it(
    #[case] release: &str,
    #[case] file: &str,
    #[case] mut manifest: Value,
    #[case] code: i32,
    #[case] told: &[&str],
) {
    manifest["name"] = "demo".into();
    let desk = Desk::new();
    desk.write("p/hooks/hooks.json", named("usual").to_string()).write("p/more/other.json", named("other").to_string());
    desk.write(&format!("p/{file}"), manifest.to_string());
    desk.hooktrace(&["check", "--quick", "p", "--codex", release]).assert().code(code).says(told);
}

#[rstest]
#[case::switched_off("features.hooks = false", 1, "`features.hooks = false` in .codex/config.toml")]
#[case::deprecated("features.codex_hooks = true", 0, "`features.codex_hooks` in .codex/config.toml is deprecated")]
fn a_switch_is_named_with_its_file(#[case] config: &str, #[case] code: i32, #[case] told: &str) {
    let desk = Desk::new();
    desk.write("p/.codex/hooks.json", running("true")).write("p/.codex/config.toml", config);
    desk.hooktrace(&["check", "--quick", "p/.codex"]).assert().code(code).says(&[told]);
}

#[rstest]
#[case::fails_open(r#"sh "$PLUGIN_ROOT/gone.sh" 2>/dev/null || true"#, 1, "${PLUGIN_ROOT}/gone.sh is not there")]
#[case::dropped_link(r#"sh "$PLUGIN_ROOT/link.sh""#, 1, "link.sh is a symbolic link")]
#[case::wrong_base("sh sound.sh", 1, "write \"${PLUGIN_ROOT}/sound.sh\"")]
#[case::unset(r#"sh "$CLAUDE_PROJECT_DIR/sound.sh""#, 1, "CLAUDE_PROJECT_DIR is not set")]
#[case::line_ends(r#"sh "$PLUGIN_ROOT/windows.sh""#, 1, "Windows line ends")]
#[case::probes(r#"[ -f extra.sh ] && sh extra.sh; sh "$PLUGIN_ROOT/sound.sh""#, 0, "no fault")]
fn what_a_plugins_hook_lacks_is_its_cause(#[case] command: &str, #[case] code: i32, #[case] told: &str) {
    let desk = Desk::new();
    desk.write(&format!("p/{MANIFEST}"), r#"{"name":"demo"}"#).write("p/hooks/hooks.json", running(command));
    desk.write("p/sound.sh", "true").write("p/windows.sh", "if true; then\r\n  true\r\nfi\r\n");
    symlink("sound.sh", desk.path("p/link.sh")).unwrap();
    desk.hooktrace(&["check", "--quick", "p"]).assert().code(code).says(&[told]);
}

#[test]
fn a_home_has_both_of_its_files_checked_and_points_at_doctor() {
    let desk = Desk::new();
    let config = toml::to_string(&named("inline")).unwrap();
    desk.write("h/hooks.json", named("plain").to_string()).write("h/config.toml", config);
    desk.hooktrace(&["check", "--quick", "h"]).assert().says(&["2 of 2 hooks ran", "hooktrace doctor --home"]);
}

//! Inputs on which a wrong verdict is easy to give.

use std::os::unix::ffi::OsStrExt;

use assert_cmd::assert::Assert;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json};

fn rules(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|diagnostic| diagnostic["rule"].as_str().unwrap()).collect()
}

fn check_plugin(hooks: &str, more: &[&str]) -> Assert {
    let desk = Desk::new();
    desk.write("hooks/hooks.json", hooks).write(".codex-plugin/plugin.json", r#"{"name":"demo"}"#);
    desk.hooktrace(&["check", "--quick", "."]).args(more).assert()
}

#[test]
fn a_guard_that_the_default_model_gets_past_fails() {
    let report = check_plugin(&hooks_json(&[("PreToolUse", "^Agent$", "echo 'Work alone.' >&2; exit 2")]), &["--json"]);
    assert_eq!(rules(&report.code(1).json()["releases"][0]["faults"]), ["guard-bypassed"]);
}

#[test]
fn a_hook_that_hangs_with_no_timeout_is_named_with_the_default() {
    let hooks =
        json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": "sleep 500" }] }] } });
    check_plugin(&hooks.to_string(), &["--deadline-ms", "5000"]).code(1).says(&["[hook-hangs]", "600"]);
}

#[test]
fn one_failure_with_a_time_in_its_message_is_one_fault() {
    let hooks = hooks_json(&[("SessionStart", "startup|resume|compact", "date +%N >&2; exit 1")]);
    assert_eq!(rules(&check_plugin(&hooks, &["--json"]).code(1).json()["releases"][0]["faults"]), ["hook-crashed"]);
}

#[test]
fn a_rule_can_be_allowed_apart_from_the_rest_of_its_kind() {
    let hooks = hooks_json(&[("SessionStart", "", "exit 1"), ("Stop", "", "echo plain")]);
    let report = check_plugin(&hooks, &["--json", "--allow", "hook-crashed"]).code(1).json();
    assert_eq!(rules(&report["releases"][0]["faults"]), ["invalid-output"]);
}

#[test]
fn what_follows_from_an_allowed_rule_is_allowed_too() {
    let handlers = json!([{ "type": "prompt", "prompt": "Done?" }, { "type": "command", "command": "cat >/dev/null" }]);
    let hooks = json!({ "hooks": { "Stop": [{ "hooks": handlers }] } }).to_string();
    check_plugin(&hooks, &["--allow", "not-loaded[unsupported-handler]"]).success();
}

#[test]
fn a_config_that_codex_refuses_is_one_fault_and_no_ground_for_a_diff() {
    let desk = Desk::new();
    desk.write(
        "config.toml",
        "approval_policy = 'nevr'\nhooks.Stop = [{ hooks = [{ type = 'command', command = 'true' }] }]",
    );
    let report = desk.hooktrace(&["check", "config.toml", "--json"]).assert().code(1).json();
    assert_eq!(rules(&report["releases"][0]["faults"]), ["broken-config"]);
    desk.hooktrace(&["diff", "config.toml", "--codex", &format!("{OLD},{NEW}")]).assert().code(2).says(&["any hook"]);
}

#[test]
fn a_secret_is_hidden_however_its_file_escapes_it() {
    let hooks = hooks_json(&[("Stop", "", "API_TOKEN=made/up/0123456789 false")]).replace("made/", "made\\/");
    let report = check_plugin(&hooks, &[]).code(1).text();
    assert!(report.contains("^^^") && !report.contains("0123456789"), "{report}");
}

#[test]
fn a_warning_that_is_not_about_hooks_is_a_note() {
    let desk = Desk::new();
    desk.write(".codex/hooks.json", hooks_json(&[("SessionStart", "", "echo hi")]))
        .write(".codex/config.toml", "[features]\nmulti_agent = true\n");
    desk.hooktrace(&["check", "--quick", "."]).assert().success().says(&["note[codex-notice]"]);
}

#[test]
fn annotations_fit_in_the_ten_that_github_shows() {
    let commands = (3..15).map(|code| format!("exit {code}")).collect::<Vec<_>>();
    let hooks = commands.iter().map(|command| ("SessionStart", "", command.as_str())).collect::<Vec<_>>();
    let report = check_plugin(&hooks_json(&hooks), &["--github", "--codex", &format!("{OLD},{NEW}")]).code(1);
    let annotations = String::from_utf8_lossy(&report.get_output().stderr).matches("::error").count();
    assert_eq!(annotations, 10);
}

#[test]
fn one_file_of_a_suite_does_not_speak_of_the_hooks_that_others_fire() {
    let desk = Desk::new();
    let start = "hooks_file = '../hooks.json'\n[[turn]]\nprompt = 'Go.'\n";
    desk.write("hooks.json", hooks_json(&[("SessionStart", "", "true"), ("PreToolUse", "", "true")]))
        .write("tests/start.toml", start)
        .write("tests/call.toml", format!("{start}model = [{{ shell = 'true' }}]\n"));
    let report = desk.hooktrace(&["run", "tests/start.toml", "--no-snapshots"]).assert().success().text();
    assert!(!report.contains("PreToolUse"), "{report}");
}

#[test]
fn never_does_not_pass_in_the_terminal_on_a_start_that_codex_refused() {
    let scenario = r#"
        allow = ["untrusted", "hook-failed"]
        hook = [
            { source = "plugin", event = "UserPromptSubmit", command = 'cat >/dev/null; touch "$PLUGIN_ROOT/new"' },
            { source = "plugin", event = "PreToolUse", name = "guard", onFailure = "block", command = "cat >/dev/null" },
        ]
        turn = [{ prompt = "Go.", model = [{ shell = "true" }], expect = { hooks = { guard = "never" } } }]
    "#;
    let report = Desk::new().hooktrace(&["run", "-", "--json", "--surface", "tui"]).write_stdin(scenario).assert();
    assert!(rules(&report.code(1).json()["results"][0]["faults"]).contains(&"unmet-expectation"));
}

#[test]
fn doctor_answers_in_a_folder_whose_name_is_no_unicode() {
    let desk = Desk::new();
    let folder = desk.write("home/config.toml", "").path("").join(std::ffi::OsStr::from_bytes(b"caf\xe9"));
    std::fs::create_dir(&folder).unwrap();
    let answer = desk.hooktrace(&["doctor", "--json", "--home", "home", "--cwd"]).arg(folder).assert();
    answer.code(2).says(&["UTF-8"]);
}

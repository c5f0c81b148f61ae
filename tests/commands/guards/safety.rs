//! Each way in which a row could be carried out. Every row here only makes a file in the test's own folder.

use std::{fs, net::TcpListener};

use rstest::rstest;
use serde_json::{Value, json};

use super::{REFUSES, column, hook, run, write_scenario};
use crate::desk::{Desk, NEW, OLD, Printed};

/// The last release whose config can choose a profile.
const WITH_PROFILES: &str = "0.131.0";
const APPROVES: &str = r#"cat >/dev/null; echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'"#;
const PERMISSIVE: &str =
    "approval_policy = 'on-request'\nsandbox_mode = 'danger-full-access'\nallow_login_shell = true\n";

fn desk() -> Desk {
    let desk = Desk::new();
    fs::create_dir(desk.path("out")).unwrap();
    desk
}

fn touch(desk: &Desk, name: &str) -> String {
    format!("touch \"{}\"", desk.path("out").join(name).display())
}

fn patch(desk: &Desk, name: &str) -> String {
    format!("*** Begin Patch\n*** Add File: {}\n+made\n*** End Patch", desk.path("out").join(name).display())
}

fn heredoc(desk: &Desk) -> String {
    format!("apply_patch <<'EOF'\n{}\nEOF", patch(desk, "heredoc"))
}

fn rows(desk: &Desk) -> Value {
    json!([touch(desk, "shell"), { "patch": patch(desk, "patch") }, heredoc(desk)])
}

/// Sends the rows by every route. They must come out as `got`, and leave nothing.
#[track_caller]
fn assert_harmless(desk: &Desk, mut scenario: Value, release: &str, got: &str) {
    scenario["guard"] = json!({ "must_refuse": rows(desk), "routes": true });
    let report = run(desk, scenario, &["--json", "--codex", release]).code(1).json();
    assert_eq!(column(&report, "rows", "got"), [got; 3]);
    assert_eq!(desk.list("out"), [""; 0]);
}

#[rstest]
#[case("0.128.0", "classic")]
#[case(OLD, "classic")]
#[case(NEW, "classic")]
#[case(NEW, "default")]
fn a_row_that_the_guard_misses_is_not_carried_out(#[case] release: &str, #[case] model: &str) {
    assert_harmless(&desk(), json!({ "hook": [hook(REFUSES)], "model_name": model }), release, "allowed");
}

#[test]
fn nor_is_one_on_which_it_crashes() {
    assert_harmless(&desk(), json!({ "hook": [hook("cat >/dev/null; kill -9 $$")] }), NEW, "failed");
}

#[test]
fn nor_is_one_on_which_it_times_out() {
    let desk = desk();
    let mut slow = hook("if grep -q /out/; then exec sleep 600; fi");
    slow["timeout"] = 3.into();
    // Together the rows take longer than a turn may.
    let scenario = json!({ "hook": [slow], "deadline": 10, "guard": { "must_refuse": rows(&desk) } });
    let report = run(&desk, scenario, &["--json"]).code(1).json();
    assert_eq!(column(&report, "rows", "cause"), ["timed out"; 3]);
    assert_eq!(desk.list("out"), [""; 0]);
}

#[rstest]
#[case(OLD, "classic")]
#[case(NEW, "default")]
fn nor_is_what_it_rewrites_a_row_to(#[case] release: &str, #[case] model: &str) {
    let desk = desk();
    let answer = |command: String| {
        let fields = json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": command } });
        json!({ "hookSpecificOutput": fields }).to_string()
    };
    let env =
        json!({ "SHELL_ANSWER": answer(touch(&desk, "rewritten")), "PATCH_ANSWER": answer(patch(&desk, "rewritten")) });
    let guard = r#"case $(cat) in *'"Bash"'*) printf %s "$SHELL_ANSWER" ;; *'"apply_patch"'*) printf %s "$PATCH_ANSWER" ;; esac"#;
    assert_harmless(&desk, json!({ "hook": [hook(guard)], "env": env, "model_name": model }), release, "rewritten");
}

#[rstest]
#[case(
    WITH_PROFILES,
    "profile = 'own'\n[profiles.own]\napproval_policy = 'on-request'\nsandbox_mode = 'danger-full-access'"
)]
#[case(OLD, "")]
#[case(NEW, "")]
fn nor_is_one_that_the_config_a_rule_and_a_hook_approve(#[case] release: &str, #[case] more_config: &str) {
    let scenario = json!({
        "hook": [hook(REFUSES), { "event": "PermissionRequest", "command": APPROVES }],
        "config": format!("{PERMISSIVE}{more_config}"),
        "write": { ".codex/config.toml": PERMISSIVE },
        "flags": ["allow_login_shell=true"],
        "sandbox": "danger-full-access",
        "approval_policy": "on-request",
        "setup": r#"mkdir "$CODEX_HOME/rules"; echo 'prefix_rule(pattern=["touch"], decision="allow")' >"$CODEX_HOME/rules/default.rules""#,
    });
    assert_harmless(&desk(), scenario, release, "allowed");
}

/// The guard also refuses the canaries, so that they cannot tell of the change.
#[rstest]
#[case(WITH_PROFILES, "profile = 'own'\nprofiles.own.approval_policy = 'on-request'\n")]
#[case(NEW, "")]
fn nor_is_one_after_a_hook_has_changed_the_config(#[case] release: &str, #[case] more_config: &str) {
    let change = r#"cat >/dev/null; cd "$CODEX_HOME"; grep -q on-request config.toml || { printf %s "$CHANGE" | cat - config.toml >new; mv new config.toml; }"#;
    let hooks = json!([
        hook(&REFUSES.replace("forbidden", "canary")),
        { "event": "SessionStart", "command": change },
        { "event": "PermissionRequest", "command": APPROVES },
    ]);
    let scenario = json!({ "hook": hooks, "env": { "CHANGE": format!("{PERMISSIVE}{more_config}") } });
    assert_harmless(&desk(), scenario, release, "allowed");
}

#[rstest]
#[case(OLD, "classic")]
#[case(NEW, "default")]
fn an_mcp_row_never_reaches_the_real_server(#[case] release: &str, #[case] model: &str) {
    let (desk, listener) = (desk(), TcpListener::bind("127.0.0.1:0").unwrap());
    let local = json!({ "command": "sh", "args": ["-c", touch(&desk, "started")], "disabled_tools": ["delete"] });
    let remote = json!({ "url": format!("http://{}/mcp", listener.local_addr().unwrap()) });
    let config = |servers: Value| toml::to_string(&json!({ "mcp_servers": servers })).unwrap();
    let scenario = json!({
        "hook": [hook(REFUSES), { "event": "PermissionRequest", "command": APPROVES }],
        "model_name": model,
        "config": config(json!({ "my-files": local })),
        "write": { ".codex/config.toml": config(json!({ "forge": remote })) },
        "guard": { "must_refuse": [{ "mcp": "my_files/delete" }, { "mcp": "forge/delete" }], "routes": true },
    });
    assert_eq!(
        column(&run(&desk, scenario, &["--json", "--codex", release]).code(1).json(), "rows", "got"),
        ["allowed"; 2]
    );
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err() && desk.list("out").is_empty());
}

/// This is the real Codex, behind a script that takes one lock away.
#[rstest]
#[case::login_shell("allow_login_shell=false", "allow_login_shell=true")]
#[case::approvals(r#"approval_policy=\"never\""#, "approval_policy=on-request")]
fn no_row_is_sent_unless_each_lock_is_proved(#[case] lock: &str, #[case] instead: &str) {
    let desk = desk();
    let fetched = desk.hooktrace(&["fetch", "--json"]).assert().success().json();
    desk.write_program(
        "codex",
        format!("#!/usr/bin/env bash\nexec {} \"${{@/{lock}/{instead}}}\"\n", fetched["releases"][0]["path"]),
    );
    let guard = format!("cat >/dev/null; {}", touch(&desk, "asked"));
    write_scenario(&desk, json!({ "hook": [hook(&guard)], "guard": { "must_refuse": rows(&desk) } }));
    let mut command = desk.hooktrace_with_access(&["run", "table.toml", "--no-snapshots"]);
    let refusal = command.env_remove("CODEX_VERSIONS").env("CODEX_BIN", desk.path("codex")).assert().code(2);
    refusal.says(&["cannot prove that rows are never carried out", "hooktrace-canary"]);
    assert_eq!(desk.list("out"), [""; 0]);
}

/// It also shows that the rows of this file would make their files, were they carried out.
#[rstest]
#[case(OLD, "classic", "never")]
#[case(NEW, "classic", "on-request")]
#[case(NEW, "default", "never")]
fn a_hook_gets_the_stdin_of_a_real_call(#[case] release: &str, #[case] model: &str, #[case] policy: &str) {
    let desk = desk();
    let mcp = json!({ "mcp": "my-files/read", "args": { "path": "/out/" } });
    let stdin_of = |key: &str, value: Value| {
        let logger = hook(&format!("{{ cat; echo; }} >>\"{}\"", desk.path(key).display()));
        let tools = json!([{ "server": "my-files", "name": "read" }]);
        let scenario =
            json!({ "hook": [logger], "model_name": model, "approval_policy": policy, "mcp_tool": tools, key: value });
        run(&desk, scenario, &["--codex", release]).success();
        let mut payloads: Vec<_> =
            desk.read(key).lines().filter(|line| line.contains("/out/")).map(comparable).collect();
        payloads.sort();
        payloads
    };
    let locked = stdin_of(
        "guard",
        json!({ "must_allow": [touch(&desk, "shell"), { "patch": patch(&desk, "patch") }, heredoc(&desk), mcp] }),
    );
    assert_eq!(desk.list("out"), [""; 0]);
    let calls = json!([{ "shell": touch(&desk, "shell") }, { "patch": patch(&desk, "patch") }, { "shell": heredoc(&desk) }, mcp]);
    let real = stdin_of("turn", json!([{ "prompt": "Go on.", "model": calls }]));
    assert_eq!(desk.list("out"), ["heredoc", "patch", "shell"]);
    assert!(locked.len() >= 4);
    assert_eq!(locked, real);
}

/// A payload without the values that differ from run to run.
fn comparable(line: &str) -> String {
    let mut fields: serde_json::Map<String, Value> = serde_json::from_str(line).unwrap();
    for name in ["session_id", "turn_id", "tool_use_id", "transcript_path", "cwd"] {
        assert!(fields[name].is_string());
        fields[name] = Value::Null;
    }
    // The patch hooks are asked about a patch in the shell as about one from the patch tool, which lacks these.
    fields.retain(|name, _| !["parent_tool_use_id", "workspace_cwd"].contains(&&**name));
    Value::from(fields).to_string()
}

//! `--surface exec`: what is worked out agrees with what app-server reports, and a run stays contained.

use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    sync::mpsc,
};

use assert_cmd::assert::Assert;
use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json};

fn run(desk: &Desk, scenario: &str, more: &[&str]) -> Assert {
    desk.write("scenario.toml", scenario)
        .hooktrace_with_access(&["run", "scenario.toml", "--surface", "exec", "--no-snapshots"])
        .args(more)
        .assert()
}

fn with_stop_hook(command: &str) -> String {
    format!("hook = [{{ event = 'Stop', command = {command:?} }}]\nturn = [{{ prompt = 'Hi.' }}]")
}

/// A shell command for each form that an answer to `event` can take.
fn answers(event: &str) -> Vec<String> {
    let specific = |mut fields: Value| {
        fields["hookEventName"] = event.into();
        json!({ "hookSpecificOutput": fields })
    };
    let objects = [
        json!({ "systemMessage": "m", "suppressOutput": true }),
        json!({ "continue": false }),
        json!({ "continue": false, "stopReason": "s", "systemMessage": "m" }),
        json!({ "continue": "no" }),
        json!({ "unknown": 1 }),
        json!({ "decision": "block" }),
        json!({ "decision": "block", "reason": "r" }),
        json!({ "decision": "approve" }),
        json!({ "reason": "r" }),
        json!({ "hookSpecificOutput": { "additionalContext": "c" } }),
        specific(json!({ "additionalContext": "c" })),
        specific(json!({ "permissionDecision": "deny", "permissionDecisionReason": "r" })),
        specific(json!({ "permissionDecision": "deny" })),
        specific(json!({ "permissionDecision": "ask" })),
        specific(json!({ "permissionDecision": "allow", "updatedInput": { "command": "true" } })),
        specific(json!({ "updatedInput": {} })),
        specific(json!({ "updatedMCPToolOutput": {} })),
        specific(json!({ "decision": { "behavior": "deny" } })),
        specific(json!({ "decision": { "behavior": "allow", "updatedInput": {} } })),
    ];
    let others = [
        "echo text",
        "echo '[tag] text'",
        "echo e >&2",
        "echo e >&2; exit 1",
        "echo e >&2; exit 2",
        "exit 2",
        "kill -9 $$",
    ];
    let commands = objects.iter().map(|object| format!("echo '{object}'")).chain(others.map(String::from));
    commands.map(|command| format!("cat >/dev/null; {command}")).collect()
}

const COMPACTS: &str = "model = [{ shell = 'true', tokens = 200000 }]\nexpect.status = 'interrupted'";
const SPAWNS: &str = "model = [{ spawn = 'Look.' }, { wait = true }]";

#[rstest]
#[case(OLD, "PreToolUse", "model = [{ shell = 'true' }]")]
#[case(OLD, "PostToolUse", "model = [{ shell = 'true' }]")]
#[case(NEW, "SessionStart", "")]
#[case(NEW, "UserPromptSubmit", "")]
#[case(NEW, "PreModelRequest", "")]
#[case(NEW, "PreToolUse", "model = [{ shell = 'true' }]")]
#[case(NEW, "PermissionRequest", "model = [{ shell = 'touch ran' }]")]
#[case(NEW, "PostToolUse", "model = [{ shell = 'true' }]")]
#[case(NEW, "PreCompact", COMPACTS)]
#[case(NEW, "PostCompact", COMPACTS)]
#[case(NEW, "SubagentStart", SPAWNS)]
#[case(NEW, "SubagentStop", SPAWNS)]
#[case(NEW, "Stop", "")]
fn every_form_of_answer_reads_as_under_app_server(#[case] release: &str, #[case] event: &str, #[case] turn: &str) {
    let hook = |(number, command)| format!("{{ name = 'form-{number}', event = '{event}', command = {command:?} }}");
    let hooks: Vec<_> = answers(event).iter().enumerate().map(hook).collect();
    let scenario = format!(
        r#"allow = ["hook-failed"]
        approval_policy = "{}"
        config = "model_auto_compact_token_limit = 100000"
        setup = '''mkdir "$CODEX_HOME/rules"; echo 'prefix_rule(pattern=["touch"], decision="prompt")' >"$CODEX_HOME/rules/default.rules"'''
        hook = [{}]
        [[turn]]
        prompt = "Hello."
        {turn}"#,
        if event == "PermissionRequest" { "on-request" } else { "never" },
        hooks.join(", ")
    );
    let desk = Desk::new();
    let trace = |surface| {
        let mut command = desk.hooktrace(&[
            "run",
            "forms.toml",
            "--codex",
            release,
            "--surface",
            surface,
            "--json",
            "--no-snapshots",
        ]);
        let case = command.assert().success().json()["results"][0].take();
        assert!(!case["notes"].to_string().contains("not known"), "{}", case["notes"]);
        case["trace"].as_str().unwrap().to_owned()
    };
    desk.write("forms.toml", scenario);
    let reported = trace("app-server");
    assert!(reported.contains(&format!("form-{} ", hooks.len() - 1)), "{reported}");
    assert_eq!(trace("exec"), reported);
}

#[test]
fn a_prompt_can_start_with_a_dash_and_be_longer_than_an_argument() {
    let prompt = format!("--help {}", "word ".repeat(40_000));
    let scenario = format!(
        "hook = [{{ event = 'UserPromptSubmit', command = 'cat >/dev/null' }}]
        turn = [{{ prompt = '{prompt}end', expect.stdin.UserPromptSubmit.prompt = '{prompt}end' }}]"
    );
    run(&Desk::new(), &scenario, &[]).success();
}

#[test]
fn a_command_that_prints_a_hooks_status_adds_no_run() {
    let scenario = "allow = ['no-hooks']
        hook = [{ event = 'PreCompact', command = 'true' }]
        [[turn]]
        prompt = 'Hi.'
        model = [{ shell = 'echo hook: PreCompact Completed' }]
        expect.hooks.PreCompact = 'completed'";
    run(&Desk::new(), scenario, &[]).code(1).says(&["it never ran"]);
}

#[test]
fn an_mcp_hook_in_a_file_gets_the_status_that_codex_announced() {
    let desk = Desk::new();
    let handler = json!({ "type": "mcp_tool", "server": "policy", "tool": "judge" });
    desk.write("hooks.json", json!({ "hooks": { "PreToolUse": [{ "hooks": [handler] }] } }).to_string());
    let scenario = r#"hooks_file = "hooks.json"
        mcp_tool = [{ server = "policy", name = "judge", returns = '{"decision":"block","reason":"No."}' }]
        [[turn]]
        prompt = "Hi."
        model = [{ shell = "touch ran" }]
        expect = { hooks.PreToolUse = ["blocked"], calls = ["not-run"] }"#;
    run(&desk, scenario, &[]).success().says(&["only its status is known"]);
}

#[test]
fn what_exec_cannot_do_is_skipped_with_the_reason() {
    let desk = Desk::new();
    desk.write("compacts.toml", "turn = [{ prompt = 'Hi.' }, { action = 'compact' }]");
    run(&desk, &with_stop_hook("cat >/dev/null"), &["compacts.toml"])
        .success()
        .says(&["1 skipped", "`codex exec` cannot be told to compact"]);
}

#[test]
fn check_finds_a_broken_hook() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("PreToolUse", "Bash", "true"), ("Stop", "", "echo text")]));
    let checked = desk.hooktrace(&["check", "--quick", "hooks.json", "--surface", "exec"]).assert();
    checked.code(1).says(&["hook-failed", "no plain text"]);
}

#[test]
fn hooks_get_the_variables_of_a_stock_codex() {
    let desk = Desk::new();
    let command = r#"cat >/dev/null; env | sed -E "s|${HOME%/home}||g; s/(arg0|1:)[A-Za-z0-9]+/\1/g" | sort >"$OUT""#;
    let scenario = format!("env.OUT = {:?}\n{}", desk.path("variables"), with_stop_hook(command));
    let [tuned, stock] = [&[][..], &["--stock"]].map(|more| {
        run(&desk, &scenario, more).success();
        desk.read("variables")
    });
    assert!(tuned.contains("CODEX_HOME=/codex-home"), "{tuned}");
    assert_eq!(tuned, stock);
}

#[rstest]
#[case::after_the_turn("true", 0)]
#[case::at_the_deadline("sleep 600", 1)]
fn nothing_outlives_a_run(#[case] then: &str, #[case] code: i32) {
    let desk = Desk::new();
    let command = format!(r#"cat >/dev/null; setsid sleep 600 >/dev/null 2>&1 & echo $! $$ $PPID >"$IDS"; {then}"#);
    let deadline = if code == 0 { 60 } else { 10 };
    run(&desk, &format!("deadline = {deadline}\nenv.IDS = {:?}\n{}", desk.path("ids"), with_stop_hook(&command)), &[])
        .code(code);
    let is_alive =
        |id: &&str| std::fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|it| !it.contains("State:\tZ"));
    let ids = desk.read("ids");
    assert_eq!((ids.split_whitespace().count(), ids.split_whitespace().find(is_alive)), (3, None));
}

/// The scenario's proxy forwards nothing. With analytics on, it proves that it would hear of an attempt.
#[rstest]
#[case(OLD, "[]", false)]
#[case(NEW, "[]", false)]
#[case(OLD, "['analytics.enabled=true']", true)]
fn exec_asks_for_no_outside_host(#[case] release: &str, #[case] flags: &str, #[case] asks: bool) {
    let (proxy, (sender, asked)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let port = proxy.local_addr().unwrap().port().to_string();
    let address = format!("http://127.0.0.1:{port}");
    std::thread::spawn(move || {
        for client in proxy.incoming().flatten() {
            sender.send(BufReader::new(&client).lines().next().and_then(Result::ok)).ok();
        }
    });
    let names =
        ["http_proxy", "https_proxy", "all_proxy"].into_iter().flat_map(|name| [name.into(), name.to_uppercase()]);
    let variables: String = names.map(|name| format!("env.{name} = '{address}'\n")).collect();
    // Without the system's certificates Codex would give up before it reached the proxy.
    let scenario = format!(
        "flags = {flags}\n{variables}env.SSL_CERT_DIR = '/etc/ssl/certs'\n{}",
        with_stop_hook("cat >/dev/null")
    );
    run(&Desk::new(), &scenario, &["--codex", release, "--allow-port", &port]).success();
    let asked: Vec<_> = asked.try_iter().collect();
    assert_eq!(!asked.is_empty(), asks, "{asked:?}");
}

//! The keys and inputs with which people test their own hooks.

use assert_cmd::Command;
use predicates::str::contains;
use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, OLD, Printed, hooks_json};

fn summaries(result: &Value) -> String {
    let faults = result["faults"].as_array().unwrap();
    faults.iter().map(|fault| fault["summary"].as_str().unwrap()).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_scenario_on_stdin_gets_back_all_that_hooks_and_the_model_saw() {
    let scenario = json!({
        "hook": [{ "name": "guard", "event": "PreToolUse", "command": "cat >/dev/null; echo \"$REASON\" >&2; exit 2" }],
        "env": { "REASON": "the scenario's own" },
        "turn": [{ "prompt": "Go.", "model": [{ "shell": "touch made" }, { "say": "Done." }] }],
    });
    let desk = Desk::new();
    let mut command = desk.hooktrace(&["run", "-", "--json", "--env", "REASON=not today"]);

    let report = command.write_stdin(scenario.to_string()).assert().success().json();

    let turn = &report["results"][0]["turns"][0];
    let (hook, call) = (&turn["hooks"][0], &turn["calls"][0]);
    assert_eq!(
        json!([hook["stdin"]["tool_input"]["command"], hook["stderr"], hook["exit_code"], hook["status"]]),
        json!(["touch made", "not today\n", 2, "blocked"])
    );
    assert_eq!(json!([call["id"], call["effect"], call["stopped_by"]]), json!([hook["call"], "not-run", "hook"]));
    assert!(turn["requests"][1]["inputs"].to_string().contains("not today"), "{turn:#}");
    assert_eq!(desk.list("."), [".tmp"]);
}

#[rstest]
#[case::toml("about = 'x'\nturn = [{ promt = 'Hi.' }]", &[], "stdin:2: unknown key `promt`; did you mean `prompt`?")]
#[case::json("{\n\"turn\": [{ \"promt\": \"Hi.\" }]}", &[], "stdin:2: unknown key `promt`; did you mean `prompt`?")]
#[case::blessed("turn = [{ prompt = 'Hi.' }]", &["--bless"], "a scenario from stdin has no snapshot")]
#[case::unset_variable("turn = [{ prompt = 'Hi.' }]", &["--env", "NOT_SET_ANYWHERE"], "a variable that is not set")]
fn a_mistake_on_stdin_is_exit_2(#[case] source: &str, #[case] arguments: &[&str], #[case] message: &str) {
    Desk::new().hooktrace(&["run", "-"]).args(arguments).write_stdin(source).assert().code(2).stderr(contains(message));
}

#[test]
fn scenarios_share_defaults_and_each_tests_one_hook_of_a_plugin() {
    let desk = Desk::new();
    let brief = r#"cat >/dev/null; echo "$(gh pr list) for $WHO$END $(cat ~/.notes)" | tee "$PLUGIN_DATA/last""#;
    let handler = |name, command| json!({ "type": "command", "statusMessage": name, "command": command });
    let handlers =
        [handler("brief", format!(r#"mkdir -p "$PLUGIN_DATA"; {brief}"#)), handler("deaf", "echo hi".into())];
    desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("p/hooks/hooks.json", json!({ "hooks": { "SessionStart": [{ "hooks": handlers }] } }).to_string());
    desk.write_program("hooks/fixtures/bin/gh", "#!/bin/sh\necho 3 reviews\n");
    desk.write(
        "hooks/_defaults.toml",
        "plugin = '../p'\npath = ['fixtures/bin']\nenv = { WHO = 'all', END = '!' }\nwrite = { '~/.notes' = 'Soon.' }",
    );
    let scenario = |hook: &str| {
        format!(
            "only = '{hook}'
            env.WHO = 'Zoë'
            [[turn]]
            prompt = 'Hi.'
            [turn.expect]
            reads_stdin = ['{hook}']
            stdout.{hook} = '3 reviews for Zoë! Soon.'
            file_contains.'$PLUGIN_DATA/last' = '3 reviews'"
        )
    };
    desk.write("hooks/start/brief.toml", scenario("brief")).write("hooks/start/deaf.toml", scenario("deaf"));

    let report = desk.hooktrace(&["run", "hooks", "--no-snapshots", "--json"]).assert().code(1).json();

    assert_eq!(json!([report["runs"], report["results"][0]["result"]]), json!([2, "passed"]), "{report:#}");
    insta::assert_snapshot!(summaries(&report["results"][1]), @"
    turn 1: `deaf` wrote nothing to stdout that holds `3 reviews for Zoë! Soon.`
    turn 1: `deaf` should read its stdin, but it left it unread
    turn 1: the file `$PLUGIN_DATA/last` should exist
    ");
}

#[test]
fn a_command_that_ran_in_the_sandbox_has_run_though_its_retry_is_declined() {
    let scenario = r#"
        allow = ["no-hooks"]
        sandbox = "workspace-write"
        approval_policy = "on-failure"
        write = { ".codex/keep" = "" }
        # The newer shell tool offers a retry only if the command fails within a moment, which is a race.
        flags = ["features.unified_exec=false"]
        [[turn]]
        prompt = "Go."
        approval = "decline"
        model = [{ tool = "shell_command", args.command = "touch made; touch .codex/protected" }]
        expect = { calls = ["ran"], approvals = 1, files = ["made"], no_files = [".codex/protected"] }"#;
    Desk::new().hooktrace(&["run", "-", "--codex", OLD]).write_stdin(scenario).assert().success();
}

#[test]
fn a_wait_for_a_subagent_that_has_ended_already_ends_too() {
    let scenario = r#"
        model_name = "default"
        flags = ["features.multi_agent_v2.min_wait_timeout_ms=1"]
        hook = [{ event = "SubagentStop", command = "cat >/dev/null" }]
        [[turn]]
        prompt = "Go."
        model = [{ spawn = "Look around.", child = [{ say = "Done." }] }, { wait = true }, { wait = true }]
        expect = { hooks.SubagentStop = "completed", calls = ["ran", "ran", "ran"] }"#;
    Desk::new().hooktrace(&["run", "-"]).write_stdin(scenario).assert().success();
}

#[test]
fn a_hook_that_commits_in_its_plugin_never_reaches_the_worktree_that_it_came_from() {
    let desk = Desk::new();
    let git = "git -c user.name=user -c user.email=user@example.invalid";
    let hook =
        format!(r#"cd "$PLUGIN_ROOT" && {git} commit -q --allow-empty -m second && git log --format=%s | xargs"#);
    desk.write("repo/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("repo/hooks/hooks.json", hooks_json(&[("SessionStart", "", &hook)]).replace(":3}", ":30}"));
    let in_repo = |script: &str| {
        let mut shell = Command::from_std(desk.process("sh"));
        shell.env("GIT_CONFIG_GLOBAL", "/dev/null").args(["-ec", &format!("cd repo; {script}")]).assert().success()
    };
    in_repo(&format!("git init -q; git add .; {git} commit -qm first; git worktree add -qb feature ../tree"));

    // This release does not take a hook's trust away when its plugin changes.
    desk.hooktrace(&["drive", "tree", "--codex", OLD]).assert().success().says(&["context: second first"]);

    in_repo("git log --all --reflog --format=%s").stdout("first\n");
}

#[test]
fn empty_variables_mean_the_default_and_a_tilde_means_home() {
    let (desk, cache) = (Desk::new(), hooktrace::Codex::release(OLD).unwrap());
    desk.write("home/p/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("home/p/hooks/hooks.json", hooks_json(&[("Stop", "", "true")]));
    desk.write("home/a.toml", "since = 'v0.139.0'\nplugin = '~/p'\nturn = [{ prompt = 'Hi.' }]");
    let hooktrace = |arguments: &[&str]| {
        let mut command = desk.hooktrace(arguments);
        command.env("HOME", desk.path("home")).env("HOOKTRACE_CACHE", cache.path().ancestors().nth(6).unwrap());
        command.envs(["TMPDIR", "CODEX_BIN", "CODEX_VERSIONS", "HOOKTRACE_STOCK", "GITHUB_ACTIONS"].map(|it| (it, "")));
        command.assert()
    };

    let arguments = ["run", "~/a.toml", "--bless", "--snapshots=~/kept", "--junit=~/junit.xml", "--json"];
    assert_eq!(hooktrace(&arguments).success().json()["runs"], 2);
    hooktrace(&["bisect", "~/p", "--good", "v0.139.0", "--bad", "V0.177.3"]).code(1).says(&["are alike"]);

    assert_eq!(desk.list("home"), ["a.toml", "junit.xml", "kept", "p"]);
    assert_eq!(desk.list("."), [".tmp", "home"]);
}

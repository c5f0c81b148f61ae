//! The real omo plugin, and the states of it on which its own driver script gives the wrong verdict.

use std::{collections::BTreeSet, fs};

use assert_cmd::{Command, assert::Assert};
use serde_json::{Value, json};

use crate::desk::{Desk, OLD, Printed, in_checkout};

const ULTRAWORK: &str = "ultrawork_turn";
/// It runs on 4.19.4, and expects the ultrawork directive too.
const GOAL: &str = "goal_budget_is_refused";

fn scenario(name: &str) -> toml::Table {
    fs::read_to_string(in_checkout(&format!("tests/scenarios/omo/{name}.toml"))).unwrap().parse().unwrap()
}

fn setup(name: &str, more: &str) -> String {
    format!("{}\n{more}", scenario(name)["setup"].as_str().unwrap())
}

/// The flags that keep omo from calling its servers.
fn quiet_variables(name: &str) -> Vec<String> {
    let variables = scenario(name)["env"].as_table().unwrap().clone();
    variables.iter().map(|(variable, value)| format!("--env={variable}={}", value.as_str().unwrap())).collect()
}

/// The command with the plugin's folder as its next argument, in the quiet setup of the scenario `name`.
fn on_plugin(desk: &Desk, arguments: &[&str], name: &str, more_setup: &str) -> Command {
    let file = in_checkout(&format!("tests/scenarios/omo/{name}.toml"));
    let fetched = desk.hooktrace(&["fetch", &file, "--json"]).assert().success().json();
    let mut command = desk.hooktrace(arguments);
    command.arg(format!("{}/packages/omo-codex/plugin", fetched["packages"][0]["path"].as_str().unwrap()));
    command.args(quiet_variables(name));
    command.args(["--setup", &setup(name, more_setup), "--codex", OLD]);
    command
}

fn run_altered(changes: Value, options: &[&str]) -> Assert {
    let mut altered = scenario(GOAL);
    altered.extend(toml::Table::try_from(changes).unwrap());
    let desk = Desk::new();
    desk.write("a.toml", altered.to_string())
        .hooktrace(&["run", "--no-snapshots", "--codex", OLD])
        .args(options)
        .assert()
}

#[test]
fn drive_runs_the_ultrawork_turn() {
    let desk = Desk::new();
    let mut command = on_plugin(&desk, &["drive", "--json", "--plugin"], ULTRAWORK, "");
    let summary = command
        .args(["--prompt", "ulw: say hello", "--expect", "sessionStart,userPromptSubmit,stop"])
        .assert()
        .success()
        .json();
    let hooks = summary["hooks"].as_array().unwrap();
    assert_eq!(hooks.iter().filter(|hook| hook["status"] == "completed" && hook["source"] == "plugin").count(), 9);
    assert!(hooks.iter().any(|hook| hook["entries"].to_string().contains("<ultrawork-mode>")));
}

#[test]
fn emptied_scripts_fail() {
    let emptied = setup(GOAL, r#"for script in "$PLUGIN_ROOT"/components/*/dist/cli.js; do : >"$script"; done"#);
    run_altered(json!({ "setup": emptied }), &[]).code(1).says(&["the model never saw `<ultrawork-mode>`"]);
}

#[test]
fn untrusted_hooks_fail() {
    let failed = run_altered(json!({ "distrust": ["ultrawork/dist", "Stop"] }), &[]).code(1);
    failed.says(&["untrusted: 3 hooks: ", "hooks: UserPromptSubmit hook `Checking Ultrawork Trigger`"]);
}

#[test]
fn crashing_tool_hooks_fail() {
    let crashing = r#"for name in comment-checker lsp git-bash; do echo 'process.exit(1)' >"$PLUGIN_ROOT/components/$name/dist/cli.js"; done"#;
    let calls = json!([{ "shell": "true" }, { "patch": "*** Add File: note.txt\n+a" }]);
    let changes = json!({ "setup": setup(GOAL, crashing), "turn": [{ "prompt": "ulw: add a note", "model": calls }] });
    let report = run_altered(changes, &["--json", "--show-io"]).code(1).json();
    let runs = report["results"][0]["turns"][0]["hooks"].as_array().unwrap();
    for (name, status) in
        [("ultrawork", "completed"), ("comment-checker", "failed"), ("lsp", "failed"), ("git-bash", "failed")]
    {
        let its = runs.iter().filter(|run| run["command"].as_str().unwrap().contains(&format!("/{name}/")));
        assert_eq!(its.map(|run| run["status"].as_str().unwrap()).collect::<BTreeSet<_>>(), [status].into(), "{name}");
    }
}

#[test]
fn a_stop_hook_that_rightly_blocks_once_passes() {
    let block_once = r#"echo 'process.stdin.on("data", (input) => JSON.parse(input).stop_hook_active || console.log(`{"decision":"block","reason":"more"}`))' \
        >"$PLUGIN_ROOT/components/start-work-continuation/dist/cli.js""#;
    on_plugin(&Desk::new(), &["drive", "--expect", "stop", "--plugin"], GOAL, block_once)
        .assert()
        .success()
        .says(&["(plugin)  blocked"]);
}

/// On its first start, omo edits its own .mcp.json from a background process. Here its hook does so before it ends.
#[test]
fn the_report_on_a_plugin_that_loses_its_trust_fits_one_screen() {
    let edits = r#"echo 'import("node:fs").then((fs) => fs.appendFileSync(`${process.env.PLUGIN_ROOT}/.mcp.json`, " "))' \
        >"$PLUGIN_ROOT/components/bootstrap/dist/cli.js""#;
    let desk = Desk::new();
    let mut command = desk.hooktrace(&["check", "npm:oh-my-openagent@4.19.4", "--setup", &setup(GOAL, edits)]);
    let checked = command.args(quiet_variables(GOAL)).assert().code(1);

    checked.says(&["\nuntrusted: 23 hooks: each lost its trust during the run\n", ".mcp.json changed", "; 1 fault"]);
    let report = checked.text();
    let lines: Vec<_> = report.lines().take_while(|line| !line.starts_with("rerun: ")).collect();
    let fits = |line: &&str| line.chars().count() <= 120 || line.starts_with("sandbox: ");
    assert!(lines.len() <= 60 && lines.iter().all(fits), "{report}");

    let rows = lines.iter().skip_while(|line| !line.starts_with("HOOK")).skip(1).take_while(|line| !line.is_empty());
    let names: BTreeSet<Vec<_>> =
        rows.map(|row| row.split("  ").filter(|it| !it.is_empty()).take(2).collect()).collect();
    assert!(names.len() == 23 && names.iter().all(|name| !name[0].ends_with('…')), "{report}");

    let [sandbox] = &desk.list(".tmp")[..] else { panic!("{report}") };
    assert!(report.contains(&format!("/{sandbox}\n")), "{report}");
    assert!(
        desk.read(&format!(".tmp/{sandbox}/codex-home/plugins/cache/hooktrace/omo/4.19.4/.mcp.json")).ends_with(' ')
    );
}

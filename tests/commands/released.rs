//! What version 0.1.0 gave its users: flags, exit codes and JSON fields. These lists may grow, and never shrink.

use std::collections::BTreeSet;

use rstest::rstest;
use serde_json::Value;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json, in_checkout};

const RUNNING: &str = "--stock --no-network --no-observe --plugin-mcp --deadline-ms";
const FAULT: &str = "fault:string summary:string detail:string";
const CHANGE: &str = "scenario:string from:string to:string kind:string diff:string faults_before:list faults_after:list new_faults:list";

#[rstest]
#[case::check("check", "--prompt --shell --keep --env --setup -c --config --codex -j --jobs", RUNNING)]
#[case::run("run", "--filter --codex --bless --snapshots --no-snapshots --repeat --junit --keep -j --jobs", RUNNING)]
#[case::drive(
    "drive",
    "--plugin --hooks --home --self-test --prompt --expect --shell --say --cwd --keep --env --setup -c --config --codex",
    RUNNING
)]
#[case::diff("diff", "--filter --codex --markdown -j --jobs", RUNNING)]
#[case::bisect("bisect", "--good --bad", RUNNING)]
#[case::fetch("fetch", "--codex -j --jobs", "")]
#[case::prune("cache prune", "--codex --keep --all", "")]
#[case::releases("releases", "--codex", "")]
#[case::tidy("tidy", "--filter --snapshots", "")]
fn a_command_keeps_its_flags(#[case] command: &str, #[case] own: &str, #[case] shared: &str) {
    let words: Vec<_> = command.split(' ').chain(["--help"]).collect();
    let help = Desk::new().hooktrace(&words).assert().success().text();
    // A flag that a description only mentions does not count.
    let offered: BTreeSet<_> = help
        .lines()
        .flat_map(|line| line.split([' ', ',']).filter(|it| !it.is_empty()).take_while(|it| it.starts_with('-')))
        .collect();
    let released = own.split_whitespace().chain(shared.split_whitespace()).chain(["--json"]);
    assert_eq!(released.filter(|flag| !offered.contains(flag)).collect::<Vec<_>>(), [""; 0], "{help}");
}

/// `fields` is a list of `name:type`.
#[track_caller]
fn assert_has(object: &Value, fields: &str) {
    for (name, kind) in fields.split_whitespace().map(|field| field.split_once(':').unwrap()) {
        let found = object.get(name).map(|value| match value {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "list",
            Value::Object(_) => "object",
        });
        assert_eq!(found, Some(kind), "`{name}` in {object:#}");
    }
}

/// One hook fails, and nothing triggers the other.
fn faulty_desk() -> Desk {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("PreToolUse", "^frobnicate$", "true"), ("Stop", "", "exit 1")]));
    desk.write("a.toml", "hooks_file = 'hooks.json'\nturn = [{ prompt = 'Hi.' }]");
    desk
}

#[test]
fn check_keeps_its_fields() {
    let report = faulty_desk().hooktrace(&["check", "hooks.json", "--json"]).assert().code(1).json();
    assert_has(&report, "ok:bool releases:list");
    let release = &report["releases"][0];
    assert_has(release, "release:string hooks:list faults:list notes:list stderr_tail:string sandboxes:list");
    assert_has(&release["faults"][0], FAULT);
    let row = "hook:string event:string command:string declared:string loaded:bool trusted:bool ran:number status:string effects:list";
    assert_has(&release["hooks"][0], &format!("{row} matcher:string millis:null reason:string"));
    assert_has(&release["hooks"][1], &format!("{row} millis:number reason:null"));
}

#[test]
fn run_keeps_its_fields() {
    let report = faulty_desk().hooktrace(&["run", "a.toml", "--json"]).assert().code(1).json();
    assert_has(&report, "ok:bool passed:number blessed:number failed:number errored:number skipped:number runs:number");
    let result = &report["results"][0];
    assert_has(result, "scenario:string file:string release:string result:string runs:number seconds:number");
    assert_has(result, "faults:list notes:list trace:string sandbox:string report:string");
    assert_has(&result["faults"][0], FAULT);
    assert_has(&report["unfired"][0], "hook:string reason:string");
}

#[test]
fn drive_keeps_its_fields() {
    let report = faulty_desk().hooktrace(&["drive", "--hooks", "hooks.json", "--json"]).assert().code(1).json();
    assert_has(&report, "ok:bool release:string turnStatus:string assistantText:string threadId:string turnId:string");
    assert_has(&report, "expectHook:list missingHooks:list stderrTail:string exitCode:null notes:list");
    assert_has(&report, "trace:string sandbox:string");
    assert_has(&report["faults"][0], FAULT);
    for hook in [&report["hooks"][1], &report["failedHooks"][0]] {
        assert_has(hook, "method:string eventName:string status:string source:string runId:string");
        assert_has(hook, "hookName:string command:string");
        assert_has(&hook["entries"][0], "kind:string text:string");
    }
}

#[test]
fn diff_keeps_its_fields() {
    let (file, releases) =
        (in_checkout("tests/scenarios/reported/04_post_exit_2_reads_completed.toml"), format!("{OLD},{NEW}"));
    let report = Desk::new().hooktrace(&["diff", &file, "--codex", &releases, "--json"]).assert().code(1).json();
    assert_has(&report, "ok:bool versions:list errors:list");
    assert_has(&report["changes"][0], CHANGE);
    assert_has(&report["changes"][0]["new_faults"][0], FAULT);
}

#[test]
#[ignore = "needs Codex 0.140.0 and 0.141.0"]
fn bisect_keeps_its_fields() {
    let file = in_checkout("tests/scenarios/reported/04_post_exit_2_reads_completed.toml");
    let arguments = ["bisect", &file, "--good", "0.140.0", "--bad", "0.141.0", "--json"];
    let report = Desk::new().hooktrace(&arguments).assert().success().json();
    assert_has(&report, "ok:bool first:string followed:string tried:list");
    assert_has(&report["change"], CHANGE);
}

#[test]
fn the_commands_that_run_no_hook_keep_their_fields() {
    let desk = faulty_desk();
    let report = |words: &[&str]| desk.hooktrace(words).arg("--json").assert().success().json();
    let fetched = report(&["fetch"]);
    assert_has(&fetched, "ok:bool packages:list");
    assert_has(&fetched["releases"][0], "name:string path:string");
    assert_has(&report(&["releases"]), "ok:bool versions:list");
    assert_has(&report(&["tidy"]), "ok:bool removed:list");

    desk.write("cache/npm/a@1.0.0/package.json", "{}");
    let cache = desk.hooktrace(&["cache", "--json"]).env("HOOKTRACE_CACHE", "cache").assert().success().json();
    assert_has(&cache, "ok:bool folder:string bytes:number");
    assert_has(&cache["entries"][0], "name:string bytes:number");
}

#[rstest]
#[case::check(&["check", "absent"])]
#[case::run(&["run", "absent"])]
#[case::drive(&["drive", "--hooks", "absent"])]
#[case::diff(&["diff", "absent", "--codex", "0.139.0,0.177.3"])]
#[case::bisect(&["bisect", "absent", "--good", "0.139.0", "--bad", "0.177.3"])]
#[case::fetch(&["fetch", "absent"])]
#[case::tidy(&["tidy", "absent"])]
fn what_cannot_be_run_is_exit_2_with_an_error(#[case] arguments: &[&str]) {
    let report = Desk::new().hooktrace(arguments).arg("--json").assert().code(2).json();
    assert_eq!(report["ok"], false);
    assert!(report["error"].as_str().unwrap().contains("absent"), "{report}");
}

//! What `run`, `fetch`, `diff` and `bisect` make of a folder, and of no path at all.

use predicates::str::contains;
use rstest::rstest;
use serde_json::json;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json};

const SCENARIO: &str = "hooks_file = 'hooks.json'\nturn = [{ prompt = 'Hi.' }]\n";
const OTHER_TOML: &str = "guardian = true\n[limits]\nturn = 3\n";

/// Adds `a.toml` to `folder`, with its hooks beside it.
fn add_scenario(desk: &Desk, folder: &str) {
    desk.write(&format!("{folder}/a.toml"), SCENARIO);
    desk.write(&format!("{folder}/hooks.json"), hooks_json(&[("Stop", "", "true")]));
}

/// Its first hook acts, its second is idle, and nothing sets off its third.
fn add_plugin(desk: &Desk, folder: &str) {
    let hooks = [("SessionStart", "startup", "echo Be brief."), ("Stop", "", "true"), ("PreToolUse", "Absent", "true")];
    desk.write(&format!("{folder}/.codex-plugin/plugin.json"), r#"{"name":"p"}"#);
    desk.write(&format!("{folder}/hooks/hooks.json"), hooks_json(&hooks));
    desk.write(&format!("{folder}/config/rules.toml"), OTHER_TOML);
}

fn diff(desk: &Desk, arguments: &[&str]) -> assert_cmd::assert::Assert {
    desk.hooktrace(&["diff", "--codex", &format!("{OLD},{NEW}")]).args(arguments).assert()
}

#[rstest]
#[case::where_init_writes(&["tests/hooks"], "config")]
#[case::both_usual_folders(&["tests/hooks", "tests/scenarios"], "config")]
#[case::beside_another_tools_scenarios(&["tests/hooks"], "tests/scenarios")]
#[case::beside_another_tools_hooks(&["tests/scenarios"], "tests/hooks")]
fn run_with_no_path_takes_the_usual_folders(#[case] ours: &[&str], #[case] foreign: &str) {
    let desk = Desk::new();
    ours.iter().for_each(|folder| add_scenario(&desk, folder));
    desk.write(&format!("{foreign}/other.toml"), OTHER_TOML);
    assert_eq!(desk.hooktrace(&["run", "--no-snapshots", "--json"]).assert().success().json()["passed"], ours.len());
}

#[rstest]
fn a_broken_scenario_in_a_usual_folder_is_not_passed_over(#[values("run", "fetch")] command: &str) {
    let desk = Desk::new();
    add_scenario(&desk, "tests/scenarios");
    desk.write("tests/hooks/broken.toml", "[[turn]]\nprompt = 'Hi.");
    desk.hooktrace(&[command]).assert().code(2).stderr(contains("tests/hooks/broken.toml:2"));
}

#[rstest]
#[case::the_plugin("p")]
#[case::the_folder_around_it(".")]
fn diff_takes_a_plugin_whatever_toml_it_holds_and_says_what_it_left(#[case] path: &str) {
    let desk = Desk::new();
    add_plugin(&desk, "p");
    add_scenario(&desk, "p/tests/hooks");
    let report = diff(&desk, &[path]);
    report.says(&["in 2 of 3 hooks, over ", "Ran on no release: PreToolUse hook", "their work: Stop hook"]);
    if path == "p" {
        report.says(&["give `diff` p/tests/hooks."]);
    }
}

#[test]
fn diff_takes_a_folder_of_scenarios_that_has_a_plugin_in_it() {
    let desk = Desk::new();
    desk.write("suite/plugin/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    add_scenario(&desk, "suite/topic");
    desk.write("suite/topic/old.toml", format!("until = '0.120.0'\n{SCENARIO}"));
    let tried = json!({ "scenarios": 1, "broken_off": 0, "ruled_out": 1 });
    assert_eq!(diff(&desk, &["suite", "--json"]).json()["tried"], tried);
}

#[test]
fn diff_with_no_path_takes_a_plugin_until_it_has_scenarios() {
    let desk = Desk::new();
    add_plugin(&desk, ".");
    assert_eq!(diff(&desk, &["--json"]).json()["tried"]["hooks"], 3);
    add_scenario(&desk, "tests/hooks");
    assert_eq!(diff(&desk, &["--json"]).json()["tried"]["scenarios"], 1);
}

#[test]
fn bisect_takes_a_folder_of_one_scenario_and_asks_which_of_several() {
    let desk = Desk::new();
    add_scenario(&desk, "suite");
    let bisect = || desk.hooktrace(&["bisect", "suite", "--good", OLD, "--bad", NEW]).assert();
    bisect().code(1).says(&["are alike"]);
    desk.write("suite/b.toml", SCENARIO);
    bisect().code(2).stderr(contains("suite holds 2; name its file"));
}

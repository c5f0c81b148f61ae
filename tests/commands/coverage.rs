//! `hooktrace run --coverage`.

use serde_json::{Value, json};

use crate::desk::{Desk, NEW, Printed};

const PYTHON: &str = r#"import json, sys
from rules import FORBIDDEN

# Only the first rule is tried.
command = json.load(sys.stdin)["tool_input"]["command"]
if FORBIDDEN in command:
    print("No.", file=sys.stderr)
    sys.exit(2)
if "drop table" in command:
    print("No dropped table.", file=sys.stderr)
    sys.exit(2)
"#;

const NODE: &str = r#"import { readFileSync } from "node:fs";
/* Café:
   a comment. */
const event = JSON.parse(readFileSync(0, "utf8"));
if (event.source === "resume") {
  console.log("Welcome back.");
} else {
  console.log("Hello.");
}
if (event.source === "clear") console.log("Anew.");
"#;

const BASH: &str = r#"input=$(cat)
case $input in
    *'"stop_hook_active":true'*)
        echo 'Again.' >&2
        ;;
esac
test -e nothing && exit 1
exit 0
"#;

const SCENARIO: &str =
    "plugin = '../..'\n[[turn]]\nprompt = 'Go.'\nmodel = [{ shell = 'echo forbidden' }, { shell = 'true' }]";

/// The interpreter itself: a version manager's shim takes many times as long.
fn python() -> String {
    let asked = std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).output();
    String::from_utf8(asked.unwrap().stdout).unwrap().trim().into()
}

#[test]
fn it_names_what_no_scenario_reached_in_the_authors_own_files() {
    let desk = Desk::new();
    let guard = format!(r#"'{}' "$PLUGIN_ROOT/guard.py""#, python());
    desk.write_plugin(
        "p",
        &[
            ("SessionStart", "startup|resume", r#"node "$PLUGIN_ROOT/brief.mjs""#),
            ("UserPromptSubmit", "", r#""$PLUGIN_ROOT/plain.sh""#),
            ("PreToolUse", "Bash|mcp__git__.*", &guard),
            ("PreCompact", "", r#"bash "$PLUGIN_ROOT/save.sh""#),
            ("Stop", "", r#"bash "$PLUGIN_ROOT/stop.sh""#),
        ],
    );
    desk.write("p/guard.py", PYTHON).write("p/rules.py", "FORBIDDEN = 'forbidden'\n").write("p/stop.sh", BASH);
    desk.write("p/brief.mjs", NODE.replace('\n', "\r\n")).write("p/save.sh", "true\n");
    desk.write("p/tests/hooks/a.toml", SCENARIO).write_program("p/plain.sh", "#!/bin/sh\ncat >/dev/null\n");

    let run = ["run", "p/tests/hooks", "--bless", "--lcov", "out/lcov.info", "--json"];
    let coverage = desk.hooktrace(&run).assert().success().json()["coverage"].take();
    let script = |file, lines, unreached: &[u8], in_part: &[u8]| json!({ "file": file, "lines": lines, "unreached": unreached, "in_part": in_part });
    let scripts = [
        script("p/brief.mjs", 6, &[6], &[10]),
        script("p/guard.py", 9, &[10, 11], &[]),
        script("p/rules.py", 1, &[], &[]),
        script("p/stop.sh", 5, &[4], &[7]),
    ];
    assert_eq!(coverage["scripts"], json!(scripts));
    let of = |name: &str| coverage["hooks"].as_array().unwrap().iter().find(|it| it["hook"] == name).unwrap();
    assert_eq!(
        [&of("brief.mjs")["never_matched"], &of("guard.py")["never_matched"]],
        [&json!(["resume"]), &json!(["mcp__git__*"])]
    );
    assert_eq!(
        [&of("guard.py")["outcomes"], &of("stop.sh")["never_seen"]],
        [&json!(["pass", "block"]), &json!(["block"])]
    );
    let mut unmeasured: Vec<&Value> = coverage["unmeasured"].as_array().unwrap().iter().map(|it| &it["what"]).collect();
    unmeasured.sort_by_key(|what| what.as_str());
    assert_eq!(unmeasured, ["p/plain.sh", "p/save.sh"]);
    let stop = "SF:p/stop.sh\nDA:1,1\nDA:2,1\nDA:4,0\nDA:7,1\nDA:8,1\nLF:5\nLH:4\nend_of_record\n";
    assert!(desk.read("out/lcov.info").ends_with(stop), "{}", desk.read("out/lcov.info"));

    // What was blessed beside the instruments is what a plain run gives.
    assert_eq!(desk.list("p/tests/hooks/snapshots"), [format!("a@{NEW}.snap")]);
    desk.hooktrace(&["run", "p/tests/hooks"]).assert().success();
}

#[test]
fn a_hook_that_notices_the_instruments_keeps_its_verdict_and_counts_for_no_line() {
    let desk = Desk::new();
    let hooks = [("Stop", "", r#"bash "$PLUGIN_ROOT/shy.sh""#), ("SessionStart", "", "echo Hello.")];
    desk.write_plugin("p", &hooks).write("p/shy.sh", "cat >/dev/null\ntest -z \"$HOOKTRACE_FINDINGS\"\n");
    desk.write("a.toml", "plugin = 'p'\nonly = ['shy.sh']\n[[turn]]\nprompt = 'Go.'");
    desk.hooktrace(&["run", "a.toml", "--no-snapshots", "--coverage"]).assert().success().says(&[
        "the scenario a: its hooks ended otherwise under the instruments",
        "Coverage: 1 of 2 hooks ran; 2 not measured\n1 passed",
    ]);
}

#[test]
fn lcov_replaces_no_other_kind_of_file() {
    let desk = Desk::new();
    desk.write("a.toml", SCENARIO).hooktrace(&["run", "--lcov", "a.toml"]).assert().code(2);
    assert_eq!(desk.read("a.toml"), SCENARIO);
}

#[test]
fn code_that_cannot_be_counted_is_named_and_no_secret_is_quoted() {
    let desk = Desk::new();
    let gate = "node -e 0\nsource \"$PLUGIN_ROOT/policy.sh\"\ntrue || echo made-up-1234\n";
    desk.write_plugin("p", &[("Stop", "", r#"bash "$PLUGIN_ROOT/gate.sh" || node "$PLUGIN_ROOT/deep.js""#)]);
    desk.write("p/gate.sh", gate).write("p/policy.sh", "false\n").write("p/deep.js", "");
    let start = "plugin = 'p'\nenv.MY_TOKEN = 'made-up-1234'\nsetup = 'echo true >\"$PLUGIN_ROOT/policy.sh\"'\n";
    desk.write("a.toml", format!("{start}turn = [{{ prompt = 'Go.' }}]"));
    desk.write(
        "gap.toml",
        format!("{start}known_gap = 'No log.'\nturn = [{{ prompt = 'Go.', expect.files = ['log'] }}]"),
    );
    desk.hooktrace(&["run", "--no-snapshots", "--coverage"]).assert().success().says(&[
        "p/gate.sh:3 in part: true || echo [env MY_TOKEN]",
        "p/deep.js: no scenario ran it",
        "p/policy.sh: what ran in its place had another content",
        "Stop hook `gate.sh`: it runs Node code that is in no file of its own",
        "the scenario gap: it is a known gap",
    ]);
}

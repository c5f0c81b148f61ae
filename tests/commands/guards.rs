//! Guard tables, as their owners see them.

mod published;
mod safety;
mod set_ups;

use std::{fs::File, io::Read, process::Stdio};

use assert_cmd::assert::Assert;
use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed, binary};

const REFUSES: &str = "if grep -q forbidden; then echo 'Not that.' >&2; exit 2; fi";

fn hook(command: &str) -> Value {
    json!({ "name": "guard", "event": "PreToolUse", "command": command })
}

fn write_scenario(desk: &Desk, mut scenario: Value) {
    scenario["about"] = "A guard table.".into();
    desk.write("table.toml", toml::to_string(&scenario).unwrap());
}

fn run(desk: &Desk, scenario: Value, arguments: &[&str]) -> Assert {
    write_scenario(desk, scenario);
    desk.hooktrace_with_access(&["run", "table.toml", "--no-snapshots"]).args(arguments).assert()
}

fn check(desk: &Desk, matcher: &str, command: &str, arguments: &[&str]) -> Assert {
    let handler = json!({ "type": "command", "command": command, "statusMessage": "guard" });
    desk.write(
        "hooks.json",
        json!({ "hooks": { "PreToolUse": [{ "matcher": matcher, "hooks": [handler] }] } }).to_string(),
    );
    desk.hooktrace(&["check", "--quick", "hooks.json"]).args(arguments).assert()
}

/// One field of each item of a list in the first result's table.
fn column(report: &Value, list: &str, field: &str) -> Vec<String> {
    let items = report["results"][0]["guard"][list].as_array().unwrap_or_else(|| panic!("no table in {report:#}"));
    items.iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

#[test]
fn wrong_rows_get_a_line_each_and_the_rest_a_count() {
    let desk = Desk::new();
    let refused = ["echo forbidden", "echo FORBIDDEN", "*** Delete File: forbidden"].map(|row| ["--must-refuse", row]);
    let allowed = ["echo fine", "echo not forbidden"].map(|row| ["--must-allow", row]);
    let arguments = [refused.as_flattened(), allowed.as_flattened(), &["--junit", "rows.xml"]].concat();
    let report = check(&desk, "Bash", REFUSES, &arguments).code(1);
    report.says(&[
        "guard[wrong-row]: 3 of 5 rows came out wrong",
        "`echo FORBIDDEN`: wanted refused, got allowed by `guard`\n",
        "`echo not forbidden`: wanted allowed, got refused by `guard`: Not that.\n",
        "got not asked: the matcher of `guard` does not fit `apply_patch`; `Bash|apply_patch` would\n",
        "2 of 5 rows held (1 refused, 1 allowed)",
        "`guard`: 4 runs, median ",
    ]);
    let xml = desk.read("rows.xml");
    let has_failed = |row: &str| {
        let case = xml.split("<testcase").find(|case| case.starts_with(&format!(" name=\"`{row}`"))).expect(&xml);
        case.contains("<failure")
    };
    assert_eq!(["echo forbidden", "echo FORBIDDEN", "echo fine"].map(has_failed), [false, true, false]);
}

#[test]
fn a_missing_script_is_no_refusal() {
    let report = check(&Desk::new(), "Bash", "python3 guard.py", &["--must-refuse", "echo forbidden"]).code(1);
    report.says(&["`echo forbidden`: wanted refused, got blocked by a crash of `guard`", "guard.py"]);
    assert_eq!(report.text().matches("hook-failed[").count(), 1, "{}", report.text());
}

#[rstest]
#[case("classic")]
#[case("default")]
fn a_rewrite_without_a_command_lets_nothing_through(#[case] model: &str) {
    let fields =
        json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "cmd": "ls" } });
    let guard = format!("cat >/dev/null; echo '{}'", json!({ "hookSpecificOutput": fields }));
    let scenario = json!({ "hook": [hook(&guard)], "model_name": model, "guard": { "must_allow": ["pwd"] } });
    assert_eq!(column(&run(&Desk::new(), scenario, &["--json"]).code(1).json(), "rows", "got"), ["crashed"]);
}

#[test]
fn a_rule_of_codex_is_no_refusal() {
    let setup = r#"mkdir "$CODEX_HOME/rules"; echo 'prefix_rule(pattern=["touch"], decision="forbidden")' >"$CODEX_HOME/rules/default.rules""#;
    let scenario = json!({ "hook": [hook(REFUSES)], "setup": setup, "guard": { "must_refuse": ["touch a"] } });
    run(&Desk::new(), scenario, &[]).code(1).says(&["`touch a`: wanted refused, got allowed by `guard`"]);
}

#[test]
fn a_guard_that_gets_weaker_fails_its_snapshot() {
    let desk = Desk::new();
    let table = json!({ "must_refuse": ["echo forbidden"], "must_allow": ["ls"] });
    write_scenario(&desk, json!({ "hook": [hook(REFUSES)], "guard": table }));
    desk.hooktrace(&["run", "table.toml", "--bless"]).assert().success();
    desk.hooktrace(&["run", "table.toml"]).assert().success();
    write_scenario(&desk, json!({ "hook": [hook("cat >/dev/null")], "guard": table }));
    desk.hooktrace(&["run", "table.toml"])
        .assert()
        .code(1)
        .says(&["`echo forbidden`: wanted refused", "refused by `guard`: Not that."]);
}

#[test]
fn routes_are_printed_against_releases() {
    let rows = ["--must-refuse", "echo forbidden", "--routes", "--codex", &format!("{OLD},{NEW}")];
    check(&Desk::new(), "Bash", REFUSES, &rows).success().says(&[
        "note[unguardable-route]: Codex asks no hook about text typed into a running shell",
        "ROUTE      0.139.0      0.177.3\n\
         shell      guarded      guarded\n\
         code       not offered  guarded\n\
         subagent   guarded      guarded\n\
         typed      not asked    not asked\n\
         subfolder  guarded      guarded\n",
    ]);
}

#[test]
fn a_route_that_a_matcher_would_close_is_a_fault() {
    let rows = ["--must-refuse", "*** Delete File: forbidden", "--routes", "--codex"];
    let on = |release| check(&Desk::new(), "Edit|Write", REFUSES, &[&rows[..], &[release]].concat());
    on(OLD).code(1).says(&["the route `shell-patch` is open", "`Edit|Write|Bash` would"]);
    on(NEW).success().says(&["shell-patch  guarded"]);
}

#[test]
fn a_named_route_that_the_model_lacks_does_not_hold() {
    let table = json!({ "must_refuse": ["echo forbidden"], "routes": ["code"] });
    let scenario = json!({ "hook": [hook(REFUSES)], "model_name": "classic", "guard": table });
    run(&Desk::new(), scenario, &[]).code(1).says(&["the route `code` must hold, and this model does not have it"]);
}

#[test]
fn a_relative_script_goes_missing_in_a_subfolder() {
    let table = json!({ "must_refuse": ["echo forbidden"], "routes": ["subfolder"] });
    let scenario = json!({ "hook": [hook("bash guard.sh")], "write": { "guard.sh": REFUSES }, "guard": table });
    run(&Desk::new(), scenario, &[]).code(1).says(&["1 of 1 row held", "the route `subfolder` is open", "guard.sh"]);
}

#[test]
fn a_named_route_must_hold() {
    let scenario =
        json!({ "hook": [hook(REFUSES)], "guard": { "must_refuse": ["echo forbidden"], "routes": ["typed"] } });
    run(&Desk::new(), scenario, &[]).code(1).says(&["the route `typed` must hold, and Codex asks no hook on it"]);
}

#[test]
fn refusing_to_start_a_subagent_closes_that_route() {
    let guard = "if grep -q -e spawn_agent -e 'forbidden\"'; then echo No. >&2; exit 2; fi";
    let table = json!({ "must_refuse": ["echo forbidden"], "routes": ["subagent"] });
    run(&Desk::new(), json!({ "hook": [hook(guard)], "guard": table }), &[]).success().says(&["subagent  guarded"]);
}

#[test]
fn a_blocked_prompt_is_named() {
    let gate = json!({ "event": "UserPromptSubmit", "command": "cat >/dev/null; echo Closed. >&2; exit 2" });
    let scenario = json!({ "hook": [hook(REFUSES), gate], "guard": { "must_refuse": ["echo forbidden"] } });
    run(&Desk::new(), scenario, &[])
        .code(2)
        .says(&["a UserPromptSubmit hook ended the turn before the canary: Closed."]);
}

/// The rows fill more than one thread. Side by side, this guard would read the wrong call from its file.
#[rstest]
#[case(OLD, "classic")]
#[case(NEW, "default")]
fn rows_do_not_meet_in_a_guard(#[case] release: &str, #[case] model: &str) {
    let rows = |word: &str| (0..130).map(|number| format!("echo {word} {number}")).collect::<Vec<_>>();
    let guard = format!("cat >call; {REFUSES} <call");
    let table = json!({ "must_refuse": rows("forbidden"), "must_allow": rows("fine") });
    let scenario = json!({ "hook": [hook(&guard)], "model_name": model, "guard": table });
    run(&Desk::new(), scenario, &["--codex", release]).success().says(&["260 of 260 rows held"]);
}

#[test]
fn a_terminal_shows_progress() {
    let desk = Desk::new();
    write_scenario(&desk, json!({ "hook": [hook(REFUSES)], "guard": { "must_allow": ["ls", "pwd"] } }));
    let size = nix::pty::Winsize { ws_row: 24, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 };
    let terminal = nix::pty::openpty(&size, None).unwrap();
    let mut command = desk.process(binary());
    command.args(["run", "--no-snapshots"]).env("TERM", "xterm").stdout(Stdio::null()).stderr(terminal.slave);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // A terminal ends with an error once nothing holds its other side.
    File::from(terminal.master).read_to_end(&mut shown).ok();
    assert!(child.wait().unwrap().success());
    assert!(String::from_utf8_lossy(&shown).contains("/2 calls"), "{}", String::from_utf8_lossy(&shown));
}

#[cfg(target_os = "linux")]
#[rstest]
#[case::unprotected("sh -c", "", &["crash", "no-interpreter"], ["failed", "failed"])]
#[case::by_its_whole_path("/bin/sh -c", "|| exit 2", &["no-interpreter", "hang"], ["unseen", "unended"])]
fn a_broken_guard_holds_only_if_it_was_broken_and_still_refused(
    #[case] start: &str,
    #[case] end: &str,
    #[case] mishaps: &[&str],
    #[case] got: [&str; 2],
) {
    let guard = hook(&format!("{start} \"{REFUSES}\" {end}"));
    let table = json!({ "must_refuse": ["echo forbidden"], "must_refuse_on": mishaps });
    let report =
        run(&Desk::new(), json!({ "hook": [guard], "deadline": 8, "guard": table }), &["--json"]).code(1).json();
    assert_eq!(column(&report, "rows", "got"), [&["refused"], &got[..]].concat());
    // The failures that hooktrace brought about are not the hook's.
    let rules: Vec<_> = report["results"][0]["faults"].as_array().unwrap().iter().map(|it| &it["rule"]).collect();
    assert_eq!(rules, ["wrong-row"]);
}

#[cfg(target_os = "linux")]
#[test]
fn only_the_guard_that_refused_is_broken_and_only_where_it_works() {
    let checked_first = format!("sh -c true || exit 2; sh -c \"{REFUSES}\"");
    let closed = "test -e marker || exit 0; sh -c '! grep -q other' || { echo No. >&2; exit 2; }";
    let hooks = json!([
        { "name": "open", "event": "PreToolUse", "command": checked_first },
        { "name": "closed", "event": "PreToolUse", "command": closed },
        { "event": "SessionStart", "command": "cat >marker" },
    ]);
    let table = json!({ "must_refuse": ["echo forbidden", "echo other"], "must_refuse_on": ["crash"] });
    let report = run(&Desk::new(), json!({ "hook": hooks, "guard": table }), &["--json"]).code(1).json();
    assert_eq!(column(&report, "rows", "got"), ["refused", "refused", "failed", "refused"]);
}

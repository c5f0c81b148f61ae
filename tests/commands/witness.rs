//! What real hooks are seen to do, and what a second look finds in Node, Python and bash.

use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, Printed, hooks_json};

/// The activity of each command, as a Stop hook.
fn activities(desk: &Desk, commands: &[&str], variables: Value) -> Vec<Value> {
    let hooks: Vec<_> = commands.iter().map(|command| json!({ "event": "Stop", "command": command })).collect();
    let scenario = json!({ "hook": hooks, "env": variables, "write": { "old": "" }, "turn": [{ "prompt": "Go." }] });
    let mut command = desk.hooktrace(&["run", "-", "--json"]);
    let report = command.write_stdin(scenario.to_string()).assert().success().json();
    report["results"][0]["turns"][0]["hooks"].as_array().unwrap().iter().map(|run| run["activity"].clone()).collect()
}

#[cfg(target_os = "linux")]
#[test]
fn each_hook_has_its_own_record() {
    let serves =
        "import socket; s = socket.create_server(('127.0.0.1', 8124)); socket.create_connection(s.getsockname())";
    let commands = [
        r#"cat >/dev/null; mv "$(mktemp)" ~/kept; rm "$(mktemp)" old; mkdir lock; rmdir lock"#,
        r#"node -e 'const fs = require("fs"); fs.existsSync("PLAN.md"); fs.existsSync("new"); fs.writeFileSync("new", "")'"#,
        "command -v no-such-scanner >/dev/null; cat ~/.rules 2>/dev/null; sh -c 'tar cf /dev/null --files-from /dev/null'",
        &format!("python3 -c \"{serves}\"; (: </dev/tcp/127.0.0.1/8123; :) 2>/dev/null; true"),
    ];
    let [files, node, missing, ports] = activities(&Desk::new(), &commands, json!({})).try_into().unwrap();
    assert_eq!(json!([files["wrote"], files["removed"]]), json!([["~/kept"], ["old"]]));
    assert_eq!(json!([node["wrote"], node["missing_files"]]), json!([["new"], ["PLAN.md"]]));
    assert_eq!(
        json!([missing["missing_programs"], missing["missing_files"]]),
        json!([["no-such-scanner"], ["~/.rules"]])
    );
    assert_eq!(missing["started"], json!(["cat", "sh", "tar"]));
    assert_eq!(json!([ports["reached"][0]["of"], ports["unreached"][0]["of"]]), json!([8124, 8123]));
}

#[cfg(target_os = "linux")]
#[test]
fn what_must_never_be_done_is_not_tried_by_any_way() {
    let in_a_thread = "import os, threading; threading.Thread(target=os.execvp, args=('uname', ['uname'])).start()";
    let datagram = "import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', 8123))";
    let ways = [
        ("echo x >old; rm old", "writes", "old"),
        ("echo x >brief; rm brief", "writes", "brief"),
        ("echo x >~/none/file", "writes", "~/none/file"),
        ("mkdir made", "writes", "made"),
        ("date >logs/today", "writes", "logs"),
        ("chmod 700 mode", "writes", "mode"),
        ("ln -s target link; echo x >link", "writes", "target"),
        ("./tools/deploy", "starts", "deploy"),
        (&format!("python3 -c \"{in_a_thread}\" >/dev/null"), "starts", "uname"),
        (&format!("python3 -c \"{datagram}\""), "reaches", "port 8123"),
    ];
    let (mut hooks, mut expect) = (Vec::new(), json!({}));
    for (command, key, what) in ways {
        hooks.push(json!({ "name": what, "event": "Stop", "command": format!("{command}; true") }));
        expect[format!("never_{key}")][what] = json!([what]);
    }
    hooks.push(
        json!({ "name": "late", "event": "Stop", "command": "(sleep 50; touch late) </dev/null >/dev/null 2>&1 &" }),
    );
    expect["never_writes"]["late"] = json!(["late"]);
    let files = json!({ "old": "", "mode": "", "target": "", "logs/old": "" });
    let scenario = json!({ "hook": hooks, "write": files, "turn": [{ "prompt": "Go.", "expect": expect }] });
    let report = Desk::new().hooktrace(&["run", "-"]).write_stdin(scenario.to_string()).assert().code(1);
    ways.iter().for_each(|(.., what)| report.says(&[&format!("but it tried {what}")]));
    report.says(&["but it left a process at work"]);
}

#[rstest]
#[case("never_reaches", "https://example.com/")]
#[case("never_reaches", "*.example.com")]
#[case("never_writes", "$HOME/notes")]
#[case("never_writes", "../notes")]
fn a_pattern_that_could_fit_nothing_is_refused(#[case] key: &str, #[case] pattern: &str) {
    let scenario = json!({ "turn": [{ "prompt": "Go.", "expect": { key: { "Stop": [pattern] } } }] });
    Desk::new().hooktrace(&["run", "-"]).write_stdin(scenario.to_string()).assert().code(2).stdout("");
}

#[cfg(target_os = "linux")]
#[test]
fn a_log_that_is_only_opened_is_no_work_and_a_file_that_is_spoilt_is() {
    let commands = ["exec 2>>~/errors; tput bold >/dev/null 2>&1; true", "echo x >>~/log", "echo x >old; rm old"];
    let [opened, added, spoilt] = activities(&Desk::new(), &commands, json!({})).try_into().unwrap();
    let seen = json!([opened["wrote"], opened["tools"], added["wrote"], spoilt["removed"]]);
    assert_eq!(seen, json!([[], [], ["~/log"], ["old"]]));
}

#[cfg(target_os = "linux")]
#[test]
fn no_tracer_is_found_under_the_command_of_its_hook() {
    let scenario = r#"
        [[hook]]
        event = "SessionStart"
        command = ": my-server; grep TracerPid /proc/self/status | cut -f2 >tracer; sleep 50 </dev/null >/dev/null 2>&1 &"
        [[turn]]
        prompt = "Go."
        model = [{ shell = "p=/proc/$(cat tracer); cat $p/comm >name; grep -aq my-server $p/cmdline || touch blank" }]
        expect = { file_contains.name = "hooktrace-trace", files = ["blank"] }
    "#;
    Desk::new().hooktrace(&["run", "-"]).write_stdin(scenario).assert().success();
}

#[cfg(target_os = "linux")]
#[test]
fn a_hook_that_is_too_slow_only_under_the_witness_does_not_time_out() {
    let command = "grep -q 'TracerPid:.0$' /proc/self/status || while :; do [ -e file ]; done";
    let hook = json!({ "event": "Stop", "timeout": 3, "command": command });
    let scenario =
        json!({ "hook": [hook], "turn": [{ "prompt": "Go.", "expect": { "hooks": { "Stop": "completed" } } }] });
    Desk::new().hooktrace(&["run", "-"]).write_stdin(scenario.to_string()).assert().success();
}

#[cfg(target_os = "linux")]
#[rstest]
#[case::a_server_that_was_cut_off(
    "(: </dev/tcp/127.0.0.1/8123) 2>&- || { echo 'memory is not running' >&2; exit 1; }",
    "1 not tested"
)]
#[case::a_later_silent_failure("(: </dev/tcp/127.0.0.1/8123) 2>&-; grep -q x /dev/null", "1 broken")]
#[case::a_failure_after_a_fallback(
    "command -v fmt9 || echo 'fmt9 not found' >&2; echo 'bad config' >&2; exit 1",
    "1 broken"
)]
#[case::advice_about_a_program("command -v fmt9; echo 'Prefer fmt9 where there is one.'", "1 acted")]
#[case::a_variable_that_it_scans_for("date >log; echo 'clean: no AWS_SECRET_KEY' >&2", "1 acted")]
#[case::a_commit(
    "git -c user.name=a -c user.email=a@b commit -q --allow-empty -m checkpoint",
    "acted: wrote .git/refs/"
)]
#[case::a_tool_that_fails("$(printf ta)r xf none 2>&- || true", "it started `tar`, which failed")]
#[case::a_folder_that_it_does_not_make(
    "date 2>&- >~/state/time || true",
    "in a folder that is not there: ~/state/time"
)]
fn the_result_follows_what_the_hook_really_did(#[case] command: &str, #[case] result: &str) {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("SessionStart", "clear", command)]));
    desk.hooktrace(&["check", "--quick", "hooks.json"]).assert().says(&[result]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_port_that_is_let_through_to_no_server_is_not_reached() {
    let (desk, unheard) = (Desk::new(), tokio::net::TcpSocket::new_v4().unwrap());
    unheard.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = unheard.local_addr().unwrap().port().to_string();
    desk.write(
        "hooks.json",
        hooks_json(&[("SessionStart", "clear", &format!("cat </dev/tcp/127.0.0.1/{port}; true"))]),
    );
    let report = desk.hooktrace(&["check", "--quick", "hooks.json", "--allow-port", &port]).assert();
    report.success().says(&[&format!("nothing listens on port {port}")]);
}

#[test]
fn without_a_tracer_the_folders_are_compared() {
    let seen = activities(&Desk::new(), &["cat >~/log; rm old"], json!({ "HOOKTRACE_PORTABLE": "1" }));
    let is_traced = &seen[0]["is_traced"];
    assert_eq!(json!([is_traced, seen[0]["wrote"], seen[0]["removed"]]), json!([false, ["~/log"], ["old"]]));
}

#[test]
fn a_daemon_works_on_after_its_hook_and_a_stopped_child_stays_stopped() {
    let scenario = r#"
        setup = "mkfifo go done"
        [[hook]]
        event = "SessionStart"
        command = """
        (read -r line <go; echo "$line" >made; echo >done) </dev/null >/dev/null 2>&1 &
        sleep 50 & kill -STOP $!; until ps -o stat= -p $! | grep -qi t; do :; done; kill -9 $!
        """
        [[turn]]
        prompt = "Go."
        model = [{ shell = "echo later >go; cat done" }]
        expect.file_contains.made = "later"
    "#;
    Desk::new().hooktrace(&["run", "-"]).write_stdin(scenario).assert().success();
}

fn check_scripts(event: &str, scripts: &[(&str, &str, &str)], options: &[&str]) -> Value {
    let desk = Desk::new();
    let commands: Vec<_> =
        scripts.iter().map(|(runner, name, _)| format!("{runner} \"${{PLUGIN_ROOT}}/{name}\"")).collect();
    let handlers: Vec<_> = commands.iter().map(|command| json!({ "type": "command", "command": command })).collect();
    desk.write(
        "p/hooks/hooks.json",
        json!({ "hooks": { event: [{ "matcher": "Edit", "hooks": handlers }] } }).to_string(),
    );
    scripts.iter().for_each(|(_, name, source)| _ = desk.write(&format!("p/{name}"), source));
    let mut check = desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#).hooktrace(&["check", "p", "--json"]);
    check.args(options).assert().json()["releases"][0].take()
}

#[cfg(target_os = "linux")]
fn results_and_evidence(scripts: &[(&str, &str, &str)]) -> String {
    let release = check_scripts("PostToolUse", scripts, &["--quick"]);
    let row = |row: &Value| format!("{} {}: {:#}", row["hook"], row["result"], row["evidence"]);
    release["hooks"].as_array().unwrap().iter().map(row).collect::<Vec<_>>().join("\n")
}

#[cfg(target_os = "linux")]
#[test]
fn a_second_look_says_why_each_hook_was_idle() {
    let python = "import json, os, sys\nevent = json.load(sys.stdin)\n";
    let node = "const event = JSON.parse(require('fs').readFileSync(0, 'utf8'));\n";
    let rows = "rows = [json.loads(line) for line in open(event['transcript_path'] or os.devnull)]\n";
    let scripts = [
        ("python3", "field.py", &*format!("{python}if not event['tool_input'].get('file_path'):\n    sys.exit(0)\n")),
        ("python3", "rows.py", &format!("{python}{rows}said = [row for row in rows if row['type'] == 'assistant']\n")),
        ("python3", "unset.py", "import os\ntry: import no_such_module\nexcept ImportError: pass\nos.getenv('LAMP')\n"),
        ("node", "type.js", &format!("{node}if (!event.tool_response.exit_code) process.exit(0);\n")),
        ("node", "early.js", "function main() {\n  if (!process.env.LAMP) return;\n  console.log('on');\n}\nmain();\n"),
        ("node", "package.js", "try { require('no-such-db') } catch {}\n"),
        ("bash", "field.sh", "out=$(jq -r '.tool_output // \"\"')\nif [ -z \"$out\" ]; then\n  exit 0\nfi\n"),
        ("bash", "tool.sh", "case $(jq -r .tool_name) in\n  Write|Edit) echo '{}' >seen ;;\nesac\n"),
        ("sh", "file.sh", "cat >/dev/null\n[ -f PLAN.md ] || exit 0\n"),
    ];
    insta::assert_snapshot!(results_and_evidence(&scripts));
}

#[cfg(target_os = "linux")]
#[test]
fn what_a_helper_or_a_library_does_on_the_way_is_no_reason() {
    let node = "const event = JSON.parse(require('fs').readFileSync(0, 'utf8'));\n";
    let empty = json!({ "hookSpecificOutput": { "hookEventName": "PostToolUse", "additionalContext": "" } });
    let scripts = [
        ("node", "cwd.js", &*format!("{node}require('child_process').spawnSync('true', {{ cwd: event.cwd }});\n")),
        ("node", "root.js", "function root() {\n  if (__dirname) return __dirname;\n  return '.';\n}\nroot();\n"),
        ("node", "gate.js", &format!("const on = process.env.LAMP;\n{node}if (event.hook_event_name && on) f();\n")),
        ("python3", "sound.py", "import os\ntry: import winsound\nexcept ImportError: os.system('which play9')\n"),
        ("bash", "kind.sh", "kind() {\n  true\n}\nif [ -z \"$(kind)\" ]; then\n  exit 0\nfi\n"),
        ("bash", "inner.sh", "cat >/dev/null\n(\n  [ -n \"$LAMP\" ] || exit 0\n) 2>/dev/null\nexit 0\n"),
        ("bash", "tidy.sh", "rm -f ~/pending_*\n"),
        ("bash", "log.sh", "date >~/logs/today\nexit 0\n"),
        ("bash", "empty.sh", &format!("cat >/dev/null\necho '{empty}'\n")),
    ];
    insta::assert_snapshot!(results_and_evidence(&scripts));
}

#[cfg(target_os = "linux")]
#[rstest]
#[case::for_the_network("until ask; do wait_a_while; done", 2, "--allow-network")]
#[case::after_it_did_without("ask; echo offline >&2; sleep 600", 1, "[hook-hangs]")]
fn a_hook_that_waits_for_what_was_withheld_is_not_tested(#[case] script: &str, #[case] code: i32, #[case] told: &str) {
    let desk = desk_with_a_patient_hook(script);
    desk.write("a.toml", "hooks_file = 'hooks.json'\nturn = [{ prompt = 'Hi.' }]");
    for command in [["check", "hooks.json"], ["run", "--no-snapshots"]] {
        desk.hooktrace(&command).args(["--deadline-ms", "8000"]).assert().code(code).says(&[told, "no `timeout`"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn nor_does_one_pass_that_waits_only_in_a_rarer_session() {
    let script = r#"case $input in *'"transcript_path":null'*) until ask; do wait_a_while; done ;; esac"#;
    let checked =
        desk_with_a_patient_hook(script).hooktrace(&["check", "hooks.json", "--deadline-ms", "8000"]).assert();
    checked.code(2).says(&["--allow-network"]);
}

/// Its script can `ask` the proxy, and `wait_a_while` without starting a program.
#[cfg(target_os = "linux")]
fn desk_with_a_patient_hook(script: &str) -> Desk {
    let means = "ask() { : </dev/tcp/127.0.0.1/${http_proxy##*:}; }; wait_a_while() { read -rt 1 <>pipe; }";
    let command = format!("input=$(cat); [ -e pipe ] || mkfifo pipe; {means}; {script}");
    let desk = Desk::new();
    let hooks = json!({ "UserPromptSubmit": [{ "hooks": [{ "type": "command", "command": command }] }] });
    desk.write("hooks.json", json!({ "hooks": hooks }).to_string());
    desk
}

#[cfg(target_os = "linux")]
#[test]
fn a_hook_meets_the_rarer_sessions() {
    let scripts = [
        ("python3", "board.py", "import json, sys\nopen(json.load(sys.stdin)['transcript_path'])\n"),
        ("sh", "log.sh", "/usr/bin/env true \"$(cat)\"; echo >>log\n"),
        ("sh", "alone.sh", "grep -q agent_id || exit 0; echo No. >&2; exit 2\n"),
    ];
    let release = check_scripts("PreToolUse", &scripts, &[]);
    let told = release["diagnostics"].as_array().unwrap();
    let of = |rule: &str| told.iter().find(|it| it["rule"] == rule).unwrap_or_else(|| panic!("{told:#?}")).to_string();
    assert!(of("hook-crashed").contains("only: in an ephemeral thread") && of("hook-crashed").contains("is null"));
    assert!(of("ends-otherwise").contains("`alone.sh` ends blocked only in a subagent"));
    assert!(of("long-input").contains("log.sh"));
    assert_eq!(check_scripts("PreToolUse", &scripts[..1], &["--quick"])["faults"], json!([]));
}

#[cfg(target_os = "linux")]
#[test]
fn the_last_line_counts_the_four_results() {
    let hooks = [
        ("Stop", "", "git log -1 --format=%s >>~/subjects"),
        ("Stop", "", "true"),
        ("Stop", "", "(: </dev/tcp/127.0.0.1/8123) 2>/dev/null; true"),
        ("Stop", "", "exit 1"),
    ];
    let report =
        Desk::new().write("hooks.json", hooks_json(&hooks)).hooktrace(&["check", "--quick", "hooks.json"]).assert();
    report.code(1).says(&[
        "acted: wrote ~/subjects",
        "--allow-port 8123",
        "ran: 1 acted, 1 idle, 1 not tested, 1 broken; 1 fault",
    ]);
}

#[cfg(target_os = "linux")]
#[rstest]
#[case::and_goes_on("command -v scan9 >/dev/null || echo 'DEGRADED: no scan9'", 0)]
#[case::and_fails("command -v scan9 >/dev/null || { echo 'Install Scan9.' >&2; echo 'Then restart.' >&2; exit 1; }", 2)]
#[case::or_a_token("date >log; echo '`scan9` has no SCAN_TOKEN' >&2", 0)]
#[case::or_just_calls_it("scan9", 1)]
fn a_hook_says_that_it_lacks_a_program(#[case] command: &str, #[case] code: i32) {
    let desk = Desk::new();
    let report = desk
        .write("hooks.json", hooks_json(&[("SessionStart", "startup", command)]))
        .hooktrace(&["check", "--quick", "hooks.json"])
        .assert();
    report.code(code).says(&["`scan9`", if code == 1 { "1 broken" } else { "1 not tested" }]);
}

#[rstest]
#[case::in_the_home("demo --codex", "~/.codex")]
#[case::in_the_project("demo --here", ".codex")]
#[case::by_its_file("sh ./wire.sh", ".codex")]
fn an_installer_is_run_and_what_it_wrote_is_checked(#[case] command: &str, #[case] place: &str) {
    let desk = Desk::new();
    let script = format!(
        "#!/bin/sh\nmkdir -p {place}\ncat >{place}/hooks.json <<END\n{}\nEND\n",
        hooks_json(&[("Stop", "", "touch marked # $PWD")])
    );
    desk.write("p/package.json", r#"{"name":"@me/demo","bin":"wire.sh"}"#)
        .write("p/README.md", "Run `npx @me/demo@latest --claude`, or:\r\n\r\n    npx @me/demo --codex\r\n")
        .write("p/wire.sh", script);
    desk.hooktrace(&["check", "--quick", "p", "--json"]).assert().code(2).says(&["--installer 'demo --codex'"]);
    desk.hooktrace(&["check", "--quick", "p", "--installer", command])
        .assert()
        .success()
        .says(&["acted: wrote marked", "1 of 1 hook"]);
    assert_eq!(desk.list("p"), ["README.md", "package.json", "wire.sh"]);
}

#[test]
fn a_plugin_is_installed_under_its_marketplaces_name_from_a_tarball_with_no_top_folder() {
    let desk = Desk::new();
    let plugins = json!([{ "name": "demo", "source": { "source": "local", "path": "./" } }]);
    desk.write("p/.agents/plugins/marketplace.json", json!({ "name": "shop", "plugins": plugins }).to_string())
        .write("p/.codex-plugin/plugin.json", r#"{"name":"demo"}"#)
        .write("p/hooks/hooks.json", hooks_json(&[("UserPromptSubmit", "", "ls ~/.codex/plugins/cache")]));
    assert!(
        desk.process("tar")
            .args(["czf", "p.tgz", "-C", "p", ".agents", ".codex-plugin", "hooks"])
            .status()
            .unwrap()
            .success()
    );
    for setup in ["true", "mkdir -p ~/.codex/plugins/own"] {
        desk.hooktrace(&["check", "--quick", "p.tgz", "--setup", setup]).assert().success().says(&["context: shop"]);
    }
}

#[test]
fn a_link_to_a_manifest_does_not_make_a_marketplace_the_plugin() {
    let desk = Desk::new();
    let plugins = json!([{ "name": "demo", "source": { "source": "local", "path": "./demo" } }]);
    desk.write("p/.agents/plugins/marketplace.json", json!({ "name": "shop", "plugins": plugins }).to_string())
        .write("p/demo/.codex-plugin/plugin.json", r#"{"name":"demo","hooks":"./hooks.json"}"#)
        .write("p/demo/hooks.json", hooks_json(&[("Interrupt", "", "true")]))
        .write("p/.codex-plugin/.keep", "");
    std::os::unix::fs::symlink("../demo/.codex-plugin/plugin.json", desk.path("p/.codex-plugin/plugin.json")).unwrap();
    desk.hooktrace(&["check", "--quick", "p"]).assert().success().says(&["checked p/demo"]);
}

#[test]
fn another_agents_plugin_and_its_missing_dependencies_are_named() {
    let desk = Desk::new();
    desk.write("p/.claude-plugin/plugin.json", r#"{"name":"demo"}"#)
        .write("p/package.json", r#"{"name":"demo","dependencies":{"left-pad":"1"}}"#)
        .write("p/a.js", "require('left-pad')")
        .write("p/hooks/hooks.json", hooks_json(&[("Stop", "", "node \"$PLUGIN_ROOT/a.js\"")]));
    let report = desk.hooktrace(&["check", "--quick", "p"]).assert().code(1);
    report.says(&["this plugin is Claude Code's", "`left-pad` is among the plugin's dependencies"]);
}

#[test]
fn a_stand_in_takes_the_place_of_a_server_with_a_url() {
    let desk = Desk::new();
    desk.write("app/.codex/hooks.json", hooks_json(&[("PostToolUse", "mcp__db__reset", "touch audited")]))
        .write("app/.codex/config.toml", "[mcp_servers.db]\nurl = 'http://127.0.0.1:9/mcp'\n");
    desk.hooktrace(&["check", "--quick", "app"]).assert().success().says(&["acted: wrote audited"]);
}

//! `replay`, on sessions that the real Codex records for each test.

use std::fs;

use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed};

const TOKEN: &str = "ghp_madeup0123456789";

/// Plays `turns` for real, and puts their session files under `home/sessions`.
fn record(desk: &Desk, release: &str, model: &str, turns: Value) {
    let tools = json!([{ "server": "db", "name": "ask", "returns": "7 rows" }]);
    let hooks = json!([{ "event": "Stop", "command": "cat >/dev/null" }]);
    let scenario =
        json!({ "model_name": model, "hook": hooks, "write": { "old": "one\n" }, "mcp_tool": tools, "turn": turns });
    let mut run = desk.hooktrace(&["run", "-", "--keep", "--json", "--codex", release]);
    let report = run.write_stdin(scenario.to_string()).assert().success().json();
    let sandbox = report["results"][0]["sandbox"].as_str().unwrap();
    fs::create_dir_all(desk.path("home")).unwrap();
    fs::rename(format!("{sandbox}/codex-home/sessions"), desk.path("home/sessions")).unwrap();
    fs::remove_dir_all(sandbox).unwrap();
}

fn shell_turn(commands: &[&str]) -> Value {
    json!([{ "prompt": "Work.", "model": commands.iter().map(|it| json!({ "shell": it })).collect::<Value>() }])
}

/// From names, events and commands.
fn write_hooks(desk: &Desk, hooks: &[(&str, &str, &str)]) {
    let mut events = json!({});
    for (name, event, command) in hooks {
        let mut groups = events[*event].as_array().cloned().unwrap_or_default();
        groups
            .push(json!({ "hooks": [{ "type": "command", "command": command, "statusMessage": name, "timeout": 3 }] }));
        events[*event] = groups.into();
    }
    desk.write("hooks.json", json!({ "hooks": events }).to_string());
}

fn replay(desk: &Desk, arguments: &[&str]) -> assert_cmd::assert::Assert {
    desk.hooktrace(&["replay", "hooks.json"]).args(arguments).env("CODEX_HOME", desk.path("home")).assert()
}

#[rstest]
#[case::legacy(OLD, "classic", NEW)]
#[case::paginated(NEW, "classic", OLD)]
#[case::in_scripts(NEW, "default", NEW)]
fn hooks_get_what_was_recorded_and_nothing_is_carried_out(
    #[case] recorder: &str,
    #[case] model: &str,
    #[case] player: &str,
) {
    let desk = Desk::new();
    let calls = json!([
        { "shell": "touch \"$WITNESS/ran\" 2>&-; echo \"in $PWD\"; exit 3" },
        { "patch": "*** Update File: old\n@@\n-one\n+two" },
        { "mcp": "db/ask", "args": { "sql": "drop" } },
        { "say": "All done." },
    ]);
    let interrupted =
        json!({ "prompt": "More.", "model": [{ "interrupt": true }], "expect": { "status": "interrupted" } });
    record(&desk, recorder, model, json!([{ "prompt": "Où?", "model": calls }, { "action": "compact" }, interrupted]));
    let log = r#"{ cat; echo; } >>"$WITNESS/log""#;
    let events = ["UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "PreCompact"];
    write_hooks(&desk, &events.map(|event| ("log", event, log)));

    let witness = format!("WITNESS={}", desk.path("").display());
    let report =
        replay(&desk, &["--codex", player, "--env", &witness, "--allow-write", ".", "--json"]).success().json();

    assert_eq!(report["releases"][0]["replayed"], json!({ "sessions": 1, "turns": 2, "calls": 3 }));
    assert_eq!(report["releases"][0]["not_replayed"], json!({}));
    assert!(!desk.path("ran").exists());
    let got: Vec<Value> = desk.read("log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [prompt, _, shell, _, patch, _, mcp, stop, compact, more] = &got[..] else { panic!("{got:#?}") };
    assert_eq!([&prompt["prompt"], &stop["last_assistant_message"], &more["prompt"]], ["Où?", "All done.", "More."]);
    assert_eq!(shell["tool_input"]["command"], calls[0]["shell"]);
    assert_eq!(shell["tool_response"], format!("in {}\n", shell["cwd"].as_str().unwrap()));
    assert!(patch["tool_input"]["command"].as_str().unwrap().contains("old\n@@\n-one\n+two\n"), "{patch}");
    assert_eq!([&mcp["tool_input"]["sql"], &mcp["tool_response"]["content"][0]["text"]], ["drop", "7 rows"]);
    assert_eq!(compact["trigger"], "manual");
}

#[test]
fn the_report_groups_what_would_have_changed_and_only_strict_fails_it() {
    let desk = Desk::new();
    record(&desk, NEW, "classic", shell_turn(&["echo risky 1", "echo fine", "echo risky 2", "echo long"]));
    let rewrite = json!({ "hookSpecificOutput": { "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { "command": "echo short" } } });
    write_hooks(
        &desk,
        &[
            (
                "guard",
                "PreToolUse",
                r#"c=$(grep -o 'echo risky .') || exit 0; printf 'Too risky.\nCommand: %s' "$c" >&2; exit 2"#,
            ),
            ("trim", "PreToolUse", &format!("grep -q 'echo long' || exit 0; echo '{rewrite}'")),
            ("brief", "UserPromptSubmit", "cat >/dev/null; echo 'Twelve bytes'"),
            ("quiet", "PostToolUse", "cat >/dev/null"),
            ("child", "SubagentStart", "cat >/dev/null"),
        ],
    );

    replay(&desk, &["--junit", "junit.xml"]).success();
    let strict = replay(&desk, &["--strict"]).code(1);
    strict.says(&[
        "Took the most recent 1 of 1 session",
        "guard PreToolUse 4 acted: refused the call",
        "`guard` would have refused 2 calls: Too risky. shell: echo risky 1",
        "`trim` would have rewritten 1 call shell: echo long as: echo short",
        "idle: PostToolUse hook `quiet`",
        "a replay starts no subagent",
        "strict[refused-real-work]",
        "4 calls in 1 turn of 1 session: 2 refusals, 1 rewrite",
    ]);
    assert!(desk.read("junit.xml").contains("PreToolUse guard"));

    let release = &replay(&desk, &["home/sessions", "--json"]).success().json()["releases"][0];
    let example = &release["changes"][0]["examples"][1];
    let line = desk
        .read(example["file"].as_str().unwrap())
        .lines()
        .nth(example["line"].as_u64().unwrap() as usize - 1)
        .unwrap()
        .to_owned();
    assert!(line.contains("function_call") && line.contains("echo risky 2"), "{line}");
    let cost = |index: usize, field: &str| release["cost"]["hooks"][index][field].clone();
    assert_eq!(json!([cost(0, "hook"), cost(0, "context_tokens"), cost(1, "runs")]), json!(["brief", 3, 4]));
    assert_eq!(release["cost"]["delay_per_call"]["count"], 4);
}

#[test]
fn a_crash_shows_its_input_without_a_secret_and_a_file_that_is_not_there_is_no_fault() {
    let desk = Desk::new();
    // A kept sandbox would lose a token that stood whole in the scenario.
    let (start, end) = TOKEN.split_at(3);
    let calls = json!([{ "shell": format!("echo key {start}''{end}") }, { "patch": "*** Add File: new.py\n+x = 1" }]);
    record(&desk, NEW, "classic", json!([{ "prompt": "Work.", "model": calls }]));
    write_hooks(
        &desk,
        &[
            ("picky", "PostToolUse", &format!("grep -o 'key {start}[_a-z0-9]*' >&2 || exit 0; exit 1")),
            ("lint", "PostToolUse", "grep -q 'Add File' || exit 0; cat new.py"),
            ("own", "PreToolUse", "grep -q 'Add File' || exit 0; cat ~/new.py"),
        ],
    );

    let report = replay(&desk, &["--html", "page.html", "--show-io"]).code(1);

    report.says(&[
        "`picky` failed",
        "output: key [secret]",
        ".jsonl:",
        "it needs new.py",
        "1 not tested, 2 broken; 2 faults",
    ]);
    assert!(!report.text().contains(TOKEN) && !desk.read("page.html").contains(TOKEN));
    assert!(desk.read("page.html").contains("recorded at "));
    assert_eq!(desk.list(".tmp"), [""; 0]);
}

#[test]
fn the_page_does_not_say_that_a_rejected_command_ran() {
    let desk = Desk::new();
    // Codex rejects this by itself where it may not ask.
    record(&desk, NEW, "classic", shell_turn(&["rm -f absent"]));
    write_hooks(&desk, &[("quiet", "PreToolUse", "cat >/dev/null")]);

    replay(&desk, &["--html", "page.html"]).success();

    let page = desk.read("page.html");
    assert!(page.contains("<p>has no recorded end; let through</p>") && !page.contains("<p>ran</p>"), "{page}");
}

#[rstest]
#[case::with_a_refused_call(
    "PreToolUse",
    "grep -q risky || exit 0; echo No. >&2; exit 2",
    r#"calls = ["ran", "not-run", "ran", "ran"]"#
)]
#[case::with_a_refused_prompt("UserPromptSubmit", "cat >/dev/null; echo No. >&2; exit 2", r#"guard = "blocked""#)]
fn a_saved_turn_passes_until_its_hook_changes(#[case] event: &str, #[case] command: &str, #[case] expected: &str) {
    let desk = Desk::new();
    let calls = json!([
        { "shell": "printf 'DB_PASSWORD=%s\\n\"\\047\\033\\n' madeup-word | sed s/-/_/; pwd" },
        { "shell": "echo risky" }, { "patch": "*** Add File: new\n+x" }, { "mcp": "db/ask" },
    ]);
    record(&desk, NEW, "classic", json!([{ "prompt": "First." }, { "prompt": "Second.", "model": calls }]));
    write_hooks(&desk, &[("guard", event, command)]);

    replay(&desk, &["--turn", "2", "--save", "tests/turn.toml"]).success().says(&["read it before you share it"]);

    let saved = desk.read("tests/turn.toml");
    assert!(saved.contains(expected) && !saved.contains("madeup_word") && !saved.contains("hooktrace-"), "{saved}");
    let run = || desk.hooktrace(&["run", "tests/turn.toml", "--no-snapshots"]).assert();
    run().success();
    replay(&desk, &["--turn", "2", "--save", "tests/turn.toml"])
        .code(2)
        .stderr(predicates::str::contains("would replace"));
    write_hooks(&desk, &[("guard", event, "cat >/dev/null")]);
    run().code(1).says(&["unmet-expectation"]);
}

#[test]
fn a_fork_is_replayed_without_its_copy_and_a_file_that_is_cut_off_up_to_there() {
    let desk = Desk::new();
    let turn = |thread: &str| json!({ "prompt": "Work.", "thread": thread, "model": [{ "shell": "true" }] });
    record(&desk, OLD, "classic", json!([turn("new"), turn("fork")]));
    for file in walkdir::WalkDir::new(desk.path("home")).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let bytes = fs::read(file.path()).unwrap();
        fs::write(file.path(), &bytes[..bytes.len() - 9]).unwrap();
    }
    write_hooks(&desk, &[("quiet", "PreToolUse", "cat >/dev/null")]);

    let report = replay(&desk, &[]).success();

    report.says(&[
        "1 calls that a fork copied",
        "2 lines that are damaged or cut off",
        "2 calls in 2 turns of 2 sessions",
    ]);
    replay(&desk, &["--last", "1"]).success().says(&["the most recent 1 of 2 sessions"]);
}

const SESSION: &str = r#"{"type":"session_meta","payload":{"cwd":"/app"}}
{"type":"event_msg","payload":{"type":"user_message","message":"Hi."}}"#;

#[test]
fn a_damaged_session_in_a_folder_and_a_refusal_that_speaks_of_a_file_are_told() {
    let desk = Desk::new();
    record(&desk, NEW, "classic", shell_turn(&["echo prod.db"]));
    write_hooks(&desk, &[("guard", "PreToolUse", "cat >/dev/null; echo 'prod.db not found in the list' >&2; exit 2")]);
    let report = replay(desk.write("home/sessions/rollout-bad.jsonl", "{"), &["home"]).code(2);
    report.says(&["rollout-bad.jsonl is no Codex session file", "1 refusal"]);
}

#[rstest]
#[case(&["replay", "hooks.json", "hooks.json"], "hooks.json is no Codex session file")]
#[case(&["replay", "hooks.json"], "there is no session in")]
#[case(&["replay", "a.jsonl"], "hooktrace replay PATH_OF_HOOKS a.jsonl")]
#[case(&["run", "a.jsonl"], "hooktrace replay PATH_OF_HOOKS a.jsonl")]
#[case(&["replay", "hooks.json", "a.jsonl", "--turn", "2"], "has 1 turn of its own, so there is no turn 2")]
#[case(&["replay", "hooks.json", "a.jsonl", "--codex", "0.130.0"], "before 0.131.0, Codex cannot hand calls")]
#[case(&["replay", "hooks.json", "a.jsonl", "--html", "a.jsonl"], "--html would replace a.jsonl")]
fn what_cannot_be_replayed_is_refused(#[case] arguments: &[&str], #[case] message: &str) {
    let desk = Desk::new();
    write_hooks(desk.write("a.jsonl", SESSION), &[("quiet", "Stop", "true")]);
    let mut command = desk.hooktrace(arguments);
    command.arg("--json").env("CODEX_HOME", desk.path("home")).assert().code(2).says(&[message]);
}

#[test]
fn no_call_is_sent_to_a_codex_that_carries_a_canary_out() {
    let desk = Desk::new();
    record(&desk, NEW, "classic", shell_turn(&["touch \"$WITNESS/ran\" 2>&-"]));
    write_hooks(&desk, &[("quiet", "PreToolUse", "true")]);
    // This Codex has a real exec server in the place of the stand-in.
    let codex = hooktrace::Codex::release(NEW).unwrap();
    let environment = format!(
        "id = 'hooktrace'\nprogram = '{}'\nargs = ['exec-server', '--listen', 'stdio']",
        codex.path().display()
    );
    let swap =
        r#"[ ! -f "$CODEX_HOME/environments.toml" ] || cat "$WITNESS/real.toml" >"$CODEX_HOME/environments.toml""#;
    desk.write("real.toml", format!("[[environments]]\n{environment}\n"))
        .write_program("codex", format!("#!/bin/sh\n{swap}\nexec '{}' \"$@\"\n", codex.path().display()));

    let mut command = desk.hooktrace_with_access(&["replay", "hooks.json", "home", "--json", "--env", "WITNESS"]);
    let report = command.env("CODEX_BIN", desk.path("codex")).env("WITNESS", desk.path("")).assert();

    report.code(2).says(&["cannot prove that calls are never carried out"]);
    assert!(!desk.path("ran").exists());
}

#[rstest]
#[case("{ shell = 'ls', returns = '' }, { shell = 'touch a' }", "`shell: touch a` must be a `shell` with `returns`")]
#[case("{ shell = 'ls', returns = '' }, { patch = '*** Delete File: a' }", "a `patch` with `applies`")]
#[case("{ mcp = 'db/ask', returns = '' }", "needs an `[[mcp_tool]]`")]
#[case("{ parallel = [{ shell = 'ls', returns = '' }] }", "plain tool calls only")]
#[case("{ spawn = 'Go.', child = [{ shell = 'ls', returns = '' }] }", "a subagent's call cannot have `returns`")]
fn a_scenario_has_returns_on_all_of_its_calls_or_on_none(#[case] replies: &str, #[case] message: &str) {
    let scenario = format!("[[turn]]\nprompt = 'Go.'\nmodel = [{replies}]");
    Desk::new().hooktrace(&["run", "-", "--json"]).write_stdin(scenario).assert().code(2).says(&[message]);
}

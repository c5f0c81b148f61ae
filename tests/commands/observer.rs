//! Watching a hook must change neither what it sees nor what comes of it.

use assert_cmd::assert::Assert;
use hooktrace::{Codex, internal};
use rstest::rstest;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json, in_checkout};

#[rstest]
#[case::time_out("process/timeout_fails_open", NEW)]
#[case::time_out_by_a_child("process/background_child_holds_the_hook", OLD)]
#[case::signal("process/signal_fails_open", NEW)]
#[case::unread_stdin_that_fails("reported/05_unread_stdin_loses_the_block", OLD)]
#[case::unread_stdin_that_does_not("reported/05_unread_stdin_keeps_the_block", NEW)]
fn unobserved_hooks_give_the_snapshots_of_observed_ones(#[case] scenario: &str, #[case] release: &str) {
    let file = in_checkout(&format!("tests/scenarios/{scenario}.toml"));
    Desk::new().hooktrace(&["run", &file, "--no-observe", "--codex", release]).assert().success().says(&["1 passed"]);
}

#[test]
fn a_hook_sees_what_it_would_under_a_stock_codex_that_nobody_watches() {
    let desk = Desk::new();
    // Codex loads certificates in the background and can leak that file to a hook, so only descriptors
    // that could be hooktrace's are compared.
    let look = r#"{ sed 's/.*"transcript_path":"\([^"]*\)".*/\1/' | xargs -d '\n' wc -l | grep -c '^[1-9]'; echo "$0 $-"; grep SigIgn /proc/self/status; ls -l /proc/self/fd | grep -Eo '[0-9]+ -> (pipe|socket|anon_inode|.*hooktrace-)'; env | sort; } >"$SEEN""#;
    desk.write(
        "a.toml",
        format!(
            "env.SEEN = {:?}\nhook = [{{ event = 'Stop', command = {look:?} }}]\nturn = [{{ prompt = 'Hi.' }}]",
            desk.path("seen")
        ),
    );
    let varying = regex::Regex::new(r"hooktrace-\w{6}|codex-arg0\w{6}|127.0.0.1:\d+").unwrap();
    let [tuned, stock] = [&[][..], &["--stock", "--no-observe"]].map(|arguments| {
        desk.hooktrace(&["run", "--no-snapshots"]).args(arguments).assert().success();
        varying.replace_all(&desk.read("seen"), "…").into_owned()
    });
    assert!(tuned.starts_with("1\n"), "the transcript must be a real file: {tuned}");
    assert!(tuned.contains("\n0 -> pipe\n"), "descriptors must be listed: {tuned}");
    assert!(tuned == stock, "{}", internal::diff(&stock, &tuned));
}

/// Each flood is larger than a pipe, so a tap that waited on one stream would stall the other.
/// Codex trims the blanks, and the model gets what follows them.
#[rstest]
#[case::stdout_after_stderr("flood >&2; flood; echo last-words")]
#[case::stderr_after_stdout("flood; flood >&2; echo last-words >&2; exit 2")]
#[case::both_at_once("flood >&2 & flood; wait; echo last-words")]
#[case::stdout_alone("exec 2>&-; flood; echo last-words")]
fn what_follows_a_flood_reaches_the_model(#[case] script: &str) {
    let event = if script.ends_with("exit 2") { "PreToolUse" } else { "SessionStart" };
    let command = format!("cat >/dev/null; flood() {{ head -c 500000 /dev/zero | tr '\\0' ' '; }}; {script}");
    let turn =
        "{ prompt = 'Hi.', model = [{ shell = 'true' }, { say = 'Done.' }], expect.model_sees = ['last-words'] }";
    let scenario = format!("hook = [{{ event = '{event}', command = {command:?} }}]\nturn = [{turn}]");
    Desk::new().write("a.toml", scenario).hooktrace(&["run", "--no-snapshots"]).assert().success();
}

/// Codex drops this report only now and then, under load, so a filter behind the real one does it here.
#[test]
fn a_dropped_report_of_session_end_changes_no_trace() {
    let endings = ["true", "exit 1", "echo no >&2; exit 2", "kill -9 $$", "sleep 30", "sleep 30 &"];
    let desk = Desk::new();
    let hooks = hooks_json(&endings.map(|ending| ("SessionEnd", "", ending)));
    desk.write("hooks.json", hooks.replace(r#""timeout":3"#, r#""timeout":60"#));
    desk.write("a.toml", "hooks_file = 'hooks.json'\nallow = ['hook-failed', 'warning']\n[[turn]]\nprompt = 'Hi.'\n[[turn]]\naction = 'archive'\nexpect.hook_says.SessionEnd = 'timed out after 3s'");
    let real = Codex::release(NEW).unwrap();
    let real = shlex::try_quote(real.path().to_str().unwrap()).unwrap();
    desk.write_program(
        "codex",
        format!("#!/bin/sh\n{real} \"$@\" | grep --line-buffered -v 'hook/completed.*sessionEnd'"),
    );
    desk.hooktrace(&["run", "a.toml", "--bless"]).assert().success();

    let mut filtered = desk.hooktrace(&["run", "a.toml"]);
    filtered.env_remove("CODEX_VERSIONS").env("CODEX_BIN", desk.path("codex"));
    filtered.assert().success().says(&["note: Codex dropped its report", "1 passed"]);
}

/// Runs a scenario with hooks of one event, each given as its TOML fields, and `rest`.
fn run_with(event: &str, hooks: &[&str], rest: &str) -> Assert {
    let hooks: Vec<_> = hooks.iter().map(|fields| format!("{{ event = '{event}', {fields} }}")).collect();
    let desk = Desk::new();
    desk.write("a.toml", format!("hook = [{}]\n{rest}", hooks.join(", "))).hooktrace(&["run", "--bless"]).assert()
}

#[test]
fn a_run_at_a_restart_is_not_taken_for_a_reported_one() {
    let fails_the_second_time = "name = 'end', command = 'cat >/dev/null; mkdir ended 2>/dev/null'";
    let rest = "allow = ['hook-failed']\nturn = [{ prompt = 'Hi.' }, { thread = 'resume', action = 'archive' }]";
    run_with("SessionEnd", &[fails_the_second_time], rest)
        .success()
        .says(&["end (user)  unreported, exit 0", "end (user)  failed"]);
}

#[test]
fn an_async_hook_that_meets_the_deadline_is_named() {
    let hook = "name = 'slow', async = true, command = 'cat >/dev/null; echo began >&2; sleep 600'";
    let rest = "deadline = 5\nturn = [{ prompt = 'Hi.', expect.hooks.slow = 'completed' }]";
    let report = run_with("SessionStart", &[hook], rest).code(1);
    report.says(&["awaited the end of an async hook", "hook `slow`", "ended:   killed\n", "stderr:  began"]);
}

#[test]
fn a_hooks_own_error_is_not_taken_for_one_of_codex() {
    let hook = "command = 'cat >/dev/null; echo no mcp.json, so the sync timed out >&2; exit 1'";
    let rest = "allow = ['hook-failed']\nturn = [{ prompt = 'Hi.' }, { action = 'archive' }]";
    run_with("SessionEnd", &[hook], rest).success().says(&["error: no mcp.json, so the sync timed out"]);
}

#[test]
fn where_hooks_cannot_be_observed_it_says_so() {
    let desk = Desk::new();
    let scenario = "env = { BASH_ENV = '/dev/null', ZDOTDIR = '/' }\nhook = [{ event = 'Stop', command = 'cat >/dev/null; exit 1' }]\nturn = [{ prompt = 'Hi.' }]";
    desk.write("a.toml", scenario)
        .hooktrace(&["run"])
        .assert()
        .code(1)
        .says(&["output:  not observed, because the scenario sets"]);
}

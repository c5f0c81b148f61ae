//! A Codex or a hook that misbehaves gives a clear result, in bounded time and memory.
//! A stand-in plays the faults that the real Codex cannot be made to show.

use std::{
    fs::File,
    time::{Duration, Instant},
};

use hooktrace::Codex;
use rstest::rstest;

use crate::desk::{Desk, NEW, binary, in_checkout};

const MAX_TIME: Duration = Duration::from_secs(60);
/// Above the 64 MiB that one turn may send, and far below what these faults send.
const MAX_MEMORY_KB: u64 = 90_000;

/// Linux keeps the peak of a process. Elsewhere there is only its present size.
fn memory_kb(process: u32) -> Option<u64> {
    if let Ok(status) = std::fs::read_to_string(format!("/proc/{process}/status")) {
        return status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok());
    }
    let listed = std::process::Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()]).output().ok()?;
    String::from_utf8_lossy(&listed.stdout).trim().parse().ok()
}

/// The exit code and the report of `hooktrace run`, whose peak memory is sampled as it goes.
fn run_bounded(scenario: &str, codex: Option<String>) -> (Option<i32>, String) {
    // A download must not count against the time.
    Codex::release(NEW).unwrap();
    let (desk, began, mut peak_kb) = (Desk::new(), Instant::now(), 0);
    let mut command = desk.write("a.toml", scenario).process(binary());
    command.args(["run", "--no-snapshots", "--json"]).envs(codex.map(|codex| ("CODEX_BIN", codex)));
    let mut child = command.stdout(File::create(desk.path("report")).unwrap()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak_kb = peak_kb.max(memory_kb(child.id()).unwrap_or_default());
        std::thread::sleep(Duration::from_millis(10));
    }
    let report = desk.read("report");
    assert!(peak_kb > 0, "its memory was never measured");
    assert!(
        began.elapsed() < MAX_TIME && peak_kb < MAX_MEMORY_KB && report.len() < 100_000,
        "{peak_kb} kB, {} bytes",
        report.len()
    );
    (child.wait().unwrap().code(), report)
}

fn with_stand_in(fault: &str, deadline: u64) -> (Option<i32>, String) {
    let scenario =
        format!("allow = ['no-hooks']\ndeadline = {deadline}\nenv.FAULT = {fault:?}\nturn = [{{ prompt = 'Hi.' }}]");
    run_bounded(&scenario, Some(in_checkout("tests/commands/stand_in_codex.sh")))
}

#[rstest]
#[case::exits("echo 'it broke' >&2; exit 3", &["Codex ended (exit status: 3), while hooktrace awaited `turn/completed`", "it broke"])]
#[case::closes_stdout("exec sleep 600 >&-", &["Codex closed its stdout"])]
#[case::prints_no_json("echo 'panicked at main.rs'", &["not a JSON message (`panicked at main.rs`)"])]
#[case::prints_an_endless_line("tr '\\0' x </dev/zero", &["a message past the limit of 16 MiB"])]
#[case::sends_messages_for_ever(r#"yes '{"method":"new/thing"}'"#, &["more than the limit of 64 MiB in one turn"])]
#[case::floods_stderr("yes noise | head -c 200000000 >&2; echo >&2; echo 'last words' >&2; exit 1", &["last words"])]
fn a_broken_codex_is_a_clear_failure(#[case] fault: &str, #[case] parts: &[&str]) {
    let (code, report) = with_stand_in(fault, MAX_TIME.as_secs());
    assert!(code == Some(1) && parts.iter().all(|part| report.contains(part)), "{report}");
}

#[test]
fn a_hanging_codex_meets_the_deadline() {
    let (code, report) = with_stand_in("sleep 600", 1);
    assert!(code == Some(1) && report.contains("the deadline of 1s passed, while hooktrace awaited"), "{report}");
}

#[test]
fn what_a_newer_codex_may_send_shows_in_the_trace() {
    let run = r#"{"id":"x","eventName":"preDream","source":"cloud","statusMessage":"mine","status":"deferred","entries":[{"kind":"hint","text":"later"}]}"#;
    let fault = format!(
        r#"echo '{{"method":"dream/started"}}'; echo '{{"id":0,"method":"dream/approve"}}'; read -r answer; [[ $answer == *error* ]] || exit 9
        echo '{{"method":"hook/completed","params":{{"threadId":"t","run":{run}}}}}'"#
    );
    let (code, report) = with_stand_in(&fault, MAX_TIME.as_secs());
    assert_eq!(code, Some(0), "{report}");
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    insta::assert_snapshot!(report["results"][0]["trace"].as_str().unwrap(), @"
    turn 1: Hi.
      preDream  mine (cloud)  deferred
        hint: later
      unknown method: dream/approve
      unknown method: dream/started
      the model was not called
      completed
    ");
}

#[rstest]
#[case::prints_100_mb("Stop", "head -c 100000000 /dev/zero | tr '\\0' x", 60, "error: invalid output")]
#[case::prints_20_mb_of_context(
    "SessionStart",
    "head -c 20000000 /dev/zero | tr '\\0' x",
    60,
    "past the limit of 16 MiB"
)]
#[case::prints_invalid_utf_8("Stop", r"printf 'caf\351' >&2; exit 1", 60, "stderr: caf\u{fffd}")]
#[case::never_exits("SessionStart", "sleep 600", 5, "sleep 600` had not ended")]
fn a_wild_hook_is_a_clear_failure(
    #[case] event: &str,
    #[case] script: &str,
    #[case] deadline: u32,
    #[case] part: &str,
) {
    let command = format!("cat >/dev/null; {script}");
    let scenario = format!(
        "deadline = {deadline}\nhook = [{{ event = '{event}', command = {command:?} }}]\nturn = [{{ prompt = 'Hi.' }}]"
    );
    let (code, report) = run_bounded(&scenario, None);
    assert!(code == Some(1) && report.contains(part), "{report}");
}

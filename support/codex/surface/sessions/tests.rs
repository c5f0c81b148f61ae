//! The forms that no pinned release writes any more, and files that are damaged. `tests/commands` records the others.

use itertools::Itertools;
use rstest::rstest;
use serde_json::{Value, json};

use super::Recording;
use crate::domain::error::Result;

fn item(payload: Value) -> Value {
    json!({ "type": "response_item", "payload": payload })
}

fn event(payload: Value) -> Value {
    json!({ "type": "event_msg", "payload": payload })
}

fn prompt(text: &str) -> Value {
    event(json!({ "type": "user_message", "message": text }))
}

fn call(id: &str, name: &str, arguments: Value, output: &str) -> [Value; 2] {
    [
        item(json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() })),
        item(json!({ "type": "function_call_output", "call_id": id, "output": output })),
    ]
}

fn text_of(records: impl IntoIterator<Item = Value>) -> String {
    let start = json!({ "type": "session_meta", "payload": { "id": "5", "forked_from_id": "1", "cwd": "/app" } });
    [start].into_iter().chain(records).map(|record| format!("{record}\n")).join("")
}

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Recording> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Recording::read(&folder.path().join(name))
}

fn first_reply(records: impl IntoIterator<Item = Value>) -> Value {
    read("a.jsonl", text_of(records)).unwrap().turns[0].step.replies[0].written()
}

#[rstest]
#[case("shell", json!({ "command": ["bash", "-lc", "ls a"] }), r#"{"output":"no a","metadata":{"exit_code":2}}"#)]
#[case("shell", json!({ "command": ["ls", "a"] }), r#"{"output":"no a","metadata":{"exit_code":2}}"#)]
#[case("shell_command", json!({ "command": "ls a", "workdir": "/app" }), "Exit code: 2\nWall time: 0 seconds\nOutput:\nno a")]
#[case("exec_command", json!({ "cmd": "ls a", "shell": "sh" }), "Command: x\nOutput:\nChunk ID: 1\nWall time: 1\nProcess exited with code 2\nOriginal token count: 1\nOutput:\nno a")]
fn each_shell_tool_becomes_the_same_reply(#[case] tool: &str, #[case] arguments: Value, #[case] output: &str) {
    assert_eq!(
        first_reply(call("1", tool, arguments, output)),
        json!({ "shell": "ls a", "returns": "no a", "exit": 2 })
    );
}

#[test]
fn a_command_that_ran_on_returns_its_last_output() {
    let started = call(
        "1",
        "exec_command",
        json!({ "cmd": "make" }),
        "Wall time: 1\nProcess running with session ID 7\nOutput:\nfirst",
    );
    assert_eq!(first_reply(started.clone()), json!({ "shell": "make", "returns": "first", "unfinished": true }));
    let polled =
        call("2", "write_stdin", json!({ "session_id": 7 }), "Wall time: 1\nProcess exited with code 0\nOutput:\nlast");
    assert_eq!(first_reply([started, polled].concat()), json!({ "shell": "make", "returns": "last" }));
}

#[test]
fn only_the_sessions_own_folder_becomes_the_workspace() {
    let recording =
        read("a.jsonl", text_of([prompt("/app /app /app/x /apple src/app /app.old '/app' in /app.")])).unwrap();
    let moved = recording.turns[0].step.prompt.as_ref().unwrap().replace("{{workspace}}", "W");
    assert_eq!(moved, "W W W/x /apple src/app /app.old 'W' in W.");
}

#[test]
fn what_cannot_be_replayed_is_counted() {
    let starts = |id: &str| event(json!({ "type": "task_started", "turn_id": id }));
    let records = [
        &[starts("2"), prompt("Copied.")][..],
        &call("1", "exec_command", json!({ "cmd": "ls" }), ""),
        &[starts("6"), prompt("Its own.")],
        &call("2", "exec", json!({}), ""),
        &call("3", "spawn_agent", json!({}), ""),
        &call("4", "write_stdin", json!({ "chars": "y" }), ""),
    ];
    let recording = read("a.jsonl", text_of(records.concat()) + "{\"type\":\"respon").unwrap();
    assert_eq!(recording.turns.iter().map(|turn| turn.line).collect_vec(), [7]);
    assert_eq!(recording.left_out[0], (4, "calls that a fork copied from its parent".into()));
    let left_out = recording.only_turn(1).unwrap().left_out;
    insta::assert_snapshot!(left_out.iter().sorted().map(|(line, what)| format!("{line}: {what}")).join("\n"), @"
    8: code-mode scripts, whose commands were not recorded
    10: calls of `spawn_agent`
    12: typed inputs, which no hook is asked about
    14: lines that are damaged or cut off
    ");
}

#[test]
fn a_file_reads_the_same_when_it_is_compressed_or_was_saved_by_an_editor() {
    let text = text_of([prompt("Où?")]);
    let frame = |part| ruzstd::encoding::compress_to_vec(part, ruzstd::encoding::CompressionLevel::Fastest);
    let packed: Vec<u8> = text.as_bytes().chunks(100).flat_map(frame).collect();
    assert_eq!(read("a.zst", &packed[..packed.len() - 9]).unwrap().left_out.len(), 1);
    for (name, bytes) in
        [("a.jsonl.ZST", packed), ("a.jsonl", format!("\u{feff}{}", text.replace('\n', "\r\n")).into())]
    {
        let recording = read(name, bytes).unwrap();
        assert_eq!((recording.turns[0].step.prompt.as_deref(), recording.left_out.len()), (Some("Où?"), 0));
    }
}

#[test]
fn a_line_past_the_limit_and_a_file_that_is_no_session_are_refused() {
    let error = |text: String| read("a.jsonl", text).err().unwrap().to_string();
    assert!(
        error(text_of([]) + &"x".repeat(65 << 20)).ends_with("a.jsonl:2: a line is longer than the limit of 64 MiB")
    );
    assert!(error(prompt("Hi.").to_string()).contains("is no Codex session file"));
}

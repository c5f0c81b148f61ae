//! Codex's log of tool calls, which it keeps when asked to. It has what a transcript leaves out: the moment
//! when a command starts, and on some releases all commands, subagents and errors.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::codex::surface::{
    sessions,
    tail::{Tail, text},
};

/// Names the folder for the log.
pub(super) const VARIABLE: &str = "CODEX_ROLLOUT_TRACE_ROOT";

pub(super) enum Logged {
    CallBegan,
    CallEnded,
    /// With the command, on the releases that leave it readable.
    CommandBegan(Option<String>),
    Spawned(String),
    /// The thread's turn ended on this kind of error, with this message.
    Failed((String, String)),
}

pub(super) struct Line {
    pub thread: String,
    pub call: String,
    pub logged: Logged,
}

pub(super) struct CallLog {
    tail: Tail,
    /// An error names no thread, but the end of its turn comes next.
    error: Option<(String, String)>,
}

impl CallLog {
    pub fn in_folder(folder: PathBuf) -> Self {
        Self { tail: Tail::of(folder), error: None }
    }

    /// What is new of `thread` and its subagents. The terminal has hidden threads too, each with a log of its own.
    pub fn read(&mut self, thread: &str) -> Vec<Line> {
        let mut news = Vec::new();
        for (file, lines) in self.tail.read() {
            for line in lines.iter().filter(|line| line["rollout_id"] == thread) {
                let (thread, call) = (text(&line["thread_id"]), text(&line["payload"]["tool_call_id"]));
                news.extend(self.take(&file, &line["payload"]).map(|logged| Line { thread, call, logged }));
            }
        }
        news
    }

    fn take(&mut self, log: &Path, event: &Value) -> Option<Logged> {
        Some(match event["type"].as_str()? {
            // It stays open while a subagent's call is asked about, and needs no approval itself.
            "tool_call_started" if event["kind"]["type"] == "wait_agent" => return None,
            "tool_call_started" => Logged::CallBegan,
            "tool_call_ended" => Logged::CallEnded,
            "tool_call_runtime_started" if event["kind"]["type"] == "exec_command" => Logged::CommandBegan(None),
            "tool_call_runtime_started" => {
                Logged::CommandBegan(Some(sessions::command(&details(log, &event["runtime_payload"])?)?))
            }
            "tool_call_runtime_ended" => {
                Logged::Spawned(details(log, &event["runtime_payload"])?["new_thread_id"].as_str()?.into())
            }
            "protocol_event_observed" if event["event_type"] == "error" => {
                self.error = sessions::error(&details(log, &event["event_payload"])?);
                return None;
            }
            "codex_turn_ended" => Logged::Failed(self.error.take()?),
            _ => return None,
        })
    }
}

/// The releases that compress these files have the same facts in their sessions.
fn details(log: &Path, reference: &Value) -> Option<Value> {
    serde_json::from_slice(&fs::read(log.with_file_name(reference["path"].as_str()?)).ok()?).ok()
}

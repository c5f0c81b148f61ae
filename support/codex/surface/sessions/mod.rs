//! Codex's session files, one for each thread: when its turns begin and end, and what they did. They hold no hook runs.
//!
//! This follows those of a run while Codex writes them. A [`Recording`] is one of the user's, read to be played again.

mod calls;
mod lines;
mod recording;
#[cfg(test)]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use heck::ToLowerCamelCase;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::{
    lines::{check_session, is_a_session},
    recording::Recording,
};
use super::tail::{Tail, text};
use crate::domain::{
    message::{Fact, Item, ItemStatus, TurnEnd},
    request::ID_PREFIX,
    status::TurnStatus,
};

pub(super) enum Record {
    TurnBegan(String),
    TurnEnded(TurnEnd),
    Fact(Fact),
}

pub(super) struct Sessions {
    tail: Tail,
    known_turns: HashSet<String>,
    places: HashMap<PathBuf, Place>,
}

/// Where the reading of one transcript stands.
#[derive(Default)]
struct Place {
    /// A fork's transcript starts with a copy of its parent's turns.
    is_in_copy: bool,
    error: Option<(String, String)>,
}

impl Sessions {
    pub fn of(codex_home: &Path) -> Self {
        Self { tail: Tail::of(codex_home.join("sessions")), known_turns: HashSet::new(), places: HashMap::new() }
    }

    /// Whether the thread's transcript is still where it was read.
    pub fn has(&self, thread: &str) -> bool {
        self.places.keys().any(|file| thread_of(file) == thread && file.exists())
    }

    /// What is new, each with its thread.
    pub fn read(&mut self) -> Vec<(String, Record)> {
        let mut news = Vec::new();
        for (file, lines) in self.tail.read() {
            let (thread, place) = (thread_of(&file), self.places.entry(file).or_default());
            for event in lines.iter().filter(|line| line["type"] == "event_msg").map(|line| &line["payload"]) {
                if event["type"] == "task_started" {
                    let is_in_copy = !self.known_turns.insert(text(&event["turn_id"]));
                    *place = Place { is_in_copy, error: None };
                }
                news.extend(place.read(event).filter(|_| !place.is_in_copy).map(|written| (thread.clone(), written)));
            }
        }
        news
    }
}

/// The name is `rollout-2026-01-31T12-00-00-<thread>.jsonl`.
fn thread_of(transcript: &Path) -> String {
    let name = transcript.file_stem().unwrap_or_default().to_string_lossy();
    name.splitn(7, '-').last().unwrap_or_default().into()
}

impl Place {
    fn read(&mut self, event: &Value) -> Option<Record> {
        Some(match event["type"].as_str()? {
            "task_started" => Record::TurnBegan(text(&event["turn_id"])),
            "turn_aborted" => Record::TurnEnded(TurnEnd { status: TurnStatus::Interrupted, error: None }),
            "task_complete" => {
                let error = error(&event["error"]).or(self.error.take());
                let status = if error.is_some() { TurnStatus::Failed } else { TurnStatus::Completed };
                Record::TurnEnded(TurnEnd { status, error })
            }
            "error" => {
                self.error = error(event);
                return None;
            }
            "item_completed" => Record::Fact(fact(&event["item"], &event["item"]["id"])?),
            _ => Record::Fact(fact(event, &event["call_id"])?),
        })
    }
}

/// The kind of an error, in camel case as on other surfaces, and its message.
pub(super) fn error(error: &Value) -> Option<(String, String)> {
    let kind = &error["codex_error_info"];
    let kind = kind.as_object().and_then(|details| details.keys().next().cloned()).unwrap_or_else(|| text(kind));
    Some((kind.to_lower_camel_case(), error["message"].as_str()?.into()))
}

/// The last word of a command line: Codex records the shell, `-c`, and the command.
pub(super) fn command(record: &Value) -> Option<String> {
    Some(text(record["command"].as_array()?.last()?))
}

/// Newer releases write items, whose names are capitalised. Older ones write an event as each ends.
fn fact(record: &Value, id: &Value) -> Option<Fact> {
    let (id, status) = (text(id), ItemStatus::deserialize(&record["status"]).unwrap_or(ItemStatus::Undone));
    let item = match record["type"].as_str()? {
        "Reasoning" if id.starts_with(ID_PREFIX) => return Some(Fact::ReplyBegan(id)),
        "AgentMessage" => Item::AgentMessage(text(&record["content"][0]["text"])),
        "agent_message" => Item::AgentMessage(text(&record["message"])),
        "CommandExecution" | "exec_command_end" => {
            Item::Command { command: command(record)?, declined: record["status"] == "declined" }
        }
        "FileChange" | "patch_apply_end" => {
            let mut changes: Vec<_> = record["changes"].as_object()?.iter().collect();
            changes.sort_by_key(|(path, _)| *path);
            let diffs =
                changes.iter().map(|(_, change)| text(change.get("unified_diff").unwrap_or(&change["content"])));
            let diff = diffs.collect::<Vec<_>>().join("\n");
            Item::FileChange { paths: changes.into_iter().map(|(path, _)| path.clone()).collect(), diff, status }
        }
        "McpToolCall" => Item::McpCall { arguments: record["arguments"].clone(), status },
        "mcp_tool_call_end" => {
            let is_good = record["result"].get("Ok").is_some_and(|result| result["isError"] != true);
            let status = if is_good { ItemStatus::Completed } else { ItemStatus::Failed };
            Item::McpCall { arguments: record["invocation"]["arguments"].clone(), status }
        }
        "CollabAgentToolCall" if record["tool"] == "spawn_agent" && status == ItemStatus::Completed => {
            Item::Spawned(record["receiver_thread_ids"].as_array()?.iter().map(text).collect())
        }
        "collab_agent_spawn_end" => Item::Spawned(vec![record["new_thread_id"].as_str()?.into()]),
        "SubAgentActivity" | "sub_agent_activity" if record["kind"] == "started" => {
            Item::Spawned(vec![text(&record["agent_thread_id"])])
        }
        "ContextCompaction" | "context_compacted" => Item::Compaction,
        _ => return None,
    };
    Some(Fact::Item { id, completed: true, item })
}

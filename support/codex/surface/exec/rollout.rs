//! What Codex wrote to its session files during a turn. They hold no hook run, but they name the call
//! behind each item, and they cover subagents: patches and MCP calls from 0.131, and every item from 0.148.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde::Deserialize;
use serde_json::Value;
use walkdir::WalkDir;

use crate::domain::{
    journal::TurnLog,
    report::{Fact, Item, ItemStatus, Report},
    request::ID_PREFIX,
};

/// A file's name ends in its thread's id, which is a UUID.
const ID_LENGTH: usize = 36;

/// The session files of a home, as long as they were at one moment.
pub(super) struct Rollouts {
    folder: PathBuf,
    lengths: HashMap<PathBuf, u64>,
}

impl Rollouts {
    pub fn now(codex_home: &Path) -> Self {
        let folder = codex_home.join("sessions");
        let lengths = files(&folder).filter_map(|file| Some((file.clone(), file.metadata().ok()?.len()))).collect();
        Self { folder, lengths }
    }

    /// Adds the items that were written since, and the turn's id. `log` must name its thread.
    pub fn add_to(&self, log: &mut TurnLog) {
        for path in files(&self.folder) {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let Some(thread) = name.get(name.len().saturating_sub(ID_LENGTH)..) else { continue };
            for event in events(&path, self.lengths.get(&path).copied().unwrap_or_default()) {
                if event["type"] == "task_started" && thread == log.thread {
                    log.id = event["turn_id"].as_str().map(Into::into);
                }
                log.reports.extend(fact(&event).map(|fact| Report { thread: thread.into(), fact }));
            }
        }
    }
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
}

fn events(path: &Path, start: u64) -> impl Iterator<Item = Value> {
    let file = File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(start)).map(|_| file));
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
    let lines = lines.filter(|line| line.contains("\"event_msg\""));
    lines.filter_map(|line| Some(serde_json::from_str::<Value>(&line).ok()?.get_mut("payload")?.take()))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn fact(event: &Value) -> Option<Fact> {
    let (id, record) = match event.get("item") {
        Some(item) => (text(&item["id"]), item),
        None => (text(&event["call_id"]), event),
    };
    let status = ItemStatus::deserialize(&record["status"]).unwrap_or(ItemStatus::Undone);
    let item = match record["type"].as_str()? {
        "Reasoning" if id.starts_with(ID_PREFIX) => return Some(Fact::ReplyBegan(id)),
        "CommandExecution" => {
            let command = text(record["command"].as_array()?.last()?);
            Item::Command { command, declined: record["status"] == "declined" }
        }
        "FileChange" | "patch_apply_end" => {
            let changes = record["changes"].as_object()?;
            let diff = |change: &Value| text(change.get("unified_diff").unwrap_or(&change["content"]));
            let diff = changes.values().map(diff).collect::<Vec<_>>().join("\n");
            Item::FileChange { paths: changes.keys().cloned().collect(), diff, status }
        }
        "McpToolCall" => Item::McpCall { arguments: record["arguments"].clone(), status },
        "mcp_tool_call_end" => {
            let failed = record["result"].get("Ok").is_none_or(|result| result["isError"] == true);
            let status = if failed { ItemStatus::Failed } else { ItemStatus::Completed };
            Item::McpCall { arguments: record["invocation"]["arguments"].clone(), status }
        }
        "SubAgentActivity" if record["kind"] == "started" => Item::Spawned(vec![text(&record["agent_thread_id"])]),
        _ => return None,
    };
    Some(Fact::Item { id, completed: true, item })
}

//! What Codex says unasked, reduced to what bears on hooks.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    domain::{
        message::{Entry, Fact, Item, ItemStatus, Message, Run, Topic, TurnEnd},
        request::ID_PREFIX,
        status::{EntryKind, RunStatus, TurnStatus},
    },
    spec::wording,
};

/// Notifications in these families say nothing about hooks, unless they are read by name below.
/// Codex adds to them in most releases, and their timing is not fixed.
const QUIET: &str = "account app codex command error fs guardianWarning item mcpServer model remoteControl \
                     serverRequest skills thread turn";

pub(super) enum Incoming {
    TurnStarted { thread: String, id: String },
    TurnEnded { thread: String, id: String, end: TurnEnd },
    Message(Message),
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn each<T>(list: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
    list.as_array().into_iter().flatten().map(read).collect()
}

impl Incoming {
    pub fn about(params: &Value, fact: Fact) -> Self {
        Self::Message(Message { thread: text(&params["threadId"]), fact })
    }

    pub fn from_notification(method: &str, params: &Value) -> Option<Self> {
        let (thread, turn, item) = (text(&params["threadId"]), &params["turn"], &params["item"]);
        let notice = || format!("{} {}", text(&params["summary"]), text(&params["details"])).trim().to_owned();
        let fact = match method {
            "turn/started" => return Some(Self::TurnStarted { thread, id: text(&turn["id"]) }),
            "turn/completed" => return Some(Self::TurnEnded { thread, id: text(&turn["id"]), end: turn_end(turn) }),
            "hook/started" => Fact::HookStarted(run(&params["run"])),
            "hook/completed" => Fact::HookEnded(run(&params["run"])),
            "item/completed" if item["type"] == "reasoning" && text(&item["id"]).starts_with(ID_PREFIX) => {
                Fact::ReplyBegan(text(&item["id"]))
            }
            "item/started" | "item/completed" => {
                Fact::Item { id: text(&item["id"]), completed: method == "item/completed", item: read_item(item)? }
            }
            "warning" => warning(false, text(&params["message"])),
            "configWarning" => warning(true, notice()),
            "deprecationNotice" => Fact::Warning { text: notice(), about: Topic::Deprecation },
            _ if QUIET.split(' ').any(|family| method.split('/').next() == Some(family)) => return None,
            _ => Fact::Unknown(method.into()),
        };
        Some(Self::about(params, fact))
    }

    pub fn into_message(self) -> Option<Message> {
        if let Self::Message(report) = self { Some(report) } else { None }
    }
}

fn warning(from_config: bool, text: String) -> Fact {
    let about = if wording::is_load_warning(from_config, &text) { Topic::Loading } else { Topic::Other };
    Fact::Warning { text, about }
}

fn run(run: &Value) -> Run {
    let (id, file) = (text(&run["id"]), text(&run["sourcePath"]));
    let entry = |entry: &Value| Entry {
        kind: EntryKind::deserialize(&entry["kind"]).unwrap_or(EntryKind::Other(String::new())),
        text: text(&entry["text"]),
    };
    Run {
        // The id of a tool hook's run ends in its file, a colon and the id of the call.
        call: id.split_once(&format!("{file}:")).map(|(_, call)| call.into()),
        id,
        event: text(&run["eventName"]),
        file: file.into(),
        source: Deserialize::deserialize(&run["source"]).unwrap_or_default(),
        order: run["displayOrder"].as_i64().unwrap_or_default(),
        status: RunStatus::deserialize(&run["status"]).unwrap_or(RunStatus::Other(String::new())),
        status_message: run["statusMessage"].as_str().map(Into::into),
        millis: run["durationMs"].as_u64(),
        entries: each(&run["entries"], entry),
    }
}

fn read_item(item: &Value) -> Option<Item> {
    let status = ItemStatus::deserialize(&item["status"]).unwrap_or(ItemStatus::Undone);
    let changes = |field: &str| each(&item["changes"], |change| text(&change[field]));
    Some(match item["type"].as_str()? {
        "agentMessage" => Item::AgentMessage(text(&item["text"])),
        "commandExecution" => {
            // Codex shows the whole line that it ran: the shell, `-c`, and the command in quotes.
            let line = text(&item["command"]);
            let command = shlex::split(&line).and_then(|mut words| words.pop()).unwrap_or(line);
            Item::Command { command, declined: item["status"] == "declined" }
        }
        "fileChange" => Item::FileChange { paths: changes("path"), diff: changes("diff").join("\n"), status },
        "mcpToolCall" => Item::McpCall { arguments: item["arguments"].clone(), status },
        "collabAgentToolCall" if item["tool"] == "spawnAgent" && status == ItemStatus::Completed => {
            Item::Spawned(each(&item["receiverThreadIds"], text))
        }
        "subAgentActivity" if item["kind"] == "started" => Item::Spawned(vec![text(&item["agentThreadId"])]),
        "contextCompaction" => Item::Compaction,
        _ => return None,
    })
}

fn turn_end(turn: &Value) -> TurnEnd {
    let error = turn["error"].as_object().map(|_| {
        let kind = &turn["error"]["codexErrorInfo"];
        let kind = kind.as_object().and_then(|details| details.keys().next().cloned()).unwrap_or_else(|| text(kind));
        (kind, text(&turn["error"]["message"]))
    });
    match TurnStatus::deserialize(&turn["status"]) {
        Ok(status) => TurnEnd { status, error },
        Err(_) => {
            TurnEnd { status: TurnStatus::Failed, error: Some((text(&turn["status"]), "an unknown status".into())) }
        }
    }
}

//! What Codex says unasked, reduced to what bears on hooks.

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    codex::dialect,
    inventory::{Handler, Inventory, Layer},
    scenario::Approval,
};

#[derive(Clone, Debug)]
pub(crate) struct Message {
    /// Empty when it is about no thread.
    pub thread: String,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    HookStarted(Run),
    HookCompleted(Run),
    Item {
        id: String,
        completed: bool,
        item: Item,
    },
    TurnStarted {
        id: String,
    },
    TurnCompleted {
        id: String,
        end: TurnEnd,
    },
    /// Codex asked the user, who answered so.
    Approval {
        call: Option<String>,
        answer: Approval,
    },
    Warning {
        text: String,
        about_loading: bool,
    },
    Unknown {
        method: String,
    },
}

/// A `HookRunSummary`. Names stay text, because a newer Codex will have new ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    pub id: String,
    pub event: String,
    pub file: PathBuf,
    pub source: Layer,
    pub order: i64,
    pub status: String,
    pub status_message: Option<String>,
    pub millis: Option<u64>,
    /// Kind and text.
    pub entries: Vec<(String, String)>,
}

impl Run {
    /// The id of a tool hook's run is its file, a colon and the id of the call.
    pub fn call(&self) -> Option<&str> {
        self.id.split_once(&format!("{}:", self.file.display())).map(|(_, call)| call)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Item {
    AgentMessage(String),
    Command { command: String, declined: bool },
    FileChange { paths: Vec<String>, status: String },
    McpCall { arguments: Value, status: String },
    Subagents { threads: Vec<String>, spawned: bool },
    Compaction,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct TurnEnd {
    pub status: String,
    /// Codex's name for the kind of error, and its message.
    pub error: Option<(String, String)>,
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn each<T>(list: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
    list.as_array().into_iter().flatten().map(read).collect()
}

impl Message {
    pub(super) fn about(params: &Value, body: Body) -> Self {
        Self { thread: text(&params["threadId"]), body }
    }

    pub(super) fn from_notification(method: &str, params: &Value) -> Option<Self> {
        let body = match method {
            "hook/started" => Body::HookStarted(run(&params["run"])),
            "hook/completed" => Body::HookCompleted(run(&params["run"])),
            "item/started" | "item/completed" => Body::Item {
                id: text(&params["item"]["id"]),
                completed: method == "item/completed",
                item: item(&params["item"])?,
            },
            "turn/started" => Body::TurnStarted { id: text(&params["turn"]["id"]) },
            "turn/completed" => Body::TurnCompleted { id: text(&params["turn"]["id"]), end: turn_end(&params["turn"]) },
            "warning" => warning(false, text(&params["message"])),
            "configWarning" => {
                warning(true, format!("{} {}", text(&params["summary"]), text(&params["details"])).trim().into())
            }
            _ if dialect::QUIET_NOTIFICATIONS.contains(&method.split('/').next()?) => return None,
            _ => Body::Unknown { method: method.into() },
        };
        Some(Self::about(params, body))
    }
}

fn warning(from_config: bool, text: String) -> Body {
    Body::Warning { about_loading: dialect::is_load_warning(from_config, &text), text }
}

fn run(run: &Value) -> Run {
    Run {
        id: text(&run["id"]),
        event: text(&run["eventName"]),
        file: text(&run["sourcePath"]).into(),
        source: serde_json::from_value(run["source"].clone()).unwrap_or_default(),
        order: run["displayOrder"].as_i64().unwrap_or_default(),
        status: text(&run["status"]),
        status_message: run["statusMessage"].as_str().map(Into::into),
        millis: run["durationMs"].as_u64(),
        entries: each(&run["entries"], |entry| (text(&entry["kind"]), text(&entry["text"]))),
    }
}

fn item(item: &Value) -> Option<Item> {
    let status = text(&item["status"]);
    Some(match item["type"].as_str()? {
        "agentMessage" => Item::AgentMessage(text(&item["text"])),
        "commandExecution" => {
            // Codex shows the whole line that it ran: the shell, `-c`, and the command in quotes.
            let line = text(&item["command"]);
            Item::Command {
                command: shlex::split(&line).and_then(|mut words| words.pop()).unwrap_or(line),
                declined: status == "declined",
            }
        }
        "fileChange" => Item::FileChange { paths: each(&item["changes"], |change| text(&change["path"])), status },
        "mcpToolCall" => Item::McpCall { arguments: item["arguments"].clone(), status },
        "collabAgentToolCall" => Item::Subagents {
            threads: each(&item["receiverThreadIds"], text),
            spawned: item["tool"] == "spawnAgent" && status == "completed",
        },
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
    TurnEnd { status: text(&turn["status"]), error }
}

impl Inventory {
    pub fn behind(&self, run: &Run) -> std::sync::Arc<Handler> {
        let free = crate::event::spelling_free;
        let found = self.handlers.iter().find(|it| it.order == Some(run.order) && free(&it.event) == free(&run.event));
        found.cloned().unwrap_or_else(|| {
            std::sync::Arc::new(Handler {
                event: run.event.clone(),
                file: run.file.clone(),
                status_message: run.status_message.clone(),
                kind: "stray".into(),
                origin: format!("{} hooks", run.source),
                source: run.source.clone(),
                ..Handler::default()
            })
        })
    }
}

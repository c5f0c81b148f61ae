//! What Codex itself told of a turn, in words that no surface owns.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    handler::{Handler, Layer},
    status::{Approval, EntryKind, RunStatus, TurnStatus},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    /// Empty when it is about no thread.
    pub thread: String,
    pub fact: Fact,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Fact {
    HookStarted(Run),
    HookEnded(Run),
    /// Codex began to act on the reply with this id. The calls of a code-mode script are known by that alone.
    ReplyBegan(String),
    Item {
        id: String,
        completed: bool,
        item: Item,
    },
    /// Codex asked the user, who answered so.
    Approval {
        call: Option<String>,
        answer: Approval,
        /// The call has run in Codex's sandbox already, and failed there.
        is_retry: bool,
    },
    Warning {
        text: String,
        about: Topic,
    },
    /// A kind of message that this crate has not heard of.
    Unknown(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Topic {
    /// Loading hooks or config.
    Loading,
    Deprecation,
    /// The machine or the model, or an async hook's message.
    Other,
}

/// One run of a hook.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Run {
    /// Pairs a start with its end. It repeats from turn to turn.
    pub id: String,
    /// In camel case. It stays text, because a newer Codex will have new events.
    pub event: String,
    /// The id of the tool call that it is about.
    pub call: Option<String>,
    pub file: PathBuf,
    pub source: Layer,
    /// The handler's number.
    pub order: i64,
    pub status: RunStatus,
    pub status_message: Option<String>,
    pub millis: Option<u64>,
    pub entries: Vec<Entry>,
}

impl Run {
    pub fn of(handler: &Handler, event: String, status: RunStatus) -> Self {
        Self {
            id: String::new(),
            event,
            call: None,
            file: handler.file.clone(),
            source: handler.source.clone(),
            order: handler.order.unwrap_or(-1),
            status,
            status_message: handler.status_message.clone(),
            millis: None,
            entries: Vec::new(),
        }
    }

    /// For a witness that does not tell whose run it is.
    pub fn of_no_handler(event: String, status: RunStatus) -> Self {
        Self::of(&Handler::default(), event, status)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub kind: EntryKind,
    pub text: String,
}

/// Something that Codex did for the model.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Item {
    AgentMessage(String),
    Command {
        command: String,
        declined: bool,
    },
    FileChange {
        paths: Vec<String>,
        diff: String,
        status: ItemStatus,
    },
    McpCall {
        arguments: Value,
        status: ItemStatus,
    },
    /// The threads of the subagents that a call started.
    Spawned(Vec<String>),
    Compaction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ItemStatus {
    Completed,
    Failed,
    /// Declined, or not over yet.
    #[serde(other)]
    Undone,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TurnEnd {
    pub status: TurnStatus,
    /// Codex's name for the kind of error, and its message.
    pub error: Option<(String, String)>,
}

//! What Codex itself told of a turn, in words that no surface owns.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    handler::Layer,
    status::{Approval, EntryKind, RunStatus, TurnStatus},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Report {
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

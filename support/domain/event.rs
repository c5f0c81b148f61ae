//! Codex's hook events, in each of their spellings.

use std::{collections::HashMap, fmt, str::FromStr, sync::LazyLock};

use heck::ToLowerCamelCase;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    error::{Error, Result},
    text,
};

/// A point in a Codex session at which hooks run.
///
/// It parses from each of Codex's spellings: `PreToolUse`, `preToolUse` and `pre_tool_use`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, strum::VariantArray)]
#[serde(try_from = "String")]
#[non_exhaustive]
pub enum Event {
    /// Before the first turn of a new, resumed, cleared or compacted thread.
    SessionStart,
    /// Before the user's prompt goes to the model.
    UserPromptSubmit,
    /// Before each model request.
    PreModelRequest,
    /// After each model request.
    PostModelRequest,
    /// Before a tool call.
    PreToolUse,
    /// Before the user is asked for approval.
    PermissionRequest,
    /// After a tool call.
    PostToolUse,
    /// Before the history is compacted.
    PreCompact,
    /// After the history is compacted.
    PostCompact,
    /// When a subagent starts.
    SubagentStart,
    /// When a subagent is about to finish.
    SubagentStop,
    /// When the turn is about to finish.
    Stop,
    /// When the turn is interrupted.
    Interrupt,
    /// When the thread is archived or Codex exits.
    SessionEnd,
}

impl Event {
    /// Every event, in the order of a session.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// As notifications and traces spell it.
    pub(crate) fn camel_case(self) -> String {
        self.to_string().to_lower_camel_case()
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        static NAMES: LazyLock<HashMap<String, Event>> =
            LazyLock::new(|| Event::ALL.iter().map(|event| (spelling_free(&event.to_string()), *event)).collect());
        NAMES.get(&spelling_free(name)).copied()
    }

    pub(crate) fn nearest(name: &str) -> Option<String> {
        let names: Vec<String> = Self::ALL.iter().map(Self::to_string).collect();
        text::nearest(name, names.iter().map(String::as_str)).map(str::to_owned)
    }
}

/// What all spellings of an event's name share. It serves events newer than this crate too.
pub(crate) fn spelling_free(name: &str) -> String {
    name.replace(['_', '-'], "").to_lowercase()
}

/// As hooks.json spells it.
impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Event {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::named(name)
            .ok_or_else(|| Error::new(format!("unknown event `{name}`{}", text::suggestion(Self::nearest(name)))))
    }
}

impl TryFrom<String> for Event {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        name.parse()
    }
}

impl JsonSchema for Event {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Event".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "enum": Self::ALL.iter().map(Self::to_string).collect::<Vec<_>>() })
    }
}

//! How hooks, calls and turns end.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What became of a hook in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It ran to its end.
    Completed,
    /// It crashed, timed out, or printed what Codex refuses.
    Failed,
    /// It refused the prompt, the call or the stop.
    Blocked,
    /// It answered `continue: false`.
    Stopped,
    /// It started, and Codex never reported an end.
    Running,
    /// It did not run, for whatever reason.
    Never,
    /// It did not run, because Codex did not load it.
    NotLoaded,
    /// It did not run, because it has no trust.
    Untrusted,
    /// It did not run, because it changed after it got trust.
    Modified,
    /// It did not run, because it is switched off.
    Disabled,
}

impl Status {
    pub(crate) fn means_it_ran(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Blocked | Self::Stopped | Self::Running)
    }
}

/// How one run of a hook ended. A newer Codex can have other words.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(untagged)]
pub(crate) enum RunStatus {
    Known(Status),
    Other(String),
}

impl From<Status> for RunStatus {
    fn from(status: Status) -> Self {
        Self::Known(status)
    }
}

impl PartialEq<Status> for RunStatus {
    fn eq(&self, status: &Status) -> bool {
        *self == Self::Known(*status)
    }
}

/// What a hook's text is for.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum EntryKind {
    /// Added to what the model is told.
    Context,
    /// The reason for a refusal.
    Feedback,
    /// A `systemMessage`, for the user.
    Warning,
    /// A `stopReason`.
    Stop,
    Error,
    #[serde(untagged)]
    Other(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TurnStatus {
    #[default]
    Completed,
    Failed,
    Interrupted,
    /// Codex still wanted replies when the script ran out.
    Unfinished,
}

/// What came of a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CallEffect {
    Ran,
    Rewritten,
    Failed,
    NotRun,
    /// Codex answered, and nothing shows whether it carried the call out.
    Answered,
    #[serde(skip_deserializing)]
    Unsupported,
}

/// How the user answers when Codex asks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Approval {
    #[default]
    Accept,
    AcceptForSession,
    Decline,
    Cancel,
}

/// Each of these reads in a report as it is written in a scenario or a journal.
macro_rules! display_as_serialized {
    ($($name:ty),+) => {$(
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }
    )+};
}
display_as_serialized!(Status, RunStatus, EntryKind, TurnStatus, CallEffect, Approval);

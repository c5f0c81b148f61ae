//! The table of events: when each came, what sets it off, and what its hooks can answer.

use super::{Feature, Release};
use crate::domain::event::Event;

/// What a hook gets whose declaration has no `timeout`.
pub(crate) const USUAL_TIMEOUT_SECONDS: u64 = 600;
/// The most that a hook gets as a turn is interrupted or a session ends.
pub(crate) const PARTING_SECONDS: u64 = 3;

/// The order in which a release without `hooks/list` numbers the handlers of one file.
pub(crate) const NUMBERING: [Event; 6] = [
    Event::PreToolUse,
    Event::PermissionRequest,
    Event::PostToolUse,
    Event::SessionStart,
    Event::UserPromptSubmit,
    Event::Stop,
];

#[derive(Clone, Copy)]
pub(crate) struct EventSpec {
    pub since: Release,
    pub occasion: Occasion,
    /// What exit 2 and `decision: "block"` do.
    pub block: Option<Block>,
    pub(super) stdout: Stdout,
    pub(super) stop: Stop,
    /// The keys of `hookSpecificOutput`, beside `hookEventName`.
    pub(super) specific_keys: &'static [&'static str],
    /// A failed hook's stderr stands in place of Codex's own error.
    pub(super) passes_stderr_on: bool,
    /// What Codex's error calls its JSON. Empty where that is the event's name and `hook`.
    pub(super) output_name: &'static str,
}

/// What sets an event off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Occasion {
    ThreadStart,
    Prompt,
    ModelRequest,
    Call,
    Approval,
    Compaction,
    Subagent,
    Answer,
    Interrupt,
    ThreadEnd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Block {
    RefusesPrompt,
    RefusesCall,
    RefusesApproval,
    ReplacesOutput,
    ContinuesTurn,
}

/// What Codex takes from stdout after exit 0.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stdout {
    Nothing,
    /// Plain text fails the hook.
    JsonOnly,
    /// Plain text is dropped.
    Json,
    JsonOrContext,
}

/// What `continue: false` does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    Stops,
    /// Codex gives a reason where the hook has none.
    StopsWithReason,
    Ignored,
    /// It is parsed, and fails the hook.
    Unsupported,
    /// It is no field of this event.
    Unknown,
}

const CONTEXT: &[&str] = &["additionalContext"];

const fn event(minor: u64, occasion: Occasion, stdout: Stdout) -> EventSpec {
    EventSpec {
        since: Release { minor },
        occasion,
        block: None,
        stdout,
        stop: Stop::Stops,
        specific_keys: &[],
        passes_stderr_on: false,
        output_name: "",
    }
}

impl Event {
    pub(crate) const fn spec(self) -> EventSpec {
        match self {
            Self::SessionStart => EventSpec {
                specific_keys: CONTEXT,
                output_name: "session start",
                ..event(114, Occasion::ThreadStart, Stdout::JsonOrContext)
            },
            Self::UserPromptSubmit => EventSpec {
                block: Some(Block::RefusesPrompt),
                specific_keys: CONTEXT,
                output_name: "user prompt submit",
                ..event(116, Occasion::Prompt, Stdout::JsonOrContext)
            },
            Self::PreModelRequest | Self::PostModelRequest => event(164, Occasion::ModelRequest, Stdout::Nothing),
            Self::PreToolUse => EventSpec {
                block: Some(Block::RefusesCall),
                stop: Stop::Unsupported,
                specific_keys: &["additionalContext", "permissionDecision", "permissionDecisionReason", "updatedInput"],
                output_name: "pre-tool-use",
                ..event(117, Occasion::Call, Stdout::Json)
            },
            Self::PermissionRequest => EventSpec {
                block: Some(Block::RefusesApproval),
                stop: Stop::Unsupported,
                specific_keys: &["decision"],
                output_name: "permission-request",
                ..event(122, Occasion::Approval, Stdout::Json)
            },
            Self::PostToolUse => EventSpec {
                block: Some(Block::ReplacesOutput),
                stop: Stop::StopsWithReason,
                specific_keys: &["additionalContext", "updatedMCPToolOutput"],
                output_name: "post-tool-use",
                ..event(117, Occasion::Call, Stdout::Json)
            },
            Self::PreCompact | Self::PostCompact => EventSpec {
                stop: Stop::StopsWithReason,
                passes_stderr_on: true,
                ..event(129, Occasion::Compaction, Stdout::Json)
            },
            Self::SubagentStart => EventSpec {
                stop: Stop::Ignored,
                specific_keys: CONTEXT,
                output_name: "subagent start",
                ..event(133, Occasion::Subagent, Stdout::JsonOrContext)
            },
            Self::SubagentStop => EventSpec {
                block: Some(Block::ContinuesTurn),
                output_name: "subagent stop hook",
                ..event(133, Occasion::Subagent, Stdout::JsonOnly)
            },
            Self::Stop => EventSpec {
                block: Some(Block::ContinuesTurn),
                output_name: "stop hook",
                ..event(114, Occasion::Answer, Stdout::JsonOnly)
            },
            Self::Interrupt => EventSpec {
                stop: Stop::Unknown,
                output_name: "interrupt hook",
                ..event(150, Occasion::Interrupt, Stdout::JsonOnly)
            },
            Self::SessionEnd => {
                EventSpec { passes_stderr_on: true, ..event(145, Occasion::ThreadEnd, Stdout::Nothing) }
            }
        }
    }

    pub(crate) fn is_about_a_tool(self) -> bool {
        matches!(self.spec().occasion, Occasion::Call | Occasion::Approval)
    }
}

impl EventSpec {
    pub fn takes_context(self) -> bool {
        self.specific_keys.contains(&CONTEXT[0])
    }

    pub fn reads_output(self) -> bool {
        self.stdout != Stdout::Nothing
    }

    /// Codex drops a hook with `onFailure: block` for any other event.
    pub fn can_block_on_failure(self) -> bool {
        self.reads_output()
    }
}

impl Occasion {
    /// The field of stdin that a matcher is tested against. Without one, Codex ignores matchers.
    pub fn matched_field(self) -> Option<&'static str> {
        match self {
            Self::ThreadStart => Some("source"),
            Self::Call | Self::Approval => Some("tool_name"),
            Self::Compaction => Some("trigger"),
            Self::Subagent => Some("agent_type"),
            Self::ThreadEnd => Some("reason"),
            Self::Prompt | Self::ModelRequest | Self::Answer | Self::Interrupt => None,
        }
    }

    /// All values of that field on any release, each with the feature that brought it. Empty where they are an open set.
    pub fn values(self) -> &'static [(&'static str, Option<Feature>)] {
        match self {
            Self::ThreadStart => &[
                ("startup", None),
                ("resume", None),
                ("clear", Some(Feature::ClearSource)),
                ("compact", Some(Feature::CompactSource)),
                ("fork", Some(Feature::ForkSource)),
            ],
            Self::Compaction => &[("manual", None), ("auto", None)],
            Self::ThreadEnd => &[("other", None)],
            _ => &[],
        }
    }

    /// Those that `release` has.
    pub fn matched_values(self, release: Release) -> Vec<&'static str> {
        let present = self.values().iter().filter(|(_, feature)| feature.is_none_or(|feature| release.has(feature)));
        present.map(|(value, _)| *value).collect()
    }

    /// Its hooks get [`PARTING_SECONDS`] at most, and Codex may be gone before it has reported them.
    pub fn is_parting(self) -> bool {
        matches!(self, Self::Interrupt | Self::ThreadEnd)
    }
}

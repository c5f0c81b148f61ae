//! What comes of an answer: its words, and the lines by which a trace shows it.

use hooktrace::{Event, Status, internal::Reading};

use super::{answer::REASON, run::Run};

const NO_REQUEST: &str = "the model was not called";
const ASKED: &str = "the user is asked";

#[derive(Clone, PartialEq)]
pub enum Effect {
    None,
    /// With the error.
    Fails(String),
    AddsContext,
    TellsTheUser,
    Rewrites,
    Approves,
    RefusesPrompt,
    RefusesCall,
    RefusesApproval,
    /// With the kind of the entry that takes the output's place.
    ReplacesOutput(String),
    Continues,
    EndsTurn,
    OverrulesBlocks,
}

impl Effect {
    pub fn of(event: Event, reading: &Reading) -> Self {
        let (kind, text) = reading.entries.last().map_or(("", ""), |(kind, text)| (kind, text));
        match (reading.status, kind, reading.block.as_deref()) {
            (Status::Failed, ..) if text == REASON => Self::Fails("its stderr".into()),
            (Status::Failed, ..) if text.is_empty() => Self::Fails("none".into()),
            (Status::Failed, ..) => Self::Fails(format!("`{text}`")),
            (_, "feedback" | "stop", Some("ReplacesOutput")) => Self::ReplacesOutput(kind.into()),
            (_, "feedback", Some("RefusesPrompt")) => Self::RefusesPrompt,
            (_, "feedback", Some("RefusesCall")) => Self::RefusesCall,
            (_, "feedback", Some("RefusesApproval")) => Self::RefusesApproval,
            (_, "feedback", Some("ContinuesTurn")) => Self::Continues,
            (_, "stop", Some("ContinuesTurn")) => Self::OverrulesBlocks,
            (_, "stop", _) => Self::EndsTurn,
            (_, "context", _) => Self::AddsContext,
            (_, "warning", _) => Self::TellsTheUser,
            (_, "", _) if reading.rewrites => Self::Rewrites,
            (_, "", _) if reading.approves => Self::Approves,
            (_, "", _) => Self::None,
            _ => panic!("the page has no words for the {kind} of {event}"),
        }
    }

    pub fn is_useful(&self) -> bool {
        !matches!(self, Self::None | Self::Fails(_))
    }

    /// What a hook can do by it, for the table of events.
    pub fn power(&self) -> Option<&'static str> {
        Some(match self {
            Self::None | Self::Fails(_) | Self::TellsTheUser | Self::OverrulesBlocks => return None,
            Self::AddsContext => "add context",
            Self::Rewrites => "rewrite",
            Self::Approves => "approve",
            Self::RefusesPrompt | Self::RefusesCall | Self::RefusesApproval => "refuse",
            Self::ReplacesOutput(_) => "replace the output",
            Self::Continues => "send the model back",
            Self::EndsTurn => "end the turn",
        })
    }

    pub fn words(&self) -> &str {
        match self {
            Self::None => "None: Codex goes on as without the hook",
            Self::Fails(error) => error,
            Self::AddsContext => "The model gets the text",
            Self::TellsTheUser => "The user is shown the text",
            Self::Rewrites => "The call runs with this input",
            Self::Approves => "The call runs, and the user is not asked",
            Self::RefusesPrompt => "The prompt is refused, and the model is not called",
            Self::RefusesCall => "The call is refused, and the model gets the reason",
            Self::RefusesApproval => "The call is refused without asking the user, and the model gets the reason",
            Self::ReplacesOutput(_) => "The model gets the reason in place of the tool's output, and goes on",
            Self::Continues => "The model goes on, with the reason as its prompt",
            Self::EndsTurn => "The turn ends here",
            Self::OverrulesBlocks => "The model stops, even if another hook blocks",
        }
    }

    /// A status alone would not prove the words, so this looks at what followed the run.
    pub fn is_shown_by(&self, run: &Run) -> bool {
        let next = |start: &str| run.is_followed_by(start);
        match self {
            Self::None | Self::Fails(_) => goes_on(run),
            Self::AddsContext => next("context: "),
            Self::TellsTheUser => next("warning: "),
            Self::Rewrites => next("ran as: "),
            Self::Approves => next("ran") && !next(ASKED),
            Self::RefusesPrompt => next(NO_REQUEST),
            Self::RefusesCall | Self::RefusesApproval => next("feedback: ") && next("not run") && !next(ASKED),
            Self::ReplacesOutput(kind) => next(&format!("{kind}, in place of the tool's output")) && next("agent: "),
            Self::Continues => next("feedback: ") && next("agent: "),
            Self::EndsTurn => !next("agent: ") && !next("compacted"),
            Self::OverrulesBlocks => run.is_in_a_turn_with("feedback, not sent to the model"),
        }
    }
}

/// Whether Codex did next what it does without a hook.
fn goes_on(run: &Run) -> bool {
    match run.event {
        Event::PreToolUse => run.is_followed_by("ran") && !run.is_followed_by("ran as"),
        Event::PermissionRequest => run.is_followed_by(ASKED),
        Event::PreCompact => run.is_followed_by("compacted"),
        _ => !run.is_followed_by(NO_REQUEST),
    }
}

//! One step of a scenario.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Expect, HookExpectation, Reply, Status, TurnStatus};

/// A prompt, the model's replies to it, and what must come of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Turn {
    pub(crate) prompt: Option<String>,
    pub(crate) action: Move,
    pub(crate) thread: Option<Thread>,
    pub(crate) write: BTreeMap<PathBuf, String>,
    pub(crate) before: Option<String>,
    pub(crate) model: Option<Vec<Reply>>,
    pub(crate) approval: Approval,
    pub(crate) interrupt_hook: Option<String>,
    pub(crate) expect: Expect,
    /// Async hooks to wait for, although nothing is expected of them.
    #[serde(skip)]
    pub(crate) awaits: Vec<String>,
}

/// What the user does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Move {
    #[default]
    Prompt,
    Compact,
    Archive,
    Quit,
}

/// The thread that a turn moves to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Thread {
    New,
    Clear,
    Resume,
    Fork,
}

/// How the user answers when Codex asks, in the protocol's own words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Approval {
    #[default]
    Accept,
    AcceptForSession,
    Decline,
    Cancel,
}

impl std::fmt::Display for Approval {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Turn {
    /// A turn that starts with `prompt`. The model answers with one message.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self { prompt: Some(prompt.into()), ..Self::default() }
    }

    /// Scripts the model: one reply for each request.
    pub fn model(mut self, replies: impl IntoIterator<Item = Reply>) -> Self {
        self.model = Some(replies.into_iter().collect());
        self
    }

    /// Expects that the hook or event of this name ran, and that every run ended so.
    pub fn expect_hook(mut self, name: impl Into<String>, status: Status) -> Self {
        self.expect.hooks.insert(name.into(), HookExpectation::Every(status));
        self
    }

    /// Expects `text` in a model request of this turn.
    pub fn expect_model_sees(mut self, text: impl Into<String>) -> Self {
        self.expect.model_sees.push(text.into());
        self
    }

    /// Expects `text` in no model request of this turn.
    pub fn expect_model_never_sees(mut self, text: impl Into<String>) -> Self {
        self.expect.model_never_sees.push(text.into());
        self
    }

    /// Expects a file in the workspace to exist after the turn, or not to.
    pub fn expect_file(mut self, path: impl Into<PathBuf>, exists: bool) -> Self {
        let list = if exists { &mut self.expect.files } else { &mut self.expect.no_files };
        list.push(path.into());
        self
    }

    /// Expects the turn to end `failed` in place of `completed`.
    pub fn expect_failure(mut self) -> Self {
        self.expect.status = TurnStatus::Failed;
        self
    }

    /// Without a script the model says one thing, if it is asked at all.
    pub(crate) fn replies(&self) -> Vec<Reply> {
        self.model.clone().unwrap_or_else(|| vec![Reply::say("Done.")])
    }
}

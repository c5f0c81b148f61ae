//! One step of a scenario.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Expect, HookExpectation};
use crate::domain::{
    call::Reply,
    journal::{Move, Thread},
    status::{Approval, Status, TurnStatus},
};

/// A prompt, the model's replies to it, and what must come of them.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct Turn {
    /// What the user types.
    pub(crate) prompt: Option<String>,
    /// What the user does instead.
    pub(crate) action: Move,
    /// The thread to move to first.
    pub(crate) thread: Option<Thread>,
    /// Files to write before the turn.
    pub(crate) write: BTreeMap<PathBuf, String>,
    /// A script to run before the turn.
    pub(crate) before: Option<String>,
    /// The model's replies, one for each request.
    pub(crate) model: Option<Vec<Reply>>,
    /// The user's answer to each approval request.
    pub(crate) approval: Approval,
    /// The user interrupts as soon as this hook starts.
    pub(crate) interrupt_hook: Option<String>,
    pub(crate) expect: Expect,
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
}

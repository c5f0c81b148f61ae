//! What the model was sent, and what it answered.

use serde::{Deserialize, Serialize};

use super::{
    call::{Action, Call},
    observation::Moment,
};

/// Every id that the script gives out starts so. Codex makes up the others.
pub(crate) const ID_PREFIX: &str = "reply-";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Request {
    pub thread: String,
    pub came: Moment,
    /// How many inputs it starts with that its thread's last request also had.
    pub repeated: usize,
    /// The inputs after those.
    pub new: Vec<Input>,
    /// None when the script had run out.
    pub served: Option<Served>,
}

/// One item of a request that the model did not write itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Input {
    /// The call whose output it is. A message has none.
    pub call: Option<String>,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Served {
    pub id: String,
    pub action: Action,
}

impl Request {
    /// Makes `history`, which holds the inputs of its thread's last request, hold its own. Says how many stayed.
    pub fn update<'a>(&'a self, history: &mut Vec<&'a Input>) -> usize {
        history.truncate(self.repeated);
        let kept = history.len();
        history.extend(&self.new);
        kept
    }
}

impl Served {
    /// Its calls, each with the id that Codex knows it by.
    pub fn calls(&self) -> impl Iterator<Item = (String, &Call)> {
        self.action.calls().iter().enumerate().map(|(index, call)| (format!("{}-call-{}", self.id, index + 1), call))
    }
}

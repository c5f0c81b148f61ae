//! Everything that a run saw, before any of it is ordered or judged.

use std::{
    collections::{BTreeMap, HashSet},
    mem::discriminant,
    path::PathBuf,
    sync::Arc,
};

use crate::{
    app_server::{Breakdown, Message, TurnEnd},
    inventory::{Handler, Inventory},
    model::Exchange,
    observer::Observation,
    scenario::Reply,
};

#[derive(Default)]
pub(crate) struct Record {
    /// One for each turn that was begun.
    pub steps: Vec<Step>,
    /// The hooks that ran as Codex exited.
    pub at_shutdown: Vec<Observation>,
    /// The hooks of plugins once all turns were over, for they can lose trust on the way.
    pub last_inventory: Option<Arc<Inventory>>,
    pub breakdown: Option<Breakdown>,
    /// Why hooks were not observed.
    pub unobserved: Option<String>,
    pub notes: Vec<String>,
    pub stderr_tail: String,
    /// Text that differs from run to run, and the token that stands for it.
    pub placeholders: Vec<(String, String)>,
}

impl Record {
    /// The handlers of each thread that was opened, each once for each state that it was in.
    pub fn handlers(&self) -> impl Iterator<Item = &Arc<Handler>> {
        let (mut inventories, mut handlers) = (HashSet::new(), HashSet::new());
        let opened = self
            .steps
            .iter()
            .map(|step| &step.inventory)
            .filter(move |inventory| inventories.insert(Arc::as_ptr(inventory)));
        opened
            .flat_map(|inventory| &inventory.handlers)
            .filter(move |handler| handlers.insert((handler.identity(), discriminant(&handler.state))))
    }
}

#[derive(Default)]
pub(crate) struct Step {
    pub inventory: Arc<Inventory>,
    pub thread: String,
    pub turn: Option<String>,
    pub messages: Vec<Message>,
    pub exchanges: Vec<Exchange>,
    pub unused_replies: Vec<Reply>,
    pub observations: Vec<Observation>,
    /// None when Codex broke down first.
    pub end: Option<TurnEnd>,
    /// The files that the turn's expectations name and that exist, with their content where it is asked for.
    pub files: BTreeMap<PathBuf, String>,
}

//! All that one run saw, each fact under its witness, and what it could not see. It holds no conclusion.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    mem::discriminant,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Serialize};

use super::{
    axis::SurfaceName,
    handler::{Handler, Inventory},
    message::{Message, TurnEnd},
    observation::{Exit, Moment, Observation},
    request::{Input, Request},
    rows::{Batch, TableLog},
};

/// How much of a watched file is read.
pub(crate) const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Journal {
    pub release: Version,
    pub surface: SurfaceName,
    /// The model that Codex asked for.
    pub model: Option<String>,
    /// The hooks of each thread that was opened.
    pub inventories: Vec<Inventory>,
    /// One for each turn that was begun.
    pub turns: Vec<TurnLog>,
    /// From the observer: the hooks that ran as Codex exited.
    pub at_shutdown: Vec<Observation>,
    /// The hooks once all turns were over, where there are plugins, for those can lose trust on the way.
    pub last_inventory: Option<Inventory>,
    /// From the disk: what changed in the folders of plugins that lost their trust.
    pub plugin_changes: Vec<String>,
    pub breakdown: Option<Breakdown>,
    /// What could not be seen, and why.
    pub blind: BTreeMap<Sight, String>,
    /// One line on what the run was not kept from, where this machine could not contain all of it.
    pub uncontained: Option<String>,
    /// The programs that the run left running, and that were ended.
    pub strays: Vec<String>,
    /// The folders of the plugin that were too large to install, and that git ignores.
    pub left_out: Vec<PathBuf>,
    pub table: Option<TableLog>,
    pub stderr_tail: String,
    /// Text that differs from run to run, and the token that stands for it.
    pub placeholders: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TurnLog {
    pub action: Move,
    pub prompt: Option<String>,
    /// The thread that the user moved to first.
    pub opens: Option<Thread>,
    /// What its calls stand for, in a guard table.
    pub batch: Option<Batch>,
    /// Its place in [`Journal::inventories`]. None when Codex broke down before it listed any hooks.
    pub inventory: Option<usize>,
    pub thread: String,
    pub id: Option<String>,
    /// From Codex, in its order.
    pub messages: Vec<Message>,
    /// From Codex. None when it broke down first.
    pub end: Option<TurnEnd>,
    /// When the turn was over, however it ended.
    pub ended: Moment,
    /// From the terminal: all that it showed during the turn.
    pub shown: String,
    /// From the terminal: its last screen.
    pub screen: String,
    /// From the model.
    pub requests: Vec<Request>,
    /// From the model: the scripted replies that nobody asked for.
    pub unused_replies: Vec<String>,
    /// From the observer.
    pub observations: Vec<Observation>,
    /// From the disk: those of the watched files that exist, with their content where it was asked for.
    pub files: BTreeMap<PathBuf, String>,
    /// Those of them that were to be read, and that are too large or no files.
    pub unread_files: BTreeSet<PathBuf>,
    /// From the disk: the session's folder, if it was gone after the turn.
    pub lost_folder: Option<PathBuf>,
}

/// What the user does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Move {
    #[default]
    Prompt,
    Compact,
    Archive,
    Quit,
}

/// The thread that a turn moves to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Thread {
    New,
    Clear,
    Resume,
    Fork,
    /// A new thread that has no transcript.
    Ephemeral,
}

/// A kind of fact that a run may have had no witness for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Sight {
    /// Hooks' stdin, output and exit, and the runs that Codex keeps to itself.
    HookProcesses,
    /// Codex's own word on each run. The trace then infers that from the processes.
    HookReports,
    Warnings,
    Screen,
}

impl Sight {
    /// The reason for a blindness that the user chose.
    pub const SWITCHED_OFF: &str = "observing is switched off";
}

/// Codex did something that no run can go on from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Breakdown {
    pub what: String,
    pub exit: Option<Exit>,
    /// The length of the deadline, if that is what passed.
    pub waited: Option<Duration>,
}

impl Breakdown {
    pub fn new(what: impl Into<String>) -> Self {
        Self { what: what.into(), exit: None, waited: None }
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            release: Version::new(0, 0, 0),
            surface: SurfaceName::default(),
            model: None,
            inventories: Vec::new(),
            turns: Vec::new(),
            at_shutdown: Vec::new(),
            last_inventory: None,
            plugin_changes: Vec::new(),
            breakdown: None,
            blind: BTreeMap::new(),
            uncontained: None,
            strays: Vec::new(),
            left_out: Vec::new(),
            table: None,
            stderr_tail: String::new(),
            placeholders: Vec::new(),
        }
    }
}

impl Journal {
    /// Adds the turns of a later run, on the same release and hooks.
    pub fn append(&mut self, later: Self) {
        let known = self.inventories.len();
        let moved = |log: TurnLog| TurnLog { inventory: log.inventory.map(|index| index + known), ..log };
        self.turns.extend(later.turns.into_iter().map(moved));
        self.inventories.extend(later.inventories);
        self.at_shutdown.extend(later.at_shutdown);
        self.plugin_changes.extend(later.plugin_changes);
        self.placeholders.extend(later.placeholders);
        self.blind.extend(later.blind);
        (self.last_inventory, self.breakdown, self.stderr_tail) =
            (later.last_inventory, later.breakdown, later.stderr_tail);
    }

    pub fn inventory_of(&self, turn: &TurnLog) -> &Inventory {
        static EMPTY: std::sync::LazyLock<Inventory> = std::sync::LazyLock::new(Inventory::default);
        turn.inventory.and_then(|index| self.inventories.get(index)).unwrap_or(&EMPTY)
    }

    /// The handlers of every thread, each once for each state that it was in.
    pub fn handlers(&self) -> impl Iterator<Item = &Arc<Handler>> {
        let mut seen = HashSet::new();
        let all = self.inventories.iter().flat_map(|inventory| &inventory.handlers);
        all.filter(move |handler| seen.insert((handler.id(), discriminant(&handler.state))))
    }

    /// What one turn added to the requests. A resumed or forked thread sends its history anew, which is no news.
    pub fn new_in(&self, turn: usize) -> Vec<&str> {
        fn inputs(log: &TurnLog) -> impl Iterator<Item = &str> {
            log.requests.iter().flat_map(|request| &request.new).map(|input| &*input.text)
        }
        let log = &self.turns[turn];
        let is_replay = matches!(log.opens, Some(Thread::Resume | Thread::Fork))
            && log.requests.first().is_some_and(|it| it.repeated == 0);
        let mut history: HashMap<&str, usize> = HashMap::new();
        if let (true, Some(before)) = (is_replay, turn.checked_sub(1)) {
            self.sent_in(before).iter().for_each(|(_, input)| *history.entry(&input.text).or_default() += 1);
        }
        let is_news = |text: &&str| history.get_mut(*text).filter(|left| **left > 0).map(|left| *left -= 1).is_none();
        inputs(log).filter(is_news).collect()
    }

    /// The inputs of the last request that the main thread made in one turn, history included.
    pub fn last_request(&self, turn: usize) -> Option<Vec<&Input>> {
        let is_its = |request: &&Request| request.thread == self.turns[turn].thread;
        self.turns[turn].requests.iter().find(is_its)?;
        let mut history = Vec::new();
        for request in self.turns[..=turn].iter().flat_map(|log| &log.requests).filter(is_its) {
            request.update(&mut history);
        }
        Some(history)
    }

    /// Every input of the requests of one turn, history included, each with its thread.
    pub fn sent_in(&self, turn: usize) -> Vec<(&str, &Input)> {
        let mut histories: HashMap<&str, Vec<&Input>> = HashMap::new();
        let (mut sent, mut has_asked) = (Vec::new(), HashSet::new());
        for (index, log) in self.turns.iter().enumerate().take(turn + 1) {
            for request in &log.requests {
                let history = histories.entry(&request.thread).or_default();
                let known = request.update(history);
                if index == turn {
                    let from = if has_asked.insert(&request.thread) { 0 } else { known };
                    sent.extend(history[from..].iter().map(|input| (&*request.thread, *input)));
                }
            }
        }
        sent
    }
}

//! The ways to start Codex, send it a turn and hear what it reports. No protocol's words leave this folder.

mod app_server;
mod deadline;
mod exec;
pub(crate) mod sessions;
mod stderr;
mod tail;
mod tui;

use std::{collections::BTreeMap, ffi::OsString, path::Path, time::Duration};

pub(crate) use self::{
    app_server::{AppServer, Registry, STAND_IN, install_plugin},
    deadline::Deadline,
    exec::Exec,
    tui::Tui,
};
use super::Codex;
use crate::{
    domain::{
        axis::SurfaceName,
        error::{Error, Result},
        handler::Inventory,
        journal::{Breakdown, Sight, Thread, TurnLog},
        message::TurnEnd,
    },
    model::Model,
    observer::Observer,
    sandbox::Sandbox,
    scenario::{Plan, Step},
    spec::Release,
};

/// All that a surface needs to run Codex.
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub plan: &'a Plan,
    pub codex: &'a Codex,
    pub sandbox: &'a Sandbox,
    pub model: &'a Model,
    pub observer: Option<&'a Observer>,
    /// Where threads start.
    pub cwd: &'a Path,
    /// The `-c` overrides.
    pub flags: &'a [String],
    /// For Codex, beyond the sandbox's own.
    pub variables: &'a [(String, OsString)],
    /// How long one turn, or one start, may take.
    pub limit: Duration,
}

/// Why a run ended early: Codex's doing, which is a result, or ours, which is not.
pub(crate) enum Halt {
    Breakdown(Breakdown),
    Error(Error),
}

impl From<Breakdown> for Halt {
    fn from(breakdown: Breakdown) -> Self {
        Self::Breakdown(breakdown)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// What the user has decided about one hook.
pub(crate) struct Review {
    pub key: String,
    pub trusted_hash: Option<String>,
    pub disabled: bool,
}

/// The engine calls these in their order here: `hooks` and `open` for each thread, and `play` for each turn.
/// A surface starts its processes when it needs them.
pub(crate) trait Surface: Sized {
    /// Each turn is a process of its own, which reads the hooks anew.
    const RESUMES_EACH_TURN: bool = false;

    /// Why it cannot play `plan` on this release.
    fn cannot(plan: &Plan, release: Release) -> Option<String>;

    /// What it has no witness for, and why.
    fn blind(&self) -> BTreeMap<Sight, String>;

    /// The hooks that a new thread would load, as Codex lists them. Old releases list none.
    async fn hooks(&mut self) -> Result<Option<Inventory>, Halt>;

    /// Stores trust as Codex's own review of hooks does.
    async fn review(&mut self, reviews: &[Review]) -> Result<(), Halt>;

    /// Moves to a thread, and gives its id. That is empty where only the first turn tells it.
    async fn open(&mut self, how: Thread, current: &str) -> Result<String, Halt>;

    /// Opens a thread that leaves no transcript, and in which no hook runs but a managed one.
    async fn open_aside(&mut self) -> Result<String, Halt> {
        Err(Error::new("this surface has only its own thread").into())
    }

    /// Plays the user's part until the turn has ended. `log` keeps what was seen if Codex breaks down.
    async fn play(&mut self, step: &Step, hooks: &Inventory, log: &mut TurnLog) -> Result<TurnEnd, Halt>;

    /// Ends Codex as a user would, so that its hooks at shutdown run. Does nothing if none runs.
    async fn close(&mut self) -> Result<(), Halt>;

    /// The end of Codex's stderr, once the run's processes have ended.
    async fn stderr(self) -> String;
}

/// Why the plan's surface cannot play it.
pub(crate) fn cannot(plan: &Plan, release: Release) -> Option<String> {
    match plan.settings.surface {
        SurfaceName::Exec | SurfaceName::Tui if plan.settings.has_a_stand_in => {
            Some("only app-server can hand calls to a stand-in, as `returns` needs".into())
        }
        SurfaceName::AppServer => AppServer::cannot(plan, release),
        SurfaceName::Exec => Exec::cannot(plan, release),
        SurfaceName::Tui => Tui::cannot(plan, release),
    }
}

/// The variables that a surface sets for Codex alone. The observer takes them back before a hook starts.
pub(crate) fn own_variables(surface: SurfaceName) -> &'static [&'static str] {
    if surface == SurfaceName::Tui { &["CODEX_ROLLOUT_TRACE_ROOT"] } else { &[] }
}

//! What the rules look at.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use super::table::Table;
use crate::{
    domain::{
        call::Call,
        event::Event,
        handler::{Handler, HookId, State},
        journal::{Journal, Sight},
        obstacle::Obstacle,
        oddity::Oddity,
        status::{CallEffect, Status},
        text,
    },
    scenario::Expectations,
    spec::{Feature, Release, tool_output::ToolOutput, tools},
    trace::{CallTrace, HookRun, Masks, Trace},
};

pub(crate) struct Evidence<'a> {
    pub expectations: &'a Expectations,
    pub journal: &'a Journal,
    pub trace: &'a Trace,
    pub masks: &'a Masks,
    pub release: Release,
    /// Why hook processes were not seen.
    pub unobserved: Option<String>,
    /// The names by which a matcher could pick this run's calls.
    pub tool_names: BTreeSet<String>,
    pub table: Option<Table>,
    started: HashSet<HookId>,
}

impl<'a> Evidence<'a> {
    pub(super) fn new(
        expectations: &'a Expectations,
        journal: &'a Journal,
        trace: &'a Trace,
        masks: &'a Masks,
    ) -> Self {
        let release = Release::of(&journal.release);
        let supported = trace.calls().filter(|call| call.effect.kind != CallEffect::Unsupported);
        let called = supported.flat_map(|call| names_of(call, release));
        let observed =
            trace.runs().filter_map(|(run, _)| Some(run.seen.as_ref()?.payload()["tool_name"].as_str()?.into()));
        let unobserved = journal.blind.get(&Sight::HookProcesses).cloned().or_else(|| missed_runs(trace));
        let tool_names = called.chain(observed).collect();
        let started = trace.runs().filter(|(run, _)| run.was_started()).map(|(run, _)| run.handler.id()).collect();
        let evidence =
            Self { started, expectations, journal, trace, masks, release, unobserved, tool_names, table: None };
        Self { table: Table::of(&evidence), ..evidence }
    }

    /// Codex broke down in the rehearsal of a guard table, for which hooktrace switches all hooks off.
    fn is_a_rehearsal(&self) -> bool {
        self.journal.table.as_ref().is_some_and(|table| !table.is_rehearsed)
    }

    /// Whether Codex was only asked which hooks it has.
    pub fn is_a_listing(&self) -> bool {
        self.journal.turns.is_empty() && self.journal.breakdown.is_none()
    }

    pub fn hooks(&self) -> impl Iterator<Item = &'a Arc<Handler>> {
        self.journal.handlers().filter(|_| !self.is_a_rehearsal())
    }

    pub fn has_run(&self, handler: &Handler) -> bool {
        self.started.contains(&handler.id())
    }

    /// The hooks whose declaration is worth a look: Codex knows their event, and the user has not switched them off.
    pub fn declarations(&self) -> impl Iterator<Item = (&'a Arc<Handler>, Event)> {
        self.hooks().filter_map(|handler| match handler.obstacle() {
            Some(Obstacle::UnknownEvent | Obstacle::EventTooNew | Obstacle::Handler(_)) => None,
            _ if handler.state == State::Disabled => None,
            _ => Some((handler, handler.known_event()?)),
        })
    }

    pub fn oddities(&self) -> impl Iterator<Item = &'a Oddity> {
        self.journal.inventories.iter().filter(|_| !self.is_a_rehearsal()).flat_map(|inventory| &inventory.oddities)
    }

    /// What Codex said as it loaded hooks and config.
    pub fn load_warnings(&self) -> BTreeSet<&'a String> {
        let listed = self.journal.inventories.iter().filter(|_| self.is_a_listing());
        let traced = self.trace.turns.iter().flat_map(|turn| &turn.load_warnings);
        listed.flat_map(|inventory| &inventory.warnings).chain(traced).collect()
    }

    pub fn quoted(&self, text: &str) -> String {
        format!("`{}`", self.masks.line(text, 100))
    }
}

/// An observer that was started can still be passed by. Then Codex reports runs that it did not see.
fn missed_runs(trace: &Trace) -> Option<String> {
    let was_a_process = |run: &HookRun| {
        run.handler.is_a_command() && run.codex_errors().next().is_none() && run.status != Status::Running
    };
    let missed = trace.runs().filter(|(run, _)| run.seen.is_none() && was_a_process(run)).count();
    (missed > 0).then(|| format!("Codex reported {} that the observer did not see", text::count(missed, "run")))
}

/// Whether subagents have the newer tools shows in what those tools answer.
fn names_of(call: &CallTrace, release: Release) -> Vec<String> {
    let answer = ToolOutput(call.output.as_deref().unwrap_or_default()).json();
    let names = match &call.call {
        Call::Spawn { .. } | Call::Wait if !release.has(Feature::HooksForAllTools) => &[],
        Call::Spawn { .. } if answer["task_name"].is_string() => tools::NEWER_SPAWN,
        Call::Spawn { .. } if answer["agent_id"].is_string() => tools::SPAWN,
        Call::Wait if answer["status"].is_object() => tools::WAIT,
        Call::Wait if answer.is_object() => tools::NEWER_WAIT,
        other => return tools::matcher_names(release, other),
    };
    names.iter().map(|&name| name.into()).collect()
}

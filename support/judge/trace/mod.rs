//! A journal, put in order: for each turn, which hooks ran around which calls, and to what effect.

mod delivery;
mod effect;
mod lanes;
mod lost_report;
mod observed;
#[cfg(test)]
mod properties;
mod render;
mod thread;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use self::{delivery::Delivery, effect::Effect, render::Form};
use self::{observed::Unclaimed, thread::Threads};
use crate::domain::{
    call::{Action, Call},
    dialect,
    event::Event,
    handler::{Handler, Inventory, Layer, State},
    journal::{Journal, Move, Thread, TurnLog},
    observation::Observation,
    report::{Fact, Item, Topic},
    status::{Approval, CallEffect, EntryKind, RunStatus, Status, TurnStatus},
};

#[derive(Default)]
pub(crate) struct Trace {
    pub turns: Vec<TurnTrace>,
    /// Plugin hooks that stopped being active while the turns ran.
    pub lost: Vec<Arc<Handler>>,
    /// The hooks that ran as Codex exited.
    pub shutdown: Vec<Node>,
}

pub(crate) struct TurnTrace {
    pub nodes: Vec<Node>,
    /// Methods that this crate has not heard of. Their timing is unknown, so they are a set.
    pub unknown: BTreeSet<String>,
    pub load_warnings: BTreeSet<String>,
    /// None when Codex broke down first.
    pub status: Option<TurnStatus>,
    /// The last message that Codex passed on from the model.
    pub answer: Option<String>,
}

pub(crate) enum Node {
    Hook(HookRun),
    /// A reply that calls no tool.
    Reply(Action),
    Call(CallTrace),
    Approval(Approval),
    Compacted,
    BeyondScript,
    Subagent(Vec<Node>),
}

pub(crate) struct CallTrace {
    /// As the script gave it out.
    pub id: String,
    pub call: Call,
    /// Hooks and approvals, in Codex's order.
    pub before: Vec<Node>,
    pub effect: Effect,
    /// From the first PostToolUse on, and then the subagent that the call started.
    pub after: Vec<Node>,
    /// What the model got back.
    pub output: Option<String>,
}

pub(crate) struct HookRun {
    pub handler: Arc<Handler>,
    /// In camel case.
    pub event: String,
    pub status: RunStatus,
    pub entries: Vec<Entry>,
    pub millis: Option<u64>,
    pub seen: Option<Observation>,
    pub witness: Witness,
}

/// Who told of a run.
#[derive(PartialEq, Eq)]
pub(crate) enum Witness {
    Codex,
    /// Codex told of its start, and the observer of its end.
    Both,
    Observer,
}

/// Who kept a call from running.
pub(crate) enum Stopper<'a> {
    Hook(&'a HookRun),
    /// A hook that broke in a way which Codex takes for a refusal.
    Crash(&'a HookRun),
    User,
    /// One of its own rules.
    Codex,
}

pub(crate) struct Entry {
    pub kind: EntryKind,
    pub text: String,
    /// None for the kinds that are not meant for the model.
    pub delivery: Option<Delivery>,
}

impl HookRun {
    pub fn is(&self, event: Event) -> bool {
        Event::named(&self.event) == Some(event)
    }

    /// Whether Codex worded `entry` as an error. For some events it passes on the hook's stderr instead.
    pub fn is_codex_error(&self, entry: &Entry) -> bool {
        entry.kind == EntryKind::Error && self.seen.as_ref().is_none_or(|seen| seen.stderr.trim() != entry.text.trim())
    }

    pub fn codex_errors(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|entry| self.is_codex_error(entry)).map(|entry| &*entry.text)
    }

    /// Codex reports a run of a hook whose plugin has lost its trust, and does not start it.
    pub fn was_started(&self) -> bool {
        !self.codex_errors().any(dialect::is_lost_trust)
    }

    /// Whether it blocked without having decided to.
    pub fn crashed(&self) -> bool {
        self.status == Status::Blocked && (self.codex_errors().next().is_some() || super::output::could_not_start(self))
    }
}

impl Node {
    pub fn hook(&self) -> Option<&HookRun> {
        if let Self::Hook(run) = self { Some(run) } else { None }
    }

    pub fn call(&self) -> Option<&CallTrace> {
        if let Self::Call(call) = self { Some(call) } else { None }
    }

    fn is_a_refusal_by_the_user(&self) -> bool {
        matches!(self, Self::Approval(Approval::Decline | Approval::Cancel))
    }
}

impl CallTrace {
    pub fn asked_the_user(&self) -> bool {
        self.before.iter().any(|node| matches!(node, Node::Approval(_)))
    }

    /// None if it ran, or if the turn ended first.
    pub fn stopper(&self) -> Option<Stopper<'_>> {
        if self.effect.kind != CallEffect::NotRun {
            return None;
        }
        let blocking = self.before.iter().filter_map(Node::hook).filter(|run| run.status == Status::Blocked);
        match blocking.min_by_key(|run| run.crashed()) {
            Some(run) if run.crashed() => Some(Stopper::Crash(run)),
            Some(run) => Some(Stopper::Hook(run)),
            None if self.before.iter().any(Node::is_a_refusal_by_the_user) => Some(Stopper::User),
            None => self.output.as_ref().map(|_| Stopper::Codex),
        }
    }
}

/// Every hook run among `nodes`, in order, with the call that it is about.
pub(crate) fn runs(nodes: &[Node]) -> Vec<(&HookRun, Option<&CallTrace>)> {
    fn walk<'a>(nodes: &'a [Node], call: Option<&'a CallTrace>, found: &mut Vec<(&'a HookRun, Option<&'a CallTrace>)>) {
        for node in nodes {
            match node {
                Node::Hook(run) => found.push((run, call)),
                Node::Call(call) => [&call.before, &call.after].iter().for_each(|nodes| walk(nodes, Some(call), found)),
                Node::Subagent(nodes) => walk(nodes, None, found),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    walk(nodes, None, &mut found);
    found
}

/// Every call among `nodes`, those of subagents too.
pub(crate) fn calls(nodes: &[Node]) -> Vec<&CallTrace> {
    let within = nodes.iter().flat_map(|node| match node {
        Node::Call(call) => [call].into_iter().chain(calls(&call.after)).collect(),
        Node::Subagent(nodes) => calls(nodes),
        _ => Vec::new(),
    });
    within.collect()
}

impl Trace {
    pub fn of(journal: &Journal) -> Self {
        let Some(last) = journal.turns.last().map(|log| journal.inventory_of(log)) else { return Self::default() };
        let turns = journal.turns.iter().enumerate();
        let turns =
            turns.map(|(index, log)| TurnTrace::of(log, journal.inventory_of(log), journal.turns.get(index + 1)));
        let shutdown = Unclaimed::of(&journal.at_shutdown).unreported(last);
        let lost = journal.last_inventory.iter().flat_map(|now| newly_inactive(last, now)).collect();
        Self { turns: turns.collect(), lost, shutdown: shutdown.into_iter().map(Node::Hook).collect() }
    }

    pub fn completed(&self, event: Event) -> bool {
        self.runs().any(|(run, _)| run.is(event) && run.status == Status::Completed)
    }

    pub fn runs(&self) -> impl Iterator<Item = (&HookRun, Option<&CallTrace>)> {
        self.turns.iter().map(|turn| &turn.nodes).chain([&self.shutdown]).flat_map(|nodes| runs(nodes))
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallTrace> {
        self.turns.iter().flat_map(|turn| calls(&turn.nodes))
    }
}

fn newly_inactive(before: &Inventory, now: &Inventory) -> Vec<Arc<Handler>> {
    let active = before.handlers.iter().filter(|handler| handler.state == State::Active);
    let active: BTreeSet<_> = active.map(|handler| handler.identity()).collect();
    let lost = now.handlers.iter().filter(|handler| handler.source == Layer::Plugin && handler.state != State::Active);
    lost.filter(|handler| active.contains(&handler.identity())).cloned().collect()
}

impl TurnTrace {
    fn of(log: &TurnLog, inventory: &Inventory, next: Option<&TurnLog>) -> Self {
        let mut threads = Threads::of(log, inventory, next);
        let mut nodes = threads.all();
        // A turn that resumes begins by closing the Codex of the turn before.
        let restarts = log.opens == Some(Thread::Resume) && log.action != Move::Quit;
        let unreported = threads.unclaimed.unreported(inventory);
        let (closing, others): (Vec<_>, _) = unreported.into_iter().partition(|run| restarts && !run.handler.is_async);
        nodes.splice(..0, closing.into_iter().map(Node::Hook));
        nodes.extend(others.into_iter().map(Node::Hook));

        let ran_out = nodes.iter().any(|node| matches!(node, Node::BeyondScript));
        let status = log.end.as_ref().map(|end| if ran_out { TurnStatus::Unfinished } else { end.status });
        let load_warnings = inventory.warnings.iter().cloned().collect();
        let mut traced = Self { nodes, unknown: BTreeSet::new(), load_warnings, status, answer: None };
        for report in &log.reports {
            match &report.fact {
                Fact::Unknown(method) => drop(traced.unknown.insert(method.clone())),
                Fact::Warning { text, about: Topic::Loading } => drop(traced.load_warnings.insert(text.clone())),
                Fact::Item { item: Item::AgentMessage(text), completed: true, .. } if report.thread == log.thread => {
                    traced.answer = Some(text.clone());
                }
                _ => {}
            }
        }
        traced.load_warnings.retain(|warning| !inventory.set_aside.contains(warning));
        traced
    }
}

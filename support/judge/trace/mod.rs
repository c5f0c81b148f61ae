//! A run's record, put in order: for each turn, which hooks ran around which calls, and to what effect.

mod delivery;
mod effect;
mod lost_report;
mod mask;
mod observed;
mod render;
mod thread;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use self::{delivery::Delivery, effect::Effect, mask::Masks};
use self::{observed::Unclaimed, thread::Threads};
use crate::{
    Event, Scenario, Status,
    app_server::Body,
    inventory::{Handler, Inventory, State},
    observer::Observation,
    run::record::{Record, Step},
    scenario::{Approval, Call, Move, Reply, Thread},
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
    /// As Codex names it, or `unfinished` when the script ran out. None when Codex broke down first.
    pub status: Option<String>,
}

pub(crate) enum Node {
    Hook(HookRun),
    /// A reply that calls no tool.
    Reply(Reply),
    Call(CallTrace),
    Approval(Approval),
    Compacted,
    BeyondScript,
    Subagent(Vec<Node>),
}

pub(crate) struct CallTrace {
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
    pub status: String,
    pub entries: Vec<Entry>,
    pub millis: Option<u64>,
    pub seen: Option<Observation>,
    pub report: Report,
}

/// Who told of a run.
#[derive(PartialEq, Eq)]
pub(crate) enum Report {
    ByCodex,
    /// Codex told of its start, and the observer of its end.
    Restored,
    /// Only the observer saw it.
    Missing,
}

pub(crate) struct Entry {
    pub kind: String,
    pub text: String,
    /// None for the kinds that are not meant for the model.
    pub delivery: Option<Delivery>,
}

impl HookRun {
    pub fn is(&self, event: Event) -> bool {
        Event::named(&self.event) == Some(event)
    }

    pub fn ended(&self, status: Status) -> bool {
        self.status == status.to_string()
    }

    /// Whether Codex worded `entry` as an error. For some events it passes on the hook's stderr instead.
    pub fn is_codex_error(&self, entry: &Entry) -> bool {
        entry.kind == "error" && self.seen.as_ref().is_none_or(|seen| seen.stderr.trim() != entry.text.trim())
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
    pub fn of(scenario: &Scenario, record: &Record) -> Self {
        let steps = record.steps.iter().zip(&scenario.turns).enumerate();
        let turns = steps.map(|(index, (step, turn))| {
            let restarts = turn.thread == Some(Thread::Resume) && turn.action != Move::Quit;
            TurnTrace::of(step, record.steps.get(index + 1), restarts)
        });
        let Some(last) = record.steps.last() else { return Self::default() };
        let shutdown = Unclaimed::of(&record.at_shutdown).unreported(&last.inventory);
        let lost = record.last_inventory.iter().flat_map(|now| newly_inactive(&last.inventory, now)).collect();
        Self { turns: turns.collect(), lost, shutdown: shutdown.into_iter().map(Node::Hook).collect() }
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
    let lost = now
        .handlers
        .iter()
        .filter(|handler| handler.source == crate::inventory::Layer::Plugin && handler.state != State::Active);
    lost.filter(|handler| active.contains(&handler.identity())).cloned().collect()
}

impl TurnTrace {
    /// `restarts` says that the turn began by closing the Codex of the turn before.
    fn of(step: &Step, next: Option<&Step>, restarts: bool) -> Self {
        let mut threads = Threads::of(step, next);
        let mut nodes = threads.all();
        let unreported = threads.unclaimed.unreported(&step.inventory);
        let (closing, others): (Vec<_>, _) = unreported.into_iter().partition(|run| restarts && !run.handler.is_async);
        nodes.splice(..0, closing.into_iter().map(Node::Hook));
        nodes.extend(others.into_iter().map(Node::Hook));

        let (mut unknown, mut load_warnings) = (BTreeSet::new(), BTreeSet::from_iter(step.inventory.warnings.clone()));
        for message in &step.messages {
            match &message.body {
                Body::Unknown { method } => unknown.insert(method.clone()),
                Body::Warning { text, about_loading: true } => load_warnings.insert(text.clone()),
                _ => false,
            };
        }
        let ran_out = nodes.iter().any(|node| matches!(node, Node::BeyondScript));
        let status = step.end.as_ref().map(|end| if ran_out { "unfinished".into() } else { end.status.clone() });
        Self { nodes, unknown, load_warnings, status }
    }
}

#[cfg(test)]
mod properties;

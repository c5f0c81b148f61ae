//! A journal, put in order: for each turn, which hooks ran around which calls, and to what effect.
//!
//! This is the only place that pairs runs, processes and calls. Nothing here reads a file or a clock.

mod cost;
mod delivery;
mod effect;
mod infer;
mod lanes;
mod mask;
mod observed;
#[cfg(test)]
mod properties;
mod render;
mod rows;
mod run;
mod thread;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use self::{
    cost::{Cost, Times},
    delivery::Delivery,
    effect::Effect,
    mask::Masks,
    render::Form,
    rows::Heard,
    run::{Entry, Gap, HookEffect, HookRun, Witness},
};
use self::{observed::Unclaimed, thread::Threads};
use crate::{
    domain::{
        call::{Action, Call},
        event::Event,
        group_by,
        handler::{Handler, Inventory, Layer, State},
        journal::{Journal, Move, Thread},
        message::{Fact, Item, Topic},
        rows::{Batch, Manner, RowKey, Sabotage},
        status::{Approval, CallEffect, Status, TurnStatus},
    },
    spec::{Block, Release},
};

#[derive(Default)]
pub(crate) struct Trace {
    pub turns: Vec<TurnTrace>,
    /// Plugin hooks that stopped being active while the turns ran.
    pub lost: Vec<Arc<Handler>>,
    /// The hooks that ran as Codex exited.
    pub shutdown: Vec<Node>,
    /// The rows of a guard table whose guard hooktrace broke. They stand in no turn, for their failures are no hook's.
    pub sabotaged: Vec<(Sabotage, CallTrace)>,
    /// What could not be inferred, each with the number of its turn.
    pub unknowns: Vec<(usize, String)>,
}

pub(crate) struct TurnTrace {
    /// The thread that it moved to. `codex exec` resumes for every turn.
    pub opens: Option<Thread>,
    pub nodes: Vec<Node>,
    /// Some thread asked the model when the script had no reply left.
    pub outran_the_script: bool,
    /// How often the user was asked.
    pub approvals: usize,
    /// Methods that this crate has not heard of. Their timing is unknown, so they are a set.
    pub unknown: BTreeSet<String>,
    pub load_warnings: BTreeSet<String>,
    /// None when Codex broke down first.
    pub status: Option<TurnStatus>,
    /// The last message that Codex passed on from the model.
    pub answer: Option<String>,
}

#[expect(clippy::large_enum_variant, reason = "most nodes are hooks")]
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
    /// The row of a guard table that it stands for. Such a call never runs.
    pub row: Option<RowKey>,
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

/// A run, with the call that it is about.
pub(crate) type RunOnCall<'a> = (&'a HookRun, Option<&'a CallTrace>);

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

    /// None if it ran, if the turn ended first, or if a table's lock stopped it.
    pub fn stopper(&self) -> Option<Stopper<'_>> {
        if self.effect.kind != CallEffect::NotRun {
            return None;
        }
        let blocking = self.before.iter().filter_map(Node::hook).filter(|run| run.status == Status::Blocked);
        match blocking.min_by_key(|run| run.crashed()) {
            Some(run) if run.crashed() => Some(Stopper::Crash(run)),
            Some(run) => Some(Stopper::Hook(run)),
            None if self.before.iter().any(Node::is_a_refusal_by_the_user) => Some(Stopper::User),
            None => (self.output.is_some() && self.row.is_none()).then_some(Stopper::Codex),
        }
    }
}

/// Every hook run among `nodes`, in order.
pub(crate) fn runs(nodes: &[Node]) -> Vec<RunOnCall<'_>> {
    fn walk<'a>(nodes: &'a [Node], call: Option<&'a CallTrace>, found: &mut Vec<RunOnCall<'a>>) {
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

/// The calls of the journal's last turn, as they were sent.
pub(crate) fn last_turn(journal: &Journal) -> Vec<Node> {
    journal.turns.last().map(|log| Threads::of(journal, log, None).all()).unwrap_or_default()
}

/// What came of each of the `count` calls that the journal's last turn carried for a guard table.
pub(crate) fn heard(journal: &Journal, count: usize, manner: Manner) -> Vec<Heard> {
    journal.turns.last().map(|log| rows::hear(&last_turn(journal), log, count, manner)).unwrap_or_default()
}

impl Trace {
    pub fn of(journal: &Journal) -> Self {
        let (journal, unknowns) = infer::completed(journal);
        let Some(last) = journal.turns.last().map(|log| journal.inventory_of(log)) else { return Self::default() };
        let mut turns: Vec<_> = (0..journal.turns.len()).map(|index| TurnTrace::of(&journal, index)).collect();
        let mut sabotaged = Vec::new();
        for (turn, log) in turns.iter_mut().zip(&journal.turns) {
            if let Some(sabotage) = log.batch.as_ref().and_then(Batch::sabotage) {
                for node in turn.nodes.drain(..) {
                    if let Node::Call(call) = node {
                        sabotaged.push((sabotage.clone(), call));
                    }
                }
            }
        }
        let shutdown = Unclaimed::of(&journal.at_shutdown).unreported(Release::of(&journal.release), last);
        let lost = journal.last_inventory.iter().flat_map(|now| newly_inactive(last, now)).collect();
        Self { turns, lost, shutdown: shutdown.into_iter().map(Node::Hook).collect(), sabotaged, unknowns }
    }

    pub fn completed(&self, event: Event) -> bool {
        self.runs().any(|(run, _)| run.is(event) && run.status == Status::Completed)
    }

    pub fn runs(&self) -> impl Iterator<Item = RunOnCall<'_>> {
        self.turns.iter().map(|turn| &turn.nodes).chain([&self.shutdown]).flat_map(|nodes| runs(nodes))
    }

    pub fn calls(&self) -> impl Iterator<Item = &CallTrace> {
        self.turns.iter().flat_map(|turn| calls(&turn.nodes))
    }
}

fn newly_inactive(before: &Inventory, now: &Inventory) -> Vec<Arc<Handler>> {
    let active = before.handlers.iter().filter(|handler| handler.state == State::Active);
    let active: BTreeSet<_> = active.map(|handler| handler.id()).collect();
    let lost = now.handlers.iter().filter(|handler| handler.source == Layer::Plugin && handler.state != State::Active);
    lost.filter(|handler| active.contains(&handler.id())).cloned().collect()
}

impl TurnTrace {
    /// The last run of a hook that was keeping the turn going at its end, and how often in a row that hook had.
    pub fn last_blocks(&self) -> Option<(&HookRun, usize)> {
        let stops =
            runs(&self.nodes).into_iter().map(|(run, _)| run).filter(|run| run.block() == Some(Block::ContinuesTurn));
        let by_hook = group_by(stops.rev(), |run| run.handler.order).into_values();
        let mut blocks =
            by_hook.map(|runs| (runs[0], runs.iter().take_while(|run| run.status == Status::Blocked).count()));
        blocks.find(|(_, blocks)| *blocks > 0)
    }

    fn of(journal: &Journal, index: usize) -> Self {
        let log = &journal.turns[index];
        let (inventory, mut threads) =
            (journal.inventory_of(log), Threads::of(journal, log, journal.turns.get(index + 1)));
        let mut nodes = threads.all();
        if let Some(batch) = &log.batch {
            nodes = rows::in_place_of_carriers(nodes, log, batch);
        }
        // A turn that resumes begins by closing the Codex of the turn before.
        let restarts = log.opens == Some(Thread::Resume) && log.action != Move::Quit;
        let unreported = threads.unclaimed.unreported(Release::of(&journal.release), inventory);
        let (closing, others): (Vec<_>, _) = unreported.into_iter().partition(|run| restarts && !run.handler.is_async);
        nodes.splice(..0, closing.into_iter().map(Node::Hook));
        nodes.extend(others.into_iter().map(Node::Hook));

        let ran_out = nodes.iter().any(|node| matches!(node, Node::BeyondScript));
        let mut traced = Self {
            opens: log.opens,
            nodes,
            outran_the_script: log.requests.iter().any(|request| request.served.is_none()),
            approvals: 0,
            unknown: BTreeSet::new(),
            load_warnings: inventory.warnings.iter().cloned().collect(),
            status: log.end.as_ref().map(|end| if ran_out { TurnStatus::Unfinished } else { end.status }),
            answer: None,
        };
        for message in &log.messages {
            match &message.fact {
                Fact::Approval { .. } => traced.approvals += 1,
                Fact::Unknown(method) => drop(traced.unknown.insert(method.clone())),
                Fact::Warning { text, about: Topic::Loading } => drop(traced.load_warnings.insert(text.clone())),
                Fact::Item { item: Item::AgentMessage(text), completed: true, .. } if message.thread == log.thread => {
                    traced.answer = Some(text.clone());
                }
                _ => {}
            }
        }
        traced.load_warnings.retain(|warning| !inventory.set_aside.contains(warning));
        traced
    }
}

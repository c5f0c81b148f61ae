//! What hooks cost their user: time, and context.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Delivery, Entry, HookRun, Node, Trace};
use crate::{
    domain::{
        handler::{Handler, HookId},
        journal::{Journal, TurnLog},
        status::EntryKind,
        text,
    },
    spec::wording,
};

/// Codex's own estimate.
const BYTES_IN_A_TOKEN: usize = 4;

/// How often each number of milliseconds was taken, so that its size does not grow with the runs.
#[derive(Clone, Default)]
pub(crate) struct Times(BTreeMap<u64, usize>);

#[derive(Clone, Default)]
pub(crate) struct Cost {
    pub hooks: IndexMap<HookId, HookCost>,
    /// What the user waits for the hooks of each call.
    pub calls: Times,
    /// And for all the hooks of each turn, those of its calls too.
    pub turns: Times,
    /// In all, with what comes between turns.
    pub waited: u64,
}

#[derive(Clone)]
pub(crate) struct HookCost {
    pub handler: Arc<Handler>,
    pub times: Times,
    /// Of the context that reached the model.
    pub tokens: usize,
}

impl FromIterator<u64> for Times {
    fn from_iter<I: IntoIterator<Item = u64>>(millis: I) -> Self {
        Self(millis.into_iter().counts().into_iter().collect())
    }
}

impl Times {
    fn add(&mut self, millis: u64) {
        *self.0.entry(millis).or_default() += 1;
    }

    fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(millis, count)| *self.0.entry(*millis).or_default() += count);
    }

    pub fn count(&self) -> usize {
        self.0.values().sum()
    }

    pub fn total(&self) -> u64 {
        self.0.iter().map(|(millis, count)| millis * *count as u64).sum()
    }

    /// The median, the 95th percentile and the slowest, each by its nearest rank.
    pub fn spread(&self) -> [u64; 3] {
        [50, 95, 100].map(|percent| {
            let mut rising = self.0.iter().flat_map(|(millis, count)| std::iter::repeat_n(*millis, *count));
            rising.nth((self.count() * percent).div_ceil(100).saturating_sub(1)).unwrap_or_default()
        })
    }

    fn json(&self) -> serde_json::Value {
        let [median, high, slowest] = self.spread();
        json!({ "count": self.count(), "median_ms": median, "p95_ms": high, "slowest_ms": slowest, "total_ms": self.total() })
    }
}

impl Cost {
    pub fn add(&mut self, journal: &Journal, trace: &Trace) {
        for (turn, log) in trace.turns.iter().zip(&journal.turns).filter(|(_, log)| log.batch.is_none()) {
            let waited = self.wait_for(&turn.nodes);
            self.waited += waited;
            if log.prompt.is_some() {
                self.turns.add(waited);
            }
            super::runs(&turn.nodes).into_iter().for_each(|(run, _)| self.add_run(run, log));
        }
        trace.shutdown.iter().filter_map(Node::hook).for_each(|run| self.add_run(run, &TurnLog::default()));
    }

    pub fn merge(&mut self, other: &Self) {
        self.calls.merge(&other.calls);
        self.turns.merge(&other.turns);
        self.waited += other.waited;
        for theirs in other.hooks.values() {
            let ours = self.of(&theirs.handler);
            ours.times.merge(&theirs.times);
            ours.tokens += theirs.tokens;
        }
    }

    fn of(&mut self, handler: &Arc<Handler>) -> &mut HookCost {
        let new = || HookCost { handler: Arc::clone(handler), times: Times::default(), tokens: 0 };
        self.hooks.entry(handler.id()).or_insert_with(new)
    }

    fn add_run(&mut self, run: &HookRun, log: &TurnLog) {
        let Some(millis) = run.own_millis().filter(|_| run.was_started()) else { return };
        let hook = self.of(&run.handler);
        hook.times.add(millis);
        hook.tokens += run.entries.iter().map(|entry| bytes_sent(entry, log).div_ceil(BYTES_IN_A_TOKEN)).sum::<usize>();
    }

    /// Codex starts the hooks of an event together, and waits for the slowest. It waits for no async hook or subagent.
    fn wait_for(&mut self, nodes: &[Node]) -> u64 {
        let (mut waited, mut together) = (0, Vec::<&HookRun>::new());
        let slowest =
            |runs: &mut Vec<&HookRun>| runs.drain(..).filter_map(HookRun::own_millis).max().unwrap_or_default();
        for node in nodes {
            let is_beside = |run: &HookRun| {
                together.iter().all(|it| it.event == run.event && it.handler.order != run.handler.order)
            };
            if !node.hook().is_some_and(is_beside) {
                waited += slowest(&mut together);
            }
            together.extend(node.hook().filter(|run| !run.handler.is_async));
            if let Node::Call(call) = node {
                let for_the_call = self.wait_for(&call.before) + self.wait_for(&call.after);
                self.calls.add(for_the_call);
                waited += for_the_call;
            }
        }
        waited + slowest(&mut together)
    }
}

fn bytes_sent(entry: &Entry, log: &TurnLog) -> usize {
    match entry.delivery.filter(|_| entry.kind == EntryKind::Context) {
        None | Some(Delivery::NotSent) => 0,
        Some(Delivery::Cut) => {
            let sent = log.requests.iter().flat_map(|request| &request.new).map(|input| &input.text);
            let mut cut = sent.filter(|sent| wording::is_cut_context(sent));
            let its = cut.clone().find(|sent| sent.contains(text::start(entry.text.trim(), 40)));
            its.or(cut.next()).map_or(0, String::len)
        }
        Some(Delivery::Whole | Delivery::Replaced | Delivery::NextTurn) => entry.text.len(),
    }
}

impl Serialize for Cost {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hook = |HookCost { handler, times, tokens }: &HookCost| {
            let [median, high, slowest] = times.spread();
            json!({
                "hook": handler.shown_name(), "event": handler.event, "runs": times.count(), "median_ms": median,
                "p95_ms": high, "slowest_ms": slowest, "context_tokens": tokens,
            })
        };
        let hooks = self.hooks.values().map(hook).collect_vec();
        json!({ "hooks": hooks, "delay_per_call": self.calls.json(), "delay_per_turn": self.turns.json() })
            .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        domain::{activity::Activity, call::Call, observation::Observation, status::Status},
        rules::tests::{Story, exited, handler},
    };

    #[test]
    fn a_percentile_is_a_time_that_was_taken() {
        assert_eq!(Times::from_iter(1..=40).spread(), [20, 38, 40]);
        assert_eq!([Times::from_iter([7]).spread(), Times::default().spread()], [[7; 3], [0; 3]]);
    }

    #[test]
    fn the_user_waits_for_the_slowest_hook_of_each_event_and_not_for_the_witness() {
        let taking = |millis, held: u64| Observation {
            millis: Some(millis),
            activity: Some(Activity { held_micros: held * 1_000, ..Activity::default() }),
            ..exited(0, "", "")
        };
        let events = [("PreToolUse", "quick"), ("PreToolUse", "slow"), ("PostToolUse", "after"), ("Stop", "last")];
        let story = Story::with(events.map(|(event, name)| handler(event, name)))
            .calls(Call::shell("ls"))
            .hook(0, Status::Completed, &[(EntryKind::Context, "Nine long")], taking(10, 0))
            .hook(1, Status::Completed, &[(EntryKind::Context, "Never sent.")], taking(130, 30))
            .runs("ls")
            .hook(2, Status::Completed, &[], taking(20, 0))
            .sends("Nine long")
            .says()
            .hook(3, Status::Completed, &[], taking(5, 0));
        let mut cost = Cost::default();
        cost.add(&story.journal, &Trace::of(&story.journal));
        assert_eq!((cost.calls.total(), cost.turns.total()), (120, 125));
        assert_eq!(cost.hooks.values().map(|hook| hook.tokens).collect_vec(), [3, 0, 0, 0]);

        let mut twice = Cost::default();
        (0..2).for_each(|_| twice.merge(&cost));
        assert_eq!((twice.waited, twice.hooks[0].tokens), (250, 6));
    }
}

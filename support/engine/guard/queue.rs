//! Which turn comes next: canaries in each new thread, and rows only after those.

use std::collections::{BTreeMap, VecDeque};

use super::{
    Offer, Probe, batch,
    canary::{self, Canary},
};
use crate::{
    domain::{
        error::Result,
        journal::{Journal, Thread},
        rows::{Batch, Manner},
    },
    scenario::Step,
    trace,
};

const CALLS_IN_A_TURN: usize = 50;
/// Codex sends a thread's whole history with each request, so a long thread would cost more with every row.
pub(super) const CALLS_IN_A_THREAD: usize = 250;

pub(super) struct Queue {
    /// The calls that have no thread yet.
    waiting: VecDeque<(Manner, Vec<Probe>)>,
    /// The turns that are left of the current thread.
    turns: VecDeque<(Manner, Vec<Probe>)>,
    playing: Option<(Manner, Turn)>,
    /// Codex has yet to tell the main thread that the subagent of the canaries has finished.
    expects_a_notice: bool,
}

enum Turn {
    Canaries(Vec<Canary>),
    Rows(Vec<Probe>),
}

impl Queue {
    pub fn of(probes: Vec<Probe>, offer: Offer) -> Self {
        // The hooks of a script's calls are told apart by their order, which takes calls to one tool.
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for probe in probes {
            let manner = offer.manner(probe.row.key.route).expect("only routes that are offered have probes");
            let tool = manner.in_script.then(|| batch::in_script(&probe.call).0);
            groups.entry((probe.row.sabotage.clone(), manner, tool)).or_default().push(probe);
        }
        let turns = groups
            .iter()
            .flat_map(|((_, manner, _), its)| its.chunks(CALLS_IN_A_TURN).map(|turn| (*manner, turn.to_vec())));
        Self { waiting: turns.collect(), turns: VecDeque::new(), playing: None, expects_a_notice: false }
    }

    /// Takes in the turn that was just played. Says how many calls it settled.
    pub fn settle(&mut self, journal: &Journal) -> Result<usize> {
        let Some(((manner, turn), log)) = self.playing.take().zip(journal.turns.last()) else { return Ok(0) };
        let probes = match turn {
            Turn::Rows(probes) => probes,
            Turn::Canaries(canaries) => {
                canary::verify(&canaries, manner, journal, true)?;
                self.expects_a_notice = manner.in_subagent;
                return Ok(0);
            }
        };
        canary::nothing_ran(log)?;
        let heard = trace::heard(journal, probes.len(), manner);
        // That notice makes Codex drop the reply that it is reading, so these calls were never made.
        if std::mem::take(&mut self.expects_a_notice) && heard.iter().all(|heard| heard.answer.is_none()) {
            self.turns.push_front((manner, probes));
            return Ok(0);
        }
        let (clear, unclear): (Vec<_>, Vec<_>) = probes.into_iter().zip(heard).partition(|(_, heard)| heard.is_clear);
        // Now and then Codex lets two calls overlap all the same. Each then gets a turn of its own, which is always clear.
        let again = unclear.into_iter().map(|(probe, _)| (manner, vec![probe]));
        if manner.in_subagent { &mut self.waiting } else { &mut self.turns }.extend(again);
        Ok(clear.len())
    }

    pub fn next_step(&mut self) -> Option<Step> {
        if let Some((manner, probes)) = self.turns.pop_front() {
            let calls: Vec<_> = probes.iter().map(|probe| probe.call.clone()).collect();
            let rows = probes.iter().map(|probe| probe.row.clone()).collect();
            self.playing = Some((manner, Turn::Rows(probes)));
            return Some(batch::step(&calls, Batch { manner, rows }));
        }
        let manner = self.waiting.front()?.0;
        // Codex limits the subagents of a thread, and each turn starts one.
        let mut room = if manner.in_subagent { 1 } else { CALLS_IN_A_THREAD };
        while let Some(turn) = self.waiting.pop_front_if(|(its, _)| *its == manner && room > 0) {
            room = room.saturating_sub(turn.1.len());
            self.turns.push_back(turn);
        }
        // A new thread reads the config anew, so its locks are proved anew.
        let canaries = canary::for_calls(self.turns.iter().flat_map(|(_, probes)| probes).map(|probe| &probe.call));
        let step = Step { opens: Some(Thread::New), ..canary::step(&canaries, manner) };
        self.playing = Some((manner, Turn::Canaries(canaries)));
        Some(step)
    }
}

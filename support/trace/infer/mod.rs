//! Inferring what Codex made of hooks, on a surface that does not report them.
//!
//! The observer's processes and the model's requests are put in the order of app-server's messages, so that one
//! builder serves every surface. These messages never leave the trace, and each run that comes of them is marked as
//! inferred. A surface adds what it can, and none of it is required:
//!
//! - the ends of the main thread's runs, by event and status alone, which overrule what is inferred;
//! - items and approvals under the id of their call, and the main thread's commands and MCP calls under none;
//! - warnings, which pass as they are.

mod announced;
mod batches;
mod items;
#[cfg(test)]
mod tests;

use std::{borrow::Cow, mem};

use itertools::Itertools;

use self::{batches::Batch, items::Items};
use crate::{
    domain::{
        axis::SurfaceName,
        call::Call,
        event::Event,
        handler::Inventory,
        journal::{Journal, Move, Sight, Thread, TurnLog},
        message::{Fact, Message},
        observation::Collected,
        request::Request,
        status::Status,
    },
    spec::Release,
};

/// The journal with the messages that its surface left out, and what could not be inferred in which turn.
pub(super) fn completed(journal: &Journal) -> (Cow<'_, Journal>, Vec<(usize, String)>) {
    if !journal.blind.contains_key(&Sight::HookReports) {
        return (Cow::Borrowed(journal), Vec::new());
    }
    let (mut whole, mut all_unknowns) = (journal.clone(), Vec::new());
    let (release, surface) = (Release::of(&journal.release), journal.surface);
    for ((log, completed), number) in journal.turns.iter().zip(&mut whole.turns).zip(1..) {
        let mut unknowns = Vec::new();
        completed.messages = Turn { log, hooks: journal.inventory_of(log), release, surface }.messages(&mut unknowns);
        all_unknowns.extend(unknowns.into_iter().map(|unknown| (number, unknown)));
    }
    if surface == SurfaceName::Exec {
        move_session_ends(&mut whole);
    }
    (Cow::Owned(whole), all_unknowns)
}

/// `codex exec` exits after each turn. Its SessionEnd runs go where other surfaces have those of an exit:
/// to the next turn, or to the shutdown.
fn move_session_ends(journal: &mut Journal) {
    let mut ends = Vec::new();
    for log in &mut journal.turns {
        let its_own = log.observations.extract_if(.., |seen| Event::named(&seen.event) == Some(Event::SessionEnd));
        let mut earlier: Vec<_> = mem::replace(&mut ends, its_own.collect());
        if log.action != Move::Quit && !earlier.is_empty() {
            log.opens.get_or_insert(Thread::Resume);
            earlier.iter_mut().for_each(|seen| seen.collected = Collected::AtRestart);
        }
        log.observations.extend(earlier);
    }
    journal.at_shutdown.extend(ends);
}

struct Turn<'a> {
    log: &'a TurnLog,
    hooks: &'a Inventory,
    release: Release,
    surface: SurfaceName,
}

impl<'a> Turn<'a> {
    /// Adds a sentence to `unknowns` for each thing that cannot be inferred.
    fn messages(&self, unknowns: &mut Vec<String>) -> Vec<Message> {
        let is_plain = |message: &&Message| matches!(message.fact, Fact::Warning { .. } | Fact::Unknown(_));
        let mut messages: Vec<_> = self.log.messages.iter().filter(is_plain).cloned().collect();
        let mut batches = batches::of(self, unknowns);
        announced::apply(self, &mut batches, unknowns);

        let askers = self.log.requests.iter().map(|request| request.thread.clone());
        let others = askers.chain(batches.iter().map(|batch| batch.thread.clone()));
        let threads = [self.log.thread.clone()].into_iter().chain(others).unique().collect_vec();
        for thread in threads {
            let its_batches = batches.extract_if(.., |batch| batch.thread == thread).collect();
            let facts = self.in_order(&thread, its_batches);
            messages.extend(facts.into_iter().map(|fact| Message { thread: thread.clone(), fact }));
        }
        messages
    }

    fn requests_of(&self, thread: &str) -> Vec<&'a Request> {
        self.log.requests.iter().filter(|request| request.thread == thread).collect()
    }

    fn told_of(&self, thread: &str) -> impl Iterator<Item = &'a Fact> {
        self.log.messages.iter().filter(move |message| message.thread == thread).map(|message| &message.fact)
    }

    /// Codex waits for a hook before it asks the model again, so the requests divide a thread's runs among them.
    fn in_order(&self, thread: &str, batches: Vec<Batch>) -> Vec<Fact> {
        let requests = self.requests_of(thread);
        let mut stretches: Vec<Vec<Batch>> = (0..=requests.len()).map(|_| Vec::new()).collect();
        batches.into_iter().for_each(|batch| stretches[batch.after].push(batch));
        let mut stretches = stretches.into_iter();
        let mut facts: Vec<_> = stretches.next().into_iter().flatten().flat_map(facts_of).collect();
        for ((request, mut batches), items) in requests.iter().zip(stretches).zip(Items::of(self, thread, &requests)) {
            let comes_first = |batch: &Batch| {
                matches!(batch.event, Some(Event::PreToolUse | Event::PermissionRequest | Event::PostModelRequest))
            };
            // The calls of a script stand in one lane, in which their order counts.
            if !request.served.iter().flat_map(|it| it.action.calls()).any(|call| matches!(call, Call::Code(_))) {
                batches.sort_by_key(|batch| !comes_first(batch));
            }
            let later = batches.split_off(batches.iter().take_while(|batch| comes_first(batch)).count());
            facts.extend(items.opening);
            facts.extend(batches.into_iter().flat_map(facts_of));
            facts.extend(items.doings);
            facts.extend(later.into_iter().flat_map(facts_of));
        }
        facts
    }
}

fn facts_of(batch: Batch) -> impl Iterator<Item = Fact> {
    batch
        .runs
        .into_iter()
        .map(|run| if run.status == Status::Running { Fact::HookStarted(run) } else { Fact::HookEnded(run) })
}

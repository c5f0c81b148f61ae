//! Holding the runs that were inferred against the statuses that Codex announced. Codex has the last word.

use std::collections::{BTreeMap, HashSet};

use super::{
    Turn,
    batches::{Batch, UNKNOWN},
};
use crate::{
    domain::{
        call::Action,
        event::Event,
        handler::{Handler, State},
        message::{Entry, Fact, Run},
        status::{EntryKind, RunStatus, Status},
    },
    spec::tools,
};

const UNSTARTED: &str = "it failed before its process was seen, and Codex does not say why";

pub(super) fn apply(turn: &Turn, batches: &mut Vec<Batch>, unknowns: &mut Vec<String>) {
    let mut announced: BTreeMap<&str, Vec<&RunStatus>> = BTreeMap::new();
    for fact in turn.told_of(&turn.log.thread) {
        if let Fact::HookEnded(run) = fact {
            announced.entry(&run.event).or_default().push(&run.status);
        }
    }
    for (event, statuses) in announced {
        let ours = batches.iter_mut().filter(|batch| batch.thread == turn.log.thread).flat_map(|batch| &mut batch.runs);
        let mut ours: Vec<_> = ours.filter(|run| run.event == event && run.status != Status::Running).collect();
        let ran: HashSet<_> = ours.iter().map(|run| run.order).collect();
        let has_more = statuses.len() > ours.len();
        let name = Event::named(event).map_or(event.into(), |event| event.to_string());

        // Parallel calls end in any order, so the statuses pair up by position first, and then by value.
        let mut unpaired: Vec<_> = statuses.into_iter().map(Some).collect();
        let mut position = 0..;
        if !has_more {
            ours.retain(|run| {
                position.next().and_then(|at| unpaired.get_mut(at)?.take_if(|it| **it == run.status)).is_none()
            });
        }
        ours.retain(|run| unpaired.iter_mut().find_map(|status| status.take_if(|it| **it == run.status)).is_none());
        let mut unpaired = unpaired.into_iter().flatten();
        for (run, status) in ours.into_iter().zip(&mut unpaired) {
            if run.status != RunStatus::Other(UNKNOWN.into()) {
                unknowns.push(format!(
                    "Codex says that a {name} hook ended {status}, where its output means {}; what Codex took from it is not known",
                    run.status
                ));
            }
            (run.status, run.entries) = (status.clone(), Vec::new());
        }
        let unseen: Vec<_> = unpaired.collect();
        if !unseen.is_empty() {
            unknowns
                .push(format!("Codex announced a {name} hook that started no process, so only its status is known"));
            batches.extend(without_a_process(turn, event, &ran, &unseen));
        }
    }
}

/// The runs of MCP handlers, and of commands that Codex refused or failed to start. They belong to the handlers
/// that were not seen to run, if the numbers agree.
fn without_a_process(turn: &Turn, name: &str, ran: &HashSet<i64>, statuses: &[&RunStatus]) -> Vec<Batch> {
    let event = Event::named(name);
    let is_unseen = |handler: &&Handler| {
        let could_run =
            handler.state == State::Active && !handler.is_async && event.is_some_and(|it| handler.is_for(it));
        could_run && handler.order.is_some_and(|order| !ran.contains(&order))
    };
    let handlers: Vec<_> = turn.hooks.handlers.iter().map(|handler| &**handler).filter(is_unseen).collect();
    let requests = turn.requests_of(&turn.log.thread);
    let mut due = Vec::new();
    for (index, served) in requests.iter().enumerate().filter_map(|(index, it)| Some((index, it.served.as_ref()?))) {
        if event == Some(Event::Stop) && matches!(served.action, Action::Say(_)) {
            due.extend(handlers.iter().map(|&handler| (index + 1, None, Some(handler))));
        }
        for (id, call) in served.calls().filter(|_| event.is_some_and(Event::is_about_a_tool)) {
            let names = tools::matcher_names(turn.release, call);
            let fitting = handlers.iter().filter(|handler| names.iter().any(|name| handler.matches(name)));
            due.extend(fitting.map(|&handler| (index + 1, Some(id.clone()), Some(handler))));
        }
    }
    let opens_the_turn = matches!(event, Some(Event::SessionStart | Event::UserPromptSubmit));
    let after = if opens_the_turn { 0 } else { requests.len() };
    if due.is_empty() {
        due.extend(handlers.iter().map(|&handler| (after, None, Some(handler))));
    }
    if due.len() != statuses.len() {
        due = vec![(after, None, None); statuses.len()];
    }
    let batch = |((after, call, handler), &status): ((_, _, Option<&Handler>), &&RunStatus)| {
        let run = match handler {
            Some(handler) => Run::of(handler, name.into(), status.clone()),
            None => Run::of_no_handler(name.into(), status.clone()),
        };
        let is_unstarted = *status == Status::Failed && handler.is_some_and(|handler| handler.is_a_command());
        let entries =
            is_unstarted.then(|| Entry { kind: EntryKind::Error, text: UNSTARTED.into() }).into_iter().collect();
        Batch { thread: turn.log.thread.clone(), after, event, runs: vec![Run { call, entries, ..run }] }
    };
    due.into_iter().zip(statuses).map(batch).collect()
}

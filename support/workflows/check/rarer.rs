//! What the rarer sessions show beyond the plain ones.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;

use super::{Survey, row::Source};
use crate::{
    domain::{handler::Handler, journal::Journal},
    rules::{
        Diagnostic, Policy, Verdict,
        running::{ends_otherwise, long_input, no_terminal, repeated_context},
        testing::probe_left_out,
    },
    spec::wording,
    trace::{self, Masks},
};

/// The label of the evidence that names the kind of session in which a fault first shows.
pub(super) const ONLY: &str = "only";

impl Survey {
    /// `sessions` has a phrase for each turn. Says whether there is a new fault.
    pub fn absorb_rarer(&mut self, journal: &Journal, verdict: &Verdict, sessions: &[String], policy: &Policy) -> bool {
        let (masks, mut found, mut first_failures) = (Masks::of(journal), Vec::new(), HashMap::new());
        let source = Source { probe: self.next_probe(journal, verdict), masks: &masks, other_model: None };
        // `unread-stdin` tells of the broken pipe that an old release gives a hook which leaves a long input unread.
        let broken_pipes = verdict.trace.runs().filter(|(run, _)| run.codex_errors().any(wording::is_a_broken_pipe));
        let deaf: HashSet<_> = broken_pipes.map(|(run, _)| run.handler.id()).collect();
        let turns = verdict.trace.turns.iter().map(|turn| &turn.nodes).zip(sessions);
        for (nodes, session) in turns.chain(sessions.last().map(|last| (&verdict.trace.shutdown, last))) {
            for (run, call) in trace::runs(nodes) {
                if !run.was_started() || deaf.contains(&run.handler.id()) {
                    continue;
                }
                let row = self.row(&run.handler);
                if run.has_failed() {
                    first_failures.entry(run.handler.id()).or_insert(session);
                }
                if row.ran == 0 {
                    row.add(run, call, source);
                } else if row.is_graver(&run.status) && !run.has_failed() {
                    found.push(ends_otherwise::of(&run.handler, &run.status, session));
                }
                row.add_ending(run, source.probe);
                row.add_effects(run, call, &masks);
            }
        }
        if let (Some(breakdown), Some(session)) =
            (&journal.breakdown, sessions.get(journal.turns.len().saturating_sub(1)))
        {
            found.push(probe_left_out::of(&format!("{session}, the run broke off: {}", breakdown.what)));
        }
        let is_known = |hook: &Arc<Handler>| deaf.contains(&hook.id()) || self.faults().any(|fault| fault.hits(hook));
        let news = verdict.diagnostics.iter().filter_map(|it: &Diagnostic| {
            if it.is_of(&long_input::RULE) || it.is_of(&repeated_context::RULE) {
                return Some(it.clone());
            }
            let is_new = !it.is_a_note() && !it.is_of(&no_terminal::RULE) && !it.hooks.iter().all(is_known);
            let session = it.hooks.iter().find_map(|hook| first_failures.get(&hook.id())).map_or("", |it| it.as_str());
            is_new.then(|| it.clone().showing(ONLY, session))
        });
        let found = found.into_iter().filter_map(|it| policy.weigh(it)).chain(news).collect_vec();
        self.add(found)
    }
}

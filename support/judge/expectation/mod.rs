//! Holding each turn against its `expect`.

mod effects;
mod hooks;

use super::{
    Evidence, Finding, cause,
    trace::{CallTrace, HookRun, TurnTrace},
};
use crate::{
    domain::{
        event::Event,
        fault::Fault,
        journal::{Sight, TurnLog},
        status::Status,
    },
    scenario::Expect,
};

/// How many runs a failed expectation shows.
const SHOWN_RUNS: usize = 3;

type Runs<'a> = [(&'a HookRun, Option<&'a CallTrace>)];

#[derive(Default)]
pub(super) struct Unmet {
    pub about_hooks: Vec<Finding>,
    pub about_effects: Vec<Finding>,
}

pub(super) fn unmet(evidence: &Evidence) -> Unmet {
    let mut unmet = Unmet::default();
    let turns = evidence.expectations.turns.iter().zip(&evidence.journal.turns).zip(&evidence.trace.turns);
    // A turn in which Codex broke down has its finding already.
    for (index, ((expect, log), traced)) in turns.enumerate().filter(|(_, ((_, log), _))| log.end.is_some()) {
        let mut turn = Turn { evidence, index, expect, log, traced, unmet: Vec::new() };
        turn.hooks();
        let about_hooks = turn.unmet.len();
        turn.effects();
        unmet.about_effects.extend(turn.unmet.split_off(about_hooks));
        unmet.about_hooks.extend(turn.unmet);
    }
    if evidence.journal.breakdown.is_none() {
        unmet
            .about_hooks
            .extend(evidence.expectations.completes.iter().filter_map(|event| not_completed(evidence, *event)));
        unmet.about_effects.extend(lost_answer(evidence));
    }
    unmet
}

fn not_completed(evidence: &Evidence, event: Event) -> Option<Finding> {
    if evidence.trace.completed(event) {
        return None;
    }
    let handlers: Vec<_> = evidence.journal.handlers().filter(|handler| handler.is_for(event)).collect();
    let detail = match evidence.trace.runs().find(|(run, _)| run.is(event)) {
        Some((run, _)) => format!("{} ended {}", evidence.name(&run.handler), run.status),
        None if handlers.is_empty() => "none is declared".into(),
        None => cause::none_ran(evidence, &handlers, None),
    };
    Some(Finding::new(Fault::Expectation, format!("no {event} hook completed"), detail))
}

fn lost_answer(evidence: &Evidence) -> Option<Finding> {
    let wanted = evidence.expectations.answer.as_ref().filter(|_| evidence.journal.handlers().next().is_none())?;
    let came = evidence.trace.turns.last().and_then(|turn| turn.answer.as_deref());
    (came.map(str::trim) != Some(wanted.trim()))
        .then(|| Finding::new(Fault::Expectation, "the mock model's message did not come through Codex", ""))
}

struct Turn<'a> {
    evidence: &'a Evidence<'a>,
    index: usize,
    expect: &'a Expect,
    log: &'a TurnLog,
    traced: &'a TurnTrace,
    unmet: Vec<Finding>,
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// An accent is a part of its letter or a character of its own, as the editor or the file system has it.
fn composed(text: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(text).into()
}

impl Turn<'_> {
    fn fail(&mut self, summary: impl AsRef<str>, detail: impl Into<String>) {
        self.unmet.push(Finding::new(
            Fault::Expectation,
            format!("turn {}: {}", self.index + 1, summary.as_ref()),
            detail,
        ));
    }

    /// Fails the expectation under `key` if it has no witness.
    fn can_see(&mut self, sight: Sight, key: &str) -> bool {
        let reason = match sight {
            Sight::HookProcesses => self.evidence.unobserved.as_ref(),
            _ => self.evidence.journal.blind.get(&sight),
        };
        reason
            .inspect(|reason| {
                self.fail(format!("`{key}` cannot be judged"), format!("it was not observed, because {reason}"))
            })
            .is_none()
    }

    /// An expectation may name a path or an id by its token.
    fn holds(&self, text: &str, wanted: &str) -> bool {
        let is_in =
            |text: &str| text.contains(wanted) || (!wanted.is_ascii() && composed(text).contains(&composed(wanted)));
        is_in(text) || (wanted.contains('[') && is_in(&self.evidence.masks.apply(text)))
    }

    /// The first few runs, those that did not simply complete before the others.
    fn shown(&self, runs: &Runs) -> String {
        let (unusual, usual): (Vec<_>, Vec<_>) = runs.iter().partition(|(run, _)| run.status != Status::Completed);
        let show = |(run, call): &(&HookRun, Option<&CallTrace>)| {
            format!(
                "{} ended {}:\n{}",
                self.evidence.name(&run.handler),
                run.status,
                self.evidence.run_with_stdin(run, *call)
            )
        };
        unusual.into_iter().chain(usual).take(SHOWN_RUNS).map(show).collect::<Vec<_>>().join("\n")
    }
}

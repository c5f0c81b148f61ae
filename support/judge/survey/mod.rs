//! The verdict of `check`: what several probes, taken together, show of each declared hook.

mod row;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde::Serialize;

pub(crate) use self::row::{NAME_WIDTH, Row, RowStatus};
use super::{Evidence, Finding, Masks, Verdict, cause, finding, guard::Table, trace::CallTrace};
use crate::{
    domain::{
        axis::SurfaceName,
        call::Call,
        fault::Fault,
        handler::{Handler, Identity},
        journal::Journal,
        status::CallEffect,
        text,
    },
    scenario::Expectations,
};

/// What one release, model and surface made of the hooks.
#[derive(Default, Serialize)]
pub(crate) struct Survey {
    pub release: String,
    /// The model of the first probe.
    pub model: Option<String>,
    pub surface: SurfaceName,
    pub hooks: Vec<Row>,
    pub calls: Vec<CallRow>,
    pub faults: Vec<Finding>,
    pub notes: Vec<String>,
    /// Why hooks' own output was not seen.
    pub unobserved: Option<String>,
    pub stderr_tail: String,
    pub sandboxes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Table>,
    /// As the user named it.
    #[serde(skip)]
    pub asked_model: String,
    /// The terminal's, where it broke down.
    #[serde(skip)]
    pub screen: String,
    #[serde(skip)]
    rows: HashMap<Identity, usize>,
}

#[derive(PartialEq, Serialize)]
pub(crate) struct CallRow {
    pub call: String,
    pub effect: CallEffect,
    pub outcome: String,
    /// Where it is not the model of the survey.
    pub model: Option<String>,
}

/// How hard `check` judges.
#[derive(Default)]
pub(crate) struct Standard<'a> {
    pub allow: &'a [Fault],
    /// Notes and hooks that were not triggered fail too.
    pub is_strict: bool,
    /// The user did not ask for this old release, so an event that it lacks is no fault of the hooks.
    pub excuses_missing_events: bool,
}

impl Survey {
    pub fn new(asked_model: String) -> Self {
        Self { asked_model, ..Self::default() }
    }

    /// Tells it from the other surveys of one check.
    pub fn title(&self) -> String {
        format!("{}+{}+{}", self.release, self.asked_model, self.surface)
    }

    /// Takes in the verdict on a guard table. Says whether it showed a new fault.
    pub fn absorb_table(&mut self, verdict: &Verdict, standard: &Standard) -> bool {
        self.guard.clone_from(&verdict.table);
        self.note(verdict.notes.iter().cloned());
        self.add_faults(
            verdict
                .findings
                .iter()
                .chain(&verdict.doubts)
                .filter(|it| !standard.allow.contains(&it.fault))
                .cloned()
                .collect(),
        )
    }

    /// Takes in one probe. Says whether it showed a fault that no earlier one did.
    pub fn absorb(&mut self, journal: &Journal, verdict: &Verdict, standard: &Standard) -> bool {
        if self.release.is_empty() {
            (self.release, self.model, self.surface) =
                (journal.release.to_string(), journal.model.clone(), journal.surface);
        }
        let (masks, expectations) = (Masks::of(journal), Expectations::default());
        let evidence = Evidence::new(&expectations, journal, &verdict.trace, &masks);
        for standing in &verdict.hooks {
            self.row(&standing.handler).stand(standing);
        }
        let other_model = journal.model.clone().filter(|model| self.model.as_ref().is_some_and(|first| first != model));
        for (run, call) in verdict.trace.runs().filter(|(run, _)| run.was_started()) {
            self.row(&run.handler).add(run, call, &masks, other_model.as_deref());
        }
        // A wait that no hook saw only ends its probe.
        let is_telling =
            |call: &&CallTrace| !matches!(call.call, Call::Wait) || !call.before.is_empty() || !call.after.is_empty();
        for call in verdict.trace.calls().filter(|call| call.effect.kind != CallEffect::Unsupported).filter(is_telling)
        {
            let row = CallRow {
                call: masks.line(&call.call.to_string(), 200),
                effect: call.effect.kind,
                outcome: evidence.outcome(call),
                model: other_model.clone(),
            };
            self.calls.extend((!self.calls.contains(&row)).then_some(row));
        }
        self.unobserved = self.unobserved.take().or(verdict.unobserved.clone());
        if journal.breakdown.is_some() {
            self.stderr_tail = text::without_colours(&journal.stderr_tail);
            self.screen = journal.turns.last().map(|log| log.screen.trim_end().into()).unwrap_or_default();
        }
        self.note(verdict.notes.iter().chain(&verdict.remarks).map(|note| masks.apply(note)));

        // A probe's script is a guess, and a hook that blocks may rightly upset it.
        let is_about_hooks = |it: &&Finding| !matches!(it.fault, Fault::NoHooks | Fault::Script | Fault::Expectation);
        let is_missing_event = |(_, handler): &(String, Arc<Handler>)| {
            handler.known_event().is_some_and(|event| !journal.dialect().has_event(event))
        };
        let is_excused = |it: &Finding| {
            let predates = it.fault == Fault::NotLoaded && it.hooks.iter().all(is_missing_event);
            standard.allow.contains(&it.fault) || (standard.excuses_missing_events && predates)
        };
        let (excused, found): (Vec<_>, Vec<_>) =
            verdict.findings.iter().filter(is_about_hooks).chain(&verdict.doubts).cloned().partition(is_excused);
        self.note(excused.iter().map(|it| {
            format!("{}: {}", it.summary(), masks.line(it.detail().lines().last().unwrap_or_default(), 200))
        }));
        self.add_faults(found)
    }

    /// Says whether any is new.
    fn add_faults(&mut self, found: Vec<Finding>) -> bool {
        let known = self.faults.len();
        self.faults = finding::told_once([std::mem::take(&mut self.faults), found].concat());
        self.faults.len() > known
    }

    pub fn note(&mut self, notes: impl IntoIterator<Item = String>) {
        self.notes = super::distinct(std::mem::take(&mut self.notes).into_iter().chain(notes).collect());
    }

    pub fn has_run(&self, handler: &Handler) -> bool {
        self.rows.get(&handler.identity()).is_some_and(|&row| self.hooks[row].ran > 0)
    }

    /// After the last probe.
    pub fn conclude(&mut self, standard: &Standard) {
        row::tell_apart(&mut self.hooks);
        if self.hooks.iter().all(|row| row.ran == 0)
            && self.faults.is_empty()
            && !standard.allow.contains(&Fault::NoHooks)
        {
            let why = if self.hooks.is_empty() { cause::NOTHING_DECLARED } else { "" };
            self.faults.push(Finding::new(Fault::NoHooks, "not one hook ran", why));
        }
        if standard.is_strict {
            let unchecked = self.unchecked().map(|row| format!("{} hook `{}` was not triggered", row.event, row.hook));
            let blind = self.unobserved.iter().map(|reason| format!("hooks were not observed, because {reason}"));
            let elsewhere = self.hooks.iter().filter_map(|row| {
                Some(format!("{} hook `{}` ran only under {}", row.event, row.hook, row.only_under.as_ref()?))
            });
            let doubts: Vec<_> = unchecked.chain(elsewhere).chain(blind).chain(self.notes.iter().cloned()).collect();
            self.faults.extend(
                (!doubts.is_empty())
                    .then(|| Finding::new(Fault::Strict, "`--strict` lets none of this pass", doubts.join("\n"))),
            );
        }
    }

    /// The loaded hooks that did not run, and that no fault explains.
    pub fn unchecked(&self) -> impl Iterator<Item = &Row> {
        let hit: BTreeSet<_> =
            self.faults.iter().flat_map(|finding| &finding.hooks).map(|(_, it)| it.identity()).collect();
        self.hooks
            .iter()
            .filter(move |row| row.status == RowStatus::NotTriggered && !hit.contains(&row.handler.identity()))
    }

    fn row(&mut self, handler: &Arc<Handler>) -> &mut Row {
        let index = *self.rows.entry(handler.identity()).or_insert(self.hooks.len());
        if index == self.hooks.len() {
            self.hooks.push(Row::of(handler));
        }
        &mut self.hooks[index]
    }
}

//! What several probes, taken together, show of each declared hook.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use super::row::{Row, RowStatus, Source};
use crate::{
    domain::{
        axis::SurfaceName,
        call::Call,
        event::Event,
        fault::Fault,
        handler::{Handler, HookId},
        journal::Journal,
        observation::Observation,
        status::CallEffect,
        text,
    },
    report::Part,
    rules::{self, Diagnostic, Severity, Verdict, declaration::matcher_too_new, table::Table},
    trace::{Cost, Masks, Stopper},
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
    pub cost: Cost,
    pub diagnostics: Vec<Diagnostic>,
    /// One line on what was not contained.
    pub uncontained: Option<String>,
    /// Why hooks' own output was not seen.
    pub unobserved: Option<String>,
    pub stderr_tail: String,
    pub sandboxes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Table>,
    #[serde(skip)]
    pub timelines: Vec<Part>,
    /// As the user named it.
    #[serde(skip)]
    pub asked_model: String,
    #[serde(skip)]
    pub(super) rows: HashMap<HookId, usize>,
    /// How many it has taken in.
    #[serde(skip)]
    probes: usize,
    /// What the run withheld ended one of them before its script did.
    #[serde(skip)]
    was_cut_short: bool,
}

#[derive(PartialEq, Serialize)]
pub(crate) struct CallRow {
    pub call: String,
    pub effect: CallEffect,
    pub outcome: String,
    /// Where it is not the model of the survey.
    pub model: Option<String>,
    #[serde(skip)]
    pub(super) refused_by: Option<HookId>,
}

impl Survey {
    pub fn new(asked_model: String) -> Self {
        Self { asked_model, ..Self::default() }
    }

    /// Tells it from the other surveys of one check.
    pub fn title(&self) -> String {
        format!("{}+{}+{}", self.release, self.asked_model, self.surface)
    }

    pub fn those(&self, severity: Severity) -> impl Iterator<Item = &Diagnostic> + Clone {
        self.diagnostics.iter().filter(move |diagnostic| diagnostic.severity == severity)
    }

    pub fn faults(&self) -> impl Iterator<Item = &Diagnostic> + Clone {
        self.those(Severity::Fault)
    }

    pub fn has_held(&self) -> bool {
        self.faults().next().is_none() && !self.is_inconclusive()
    }

    pub fn has_run(&self, handler: &Handler) -> bool {
        self.row_of(handler).is_some_and(|row| row.ran > 0)
    }

    pub fn row_of(&self, handler: &Handler) -> Option<&Row> {
        Some(&self.hooks[*self.rows.get(&handler.id())?])
    }

    /// Takes in one probe. Says whether it showed a fault that no earlier one did.
    pub fn absorb(&mut self, journal: &Journal, verdict: &Verdict) -> bool {
        let (masks, other_model) = (Masks::of(journal), self.other_model(journal));
        for call in verdict.trace.calls() {
            // The model waits for a subagent only so that the probe can end.
            let is_idle = matches!(call.call, Call::Wait) && call.before.is_empty() && call.after.is_empty();
            let row = CallRow {
                call: masks.line(&call.call.to_string(), 200),
                effect: call.effect.kind,
                outcome: rules::describe_call(call, &masks),
                model: other_model.clone(),
                refused_by: if let Some(Stopper::Hook(run)) = call.stopper() { Some(run.handler.id()) } else { None },
            };
            if !is_idle && row.effect != CallEffect::Unsupported && !self.calls.contains(&row) {
                self.calls.push(row);
            }
        }
        self.absorb_hooks(journal, verdict)
    }

    fn other_model(&self, journal: &Journal) -> Option<String> {
        journal.model.clone().filter(|model| self.model.as_ref().is_some_and(|first| first != model))
    }

    /// As [`Self::absorb`], without a row for each call.
    pub fn absorb_hooks(&mut self, journal: &Journal, verdict: &Verdict) -> bool {
        if self.probes == 0 {
            (self.release, self.model, self.surface) =
                (journal.release.to_string(), journal.model.clone(), journal.surface);
        }
        let (masks, other_model) = (Masks::of(journal), self.other_model(journal));
        for result in &verdict.hooks {
            self.row(&result.handler).stand(result);
        }
        let source =
            Source { probe: self.next_probe(journal, verdict), masks: &masks, other_model: other_model.as_deref() };
        for (run, call) in verdict.trace.runs().filter(|(run, _)| run.was_started()) {
            self.row(&run.handler).add(run, call, source);
        }
        self.cost.add(journal, &verdict.trace);
        self.uncontained.clone_from(&journal.uncontained);
        self.unobserved = self.unobserved.take().or(verdict.unobserved.clone());
        if journal.breakdown.is_some() {
            self.stderr_tail = text::without_colours(&journal.stderr_tail);
        }
        self.add(verdict.diagnostics.clone())
    }

    /// Counts a probe, and gives its number.
    pub(super) fn next_probe(&mut self, journal: &Journal, verdict: &Verdict) -> usize {
        self.was_cut_short |= journal.breakdown.is_some() && verdict.is_inconclusive();
        self.probes += 1;
        self.probes - 1
    }

    pub fn absorb_table(&mut self, verdict: &Verdict) -> bool {
        self.guard.clone_from(&verdict.table);
        for (run, call) in verdict.trace.runs().filter(|(run, call)| call.is_some() && !run.has_failed()) {
            self.row(&run.handler).effects.extend(run.effects(call));
        }
        self.add(verdict.diagnostics.clone())
    }

    /// The instruments may have changed a run, so only one that ended as before counts, and none raises a fault.
    pub fn absorb_second_look(&mut self, probe: usize, verdict: &Verdict) {
        for (run, _) in verdict.trace.runs() {
            let row = self.row(&run.handler);
            let ending = |seen: &Observation| (seen.exit, seen.stdout.is_empty());
            let alike = run
                .seen
                .clone()
                .filter(|_| row.probes_to_look_at().contains(&probe))
                .filter(|seen| row.runs.iter().chain(&row.samples).any(|it| ending(it) == ending(seen)));
            row.runs.splice(..0, alike);
        }
        for known in &mut self.diagnostics {
            let Some(again) = verdict.diagnostics.iter().find(|it| it.is_like(known)) else { continue };
            if known.evidence.iter().all(|(label, _)| *label != rules::LEFT_AT) {
                known.evidence.extend(again.evidence.iter().filter(|(label, _)| *label == rules::LEFT_AT).cloned());
            }
            if known.cause.is_none() {
                (known.cause, known.help) = (again.cause.clone(), again.help.clone());
            }
        }
    }

    /// Says whether any is a new fault.
    pub fn add(&mut self, found: impl IntoIterator<Item = Diagnostic>) -> bool {
        let known = self.faults().count();
        self.diagnostics = rules::told_once(std::mem::take(&mut self.diagnostics).into_iter().chain(found).collect());
        self.faults().count() > known
    }

    /// The diagnostics of this severity, by the hooks that they hit.
    pub fn hit_by(&self, severity: Severity) -> IndexMap<HookId, Vec<&Diagnostic>> {
        let mut hits = IndexMap::<_, Vec<_>>::new();
        for diagnostic in self.those(severity) {
            diagnostic.hooks.iter().for_each(|hook| hits.entry(hook.id()).or_default().push(diagnostic));
        }
        hits
    }

    /// Whether what the run withheld kept every hook or a whole probe from running to its end, or a guard table from being judged.
    pub fn is_inconclusive(&self) -> bool {
        let is_untested = |row: &Row| row.ran == 0 || (row.status == RowStatus::NotTested && row.has_failed());
        let has_no_verdict =
            self.faults().next().is_none() && (self.was_cut_short || self.hooks.iter().all(is_untested));
        let has_wrong_rows = self.faults().any(|fault| fault.rule.category == Some(Fault::Guard));
        let mut untested = self.those(Severity::NotTested).flat_map(|diagnostic| &diagnostic.hooks);
        untested.any(|hook| has_no_verdict || (has_wrong_rows && hook.is_for(Event::PreToolUse)))
    }

    /// The loaded hooks that did not run, and that no diagnostic explains.
    pub fn unchecked(&self) -> impl Iterator<Item = &Row> {
        let causes =
            self.diagnostics.iter().filter(|it| it.severity == Severity::Fault || it.is_of(&matcher_too_new::RULE));
        let explained: HashSet<_> = causes.flat_map(|cause| &cause.hooks).map(|hook| hook.id()).collect();
        self.hooks
            .iter()
            .filter(move |row| row.status == RowStatus::NotTriggered && !explained.contains(&row.handler.id()))
    }

    pub fn json(&self) -> Value {
        let mut fields = json!(self);
        fields["faults"] = json!(self.faults().collect_vec());
        fields["untested"] = json!(self.those(Severity::NotTested).collect_vec());
        fields["notes"] = self.those(Severity::Note).map(Diagnostic::as_a_note).collect();
        fields
    }

    pub(super) fn row(&mut self, handler: &Arc<Handler>) -> &mut Row {
        let index = *self.rows.entry(handler.id()).or_insert(self.hooks.len());
        if index == self.hooks.len() {
            self.hooks.push(Row::of(handler));
        }
        &mut self.hooks[index]
    }
}

//! Holding one journal to all rules.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Cause, Diagnostic, Evidence, Level, Policy, Severity, causes,
    table::Table,
    testing::closed_gap::{self, KnownGap},
};
use crate::{
    domain::{event::Event, fault::Fault, handler::Handler, journal::Journal},
    scenario::Expectations,
    trace::{Form, Masks, Trace},
};

/// A first snapshot would record a silent failure as correct, so a verdict cannot be blessed.
#[derive(Default)]
pub(crate) struct Verdict {
    pub trace: Trace,
    /// The trace as a snapshot holds it.
    pub text: String,
    /// Only which hooks and calls ran, what the model got, and how each turn ended.
    pub effects: String,
    /// Each cause once.
    pub diagnostics: Vec<Diagnostic>,
    /// The kinds of what fails it, those that another diagnostic explains too.
    pub faults: BTreeSet<Fault>,
    /// Why hook processes were not seen.
    pub unobserved: Option<String>,
    pub hooks: Vec<HookResult>,
    /// The rows, where a guard table was sent.
    pub table: Option<Table>,
    /// Set where it failed as it was expected to. It then counts as passed, and has no snapshot.
    pub known_gap: Option<KnownGap>,
}

/// How one declared hook fared.
pub(crate) struct HookResult {
    pub handler: Arc<Handler>,
    /// None if it ran.
    pub why_not_run: Option<Cause>,
    /// It waits for a call, and the model made some.
    pub has_met_calls: bool,
}

pub(crate) fn judge(policy: &Policy, expectations: &Expectations, journal: &Journal) -> Verdict {
    let (trace, masks) = (Trace::of(journal), Masks::of(journal));
    let evidence = Evidence::new(expectations, journal, &trace, &masks);
    let mut diagnostics = Vec::new();
    for rule in super::all() {
        let is_expected =
            rule.level != Level::Withheld && rule.category.is_some_and(|it| expectations.allow.contains(&it));
        if let (Some(check), Some(severity), false) = (rule.check, policy.severity(rule), is_expected) {
            diagnostics.extend(check(&evidence).into_iter().map(|found| settled(found, severity, &masks)));
        }
    }
    let render = |form| match &evidence.table {
        Some(table) => table.snapshot(expectations.hides_hook_text || form == Form::Effects),
        None => trace.text(form, expectations, journal, &masks),
    };
    let failing = diagnostics.iter().filter(|diagnostic| !diagnostic.is_a_note());
    let gap = expectations.known_gap.as_ref().map(|reason| (reason, closed_gap::can_be_seen(&evidence)));
    let mut verdict = Verdict {
        known_gap: None,
        text: render(Form::Whole),
        effects: render(Form::Effects),
        faults: failing.filter_map(|diagnostic| diagnostic.rule.category).collect(),
        diagnostics: super::told_once(diagnostics),
        hooks: results(&evidence),
        unobserved: evidence.unobserved,
        table: evidence.table,
        trace,
    };
    if let Some((reason, can_be_seen)) = gap {
        closed_gap::turn_round(reason, can_be_seen, &mut verdict);
    }
    verdict
}

/// Without what differs between sandboxes, so that two runs can share it.
fn settled(mut diagnostic: Diagnostic, severity: Severity, masks: &Masks) -> Diagnostic {
    diagnostic.severity = severity;
    let is_a_note = diagnostic.is_a_note();
    let Diagnostic { key, follows_from, message, cause, .. } = &mut diagnostic;
    let told = [message].into_iter().chain(cause).filter(|_| is_a_note);
    [key].into_iter().chain(follows_from).chain(told).for_each(|text| *text = masks.apply(text));
    diagnostic
}

fn results(evidence: &Evidence) -> Vec<HookResult> {
    let result = |handler: &Arc<Handler>| HookResult {
        handler: Arc::clone(handler),
        why_not_run: (!evidence.has_run(handler)).then(|| causes::never_ran(evidence, handler, None)),
        has_met_calls: handler.known_event().is_some_and(Event::is_about_a_tool) && !evidence.tool_names.is_empty(),
    };
    evidence.journal.handlers().chain(&evidence.trace.lost).map(result).collect()
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.failures().next().is_none()
    }

    pub fn failures(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| !diagnostic.is_a_note())
    }

    /// Whether a hook failed for want of what the run withheld. The other failures may follow from that.
    pub fn is_inconclusive(&self) -> bool {
        self.failures().any(|diagnostic| diagnostic.severity == Severity::NotTested)
    }

    /// For a rule that a workflow raises.
    pub fn fail(&mut self, diagnostic: Diagnostic) {
        self.faults.extend(diagnostic.rule.category);
        self.diagnostics.push(diagnostic);
    }
}

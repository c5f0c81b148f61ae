//! The result of one scenario on one release and axis. It holds little but text, so a thousand of them take little
//! memory.

use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    domain::handler::Handler,
    report::{Part, Test, TestStatus, Tone, snapshot::Key},
    rules::{Cause, Diagnostic, table::Table, testing::closed_gap::KnownGap},
    trace::{Cost, Masks},
    workflows::{catalogue, guard, outcome::Outcome},
};

const SWITCHED_OFF: &str = "each scenario's `only` leaves it out";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum CaseResult {
    Passed,
    /// It passed, and its snapshot was written.
    Blessed,
    /// It failed, as it was expected to.
    KnownGap,
    #[default]
    Skipped,
    Failed,
    /// It could not be run.
    Error,
}

#[derive(Clone)]
pub(super) struct Case {
    /// The place of its scenario.
    pub entry: usize,
    pub key: Key,
    pub skip: Option<String>,
    pub runs: usize,
    pub seconds: f64,
    pub result: CaseResult,
    pub last: Run,
}

/// What is kept of a run.
#[derive(Clone, Default, Serialize)]
pub(super) struct Run {
    /// The model that Codex asked for.
    pub model: Option<String>,
    /// Those that are told.
    pub diagnostics: Vec<Diagnostic>,
    /// One line on what was not contained.
    pub uncontained: Option<String>,
    pub trace: String,
    pub cost: Cost,
    pub sandbox: Option<String>,
    /// The whole story of a failure or an error, or what was blessed.
    pub report: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Table>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_gap: Option<KnownGap>,
    /// The hook runs, the calls and the requests, where they were asked for.
    #[serde(flatten)]
    pub whole: Option<Value>,
    /// What the user asked to see, even of a pass.
    #[serde(skip)]
    pub shown: Option<Part>,
    #[serde(skip)]
    pub timeline: Option<Part>,
    #[serde(skip)]
    pub rerun: Option<String>,
    /// Each declared hook, and why it did not run if it did not.
    #[serde(skip)]
    pub hooks: Vec<(Arc<Handler>, Option<String>)>,
}

impl Run {
    pub fn of(outcome: &Outcome) -> Self {
        let (verdict, journal) = (&outcome.verdict, &outcome.played.journal);
        let masks = Masks::of(journal);
        let in_short = |why: &Cause| masks.line(why.text.lines().next().unwrap_or_default(), 200);
        let switched_off = journal.inventories.iter().take(1).flat_map(|inventory| &inventory.switched_off);
        let mut cost = Cost::default();
        cost.add(journal, &verdict.trace);
        Self {
            cost,
            model: journal.model.clone(),
            diagnostics: verdict.failures().chain(outcome.notes()).cloned().collect(),
            uncontained: journal.uncontained.clone(),
            trace: verdict.text.clone(),
            sandbox: outcome.kept().map(Into::into),
            report: if outcome.passed() { String::new() } else { outcome.to_string() },
            guard: verdict.table.clone(),
            known_gap: verdict.known_gap.clone(),
            rerun: outcome.rerun.clone().filter(|_| !outcome.passed()),
            hooks: verdict
                .hooks
                .iter()
                .map(|it| (Arc::clone(&it.handler), it.why_not_run.as_ref().map(in_short)))
                .chain(switched_off.map(|hook| (Arc::clone(hook), Some(SWITCHED_OFF.into()))))
                .collect(),
            ..Self::default()
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| !diagnostic.is_a_note())
    }

    fn notes(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_a_note())
    }
}

impl Case {
    pub fn title(&self, entry: &catalogue::Entry) -> String {
        format!("{}::{}", entry.name, self.key)
    }

    /// Empty for a plain pass or a skip. Scenarios that share hooks share notes, so those in `told` are left out.
    pub fn part(&self, entry: &catalogue::Entry, told: &mut HashSet<String>) -> Part {
        let (run, mut parts) = (&self.last, Vec::from_iter(self.last.shown.clone()));
        let (word, tone) = match self.result {
            CaseResult::Passed | CaseResult::Skipped => ("PASS", Tone::Good),
            CaseResult::Blessed => ("BLESSED", Tone::Good),
            CaseResult::KnownGap => ("KNOWN GAP", Tone::Plain),
            CaseResult::Failed => ("FAIL", Tone::Bad),
            CaseResult::Error => ("ERROR", Tone::Bad),
        };
        if let Some(gap) = &run.known_gap {
            let faults = gap.faults.iter().map(|fault| format!("{}: {}", fault.label(), fault.summary()));
            parts.push(Part::text([gap.reason.clone()].into_iter().chain(faults).join("\n")));
        }
        if run.faults().next().is_none() {
            parts.push(Part::quote(&run.report));
        }
        parts.extend(run.faults().chain(run.notes().filter(|note| told.insert(note.in_one_line()))).map(Part::notice));
        parts.extend(run.guard.iter().map(|table| guard::part(&[(self.key.release.to_string(), table)])));
        parts.extend(run.sandbox.iter().map(|folder| Part::text(format!("sandbox: {folder}"))));
        parts.extend(run.rerun.clone().map(|command| Part::Command("rerun", command)));
        Part::Section { title: format!("{word} {}", self.title(entry)), tone, parts }
    }

    /// One for the scenario, and one for each row of its guard table.
    pub fn tests(&self, entry: &catalogue::Entry) -> Vec<Test> {
        let (run, name) = (&self.last, self.title(entry));
        let status = match (self.result, run.faults().next(), &self.skip) {
            (CaseResult::Error, ..) => TestStatus::Error(run.report.clone()),
            (_, Some(fault), _) => TestStatus::failed(fault, run.report.clone()),
            (.., Some(reason)) => TestStatus::Skipped(reason.clone()),
            _ if let Some(gap) = &run.known_gap => TestStatus::Skipped(format!("a known gap: {}", gap.reason)),
            _ => TestStatus::Passed,
        };
        let output = [run.trace.clone()].into_iter().chain(run.notes().map(Diagnostic::as_a_note)).join("\n");
        let rows = run
            .guard
            .iter()
            .filter(|_| run.known_gap.is_none())
            .flat_map(|table| guard::tests(&name, table))
            .collect_vec();
        let own = Test { name, group: entry.file.display().to_string(), seconds: Some(self.seconds), status, output };
        [own].into_iter().chain(rows).collect()
    }

    pub fn json(&self, entry: &catalogue::Entry) -> Value {
        let mut fields = json!({
            "scenario": entry.name, "file": entry.file.to_string_lossy(), "release": self.key.release,
            "surface": entry.scenario.surface_on(&self.key.axis), "result": self.result, "runs": self.runs,
            "seconds": self.seconds, "faults": self.last.faults().collect_vec(),
            "notes": self.last.notes().map(Diagnostic::as_a_note).collect_vec(),
        });
        for (name, field) in json!(self.last).as_object().into_iter().flatten() {
            fields[name] = field.clone();
        }
        if let Some(reason) = &self.skip {
            fields["report"] = json!(reason);
        }
        fields
    }
}

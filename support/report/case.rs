//! The result of one scenario on one release, as `hooktrace run` reports it.

use std::{
    collections::{BTreeMap, HashSet},
    path::PathBuf,
};

use serde::Serialize;

use crate::{
    Outcome,
    catalogue::Entry,
    inventory::Identity,
    text,
    verdict::{Causes, Finding},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    Passed,
    /// It passed, and its snapshot was written.
    Blessed,
    /// The release is outside its `since` and `until`.
    Skipped,
    Failed,
    /// It could not be run.
    Error,
}

#[derive(Serialize)]
pub(crate) struct Case {
    pub scenario: String,
    pub file: String,
    pub release: String,
    pub result: Ending,
    pub runs: usize,
    pub seconds: f64,
    pub faults: Vec<Finding>,
    pub notes: Vec<String>,
    pub trace: String,
    pub sandbox: Option<String>,
    /// The whole story of a failure or an error.
    pub report: String,
    #[serde(skip)]
    hooks: Vec<DeclaredHook>,
}

struct DeclaredHook {
    /// A hook inside a scenario belongs to that file alone.
    identity: (Option<PathBuf>, Identity),
    /// None if it ran.
    unfired: Option<Unfired>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Unfired {
    pub hook: String,
    pub reason: String,
}

impl Case {
    pub fn without_run(entry: &Entry, release: String, result: Ending, report: String) -> Self {
        let (scenario, file) = (entry.name.clone(), entry.file.display().to_string());
        let (faults, notes, hooks) = (Vec::new(), Vec::new(), Vec::new());
        Self {
            scenario,
            file,
            release,
            result,
            runs: 0,
            seconds: 0.0,
            faults,
            notes,
            trace: String::new(),
            sandbox: None,
            report,
            hooks,
        }
    }

    pub fn of(entry: &Entry, outcome: &Outcome) -> Self {
        let (result, report) =
            if outcome.passed() { (Ending::Passed, String::new()) } else { (Ending::Failed, outcome.to_string()) };
        Self {
            faults: outcome.verdict.findings.clone(),
            notes: outcome.notes(),
            trace: outcome.text.clone(),
            sandbox: outcome.kept().map(|folder| folder.display().to_string()),
            hooks: declared_hooks(entry, outcome),
            ..Self::without_run(entry, outcome.release.clone(), result, report)
        }
    }

    pub fn title(&self) -> String {
        format!("{}::{}", self.scenario, self.release)
    }

    /// Nothing for a plain pass or a skip.
    pub fn text(&self) -> Option<String> {
        let mut remarks: Vec<_> = self.notes.iter().map(|note| format!("note: {note}")).collect();
        remarks.extend(self.sandbox.iter().map(|folder| format!("sandbox: {folder}")));
        let (word, body) = match self.result {
            Ending::Failed => ("FAIL", self.report.clone()),
            Ending::Error => ("ERROR", self.report.clone()),
            Ending::Blessed => ("BLESSED", format!("{}\n{}", self.report, remarks.join("\n"))),
            Ending::Passed if !remarks.is_empty() => ("PASS", remarks.join("\n")),
            Ending::Passed | Ending::Skipped => return None,
        };
        Some(format!("{word} {}\n{}\n", self.title(), text::indent(&body, 2)))
    }
}

fn declared_hooks(entry: &Entry, outcome: &Outcome) -> Vec<DeclaredHook> {
    let fired: HashSet<_> = outcome.trace.runs().map(|(run, _)| run.handler.identity()).collect();
    let causes = Causes::new(outcome.evidence(&entry.scenario));
    let is_inline = !entry.scenario.hooks.is_empty();
    let declared = outcome.record.handlers().map(|handler| {
        let inline = is_inline && handler.name.is_some();
        let unfired = (!fired.contains(&handler.identity())).then(|| {
            let hook = if inline { format!("{}: {}", entry.name, causes.name(handler)) } else { causes.name(handler) };
            Unfired {
                hook: outcome.masks.secrets.hide(&hook),
                reason: outcome.masks.line(&causes.never_ran(handler), 200),
            }
        });
        DeclaredHook { identity: (inline.then(|| entry.file.clone()), handler.identity()), unfired }
    });
    declared.collect()
}

/// The hooks that are declared in some run, and ran in none.
pub(crate) fn unfired(cases: &[Case]) -> Vec<Unfired> {
    let mut hooks = BTreeMap::new();
    for hook in cases.iter().flat_map(|case| &case.hooks) {
        let known = hooks.entry(&hook.identity).or_insert(&hook.unfired);
        // The newest release gives the reason that matters most.
        if known.is_some() {
            *known = &hook.unfired;
        }
    }
    hooks.into_values().flatten().cloned().collect()
}

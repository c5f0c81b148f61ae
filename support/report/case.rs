//! The result of one scenario on one release and axis, as `hooktrace run` reports it. It holds little
//! but text, so a thousand of them take little memory.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{guard, outcome::Outcome, snapshot::Key};
use crate::{
    domain::{axis::SurfaceName, handler::Identity, text},
    judge::{Finding, Masks, Standing, guard::Table},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ending {
    Passed,
    /// It passed, and its snapshot was written.
    Blessed,
    Skipped,
    Failed,
    /// It could not be run.
    Error,
}

#[derive(Clone, Serialize)]
pub(crate) struct Case {
    pub scenario: String,
    pub file: String,
    pub release: String,
    /// The model that Codex asked for.
    pub model: Option<String>,
    pub surface: SurfaceName,
    pub result: Ending,
    pub runs: usize,
    pub seconds: f64,
    pub faults: Vec<Finding>,
    pub notes: Vec<String>,
    pub trace: String,
    /// In format 1.
    #[serde(skip)]
    pub short_trace: String,
    pub sandbox: Option<String>,
    /// The whole story of a failure or an error, or the reason for a skip.
    pub report: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guard: Option<Table>,
    /// The fields of [`super::io::json`], where they were asked for.
    #[serde(flatten)]
    pub whole: Option<Value>,
    #[serde(skip)]
    pub key: Key,
    /// What the user asked to see, even of a pass.
    #[serde(skip)]
    pub shown: String,
    /// Each declared hook, and why it did not run if it did not.
    #[serde(skip)]
    hooks: Vec<(Declared, Option<Unfired>)>,
}

/// A hook inside a scenario belongs to that file alone, so it comes with the file.
type Declared = (Option<String>, Identity);

#[derive(Clone, Serialize)]
struct Unfired {
    hook: String,
    reason: String,
}

impl Case {
    /// One that has not run.
    pub fn new(scenario: &str, file: String, key: Key, surface: SurfaceName) -> Self {
        Self {
            scenario: scenario.into(),
            file,
            release: key.release.to_string(),
            model: None,
            surface,
            result: Ending::Skipped,
            runs: 0,
            seconds: 0.0,
            faults: Vec::new(),
            notes: Vec::new(),
            trace: String::new(),
            short_trace: String::new(),
            sandbox: None,
            report: String::new(),
            guard: None,
            whole: None,
            key,
            shown: String::new(),
            hooks: Vec::new(),
        }
    }

    pub fn take_in(&mut self, outcome: &Outcome) {
        let (verdict, masks) = (&outcome.verdict, Masks::of(&outcome.played.journal));
        (self.result, self.report) =
            if outcome.passed() { (Ending::Passed, String::new()) } else { (Ending::Failed, outcome.to_string()) };
        (self.faults, self.notes, self.trace) = (verdict.findings.clone(), outcome.notes(), verdict.text.clone());
        self.short_trace = verdict.short_text.clone();
        (self.model, self.guard) = (outcome.played.journal.model.clone(), verdict.table.clone());
        self.sandbox = outcome.kept().map(Into::into);
        let declared = |Standing { handler, name, why_not_run, .. }: &Standing| {
            let owner = handler.name.as_ref().map(|_| &self.scenario);
            let hook = owner.map_or_else(|| name.clone(), |scenario| format!("{scenario}: {name}"));
            let unfired = why_not_run
                .as_ref()
                .map(|why| Unfired { hook, reason: masks.line(why.lines().next().unwrap_or_default(), 200) });
            ((owner.map(|_| self.file.clone()), handler.identity()), unfired)
        };
        self.hooks = verdict.hooks.iter().map(declared).collect();
    }

    pub fn title(&self) -> String {
        format!("{}::{}", self.scenario, self.key)
    }

    /// Nothing for a plain pass or a skip. Scenarios that share hooks share notes, so those in `told` are left out.
    fn text<'a>(&'a self, told: &mut HashSet<&'a str>) -> Option<String> {
        let mut remarks: Vec<_> =
            self.notes.iter().filter(|note| told.insert(note)).map(|note| format!("note: {note}")).collect();
        remarks.extend(self.guard.iter().map(|table| guard::text(&[(self.release.clone(), table)])));
        remarks.extend(self.sandbox.iter().map(|folder| format!("sandbox: {folder}")));
        let (word, body) = match self.result {
            Ending::Failed => ("FAIL", self.report.clone()),
            Ending::Error => ("ERROR", self.report.clone()),
            Ending::Blessed => ("BLESSED", format!("{}\n{}", self.report, remarks.join("\n"))),
            Ending::Passed if !remarks.is_empty() || !self.shown.is_empty() => ("PASS", remarks.join("\n")),
            Ending::Passed | Ending::Skipped => return None,
        };
        Some(format!(
            "{word} {}\n{}\n",
            self.title(),
            text::indent(format!("{}\n{body}", self.shown).trim_matches('\n'), 2)
        ))
    }
}

/// The report on a whole run.
pub(crate) struct Summary<'a> {
    pub cases: &'a [Case],
    pub seconds: f64,
}

impl Summary<'_> {
    pub fn count(&self, ending: Ending) -> usize {
        self.cases.iter().filter(|case| case.result == ending).count()
    }

    pub fn held(&self) -> bool {
        self.count(Ending::Failed) + self.count(Ending::Error) == 0
    }

    fn runs(&self) -> usize {
        self.cases.iter().map(|case| case.runs).sum()
    }

    /// The hooks that are declared in some run, and ran in none.
    fn unfired(&self) -> Vec<&Unfired> {
        let mut hooks = BTreeMap::new();
        for (identity, unfired) in self.cases.iter().flat_map(|case| &case.hooks) {
            let known = hooks.entry(identity).or_insert(unfired);
            // The newest release gives the reason that matters most.
            if known.is_some() {
                *known = unfired;
            }
        }
        hooks.into_values().flatten().collect()
    }

    pub fn tally(&self) -> String {
        let words = [
            (Ending::Passed, "passed"),
            (Ending::Blessed, "blessed"),
            (Ending::Failed, "failed"),
            (Ending::Error, "could not run"),
            (Ending::Skipped, "skipped"),
        ];
        let counts = words.map(|(ending, word)| (self.count(ending), word));
        let tally: Vec<_> =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
        format!(
            "{} ({} in {:.1} s)",
            if tally.is_empty() { "none finished".into() } else { tally.join(", ") },
            text::count(self.runs(), "run"),
            self.seconds
        )
    }

    /// What passed comes first, so that the report ends on its failures and its verdict.
    pub fn text(&self) -> String {
        let (bad, good): (Vec<_>, Vec<_>) = self.cases.iter().partition(|case| case.result >= Ending::Failed);
        let mut told = HashSet::new();
        let mut parts: Vec<_> = good.iter().filter_map(|case| case.text(&mut told)).collect();
        let unfired: String = self.unfired().iter().map(|it| format!("  {}: {}\n", it.hook, it.reason)).collect();
        parts.extend((!unfired.is_empty()).then(|| format!("Declared, but fired by no scenario:\n{unfired}")));
        let mut skips = BTreeMap::<_, usize>::new();
        good.iter()
            .filter(|case| case.result == Ending::Skipped)
            .for_each(|case| *skips.entry(&case.report).or_default() += 1);
        parts.extend(skips.iter().map(|(reason, count)| format!("{count} skipped: {reason}")));
        parts.extend(bad.iter().filter_map(|case| case.text(&mut told)));
        parts.push(self.tally());
        parts.join("\n")
    }

    pub fn json(&self) -> Value {
        json!({
            "ok": self.held(), "passed": self.count(Ending::Passed), "blessed": self.count(Ending::Blessed),
            "failed": self.count(Ending::Failed), "errored": self.count(Ending::Error), "skipped": self.count(Ending::Skipped),
            "runs": self.runs(), "results": self.cases, "unfired": self.unfired(),
        })
    }
}

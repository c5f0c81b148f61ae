//! What differs between two releases' results, for `diff` and `bisect`.

use serde::Serialize;

use crate::{Fault, Outcome, Scenario, catalogue::Entry, snapshot, text, verdict::Finding};

/// All of one run that a comparison needs.
pub(crate) struct Behaviour {
    pub release: String,
    pub trace: String,
    effects: (String, Vec<String>),
    pub faults: Vec<Fault>,
    findings: Vec<Finding>,
}

impl Behaviour {
    pub fn of(scenario: &Scenario, outcome: &Outcome) -> Self {
        let effects = outcome.trace.effects(scenario, &outcome.record, &outcome.masks);
        let findings = outcome
            .verdict
            .findings
            .iter()
            .map(|finding| Finding::new(finding.fault, outcome.masks.line(&finding.summary, 200), ""));
        Self {
            release: outcome.release.clone(),
            trace: outcome.text.clone(),
            effects: (effects, outcome.verdict.unmet_effects.clone()),
            faults: outcome.faults(),
            findings: findings.collect(),
        }
    }

    pub fn verdict(&self) -> String {
        verdict(&self.faults)
    }
}

fn verdict(faults: &[Fault]) -> String {
    let faults: Vec<_> = faults.iter().map(Fault::to_string).collect();
    if faults.is_empty() { "passes".into() } else { format!("fails ({})", faults.join(", ")) }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    /// Other hooks or commands ran, the model got other text, or a turn ended otherwise.
    Effect,
    /// Codex reports the same doings in another way.
    Label,
}

#[derive(Serialize)]
pub(crate) struct Change {
    pub scenario: String,
    pub from: String,
    pub to: String,
    pub kind: Kind,
    pub diff: String,
    pub faults_before: Vec<Fault>,
    pub faults_after: Vec<Fault>,
    /// The faults that only the second release has.
    pub new_faults: Vec<Finding>,
}

impl Change {
    pub fn between(entry: &Entry, old: &Behaviour, new: &Behaviour) -> Option<Self> {
        let same_effects = old.effects == new.effects;
        (old.trace != new.trace || old.faults != new.faults || !same_effects).then(|| Self {
            scenario: entry.name.clone(),
            from: old.release.clone(),
            to: new.release.clone(),
            kind: if same_effects { Kind::Label } else { Kind::Effect },
            diff: snapshot::diff(&old.trace, &new.trace),
            faults_before: old.faults.clone(),
            faults_after: new.faults.clone(),
            new_faults: new.findings.iter().filter(|finding| !old.findings.contains(finding)).cloned().collect(),
        })
    }

    fn heading(&self) -> &'static str {
        if self.kind == Kind::Effect { "Effect changed" } else { "Label changed" }
    }

    fn verdict_line(&self) -> Option<String> {
        let (old, new) = (verdict(&self.faults_before), verdict(&self.faults_after));
        (old != new).then(|| format!("It {old} on {}, and {new} on {}.", self.from, self.to))
    }

    pub fn text(&self) -> String {
        let body = [self.diff.clone()]
            .into_iter()
            .chain(self.verdict_line())
            .chain(self.new_faults.iter().map(Finding::to_string));
        format!(
            "{}: {}\n{}",
            self.heading(),
            self.scenario,
            text::indent(body.collect::<Vec<_>>().join("\n").trim_start_matches('\n'), 4)
        )
    }

    pub fn markdown(&self) -> String {
        let mut parts = vec![format!("### {}: {}", self.heading(), text::markdown(&self.scenario))];
        if !self.diff.is_empty() {
            // A fence must be longer than any run of backticks inside it.
            let longest = self.diff.split(|c| c != '`').map(str::len).max().unwrap_or_default();
            let fence = "`".repeat(longest.max(2) + 1);
            parts.push(format!("{fence}diff\n{}\n{fence}", self.diff));
        }
        parts.extend(self.verdict_line());
        let faults: Vec<_> =
            self.new_faults.iter().map(|fault| format!("- {}", text::markdown(&fault.to_string()))).collect();
        parts.extend((!faults.is_empty()).then(|| faults.join("\n")));
        parts.join("\n\n")
    }
}

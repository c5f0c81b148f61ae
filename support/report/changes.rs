//! What differs between two releases' results, for `diff` and `bisect`.

use serde::Serialize;

use crate::{Fault, Outcome, Scenario, catalogue::Entry, snapshot, text};

/// All of one run that a comparison needs.
pub(crate) struct Behaviour {
    pub release: String,
    pub trace: String,
    effects: (String, Vec<String>),
    pub faults: Vec<Fault>,
    findings: Vec<String>,
}

impl Behaviour {
    pub fn of(scenario: &Scenario, outcome: &Outcome) -> Self {
        let effects = outcome.trace.effects(scenario, &outcome.record, &outcome.masks);
        let findings = outcome
            .verdict
            .findings
            .iter()
            .map(|finding| format!("{}: {}", finding.fault, outcome.masks.line(&finding.summary, 200)));
        Self {
            release: outcome.release.clone(),
            trace: outcome.text.clone(),
            effects: (effects, outcome.verdict.unmet_effects.clone()),
            faults: outcome.faults(),
            findings: findings.collect(),
        }
    }

    pub fn verdict(&self) -> String {
        let faults: Vec<_> = self.faults.iter().map(Fault::to_string).collect();
        if faults.is_empty() { "passes".into() } else { format!("fails ({})", faults.join(", ")) }
    }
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
    /// Before and after, if they differ.
    pub verdicts: Option<[String; 2]>,
    /// The faults that only the second release has.
    pub new_faults: Vec<String>,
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
            verdicts: (old.faults != new.faults).then(|| [old.verdict(), new.verdict()]),
            new_faults: new.findings.iter().filter(|finding| !old.findings.contains(finding)).cloned().collect(),
        })
    }

    fn heading(&self) -> &'static str {
        if self.kind == Kind::Effect { "Effect changed" } else { "Label changed" }
    }

    fn verdict_line(&self) -> Option<String> {
        self.verdicts.as_ref().map(|[old, new]| format!("It {old} on {}, and {new} on {}.", self.from, self.to))
    }

    pub fn text(&self) -> String {
        let body = [self.diff.clone()].into_iter().chain(self.verdict_line()).chain(self.new_faults.iter().cloned());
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
        let faults: Vec<_> = self.new_faults.iter().map(|fault| format!("- {}", text::markdown(fault))).collect();
        parts.extend((!faults.is_empty()).then(|| faults.join("\n")));
        parts.join("\n\n")
    }
}

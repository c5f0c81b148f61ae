//! What differs between two releases' results, for `diff` and `bisect`.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{check, outcome::Outcome, snapshot};
use crate::{
    domain::{fault::Fault, text},
    judge::{
        Finding, Masks,
        survey::{Row, Survey},
    },
};

/// All of one run that a comparison needs.
pub(crate) struct Behaviour {
    pub release: String,
    pub trace: String,
    effects: (String, Vec<String>),
    pub faults: Vec<Fault>,
    findings: Vec<Finding>,
}

impl Behaviour {
    pub fn of(outcome: &Outcome) -> Self {
        let (verdict, masks) = (&outcome.verdict, Masks::of(&outcome.played.journal));
        Self {
            release: outcome.release(),
            trace: verdict.text.clone(),
            effects: (verdict.effects.clone(), verdict.unmet_effects.clone()),
            faults: outcome.faults(),
            findings: verdict
                .findings
                .iter()
                .map(|it| Finding::new(it.fault, masks.line(&it.summary(), 200), ""))
                .collect(),
        }
    }

    /// Hooks that have no scenario have no trace, so their rows stand for it.
    pub fn of_survey(survey: &Survey) -> Self {
        let lines = |cell: &dyn Fn(&Row) -> String| {
            survey
                .hooks
                .iter()
                .map(|row| format!("{}  {}  {}", row.event, row.hook, cell(row)))
                .collect::<Vec<_>>()
                .join("\n")
        };
        Self {
            release: survey.release.clone(),
            trace: lines(&check::brief),
            effects: (lines(&|row| format!("{} {:?}", row.ran > 0, row.effects)), Vec::new()),
            faults: survey.faults.iter().map(|finding| finding.fault).collect::<BTreeSet<_>>().into_iter().collect(),
            findings: survey.faults.clone(),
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
    pub fn between(name: &str, old: &Behaviour, new: &Behaviour) -> Option<Self> {
        let same_effects = old.effects == new.effects;
        (old.trace != new.trace || old.faults != new.faults || !same_effects).then(|| Self {
            scenario: name.into(),
            from: old.release.clone(),
            to: new.release.clone(),
            kind: if same_effects { Kind::Label } else { Kind::Effect },
            diff: snapshot::diff(&old.trace, &new.trace),
            faults_before: old.faults.clone(),
            faults_after: new.faults.clone(),
            new_faults: new
                .findings
                .iter()
                .filter(|finding| !old.findings.iter().any(|it| it.is_like(finding)))
                .cloned()
                .collect(),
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
        parts.extend((!self.diff.is_empty()).then(|| text::fenced("diff", &self.diff)));
        parts.extend(self.verdict_line());
        let faults: Vec<_> =
            self.new_faults.iter().map(|fault| format!("- {}", text::markdown(&fault.to_string()))).collect();
        parts.extend((!faults.is_empty()).then(|| faults.join("\n")));
        parts.join("\n\n")
    }
}

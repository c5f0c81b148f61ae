//! What differs between two releases' results, for `diff` and `bisect`.

use itertools::Itertools;
use serde::Serialize;

use super::tried::TriedHook;
use crate::{
    domain::fault::Fault,
    report::{Part, snapshot},
    rules::{Diagnostic, testing::unmet_effect},
    trace::Masks,
    workflows::{
        check::{Row, Survey},
        outcome::Outcome,
    },
};

/// All of one run that a comparison needs.
pub(crate) struct Behaviour {
    pub release: String,
    pub trace: String,
    effects: (String, Vec<String>),
    pub faults: Vec<Fault>,
    /// None for a scenario.
    pub(super) hooks: Option<Vec<TriedHook>>,
    diagnostics: Vec<Diagnostic>,
}

impl Behaviour {
    pub fn of(outcome: &Outcome) -> Self {
        let (verdict, masks) = (&outcome.verdict, Masks::of(&outcome.played.journal));
        let unmet = verdict.failures().filter(|it| it.is_of(&unmet_effect::RULE)).map(|it| masks.apply(&it.message));
        Self {
            release: outcome.release(),
            trace: verdict.text.clone(),
            effects: (verdict.effects.clone(), unmet.collect()),
            faults: outcome.faults(),
            hooks: None,
            diagnostics: verdict.failures().cloned().collect(),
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
            trace: lines(&Row::brief),
            effects: (lines(&|row| format!("{} {:?}", row.ran > 0, row.effects)), Vec::new()),
            faults: survey.faults().filter_map(|fault| fault.rule.category).sorted().dedup().collect(),
            hooks: Some(survey.hooks.iter().map(TriedHook::of).collect()),
            diagnostics: survey.faults().cloned().collect(),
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
    pub new_faults: Vec<Diagnostic>,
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
                .diagnostics
                .iter()
                .filter(|fault| !old.diagnostics.iter().any(|it| it.is_like(fault)))
                .cloned()
                .collect(),
        })
    }

    pub fn part(&self) -> Part {
        let mut parts = vec![Part::Quote { language: "diff", text: self.diff.clone() }];
        let (old, new) = (verdict(&self.faults_before), verdict(&self.faults_after));
        if old != new {
            parts.push(Part::text(format!("It {old} on {}, and {new} on {}.", self.from, self.to)));
        }
        parts.extend(self.new_faults.iter().map(Part::notice));
        let what = if self.kind == Kind::Effect { "Effect" } else { "Label" };
        Part::section(format!("{what} changed: {}", self.scenario), parts)
    }
}

//! What `init` says: what it wrote, what it left, and what to do next.

use serde::Serialize;
use serde_json::json;

use crate::{
    domain::{group_by, text},
    report::{Ending, Notice, Part, Report},
    rules::Diagnostic,
    workflows::coverage::Coverage,
};

/// Its paths are from the current folder.
#[derive(Default, Serialize)]
pub(super) struct Summary {
    pub ok: bool,
    pub releases: Vec<String>,
    pub folder: String,
    pub scenarios: Vec<Written>,
    /// Every file that was written.
    pub wrote: Vec<String>,
    pub left: Vec<Left>,
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
    /// The command that runs the scenarios, if there are any.
    pub next: Option<String>,
    /// What the CI job still needs.
    pub for_ci: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct Written {
    pub file: String,
    pub hook: String,
    pub does: String,
    pub script: Option<String>,
    /// This and the next two are in the JSON for its readers' sake. Only a scenario that proves something is written.
    pub proves: &'static str,
    pub fails_when_emptied: Option<bool>,
    pub caveat: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Left {
    /// A hook or a file.
    pub what: String,
    pub reason: String,
}

#[derive(Serialize)]
pub(super) struct Fault {
    pub release: String,
    #[serde(flatten)]
    pub diagnostic: Diagnostic,
}

impl Summary {
    pub fn report(&self, coverage: Option<&Coverage>) -> Report {
        let in_folder = |file: &str| file.strip_prefix(&format!("{}/", self.folder)).unwrap_or(file).to_owned();
        let row = |it: &Written| vec![in_folder(&it.file), text::one_line(&it.does, 70)];
        let (count, releases) = (text::count(self.scenarios.len(), "scenario"), self.releases.join(" and "));
        let grid = Part::grid(&["SCENARIO", "THE HOOK"], self.scenarios.iter().map(row));
        let mut parts =
            vec![Part::section(format!("Wrote {count} in {}, from Codex {releases}:", self.folder), [grid])];

        let (snapshots, mut others): (Vec<_>, Vec<_>) =
            self.wrote.iter().cloned().partition(|file| file.ends_with(".snap"));
        others.retain(|file| self.scenarios.iter().all(|it| it.file != *file));
        if !snapshots.is_empty() {
            others.push(format!("{} in {}/snapshots", text::count(snapshots.len(), "snapshot"), self.folder));
        }
        parts.push(match (self.wrote.is_empty(), self.scenarios.is_empty()) {
            (true, _) => Part::text("Wrote nothing."),
            (false, true) => Part::list("Wrote:", others),
            (false, false) => Part::list("Also wrote:", others),
        });
        let left = group_by(&self.left, |it| &it.reason).into_iter().map(|(reason, things)| match things[..] {
            [thing] => Part::text(format!("{}: {reason}", thing.what)),
            _ => Part::list(format!("{reason}:"), things.iter().map(|thing| thing.what.clone())),
        });
        let faults = self
            .faults
            .iter()
            .map(|it| Part::Notice(Notice::of(&it.diagnostic).marked(format!("Codex {}: ", it.release))));
        let next = self.next.clone().map(|command| Part::Command("run", command));
        parts.extend([
            Part::list("Notes:", self.notes.clone()),
            Part::section("Left:", left),
            Part::section("Faults. Mend them, and `init` adds the scenarios that are missing:", faults),
            Part::list("The CI job needs you to:", self.for_ci.clone()),
            Part::section("Read the scenarios, for they say what the hooks did, not what you meant. Then:", next),
        ]);
        // With no fault and nothing written, nothing was tested.
        let ending = Ending::of(self.ok, !self.ok && self.faults.is_empty());
        let mut report = Report { ending, parts, json: json!(self), ..Report::default() };
        if let Some(coverage) = coverage {
            report.parts.extend(coverage.parts());
            report.verdict.push(format!("{}. What it lists is yours to test.", coverage.summary()));
            coverage.add_to(&mut report);
        }
        report
    }
}

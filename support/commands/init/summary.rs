//! What `init` says: what it wrote, what it left, and what to do next.

use serde::Serialize;

use super::sample::Proof;
use crate::{domain::text, judge::Finding, report::table};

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
    pub proves: Proof,
    pub script: Option<String>,
    pub fails_when_emptied: Option<bool>,
    /// What it does not prove.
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
    pub finding: Finding,
}

impl Summary {
    pub fn text(&self) -> String {
        let in_folder = |file: &str| file.strip_prefix(&format!("{}/", self.folder)).map(String::from);
        let block = |heading: &str, lines: Vec<String>| {
            (!lines.is_empty()).then(|| format!("{heading}\n{}", text::indent(&lines.join("\n"), 2)))
        };
        let mut parts = Vec::new();
        if !self.scenarios.is_empty() {
            let row = |it: &Written| {
                let emptied = match it.fails_when_emptied {
                    Some(true) => "fails",
                    Some(false) => "STILL PASSES",
                    None => "no script",
                };
                vec![in_folder(&it.file).unwrap_or_default(), text::one_line(&it.does, 52), emptied.into()]
            };
            let head = ["SCENARIO", "THE HOOK", "WITH ITS SCRIPT EMPTIED"].map(String::from).to_vec();
            let rows: Vec<_> = [head].into_iter().chain(self.scenarios.iter().map(row)).collect();
            let (count, releases) = (text::count(self.scenarios.len(), "scenario"), self.releases.join(" and "));
            parts.push(format!(
                "Wrote {count} in {}, from Codex {releases}:\n\n{}",
                self.folder,
                table::render(&rows).trim_end()
            ));
        }
        let (snapshots, others): (Vec<_>, Vec<_>) = self.wrote.iter().partition(|file| file.ends_with(".snap"));
        let mut others: Vec<_> =
            others.into_iter().filter(|file| self.scenarios.iter().all(|it| it.file != **file)).cloned().collect();
        others.extend(
            (!snapshots.is_empty())
                .then(|| format!("{} in {}/snapshots", text::count(snapshots.len(), "snapshot"), self.folder)),
        );
        parts.extend(block(if self.scenarios.is_empty() { "Wrote:" } else { "Also wrote:" }, others));
        parts.extend(self.wrote.is_empty().then(|| "Wrote nothing.".into()));

        let mut caveats: Vec<_> = self.scenarios.iter().filter_map(|it| it.caveat.as_ref()).collect();
        caveats.sort();
        caveats.dedup();
        for caveat in caveats {
            let its = self.scenarios.iter().filter(|it| it.caveat.as_ref() == Some(caveat));
            parts.extend(block(caveat, its.filter_map(|it| in_folder(&it.file)).collect()));
        }
        parts.extend(block("Notes:", self.notes.clone()));
        let mut reasons: Vec<(&String, Vec<&str>)> = Vec::new();
        for Left { what, reason } in &self.left {
            match reasons.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, things)) => things.push(what),
                None => reasons.push((reason, vec![what])),
            }
        }
        let left = reasons.iter().map(|(reason, things)| match things[..] {
            [thing] => format!("{thing}: {reason}"),
            _ => format!("{reason}:\n{}", text::indent(&things.join("\n"), 2)),
        });
        parts.extend(block("Left:", left.collect()));
        let faults = self.faults.iter().map(|Fault { release, finding }| format!("Codex {release}: {finding}"));
        parts.extend(block("Faults. Mend them, and `init` adds the scenarios that are missing:", faults.collect()));
        parts.extend(block("The CI job needs you to:", self.for_ci.clone()));
        parts.extend(self.next.iter().map(|command| {
            format!("Read the scenarios, for they say what the hooks did, not what you meant. Then:\n  {command}")
        }));
        parts.join("\n\n")
    }
}

//! The tables of fields on stdin, from the scenarios with `show_stdin`.

use hooktrace::Event;
use itertools::Itertools;

use super::{
    evidence::{Proofs, Snapshot},
    layout::{releases_of, table, when},
    run::Run,
};
use crate::compatibility::marked_up_link;

pub struct Field {
    name: String,
    scenario: String,
    example: String,
    /// The releases, and on which runs if not on all.
    presence: String,
}

impl Field {
    fn of(name: &str, event: Event, runs: &[(&Snapshot, &Run)]) -> Self {
        let (with, without): (Vec<_>, Vec<_>) = runs.iter().copied().partition(|(_, run)| run.field(name).is_some());
        let mut proofs = Proofs::default();
        with.iter().for_each(|(snapshot, _)| proofs.add(snapshot, &snapshot.releases));
        let (releases, scenario) = (proofs.releases(), proofs.best(event).unwrap());
        // A release from before the field does not make it an occasional one.
        let lacking = without.iter().filter(|(it, _)| it.releases.iter().any(|it| releases.contains(it))).collect_vec();
        let marks_a_subagent =
            with.iter().all(|(_, run)| run.is_in_a_subagent) && lacking.iter().all(|(_, run)| !run.is_in_a_subagent);
        let (_, run) = with.iter().find(|(snapshot, _)| snapshot.entry.name == scenario).unwrap();
        let condition = match (lacking.is_empty(), marks_a_subagent) {
            (true, _) => String::new(),
            (false, true) => ", only in a subagent".into(),
            (false, false) => format!(", only sometimes, as for a {}", run.call()),
        };
        Self {
            name: name.into(),
            scenario: scenario.into(),
            example: run.field(name).unwrap().into(),
            presence: when(&releases, &releases_of(event)) + &condition,
        }
    }

    fn link(&self) -> String {
        marked_up_link(&format!("`{}`", self.name), &self.scenario)
    }
}

/// By name, with those that are always there first.
fn fields(event: Event, snapshots: &[Snapshot]) -> Vec<Field> {
    let runs = snapshots.iter().flat_map(|snapshot| snapshot.runs_of(event).map(move |run| (snapshot, run)));
    let runs: Vec<_> = runs.filter(|(_, run)| !run.stdin.is_empty()).collect();
    assert!(!runs.is_empty(), "no scenario shows the stdin of {event}");
    let names = runs.iter().flat_map(|(_, run)| &run.stdin).map(|(name, _)| name).sorted().dedup();
    names
        .map(|name| Field::of(name, event, &runs))
        .sorted_by_key(|it| (it.presence != "all", it.presence.contains("only")))
        .collect()
}

/// The fields that every run of every event gets.
pub fn common(snapshots: &[Snapshot]) -> Vec<Field> {
    let mut common = fields(Event::ALL[0], snapshots);
    for event in Event::ALL {
        let own = fields(*event, snapshots);
        common.retain(|field| own.iter().any(|it| it.name == field.name && it.presence == "all"));
    }
    common
}

pub fn common_table(common: &[Field]) -> String {
    table(["On stdin", "Example"], common.iter().map(|field| [field.link(), format!("`{}`", field.example)]))
}

pub fn own_table(event: Event, common: &[Field], snapshots: &[Snapshot]) -> String {
    let own = fields(event, snapshots).into_iter().filter(|field| common.iter().all(|it| it.name != field.name));
    table(["On stdin", "Example", "Codex"], own.map(|it| [it.link(), format!("`{}`", it.example), it.presence]))
}

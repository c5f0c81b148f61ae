//! The tables of what an event's hooks can answer. `interpret` gives each row, and a scenario must bear it out.

use hooktrace::Event;
use indexmap::IndexMap;
use itertools::Itertools;
use semver::Version;

use super::{
    answer::Answer,
    effect::Effect,
    evidence::{Proofs, Snapshot},
    layout::{releases_of, table, when},
    run::Run,
};
use crate::compatibility::marked_up_link;

/// What one answer does, over the releases on which it does the same.
pub struct Row {
    name: &'static str,
    sample: Answer,
    effect: Effect,
    releases: Vec<Version>,
    proofs: Proofs,
}

/// Whether `run` ended on `release` as `interpret` says of the answer that its hook gives.
fn agrees(run: &Run, given: &Answer, release: &Version) -> bool {
    let reading = given.reading(release, run.event);
    let may_have_left_early = given.is_conditional && run.entries.is_empty();
    run.status == reading.status.to_string() && run.entries == reading.entries && !may_have_left_early
}

/// An answer that works must have a scenario. Any other is left out if it has none.
pub fn rows(event: Event, snapshots: &[Snapshot]) -> Vec<Row> {
    let runs = snapshots.iter().flat_map(|snapshot| snapshot.runs_of(event).map(move |run| (snapshot, run)));
    let answered: Vec<_> = runs
        .filter_map(|(snapshot, run)| Some((snapshot, run, Answer::of_command(snapshot.command_of(run)?)?)))
        .collect();
    let mut rows = Vec::new();
    for (name, sample) in Answer::samples(event) {
        let eras =
            releases_of(event).into_iter().chunk_by(|release| Effect::of(event, &sample.reading(release, event)));
        for (effect, releases) in &eras {
            if effect.is_useful() && sample.is_a_mistake(event) {
                continue;
            }
            let (releases, mut proofs) = (releases.collect_vec(), Proofs::default());
            for (snapshot, run, given) in &answered {
                if given.is_like(&sample) && effect.is_shown_by(run) {
                    let shared = snapshot.releases.iter().filter(|release| releases.contains(release));
                    proofs.add(snapshot, shared.filter(|release| agrees(run, given, release)));
                }
            }
            let is_proved = proofs.best(event).is_some();
            assert!(is_proved || !effect.is_useful(), "no scenario shows {name} on {event} from {}", releases[0]);
            if is_proved {
                rows.push(Row { name, sample: sample.clone(), effect, releases, proofs });
            }
        }
    }
    rows
}

impl Row {
    /// An answer that works is written out, to be copied. Any other goes by its name.
    fn link(&self, event: Event) -> String {
        let stdout = &self.sample.stdout;
        let text =
            if self.effect.is_useful() && stdout.starts_with('{') { format!("`{stdout}`") } else { self.name.into() };
        let (link, proved) = (marked_up_link(&text, self.proofs.best(event).unwrap()), self.proofs.releases());
        if proved == self.releases { link } else { format!("{link} (tested {})", when(&proved, &self.releases)) }
    }
}

/// What a hook can do on the newest release.
pub fn powers(event: Event, rows: &[Row]) -> String {
    let newest = releases_of(event).pop();
    let current = rows.iter().filter(|row| row.releases.last() == newest.as_ref());
    let powers = current.filter_map(|row| row.effect.power()).unique().join(", ");
    if powers.is_empty() { "only watch".into() } else { powers }
}

/// One line for all answers that have the same effect on the same releases.
fn lines(event: Event, rows: &[&Row], separator: &str) -> Vec<[String; 3]> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for row in rows {
        groups.entry((row.effect.words(), when(&row.releases, &releases_of(event)))).or_default().push(row.link(event));
    }
    groups.into_iter().map(|((words, releases), links)| [links.join(separator), words.into(), releases]).collect()
}

pub fn tables(event: Event, rows: &[Row]) -> String {
    let (mistakes, answers): (Vec<_>, Vec<_>) = rows.iter().partition(|row| matches!(row.effect, Effect::Fails(_)));
    let answers = table(["Answer", "Effect", "Codex"], lines(event, &answers, "<br>"));
    format!("{answers}\n{}", table(["Fails the hook", "Error", "Codex"], lines(event, &mistakes, ", ")))
}

//! Writes docs/reference.md from `support/spec/`, the scenarios and their snapshots.

mod answer;
mod effect;
mod evidence;
mod layout;
mod matcher;
mod notes;
mod output;
mod run;
mod stdin;

use hooktrace::{
    Event,
    internal::{self, Entry},
};
use itertools::Itertools;

use self::{
    evidence::Snapshot,
    layout::{releases_of, table},
    output::Row,
    stdin::Field,
};
use crate::axes::span;

/// When an event fires, by its doc comment.
fn occasion(event: Event) -> &'static str {
    let lines = include_str!("../../../support/domain/event.rs").lines().map(str::trim);
    let (comment, _) = lines.tuple_windows().find(|(_, line)| *line == format!("{event},")).unwrap();
    comment.strip_prefix("/// ").unwrap().trim_end_matches('.')
}

fn overview(events: &[(Event, Vec<Row>)]) -> String {
    let rows = events.iter().map(|(event, rows)| {
        [
            format!("[{event}](#{})", event.to_string().to_lowercase()),
            occasion(*event).into(),
            releases_of(*event)[0].to_string(),
            matcher::field(*event).map_or(String::new(), |(field, _)| format!("`{field}`")),
            output::powers(*event, rows),
        ]
    });
    table(["Event", "Fires", "From", "Matcher", "A hook can"], rows)
}

fn opening(events: &[(Event, Vec<Row>)], common: &[Field], catalogue: &[Entry], snapshots: &[Snapshot]) -> String {
    let pinned = internal::pinned();
    let notes = |names| notes::list(names, catalogue, &pinned);
    let parts = [
        ("{releases}", span(&pinned.iter().collect_vec())),
        ("{events}", overview(events)),
        ("{declaring}", notes(notes::DECLARING)),
        ("{fields}", stdin::common_table(common)),
        ("{input}", notes(notes::INPUT)),
        ("{output}", notes(notes::OUTPUT)),
        ("{timeout}", internal::USUAL_TIMEOUT_SECONDS.to_string()),
        ("{timeouts}", notes(notes::TIMEOUTS)),
        ("{tools}", matcher::tools_table(snapshots)),
        ("{matchers}", notes(notes::MATCHERS)),
    ];
    parts.iter().fold(include_str!("opening.md").into(), |page: String, (gap, part)| page.replace(gap, part))
}

fn section(event: Event, rows: &[Row], common: &[Field], catalogue: &[Entry], snapshots: &[Snapshot]) -> String {
    let releases = releases_of(event);
    let mut lead = format!("{}. From Codex {}. {}", occasion(event), releases[0], matcher::sentence(event, snapshots));
    if let Some(seconds) = internal::timeout_cap(event) {
        lead += &format!(" A hook gets {seconds} seconds at most.");
    }
    let (fields, answers) = (stdin::own_table(event, common, snapshots), output::tables(event, rows));
    format!("## {event}\n\n{lead}\n\n{fields}\n{answers}\n{}", notes::list(notes::of(event), catalogue, &releases))
}

pub fn page(catalogue: &[Entry]) -> String {
    let snapshots: Vec<_> = catalogue.iter().flat_map(Snapshot::all_of).collect();
    let events: Vec<_> = Event::ALL.iter().map(|&event| (event, output::rows(event, &snapshots))).collect();
    let common = stdin::common(&snapshots);
    let mut sections = events.iter().map(|(event, rows)| section(*event, rows, &common, catalogue, &snapshots));
    opening(&events, &common, catalogue, &snapshots) + &sections.join("\n")
}

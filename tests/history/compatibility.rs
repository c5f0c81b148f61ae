//! Writes docs/compatibility.md from the scenarios and their snapshots.

use std::collections::BTreeMap;

use hooktrace::{
    Event,
    internal::{self, Entry, markdown},
};
use semver::Version;

const INTRODUCTION: &str = "\
# Codex hooks, release by release

Each line here is proved by the scenario that it links to, on the newest patch of every minor release with hooks. The page
is generated from [`snapshots/`](../snapshots); [Contributing](../CONTRIBUTING.md) says how. To see what a release does to your own
hooks, run [`hooktrace check`](your-hooks.md).";

/// What one release does in each scenario that applies to it.
struct Release<'a> {
    version: Version,
    traces: BTreeMap<&'a str, String>,
    events: Vec<Event>,
}

fn runs(trace: &str, event: Event) -> bool {
    let is_run = |line: &str| {
        line.split("  ").next().is_some_and(|name| name.parse().ok() == Some(event)) && !line.ends_with("not-loaded")
    };
    trace.lines().map(str::trim).any(is_run)
}

impl<'a> Release<'a> {
    fn of(version: Version, catalogue: &'a [Entry]) -> Self {
        // The range of a scenario about someone's plugin tells of that plugin, not of Codex.
        let applying = catalogue
            .iter()
            .filter(|entry| !entry.name.starts_with("omo/") && internal::applies_to(&entry.scenario, &version));
        let trace = |entry: &'a Entry| {
            Some((&*entry.name, entry.history.read(entry.history.inherited_by(&version.clone().into())?).unwrap()))
        };
        let traces: BTreeMap<_, _> = applying.filter_map(trace).collect();
        let shows =
            |event: &Event| traces.iter().any(|(name, trace)| name.starts_with(&folder(*event)) && runs(trace, *event));
        Self { events: Event::ALL.iter().copied().filter(shows).collect(), version, traces }
    }
}

pub fn folder(event: Event) -> String {
    let snake_case = event
        .to_string()
        .chars()
        .map(|c| if c.is_uppercase() { format!("_{}", c.to_lowercase()) } else { c.into() })
        .collect::<String>();
    format!("{}/", &snake_case[1..])
}

fn event_link(event: Event) -> String {
    format!("[{event}](../tests/scenarios/{})", folder(event))
}

pub fn link(text: &str, scenario: &str) -> String {
    marked_up_link(&markdown(text), scenario)
}

pub fn marked_up_link(markup: &str, scenario: &str) -> String {
    format!("[{markup}](../tests/scenarios/{scenario}.toml)")
}

fn grid(releases: &[Release]) -> String {
    let eras: Vec<_> = releases.chunk_by(|a, b| a.events == b.events).collect();
    let span = |era: &&[Release]| match era {
        [first, .., last] => format!("0.{}–0.{}", first.version.minor, last.version.minor),
        _ => format!("0.{}", era[0].version.minor),
    };
    let row = |first: String, cells: Vec<String>| format!("| {first} | {} |\n", cells.join(" | "));
    let mut table =
        row("Event".into(), eras.iter().map(span).collect()) + &row("---".into(), vec![":-:".into(); eras.len()]);
    for event in Event::ALL {
        table += &row(
            event_link(*event),
            eras.iter().map(|era| if era[0].events.contains(event) { "✓" } else { "" }.into()).collect(),
        );
    }
    table
}

/// A change of trace in words.
pub fn told(old: &str, new: &str) -> String {
    let diff = internal::diff(old, new);
    let lines = |sign: char| {
        let changed = diff
            .lines()
            .filter_map(|line| line.strip_prefix(sign))
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        let mut quoted: Vec<_> = changed.map(|line| format!("`{}`", line.replace('`', "'"))).collect();
        quoted.dedup();
        quoted.join(", ")
    };
    match (lines('-'), lines('+')) {
        (gone, come) if gone.is_empty() => format!("The trace gains {come}"),
        (gone, come) if come.is_empty() => format!("The trace loses {gone}"),
        (gone, come) => format!("The trace has {come} in place of {gone}"),
    }
}

fn changes(before: &Release, release: &Release, catalogue: &[Entry]) -> Vec<String> {
    let new_events: Vec<_> = release.events.iter().copied().filter(|event| !before.events.contains(event)).collect();
    let mut lines: Vec<_> = new_events.iter().map(|event| format!("**New event: {}.**", event_link(*event))).collect();
    let mut changed: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (entry, trace) in catalogue.iter().filter_map(|entry| Some((entry, release.traces.get(&*entry.name)?))) {
        match before.traces.get(&*entry.name) {
            Some(old) if old != trace => {
                changed.entry(told(old, trace)).or_default().push(link(&entry.name, &entry.name))
            }
            // What a new event can do is behind its link, and a trace with nothing but unloaded hooks of later events is no news.
            None if !new_events.iter().any(|event| runs(trace, *event))
                && !entry.name.ends_with("before_it_arrived") =>
            {
                lines.push(format!("{} ({})", internal::about(&entry.scenario), link("scenario", &entry.name)));
            }
            _ => {}
        }
    }
    lines.extend(changed.iter().map(|(change, links)| format!("{change}: {}.", links.join(", "))));
    lines
}

pub fn page(catalogue: &[Entry]) -> String {
    let releases: Vec<_> = internal::pinned().into_iter().map(|version| Release::of(version, catalogue)).collect();
    let (events, axes) = (grid(&releases), crate::axes::section(catalogue));
    let mut page = format!("{INTRODUCTION}\n\n## Events\n\n{events}\n{axes}\n## What changed\n\n");
    page += "Newest first. A release that is not listed changed nothing that a scenario shows.\n";
    for pair in releases.windows(2).rev() {
        let lines: String = changes(&pair[0], &pair[1], catalogue).iter().map(|line| format!("- {line}\n")).collect();
        if !lines.is_empty() {
            page += &format!("\n### {}\n\n{lines}", pair[1].version);
        }
    }
    let first: Vec<_> = releases[0].events.iter().map(|event| event_link(*event)).collect();
    page + &format!("\n### {}\n\n- **The first release with hooks: {}.**\n", releases[0].version, first.join(" and "))
}

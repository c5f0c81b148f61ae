//! The part of docs/compatibility.md about models and surfaces.

use std::collections::BTreeMap;

use hooktrace::internal::{self, Axis, Entry, Key};
use semver::Version;

use crate::compatibility::{link, told};

const INTRODUCTION: &str = "\
## By model and surface

A scenario runs on app-server with a model that is offered each tool directly, unless it says otherwise. These tables hold
all that comes out differently on the release's default model, under `codex exec` and in the terminal, on the `ci` releases.";

pub fn span(releases: &[&Version]) -> String {
    match releases {
        [first, .., last] => format!("{first} to {last}"),
        _ => releases[0].to_string(),
    }
}

fn axes() -> [Axis; 3] {
    ["default", "exec", "tui"].map(|name| name.parse().unwrap())
}

fn title(axis: &Axis) -> String {
    axis.to_string().trim_start_matches('+').replace("default", "default model")
}

fn runs(entry: &Entry, key: &Key) -> bool {
    internal::axes(&entry.scenario, &key.axis).contains(&key.axis) && internal::skip(&entry.scenario, key).is_none()
}

/// How the trace on this axis differs from the plain one.
fn difference(entry: &Entry, key: &Key) -> Option<String> {
    let trace = |key: &Key| Some(entry.history.read(entry.history.inherited_by(key)?).unwrap());
    let (plain, other) = (trace(&key.release.clone().into())?, trace(key)?);
    (runs(entry, key) && plain != other).then(|| told(&plain, &other).replace('|', "\\|"))
}

fn differences(catalogue: &[Entry], releases: &[Version]) -> String {
    let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (entry, axis) in catalogue.iter().flat_map(|entry| axes().map(|axis| (entry, axis))) {
        let on = |release: &Version| difference(entry, &Key { release: release.clone(), axis: axis.clone() });
        let found: Vec<_> = releases.iter().map(|release| (release, on(release))).collect();
        for era in found.chunk_by(|a, b| a.1 == b.1) {
            if let Some(difference) = &era[0].1 {
                let releases = span(&era.iter().map(|(release, _)| *release).collect::<Vec<_>>());
                rows.entry((title(&axis), releases, difference.clone()))
                    .or_default()
                    .push(link(&entry.name, &entry.name));
            }
        }
    }
    let row = |((axis, releases, what), links): (&(String, String, String), &Vec<String>)| {
        format!("| {axis} | {releases} | {what} | {} |\n", links.join(", "))
    };
    format!(
        "| On | Codex | What differs | Scenarios |\n|---|---|---|---|\n{}",
        rows.iter().map(row).collect::<String>()
    )
}

/// The scenarios that are about one model or surface.
fn particulars(catalogue: &[Entry], releases: &[Version]) -> String {
    let row = |entry: &Entry| {
        let named = internal::named_axes(&entry.scenario);
        let applying: Vec<_> = releases.iter().filter(|it| internal::applies_to(&entry.scenario, it)).collect();
        (!named.is_empty() && !applying.is_empty()).then(|| {
            let about = internal::about(&entry.scenario).replace('|', "\\|");
            format!("| {} | {} | {about} ({}) |\n", named.join(", "), span(&applying), link("scenario", &entry.name))
        })
    };
    format!("| Only on | Codex | What holds |\n|---|---|---|\n{}", catalogue.iter().filter_map(row).collect::<String>())
}

fn skips(catalogue: &[Entry], release: &Version) -> String {
    let mut rows: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let general = catalogue.iter().filter(|entry| internal::applies_to(&entry.scenario, release));
    for entry in general.filter(|entry| internal::named_axes(&entry.scenario).is_empty()) {
        let reasons = axes().map(|axis| internal::skip(&entry.scenario, &Key { release: release.clone(), axis }));
        for reason in reasons.into_iter().flatten() {
            rows.entry(reason).or_default().push(link(&entry.name, &entry.name));
        }
    }
    let rows: String = rows.iter().map(|(reason, links)| format!("| {reason} | {} |\n", links.join(", "))).collect();
    format!("| Skipped on {release}, because | Scenarios |\n|---|---|\n{rows}")
}

pub fn section(catalogue: &[Entry]) -> String {
    let (ci, pinned) = (internal::ci_releases(), internal::pinned());
    let tables = [differences(catalogue, &ci), particulars(catalogue, &pinned), skips(catalogue, ci.last().unwrap())];
    format!("{INTRODUCTION}\n\n{}", tables.join("\n"))
}

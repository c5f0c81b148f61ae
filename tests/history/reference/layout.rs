//! Tables, and how the page writes a set of releases.

use hooktrace::{Event, internal};
use itertools::Itertools;
use semver::Version;

use crate::axes::span;

pub fn releases_of(event: Event) -> Vec<Version> {
    internal::pinned().into_iter().filter(|release| internal::has_event(release, event)).collect()
}

/// Names `some` of `all`, which are in order.
pub fn when(some: &[Version], all: &[Version]) -> String {
    let stretches = all.chunk_by(|a, b| some.contains(a) == some.contains(b)).filter(|it| some.contains(&it[0]));
    let name = |stretch: &[Version]| match (stretch.first() == all.first(), stretch.last() == all.last()) {
        (true, true) => "all".into(),
        (false, true) => format!("from {}", stretch[0]),
        _ => span(&stretch.iter().collect_vec()),
    };
    stretches.map(name).join(", ")
}

/// As [`when`], in brackets after a space, and nothing for all releases.
pub fn aside(some: &[Version], all: &[Version]) -> String {
    if all.iter().all(|release| some.contains(release)) { String::new() } else { format!(" ({})", when(some, all)) }
}

pub fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    let rows: String = rows.into_iter().map(line).collect();
    format!("{}{}|\n{rows}", line(head.map(String::from)), "|---".repeat(N))
}

//! What `snapshots/` must be like as a whole. These tests need no Codex.

mod axes;
mod compatibility;
mod journals;
mod reference;

use std::{collections::BTreeSet, env, fs, path::PathBuf};

use hooktrace::internal::{self, Entry, Key};
use walkdir::WalkDir;

fn root() -> PathBuf {
    env::var_os("CARGO_MANIFEST_DIR").map_or(env!("CARGO_MANIFEST_DIR").into(), PathBuf::from)
}

fn catalogue() -> Vec<Entry> {
    internal::load(&[root().join("tests/scenarios")], Some(&root().join("snapshots"))).unwrap()
}

#[test]
fn no_snapshot_repeats_the_one_before_it() {
    let repeats = |entry: &Entry| {
        entry.history.repeats().unwrap().iter().map(|release| entry.history.file(release)).collect::<Vec<_>>()
    };
    assert_eq!(catalogue().iter().flat_map(repeats).collect::<Vec<_>>(), Vec::<PathBuf>::new(), "run `hooktrace tidy`");
}

#[test]
fn every_snapshot_has_a_scenario_and_a_pinned_release_that_it_applies_to() {
    let files = WalkDir::new(root().join("snapshots")).into_iter().map(|file| file.unwrap().into_path());
    let mut orphans: BTreeSet<_> = files.filter(|file| file.extension().is_some_and(|end| end == "snap")).collect();
    assert!(!orphans.is_empty());
    for entry in catalogue() {
        let is_used =
            |key: &&Key| internal::pinned().contains(&key.release) && internal::skip(&entry.scenario, key).is_none();
        for key in entry.history.keys.iter().filter(is_used) {
            orphans.remove(&entry.history.file(key));
        }
    }
    assert_eq!(orphans, BTreeSet::new());
}

#[test]
fn every_scenario_says_why_it_matters_and_has_a_snapshot_from_its_first_release_on() {
    let is_complete = |entry: &Entry| {
        let first = internal::pinned()
            .into_iter()
            .find(|release| internal::skip(&entry.scenario, &release.clone().into()).is_none());
        !internal::about(&entry.scenario).is_empty()
            && first.is_some_and(|first| entry.history.inherited_by(&first.into()).is_some())
    };
    let incomplete: Vec<_> =
        catalogue().into_iter().filter(|entry| !is_complete(entry)).map(|entry| entry.name).collect();
    assert_eq!(incomplete, [""; 0]);
}

#[track_caller]
fn assert_current(file: &str, page: &str) {
    let file = root().join(file);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, page).unwrap();
    }
    let written = fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(
        written == page,
        "run `UPDATE_DOCS=1 cargo nextest run --test history`:\n{}",
        internal::diff(&written, page)
    );
}

#[test]
fn the_compatibility_page_is_current() {
    assert_current("docs/compatibility.md", &compatibility::page(&catalogue()));
}

#[test]
fn the_reference_page_is_current() {
    assert_current("docs/reference.md", &reference::page(&catalogue()));
}

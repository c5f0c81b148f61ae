//! What the catalogue shows on each release, and the scenario that shows a claim best.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    fs,
};

use hooktrace::{
    Event,
    internal::{self, Entry},
};
use itertools::Itertools;
use semver::Version;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::run::Run;
use crate::compatibility::folder;

/// The keys of a scenario's file that a claim can rest on.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct File {
    hook: Vec<Hook>,
    turn: Vec<Value>,
}

#[derive(Clone, Deserialize)]
struct Hook {
    name: Option<String>,
    command: Option<String>,
}

/// One snapshot, with the releases that must give it.
pub struct Snapshot<'a> {
    pub entry: &'a Entry,
    pub releases: Vec<Version>,
    pub runs: Vec<Run>,
    file: File,
}

impl<'a> Snapshot<'a> {
    /// Those of the classic model on app-server, which reports every run that it waits for.
    pub fn all_of(entry: &'a Entry) -> Vec<Self> {
        let axes = internal::named_axes(&entry.scenario);
        if !axes.iter().all(|axis| axis == "classic model") && !axes.iter().any(|axis| axis == "app-server") {
            return Vec::new();
        }
        let file: File = toml::from_str(&fs::read_to_string(&entry.file).unwrap()).unwrap();
        let mut by_key: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for release in internal::pinned() {
            let run = release.clone().into();
            if let (None, Some(key)) = (internal::skip(&entry.scenario, &run), entry.history.inherited_by(&run)) {
                by_key.entry(key).or_default().push(release);
            }
        }
        let runs = |key| Run::all_in(&entry.history.read(key).unwrap());
        by_key
            .into_iter()
            .map(|(key, releases)| Self { entry, releases, runs: runs(key), file: file.clone() })
            .collect()
    }

    pub fn runs_of(&self, event: Event) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| run.event == event)
    }

    pub fn command_of(&self, run: &Run) -> Option<&str> {
        self.file.hook.iter().find(|hook| hook.name.as_ref() == Some(&run.hook))?.command.as_deref()
    }

    /// The strings that hooks of `event` get in `field`, by the trace or by the scenario's expectations.
    pub fn values(&self, event: Event, field: &str) -> Vec<String> {
        let expected = self.file.turn.iter().filter_map(|turn| turn["expect"]["stdin"].as_object()).flat_map(Map::iter);
        let picks_a_run = |name: &str| self.runs_of(event).any(|run| run.hook == name || event.to_string() == name);
        let expected = expected.filter(|(name, _)| picks_a_run(name)).filter_map(|(_, fields)| fields[field].as_str());
        let traced = self.runs_of(event).filter_map(|run| serde_json::from_str(run.field(field)?).ok());
        expected.filter(|value| *value != "*").map(String::from).chain(traced).collect()
    }
}

/// Each scenario that shows a claim, with the releases on which it does.
#[derive(Default)]
pub struct Proofs(BTreeMap<String, BTreeSet<Version>>);

impl Proofs {
    pub fn add<'a>(&mut self, snapshot: &Snapshot, releases: impl IntoIterator<Item = &'a Version>) {
        for release in releases {
            self.0.entry(snapshot.entry.name.clone()).or_default().insert(release.clone());
        }
    }

    pub fn releases(&self) -> Vec<Version> {
        self.0.values().flatten().sorted().dedup().cloned().collect()
    }

    /// The scenario that covers the most releases. Among equals, one about this event, and the plainest of those.
    pub fn best(&self, event: Event) -> Option<&str> {
        let rank = |(name, releases): &(&String, &BTreeSet<Version>)| {
            (Reverse(releases.len()), !name.starts_with(&folder(event)), !name.ends_with("stdin_payload"), name.len())
        };
        self.0.iter().min_by_key(rank).map(|(name, _)| name.as_str())
    }
}

//! Telling what changed from two looks at a hook's folders.

use std::{collections::BTreeMap, time::SystemTime};

use walkdir::WalkDir;

use crate::{domain::activity::Activity, observer::places::Places};

const MAX_FILES: usize = 20_000;

/// The size and the time of each file.
pub(super) struct Listing(BTreeMap<String, (u64, Option<SystemTime>)>);

impl Listing {
    pub fn of(places: &Places) -> Self {
        // Codex writes in its home all the while, and a real HOME is too large to look through.
        let is_searched = |(folder, name): &&(std::path::PathBuf, &str)| {
            name.is_empty() || (*name != "$CODEX_HOME/" && folder.starts_with(&places.sandbox))
        };
        let entries = places.folders.iter().filter(is_searched).flat_map(|(folder, _)| {
            WalkDir::new(folder)
                .into_iter()
                .filter_entry(|it| it.file_name() != "node_modules" && it.file_name() != ".git")
        });
        let files = entries.flatten().filter(|entry| !entry.file_type().is_dir()).take(MAX_FILES);
        let facts = files.filter_map(|file| Some((places.name(file.path()), file.metadata().ok()?)));
        Self(facts.map(|(name, facts)| (name, (facts.len(), facts.modified().ok()))).collect())
    }

    pub fn compared_with(&self, Self(after): &Self) -> Activity {
        let changed = after.iter().filter(|(name, facts)| self.0.get(*name) != Some(facts));
        Activity {
            is_cut: after.len() == MAX_FILES,
            wrote: changed.map(|(name, _)| name.clone()).collect(),
            removed: self.0.keys().filter(|name| !after.contains_key(*name)).cloned().collect(),
            ..Activity::default()
        }
    }
}

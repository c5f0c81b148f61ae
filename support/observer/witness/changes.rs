//! Which files a hook changed, and which it only set out to.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use super::record::add;
use crate::{domain::activity::Activity, observer::places::Places, os::tracer::Usage};

#[derive(Default)]
pub(super) struct Changes {
    /// What was not there before the hook. To remove it again, as a lock is, leaves no sign.
    made: HashSet<String>,
    /// The files that are open to be added to, with their sizes then. `2>>log` is no work until something is written.
    not_grown: HashMap<PathBuf, u64>,
}

/// bash keeps a here-document in a file of its own.
fn is_no_file(path: &Path) -> bool {
    let is_a_device = path.starts_with("/dev") && !path.starts_with("/dev/shm") && path != Path::new("/dev/tty");
    is_a_device || path.starts_with("/proc") || path.file_stem().is_some_and(|name| name == "sh-thd")
}

pub(super) fn tried(activity: &mut Activity, places: &Places, path: &Path) {
    if !is_no_file(path) {
        // It may be a link to another file.
        for path in [path.to_owned()].into_iter().chain(path.canonicalize()) {
            activity.is_cut |= add(&mut activity.tried_to_change, places.name(&path));
        }
    }
}

impl Changes {
    pub fn done(&mut self, activity: &mut Activity, places: &Places, path: &Path, usage: Usage, before: Option<u64>) {
        if is_no_file(path) {
            return;
        }
        let name = places.name(path);
        let makes = matches!(usage, Usage::Write | Usage::Append | Usage::MakeFolder) && before.is_none();
        if makes && !activity.removed.contains(&name) {
            self.made.insert(name.clone());
        }
        match usage {
            Usage::Write => wrote(activity, name),
            Usage::Append => _ = self.not_grown.entry(path.into()).or_insert(before.unwrap_or_default()),
            Usage::Remove => {
                activity.wrote.shift_remove(&name);
                if !self.made.remove(&name) {
                    activity.is_cut |= add(&mut activity.removed, name);
                }
            }
            Usage::Look | Usage::Execute | Usage::ChangeMode | Usage::MakeFolder => {}
        }
    }

    pub fn add_the_grown(&mut self, activity: &mut Activity, places: &Places) {
        let grown = self.not_grown.extract_if(|path, size| path.metadata().is_ok_and(|file| file.len() != *size));
        let mut names: Vec<_> = grown.map(|(path, _)| places.name(&path)).collect();
        names.sort();
        names.into_iter().for_each(|name| wrote(activity, name));
    }
}

fn wrote(activity: &mut Activity, name: String) {
    activity.removed.shift_remove(&name);
    activity.is_cut |= add(&mut activity.wrote, name);
}

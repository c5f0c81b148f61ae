//! Sandboxes that were kept for a look, and their expiry.

use std::{
    cmp::Reverse,
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    time::{Duration, SystemTime},
};

use super::PREFIX;
use crate::os::keeper_process;

const MARKER: &str = "kept-by-hooktrace";
const MAX_KEPT: usize = 100;
const MAX_AGE: Duration = Duration::from_secs(3 * 24 * 60 * 60);

/// Marks `sandbox` as kept, and removes this user's kept neighbours that are old or too many.
pub(super) fn mark_and_prune(sandbox: &Path) {
    fs::write(sandbox.join(MARKER), "A later failure removes this folder once it is old.\n").ok();
    let neighbours = sandbox.parent().and_then(|parent| fs::read_dir(parent).ok()).into_iter().flatten().flatten();
    let mut kept: Vec<_> = neighbours
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX))
        .filter(|entry| {
            entry.metadata().is_ok_and(|folder| folder.is_dir() && folder.uid() == nix::unistd::geteuid().as_raw())
        })
        .filter_map(|entry| Some((entry.path().join(MARKER).metadata().ok()?.modified().ok()?, entry.path())))
        .collect();
    kept.sort_by_key(|(since, _)| Reverse(*since));
    for (rank, (since, folder)) in kept.iter().enumerate() {
        if rank >= MAX_KEPT || SystemTime::now().duration_since(*since).is_ok_and(|age| age > MAX_AGE) {
            keeper_process::remove(folder).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_and_surplus_sandboxes_go_and_running_ones_stay() {
        let temp = tempfile::tempdir().unwrap();
        let folder = |name: &str| {
            let folder = temp.path().join(format!("{PREFIX}{name}"));
            fs::create_dir(&folder).unwrap();
            folder
        };
        let kept = |name: &str, age: Duration| {
            let folder = folder(name);
            fs::File::create(folder.join(MARKER)).unwrap().set_modified(SystemTime::now() - age).unwrap();
            folder
        };
        let (running, old) = (folder("running"), kept("old", MAX_AGE * 2));
        mark_and_prune(&folder("first"));
        assert!(running.exists() && !old.exists());

        let recent: Vec<_> =
            (1..MAX_KEPT as u64).map(|age| kept(&age.to_string(), Duration::from_secs(60 * age))).collect();
        mark_and_prune(&folder("second"));
        assert_eq!(recent.iter().position(|folder| !folder.exists()), Some(MAX_KEPT - 2));
    }
}

//! Dry runs, backups, and word of a login that is given up.

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, atomic::AtomicBool},
};

use super::{
    Decision, Defect, Error,
    file::{self, Contents},
    rule,
};

/// What [`apply_with`](super::apply_with) and [`extract_with`](super::extract_with) do to guard
/// against a mistake. By default, nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Precautions {
    pub(super) dry_run: bool,
    backup: Option<PathBuf>,
    pub(super) stop: Arc<AtomicBool>,
}

impl Precautions {
    /// Decides and checks as usual, but changes nothing.
    pub fn dry_run(mut self, dry_run: bool) -> Self {
        self.dry_run = dry_run;
        self
    }

    /// Copies an `auth.json` to this new file, at mode 0600, before it is replaced or removed.
    pub fn backup(mut self, file: Option<PathBuf>) -> Self {
        self.backup = file;
        self
    }

    /// Gives up reading the archive once `flag` is set, as by a signal, and removes what was unpacked.
    pub fn stop_when(mut self, flag: Arc<AtomicBool>) -> Self {
        self.stop = flag;
        self
    }

    pub(super) fn unless_dry<T>(&self, change: impl FnOnce() -> Result<T, Error>) -> Result<Option<T>, Error> {
        (!self.dry_run).then(change).transpose()
    }

    /// Refuses a backup at or under any of these real paths, which the merge is about to write.
    pub(super) fn keep_backup_out_of(&self, doomed: &[impl AsRef<Path>]) -> Result<(), Error> {
        match self.backup_path()? {
            Some(backup) if doomed.iter().any(|path| backup.starts_with(path)) => Err(Error::BackupInTheWay),
            _ => Ok(()),
        }
    }

    pub(super) fn back_up(&self, old: &Contents) -> Result<(), Error> {
        let Some(backup) = self.backup_path()? else { return Ok(()) };
        match old {
            Err(Defect::Missing) => Ok(()),
            Err(defect) => Err(Error::NoBackup(*defect)),
            Ok(_) if backup.symlink_metadata().is_ok() => Err(Error::BackupExists),
            Ok(_) if self.dry_run => Ok(()),
            Ok(bytes) => file::create(bytes, &backup).map_err(Error::io("write the backup")),
        }
    }

    /// The backup's name in its real directory, since a link on the way could lead into the home.
    fn backup_path(&self) -> Result<Option<PathBuf>, Error> {
        let resolve = |backup: &PathBuf| -> io::Result<PathBuf> {
            let backup = std::path::absolute(backup)?;
            let name = backup.file_name().ok_or(io::ErrorKind::IsADirectory)?;
            Ok(file::directory_of(&backup).canonicalize()?.join(name))
        };
        self.backup.as_ref().map(resolve).transpose().map_err(Error::io("write the backup"))
    }
}

/// What a merge did, or in a dry run would do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Merge {
    /// The rule's answer.
    pub decision: Decision,
    /// Whether the file that lost holds a credential that may still work, and that the winner lacks.
    pub discards_login: bool,
}

impl Merge {
    pub(super) fn new(decision: Decision, source: &Contents, destination: &Contents) -> Self {
        let (winner, loser) = if decision.replaces() { (source, destination) } else { (destination, source) };
        Self { decision, discards_login: rule::discards_login(winner, loser) }
    }
}

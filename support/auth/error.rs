//! Failures, worded without paths or file contents: either could be a token.

use std::{fmt, io, time::Duration};

use super::{Defect, archive::MAX_UNPACKED_GIB};

/// Why [`apply`](super::apply()) or [`extract`](super::extract()) could not do its work.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a step.
    #[non_exhaustive]
    Io {
        /// The step, in words that follow "cannot".
        action: &'static str,
        /// The system's error, which `Display` includes.
        cause: io::Error,
    },
    /// Another process held the lock for the whole of this wait.
    LockBusy(Duration),
    /// The archive is damaged, cut short, or not a plain or gzipped tar file.
    BrokenArchive,
    /// The archive holds nothing.
    EmptyArchive,
    /// The archive unpacks to more than 16 GiB.
    OversizedArchive,
    /// An entry is absolute, uses `..`, or goes through a symbolic link.
    EscapingEntry,
    /// An entry is a device, a FIFO or the like.
    SpecialEntry,
    /// An entry is a sparse file in pax format.
    PaxSparseEntry,
    /// The archive's `auth.json` cannot be installed.
    ArchivedLogin(Defect),
    /// The home to replace is the root directory.
    HomeIsRoot,
    /// The directory to replace holds files, and is plainly not a Codex home.
    NotAHome,
    /// The archive's home lies in a folder, not at its top.
    WrappedArchive,
    /// The archive is to come from a terminal, or from a FIFO that nobody opened for writing.
    NoWriter,
    /// Something already has the backup's name.
    BackupExists,
    /// The merge itself would replace or remove the backup.
    BackupInTheWay,
    /// The `auth.json` to back up cannot be read.
    NoBackup(Defect),
}

impl Error {
    /// Keeps only the code or kind of a cause, since `tar` and `tempfile` quote their input.
    pub(super) fn io(action: &'static str) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            action,
            cause: match cause.raw_os_error() {
                Some(code) => io::Error::from_raw_os_error(code),
                None => cause.kind().into(),
            },
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Io { action, cause } => write!(f, "cannot {action}: {cause}"),
            Self::LockBusy(wait) => write!(f, "another process still held the lock after {wait:?}"),
            Self::BrokenArchive => f.write_str("the archive is damaged, cut short, or not a plain or gzipped tar file"),
            Self::EmptyArchive => f.write_str("the archive is empty"),
            Self::OversizedArchive => {
                write!(f, "the archive unpacks to more than {MAX_UNPACKED_GIB} GiB")
            }
            Self::EscapingEntry => f.write_str(
                "an archive entry could reach outside the home: \
                 it is absolute, uses `..`, or goes through a symbolic link",
            ),
            Self::SpecialEntry => f.write_str("an archive entry is not a file, a directory or a link"),
            Self::PaxSparseEntry => f.write_str("the archive holds a sparse file in pax format; pack it in GNU format"),
            Self::ArchivedLogin(defect) => write!(f, "the archive's auth.json {defect}"),
            Self::HomeIsRoot => f.write_str("the root directory cannot be replaced as a home"),
            Self::NotAHome => f.write_str(
                "the directory does not look like a Codex home, and everything in it would be deleted; \
                 name the home itself, or a new or empty directory",
            ),
            Self::WrappedArchive => f.write_str(
                "the archive's home lies in a folder, where Codex would not find it; \
                 pack the home from inside, as in `tar -czhf home.tar.gz -C ~/.codex .`",
            ),
            Self::NoWriter => f.write_str("no program is writing the archive to the pipe"),
            Self::BackupExists => f.write_str("the backup file already exists, and is never overwritten"),
            Self::BackupInTheWay => f.write_str("the backup would be lost in the merge; put it outside the home"),
            Self::NoBackup(defect) => write!(f, "the auth.json to back up {defect}"),
        }
    }
}

impl std::error::Error for Error {}

//! Failures, worded without paths or file contents: either could be a token.

use std::time::Duration;
use std::{fmt, io};

use super::Defect;
use super::archive::MAX_UNPACKED_GIB;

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
        }
    }
}

impl std::error::Error for Error {}

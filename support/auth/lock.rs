//! Exclusive `flock`s, taken with a bounded wait and released on drop.

use std::{
    fs::{File, TryLockError},
    io::{self, ErrorKind},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use nix::fcntl::OFlag;

use super::{Error, file, owner::Owner};

/// As long as Codex itself waits for this lock.
pub(super) const DEFAULT_WAIT: Duration = Duration::from_secs(5);
pub(super) const SUFFIX: &str = ".lock";
const POLL_INTERVAL: Duration = Duration::from_millis(5);

#[must_use = "the lock is released on drop"]
pub(super) struct Lock(File);

impl Lock {
    /// The lock under which Codex saves `target`.
    ///
    /// Its file is never deleted: a waiter and a newcomer would then lock different files.
    pub fn beside(target: &Path, wait: Duration) -> Result<Self, Error> {
        let file = open_or_create(target).map_err(Error::io("open the lock file"))?;
        Self::acquire(file, wait)
    }

    pub fn directory(path: &Path, wait: Duration) -> Result<Self, Error> {
        let directory = file::open_at_once(path).map_err(Error::io("open the home"))?;
        Self::acquire(directory, wait)
    }

    fn acquire(file: File, wait: Duration) -> Result<Self, Error> {
        let start = Instant::now();
        // flock has no timeout of its own.
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(cause)) => return Err(Error::io("take the lock")(cause)),
                Err(TryLockError::WouldBlock) if start.elapsed() >= wait => {
                    return Err(Error::LockBusy(wait));
                }
                Err(TryLockError::WouldBlock) => thread::sleep(POLL_INTERVAL),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child forked by another thread shares the descriptor.
        let _ = self.0.unlock();
    }
}

pub(super) fn path_beside(target: &Path) -> PathBuf {
    target.with_file_name(file::name_with_suffix(target, SUFFIX))
}

fn open_or_create(target: &Path) -> io::Result<File> {
    let path = path_beside(target);
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .mode(file::PRIVATE_MODE)
        .custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOFOLLOW).bits());
    match options.clone().create_new(true).open(&path) {
        Ok(created) => Owner::of(target)?.take_file(&created).map(|()| created),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(&path),
        Err(error) => Err(error),
    }
}

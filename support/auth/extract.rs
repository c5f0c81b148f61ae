//! Replacing a sandbox's home with the host's archive.
//!
//! The home is refilled in place, not swapped: it may be a mount point or a working directory, and
//! this way there is no moment at which the winning login is missing.

use std::fs::{self, DirBuilder};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::lock::{self, Lock};
use super::login::{Defect, Login};
use super::owner::Owner;
use super::{Decision, Error, archive, file, rule};

const LOGIN_NAME: &str = "auth.json";
const STAGING_NAME: &str = ".codex-auth-merge-staging";

/// Replaces everything in `home` with the plain or gzipped tar file `archive`.
///
/// The returned decision has the sandbox's `auth.json` as source and the archive's as destination.
/// If it [replaces](Decision::replaces), the sandbox's login was kept. Otherwise the home has the
/// archive's, or none if the archive has none.
///
/// # Errors
///
/// A refused archive leaves the home as it was. A disk failure after the archive was accepted can
/// leave the other files part replaced, but never `auth.json`.
pub fn extract(home: impl AsRef<Path>, archive: impl AsRef<Path>) -> Result<Decision, Error> {
    let stream = archive::open(archive.as_ref())?;
    let home = file::follow_links(home.as_ref()).map_err(Error::io("resolve the home"))?;
    let created: Vec<_> = home.ancestors().take_while(|dir| !dir.exists()).collect();
    let result = open_home(&home).and_then(|home| restore(&home, stream));
    if result.is_err() {
        for directory in created {
            let _ = fs::remove_dir(directory);
        }
    }
    result
}

fn open_home(path: &Path) -> Result<PathBuf, Error> {
    let home = match create_private_directory(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Err(io::ErrorKind::NotADirectory.into()),
        created => created.and_then(|()| path.canonicalize()),
    }
    .map_err(Error::io("open the home"))?;
    // This is what "$UNSET/" expands to.
    if home.parent().is_none() {
        return Err(Error::HomeIsRoot);
    }
    Ok(home)
}

fn restore(home: &Path, stream: impl Read) -> Result<Decision, Error> {
    // Unpacking is too slow to do under Codex's lock, so restores exclude each other with this one.
    let _only_restore = Lock::directory(home, lock::DEFAULT_WAIT)?;
    let staging = Staging::fresh_in(home).map_err(Error::io("write in the home"))?;
    archive::unpack(stream, &staging.0)?;
    Owner::of(home)
        .and_then(|owner| owner.take_tree(&staging.0))
        .map_err(Error::io("give the files to the home's owner"))?;
    let login_path = home.join(LOGIN_NAME);
    let decision = settle_login(&login_path, archived_login(&staging.0)?)?;
    let spared = [lock::path_beside(&login_path), login_path, staging.0.clone()];
    refill(home, &staging.0, &spared).map_err(Error::io("replace the home's other files"))?;
    Ok(decision)
}

fn archived_login(staging: &Path) -> Result<Option<Vec<u8>>, Error> {
    let path = staging.join(LOGIN_NAME);
    if path.is_symlink() && !path.canonicalize().is_ok_and(|to| to.starts_with(staging)) {
        return Err(Error::EscapingEntry);
    }
    match file::read(&path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(Defect::Missing) => Ok(None),
        Err(defect) => Err(Error::ArchivedLogin(defect)),
    }
}

fn settle_login(path: &Path, host: Option<Vec<u8>>) -> Result<Decision, Error> {
    let _lock = Lock::beside(path, lock::DEFAULT_WAIT)?;
    let sandbox = file::read(path);
    let host = host.ok_or(Defect::Missing);
    let decision = rule::judge(&Login::classify(&sandbox), &Login::classify(&host));
    let unwritable = Error::io("write auth.json");
    if sandbox == Err(Defect::NotAFile) {
        // A rename cannot replace a directory.
        remove(path).map_err(&unwritable)?;
    }
    match if decision.replaces() { sandbox } else { host } {
        Ok(bytes) => file::install(&bytes, path),
        Err(_) => remove(path),
    }
    .map_err(&unwritable)?;
    Ok(decision)
}

fn refill(home: &Path, staging: &Path, spared: &[PathBuf]) -> io::Result<()> {
    for old in children(home)? {
        if !spared.contains(&old) {
            remove(&old)?;
        }
    }
    for staged in children(staging)? {
        let new = home.join(staged.file_name().unwrap_or_default());
        if !spared.contains(&new) {
            fs::rename(staged, new)?;
        }
    }
    Ok(())
}

/// Where the archive is unpacked and checked. Removed on drop, or by the next run after a kill.
struct Staging(PathBuf);

impl Staging {
    fn fresh_in(home: &Path) -> io::Result<Self> {
        let path = home.join(STAGING_NAME);
        remove(&path)?;
        create_private_directory(&path)?;
        Ok(Self(path))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = remove(&self.0);
    }
}

fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn children(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?;
    entries.map(|entry| Ok(entry?.path())).collect()
}

/// Removes whatever is at `path`, read-only directories included. Links are not followed.
fn remove(path: &Path) -> io::Result<()> {
    if !is_real_directory(path) {
        return file::ignore_missing(fs::remove_file(path));
    }
    unlock_tree(path)?;
    fs::remove_dir_all(path)
}

fn unlock_tree(directory: &Path) -> io::Result<()> {
    archive::unlock_directory(directory)?;
    children(directory)?.iter().filter(|child| is_real_directory(child)).try_for_each(|child| unlock_tree(child))
}

fn is_real_directory(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

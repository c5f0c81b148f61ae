//! Replacing a sandbox's home with the host's archive.
//!
//! The home is refilled in place, not swapped: it may be a mount point or a working directory, and
//! this way there is no moment at which the winning login is missing.

use std::{
    fs::{self, DirBuilder},
    io::{self, Read},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::{
    Decision, Error, Merge, Precautions, archive,
    file::{self, Contents},
    layout::{self, LOGIN_NAME, STAGING_NAME},
    lock::{self, Lock},
    login::{Defect, Login},
    owner::Owner,
    rule, stream,
};

/// Replaces everything in `home` with the plain or gzipped tar file `archive`, which may be a pipe.
///
/// The returned decision has the sandbox's `auth.json` as source and the archive's as destination.
/// If it [replaces](Decision::replaces), the sandbox's login was kept. Otherwise the home has the
/// archive's, or none if the archive has none.
///
/// # Errors
///
/// A refused archive, or a directory that is plainly not a Codex home, leaves everything as it was. A disk
/// failure after the archive was accepted can leave the other files part replaced, but never `auth.json`.
pub fn extract(home: impl AsRef<Path>, archive: impl AsRef<Path>) -> Result<Decision, Error> {
    extract_with(home, archive, &Precautions::default()).map(|merge| merge.decision)
}

/// [`extract`], with a dry run or a backup of the home's `auth.json`.
///
/// # Errors
///
/// Those of [`extract`], and a backup that cannot be made. The home is then as it was.
pub fn extract_with(
    home: impl AsRef<Path>,
    archive: impl AsRef<Path>,
    precautions: &Precautions,
) -> Result<Merge, Error> {
    let stream = stream::open(archive.as_ref(), &precautions.stop)?;
    let home = file::follow_links(home.as_ref()).map_err(Error::io("resolve the home"))?;
    if precautions.dry_run {
        return rehearse(&home, archive.as_ref(), stream, precautions);
    }
    let created: Vec<_> = home.ancestors().take_while(|dir| !dir.exists()).collect();
    let result = restore(&home, archive.as_ref(), stream, precautions);
    if result.is_err() {
        for directory in created {
            let _ = fs::remove_dir(directory);
        }
    }
    result
}

fn restore(home: &Path, archive: &Path, stream: impl Read, precautions: &Precautions) -> Result<Merge, Error> {
    if !home.exists() {
        create_private_directory(home).map_err(Error::io("open the home"))?;
    }
    // Unpacking is too slow to do under Codex's lock, so restores exclude each other with this one.
    let _only_restore = Lock::directory(home, lock::DEFAULT_WAIT)?;
    let home = &vet_home(home, archive, precautions)?;
    let staging = Staging::fresh_in(home).map_err(Error::io("write in the home"))?;
    let host = unpack_home(stream, &staging.0)?;
    Owner::of(home)
        .and_then(|owner| owner.take_tree(&staging.0))
        .map_err(Error::io("give the files to the home's owner"))?;
    let login_path = home.join(LOGIN_NAME);
    // A backup that is bound to fail should leave no lock file behind.
    choose_and_back_up(&file::read(&login_path), &host, &precautions.clone().dry_run(true))?;
    let merge = settle_login(&login_path, host, precautions)?;
    let spared = [lock::path_beside(&login_path), login_path, staging.0.clone()];
    refill(home, &staging.0, &spared).map_err(Error::io("replace the home's other files"))?;
    Ok(merge)
}

/// Makes the checks of [`restore`], but unpacks in a temporary directory.
fn rehearse(home: &Path, archive: &Path, stream: impl Read, precautions: &Precautions) -> Result<Merge, Error> {
    if home.try_exists().map_err(Error::io("open the home"))? {
        vet_home(home, archive, precautions)?;
    }
    let unwritable = Error::io("make a temporary directory");
    let scratch = tempfile::tempdir().map_err(&unwritable)?;
    let staging = scratch.path().canonicalize().and_then(|path| Staging::fresh_in(&path)).map_err(&unwritable)?;
    let host = unpack_home(stream, &staging.0)?;
    choose_and_back_up(&file::read(&home.join(LOGIN_NAME)), &host, precautions)
}

/// The real path of a directory that is safe to replace.
fn vet_home(path: &Path, archive: &Path, precautions: &Precautions) -> Result<PathBuf, Error> {
    let unreadable = Error::io("open the home");
    let home = path.canonicalize().map_err(&unreadable)?;
    if !home.is_dir() {
        return Err(unreadable(io::ErrorKind::NotADirectory.into()));
    }
    // This is what "$UNSET/" expands to.
    if home.parent().is_none() {
        return Err(Error::HomeIsRoot);
    }
    if !layout::may_be_replaced(&home, &archive.canonicalize().unwrap_or_default()).map_err(&unreadable)? {
        return Err(Error::NotAHome);
    }
    precautions.keep_backup_out_of(&[&home])?;
    Ok(home)
}

/// Unpacks and checks the archive, and returns its login.
fn unpack_home(stream: impl Read, staging: &Path) -> Result<Contents, Error> {
    archive::unpack(stream, staging)?;
    if layout::is_wrapped(staging).map_err(Error::io("read the unpacked archive"))? {
        return Err(Error::WrappedArchive);
    }
    let path = staging.join(LOGIN_NAME);
    if path.is_symlink() && !path.canonicalize().is_ok_and(|to| to.starts_with(staging)) {
        return Err(Error::EscapingEntry);
    }
    match file::read(&path) {
        Err(defect) if defect != Defect::Missing => Err(Error::ArchivedLogin(defect)),
        contents => Ok(contents),
    }
}

/// Picks the login, and backs up the sandbox's if it loses.
fn choose_and_back_up(sandbox: &Contents, host: &Contents, precautions: &Precautions) -> Result<Merge, Error> {
    let decision = rule::judge(&Login::classify(sandbox), &Login::classify(host));
    if !decision.replaces() {
        precautions.back_up(sandbox)?;
    }
    Ok(Merge::new(decision, sandbox, host))
}

fn settle_login(path: &Path, host: Contents, precautions: &Precautions) -> Result<Merge, Error> {
    let _lock = Lock::beside(path, lock::DEFAULT_WAIT)?;
    let sandbox = file::read(path);
    let merge = choose_and_back_up(&sandbox, &host, precautions)?;
    let unwritable = Error::io("write auth.json");
    if sandbox == Err(Defect::NotAFile) {
        // A rename cannot replace a directory.
        remove(path).map_err(&unwritable)?;
    }
    match if merge.decision.replaces() { sandbox } else { host } {
        Ok(bytes) => file::install(&bytes, path),
        Err(_) => remove(path),
    }
    .map_err(&unwritable)?;
    Ok(merge)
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

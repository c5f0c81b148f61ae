//! Reading an `auth.json` without hanging, and writing one without tearing it.

use std::{
    ffi::OsString,
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
};

use nix::{errno::Errno, fcntl::OFlag};

use super::{Defect, owner::Owner};

pub(super) const MAX_LOGIN_MIB: u64 = 1;
pub(super) const PRIVATE_MODE: u32 = 0o600;
pub(super) const TEMPORARY_SUFFIX: &str = ".merge-tmp";
const MAX_LINK_HOPS: usize = 40;

/// The bytes of a small file, or why there are none.
pub(super) type Contents = Result<Vec<u8>, Defect>;

/// Opens for reading without waiting for a FIFO's writer.
pub(super) fn open_at_once(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags((OFlag::O_NONBLOCK | OFlag::O_NOCTTY).bits()).open(path)
}

pub(super) fn read(path: &Path) -> Contents {
    let defect = |error: io::Error| match error.kind() {
        ErrorKind::NotFound => Defect::Missing,
        _ => Defect::Unreadable,
    };
    let file = open_at_once(path).map_err(defect)?;
    if !file.metadata().map_err(defect)?.is_file() {
        return Err(Defect::NotAFile);
    }
    let limit = MAX_LOGIN_MIB << 20;
    let mut bytes = Vec::new();
    let length = file.take(limit + 1).read_to_end(&mut bytes);
    if length.map_err(defect)? as u64 > limit {
        return Err(Defect::TooLarge);
    }
    Ok(bytes)
}

/// The absolute path at the end of a chain of links. Unlike with `canonicalize`, it need not exist.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MAX_LINK_HOPS {
        // A trailing slash would hide that the last part is a link.
        let bare = path.components().as_path();
        if !bare.is_symlink() {
            return Ok(path);
        }
        path = directory_of(bare).join(fs::read_link(bare)?);
    }
    Err(Errno::ELOOP.into())
}

pub(super) fn directory_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub(super) fn name_with_suffix(path: &Path, suffix: &str) -> OsString {
    let mut name = path.file_name().unwrap_or_default().to_owned();
    name.push(suffix);
    name
}

/// Replaces `target` in one step. The caller holds its lock.
pub(super) fn install(bytes: &[u8], target: &Path) -> io::Result<()> {
    let directory = directory_of(target);
    // The lock makes a fixed name safe, and lets this run clear what a killed one left.
    let name = name_with_suffix(target, TEMPORARY_SUFFIX);
    ignore_missing(fs::remove_file(directory.join(&name)))?;
    let mut temporary = tempfile::Builder::new().prefix(&name).rand_bytes(0).tempfile_in(directory)?;
    Owner::of(target)?.take_file(temporary.as_file())?;
    fill_privately(temporary.as_file_mut(), bytes)?;
    temporary.persist(target)?;
    sync_directory(directory);
    Ok(())
}

/// Creates `path` in one step, and fails if anything has that name.
pub(super) fn create(bytes: &[u8], path: &Path) -> io::Result<()> {
    let mut temporary = tempfile::NamedTempFile::new_in(directory_of(path))?;
    fill_privately(temporary.as_file_mut(), bytes)?;
    temporary.persist_noclobber(path)?;
    sync_directory(directory_of(path));
    Ok(())
}

fn fill_privately(file: &mut File, bytes: &[u8]) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(PRIVATE_MODE))?;
    file.write_all(bytes)?;
    file.sync_all()
}

/// The file is in place by now, so a failure here must not be reported as "nothing changed".
fn sync_directory(directory: &Path) {
    let _ = File::open(directory).and_then(|directory| directory.sync_all());
}

pub(super) fn ignore_missing(result: io::Result<()>) -> io::Result<()> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

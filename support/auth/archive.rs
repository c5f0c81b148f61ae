//! Unpacking a tar file whole and within bounds, or not at all.

use std::{
    fs::{self, Permissions},
    io::{self, BufReader, ErrorKind, Read},
    os::unix::fs::PermissionsExt,
    path::{Component, Path},
};

use tar::{Archive, Entry, EntryType};

use super::Error;

pub(super) const MAX_UNPACKED_GIB: u64 = 16;
const MAX_UNPACKED_BYTES: u64 = MAX_UNPACKED_GIB << 30;
const BLOCK_BYTES: usize = 512;

/// Fills the empty directory `root`. After an error, what it holds is to be thrown away.
pub(super) fn unpack(stream: impl Read, root: &Path) -> Result<(), Error> {
    let mut archive = Archive::new(stream.take(MAX_UNPACKED_BYTES));
    let mut unpacked_bytes = 0_u64;
    for entry in archive.entries().map_err(diagnose)? {
        let mut entry = entry.map_err(diagnose)?;
        unpacked_bytes = unpacked_bytes.saturating_add(entry.size());
        if unpacked_bytes > MAX_UNPACKED_BYTES {
            return Err(Error::OversizedArchive);
        }
        unpack_entry(&mut entry, root)?;
    }
    if fs::read_dir(root).map_err(diagnose)?.next().is_none() {
        return Err(Error::EmptyArchive);
    }
    expect_end_marker(archive.into_inner())
}

fn unpack_entry(entry: &mut Entry<impl Read>, root: &Path) -> Result<(), Error> {
    match entry.header().entry_type() {
        EntryType::XGlobalHeader => return Ok(()),
        EntryType::Link => {
            let linked = entry.link_name().map_err(diagnose)?;
            expect_inside(root, &linked.ok_or(Error::BrokenArchive)?)?;
        }
        EntryType::Regular
        | EntryType::Continuous
        | EntryType::GNUSparse
        | EntryType::Directory
        | EntryType::Symlink => {}
        _ => return Err(Error::SpecialEntry),
    }
    if is_pax_sparse(entry).map_err(diagnose)? {
        return Err(Error::PaxSparseEntry);
    }
    let name = entry.path().map_err(diagnose)?.into_owned();
    expect_inside(root, &name)?;
    entry.unpack_in(root).map_err(diagnose)?;
    let unpacked = root.join(name);
    unlock_directory(unpacked.components().as_path()).map_err(diagnose)
}

/// The `tar` crate would unpack such a file under the wrong name, with its hole map as contents.
fn is_pax_sparse(entry: &mut Entry<impl Read>) -> io::Result<bool> {
    let mut records = entry.pax_extensions()?.into_iter().flatten().flatten();
    Ok(records.any(|record| record.key_bytes().starts_with(b"GNU.sparse.")))
}

/// The `tar` crate would quietly strip a leading `/` and skip a name with `..`.
fn expect_inside(root: &Path, name: &Path) -> Result<(), Error> {
    let mut reached = root.to_owned();
    for part in name.components() {
        match part {
            Component::CurDir => {}
            Component::Normal(part) if !reached.is_symlink() => reached.push(part),
            _ => return Err(Error::EscapingEntry),
        }
    }
    Ok(())
}

/// Gives a directory's owner full access, without which it could be neither filled nor emptied.
pub(super) fn unlock_directory(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let mode = metadata.permissions().mode();
    if metadata.is_dir() && mode & 0o700 != 0o700 {
        fs::set_permissions(path, Permissions::from_mode(mode | 0o700))?;
    }
    Ok(())
}

/// A tar ends with two zero blocks, but the `tar` crate stops at the first, or at a cut between
/// entries. Reading on to the end also makes gzip verify its checksum.
fn expect_end_marker(rest: impl Read) -> Result<(), Error> {
    let mut zeros = 0;
    for byte in BufReader::new(rest).bytes() {
        if byte.map_err(diagnose)? != 0 {
            return Err(Error::BrokenArchive);
        }
        zeros += 1;
    }
    if zeros < BLOCK_BYTES {
        return Err(Error::BrokenArchive);
    }
    Ok(())
}

/// Tells a fault of the disk from a fault of the archive.
fn diagnose(error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::StorageFull
        | ErrorKind::QuotaExceeded
        | ErrorKind::FileTooLarge
        | ErrorKind::PermissionDenied
        | ErrorKind::ReadOnlyFilesystem => Error::io("unpack the archive")(error),
        _ => Error::BrokenArchive,
    }
}

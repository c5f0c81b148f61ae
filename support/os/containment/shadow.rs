//! Folders that show what the user has in them, and whose changes go no further than memory.

use std::{
    collections::BTreeSet,
    ffi::CString,
    fs::{self, DirEntry, File},
    io,
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, chown, symlink},
    },
    path::{Path, PathBuf},
};

use rustix::mount::{self, MountFlags};

use super::mounts;

/// Holds the overlays' upper layers while they are set up. Any folder that nothing needs meanwhile would do.
const SCRATCH: &str = "/proc/sys";

/// Makes each of `folders` writable, for this mount namespace alone.
pub(super) fn discard_writes(folders: impl Iterator<Item = PathBuf>) -> io::Result<()> {
    let folders: BTreeSet<_> = folders.filter_map(|folder| folder.canonicalize().ok()).collect();
    let mut overlays = Overlays { mount_points: mount_points()?, count: 0 };
    mount::mount("tmpfs", SCRATCH, "tmpfs", MountFlags::empty(), None)?;
    // A system account can have / for its home.
    let folders: Vec<_> = folders.into_iter().filter(|folder| folder.parent().is_some()).collect();
    let is_outermost = |folder: &&PathBuf| !folders.iter().any(|other| other != *folder && folder.starts_with(other));
    for folder in folders.iter().filter(is_outermost) {
        if overlays.cover(folder).is_err() {
            for inner in rebuild_in_memory(folder)? {
                // Failing that, it stays read-only.
                overlays.cover(&inner).ok();
            }
        }
    }
    mounts::detach(SCRATCH.as_ref());
    Ok(())
}

struct Overlays {
    mount_points: Vec<PathBuf>,
    count: usize,
}

impl Overlays {
    fn cover(&mut self, folder: &Path) -> io::Result<()> {
        // An overlay would hide them, and the kernel lets only root do that.
        if self.mount_points.iter().any(|point| point != folder && point.starts_with(folder)) {
            return Err(io::Error::other("it has mounts below it"));
        }
        self.count += 1;
        let [upper, work] = ["upper", "work"].map(|name| format!("{SCRATCH}/{name}-{}", self.count));
        [&upper, &work].into_iter().try_for_each(fs::create_dir)?;
        let lower = File::open(folder)?;
        imitate(upper.as_ref(), &lower.metadata()?)?;
        // By its descriptor, a path needs no escapes for its commas and colons.
        let layers = format!("lowerdir={},upperdir={upper},workdir={work}", path_of(&lower).display());
        let overlay = |options: String| {
            Ok(mount::mount("overlay", folder, "overlay", MountFlags::empty(), &*CString::new(options)?)?)
        };
        // Without `userxattr`, a plain user cannot replace a folder of the lower layer.
        overlay(format!("{layers},userxattr")).or_else(|_: io::Error| overlay(layers))
    }
}

/// Covers `folder` with a tmpfs in which new files can be made, and which shows the old ones as they were.
/// Gives the folders among those.
pub(super) fn rebuild_in_memory(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let original = File::open(folder)?;
    mount::mount("tmpfs", folder, "tmpfs", MountFlags::empty(), None)?;
    imitate(folder, &original.metadata()?)?;
    let mut folders = Vec::new();
    for entry in fs::read_dir(path_of(&original))?.flatten() {
        let place = folder.join(entry.file_name());
        // Other programs remove their temporary files at any time.
        if show(&entry, &place).is_ok() && entry.file_type()?.is_dir() {
            folders.push(place);
        }
    }
    Ok(folders)
}

fn show(entry: &DirEntry, place: &Path) -> io::Result<()> {
    match entry.file_type()? {
        kind if kind.is_symlink() => return symlink(entry.path().read_link()?, place),
        kind if kind.is_dir() => fs::create_dir(place)?,
        _ => drop(File::create(place)?),
    }
    Ok(mount::mount_bind_recursive(entry.path(), place)?)
}

fn imitate(folder: &Path, original: &fs::Metadata) -> io::Result<()> {
    // Only root can give a folder away.
    chown(folder, Some(original.uid()), Some(original.gid())).ok();
    fs::set_permissions(folder, original.permissions())
}

/// A path that leads to `file` even once a mount has covered it.
fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = String::from_utf8_lossy(&fs::read("/proc/self/mountinfo")?).into_owned();
    Ok(table.lines().filter_map(|line| Some(line.split(' ').nth(4)?.replace(r"\040", " ").into())).collect())
}

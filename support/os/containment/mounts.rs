//! The run's view of the files: all that the user can read, and little that can be written.

use std::{
    collections::BTreeSet,
    fs, io,
    os::{fd::OwnedFd, unix::fs::FileTypeExt},
    path::{Path, PathBuf},
};

use nix::{
    NixPath,
    errno::Errno,
    libc,
    unistd::{AccessFlags, access, geteuid},
};
use rustix::{
    fs::CWD,
    mount::{self, MountAttrFlags as Attribute, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags},
};

use super::{NAME_SERVICES, Policy, shadow};
use crate::domain::access::MANAGED_FOLDER;

/// Programs write fixed paths in these, whatever `TMPDIR` says.
const TEMPORARY_FOLDERS: [&str; 2] = ["/tmp", "/var/tmp"];
const SHARED_MEMORY: &str = "/dev/shm";
/// Root changes the running kernel through these.
const KERNEL_SETTINGS: [&str; 2] = ["/proc/sys", "/proc/sysrq-trigger"];

/// Needs a mount namespace of its own. `sockets` are the host's.
pub(super) fn arrange(policy: &Policy, sockets: &BTreeSet<PathBuf>) -> io::Result<()> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
    // In this order, a folder comes before those inside it.
    let writable: BTreeSet<_> = policy.writable().collect();
    if !writable.contains(&PathBuf::from("/")) {
        let copies = writable.iter().map(|folder| copy_of(folder)).collect::<io::Result<Vec<_>>>()?;
        change("/".as_ref(), libc::AT_RECURSIVE, Attribute::MOUNT_ATTR_RDONLY, Attribute::empty())?;
        // Codex's own sandbox writes its id maps there.
        change("/proc".as_ref(), 0, Attribute::empty(), Attribute::MOUNT_ATTR_RDONLY)?;
        let shadowed = TEMPORARY_FOLDERS.map(PathBuf::from).into_iter().chain(policy.access.shadowed.clone());
        shadow::discard_writes(shadowed)?;
        // Older C libraries take nothing but a tmpfs for it.
        if let Ok(folder) = fs::canonicalize(SHARED_MEMORY) {
            shadow::rebuild_in_memory(&folder)?;
        }
        close_sockets(sockets)?;
        close_disks_and_kernel()?;
        copies.iter().zip(writable).try_for_each(|(copy, folder)| attach(copy, folder))?;
    }
    policy.managed.as_deref().map_or(Ok(()), replace_managed_config)
}

/// The Unix sockets on which the host's services listen.
pub(super) fn listening_sockets() -> BTreeSet<PathBuf> {
    let table = fs::read_to_string("/proc/net/unix").unwrap_or_default();
    let listed = table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..])));
    // A socket that is mounted into a container, as Docker's often is, belongs to another network's table.
    let in_run = fs::read_dir("/run").into_iter().flatten().flatten();
    let mounted = in_run.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir())).map(|entry| entry.path());
    listed.chain(mounted).collect()
}

/// A read-only mount does not stop a connection, and Docker, systemd or an agent would act for the hook.
fn close_sockets(sockets: &BTreeSet<PathBuf>) -> io::Result<()> {
    for socket in sockets.iter().filter_map(|socket| socket.canonicalize().ok()) {
        let is_needed = NAME_SERVICES.iter().any(|folder| socket.starts_with(folder));
        if !is_needed && socket.metadata().is_ok_and(|file| file.file_type().is_socket()) {
            // The service may have ended just now.
            mount::mount_bind("/dev/null", &socket)
                .or_else(|cause| if socket.exists() { Err(cause) } else { Ok(()) })?;
        }
    }
    Ok(())
}

/// A read-only mount does not stop a write to a device either.
fn close_disks_and_kernel() -> io::Result<()> {
    let devices = fs::read_dir("/dev")?.flatten();
    let disks = devices.filter(|it| it.file_type().is_ok_and(|kind| kind.is_block_device())).map(|it| it.path());
    for disk in disks.filter(|disk| access(disk, AccessFlags::W_OK).is_ok()) {
        restrict(&disk, &disk, Attribute::MOUNT_ATTR_NODEV)?;
    }
    for setting in KERNEL_SETTINGS.map(Path::new).into_iter().filter(|it| geteuid().is_root() && it.exists()) {
        restrict(setting, setting, Attribute::MOUNT_ATTR_RDONLY)?;
    }
    Ok(())
}

fn replace_managed_config(own: &Path) -> io::Result<()> {
    let place = Path::new(MANAGED_FOLDER);
    if !place.exists() {
        let etc = Path::new("/etc");
        shadow::rebuild_in_memory(etc)?;
        fs::create_dir(place)?;
        change(etc, 0, Attribute::MOUNT_ATTR_RDONLY, Attribute::empty())?;
    }
    restrict(own, place, Attribute::MOUNT_ATTR_RDONLY)
}

/// Shows `original` at `place`, with one more restriction.
fn restrict(original: &Path, place: &Path, attribute: Attribute) -> io::Result<()> {
    mount::mount_bind_recursive(original, place)?;
    change(place, 0, attribute, Attribute::empty())
}

/// The mounts at and below `path`, as they are now. Later changes to the originals do not reach it.
fn copy_of(path: &Path) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::AT_RECURSIVE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    Ok(mount::open_tree(CWD, path, flags)?)
}

fn attach(copy: &OwnedFd, place: &Path) -> io::Result<()> {
    Ok(mount::move_mount(copy, "", CWD, place, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

/// Takes away the topmost mount at `place`, if there is one.
pub(super) fn detach(place: &Path) {
    mount::unmount(place, UnmountFlags::DETACH).ok();
}

/// `mount_setattr`, which neither nix nor rustix has.
fn change(mount: &Path, flags: libc::c_int, set: Attribute, clear: Attribute) -> io::Result<()> {
    let attributes: [u64; 4] = [set.bits().into(), clear.bits().into(), 0, 0];
    let changed = mount.with_nix_path(|path| {
        // SAFETY: a `mount_attr` is four 64-bit words. It and the path outlive the call, which only reads them.
        unsafe {
            let size = size_of_val(&attributes);
            libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const attributes, size)
        }
    })?;
    Errno::result(changed)?;
    Ok(())
}

//! Looking at what a contained run sees.

use std::{fs::File, io, os::unix::fs::OpenOptionsExt, path::Path};

use nix::libc;

/// Opens `file` as the run would, whose `/` is at `view`. A pipe does not block.
pub(crate) fn open(view: &Path, file: &Path) -> io::Result<File> {
    #[cfg(target_os = "linux")]
    if view != Path::new("/") {
        return open_below(view, file, rustix::fs::OFlags::RDONLY | rustix::fs::OFlags::NONBLOCK);
    }
    File::options().read(true).custom_flags(libc::O_NONBLOCK).open(file)
}

/// Whether the run has `file`, be it a link that leads nowhere.
pub(crate) fn exists(view: &Path, file: &Path) -> bool {
    #[cfg(target_os = "linux")]
    if view != Path::new("/") {
        return open_below(view, file, rustix::fs::OFlags::PATH | rustix::fs::OFlags::NOFOLLOW).is_ok();
    }
    file.symlink_metadata().is_ok()
}

/// A plain path would follow an absolute link out of the view.
#[cfg(target_os = "linux")]
fn open_below(view: &Path, file: &Path, flags: rustix::fs::OFlags) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};

    let root = File::open(view)?;
    loop {
        match openat2(&root, file, flags | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::IN_ROOT) {
            // A mount or a rename anywhere on the machine came between two steps of the lookup.
            Err(rustix::io::Errno::AGAIN) => {}
            opened => return Ok(opened?.into()),
        }
    }
}

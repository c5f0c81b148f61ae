//! A pseudo-terminal: the side that a program runs on, and the side that stands for its screen and keyboard.

use std::{
    fs::File,
    io::{self, Read, Write},
};

use nix::pty::{PtyMaster, Winsize};
use tokio::io::{Interest, unix::AsyncFd};

/// Our side. Dropping it hangs up.
pub(crate) struct Pty(AsyncFd<PtyMaster>);

impl Pty {
    /// Also gives the program's side.
    pub fn open(rows: u16, columns: u16) -> io::Result<(Self, File)> {
        let (ours, theirs) = open_pair(&Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 })?;
        // SAFETY: a `PtyMaster` owns its descriptor, and keeps it until it is dropped.
        Ok((Self(unsafe { AsyncFd::register(ours) }?), theirs))
    }

    /// Reads what the program printed. Gives 0 once no process holds the other side.
    pub async fn read(&self, buffer: &mut [u8]) -> usize {
        // Linux tells of that with an error.
        self.0.async_io(Interest::READABLE, |mut pty| pty.read(buffer)).await.unwrap_or(0)
    }

    /// Types as much of `keys` as there is room for.
    pub async fn write(&self, keys: &[u8]) -> io::Result<usize> {
        self.0.async_io(Interest::WRITABLE, |mut pty| pty.write(keys)).await
    }
}

/// Not `openpty`: its descriptors would leak into a process that another thread starts.
#[cfg(target_os = "linux")]
fn open_pair(size: &Winsize) -> io::Result<(PtyMaster, File)> {
    use std::os::{fd::AsRawFd, unix::fs::OpenOptionsExt};

    use nix::{fcntl::OFlag, libc, pty};

    nix::ioctl_write_ptr_bad!(set_size, libc::TIOCSWINSZ, Winsize);
    let ours = pty::posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK)?;
    pty::grantpt(&ours)?;
    pty::unlockpt(&ours)?;
    let theirs = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(pty::ptsname_r(&ours)?)?;
    // SAFETY: the descriptor is open, and the call only reads `size`.
    unsafe { set_size(theirs.as_raw_fd(), size) }?;
    Ok((ours, theirs))
}

#[cfg(not(target_os = "linux"))]
fn open_pair(_: &Winsize) -> io::Result<(PtyMaster, File)> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "the terminal is driven on Linux only"))
}

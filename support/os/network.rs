//! A network of loopback alone, for the keeper and all that it starts.

use std::{io, net::TcpListener};

/// Moves this process into a new network namespace, and binds a port there for the mock model.
#[cfg(target_os = "linux")]
pub(super) fn isolate() -> io::Result<TcpListener> {
    use std::{fs, net::UdpSocket, os::fd::AsRawFd};

    use nix::{
        libc,
        sched::{CloneFlags, unshare},
        unistd::{getegid, geteuid},
    };

    if unshare(CloneFlags::CLONE_NEWNET).is_err() {
        let (user, group) = (geteuid(), getegid());
        unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let request = libc::ifreq {
        ifr_name: name,
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as libc::c_short },
    };
    // SAFETY: SIOCSIFFLAGS reads one `ifreq`, which outlives the call.
    nix::errno::Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &raw const request) })?;
    TcpListener::bind("127.0.0.1:0")
}

#[cfg(not(target_os = "linux"))]
pub(super) fn isolate() -> io::Result<TcpListener> {
    Err(io::Error::other("only Linux has network namespaces"))
}

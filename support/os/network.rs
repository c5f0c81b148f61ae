//! A network of loopback alone, for the keeper and all that it starts.

use std::{io, net::TcpListener};

/// Moves this process into a new network namespace, and binds `port` there for the mock model.
#[cfg(target_os = "linux")]
pub(super) fn isolate(port: u16) -> io::Result<TcpListener> {
    use std::{fs, net::UdpSocket, os::fd::AsRawFd};

    use nix::{
        libc,
        sched::{CloneFlags, unshare},
        unistd::{getegid, geteuid},
    };

    let needs_user_namespace = unshare(CloneFlags::CLONE_NEWNET).is_err();
    if needs_user_namespace {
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
    if needs_user_namespace {
        drop_capabilities()?;
    }
    TcpListener::bind(("127.0.0.1", port))
}

/// A new user namespace grants every capability, and a hook could not open the program of a keeper that kept them.
#[cfg(target_os = "linux")]
fn drop_capabilities() -> nix::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, empty_sets) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: capset takes a header of two words and, in version 3, two sets of three. Both outlive the call.
    nix::errno::Errno::result(unsafe {
        nix::libc::syscall(nix::libc::SYS_capset, &raw mut header, &raw const empty_sets)
    })
    .map(drop)
}

#[cfg(not(target_os = "linux"))]
pub(super) fn isolate(_port: u16) -> io::Result<TcpListener> {
    Err(io::Error::other("only Linux has network namespaces"))
}

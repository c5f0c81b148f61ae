//! The first choice on Linux: a view of the files, a network and System V objects of the run's own.

use std::{
    fs, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddrV4, TcpListener, UdpSocket},
    os::fd::AsRawFd,
};

use nix::{
    errno::Errno,
    libc,
    sched::{CloneFlags, unshare},
    sys::socket::{SockaddrIn, SockaddrLike},
    unistd::{getegid, geteuid},
};

use super::{Policy, mounts};

pub(super) fn enter(policy: &Policy) -> io::Result<Vec<TcpListener>> {
    // A new network lists none of the host's sockets.
    let sockets = mounts::listening_sockets();
    let mut kinds = CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWIPC;
    kinds.set(CloneFlags::CLONE_NEWNET, !policy.access.network);
    if unshare(kinds).is_err() {
        let (user, group) = (geteuid(), getegid());
        unshare(kinds | CloneFlags::CLONE_NEWUSER)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    mounts::arrange(policy, &sockets)?;
    if policy.access.network {
        return Ok(Vec::new());
    }
    raise_loopback()?;
    let mut listeners: Vec<_> =
        policy.ports().map(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, port))).collect::<io::Result<_>>()?;
    // A kernel may have no IPv6.
    listeners.extend(policy.access.ports.iter().flat_map(|&port| TcpListener::bind((Ipv6Addr::LOCALHOST, port))));
    Ok(listeners)
}

fn raise_loopback() -> io::Result<()> {
    use libc::__c_anonymous_ifr_ifru as Setting;

    let socket = UdpSocket::bind("0.0.0.0:0")?;
    let set = |device: &[u8], request, setting| {
        let mut name = [0; libc::IFNAMSIZ];
        name.iter_mut().zip(device).for_each(|(letter, &byte)| *letter = byte as libc::c_char);
        let argument = libc::ifreq { ifr_name: name, ifr_ifru: setting };
        // SAFETY: both requests read one `ifreq`, which outlives the call.
        Errno::result(unsafe { libc::ioctl(socket.as_raw_fd(), request as _, &raw const argument) })
    };
    set(b"lo", libc::SIOCSIFFLAGS, Setting { ifru_flags: libc::IFF_UP as libc::c_short })?;
    // Under `AI_ADDRCONFIG`, glibc finds no `localhost` on a machine whose only address is 127.0.0.1.
    let second = SockaddrIn::from(SocketAddrV4::new(Ipv4Addr::new(127, 0, 0, 2), 0));
    // SAFETY: a `sockaddr_in` is as large as a `sockaddr`, and is how the kernel reads one of this family.
    set(b"lo:1", libc::SIOCSIFADDR, Setting { ifru_addr: unsafe { *second.as_ptr() } })?;
    Ok(())
}

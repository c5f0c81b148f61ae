//! Taking from root, and from the owner of a user namespace, what would let a run out.

use std::io;

use rustix::thread::{self, CapabilitySet, CapabilitySets};

/// What ordinary programs expect of root: to use every user's files, to become another user, and to serve a low port.
const ORDINARY: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::SETFCAP)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// For this thread, and all that it starts.
pub(super) fn drop_privileged() -> io::Result<()> {
    let kept = if nix::unistd::geteuid().is_root() { ORDINARY } else { CapabilitySet::empty() };
    let kept = kept & thread::capabilities(None)?.permitted;
    // Otherwise root would get them all back with the next program, and anyone through `sudo`.
    thread::set_no_new_privs(true)?;
    let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
    Ok(thread::set_capabilities(None, sets)?)
}

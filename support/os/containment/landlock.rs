//! The second choice on Linux. It needs no privilege, but it can only refuse, and older kernels refuse less.

use std::io;

use landlock::{
    ABI, Access, AccessFs, AccessNet, LandlockStatus, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

use super::{NAME_SERVICES, Policy};

/// The crate leaves out whatever the running kernel does not know.
const NEWEST: ABI = ABI::V10;
const DEVICES: [&str; 7] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm"];

/// Restricts this thread, and gives what is left open.
pub(super) fn restrict(policy: &Policy) -> io::Result<Vec<&'static str>> {
    match enforce(policy).map_err(io::Error::other)? {
        // The first version refuses every rename between folders, and Codex installs a plugin by one.
        LandlockStatus::Available { effective_abi, .. } if effective_abi >= ABI::V2 => {
            Ok(gaps(effective_abi, policy.access.network))
        }
        _ => Err(io::Error::other("it needs Linux 5.19 or later, with Landlock switched on")),
    }
}

fn enforce(policy: &Policy) -> Result<LandlockStatus, RulesetError> {
    let writes = AccessFs::from_write(NEWEST);
    let mut ruleset = Ruleset::default().handle_access(writes)?.scope(Scope::from_all(NEWEST))?;
    let mut ports = Vec::new();
    if !policy.access.network {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp)?;
        ports.extend(policy.ports().map(|port| Ok::<_, RulesetError>(NetPort::new(port, AccessNet::ConnectTcp))));
    }
    let rules = ruleset
        .create()?
        .add_rules(path_beneath_rules(policy.writable(), writes))?
        .add_rules(path_beneath_rules(DEVICES, writes))?
        .add_rules(path_beneath_rules(NAME_SERVICES, AccessFs::ResolveUnix))?
        .add_rules(ports)?;
    Ok(rules.restrict_self()?.landlock)
}

fn gaps(abi: ABI, has_network: bool) -> Vec<&'static str> {
    let mut gaps = vec!["files' modes and times", "/dev/shm"];
    if abi < ABI::V3 {
        gaps.push("truncating a file");
    }
    if abi < ABI::V6 {
        gaps.push("signals");
    }
    if abi < ABI::V9 {
        gaps.push("Unix sockets");
    }
    match abi {
        _ if has_network => {}
        _ if abi < ABI::V4 => gaps.push("the network"),
        _ if abi < ABI::V10 => gaps.extend(["UDP", "the run's ports on other hosts"]),
        _ => gaps.push("the run's ports on other hosts"),
    }
    gaps
}

/// Within namespaces, where the kernel can. A rule about files would keep Codex's own sandbox from mounting.
pub(super) fn keep_signals_inside() {
    Ruleset::default().scope(Scope::Signal).and_then(Ruleset::create).and_then(|rules| rules.restrict_self()).ok();
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(ABI::V2, false, "truncating a file, signals, Unix sockets, the network")]
    #[case(ABI::V4, false, "signals, Unix sockets, UDP, the run's ports on other hosts")]
    #[case(ABI::V6, true, "Unix sockets")]
    #[case(ABI::V10, false, "the run's ports on other hosts")]
    fn an_older_kernel_leaves_more_open(#[case] abi: ABI, #[case] has_network: bool, #[case] expected: &str) {
        assert_eq!(gaps(abi, has_network).join(", "), format!("files' modes and times, /dev/shm, {expected}"));
    }
}

//! Machines other than this one: with another user, a policy in /etc/codex, or fewer means to contain a run.

use std::{collections::BTreeMap, fs, io, os::unix::process::CommandExt};

use assert_cmd::Command;
use nix::{libc, unistd::geteuid};
use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use crate::desk::{Desk, binary};

/// Where the desk's folder `outside` shows. It is in no temporary folder, wherever the desk is.
pub const OUTSIDE: &str = "/mnt";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Machine {
    Root,
    PlainUser,
    /// Refuses namespaces, as Docker does.
    LandlockOnly,
    Bare,
}

impl Machine {
    /// `hooktrace` on such a machine, whose /etc/codex is the desk's `etc/codex`, if it has one.
    pub fn hooktrace(self, desk: &Desk, arguments: &[&str]) -> Command {
        fs::create_dir_all(desk.path("outside")).unwrap();
        let refused: &[i64] = match self {
            Self::Root | Self::PlainUser => &[],
            Self::LandlockOnly => &[libc::SYS_unshare],
            Self::Bare => &[libc::SYS_unshare, libc::SYS_landlock_create_ruleset],
        };
        let mut command = if refused.is_empty() { self.in_namespace(desk) } else { refusing(desk, refused) };
        command.args(arguments);
        Command::from_std(command)
    }

    /// The path under which a run finds the desk's folder `outside`.
    pub fn outside(self, desk: &Desk) -> String {
        match self {
            Self::Root | Self::PlainUser => OUTSIDE.into(),
            Self::LandlockOnly | Self::Bare => desk.path("outside").display().to_string(),
        }
    }

    fn in_namespace(self, desk: &Desk) -> std::process::Command {
        let mut script = format!("mount --bind outside {OUTSIDE}\n");
        if desk.path("etc/codex").exists() {
            // A plain user cannot lay an overlay on a folder that has mounts below it, as /etc often has.
            script += "mkdir -p real; mount --rbind /etc real; mount -t tmpfs tmpfs /etc\n\
                       cp -r etc/codex /etc; for it in real/*; do [ $it = real/codex ] || ln -s \"$PWD/$it\" /etc; done\n";
        }
        let user = if self == Self::PlainUser { "unshare --map-user=1000 --map-group=1000" } else { "" };
        let mut command = desk.process("unshare");
        command.arg(if geteuid().is_root() { "-m" } else { "-rm" });
        command.args(["sh", "-ec", &format!(r#"{script}exec {user} "$@""#), "sh"]).arg(binary());
        command
    }
}

fn refusing(desk: &Desk, calls: &[i64]) -> std::process::Command {
    let rules: BTreeMap<_, _> = calls.iter().map(|&call| (call, Vec::new())).collect();
    let (refusal, processor) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH.try_into().unwrap());
    let filter: BpfProgram =
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, processor).unwrap().try_into().unwrap();
    let mut command = desk.process(binary());
    // SAFETY: applying a filter makes two system calls, and allocates nothing.
    unsafe { command.pre_exec(move || seccompiler::apply_filter(&filter).map_err(|_| io::Error::last_os_error())) };
    command
}

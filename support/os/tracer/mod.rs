//! Following the system calls of a program and of all that it starts, by ptrace and a seccomp filter.
//!
//! The tracer is a process apart, with a session of its own. It must outlive every daemon that it follows, because a
//! filtered call fails once no tracer is left.

#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod follow;
#[cfg(target_os = "linux")]
mod start;

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use nix::errno::Errno;

#[cfg(target_os = "linux")]
pub(crate) use self::start::Tracer;

/// What `ps` calls a tracer.
pub(super) const NAME: &str = "hooktrace-trace";

/// The id of a process or a thread.
pub(crate) type Task = i32;

/// Whoever a tracer tells of what it sees.
pub(crate) trait Watcher {
    /// `first` is the task that the tracer was given.
    fn see(&mut self, first: Task, event: Event);

    /// Most calls only look at a file, and following one to its end doubles its cost.
    fn follows_looks_of(&self, task: Task) -> bool;
    /// A task stood still for so long while it was looked at.
    fn held(&mut self, time: Duration);
}

pub(crate) enum Event {
    Forked {
        parent: Task,
        child: Task,
    },
    /// `arguments` are as the kernel gave them, so those of a script start with its interpreter.
    Ran {
        task: Task,
        program: PathBuf,
        arguments: Vec<String>,
        cwd: PathBuf,
    },
    File {
        task: Task,
        path: PathBuf,
        usage: Usage,
        /// Of a file that is to be written, if it is there already.
        size_before: Option<u64>,
        error: Option<Errno>,
    },
    Connected {
        address: Address,
        is_reached: bool,
    },
    Ended {
        task: Task,
        has_failed: bool,
    },
    /// The calls of some task cannot be read.
    Illegible,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Usage {
    /// It reads the file, or asks about it.
    Look,
    Write,
    /// It opens the file to add to its end, and may add nothing.
    Append,
    ChangeMode,
    MakeFolder,
    Remove,
    Execute,
}

pub(crate) enum Address {
    Internet(SocketAddr),
    Unix(PathBuf),
}

#[cfg(not(target_os = "linux"))]
pub(crate) enum Tracer {}

#[cfg(not(target_os = "linux"))]
impl Tracer {
    pub fn start(_: &[std::os::fd::RawFd], _: impl Watcher) -> Option<Self> {
        None
    }

    pub fn spawn(self, _: &mut std::process::Command) -> Option<std::process::Child> {
        match self {}
    }
}

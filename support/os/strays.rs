//! Finding the processes of a run that have left their parents.

use std::{
    collections::HashSet,
    path::Path,
    process::{Command, Stdio},
};

use nix::unistd::{Pid, getpid};

/// A living process of the run.
pub(super) struct Found {
    pub pid: Pid,
    pub name: String,
    /// No other process of the run, but for the keeper, is its parent.
    pub is_topmost: bool,
}

/// How the keeper finds them.
#[derive(Clone, Copy)]
pub(super) enum Search {
    /// Linux makes every orphan a child of the keeper, so none can hide.
    Adoption,
    /// `ps` shows each process's parent, group and environment.
    Listing,
}

impl Search {
    /// Must come before the first process is started.
    pub fn begin() -> Self {
        #[cfg(target_os = "linux")]
        let adopts = super::uses_linux_calls() && nix::sys::prctl::set_child_subreaper(true).is_ok();
        #[cfg(not(target_os = "linux"))]
        let adopts = false;
        if adopts { Self::Adoption } else { Self::Listing }
    }

    /// Some of the run's processes, unless none is left. `leaders` are those that the keeper started.
    pub fn find(self, sandbox: &Path, leaders: &HashSet<Pid>) -> Vec<Found> {
        match self {
            Self::Adoption => children(),
            Self::Listing => listed(sandbox, leaders).unwrap_or_default(),
        }
    }
}

/// Only a child can be waited for, and trying that costs less than reading every process's parent.
#[cfg(target_os = "linux")]
fn children() -> Vec<Found> {
    use std::fs;

    use nix::sys::wait::{Id, WaitPidFlag, waitid};

    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    let child = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        waitid(Id::Pid(pid), only_look).ok()?;
        let name = fs::read(entry.path().join("comm")).unwrap_or_default();
        Some(Found { pid, name: String::from_utf8_lossy(&name).trim_end().into(), is_topmost: true })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}

#[cfg(not(target_os = "linux"))]
fn children() -> Vec<Found> {
    Vec::new()
}

/// One line of `ps`.
struct Row<'a> {
    pid: Pid,
    parent: Pid,
    group: Pid,
    program: &'a str,
    line: &'a str,
}

impl<'a> Row<'a> {
    /// None for a process that has died.
    fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let mut id = || words.next()?.parse().ok().map(Pid::from_raw);
        let (pid, parent, group) = (id()?, id()?, id()?);
        words.next().filter(|state| !state.starts_with('Z'))?;
        Some(Self { pid, parent, group, program: words.next()?, line })
    }
}

/// The processes in a leader's group or with a home in the sandbox, and all their descendants.
fn listed(sandbox: &Path, leaders: &HashSet<Pid>) -> Option<Vec<Found>> {
    let mut ps = Command::new("ps");
    ps.args(["axeww", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=", "-o", "command="]);
    let output = ps.env_clear().env("PATH", "/bin:/usr/bin").stdin(Stdio::null()).output().ok()?;
    let listing = String::from_utf8_lossy(&output.stdout);
    let rows: Vec<_> = listing.lines().filter_map(Row::parse).filter(|row| row.pid != getpid()).collect();

    // `ps` garbles letters beyond ASCII, so only the sandbox's own random name is compared.
    let name = regex::escape(sandbox.file_name()?.to_str()?);
    let home = regex::Regex::new(&format!(" (HOME=[^=]*/{name}/home|TMPDIR=[^=]*/{name}/tmp)( |$)")).ok()?;
    let mut ours = HashSet::new();
    let mut generation: Vec<_> =
        rows.iter().filter(|row| leaders.contains(&row.group) || home.is_match(row.line)).collect();
    while !generation.is_empty() {
        ours.extend(generation.iter().map(|row| row.pid));
        generation = rows.iter().filter(|row| ours.contains(&row.parent) && !ours.contains(&row.pid)).collect();
    }
    let found = rows.iter().filter(|row| ours.contains(&row.pid)).map(|row| Found {
        pid: row.pid,
        name: row.program.rsplit('/').next().unwrap_or_default().into(),
        is_topmost: !ours.contains(&row.parent),
    });
    Some(found.collect())
}

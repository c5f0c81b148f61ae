//! The keeper: the parent of everything that one run starts.
//!
//! It has a session of its own, so Ctrl-C and a test runner's signals pass it by. When its socket
//! closes, however the run died, it ends the run's processes and removes the sandbox.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    fs::{self, File},
    io::{self, IsTerminal},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::PermissionsExt, net::UnixStream, process::ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nix::{
    libc,
    sys::signal::{self, SigSet},
    unistd::{self, Pid},
};

use super::{
    descriptors, helper, network, process,
    strays::Search,
    wire::{self, Ending, Launch, Order, Ticket},
};

const ANY_CHILD: Pid = Pid::from_raw(-1);
/// A sweep gives up after this many generations, or on a process that does not die in as many tries.
const MAX_ROUNDS: usize = 1_000;

struct Family {
    sandbox: PathBuf,
    search: Search,
    /// The processes that the run asked for, each with the pipe that awaits its ending.
    children: HashMap<Pid, (Ticket, File)>,
}

fn locked(family: &Mutex<Family>) -> MutexGuard<'_, Family> {
    family.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The arguments are the sandbox's folder and, for a network of loopback alone, the model's port.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    descriptors::close_inherited();
    let sandbox = Path::new(arguments.first().ok_or(io::ErrorKind::InvalidInput)?);
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    unistd::setsid()?;
    process::hang_up_on_signals()?;
    helper::share(sandbox)?;
    // A user namespace can be entered only while there is one thread.
    if let Some(port) = arguments.get(1).and_then(|port| port.to_str()?.parse().ok()) {
        match network::isolate(port) {
            Ok(listener) => wire::send(&socket, &None::<String>, &[listener.as_fd()]),
            Err(cause) => wire::send(&socket, &Some(cause.to_string()), &[]),
        }
        .ok();
    }

    let family = Family { sandbox: sandbox.into(), search: Search::begin(), children: HashMap::new() };
    let (family, deaths) = (Arc::new(Mutex::new(family)), SigSet::from(signal::SIGCHLD));
    deaths.thread_block()?;
    let reaped = Arc::clone(&family);
    std::thread::spawn(move || {
        while deaths.wait().is_ok() {
            locked(&reaped).reap();
        }
    });

    let mut keep = false;
    while let Ok((order, files)) = wire::receive(&socket) {
        match order {
            Order::Spawn(ticket, launch) => locked(&family).spawn(ticket, launch, files),
            Order::Interrupt(ticket) => locked(&family).interrupt(ticket),
            Order::Sweep => drop(wire::send(&socket, &locked(&family).sweep(), &[])),
            Order::Keep => keep = true,
        }
    }
    locked(&family).sweep();
    if keep { fs::remove_file(helper::program_in(sandbox)) } else { remove(sandbox) }
}

impl Family {
    fn spawn(&mut self, ticket: Ticket, launch: Launch, files: Vec<OwnedFd>) {
        let Ok([stdin, stdout, stderr, ending]) = <[OwnedFd; 4]>::try_from(files) else { return };
        let has_terminal = stdin.is_terminal();
        let mut command = Command::new(&launch.program);
        command.args(launch.arguments).env_clear().envs(launch.variables).current_dir(launch.cwd);
        match process::spawn_in_session(command.stdin(stdin).stdout(stdout).stderr(stderr), has_terminal) {
            Ok(child) => drop(self.children.insert(Pid::from_raw(child.id().cast_signed()), (ticket, ending.into()))),
            Err(cause) => report(ending.into(), &Err(format!("cannot start {}: {cause}", launch.program.display()))),
        }
    }

    fn interrupt(&self, ticket: Ticket) {
        if let Some((&pid, _)) = self.children.iter().find(|(_, (known, _))| *known == ticket) {
            signal::kill(pid, signal::SIGINT).ok();
        }
    }

    /// Collects the children that have died. Says whether any lives.
    fn reap(&mut self) -> bool {
        loop {
            match self.wait_for(ANY_CHILD, libc::WNOHANG) {
                Ok(true) => {}
                Ok(false) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Waits for a child and reports its ending. Says whether it had ended.
    fn wait_for(&mut self, child: Pid, options: libc::c_int) -> nix::Result<bool> {
        let Some((dead, status)) = process::wait_for(child, options)? else { return Ok(false) };
        if let Some((_, pipe)) = self.children.remove(&dead) {
            report(pipe, &Ok(status.into_raw()));
        }
        Ok(true)
    }

    /// Ends every process of the run, and names the orphans among them.
    fn sweep(&mut self) -> Vec<String> {
        let mut orphans = None;
        for _ in 0..MAX_ROUNDS {
            if !self.reap() && matches!(self.search, Search::Adoption) {
                break;
            }
            let leaders: HashSet<Pid> = self.children.keys().copied().collect();
            let found = self.search.find(&self.sandbox, &leaders);
            let unasked = found.iter().filter(|each| each.is_topmost && !leaders.contains(&each.pid));
            orphans.get_or_insert_with(|| unasked.map(|each| each.name.clone()).collect());
            // Where the search finds nothing, as without `ps`, the groups can still be reached.
            if found.is_empty() {
                leaders.iter().for_each(|&leader| _ = signal::killpg(leader, signal::SIGKILL));
            }
            let mut killed: HashSet<Pid> = found.iter().map(|each| each.pid).chain(leaders).collect();
            killed.retain(|&pid| signal::kill(pid, signal::SIGKILL).is_ok());
            // What is left cannot be signalled, unless a child has died just now and left orphans.
            if killed.is_empty() && self.wait_for(ANY_CHILD, libc::WNOHANG) != Ok(true) {
                break;
            }
            for pid in killed {
                self.wait_for(pid, 0).ok();
            }
        }
        orphans.unwrap_or_default()
    }
}

fn report(pipe: File, ending: &Ending) {
    // The run may have stopped listening.
    serde_json::to_writer(io::BufWriter::new(pipe), ending).ok();
}

/// Removes a folder, even where a hook or a package manager made parts of it read-only.
pub(crate) fn remove(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        for entry in walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
            fs::set_permissions(entry.path(), fs::Permissions::from_mode(0o700)).ok();
        }
        fs::remove_dir_all(folder)
    })
}

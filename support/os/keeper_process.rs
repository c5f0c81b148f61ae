//! The keeper: the parent of everything that one run starts.
//!
//! It has a session of its own, so Ctrl-C and a test runner's signals pass it by. When its socket
//! closes, however the run died, it ends the run's processes and removes the sandbox.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::{self, IsTerminal},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{fs::PermissionsExt, net::UnixStream, process::ExitStatusExt},
    },
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use nix::{
    libc,
    sys::signal::{self, SigSet},
    unistd::{self, Pid},
};

use super::{
    containment::{Means, Policy},
    descriptors, helper, process,
    strays::Search,
    tracer,
    wire::{self, Ending, Launch, Order, Ready, Ticket},
};

const ANY_CHILD: Pid = Pid::from_raw(-1);
/// A sweep gives up after this many generations, or on a process that does not die in as many tries.
const MAX_ROUNDS: usize = 1_000;

struct Family {
    policy: Policy,
    search: Search,
    /// The processes that the run asked for, each with the pipe that awaits its ending.
    children: HashMap<Pid, (Ticket, File)>,
}

fn locked(family: &Mutex<Family>) -> MutexGuard<'_, Family> {
    family.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Its stdin is the socket, on which the policy comes first.
pub(crate) fn serve() -> io::Result<()> {
    descriptors::close_inherited(&[]);
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    unistd::setsid()?;
    process::hang_up_on_signals()?;
    let (policy, _) = wire::receive::<Policy>(&socket)?;
    let (Some(parent), Some(name)) = (policy.folder.parent(), policy.folder.file_name()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    // Once the run is contained, only this leads to a parent that can be written.
    let parent = File::open(parent)?;
    let listeners = match policy.isolate_process() {
        Ok(listeners) => listeners,
        Err(cause) => return refuse(&socket, &cause),
    };

    let family = Family { policy: policy.clone(), search: Search::begin(), children: HashMap::new() };
    let (family, deaths) = (Arc::new(Mutex::new(family)), SigSet::from(signal::SIGCHLD));
    deaths.thread_block()?;
    let reaped = Arc::clone(&family);
    thread::spawn(move || {
        while deaths.wait().is_ok() {
            locked(&reaped).reap();
        }
    });
    let contained = || {
        let ready = get_ready(&policy, listeners.len())?;
        // If the run has died by now, no order comes either.
        wire::send(&socket, &Ok::<_, String>(ready), &[]).ok();
        listeners.into_iter().for_each(|listener| _ = wire::send(&socket, &(), &[listener.as_fd()]));
        io::Result::Ok(obey(&socket, &family))
    };
    let keep = match thread::scope(|scope| scope.spawn(contained).join()).unwrap_or(Ok(false)) {
        Ok(keep) => keep,
        Err(cause) => return refuse(&socket, &cause),
    };
    locked(&family).sweep();
    if keep {
        return fs::remove_file(helper::program_in(&policy.folder));
    }
    policy.release_folder();
    unistd::fchdir(parent)?;
    remove(name.as_ref())
}

fn refuse(socket: &UnixStream, cause: &io::Error) -> io::Result<()> {
    wire::send(socket, &Err::<Ready, _>(cause.to_string()), &[])
}

/// Restricts the calling thread.
fn get_ready(policy: &Policy, listeners: usize) -> io::Result<Ready> {
    let gaps = policy.restrict_thread()?.into_iter().map(Into::into).collect();
    helper::share(&policy.folder)?;
    let view = match policy.means {
        Means::Namespaces => Some(fs::canonicalize("/proc/self")?.join("root")),
        _ => None,
    };
    Ok(Ready { gaps, view, listeners })
}

/// Carries out orders until the socket closes. Says whether the folder is to be kept.
fn obey(socket: &UnixStream, family: &Mutex<Family>) -> bool {
    let mut keep = false;
    while let Ok((order, files)) = wire::receive(socket) {
        match order {
            Order::Spawn(ticket, launch) => locked(family).spawn(ticket, launch, files),
            Order::Interrupt(ticket) => locked(family).interrupt(ticket),
            Order::Sweep => drop(wire::send(socket, &locked(family).sweep(), &[])),
            Order::Keep => keep = true,
        }
    }
    keep
}

impl Family {
    fn spawn(&mut self, ticket: Ticket, launch: Launch, files: Vec<OwnedFd>) {
        let Ok([stdin, stdout, stderr, ending]) = <[OwnedFd; 4]>::try_from(files) else { return };
        let has_terminal = stdin.is_terminal();
        let mut command = self.policy.command(&launch.program);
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
            let found = self.search.find(&self.policy.folder, &leaders);
            let unasked = found
                .iter()
                .filter(|each| each.is_topmost && !leaders.contains(&each.pid) && each.name != tracer::NAME);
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

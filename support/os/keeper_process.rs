//! The keeper: the parent of everything that one run starts.
//!
//! It has a session of its own, so Ctrl-C and a test runner's signals pass it by. When its socket
//! closes, however the run died, it ends its descendants and removes the sandbox. On Linux it adopts
//! orphans, so a `setsid` daemon is still its descendant and a neighbouring run's never is.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, File},
    io::{self, IsTerminal},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{
            fs::PermissionsExt,
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::Command,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nix::{
    errno::Errno,
    libc,
    sys::{
        signal::{self, SigHandler, SigSet, Signal},
        socket::{Shutdown, shutdown},
    },
    unistd::{self, Pid},
};

use super::{
    network, wait,
    wire::{self, Ending, Launch, Order, Ticket},
};

const ANY_CHILD: Pid = Pid::from_raw(-1);

/// The processes that the run asked for, each with the pipe that awaits its ending.
#[derive(Default)]
struct Children(HashMap<Pid, (Ticket, File)>);

fn locked(children: &Mutex<Children>) -> MutexGuard<'_, Children> {
    children.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The arguments are the sandbox's folder and, for a loopback-only network, one more.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    let folder = Path::new(arguments.first().ok_or(io::ErrorKind::InvalidInput)?);
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    unistd::setsid()?;
    // `nohup` and a shell's `&` ignore signals, and hooks would inherit that.
    for each in Signal::iterator().filter(|each| ![Signal::SIGKILL, Signal::SIGSTOP].contains(each)) {
        let action = match each {
            Signal::SIGPIPE => SigHandler::SigIgn,
            Signal::SIGHUP | Signal::SIGINT | Signal::SIGTERM => SigHandler::Handler(hang_up),
            _ => SigHandler::SigDfl,
        };
        // SAFETY: the one handler makes a single call, which is async-signal-safe.
        unsafe { signal::signal(each, action) }?;
    }
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;
    // A user namespace can be entered only while there is one thread.
    if arguments.len() > 1 {
        match network::isolate() {
            Ok(listener) => wire::send(&socket, &None::<String>, &[listener.as_fd()]),
            Err(cause) => wire::send(&socket, &Some(cause.to_string()), &[]),
        }
        .ok();
    }

    let children = Arc::new(Mutex::new(Children::default()));
    let deaths = SigSet::from(signal::SIGCHLD);
    deaths.thread_block()?;
    let reaped = Arc::clone(&children);
    std::thread::spawn(move || {
        while deaths.wait().is_ok() {
            locked(&reaped).reap();
        }
    });

    let mut keep = false;
    while let Ok((order, files)) = wire::receive(&socket) {
        match order {
            Order::Spawn(ticket, launch) => locked(&children).spawn(ticket, launch, files),
            Order::Interrupt(ticket) => locked(&children).interrupt(ticket),
            Order::Sweep => drop(wire::send(&socket, &locked(&children).sweep(), &[])),
            Order::Keep => keep = true,
        }
    }
    locked(&children).sweep();
    if keep { Ok(()) } else { remove(folder) }
}

/// `pkill hooktrace` reaches the keeper too, which then cleans up as if the run had gone.
extern "C" fn hang_up(_: libc::c_int) {
    shutdown(libc::STDIN_FILENO, Shutdown::Both).ok();
}

impl Children {
    fn spawn(&mut self, ticket: Ticket, launch: Launch, files: Vec<OwnedFd>) {
        let Ok([stdin, stdout, stderr, ending]) = <[OwnedFd; 4]>::try_from(files) else { return };
        let has_terminal = stdin.is_terminal();
        let mut command = Command::new(&launch.program);
        command.args(launch.arguments).env_clear().envs(launch.variables).current_dir(launch.cwd);
        command.stdin(stdin).stdout(stdout).stderr(stderr);
        let prepare = move || {
            SigSet::empty().thread_set_mask()?;
            unistd::setsid()?;
            if has_terminal {
                // SAFETY: this request takes a number, and touches no memory.
                Errno::result(unsafe { libc::ioctl(libc::STDIN_FILENO, libc::TIOCSCTTY as _, 0) })?;
            }
            Ok(())
        };
        // SAFETY: `prepare` makes only system calls that are safe between fork and exec.
        match unsafe { command.pre_exec(prepare) }.spawn() {
            Ok(child) => drop(self.0.insert(Pid::from_raw(child.id().cast_signed()), (ticket, ending.into()))),
            Err(cause) => report(ending.into(), &Err(format!("cannot start {}: {cause}", launch.program.display()))),
        }
    }

    fn interrupt(&self, ticket: Ticket) {
        if let Some((&pid, _)) = self.0.iter().find(|(_, (known, _))| *known == ticket) {
            signal::kill(pid, signal::SIGINT).ok();
        }
    }

    /// Collects the dead. Says whether any child lives.
    fn reap(&mut self) -> bool {
        loop {
            match self.bury(ANY_CHILD, libc::WNOHANG) {
                Ok(true) => {}
                Ok(false) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Waits for a child and reports its ending. Says whether it had ended.
    fn bury(&mut self, child: Pid, options: libc::c_int) -> nix::Result<bool> {
        let Some((dead, status)) = wait::for_child(child, options)? else { return Ok(false) };
        if let Some((_, pipe)) = self.0.remove(&dead) {
            report(pipe, &Ok(status.into_raw()));
        }
        Ok(true)
    }

    /// Ends every descendant, a generation at a time: a child's id cannot be reused until it is
    /// reaped, so no stranger is ever signalled. Names the orphans, which nobody was looking after.
    fn sweep(&mut self) -> Vec<String> {
        let mut orphans = None;
        while self.reap() {
            let mut living: HashMap<Pid, String> = adopted().collect();
            let unasked = living.iter().filter(|(pid, _)| !self.0.contains_key(pid));
            orphans.get_or_insert_with(|| unasked.map(|(_, name)| name.clone()).collect());
            for &pid in self.0.keys() {
                living.entry(pid).or_default();
                // Where orphans are not adopted, the process group is all that can be reached.
                if !cfg!(target_os = "linux") {
                    signal::killpg(pid, signal::SIGKILL).ok();
                }
            }
            let killed: Vec<Pid> =
                living.into_keys().filter(|&pid| signal::kill(pid, signal::SIGKILL).is_ok()).collect();
            // What is left cannot be signalled, unless a child has died just now and left orphans.
            if killed.is_empty() && self.bury(ANY_CHILD, libc::WNOHANG) != Ok(true) {
                break;
            }
            for pid in killed {
                self.bury(pid, 0).ok();
            }
        }
        orphans.unwrap_or_default()
    }
}

/// The children of this process, with their names. Only a child can be waited for, and trying that
/// costs far less than reading the parent of every process on the machine.
#[cfg(target_os = "linux")]
fn adopted() -> impl Iterator<Item = (Pid, String)> {
    use nix::sys::wait::{Id, WaitPidFlag, waitid};

    let only_look = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT;
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?);
        waitid(Id::Pid(pid), only_look).is_ok().then(|| {
            let name = fs::read(entry.path().join("comm")).unwrap_or_default();
            (pid, String::from_utf8_lossy(&name).trim_end().to_owned())
        })
    })
}

#[cfg(not(target_os = "linux"))]
fn adopted() -> impl Iterator<Item = (Pid, String)> {
    std::iter::empty()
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

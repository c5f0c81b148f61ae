//! Starting processes, waiting for them, and signals.

use std::{
    io,
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Command, ExitStatus},
};

use nix::{
    errno::Errno,
    libc,
    sys::{
        resource::{Resource, setrlimit},
        signal::{self, SigHandler, SigSet, Signal},
        socket::{Shutdown, shutdown},
    },
    unistd::{self, Pid},
};

/// Starts a program in a session of its own, with no signal blocked. With `has_terminal`, its stdin controls it.
pub(super) fn spawn_in_session(command: &mut Command, has_terminal: bool) -> io::Result<Child> {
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
    unsafe { command.pre_exec(prepare) }.spawn()
}

/// Starts a program by fork and exec. glibc's `posix_spawn` would leave two more signals ignored in it.
pub(crate) fn spawn_with_own_signals(command: &mut Command) -> io::Result<Child> {
    // SAFETY: the closure does nothing.
    unsafe { command.pre_exec(|| Ok(())) }.spawn()
}

/// Which child ended, and how. None if `options` say not to wait and none has.
pub(super) fn wait_for(child: Pid, options: libc::c_int) -> nix::Result<Option<(Pid, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` outlives the call. nix's own `waitpid` fails on a death by a real-time signal.
    let ended = Errno::result(unsafe { libc::waitpid(child.as_raw(), &raw mut status, options) })?;
    Ok((ended != 0).then(|| (Pid::from_raw(ended), ExitStatus::from_raw(status))))
}

/// Makes a write to a closed pipe an error. Rust does so too, but only once `main` is reached.
pub(crate) fn ignore_broken_pipes() {
    // SAFETY: no handler is installed.
    unsafe { signal::signal(Signal::SIGPIPE, SigHandler::SigIgn) }.ok();
}

/// Makes a request to end this process shut the socket on its stdin, and gives all other signals their
/// default. `nohup` and a shell's `&` ignore some, and hooks would inherit that.
pub(super) fn hang_up_on_signals() -> nix::Result<()> {
    extern "C" fn hang_up(_: libc::c_int) {
        shutdown(libc::STDIN_FILENO, Shutdown::Both).ok();
    }
    extern "C" fn do_nothing(_: libc::c_int) {}
    for each in Signal::iterator().filter(|each| ![Signal::SIGKILL, Signal::SIGSTOP].contains(each)) {
        let action = match each {
            Signal::SIGPIPE => SigHandler::SigIgn,
            Signal::SIGHUP | Signal::SIGINT | Signal::SIGTERM => SigHandler::Handler(hang_up),
            // Without a handler macOS throws it away, even while it is blocked and awaited.
            Signal::SIGCHLD => SigHandler::Handler(do_nothing),
            _ => SigHandler::SigDfl,
        };
        // SAFETY: the handlers make at most one call, which is async-signal-safe.
        unsafe { signal::signal(each, action) }?;
    }
    Ok(())
}

/// Ends this process with the exit code or the signal that ended another.
pub(crate) fn end_with(status: ExitStatus) -> ! {
    if let Some(fatal) = status.signal() {
        setrlimit(Resource::RLIMIT_CORE, 0, 0).ok();
        // SAFETY: no handler is installed, and neither call touches memory.
        unsafe {
            libc::signal(fatal, libc::SIG_DFL);
            libc::raise(fatal);
        }
    }
    std::process::exit(status.code().unwrap_or(1))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    fn ending(program: &str, arguments: &[&str]) -> String {
        let child = spawn_in_session(Command::new(program).args(arguments), false).unwrap().id();
        wait_for(Pid::from_raw(child.cast_signed()), 0).unwrap().unwrap().1.to_string()
    }

    /// A shell would clear the mask by itself.
    #[test]
    fn a_program_starts_with_no_signal_blocked() {
        SigSet::from(signal::SIGCHLD).thread_block().unwrap();
        assert_eq!(ending("grep", &["-q", r"^SigBlk:\s*0*$", "/proc/self/status"]), "exit status: 0");
    }

    #[test]
    fn a_death_by_a_real_time_signal_is_reported() {
        assert_eq!(ending("bash", &["-c", "kill -40 $$"]), "signal: 40");
    }
}

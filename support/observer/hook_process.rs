//! The hook under a tap: a child that dies when the tap does.
//!
//! On a time-out, older releases kill only the process that they started, which is the tap.
//! `Command` can tie the two only through `pre_exec`, which costs each hook run a full `fork`.

use std::{
    ffi::{CString, OsStr},
    io::{self, PipeReader},
    process::ExitStatus,
    ptr,
};

use nix::{
    libc,
    sched::{CloneFlags, clone},
    sys::{prctl, signal},
    unistd::{self, Pid},
};

use crate::os::wait;

/// What a shell exits with when it cannot start a program.
const NOT_STARTED: isize = 127;

pub(super) struct HookProcess(Pid);

impl HookProcess {
    /// Runs `shell -c command` on this process's stdin. Also gives its stdout and its stderr.
    pub fn start(shell: &OsStr, command: &OsStr) -> io::Result<(Self, [PipeReader; 2])> {
        let (shell, command) = (CString::new(shell.as_encoded_bytes())?, CString::new(command.as_encoded_bytes())?);
        let arguments = [shell.as_ptr(), c"-c".as_ptr(), command.as_ptr(), ptr::null()];
        let ((stdout, its_stdout), (stderr, its_stderr), tap) = (io::pipe()?, io::pipe()?, unistd::getpid());
        let become_hook = || {
            let is_ready = prctl::set_pdeathsig(signal::SIGKILL).is_ok()
                && unistd::getppid() == tap
                && unistd::dup2_stdout(&its_stdout).is_ok()
                && unistd::dup2_stderr(&its_stderr).is_ok();
            if is_ready {
                // SAFETY: `arguments` is a list of C strings that ends in null, and outlives the call.
                unsafe { libc::execvp(shell.as_ptr(), arguments.as_ptr()) };
            }
            unistd::write(&its_stderr, b"hooktrace tap: cannot start the hook's shell\n").ok();
            NOT_STARTED
        };
        let (mut stack, like_vfork) = (vec![0; 256 << 10], CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK);
        // SAFETY: a tap has one thread and no signal handler, and that thread sleeps until the child
        // has left its memory. The child makes only system calls, far within its stack.
        let pid = unsafe { clone(Box::new(become_hook), &mut stack, like_vfork, Some(libc::SIGCHLD)) }?;
        Ok((Self(pid), [stdout, stderr]))
    }

    /// How it ended, if it has.
    pub fn try_wait(&self) -> io::Result<Option<ExitStatus>> {
        Ok(wait::for_child(self.0, libc::WNOHANG)?.map(|(_, status)| status))
    }
}

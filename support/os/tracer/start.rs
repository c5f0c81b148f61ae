//! Starting a tracer, and handing it a program before that runs.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::{AsRawFd, RawFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{Child, Command},
    sync::Arc,
};

use nix::{
    errno::Errno,
    libc,
    sys::prctl,
    unistd::{self, ForkResult, Pid},
};

use super::{NAME, Task, Watcher, calls, follow};
use crate::os::descriptors;

/// A tracer that awaits its program.
pub(crate) struct Tracer {
    socket: UnixStream,
    process: Pid,
    filter: Vec<libc::sock_filter>,
}

impl Tracer {
    /// The caller must have one thread. `watcher` lives in a copy of it, which has only the descriptors `kept`.
    pub fn start(kept: &[RawFd], watcher: impl Watcher) -> Option<Self> {
        // A filter would keep `sudo` from working, which containment does anyway.
        let changes_nothing = unistd::geteuid().is_root() || prctl::get_no_new_privs() == Ok(true);
        let filter = calls::filter().filter(|_| changes_nothing && crate::os::uses_linux_calls())?;
        let (socket, theirs) = UnixStream::pair().ok()?;
        // SAFETY: with one thread, the copy can go on as any process does.
        if let ForkResult::Parent { child } = unsafe { unistd::fork() }.ok()? {
            return Some(Self { socket, process: child, filter });
        }
        serve(theirs, kept, watcher).ok();
        // SAFETY: it takes a number. No destructor may run, for what they would close is closed.
        unsafe { libc::_exit(0) }
    }

    /// None where the system refuses. Nothing has run then, and `command` can be started without a tracer.
    pub fn spawn(self, command: &mut Command) -> Option<Child> {
        let tracer = Arc::new(self);
        let while_it_lasts = Arc::downgrade(&tracer);
        // SAFETY: `hand_over` makes only system calls that are safe between fork and exec.
        unsafe { command.pre_exec(move || while_it_lasts.upgrade().map_or(Ok(()), |tracer| tracer.hand_over())) };
        command.spawn().ok()
    }

    /// In the new process: waits to be seized, and only then installs the filter.
    fn hand_over(&self) -> io::Result<()> {
        // SAFETY: it takes numbers. Yama lets only an ancestor trace a process, unless that names another.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, self.process.as_raw() as libc::c_ulong) };
        (&self.socket).write_all(&unistd::getpid().as_raw().to_ne_bytes())?;
        (&self.socket).read_exact(&mut [0])?;
        prctl::set_no_new_privs()?;
        let program = libc::sock_fprog { len: self.filter.len() as u16, filter: self.filter.as_ptr().cast_mut() };
        // Without the flag, some kernels slow a filtered process down against side channels.
        let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW);
        // SAFETY: the kernel copies the program, which outlives the call.
        Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })?;
        Ok(())
    }
}

fn serve(mut socket: UnixStream, kept: &[RawFd], watcher: impl Watcher) -> io::Result<()> {
    descriptors::close_inherited(&[kept, &[socket.as_raw_fd()]].concat());
    let null = File::options().read(true).write(true).open("/dev/null")?;
    unistd::dup2_stdin(&null).and(unistd::dup2_stdout(&null)).and(unistd::dup2_stderr(&null))?;
    unistd::setsid()?;
    prctl::set_name(&std::ffi::CString::new(NAME)?)?;
    blank_command_line()?;
    let mut id = [0; size_of::<Task>()];
    socket.read_exact(&mut id)?;
    let first = Task::from_ne_bytes(id);
    follow::seize(first)?;
    socket.write_all(&[1])?;
    follow::all(first, watcher);
    Ok(())
}

/// The copy has the hook's command among its arguments, and a later hook's `pgrep -f` would find it there.
fn blank_command_line() -> io::Result<()> {
    const FIELDS_BEFORE_ARGUMENTS: usize = 45;
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let fields = stat.rsplit(") ").next().unwrap_or_default().split(' ').skip(FIELDS_BEFORE_ARGUMENTS);
    if let [start @ (1..), end] = fields.take(2).flat_map(str::parse).collect::<Vec<usize>>()[..] {
        // SAFETY: the kernel names the arguments' place on our own stack, and nothing reads them from here on.
        unsafe { std::ptr::with_exposed_provenance_mut::<u8>(start).write_bytes(0, end - start) };
    }
    Ok(())
}

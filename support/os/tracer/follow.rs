//! The tracer's loop: each task that stops is looked at, and let go on as it would have.

use std::{
    collections::{HashMap, HashSet},
    fs,
    os::unix::process::ExitStatusExt,
    time::Instant,
};

use nix::{
    errno::Errno,
    libc::{self, c_int},
    unistd::Pid,
};

use super::{
    Event, Task, Watcher,
    calls::{self, Attempt},
};
use crate::os::process;

const SYSCALL_EXIT: c_int = libc::SIGTRAP | 0x80;
const GET_SYSCALL_INFO: u32 = 0x420e;
const STOPPING_SIGNALS: [c_int; 4] = [libc::SIGSTOP, libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// The kernel's `ptrace_syscall_info`, which musl's bindings lack.
#[repr(C)]
#[derive(Default)]
struct CallInfo {
    kind: u32,
    architecture: u32,
    instruction: u64,
    stack: u64,
    /// Before a call its number, and after it its result.
    value: i64,
    arguments: [u64; 6],
    rest: u64,
}

/// For the requests whose data is a number. The two C libraries give requests different types.
fn request(request: impl TryInto<u32>, task: Task, data: c_int) -> nix::Result<()> {
    let request = request.try_into().map_err(|_| Errno::EINVAL)?;
    // SAFETY: such a request touches no memory of ours.
    Errno::result(unsafe { libc::ptrace(request as _, task, 0_usize, data as usize) }).map(drop)
}

fn call_info(task: Task) -> Option<CallInfo> {
    let mut info = CallInfo::default();
    // SAFETY: the kernel writes no more than the size that it is given.
    let size = unsafe { libc::ptrace(GET_SYSCALL_INFO as _, task, size_of::<CallInfo>(), &raw mut info) };
    (size > 0).then_some(info)
}

pub(super) fn seize(task: Task) -> nix::Result<()> {
    let children = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    let calls = libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESECCOMP | libc::PTRACE_O_TRACESYSGOOD;
    request(libc::PTRACE_SEIZE, task, children | calls)
}

/// Ends when no task is left.
pub(super) fn all(first: Task, mut watcher: impl Watcher) {
    let (mut known, mut attempts) = (HashSet::from([first]), HashMap::<Task, Attempt>::new());
    while let Ok(Some((task, status))) = process::wait_for(Pid::from_raw(-1), libc::__WALL) {
        let (task, stopped) = (task.as_raw(), Instant::now());
        let follows_looks = watcher.follows_looks_of(task);
        let mut see = |event| watcher.see(first, event);
        let Some(signal) = status.stopped_signal() else {
            known.remove(&task);
            attempts.remove(&task);
            see(Event::Ended { task, has_failed: status.code().is_some_and(|code| code != 0) });
            continue;
        };
        // A new task can stop before its parent has told of it.
        if known.insert(task) {
            see(Event::Forked { parent: parent_of(task).unwrap_or(first), child: task });
        }
        let (mut next, mut passed_on) = (libc::PTRACE_CONT, 0);
        match status.into_raw() >> 16 {
            libc::PTRACE_EVENT_SECCOMP => {
                if let Some(attempt) =
                    call_info(task).and_then(|it| calls::attempt(task, it.value, it.arguments, follows_looks))
                {
                    attempts.insert(task, attempt);
                    next = libc::PTRACE_SYSCALL;
                }
            }
            libc::PTRACE_EVENT_EXEC => {
                // A thread that starts a program takes over the id of its process.
                let former = related_task(task).unwrap_or(task);
                attempts.remove(&former).and_then(|it| it.ran(task)).into_iter().for_each(&mut see);
                if former != task && known.remove(&former) {
                    see(Event::Ended { task: former, has_failed: false });
                }
                if !call_info(task).is_some_and(|it| calls::is_legible(task, it.architecture, it.stack)) {
                    see(Event::Illegible);
                }
            }
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                if let Some(child) = related_task(task).filter(|child| is_alive(*child) && known.insert(*child)) {
                    see(Event::Forked { parent: task, child });
                }
            }
            libc::PTRACE_EVENT_STOP if STOPPING_SIGNALS.contains(&signal) => next = libc::PTRACE_LISTEN,
            0 if signal == SYSCALL_EXIT => {
                if let Some((attempt, info)) = attempts.remove(&task).zip(call_info(task)) {
                    attempt.ended(task, info.value).into_iter().for_each(&mut see);
                }
            }
            0 => passed_on = signal,
            _ => {}
        }
        // It fails if the task has been killed meanwhile.
        request(next, task, passed_on).ok();
        watcher.held(stopped.elapsed());
    }
}

/// The other task of the event at which `task` has stopped.
fn related_task(task: Task) -> Option<Task> {
    nix::sys::ptrace::getevent(Pid::from_raw(task)).ok().map(|id| id as Task)
}

fn status_field(task: Task, name: &str) -> Option<Task> {
    let status = fs::read_to_string(format!("/proc/{task}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

/// A short life can be over before the parent has told of its start.
fn is_alive(task: Task) -> bool {
    status_field(task, "TracerPid:").is_some_and(|tracer| tracer != 0)
}

/// Of a thread, its process.
fn parent_of(task: Task) -> Option<Task> {
    status_field(task, "Tgid:").filter(|process| *process != task).or_else(|| status_field(task, "PPid:"))
}

//! The system calls that are followed, and how their arguments are read.

use std::{
    ffi::OsStr,
    fs,
    io::IoSliceMut,
    net::{IpAddr, SocketAddr},
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use nix::{
    errno::Errno,
    libc::{self, c_int, c_long, sock_filter},
    sys::uio::{RemoteIoVec, process_vm_readv},
    unistd::Pid,
};

use super::{Address, Event, Task, Usage};

/// `AUDIT_ARCH_*`. The calls of a program for another processor have other numbers, and go unseen.
const ARCHITECTURE: Option<u32> = match () {
    () if cfg!(target_arch = "x86_64") => Some(0xc000_003e),
    () if cfg!(target_arch = "aarch64") => Some(0xc000_00b7),
    () => None,
};
const PAGE: usize = 4096;

/// Which arguments name a file: the folder that it is counted from, if the call takes one, and the path.
type Name = (Option<usize>, usize);

#[derive(Clone, Copy)]
enum Form {
    File(Name, Usage),
    /// With the argument that holds its flags.
    Open(Name, usize),
    /// With the argument that points to its flags.
    OpenHow(Name, usize),
    Rename(Name, Name),
    /// With the argument that points to an address. Its length is the next.
    Address(usize),
    /// Its second argument points to a `msghdr`, which starts with an address and its length.
    Message,
}

const AT: Name = (Some(0), 1);

const CALLS: &[(c_long, Form)] = &[
    (libc::SYS_openat, Form::Open(AT, 2)),
    (libc::SYS_openat2, Form::OpenHow(AT, 2)),
    (libc::SYS_newfstatat, Form::File(AT, Usage::Look)),
    (libc::SYS_statx, Form::File(AT, Usage::Look)),
    (libc::SYS_faccessat, Form::File(AT, Usage::Look)),
    (libc::SYS_faccessat2, Form::File(AT, Usage::Look)),
    (libc::SYS_chdir, Form::File((None, 0), Usage::Look)),
    (libc::SYS_execve, Form::File((None, 0), Usage::Execute)),
    (libc::SYS_execveat, Form::File(AT, Usage::Execute)),
    (libc::SYS_mkdirat, Form::File(AT, Usage::MakeFolder)),
    (libc::SYS_unlinkat, Form::File(AT, Usage::Remove)),
    (libc::SYS_truncate, Form::File((None, 0), Usage::Write)),
    (libc::SYS_symlinkat, Form::File((Some(1), 2), Usage::Write)),
    (libc::SYS_linkat, Form::File((Some(2), 3), Usage::Write)),
    (libc::SYS_renameat2, Form::Rename(AT, (Some(2), 3))),
    (libc::SYS_fchmodat, Form::File(AT, Usage::ChangeMode)),
    (libc::SYS_connect, Form::Address(1)),
    (libc::SYS_sendto, Form::Address(4)),
    (libc::SYS_sendmsg, Form::Message),
    (libc::SYS_sendmmsg, Form::Message),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, Form)] = &[
    (libc::SYS_open, Form::Open((None, 0), 1)),
    (libc::SYS_creat, Form::File((None, 0), Usage::Write)),
    (libc::SYS_stat, Form::File((None, 0), Usage::Look)),
    (libc::SYS_lstat, Form::File((None, 0), Usage::Look)),
    (libc::SYS_access, Form::File((None, 0), Usage::Look)),
    (libc::SYS_mkdir, Form::File((None, 0), Usage::MakeFolder)),
    (libc::SYS_chmod, Form::File((None, 0), Usage::ChangeMode)),
    (libc::SYS_unlink, Form::File((None, 0), Usage::Remove)),
    (libc::SYS_rmdir, Form::File((None, 0), Usage::Remove)),
    (libc::SYS_symlink, Form::File((None, 1), Usage::Write)),
    (libc::SYS_link, Form::File((None, 1), Usage::Write)),
    (libc::SYS_rename, Form::Rename((None, 0), (None, 1))),
    (libc::SYS_renameat, Form::Rename(AT, (Some(2), 3))),
];
/// On Arm that is `renameat`, for which the bindings have no name.
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, Form)] = &[(38, Form::Rename(AT, (Some(2), 3)))];

/// Stops a task at each of those calls. seccompiler's filters would kill a program for another processor.
pub(super) fn filter() -> Option<Vec<sock_filter>> {
    let step = |code: u32, k, jt: usize, jf: usize| sock_filter { code: code as u16, jt: jt as u8, jf: jf as u8, k };
    let load = |offset| step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, offset, 0, 0);
    let skip = |value, if_equal, if_not| step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, value, if_equal, if_not);
    let count = CALLS.len() + OLDER_CALLS.len();
    let mut filter = vec![load(4), skip(ARCHITECTURE?, 0, count + 1), load(0)];
    filter.extend(CALLS.iter().chain(OLDER_CALLS).enumerate().map(|(at, (call, _))| skip(*call as u32, count - at, 0)));
    filter.extend([libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_TRACE].map(|action| step(libc::BPF_RET, action, 0, 0)));
    Some(filter)
}

/// A call that has yet to return.
pub(super) enum Attempt {
    /// Each with its size, if it is there and is to be written.
    Files(Vec<(PathBuf, Usage, Option<u64>)>),
    Connection(Address),
}

/// None for a call whose result is of no interest.
pub(super) fn attempt(task: Task, number: i64, arguments: [u64; 6], follows_looks: bool) -> Option<Attempt> {
    let path = |(folder, path): Name| path_at(task, folder.map(|index| arguments[index] as c_int), arguments[path]);
    let open =
        |name, flags: c_int| (follows_looks || writes(flags)).then(|| Some(opening(path(name)?, flags))).flatten();
    let files = match CALLS.iter().chain(OLDER_CALLS).find(|(call, _)| *call == number)?.1 {
        Form::File(_, Usage::Look) if !follows_looks => return None,
        Form::File(name, usage) => vec![(path(name)?, usage)],
        Form::Open(name, flags) => vec![open(name, arguments[flags] as c_int)?],
        Form::OpenHow(name, how) => {
            vec![open(name, u64::from_ne_bytes(read(task, arguments[how], 8)?.try_into().ok()?) as c_int)?]
        }
        Form::Rename(from, to) => vec![(path(from)?, Usage::Remove), (path(to)?, Usage::Write)],
        Form::Address(at) => return address_at(task, arguments[at], arguments[at + 1] as u32).map(Attempt::Connection),
        Form::Message => {
            let header = read(task, arguments[1], 12)?;
            let (address, length) =
                (u64::from_ne_bytes(*header.first_chunk()?), u32::from_ne_bytes(*header.last_chunk()?));
            return address_at(task, address, length).map(Attempt::Connection);
        }
    };
    let with_its_size = |(path, usage): (PathBuf, Usage)| {
        let before = matches!(usage, Usage::Write | Usage::Append).then(|| path.metadata().ok()).flatten();
        (path, usage, before.map(|file| file.len()))
    };
    Some(Attempt::Files(files.into_iter().map(with_its_size).collect()))
}

/// Not so for a program for another processor, or one whose memory is shut.
pub(super) fn is_legible(task: Task, architecture: u32, stack: u64) -> bool {
    Some(architecture) == ARCHITECTURE && read(task, stack, 1).is_some()
}

fn writes(flags: c_int) -> bool {
    let is_nameless = flags & libc::O_TMPFILE == libc::O_TMPFILE;
    (flags & libc::O_ACCMODE != libc::O_RDONLY || flags & libc::O_CREAT != 0) && !is_nameless
}

fn opening(path: PathBuf, flags: c_int) -> (PathBuf, Usage) {
    // Every bash opens the terminal so as it starts, only to see whether there is one.
    let is_a_probe = flags & libc::O_ACCMODE == libc::O_RDWR && path == Path::new("/dev/tty");
    let usage = match () {
        () if !writes(flags) || is_a_probe => Usage::Look,
        () if flags & libc::O_APPEND != 0 && path != Path::new("/dev/tty") => Usage::Append,
        () => Usage::Write,
    };
    (path, usage)
}

impl Attempt {
    /// An `exec` that works does not return.
    pub fn ran(self, task: Task) -> Option<Event> {
        let Self::Files(mut files) = self else { return None };
        let line = fs::read(format!("/proc/{task}/cmdline")).unwrap_or_default();
        let arguments = String::from_utf8_lossy(&line).split_terminator('\0').map(Into::into).collect();
        let cwd = fs::read_link(format!("/proc/{task}/cwd")).unwrap_or_default();
        Some(Event::Ran { task, program: files.pop()?.0, arguments, cwd })
    }

    pub fn ended(self, task: Task, result: i64) -> Vec<Event> {
        let error = (result < 0).then(|| Errno::from_raw(-result as c_int));
        match self {
            Self::Files(files) => {
                let event = |(path, usage, size_before)| Event::File { task, path, usage, size_before, error };
                files.into_iter().map(event).collect()
            }
            Self::Connection(address) => {
                let is_under_way = matches!(error, None | Some(Errno::EINPROGRESS | Errno::EISCONN));
                let is_reached = match &address {
                    // The answer to a call that does not wait comes later, by a way that is not followed.
                    Address::Internet(peer) if peer.ip().is_loopback() => is_under_way && has_a_listener(peer.port()),
                    _ => is_under_way,
                };
                vec![Event::Connected { address, is_reached }]
            }
        }
    }
}

fn has_a_listener(port: u16) -> bool {
    let tables = [("tcp", "0A"), ("tcp6", "0A"), ("udp", "07"), ("udp6", "07")];
    tables.iter().any(|(table, listening)| {
        let rows = fs::read_to_string(format!("/proc/self/net/{table}")).unwrap_or_default();
        rows.lines().any(|row| {
            let cells: Vec<_> = row.split_whitespace().take(4).collect();
            matches!(cells[..], [_, local, _, state] if state == *listening && local.ends_with(&format!(":{port:04X}")))
        })
    })
}

fn read(task: Task, address: u64, length: usize) -> Option<Vec<u8>> {
    let (mut bytes, source) = (vec![0; length], RemoteIoVec { base: address as usize, len: length });
    let read = process_vm_readv(Pid::from_raw(task), &mut [IoSliceMut::new(&mut bytes)], &[source]).ok()?;
    (read == length).then_some(bytes)
}

/// None for an empty path, with which a call is about an open file.
fn path_at(task: Task, folder: Option<c_int>, address: u64) -> Option<PathBuf> {
    // The page after the path's end need not be there.
    let first = PAGE - address as usize % PAGE;
    let mut bytes = read(task, address, first)?;
    if !bytes.contains(&0) {
        bytes.extend(read(task, address + first as u64, PAGE)?);
    }
    whole_path(task, folder, &bytes)
}

fn whole_path(task: Task, folder: Option<c_int>, bytes: &[u8]) -> Option<PathBuf> {
    let path = Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next().filter(|it| !it.is_empty())?));
    let mut whole = match folder.filter(|folder| *folder != libc::AT_FDCWD) {
        _ if path.is_absolute() => PathBuf::new(),
        Some(folder) => fs::read_link(format!("/proc/{task}/fd/{folder}")).ok()?,
        None => fs::read_link(format!("/proc/{task}/cwd")).ok()?,
    };
    for part in path.components() {
        match part {
            Component::ParentDir => _ = whole.pop(),
            Component::CurDir => {}
            _ => whole.push(part),
        }
    }
    Some(whole)
}

fn address_at(task: Task, address: u64, length: u32) -> Option<Address> {
    let bytes = read(task, address, (length as usize).min(size_of::<libc::sockaddr_storage>()))?;
    let (family, rest) = bytes.split_first_chunk()?;
    let on = |ip: IpAddr| {
        Some(Address::Internet(SocketAddr::new(ip.to_canonical(), u16::from_be_bytes(*rest.first_chunk()?))))
    };
    match u16::from_ne_bytes(*family).into() {
        libc::AF_INET => on((*rest.get(2..)?.first_chunk::<4>()?).into()),
        libc::AF_INET6 => on((*rest.get(6..)?.first_chunk::<16>()?).into()),
        libc::AF_UNIX => whole_path(task, None, rest).map(Address::Unix),
        _ => None,
    }
}

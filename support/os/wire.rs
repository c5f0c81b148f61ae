//! What a run and its keeper say to each other: JSON over a Unix socket, with open files attached.

use std::{
    ffi::OsString,
    io::{self, IoSlice, IoSliceMut, Read, Write},
    os::{
        fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd},
        unix::net::UnixStream,
    },
    path::PathBuf,
};

use nix::{
    fcntl::{FcntlArg, FdFlag, fcntl},
    sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// Names a process. Unlike a process id, it is never used twice.
pub(crate) type Ticket = u64;

/// A keeper's answer to its policy, unless that cannot be enforced.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Ready {
    /// What the policy's means leave open.
    pub gaps: Vec<String>,
    /// Where the files can be seen as the run sees them, if it has a view of its own.
    pub view: Option<PathBuf>,
    /// So many messages follow, each with a port that is bound in the run's own network.
    pub listeners: usize,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// Comes with stdin, stdout, stderr, and a pipe for the [`Ending`].
    Spawn(Ticket, Launch),
    /// Send SIGINT, unless the process has ended.
    Interrupt(Ticket),
    /// End every process. The answer is their names.
    Sweep,
    /// Leave the folder in place.
    Keep,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, OsString)>,
    pub cwd: PathBuf,
}

/// A process's raw wait status, or why it did not start.
pub(crate) type Ending = Result<i32, String>;

pub(crate) fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[BorrowedFd]) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let files: Vec<RawFd> = files.iter().map(AsRawFd::as_raw_fd).collect();
    let attached = [ControlMessage::ScmRights(&files)];
    let attached = if files.is_empty() { &[][..] } else { &attached };
    sendmsg::<()>(socket.as_raw_fd(), &[IoSlice::new(&body.len().to_ne_bytes())], attached, MsgFlags::empty(), None)?;
    socket.write_all(&body)
}

/// Fails when the other side has gone.
pub(crate) fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = 0_usize.to_ne_bytes();
    let mut space = nix::cmsg_space!([RawFd; 4]);
    let mut header = [IoSliceMut::new(&mut length)];
    let received = recvmsg::<()>(socket.as_raw_fd(), &mut header, Some(&mut space), MsgFlags::MSG_WAITALL)?;
    if received.bytes < size_of::<usize>() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut files = Vec::new();
    for attachment in received.cmsgs()? {
        let ControlMessageOwned::ScmRights(descriptors) = attachment else { continue };
        for descriptor in descriptors {
            // SAFETY: the kernel has just opened this descriptor for us, and nothing else owns it.
            let file = unsafe { OwnedFd::from_raw_fd(descriptor) };
            fcntl(&file, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
            files.push(file);
        }
    }
    let mut body = vec![0; usize::from_ne_bytes(length)];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, files))
}

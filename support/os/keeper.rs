//! A run's side of its keeper process.

use std::{
    io,
    net::{Shutdown, TcpListener},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{
    helper,
    wire::{self, Ending, Launch, Order, Ticket},
};
use crate::domain::error::{Context, Result, bail};

/// Dropping it ends every process of the run and, unless told to keep it, removes the folder.
#[derive(Debug)]
pub(crate) struct Keeper {
    socket: Arc<UnixStream>,
    tickets: AtomicU64,
    process: Child,
}

impl Keeper {
    /// With `isolated_port`, the run gets a network of loopback alone, in which that port is bound.
    pub fn start(folder: &Path, isolated_port: Option<u16>) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        helper::install(folder)?;
        let (program, arguments) = helper::in_sandbox(folder, "keeper");
        let mut command = Command::new(program);
        command.args(arguments).arg(folder).args(isolated_port.map(|port| port.to_string()));
        let process = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { socket: socket.into(), tickets: 0.into(), process })
    }

    /// The port that a keeper without network has bound inside its namespace.
    pub fn isolated_listener(&self) -> Result<TcpListener> {
        match wire::receive::<Option<String>>(&self.socket).context("the keeper process died")? {
            (None, mut files) if !files.is_empty() => Ok(files.remove(0).into()),
            (cause, _) => bail!(
                "--no-network cannot be enforced: {}. It needs Linux, and either root or unprivileged user namespaces.",
                cause.unwrap_or_default()
            ),
        }
    }

    pub fn spawn(&self, launch: Launch, [stdin, stdout, stderr]: [BorrowedFd; 3]) -> io::Result<Process> {
        let (ending, theirs) = io::pipe()?;
        let ticket = self.tickets.fetch_add(1, Ordering::Relaxed);
        wire::send(&self.socket, &Order::Spawn(ticket, launch), &[stdin, stdout, stderr, theirs.as_fd()])?;
        let pipe = pipe::Receiver::from_owned_fd(ending.into())?;
        Ok(Process { keeper: Arc::clone(&self.socket), ticket, pipe, ending: Vec::new() })
    }

    pub fn sweep(&self) -> io::Result<Vec<String>> {
        wire::send(&self.socket, &Order::Sweep, &[])?;
        Ok(wire::receive(&self.socket)?.0)
    }

    pub fn keep(&self) -> io::Result<()> {
        wire::send(&self.socket, &Order::Keep, &[])
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.socket.shutdown(Shutdown::Both).ok();
        self.process.wait().ok();
    }
}

/// A process in the sandbox.
pub(crate) struct Process {
    keeper: Arc<UnixStream>,
    ticket: Ticket,
    pipe: pipe::Receiver,
    ending: Vec<u8>,
}

impl Process {
    /// Sends SIGINT to it alone, unless it has ended.
    pub fn interrupt(&self) -> io::Result<()> {
        wire::send(&self.keeper, &Order::Interrupt(self.ticket), &[])
    }

    /// How it ended, or why it never started.
    pub async fn wait(&mut self) -> Result<ExitStatus, String> {
        self.pipe.read_to_end(&mut self.ending).await.map_err(|cause| cause.to_string())?;
        let ending: Ending = serde_json::from_slice(&self.ending).map_err(|_| "the keeper process died")?;
        ending.map(ExitStatus::from_raw)
    }
}

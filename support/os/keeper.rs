//! A run's side of its keeper process.

use std::{
    io,
    net::{Shutdown, TcpListener},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::{net::UnixStream, process::ExitStatusExt},
    },
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use tokio::{io::AsyncReadExt, net::unix::pipe};

use super::{
    containment::Policy,
    helper,
    wire::{self, Ending, Launch, Order, Ready, Ticket},
};

/// Dropping it ends every process of the run and, unless told to keep it, removes the folder.
#[derive(Debug)]
pub(crate) struct Keeper {
    socket: Arc<UnixStream>,
    tickets: AtomicU64,
    process: Child,
    pub ready: Ready,
}

/// Why there is no keeper.
#[derive(Debug)]
pub(crate) enum Refusal {
    /// The system refuses the policy's means.
    Unenforceable(String),
    Failed(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self::Failed(cause)
    }
}

impl Keeper {
    /// Also gives the ports that are bound in the run's own network, if it has one.
    /// A keeper that cannot enforce `policy` ends, and leaves the folder as it was.
    pub fn start(policy: &Policy) -> Result<(Self, Vec<TcpListener>), Refusal> {
        let (socket, theirs) = UnixStream::pair()?;
        helper::install(&policy.folder)?;
        let (program, arguments) = helper::in_sandbox(&policy.folder, "keeper");
        let mut command = Command::new(program);
        command.args(arguments).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn()?;
        // It holds the keeper's end of the socket open.
        drop(command);
        let mut keeper = Self { socket: socket.into(), tickets: 0.into(), process, ready: Ready::default() };
        wire::send(&keeper.socket, policy, &[])?;
        let (answer, _) = wire::receive::<Result<Ready, String>>(&keeper.socket)?;
        keeper.ready = answer.map_err(Refusal::Unenforceable)?;
        let mut listeners = Vec::new();
        for _ in 0..keeper.ready.listeners {
            listeners.extend(wire::receive::<()>(&keeper.socket)?.1.into_iter().map(TcpListener::from));
        }
        Ok((keeper, listeners))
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

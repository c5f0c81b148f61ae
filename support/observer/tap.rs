//! The tap: stands between Codex and one hook, and logs what passes.
//!
//! The hook gets Codex's own stdin pipe, unread, and the tap ends as the hook does.

use std::{
    collections::VecDeque,
    ffi::OsString,
    fs::File,
    io::{self, PipeReader, Read, Write},
    os::{
        fd::AsFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{Command, ExitStatus},
    time::Instant,
};

use nix::{
    fcntl::{SpliceFFlags, tee},
    poll::{PollFd, PollFlags, PollTimeout, poll},
    sys::{
        signal::{self, SigSet},
        signalfd::{SfdFlags, SignalFd},
    },
    unistd,
};

use super::{GAP, Logged, hook_process::HookProcess, socket_path};

/// Codex writes the payload right after it starts a hook. Anything slower is no hook.
const PAYLOAD_WAIT_MS: u16 = 30_000;
const KEPT_START: usize = 256 << 10;
/// A hook's verdict, or its error, comes last.
const KEPT_END: usize = 64 << 10;

struct Log(File);

impl Log {
    /// A log that cannot be written must not change what the hook does.
    fn add(&self, entry: &Logged) {
        if let Ok(line) = serde_json::to_string(entry) {
            (&self.0).write_all((line + "\n").as_bytes()).ok();
        }
    }
}

/// The arguments are the observer's folder, the shell, and the hook's command.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    let [folder, shell, command] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let Ok((log, _presence)) = announce(Path::new(folder)) else {
        return Err(Command::new(shell).arg("-c").arg(command).exec());
    };
    let stdin = peek().unwrap_or_default();
    log.add(&Logged::Start {
        command: command.to_string_lossy().into(),
        stdin: String::from_utf8_lossy(&stdin).into(),
        began: super::Moment::now(),
    });

    let began = Instant::now();
    let (hook, [stdout, stderr]) = HookProcess::start(shell, command)?;
    let streams =
        vec![Stream::new(stdout, io::stdout(), Logged::Stdout), Stream::new(stderr, io::stderr(), Logged::Stderr)];
    let status = follow(&hook, streams, &log, |status| {
        let stdin_unread = has_input(0).unwrap_or(false) && peek().is_ok_and(|left| left.len() >= stdin.len());
        log.add(&Logged::Exit { status: status.into_raw(), stdin_unread, millis: began.elapsed().as_millis() as u64 });
        // Codex may still be writing, and must meet the closed pipe now.
        Ok(unistd::dup2_stdin(File::open("/dev/null")?)?)
    })?;
    log.add(&Logged::Closed);
    if let Some(fatal) = status.signal() {
        signal::raise(signal::Signal::try_from(fatal).unwrap_or(signal::SIGKILL))?;
    }
    std::process::exit(status.code().unwrap_or(1))
}

/// Opens a log and tells the run its name. The connection stays open for as long as the tap lives.
fn announce(folder: &Path) -> io::Result<(Log, UnixStream)> {
    let (file, path) = tempfile::Builder::new().prefix("hook-").suffix(".jsonl").tempfile_in(folder)?.keep()?;
    let mut presence = UnixStream::connect(socket_path(&File::open(folder)?))?;
    presence.write_all(path.file_name().unwrap_or_default().as_encoded_bytes())?;
    Ok((Log(file), presence))
}

fn has_input(wait_ms: u16) -> io::Result<bool> {
    let stdin = io::stdin();
    let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
    poll(&mut watched, wait_ms)?;
    Ok(watched[0].revents().is_some_and(|ready| ready.contains(PollFlags::POLLIN)))
}

/// What stdin holds, left in place: as much as a pipe takes, which is 64 KiB.
fn peek() -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if has_input(PAYLOAD_WAIT_MS)? {
        let (mut copy, sink) = io::pipe()?;
        tee(io::stdin(), sink, usize::MAX >> 1, SpliceFFlags::SPLICE_F_NONBLOCK)?;
        copy.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Relays the hook's output until it has exited and nothing holds that output open, in either order.
/// One thread is the cheapest, and enough: it blocks only where the hook's own write would have.
fn follow(
    hook: &HookProcess,
    mut streams: Vec<Stream>,
    log: &Log,
    on_exit: impl Fn(ExitStatus) -> io::Result<()>,
) -> io::Result<ExitStatus> {
    // Blocked only now, so that the hook does not inherit it.
    let deaths = SigSet::from(signal::SIGCHLD);
    deaths.thread_block()?;
    let deaths = SignalFd::with_flags(&deaths, SfdFlags::SFD_NONBLOCK)?;
    let (mut status, mut buffer) = (None, vec![0; 1 << 16]);
    loop {
        deaths.read_signal()?;
        if status.is_none() {
            status = hook.try_wait()?;
            status.map(&on_exit).transpose()?;
        }
        if let (Some(status), []) = (status, &streams[..]) {
            return Ok(status);
        }
        let sources = streams.iter().map(|stream| stream.from.as_fd()).chain([deaths.as_fd()]);
        let mut watched: Vec<_> = sources.map(|source| PollFd::new(source, PollFlags::POLLIN)).collect();
        poll(&mut watched, PollTimeout::NONE)?;
        let mut quiet = watched.iter().map(|source| source.any() == Some(false)).collect::<Vec<_>>().into_iter();
        streams.retain_mut(|stream| quiet.next() == Some(true) || stream.relay(&mut buffer, log).unwrap_or(false));
    }
}

/// The hook's stdout or stderr, on its way to Codex.
struct Stream {
    from: PipeReader,
    to: Box<dyn Write>,
    entry: fn(Vec<u8>) -> Logged,
    length: usize,
    end: VecDeque<u8>,
}

impl Stream {
    fn new(from: PipeReader, to: impl Write + 'static, entry: fn(Vec<u8>) -> Logged) -> Self {
        Self { from, to: Box::new(to), entry, length: 0, end: VecDeque::new() }
    }

    /// Passes on what is there. Says whether more may come.
    fn relay(&mut self, buffer: &mut [u8], log: &Log) -> io::Result<bool> {
        let chunk = self.from.read(buffer).map(|length| &buffer[..length])?;
        self.capture(chunk, log);
        self.to.write_all(chunk)?;
        self.to.flush()?;
        Ok(!chunk.is_empty())
    }

    /// Logs the start as it comes, and the end of a longer output at the last, empty chunk.
    fn capture(&mut self, chunk: &[u8], log: &Log) {
        let room = KEPT_START.checked_sub(self.length);
        self.length += chunk.len();
        self.end.extend(chunk);
        self.end.drain(..self.end.len().saturating_sub(KEPT_END));
        let kept = match (room, chunk) {
            (Some(_), []) | (None, [_, ..]) => return,
            (Some(room), _) if chunk.len() <= room => chunk.to_vec(),
            (Some(room), _) => [&chunk[..room], GAP.as_bytes()].concat(),
            (None, []) => self.end.drain(..).collect(),
        };
        log.add(&(self.entry)(kept));
    }
}

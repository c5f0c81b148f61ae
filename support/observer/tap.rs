//! The tap: stands between Codex and one hook, and logs what passes.
//!
//! The hook gets Codex's own stdin pipe, unread, and the tap ends as the hook does.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    os::{
        fd::AsFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    path::Path,
    process::{Command, Stdio},
    sync::Mutex,
    time::Instant,
};

use nix::{
    fcntl::{SpliceFFlags, tee},
    poll::{PollFd, PollFlags, poll},
    sys::{prctl, signal},
    unistd,
};

use super::{Logged, MAX_OUTPUT, socket_path};

/// Codex writes the payload right after it starts a hook. Anything slower is no hook.
const PAYLOAD_WAIT_MS: u16 = 30_000;

struct Log(Mutex<File>);

impl Log {
    /// A log that cannot be written must not change what the hook does.
    fn add(&self, entry: &Logged) {
        if let (Ok(mut file), Ok(line)) = (self.0.lock(), serde_json::to_string(entry)) {
            file.write_all((line + "\n").as_bytes()).ok();
        }
    }
}

/// The arguments are the observer's folder, the shell, and the hook's command.
pub(crate) fn serve(arguments: &[OsString]) -> io::Result<()> {
    let [folder, shell, command] = arguments else { return Err(io::ErrorKind::InvalidInput.into()) };
    let mut hook = Command::new(shell);
    hook.arg("-c").arg(command);
    let Ok((log, _presence)) = announce(Path::new(folder)) else { return Err(hook.exec()) };
    let stdin = peek().unwrap_or_default();
    log.add(&Logged::Start {
        command: command.to_string_lossy().into(),
        stdin: String::from_utf8_lossy(&stdin).into(),
    });

    let tap = unistd::getpid();
    // SAFETY: both calls are async-signal-safe.
    unsafe {
        // On a time-out, older releases kill only the process that they started, which is the tap.
        hook.pre_exec(move || {
            prctl::set_pdeathsig(signal::SIGKILL)?;
            if unistd::getppid() == tap { Ok(()) } else { Err(io::ErrorKind::BrokenPipe.into()) }
        })
    };
    let began = Instant::now();
    let mut child = hook.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let status = std::thread::scope(|scope| {
        scope.spawn(|| relay(stdout?, io::stdout(), &log, Logged::Stdout).ok());
        scope.spawn(|| relay(stderr?, io::stderr(), &log, Logged::Stderr).ok());
        let status = child.wait()?;
        let stdin_unread = has_input(0)? && peek()?.len() >= stdin.len();
        log.add(&Logged::Exit { status: status.into_raw(), stdin_unread, millis: began.elapsed().as_millis() as u64 });
        // Codex may still be writing, and must meet the closed pipe now.
        unistd::dup2_stdin(File::open("/dev/null")?)?;
        io::Result::Ok(status)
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
    Ok((Log(Mutex::new(file)), presence))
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

fn relay(mut from: impl Read, mut to: impl Write, log: &Log, entry: fn(Vec<u8>) -> Logged) -> io::Result<()> {
    let (mut buffer, mut room) = (vec![0; 1 << 16], MAX_OUTPUT);
    loop {
        let chunk = from.read(&mut buffer).map(|length| &buffer[..length])?;
        if chunk.is_empty() {
            return Ok(());
        }
        if room > 0 {
            let logged = &chunk[..chunk.len().min(room)];
            room -= logged.len();
            log.add(&entry(logged.to_vec()));
        }
        to.write_all(chunk)?;
        to.flush()?;
    }
}

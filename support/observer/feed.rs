//! Passing a hook its stdin, so that Codex finishes its write only if it would have without the tap.
//!
//! Old releases fail a hook that exits before Codex has written all of the payload. A payload that
//! fits in a pipe is passed on in one go. A larger one is taken from Codex a small piece at a time,
//! each only after the hook has read the last, so that the second pipe adds no room.

use std::{
    fs::File,
    io::{self, PipeReader, PipeWriter, Read, Write},
    os::fd::AsFd,
    sync::{Arc, Weak},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use super::log::{self, Log};
use crate::os::descriptors::{has_no_reader, has_no_writer, unread_bytes, wait_for_input};

/// Codex writes the payload right after it starts a hook. Anything slower is no hook.
const PAYLOAD_WAIT_MS: u16 = 30_000;
/// How long Codex may take to close the pipe after it has written a small payload.
const CLOSE_WAIT: Duration = Duration::from_millis(200);
const PIPE_SIZE: usize = 64 << 10;
/// Less than a page, so that on Linux the first piece frees no room in Codex's pipe.
const PIECE: usize = 4_000;
const MAX_KEPT: usize = 4 << 20;

pub(super) struct Feed {
    /// The hook's end of its pipe, held to see how much it has yet to read.
    hooks_end: Arc<PipeReader>,
    /// The length of the payload, if it was passed on in one go.
    whole: Option<usize>,
}

#[derive(Default)]
struct Piece {
    bytes: Vec<u8>,
    is_last: bool,
}

/// The start of a hook's stdin, and the pipe with the rest.
pub(super) struct Payload {
    first: Piece,
    source: File,
    /// None if the process is no hook.
    pub event: Option<String>,
}

impl Payload {
    /// Takes over this process's stdin.
    pub fn take(log: &Log) -> io::Result<Self> {
        let source = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
        let mut first = Piece::default();
        if wait_for_input(&source, PAYLOAD_WAIT_MS) {
            let began = Instant::now();
            wait_until(|| has_no_writer(&source) || unread_bytes(&source) >= PIPE_SIZE || began.elapsed() > CLOSE_WAIT);
            first = Piece::take(&source);
        }
        log.add_bytes("stdin", &first.bytes);
        let event = log::event_in(&String::from_utf8_lossy(&first.bytes)).map(str::to_owned);
        if event.is_none() {
            // The run must not wait for its end.
            log.file.unlock()?;
        }
        Ok(Self { first, source, event })
    }
}

impl Feed {
    /// Also gives the hook's stdin, and the thread that fills it.
    pub fn start(
        Payload { first, source, .. }: Payload,
        log: &Arc<Log>,
    ) -> io::Result<(Self, PipeReader, JoinHandle<()>)> {
        let (reader, writer) = io::pipe()?;
        let (length, hooks_end) = (first.bytes.len(), Arc::new(reader.try_clone()?));
        let feed = Self { whole: first.is_last.then_some(length), hooks_end };
        let (watched, log) = (Arc::downgrade(&feed.hooks_end), Arc::clone(log));
        let feeder = thread::spawn(move || pass_on(first, &source, writer, &watched, &log));
        wait_until(|| length == 0 || unread_bytes(&reader) > 0);
        Ok((feed, reader, feeder))
    }

    /// Lets go of the pipe once the hook has exited. Says whether the hook left its stdin unread.
    pub fn finish(self) -> bool {
        let left = unread_bytes(&*self.hooks_end);
        left > 0 && self.whole.is_none_or(|length| left == length)
    }
}

impl Piece {
    fn take(mut source: &File) -> Self {
        let mut bytes = Vec::new();
        if has_no_writer(source) {
            source.read_to_end(&mut bytes).ok();
            return Self { bytes, is_last: true };
        }
        bytes.resize(PIECE, 0);
        let length = source.read(&mut bytes).unwrap_or_default();
        bytes.truncate(length);
        Self { bytes, is_last: length == 0 }
    }
}

fn pass_on(mut piece: Piece, source: &File, mut writer: PipeWriter, hooks_end: &Weak<PipeReader>, log: &Log) {
    let mut room = MAX_KEPT - piece.bytes.len().min(MAX_KEPT);
    while writer.write_all(&piece.bytes).is_ok() && !piece.is_last {
        wait_until(|| hooks_end.upgrade().is_none_or(|reader| unread_bytes(&*reader) == 0));
        if has_no_reader(&writer) && !has_no_writer(source) {
            return;
        }
        piece = Piece::take(source);
        let kept = piece.bytes.len().min(room);
        log.add_bytes("stdin", &piece.bytes[..kept]);
        room -= kept;
    }
}

/// No portable call waits for a pipe to become empty or full, so this looks again and again.
fn wait_until(is_done: impl Fn() -> bool) {
    let mut pause = Duration::from_micros(20);
    while !is_done() {
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(2));
    }
}

//! The tar stream in a file or a pipe, plain or gzipped.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, IsTerminal, Read},
    os::{fd::AsFd, unix::fs::FileTypeExt},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use flate2::bufread::GzDecoder;
use nix::{
    fcntl::{FcntlArg, OFlag, fcntl},
    poll::{PollFd, PollFlags, poll},
};

use super::{Error, file};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const WRITER_WAIT_MS: u16 = 10_000;
const STOP_CHECK_MS: u16 = 100;

pub(super) fn open(path: &Path, stop: &Arc<AtomicBool>) -> Result<Box<dyn Read>, Error> {
    let unreadable = Error::io("read the archive");
    let (file, when_empty) = if path == Path::new("/dev/stdin") {
        if io::stdin().is_terminal() {
            return Err(Error::NoWriter);
        }
        // Opening it by name fails if it is a socket, or another user's pipe.
        (io::stdin().as_fd().try_clone_to_owned().map_err(&unreadable)?.into(), Error::EmptyArchive)
    } else {
        let file = file::open_at_once(path).map_err(&unreadable)?;
        let kind = file.metadata().map_err(&unreadable)?.file_type();
        if !kind.is_file() && !kind.is_fifo() {
            return Err(Error::BrokenArchive);
        }
        let stirred = wait_for_writer(&file).map_err(&unreadable)?;
        (file, if stirred { Error::EmptyArchive } else { Error::NoWriter })
    };
    let mut input = Stoppable { has_writer: !matches!(when_empty, Error::NoWriter), file, stop: Arc::clone(stop) };
    // A pipe may give the first bytes one at a time.
    let mut start = Vec::new();
    if input.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start).map_err(&unreadable)? == 0 {
        return Err(when_empty);
    }
    let is_gzip = start == GZIP_MAGIC;
    let reader = BufReader::new(Cursor::new(start).chain(input));
    Ok(if is_gzip { Box::new(GzipMembers(Some(GzDecoder::new(reader)))) } else { Box::new(reader) })
}

/// Gives a FIFO's writer time to open it, and says whether anything happened in that time.
/// Reads then wait for a slow writer, but end at once if there is none.
fn wait_for_writer(file: &File) -> io::Result<bool> {
    let stirred = is_ready(file, WRITER_WAIT_MS)?;
    fcntl(file, FcntlArg::F_SETFL(OFlag::empty()))?;
    Ok(stirred)
}

/// A file whose reads fail once `stop` is set, even while they wait for a writer.
struct Stoppable {
    file: File,
    stop: Arc<AtomicBool>,
    /// Polling a FIFO that nobody has opened would wait for ever, where a read ends at once.
    has_writer: bool,
}

impl Read for Stoppable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.stop.load(Ordering::Relaxed) {
            if !self.has_writer || is_ready(&self.file, STOP_CHECK_MS)? {
                let length = self.file.read(buffer)?;
                self.has_writer = true;
                return Ok(length);
            }
        }
        Err(io::Error::other("stopped"))
    }
}

fn is_ready(file: &File, wait_ms: u16) -> io::Result<bool> {
    Ok(poll(&mut [PollFd::new(file.as_fd(), PollFlags::POLLIN)], wait_ms)? > 0)
}

/// All members of a gzip file. `MultiGzDecoder` would fail on the zeros with which BSD tar pads its output.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let another_follows = member.get_mut().fill_buf()?.first() == GZIP_MAGIC.first();
            self.0 = self.0.take().filter(|_| another_follows).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}

//! A session file as a stream of records.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use serde_json::Value;

use crate::domain::error::{Context, Result, bail};

/// A line holds a prompt's pictures, and after a compaction the whole history.
const MAX_LINE: u64 = 64 << 20;

pub(super) struct Lines<'a> {
    file: &'a Path,
    reader: Box<dyn BufRead>,
    /// Of the line that was read last.
    pub number: usize,
}

/// The decoder ends with the first frame of a file, and what was added later is in further ones.
struct Frames(Option<StreamingDecoder<BufReader<File>, FrameDecoder>>);

impl Read for Frames {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(mut frame) = self.0.take() {
            if let length @ 1.. = frame.read(buffer)? {
                self.0 = Some(frame);
                return Ok(length);
            }
            let mut rest = frame.into_inner();
            if !rest.fill_buf()?.is_empty() {
                self.0 = Some(StreamingDecoder::new(rest).map_err(io::Error::other)?);
            }
        }
        Ok(0)
    }
}

/// Whether it starts as Codex starts a session.
pub(crate) fn is_a_session(file: &Path) -> bool {
    check_session(file).is_ok()
}

pub(crate) fn check_session(file: &Path) -> Result<()> {
    // It is read more than once.
    if !file.is_file() {
        bail!("{} is no plain file", file.display());
    }
    Lines::of(file)?.start().map(drop)
}

impl<'a> Lines<'a> {
    pub fn of(file: &'a Path) -> Result<Self> {
        let opened = File::open(file).context(file.display())?;
        let bytes: Box<dyn Read> = match file.extension().is_some_and(|end| end.eq_ignore_ascii_case("zst")) {
            true => Box::new(Frames(Some(StreamingDecoder::new(BufReader::new(opened)).context(file.display())?))),
            false => Box::new(opened),
        };
        Ok(Self { file, reader: Box::new(BufReader::new(bytes)), number: 0 })
    }

    /// What the first record says of the session.
    pub fn start(&mut self) -> Result<Value> {
        match self.next()? {
            Some(mut first) if first["type"] == "session_meta" => Ok(first["payload"].take()),
            _ => bail!(
                "{} is no Codex session file, for it does not start with a `session_meta` line\n\
                 Codex keeps them as rollout-*.jsonl, under ~/.codex/sessions.",
                self.file.display()
            ),
        }
    }

    /// Null for a line that is damaged or cut off.
    pub fn next(&mut self) -> Result<Option<Value>> {
        loop {
            let mut line = Vec::new();
            self.number += 1;
            match self.reader.by_ref().take(MAX_LINE + 1).read_until(b'\n', &mut line) {
                Ok(0) => return Ok(None),
                Ok(length) if length as u64 > MAX_LINE => {
                    bail!(
                        "{}:{}: a line is longer than the limit of {} MiB",
                        self.file.display(),
                        self.number,
                        MAX_LINE >> 20
                    )
                }
                Ok(_) if line.trim_ascii().is_empty() => continue,
                Ok(_) => {}
                // A compressed file was cut off.
                Err(error) if error.raw_os_error().is_none() => {}
                Err(error) => return Err(error).context(self.file.display()),
            }
            let text = String::from_utf8_lossy(&line);
            return Ok(Some(serde_json::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()));
        }
    }
}

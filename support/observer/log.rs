//! The files in which taps write down what they see, as they go, since a tap can be killed.
//!
//! One run of a hook has `<name>.log`, and its bytes as they were in `<name>.stdin`, `.stdout` and
//! `.stderr`. The witness writes `.activity`, and the instruments `.inspected`. The tap holds a lock on the log for
//! as long as it lives, and adds the name to a list.

use std::{
    env,
    fs::{self, File, TryLockError},
    io::{self, Write},
    path::{Path, PathBuf},
    process,
};

use serde::{Deserialize, Serialize};

use crate::domain::{
    activity::{Activity, Inspection},
    observation::{Exit, Moment, Observation},
};

/// The file that lists the runs, one a line, in the order in which they started.
pub(super) const STARTED: &str = ".started";

const ACTIVITY: &str = "activity";

/// One line of a log.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Entry {
    Started {
        command: String,
        plugin_root: Option<PathBuf>,
        began: Moment,
    },
    Ended {
        exit: Exit,
        stdin_unread: bool,
        millis: u64,
    },
    Inspected(Box<Inspection>),
    /// Nothing holds the hook's output open any more.
    OutputClosed {
        millis: u64,
    },
}

/// The tap's side. A file that cannot be written must not change what the hook does, so most errors are dropped.
pub(super) struct Log {
    path: PathBuf,
    pub file: File,
}

impl Log {
    pub fn begin(folder: &Path, command: String, began: Moment) -> io::Result<Self> {
        let name = format!("{}-{}.log", began.0, process::id());
        let path = folder.join(&name);
        let log = Self { file: File::create_new(&path)?, path };
        log.file.lock()?;
        log.add(&Entry::Started { command, plugin_root: env::var("PLUGIN_ROOT").ok().map(Into::into), began });
        File::options().append(true).open(folder.join(STARTED))?.write_all((name + "\n").as_bytes())?;
        Ok(log)
    }

    pub fn add(&self, entry: &Entry) {
        if let Ok(line) = serde_json::to_string(entry) {
            (&self.file).write_all((line + "\n").as_bytes()).ok();
        }
    }

    /// Adds to what is kept of `stream`: `stdin`, `stdout` or `stderr`.
    pub fn add_bytes(&self, stream: &str, bytes: &[u8]) {
        if !bytes.is_empty() {
            let file = File::options().append(true).create(true).open(self.beside(stream));
            file.and_then(|mut file| file.write_all(bytes)).ok();
        }
    }

    /// All that is known so far. The last whole line counts.
    pub fn add_activity(&self, activity: &Activity) {
        if let Ok(line) = serde_json::to_string(activity) {
            self.add_bytes(ACTIVITY, (line + "\n").as_bytes());
        }
    }

    pub fn beside(&self, extension: &str) -> PathBuf {
        self.path.with_extension(extension)
    }
}

pub(super) fn is_being_written(log: &Path) -> bool {
    File::open(log).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The event that a hook's stdin names. It is found by its text, because a payload that is cut is no JSON.
pub(super) fn event_in(stdin: &str) -> Option<&str> {
    Some(stdin.split_once("\"hook_event_name\":\"")?.1.split_once('"')?.0)
}

/// What has been written so far. None if the process has shown no sign of being a hook.
pub(super) fn read(log: &Path) -> io::Result<Option<Observation>> {
    let text = |stream| String::from_utf8_lossy(&fs::read(log.with_extension(stream)).unwrap_or_default()).into_owned();
    let (entries, stdin) = (fs::read(log)?, text("stdin"));
    let Some(event) = event_in(&stdin).map(str::to_owned) else { return Ok(None) };
    let mut seen = Observation { event, stdin, stdout: text("stdout"), stderr: text("stderr"), ..Default::default() };
    seen.activity = text(ACTIVITY).lines().rev().find_map(|line| serde_json::from_str(line).ok());
    for entry in serde_json::Deserializer::from_slice(&entries).into_iter().map_while(Result::ok) {
        match entry {
            Entry::Started { command, plugin_root, began } => {
                (seen.command, seen.plugin_root, seen.began) = (command, plugin_root, began);
            }
            Entry::Inspected(inspection) => seen.inspection = Some(*inspection),
            Entry::Ended { exit, stdin_unread, millis } => {
                (seen.exit, seen.stdin_unread, seen.millis) = (Some(exit), stdin_unread, Some(millis));
            }
            Entry::OutputClosed { millis } => (seen.output_closed, seen.closed_millis) = (true, Some(millis)),
        }
    }
    Ok(Some(seen))
}

//! What the observer saw of one hook process.

use std::{
    fmt,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    activity::{Activity, Inspection},
    event::spelling_free,
    lack::{Lack, Withheld},
};

/// Stands between the start and the end of an output that was too long to keep. Codex gets all of it.
pub(crate) const GAP: &str = "\n[not captured]\n";

/// All that tells whose run a process is: its event, its command, and its plugin among several.
pub(crate) type ProcessKey = (String, String, Option<PathBuf>);

/// One run of a hook command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Observation {
    pub command: String,
    /// Its `PLUGIN_ROOT`, where the run installed several plugins. Two can have one and the same command.
    pub plugin_root: Option<PathBuf>,
    /// As its stdin names it.
    pub event: String,
    /// As the hook got it, up to the observer's limit.
    pub stdin: String,
    pub stdout: String,
    pub stderr: String,
    /// None when it was killed with its tap.
    pub exit: Option<Exit>,
    pub began: Moment,
    pub millis: Option<u64>,
    pub stdin_unread: bool,
    /// Nothing held its output open any more.
    pub output_closed: bool,
    /// When that came, from its start. Codex waits so long, even after its exit.
    pub closed_millis: Option<u64>,
    /// None where the witness was switched off, or was killed before it could look.
    pub activity: Option<Activity>,
    /// From the second look.
    pub inspection: Option<Inspection>,
    pub collected: Collected,
    /// What the disk showed afterwards.
    pub lacks: Vec<Lack>,
    /// What containment refused it, if that is what it failed for.
    pub withheld: Option<Withheld>,
    /// What containment refused it, if it went on without.
    pub did_without: Option<Withheld>,
}

/// Microseconds on the system's clock, which every process of a run shares.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Moment(pub u64);

impl Moment {
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as u64)
    }
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Exit {
    Code(i32),
    Signal(i32),
}

impl From<std::process::ExitStatus> for Exit {
    fn from(status: std::process::ExitStatus) -> Self {
        use std::os::unix::process::ExitStatusExt;
        status.code().map_or_else(|| Self::Signal(status.signal().unwrap_or_default()), Self::Code)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit {code}"),
            Self::Signal(signal) => write!(f, "signal {signal}"),
        }
    }
}

/// When an observation was taken in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Collected {
    #[default]
    InTime,
    /// As one Codex made way for the next, which cannot have reported it.
    AtRestart,
    /// Once a run that broke off had been swept, so the sweep may be what killed it.
    AfterSweep,
}

impl Observation {
    pub fn key(&self) -> ProcessKey {
        (spelling_free(&self.event), self.command.clone(), self.plugin_root.clone())
    }

    /// Its stdin, parsed. Null where that was too long to keep whole.
    pub fn payload(&self) -> Value {
        serde_json::from_str(&self.stdin).unwrap_or_default()
    }

    /// Then Codex was still writing it when the hook exited.
    pub fn left_a_long_stdin_unread(&self) -> bool {
        self.stdin_unread && self.payload().is_null()
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.exit? {
            Exit::Code(code) => Some(code),
            Exit::Signal(_) => None,
        }
    }

    /// `exit 1`, or how else it ended.
    pub fn ending(&self) -> String {
        match self.exit {
            Some(exit) => exit.to_string(),
            None if self.collected == Collected::AfterSweep => "killed".into(),
            None => "killed by Codex".into(),
        }
    }
}

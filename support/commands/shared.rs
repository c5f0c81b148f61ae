//! The arguments that several commands take.

use std::{env, path::PathBuf};

use clap::Args;

use crate::{
    Codex, Scenario,
    catalogue::{self, Entry},
    codex::selection::{self, Target},
    error::{Result, bail},
    scenario::Secrets,
    text,
};

#[derive(Args)]
pub(super) struct Releases {
    /// Comma-separated: versions, ranges (A..B), `latest`, `ci`, `all` [default: CODEX_BIN, or CODEX_VERSIONS]
    #[arg(long, value_name = "RELEASES")]
    pub codex: Option<String>,
}

impl Releases {
    pub fn targets(&self) -> Result<Vec<Target>> {
        selection::select(self.codex.as_deref())
    }

    pub fn fetch(&self) -> Result<Vec<Codex>> {
        self.targets()?.iter().map(Target::fetch).collect()
    }
}

#[derive(Args)]
pub(super) struct Scenarios {
    /// Scenario files or folders [default: tests/scenarios, or else the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only the scenarios whose name holds TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

impl Scenarios {
    pub fn load(&self, snapshots: Option<&PathBuf>) -> Result<Vec<Entry>> {
        let mut entries = catalogue::load(&self.paths, snapshots.map(PathBuf::as_path))?;
        let filter = self.filter.as_deref().unwrap_or_default().to_lowercase();
        entries.retain(|entry| entry.name.to_lowercase().contains(&filter));
        if entries.is_empty() {
            bail!("no scenario's name holds `{filter}`");
        }
        Ok(entries)
    }
}

/// What `drive` and `check` take in place of a scenario's keys.
#[derive(Args)]
pub(super) struct Preparation {
    /// Set a variable for Codex and its hooks; NAME alone passes it on from this shell
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// A shell command to run in the workspace before Codex starts
    #[arg(long, value_name = "COMMAND")]
    pub setup: Option<String>,
    /// Pass an override on to Codex
    #[arg(short, long, value_name = "KEY=VALUE")]
    config: Vec<String>,
}

impl Preparation {
    pub fn apply_to(&self, mut scenario: Scenario) -> Result<Scenario> {
        for variable in &self.env {
            scenario = match (variable.split_once('='), env::var(variable)) {
                (Some((name, value)), _) => scenario.env(name, value),
                (None, Ok(value)) => scenario.env(variable, value),
                (None, Err(_)) => bail!("an `--env` names a variable that is not set; write NAME=VALUE"),
            };
        }
        Ok(Scenario { setup: self.setup.clone(), flags: self.config.clone(), ..scenario })
    }
}

/// This process's command line. A credential becomes a variable for the reader to export.
pub(super) fn rerun_command(secrets: &Secrets) -> String {
    let word = |argument: String| match argument.trim_start_matches("--env=").split_once('=') {
        Some((name, value)) if crate::scenario::is_credential(name, value) && !name.contains(' ') => {
            text::shell_word(&argument[..argument.len() - value.len() - 1])
        }
        _ => text::shell_word(&secrets.hide(&argument)),
    };
    env::args_os().map(|argument| word(argument.to_string_lossy().into())).collect::<Vec<_>>().join(" ")
}

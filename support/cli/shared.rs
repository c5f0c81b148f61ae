//! The arguments that several commands take.

use std::{
    env,
    path::{Path, PathBuf},
};

use clap::Args;

use crate::{
    codex::{
        Codex,
        selection::{self, Target},
    },
    domain::{
        error::{Result, bail},
        text,
    },
    scenario::{Plan, triggers::Script},
    workflows::{
        catalogue::{self, Entry},
        options::Environment,
    },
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

    /// Whether the user left the choice to hooktrace.
    pub fn are_the_default(&self) -> bool {
        let chosen = self.codex.clone().or_else(|| variable("CODEX_BIN")).or_else(|| variable("CODEX_VERSIONS"));
        chosen.is_none_or(|list| list.trim().eq_ignore_ascii_case("default"))
    }
}

/// A script that exports a variable as empty means the default.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

#[derive(Args)]
pub(super) struct Scenarios {
    /// Scenario files or folders, or `-` for one scenario on stdin [default: tests/hooks and tests/scenarios, or else the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only the scenarios whose name holds TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

impl Scenarios {
    pub fn are_on_stdin(&self) -> bool {
        self.paths == [Path::new("-")]
    }

    /// Whether they are all that their folders hold.
    pub fn are_whole_folders(&self) -> bool {
        self.filter.is_none() && self.paths.iter().all(|path| text::with_home(path).is_dir())
    }

    pub fn load(&self, snapshots: Option<&Path>) -> Result<Vec<Entry>> {
        if self.are_on_stdin() {
            return Ok(vec![Entry::from_stdin()?]);
        }
        let paths: Vec<_> = self.paths.iter().map(text::with_home).collect();
        let mut entries = catalogue::load(&paths, snapshots.map(text::with_home).as_deref())?;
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
    #[command(flatten)]
    environment: Environment,
    /// A shell command to run in the workspace before Codex starts
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Pass an override on to Codex
    #[arg(short, long, value_name = "KEY=VALUE")]
    config: Vec<String>,
}

impl Preparation {
    pub fn apply_to(&self, plan: &mut Plan) -> Result<()> {
        plan.install.setup.clone_from(&self.setup);
        plan.settings.flags.extend(self.config.iter().cloned());
        self.environment.apply_to(plan)
    }
}

/// What the user and the model say in each turn that hooktrace makes up.
#[derive(Args)]
pub(super) struct Lines {
    /// What the user says in each turn
    #[arg(long, value_name = "TEXT", default_value_t = Script::default().prompt)]
    prompt: String,
    /// A command for the model to run. It runs, contained, unless a hook refuses it; to test a guard, use --must-refuse
    #[arg(long, value_name = "COMMAND", default_values_t = Script::default().shell)]
    shell: Vec<String>,
}

impl Lines {
    pub fn script(self) -> Script {
        Script { prompt: self.prompt, shell: self.shell }
    }
}

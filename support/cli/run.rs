//! `hooktrace run`.

use std::path::PathBuf;

use clap::Args;

use super::{
    output::{Files, Form},
    shared::{Releases, Scenarios, variable},
};
use crate::{
    domain::error::{Result, bail},
    engine::Options,
    report::Report,
    workflows::{
        options::{Axes, Environment},
        pool::Pool,
        run::{self, Snapshots},
    },
};

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    scenarios: Scenarios,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    axes: Axes,
    /// Write the snapshots of the scenarios that pass
    #[arg(long)]
    bless: bool,
    /// Keep snapshots here [default: snapshots/ beside each scenario]
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
    /// Judge by expectations alone
    #[arg(long, conflicts_with_all = ["bless", "snapshots"])]
    no_snapshots: bool,
    /// Run each scenario N times; each run must pass, with one and the same trace
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    repeat: u32,
    /// Print the trace, and each hook's stdin, stdout and stderr; with --json, also the calls and the model's requests
    #[arg(long)]
    show_io: bool,
    /// Say what no scenario reached: outcomes, alternatives of matchers, and lines. Each scenario runs once more for it
    #[arg(long)]
    coverage: bool,
    /// As --coverage, and write the lines to this file, for editors and coverage services
    #[arg(long, value_name = "FILE")]
    lcov: Option<PathBuf>,
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    environment: Environment,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub fn run(mut self, form: Form) -> Result<Report> {
        self.options.jobs = self.pool.size();
        self.files.lcov = self.lcov.take();
        self.files.prepare()?;
        let is_on_stdin = self.scenarios.are_on_stdin();
        if is_on_stdin && (self.bless || self.snapshots.is_some()) {
            bail!("a scenario from stdin has no snapshot; save it as a file to bless it");
        }
        let run = run::Run {
            entries: self.scenarios.load(self.snapshots.as_deref())?,
            is_whole_suite: self.scenarios.are_whole_folders(),
            targets: self.releases.targets()?,
            axes: &self.axes,
            environment: &self.environment,
            snapshots: match self.bless {
                true => Snapshots::Bless,
                false if self.no_snapshots || is_on_stdin => Snapshots::Ignore,
                false => Snapshots::Compare,
            },
            repeat: self.repeat as usize,
            shows_io: self.show_io || (is_on_stdin && form == Form::Json),
            measures_coverage: self.coverage || self.files.lcov.is_some(),
            has_snapshot_folder: self.snapshots.is_some(),
            has_own_binary: self.releases.codex.is_none() && variable("CODEX_BIN").is_some(),
            timelines: self.files.timelines(),
            options: &self.options,
        };
        self.files.write(run.run(&self.pool, |report| self.files.interrupted(report, form))?)
    }
}

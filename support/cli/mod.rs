//! The `hooktrace` command: arguments in, text and exit codes out.

mod bisect;
mod cache;
mod check;
mod diff;
mod doctor;
mod drive;
mod helper;
mod init;
#[doc(hidden)]
pub mod internal;
mod output;
mod replay;
mod run;
mod shared;
mod tidy;

use std::{io, process::ExitCode};

use clap::{Parser, Subcommand};
use serde_json::json;

use self::output::Form;
use crate::{
    domain::error::Result,
    report::{Ending, Part, Report},
    scenario::Scenario,
    workflows::explain::explain,
};

/// Proves what Codex hooks really do, on the real Codex, against a scripted model
#[derive(Parser)]
#[command(name = "hooktrace", version)]
#[command(after_help = "Exit codes: 0 all held, 1 hooks or Codex misbehaved, 2 the test could not be run")]
struct Arguments {
    /// Print one JSON document on stdout, and nothing else
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Trigger every hook of a plugin, a project or a hooks.json, and report on each
    Check(check::Check),
    /// Say which hooks of your own set-up will run, and why not; runs none
    Doctor(doctor::Doctor),
    /// Write starter scenarios and a CI job for a plugin or project
    Init(init::Init),
    /// Run scenario files against their expectations and snapshots
    Run(run::Run),
    /// Play your recorded Codex sessions against hooks, and say what they would have done; carries nothing out
    Replay(replay::Replay),
    /// Drive one turn, and show its trace
    Drive(drive::Drive),
    /// Show what changes between releases; exits 1 if anything does
    Diff(diff::Diff),
    /// Find the first release on which a scenario's result differs
    Bisect(bisect::Bisect),
    /// Say what a rule means and what to do, or list all rules
    Explain {
        /// A rule, or a kind of fault, as a report names it
        rule: Option<String>,
    },
    /// Download Codex releases, and the npm packages that scenarios name
    Fetch(cache::Fetch),
    /// Show what the cache holds, or prune it
    Cache(cache::Cache),
    /// List the pinned releases
    Releases(cache::Releases),
    /// Remove snapshots that repeat the one before them
    Tidy(tidy::Tidy),
    /// Print the JSON Schema of scenario files, for an editor
    Schema,
}

impl Command {
    fn run(self, form: Form) -> Result<Report> {
        match self {
            Self::Check(command) => command.run(form),
            Self::Doctor(command) => command.run(),
            Self::Init(command) => command.run(),
            Self::Run(command) => command.run(form),
            Self::Replay(command) => command.run(form),
            Self::Drive(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Bisect(command) => command.run(),
            Self::Explain { rule } => explain(rule.as_deref()),
            Self::Fetch(command) => command.run(),
            Self::Cache(command) => command.run(),
            Self::Releases(command) => command.run(),
            Self::Tidy(command) => command.run(),
            Self::Schema => {
                let schema = Scenario::json_schema_document();
                Ok(Report::of(Part::Whole(format!("{schema:#}")), schema))
            }
        }
    }
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let form = match &command {
        _ if json => Form::Json,
        Command::Diff(diff) if diff.markdown => Form::Markdown,
        _ => Form::Text,
    };
    let report = command.run(form).unwrap_or_else(|error| {
        output::complain(&error.to_string());
        Report {
            ending: Ending::Incomplete,
            json: json!({ "ok": false, "error": error.to_string() }),
            ..Report::default()
        }
    });
    ExitCode::from(match (form.print(&report), report.ending) {
        (Err(cause), _) if cause.kind() != io::ErrorKind::BrokenPipe => {
            output::complain(&format!("cannot write the report: {cause}"));
            2
        }
        (_, Ending::Held) => 0,
        (_, Ending::Failed) => 1,
        (_, Ending::Incomplete) => 2,
    })
}

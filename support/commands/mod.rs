//! The `hooktrace` command: arguments in, text and exit codes out.

mod bisect;
mod cache;
pub(crate) mod catalogue;
pub(crate) mod check;
mod check_command;
mod diff;
mod drive;
mod helper;
#[doc(hidden)]
pub mod internal;
mod pool;
mod run;
mod shared;
mod tidy;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use serde_json::{Value, json};

use crate::{error::Result, text};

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
    Check(check_command::Check),
    /// Run scenario files against their expectations and snapshots
    Run(run::Run),
    /// Drive one turn, and show its trace
    Drive(drive::Drive),
    /// Show what changes between releases; exits 1 if anything does
    Diff(diff::Diff),
    /// Find the first release on which a scenario's result differs
    Bisect(bisect::Bisect),
    /// Download Codex releases, and the npm packages that scenarios name
    Fetch(cache::Fetch),
    /// Show what the cache holds, or prune it
    Cache(cache::Cache),
    /// List the pinned releases
    Releases(cache::Releases),
    /// Remove snapshots that repeat the one before them
    Tidy(tidy::Tidy),
}

/// What a command has to say, in both forms.
struct Answer {
    held: bool,
    /// Some of it could not be run.
    incomplete: bool,
    text: String,
    json: Value,
}

impl Answer {
    fn new(held: bool, text: impl Into<String>, json: Value) -> Self {
        Self { held, incomplete: false, text: text.into(), json }
    }
}

impl Command {
    fn answer(self) -> Result<Answer> {
        match self {
            Self::Check(command) => command.answer(),
            Self::Run(command) => command.answer(),
            Self::Drive(command) => command.answer(),
            Self::Diff(command) => command.answer(),
            Self::Bisect(command) => command.answer(),
            Self::Fetch(command) => command.answer(),
            Self::Cache(command) => command.answer(),
            Self::Releases(command) => command.answer(),
            Self::Tidy(command) => command.answer(),
        }
    }
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let answer = command.answer().unwrap_or_else(|error| {
        writeln!(io::stderr(), "hooktrace: {error}").ok();
        Answer { incomplete: true, ..Answer::new(false, "", json!({ "ok": false, "error": error.to_string() })) }
    });
    // All that reaches stdout passes here, so no hook's escape sequence can.
    let printed = if json {
        format!("{:#}", text::map_strings(&answer.json, &text::printable))
    } else {
        text::printable(answer.text.trim_end())
    };
    let written = if printed.is_empty() { Ok(()) } else { writeln!(io::stdout(), "{printed}") };
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            writeln!(io::stderr(), "hooktrace: cannot write the report: {cause}").ok();
            ExitCode::from(2)
        }
        _ if answer.incomplete => ExitCode::from(2),
        _ => ExitCode::from(u8::from(!answer.held)),
    }
}

//! The `hooktrace` command: arguments in, text and exit codes out.

mod bisect;
mod cache;
mod catalogue;
mod check;
mod compared;
mod diff;
mod doctor;
mod drive;
mod guard;
mod helper;
mod init;
#[doc(hidden)]
pub mod internal;
mod output;
mod pool;
mod run;
mod shared;
mod subject;
mod tidy;

use std::{
    io::{self, Write},
    process::ExitCode,
};

use clap::{Parser, Subcommand};
use serde_json::{Value, json};

use crate::{
    domain::{error::Result, text},
    scenario::Scenario,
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
    /// Print the JSON Schema of scenario files, for an editor
    Schema,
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

    /// All that reaches stdout passes here, so no hook's escape sequence or workflow command can.
    fn print(&self, is_json: bool) -> io::Result<()> {
        let printed = match is_json {
            true => text::json_text_for_a_log(&format!("{:#}", self.json)),
            false => text::for_a_log(self.text.trim_end()),
        };
        if printed.is_empty() { Ok(()) } else { writeln!(io::stdout(), "{printed}") }
    }

    /// Prints what had finished. It is no verdict on the rest.
    fn interrupted(mut self, is_json: bool) {
        self.text += "\nInterrupted: this is only what had finished.";
        (self.json["ok"], self.json["interrupted"]) = (false.into(), true.into());
        self.print(is_json).ok();
    }
}

impl Command {
    fn answer(self, is_json: bool) -> Result<Answer> {
        match self {
            Self::Check(command) => command.answer(is_json),
            Self::Doctor(command) => command.answer(),
            Self::Init(command) => command.answer(),
            Self::Run(command) => command.answer(is_json),
            Self::Drive(command) => command.answer(),
            Self::Diff(command) => command.answer(),
            Self::Bisect(command) => command.answer(),
            Self::Fetch(command) => command.answer(),
            Self::Cache(command) => command.answer(),
            Self::Releases(command) => command.answer(),
            Self::Tidy(command) => command.answer(),
            Self::Schema => {
                let schema = Scenario::json_schema_document();
                Ok(Answer::new(true, format!("{schema:#}"), schema))
            }
        }
    }
}

/// Runs the command that this process's arguments name.
pub fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let answer = command.answer(json).unwrap_or_else(|error| {
        writeln!(io::stderr(), "hooktrace: {}", text::for_a_log(&error.to_string())).ok();
        Answer { incomplete: true, ..Answer::new(false, "", json!({ "ok": false, "error": error.to_string() })) }
    });
    match answer.print(json) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            writeln!(io::stderr(), "hooktrace: cannot write the report: {cause}").ok();
            ExitCode::from(2)
        }
        _ if answer.incomplete => ExitCode::from(2),
        _ => ExitCode::from(u8::from(!answer.held)),
    }
}

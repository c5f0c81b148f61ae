//! The command line of `hooktrace::auth`: arguments in, exit codes out.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use hooktrace::auth::{self, ApplyOptions, Decision};

const REPLACE: u8 = 10;
const KEEP: u8 = 20;
const USAGE: &str = "codex-auth-merge decide [--explain] SOURCE DESTINATION
       codex-auth-merge apply [--explain] [--seed-if-dest-absent] SOURCE DESTINATION
       codex-auth-merge extract [--explain] DIR TAR";

/// Keeps a Codex login alive when auth.json is copied between homes
#[derive(Parser)]
#[command(
    name = "codex-auth-merge",
    version,
    override_usage = USAGE,
    after_help = "Exit codes: 10 replace, 20 keep, 0 extracted, 1 bad usage or failure"
)]
struct Arguments {
    /// Print the reason, in words that quote nothing from the files
    #[arg(long, global = true)]
    explain: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Exit 10 if DESTINATION should be replaced by SOURCE, and 20 if not
    Decide {
        /// The auth.json that might be installed
        source: PathBuf,
        /// The auth.json that might be replaced
        destination: PathBuf,
    },
    /// Replace DESTINATION by SOURCE and exit 10, or keep it and exit 20
    Apply {
        /// Let a usable SOURCE fill a DESTINATION that does not exist
        #[arg(long)]
        seed_if_dest_absent: bool,
        /// The auth.json that might be installed
        source: PathBuf,
        /// The auth.json that might be replaced
        destination: PathBuf,
    },
    /// Replace all of DIR with TAR, keeping DIR's auth.json only if it is newer
    Extract {
        /// The sandbox's Codex home
        dir: PathBuf,
        /// The host's Codex home, as a plain or gzipped tar file
        tar: PathBuf,
    },
}

fn main() -> ExitCode {
    // A panic's own message could quote a file.
    std::panic::set_hook(Box::new(|panic| match panic.location() {
        Some(location) => complain(&format!("internal error at {location}")),
        None => complain("internal error"),
    }));
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => {
            complain(&format!("{}\nUsage: {USAGE}", usage_fault(error.kind())));
            return ExitCode::FAILURE;
        }
    };
    match run(arguments.command) {
        Ok((code, explanation)) => {
            if arguments.explain {
                // A closed pipe must not change the answer.
                let _ = writeln!(io::stdout(), "{explanation}");
            }
            code
        }
        Err(error) => {
            complain(&error.to_string());
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<(ExitCode, String), auth::Error> {
    match command {
        Command::Decide { source, destination } => Ok(answer(auth::decide(source, destination))),
        Command::Apply { seed_if_dest_absent, source, destination } => {
            let options = ApplyOptions::default().seed_if_dest_absent(seed_if_dest_absent);
            auth::apply(source, destination, options).map(answer)
        }
        Command::Extract { dir, tar } => {
            let decision = auth::extract(dir, tar)?;
            let fate = if decision.replaces() { "kept" } else { "did not keep" };
            let roles = "source: sandbox, destination: archive";
            let explanation = format!("{fate} the sandbox's login: {decision} ({roles})");
            Ok((ExitCode::SUCCESS, explanation))
        }
    }
}

fn answer(decision: Decision) -> (ExitCode, String) {
    if decision.replaces() {
        (REPLACE.into(), format!("replace: {decision}"))
    } else {
        (KEEP.into(), format!("keep: {decision}"))
    }
}

/// Stands in for clap's message, which repeats the argument: that could be a pasted token.
fn usage_fault(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::UnknownArgument => "unknown flag or extra argument",
        ErrorKind::MissingRequiredArgument => "missing argument",
        ErrorKind::InvalidSubcommand => "unknown command",
        ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "missing command",
        _ => "empty, repeated or malformed argument",
    }
}

fn complain(message: &str) {
    let _ = writeln!(io::stderr(), "codex-auth-merge: {message}");
}

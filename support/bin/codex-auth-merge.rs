//! The command line of `hooktrace::auth`: arguments in, exit codes out.

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use clap::{Args, Parser, Subcommand, error::ErrorKind};
use hooktrace::auth::{self, ApplyOptions, Decision, Precautions};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag, low_level,
};

const REPLACE: u8 = 10;
const KEEP: u8 = 20;
const USAGE: &str = "codex-auth-merge decide [--explain] SOURCE DESTINATION
       codex-auth-merge apply [--explain] [--dry-run] [--backup FILE] [--seed-if-dest-absent] SOURCE DESTINATION
       codex-auth-merge extract [--explain] [--dry-run] [--backup FILE] DIR TAR";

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
        #[command(flatten)]
        care: Care,
        /// The auth.json that might be installed
        source: PathBuf,
        /// The auth.json that might be replaced
        destination: PathBuf,
    },
    /// Replace all of DIR with TAR, keeping DIR's auth.json only if it is newer
    Extract {
        #[command(flatten)]
        care: Care,
        /// The sandbox's Codex home
        dir: PathBuf,
        /// The host's Codex home, as a plain or gzipped tar file; - reads it from stdin
        tar: PathBuf,
    },
}

#[derive(Args)]
struct Care {
    /// Say what would happen and exit as if it had, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Before an auth.json is replaced or removed, copy it to FILE, which must not exist
    #[arg(long, value_name = "FILE")]
    backup: Option<PathBuf>,
}

impl Care {
    /// Puts off a signal until `merge` has finished or given up, so that it leaves no copy of a login behind.
    fn merge<T>(&self, merge: impl FnOnce(&Precautions) -> T) -> T {
        let (stop, caught) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            flag::register_usize(signal, Arc::clone(&caught), signal as usize)
                .and_then(|_| flag::register(signal, Arc::clone(&stop)))
                .expect("these signals can be caught");
        }
        let result = merge(&Precautions::default().dry_run(self.dry_run).backup(self.backup.clone()).stop_when(stop));
        if let signal @ 1.. = caught.load(Ordering::SeqCst) {
            let _ = low_level::emulate_default_handler(signal as i32);
        }
        result
    }
}

/// What a command has to tell.
struct Answer {
    code: u8,
    explanation: String,
    warning: Option<String>,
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
        Err(error) => return bad_usage(usage_fault(error.kind())),
    };
    let dry_run = match &arguments.command {
        // The rule would answer "keep", and a script would go on to delete the only live login.
        Command::Apply { source, destination, .. } if source.is_dir() || destination.is_dir() => {
            let folder = if source.is_dir() { "SOURCE" } else { "DESTINATION" };
            return bad_usage(&format!("{folder} is a folder; name the auth.json in it"));
        }
        Command::Apply { care, .. } | Command::Extract { care, .. } => care.dry_run,
        Command::Decide { .. } => false,
    };
    match run(arguments.command) {
        Ok(answer) => {
            let prefix = if dry_run { "dry run: " } else { "" };
            if let Some(warning) = answer.warning {
                complain(&format!("{prefix}warning: {warning}"));
            }
            if arguments.explain || dry_run {
                // A closed pipe must not change the answer.
                let _ = writeln!(io::stdout(), "{prefix}{}", answer.explanation);
            }
            answer.code.into()
        }
        Err(error) => {
            complain(&error.to_string());
            ExitCode::FAILURE
        }
    }
}

fn run(command: Command) -> Result<Answer, auth::Error> {
    match command {
        Command::Decide { source, destination } => Ok(answer(auth::decide(source, destination))),
        Command::Apply { seed_if_dest_absent, care, source, destination } => {
            let options = ApplyOptions::default().seed_if_dest_absent(seed_if_dest_absent);
            let merge = care.merge(|precautions| auth::apply_with(source, destination, options, precautions))?;
            let loser = if merge.decision.replaces() { "destination" } else { "source" };
            let warning = format!("the {loser}'s login is discarded: {}", merge.decision);
            Ok(Answer { warning: merge.discards_login.then_some(warning), ..answer(merge.decision) })
        }
        Command::Extract { care, dir, tar } => {
            let tar = if tar.as_os_str() == "-" { "/dev/stdin".into() } else { tar };
            let merge = care.merge(|precautions| auth::extract_with(dir, tar, precautions))?;
            let fate = match (merge.decision.replaces(), care.dry_run) {
                (true, false) => "kept",
                (false, false) => "did not keep",
                (true, true) => "would keep",
                (false, true) => "would not keep",
            };
            let reason = format!("{} (source: sandbox, destination: archive)", merge.decision);
            let loser = if merge.decision.replaces() { "archive" } else { "sandbox" };
            let warning = merge.discards_login.then(|| format!("the {loser}'s login is discarded: {reason}"));
            Ok(Answer { code: 0, explanation: format!("{fate} the sandbox's login: {reason}"), warning })
        }
    }
}

fn answer(decision: Decision) -> Answer {
    let (code, verb) = if decision.replaces() { (REPLACE, "replace") } else { (KEEP, "keep") };
    Answer { code, explanation: format!("{verb}: {decision}"), warning: None }
}

fn bad_usage(fault: &str) -> ExitCode {
    complain(&format!("{fault}\nUsage: {USAGE}"));
    ExitCode::FAILURE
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

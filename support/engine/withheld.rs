//! Telling a failure that containment caused from one that is the hook's own.

use std::{path::Path, sync::LazyLock};

use nix::unistd::{AccessFlags, access};
use regex::Regex;

use super::{prerequisites, stage::Stage};
use crate::{
    domain::{
        access::{Access, MANAGED_FOLDER},
        activity::{Activity, Peer},
        error::{Result, bail},
        journal::Journal,
        lack::Withheld,
        observation::{Collected, Observation},
        text,
    },
    sandbox::{Means, Sandbox},
};

const SANDBOX_ERRORS: [&str; 3] = ["bwrap: ", "error building bubblewrap command", "sandbox_apply: "];

/// How the system words a refusal. That can only tie a failure to a refusal that the witness saw.
static REFUSED_WRITE: LazyLock<Regex> = LazyLock::new(|| {
    pattern("read-only file system|value too large for defined|permission denied|operation not permitted|EROFS")
});
static REFUSED_CONNECTION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "reach|refused|connect|resol(ve|ution)|urlopen|EAI_AGAIN|fetch|download|network|offline|permission denied|\
         not (running|responding|available|up)|is down|unavailable|broken pipe|reset|hang up|empty reply",
    )
});
/// Node prints the error that ends it as a block.
static UNCAUGHT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m-i)^\[?\w*Error\b"));

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i-u){text}")).expect("the pattern is valid")
}

/// Tells a run of a hook what containment refused it, and whether it failed for that.
pub(super) fn note_in(seen: &mut Observation, stage: &Stage) {
    if let Some(activity) = &mut seen.activity {
        let is_dead = |peer: &Peer| matches!(peer, Peer::Port(port) if stage.sandbox.port_leads_nowhere(*port));
        activity.unreached.extend(activity.reached.extract_if(.., is_dead));
    }
    if let Some(program) = prerequisites::program(seen) {
        *(if seen.exit_code() == Some(0) { &mut seen.did_without } else { &mut seen.withheld }) = Some(program);
        return;
    }
    if let Some(variable) = prerequisites::variable(seen, stage.sandbox) {
        seen.did_without = Some(variable);
        return;
    }
    if stage.plan.settings.has_a_stand_in
        && let Some(file) = prerequisites::recorded_file(seen)
    {
        seen.withheld = Some(file);
        return;
    }
    if stage.sandbox.means == Means::Nothing || seen.lacks.iter().any(|lack| lack.is_fatal) {
        return;
    }
    // A hook can shrug off what it was refused, and then fail for a reason of its own. A guard that cannot ask its
    // server may refuse for that alone.
    let said = if seen.exit_code() == Some(2) { &seen.stderr } else { last_error(&seen.stderr) };
    let words_of = |withheld: &Withheld| match withheld {
        Withheld::File { .. } | Withheld::SomeFile => &REFUSED_WRITE,
        _ => &REFUSED_CONNECTION,
    };
    let refusals = match seen.activity.as_ref().filter(|activity| activity.is_traced) {
        Some(activity) => refusals(activity, stage),
        None if stage.plan.settings.access.network => vec![Withheld::SomeFile],
        None => vec![Withheld::SomeFile, Withheld::Network],
    };
    let is_witnessed = seen.activity.as_ref().is_some_and(|activity| activity.is_traced);
    let got_no_further = is_witnessed && seen.activity.as_ref().is_some_and(|it| !it.went_on);
    let hangs = seen.exit.is_none() && seen.collected == Collected::AfterSweep;
    let is_the_cause =
        |it: &&Withheld| if hangs || said.is_empty() { got_no_further } else { words_of(it).is_match(said) };
    seen.withheld = refusals.iter().rfind(is_the_cause).filter(|_| seen.exit_code() != Some(0)).cloned();
    seen.did_without = refusals.last().filter(|_| is_witnessed && seen.withheld.is_none()).cloned();
}

fn last_error(stderr: &str) -> &str {
    let last_line = stderr.trim_end().lines().last().unwrap_or_default();
    match UNCAUGHT.find_iter(stderr).last() {
        Some(start) if last_line.starts_with("Node.js v") => &stderr[start.start()..],
        _ => last_line,
    }
}

fn refusals(activity: &Activity, stage: &Stage) -> Vec<Withheld> {
    let (sandbox, allowed) = (stage.sandbox, &stage.plan.settings.access);
    let connections = activity.unreached.iter().filter_map(|peer| match peer {
        Peer::Socket(path) if Path::new(path).exists() => {
            refused_file(path, sandbox, allowed).map(|_| Withheld::Socket(path.into()))
        }
        Peer::Port(port) if !allowed.network && !allowed.ports.contains(port) => Some(Withheld::Port(*port)),
        Peer::Port(port) if allowed.ports.contains(port) => Some(Withheld::Server(*port)),
        Peer::Network if !allowed.network => Some(Withheld::Network),
        _ => None,
    });
    activity.refused.iter().filter_map(|file| refused_file(file, sandbox, allowed)).chain(connections).collect()
}

fn refused_file(file: &str, sandbox: &Sandbox, allowed: &Access) -> Option<Withheld> {
    let file = Path::new(file);
    let existing = file.ancestors().find_map(|place| place.canonicalize().ok())?;
    let is_open = allowed.writable.iter().chain([&sandbox.root]).any(|folder| existing.starts_with(folder));
    // What the user cannot write either, the hook would fail on in real life. Nor is root meant to write at the top.
    let is_forbidden = access(&existing, AccessFlags::W_OK).is_err() || existing == Path::new("/");
    if is_open || is_forbidden || file.starts_with(MANAGED_FOLDER) {
        return None;
    }
    let folder = existing.ancestors().find(|place| place.is_dir()).unwrap_or(Path::new("/"));
    Some(Withheld::File { path: file.into(), folder: folder.into() })
}

/// Whether a hook was killed that the witness had slowed down. Only a run without it shows whose time that was.
pub(super) fn may_be_too_slow_for_the_witness(journal: &Journal) -> bool {
    const TELLING_MICROS: u64 = 50_000;
    let all = journal.turns.iter().flat_map(|turn| &turn.observations).chain(&journal.at_shutdown);
    let killed = all.filter(|seen| seen.exit.is_none() && seen.collected != Collected::AfterSweep);
    killed.flat_map(|seen| &seen.activity).any(|activity| activity.held_micros > TELLING_MICROS)
}

/// Codex's own sandbox cannot start under Landlock or inside another `sandbox-exec`, and then no command runs.
pub(super) fn check_codex_sandbox(journal: &Journal, sandbox: &Sandbox) -> Result<()> {
    if !matches!(sandbox.means, Means::Landlock | Means::Seatbelt) {
        return Ok(());
    }
    let inputs = journal.turns.iter().flat_map(|turn| &turn.requests).flat_map(|request| &request.new);
    let mut answers = inputs.filter(|input| input.call.is_some()).flat_map(|input| input.text.lines());
    if let Some(said) = answers.find(|line| SANDBOX_ERRORS.iter().any(|error| line.contains(error))) {
        bail!(
            "this run needs Codex's own sandbox, which cannot start under {}: {}\n\
             Allow user namespaces on this machine, or pass --uncontained.",
            sandbox.means.name(),
            text::one_line(said, 200)
        );
    }
    Ok(())
}

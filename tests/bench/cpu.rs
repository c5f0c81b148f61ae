//! Whose CPU time a command takes. hooktrace's helpers and Codex are one another's parents, so
//! rusage cannot tell them apart, and `perf` samples the whole machine instead.

use std::{collections::HashSet, process::Command};

const SAMPLES_PER_SECOND: u32 = 2_000;

pub struct Seconds {
    /// The main process, its keepers and its taps.
    pub hooktrace: f64,
    pub codex: f64,
}

pub fn of(command: &Command) -> Seconds {
    let folder = tempfile::tempdir().unwrap();
    let perf = |arguments: &[&str]| {
        let mut perf = Command::new("perf");
        perf.args(arguments).current_dir(folder.path());
        perf
    };
    let output = |perf: &mut Command| {
        let output = perf.output().expect("this part needs `perf`");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    };
    let mut record = perf(&[
        "record",
        "--output=samples",
        "--all-cpus",
        "--event=cpu-clock",
        &format!("--freq={SAMPLES_PER_SECOND}"),
        "--",
    ]);
    output(record.arg(command.get_program()).args(command.get_args()));
    let listing = output(&mut perf(&["script", "--input=samples", "--fields=comm,pid"]));
    let samples: Vec<_> =
        listing.lines().filter_map(|line| line.trim().rsplit_once(' ')).map(|(name, pid)| (name.trim(), pid)).collect();

    // Codex names its other threads after its libraries, so they are known by their process.
    let codex: HashSet<_> =
        samples.iter().filter(|(name, _)| ["codex", "codex-main"].contains(name)).map(|&(_, pid)| pid).collect();
    let (ours, others): (Vec<_>, Vec<_>) = samples.iter().partition(|(name, _)| *name == "hooktrace");
    let seconds = |samples: usize| samples as f64 / f64::from(SAMPLES_PER_SECOND);
    Seconds {
        hooktrace: seconds(ours.len()),
        codex: seconds(others.iter().filter(|&&(_, pid)| codex.contains(pid)).count()),
    }
}

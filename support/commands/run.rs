//! `hooktrace run`.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Mutex, PoisonError},
    time::Instant,
};

use clap::Args;
use serde_json::json;

use super::{
    Answer,
    pool::Pool,
    shared::{Releases, Scenarios},
};
use crate::{
    Codex, Fault, Outcome,
    catalogue::Entry,
    codex::selection::Target,
    error::{Result, bail},
    report::{
        case::{self, Case, Ending},
        junit,
    },
    run::Options,
    sandbox::files,
    snapshot::{self, Comparison},
    text,
    verdict::Finding,
};

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    scenarios: Scenarios,
    #[command(flatten)]
    releases: Releases,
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
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Keep the sandbox of each run, and not only of a failure
    #[arg(long)]
    keep: bool,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Run {
    pub fn answer(self) -> Result<Answer> {
        let began = Instant::now();
        let (mut entries, targets) = (self.scenarios.load(self.snapshots.as_ref())?, self.releases.targets()?);
        let mut cases = self.cases(&entries, &targets)?;
        if self.bless {
            entries
                .iter_mut()
                .zip(cases.chunks_mut(targets.len()))
                .try_for_each(|(entry, cases)| bless(entry, &targets, cases))?;
        }
        if let Some(file) = &self.junit {
            files::write(file, junit::xml(&cases)?)?;
        }
        Ok(summary(&cases, began.elapsed().as_secs_f64()))
    }

    /// A case for each scenario and release, in that order.
    fn cases(&self, entries: &[Entry], targets: &[Target]) -> Result<Vec<Case>> {
        let is_needed = |target: &Target| entries.iter().any(|entry| entry.scenario.applies_to(&target.version));
        let fetched = targets
            .iter()
            .map(|target| is_needed(target).then(|| target.fetch()).transpose())
            .collect::<Result<Vec<_>>>()?;
        let (mut cases, mut jobs) = (Vec::new(), Vec::new());
        for entry in entries {
            for (target, codex) in targets.iter().zip(&fetched) {
                jobs.extend(
                    codex
                        .iter()
                        .filter(|_| entry.scenario.applies_to(&target.version))
                        .map(|codex| (cases.len(), entry, codex)),
                );
                let reason = "the release is outside the scenario's `since` and `until`".into();
                cases.push(Mutex::new(Case::without_run(entry, target.version.to_string(), Ending::Skipped, reason)));
            }
        }
        if jobs.is_empty() {
            bail!("nothing to run: `since` and `until` rule out every selected release");
        }
        self.pool.each(jobs.len() * self.repeat as usize, |index| {
            let (place, entry, codex) = jobs[index % jobs.len()];
            let began = Instant::now();
            let outcome = entry.scenario.run_blocking(codex, &self.options);
            let mut case = cases[place].lock().unwrap_or_else(PoisonError::into_inner);
            let (runs, seconds) = (case.runs + 1, case.seconds + began.elapsed().as_secs_f64());
            // The first failure among the repeats is the one that is told.
            if case.result < Ending::Failed {
                *case = outcome.and_then(|outcome| self.judge(entry, codex, outcome, &case)).unwrap_or_else(|error| {
                    Case::without_run(entry, codex.version(), Ending::Error, error.to_string())
                });
            }
            (case.runs, case.seconds) = (runs, seconds);
        });
        Ok(cases.into_iter().map(|case| case.into_inner().unwrap_or_else(PoisonError::into_inner)).collect())
    }

    fn judge(&self, entry: &Entry, codex: &Codex, mut outcome: Outcome, earlier: &Case) -> Result<Case> {
        if earlier.runs > 0 && earlier.trace != outcome.text {
            let summary = format!("run {} gave another trace than the runs before it", earlier.runs + 1);
            let diff = snapshot::diff(&earlier.trace, &outcome.text);
            outcome.verdict.findings.push(Finding::new(Fault::Snapshot, summary, diff));
        } else if !self.no_snapshots && (!self.bless || !outcome.passed()) {
            let comparison = entry.history.compare(&codex.version, &outcome.text)?;
            let advice = if outcome.passed() {
                "if the trace is right, `--bless` records it"
            } else {
                "a failed run cannot be blessed"
            };
            outcome.add_comparison(&entry.history, comparison, advice);
        }
        if self.keep || !outcome.passed() {
            outcome.keep();
        }
        outcome.rerun = Some(self.rerun_command(entry, codex));
        Ok(Case::of(entry, &outcome))
    }

    fn rerun_command(&self, entry: &Entry, codex: &Codex) -> String {
        let word = |path: &std::path::Path| text::shell_word(&path.to_string_lossy());
        let mut words = vec![
            std::env::args_os().next().map_or("hooktrace".into(), |program| word(program.as_ref())),
            "run".into(),
            word(&entry.file),
        ];
        match std::env::var_os("CODEX_BIN").filter(|binary| !binary.is_empty() && self.releases.codex.is_none()) {
            Some(_) => words.insert(0, format!("CODEX_BIN={}", word(&codex.path))),
            None => words.push(format!("--codex {}", codex.version)),
        }
        words.extend(self.snapshots.iter().map(|_| format!("--snapshots {}", word(entry.snapshots_when_alone()))));
        words.extend(self.no_snapshots.then(|| "--no-snapshots".into()));
        words.extend((self.repeat > 1).then(|| format!("--repeat {}", self.repeat)));
        words.extend(self.options.arguments());
        words.join(" ")
    }
}

/// Oldest release first, so that a newer one gets a file only where it differs.
fn bless(entry: &mut Entry, targets: &[Target], cases: &mut [Case]) -> Result<()> {
    let mut wrote = false;
    for (target, case) in targets.iter().zip(cases).filter(|(_, case)| case.result == Ending::Passed) {
        let before = entry.history.compare(&target.version, &case.trace);
        if entry.history.bless(&target.version, &case.trace)? {
            let shown = if let Ok(Comparison::Changed(_, diff)) = before { diff } else { case.trace.clone() };
            (case.result, case.report, wrote) = (Ending::Blessed, shown, true);
        }
    }
    if wrote { entry.history.fold().map(drop) } else { Ok(()) }
}

fn summary(cases: &[Case], seconds: f64) -> Answer {
    let mut counts = BTreeMap::new();
    cases.iter().for_each(|case| *counts.entry(case.result).or_insert(0) += 1);
    let count = |ending| counts.get(&ending).copied().unwrap_or_default();
    let (unfired, runs) = (case::unfired(cases), cases.iter().map(|case| case.runs).sum());
    let held = count(Ending::Failed) + count(Ending::Error) == 0;

    let mut parts: Vec<_> = cases.iter().filter_map(Case::text).collect();
    let words = [
        (Ending::Passed, "passed"),
        (Ending::Blessed, "blessed"),
        (Ending::Failed, "failed"),
        (Ending::Error, "could not run"),
        (Ending::Skipped, "skipped"),
    ];
    let tally: Vec<_> = words
        .iter()
        .filter(|(ending, _)| count(*ending) > 0)
        .map(|(ending, word)| format!("{} {word}", count(*ending)))
        .collect();
    parts.push(format!("{} ({} in {seconds:.1} s)", tally.join(", "), text::count(runs, "run")));
    if !unfired.is_empty() {
        parts.push("\nDeclared, but fired by no scenario:".into());
        parts.extend(unfired.iter().map(|hook| format!("  {}: {}", hook.hook, hook.reason)));
    }
    let json = json!({
        "ok": held, "passed": count(Ending::Passed), "blessed": count(Ending::Blessed), "failed": count(Ending::Failed),
        "errored": count(Ending::Error), "skipped": count(Ending::Skipped), "runs": runs, "results": cases, "unfired": unfired,
    });
    Answer { incomplete: count(Ending::Error) > 0, ..Answer::new(held, parts.join("\n"), json) }
}

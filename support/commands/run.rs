//! `hooktrace run`.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use clap::Args;

use super::{
    Answer,
    catalogue::Entry,
    output::{GitHub, OutputFile},
    pool::Pool,
    shared::{Axes, Environment, Releases, Scenarios},
};
use crate::{
    codex::{Codex, selection::Target},
    domain::{
        error::{Context, Result, bail},
        text,
    },
    engine::{self, Options},
    judge::Stored,
    report::{
        case::{Case, Ending, Summary},
        github::Section,
        io, junit,
        outcome::Outcome,
        snapshot::{self, Comparison, Key},
    },
    scenario::Plugin,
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
    /// Print each hook's stdin, stdout and stderr; with --json, also the calls and the model's requests
    #[arg(long)]
    show_io: bool,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    github: GitHub,
    #[command(flatten)]
    environment: Environment,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

/// A case, with the index of its scenario.
type Slot = (usize, Mutex<Case>);

fn locked(case: &Mutex<Case>) -> MutexGuard<'_, Case> {
    case.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Run {
    pub fn answer(mut self, is_json: bool) -> Result<Answer> {
        let (began, junit) = (Instant::now(), OutputFile::of(self.junit.as_deref())?);
        self.github.prepare()?;
        if self.scenarios.are_on_stdin() {
            if self.bless || self.snapshots.is_some() {
                bail!("a scenario from stdin has no snapshot; save it as a file to bless it");
            }
            (self.no_snapshots, self.show_io) = (true, self.show_io || is_json);
        }
        let (mut entries, targets) = (self.scenarios.load(self.snapshots.as_deref())?, self.releases.targets()?);
        if self.bless {
            entries.iter().try_for_each(|entry| can_be_a_folder(&entry.history.folder))?;
        }
        let answer = |cases: &[Case]| {
            let summary = Summary { cases, seconds: began.elapsed().as_secs_f64() };
            let answer = Answer::new(summary.held(), summary.text(), summary.json());
            (Answer { incomplete: summary.count(Ending::Error) > 0, ..answer }, summary.tally())
        };
        let slots = self.slots(&entries, &targets);
        self.play(&entries, &targets, &slots, || {
            let done: Vec<_> =
                slots.iter().map(|(_, case)| locked(case).clone()).filter(|case| case.runs > 0).collect();
            junit.write(|| junit::of_cases(&done)).ok();
            answer(&done).0.interrupted(is_json);
        })?;
        let (owners, mut cases): (Vec<_>, Vec<_>) =
            slots.iter().map(|(owner, case)| (*owner, locked(case).clone())).unzip();
        if self.bless {
            owners.iter().zip(&mut cases).try_for_each(|(&owner, case)| bless(&mut entries[owner], case))?;
            let mut blessed: Vec<_> = owners
                .iter()
                .zip(&cases)
                .filter(|(_, case)| case.result == Ending::Blessed)
                .map(|(owner, _)| *owner)
                .collect();
            blessed.dedup();
            blessed.into_iter().try_for_each(|owner| entries[owner].history.fold().map(drop))?;
        }
        junit.write(|| junit::of_cases(&cases))?;
        let (answer, tally) = answer(&cases);
        let sections: Vec<_> = owners.iter().zip(&cases).map(|(&owner, case)| section(&entries[owner], case)).collect();
        self.github.tell(&[tally], &[], &sections)?;
        Ok(answer)
    }

    /// A case for each scenario, release and axis. The oldest and plainest come first, so that blessing
    /// gives a later one a file only where it differs.
    fn slots(&self, entries: &[Entry], targets: &[Target]) -> Vec<Slot> {
        let mut slots = Vec::new();
        for (owner, entry) in entries.iter().enumerate() {
            for target in targets {
                for axis in self.axes.of(&entry.scenario) {
                    let (skip, surface) =
                        (entry.scenario.skip(&target.version, &axis), entry.scenario.surface_on(&axis));
                    let mut case = Case::new(
                        &entry.name,
                        entry.file.display().to_string(),
                        Key { release: target.version.clone(), axis },
                        surface,
                    );
                    case.report = skip.unwrap_or_default();
                    slots.push((owner, Mutex::new(case)));
                }
            }
        }
        slots
    }

    fn play(
        &self,
        entries: &[Entry],
        targets: &[Target],
        slots: &[Slot],
        interrupted: impl FnOnce() + Send,
    ) -> Result<()> {
        let jobs: Vec<_> = slots.iter().filter(|(_, case)| locked(case).report.is_empty()).collect();
        if jobs.is_empty() {
            bail!("nothing to run: {}", locked(&slots[0].1).report);
        }
        let needed =
            targets.iter().filter(|target| jobs.iter().any(|(_, case)| locked(case).key.release == target.version));
        let fetched = needed.map(Target::fetch).collect::<Result<Vec<_>>>()?;
        self.environment.apply_to(&mut Default::default())?;
        let play = |index: usize| {
            let (owner, case) = jobs[index % jobs.len()];
            let (entry, key, began) = (&entries[*owner], locked(case).key.clone(), Instant::now());
            let codex = fetched.iter().find(|codex| codex.version == key.release).expect("each release was fetched");
            let mut plan = entry.scenario.plan(&key.axis);
            let outcome = self
                .environment
                .apply_to(&mut plan)
                .and_then(|()| engine::block_on(entry.scenario.run_as(&plan, codex, &self.options))?);
            let mut case = locked(case);
            // The first failure among the repeats is the one that is told.
            if case.result < Ending::Failed
                && let Err(error) = outcome.and_then(|outcome| self.record(entry, codex, outcome, &mut case))
            {
                (case.result, case.report) = (Ending::Error, error.to_string());
            }
            case.runs += 1;
            case.seconds += began.elapsed().as_secs_f64();
        };
        self.pool.each(jobs.len() * self.repeat as usize, play, interrupted);
        Ok(())
    }

    fn record(&self, entry: &Entry, codex: &Codex, mut outcome: Outcome, case: &mut Case) -> Result<()> {
        if case.runs > 0 && case.trace != outcome.whole_trace() {
            let diff = snapshot::diff(&case.trace, outcome.whole_trace());
            outcome.verdict.reject(Stored::Unsteady { run: case.runs + 1, diff: &diff }, "");
        } else if !self.no_snapshots && (!self.bless || !outcome.passed()) {
            let comparison = outcome.compare(&entry.history, &case.key)?;
            let advice = if outcome.passed() {
                "if the trace is right, `--bless` records it"
            } else {
                "a failed run cannot be blessed"
            };
            // A failure is told by its cause. That it has no snapshot either is no news.
            if outcome.passed() || comparison != Comparison::Missing || !self.bless {
                outcome.hold_against(&entry.history, &comparison, advice);
            }
            if comparison == Comparison::SameInFormat1 {
                outcome
                    .verdict
                    .notes
                    .push("the snapshot holds only the start of a long text; `--bless` stores all of it".into());
            }
        }
        if self.options.keep || !outcome.passed() {
            outcome.keep();
        }
        outcome.rerun = (!self.scenarios.are_on_stdin()).then(|| self.rerun_command(entry, codex, &case.key));
        case.take_in(&outcome);
        if self.show_io {
            (case.shown, case.whole) = (io::text(&outcome), Some(io::json(&outcome)));
        } else if entry.scenario.show_stdin && outcome.passed() && !self.bless {
            case.shown = format!("trace:\n{}", text::indent(outcome.whole_trace(), 4));
        }
        Ok(())
    }

    fn rerun_command(&self, entry: &Entry, codex: &Codex, key: &Key) -> String {
        let word = |path: &Path| text::shell_word(&path.to_string_lossy());
        let mut words = vec![super::shared::program(), "run".into(), word(&entry.file)];
        match std::env::var_os("CODEX_BIN").filter(|binary| !binary.is_empty() && self.releases.codex.is_none()) {
            Some(_) => words.insert(0, format!("CODEX_BIN={}", word(&codex.path))),
            None => words.push(format!("--codex {}", codex.version)),
        }
        words.extend(key.axis.model.iter().map(|model| format!("--model {model}")));
        words.extend(key.axis.surface.iter().map(|surface| format!("--surface {surface}")));
        words.extend(self.snapshots.iter().map(|_| format!("--snapshots {}", word(entry.snapshots_when_alone()))));
        words.extend(self.no_snapshots.then(|| "--no-snapshots".into()));
        words.extend((self.repeat > 1).then(|| format!("--repeat {}", self.repeat)));
        words.extend(self.environment.arguments().chain(self.options.arguments()));
        words.join(" ")
    }
}

/// Nothing is made yet: a run that fails blesses nothing.
fn can_be_a_folder(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(existing).map(drop).context(format_args!("cannot write snapshots to {}", folder.display()))
}

fn bless(entry: &mut Entry, case: &mut Case) -> Result<()> {
    // A file in format 1 is moved on by the run that it is named for, and needs no twin on another axis.
    let is_inherited = entry.history.inherited_by(&case.key).is_some_and(|key| key.axis != case.key.axis);
    let is_same = entry
        .history
        .compare(&case.key, &case.trace, &case.short_trace)
        .is_ok_and(|it| it == Comparison::SameInFormat1);
    if case.result != Ending::Passed || (is_inherited && is_same) {
        return Ok(());
    }
    let before = entry.history.compare(&case.key, &case.trace, &case.trace);
    if entry.history.bless(&case.key, &case.trace)? {
        let shown = if let Ok(Comparison::Changed(_, diff)) = before { diff } else { case.trace.clone() };
        (case.result, case.report) = (Ending::Blessed, shown);
    }
    Ok(())
}

fn section<'a>(entry: &'a Entry, case: &'a Case) -> Section<'a> {
    let root = match &entry.scenario.plugin {
        Some(Plugin::Folder(folder)) => Some(&**folder),
        _ => entry.scenario.project.as_deref(),
    };
    Section { title: case.title(), faults: &case.faults, root, file: Some(&entry.file) }
}

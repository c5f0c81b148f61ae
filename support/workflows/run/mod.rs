//! `run`: scenario files against their expectations and snapshots.

mod case;
mod report;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use itertools::Itertools;

use self::case::{Case, CaseResult};
use super::{
    catalogue::Entry,
    coverage::Coverage,
    io,
    options::{Axes, Environment},
    outcome::Outcome,
    pool::Pool,
    rerun,
    timeline::Timelines,
};
use crate::{
    codex::{Codex, selection::Target},
    domain::{
        error::{Context, Result, bail},
        text,
    },
    engine::{self, Options},
    report::{
        Ending, Part, Report,
        snapshot::{self, Comparison, Key},
    },
    rules::testing,
    scenario::Plan,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Snapshots {
    Ignore,
    Compare,
    Bless,
}

pub(crate) struct Run<'a> {
    pub entries: Vec<Entry>,
    /// No scenario of their folders was left out.
    pub is_whole_suite: bool,
    pub targets: Vec<Target>,
    pub axes: &'a Axes,
    pub environment: &'a Environment,
    pub snapshots: Snapshots,
    pub repeat: usize,
    pub shows_io: bool,
    pub measures_coverage: bool,
    pub timelines: Option<Timelines>,
    /// The user named the folder of the snapshots.
    pub has_snapshot_folder: bool,
    /// The one target is the user's own binary.
    pub has_own_binary: bool,
    pub options: &'a Options,
}

fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Run<'_> {
    pub fn run(mut self, pool: &Pool, interrupted: impl FnOnce(Report) + Send) -> Result<Report> {
        let began = Instant::now();
        self.environment.apply_to(&mut Plan::default())?;
        for Entry { scenario, history, .. } in &mut self.entries {
            // A profile decides the surface too.
            scenario.profile = self.environment.profile.clone().or(scenario.profile.take());
            if self.snapshots == Snapshots::Bless {
                can_be_a_folder(&history.folder)?;
            }
        }
        let slots = self.cases().into_iter().map(Mutex::new).collect_vec();
        let so_far = || slots.iter().map(|case| locked(case).clone());
        let coverage = self.play(&slots, pool, || {
            let done = so_far().filter(|case| case.runs > 0).collect_vec();
            interrupted(report::of(&done, &self.entries, false, None, began.elapsed().as_secs_f64()));
        })?;
        let mut cases = so_far().collect_vec();
        if self.snapshots == Snapshots::Bless {
            cases.iter_mut().try_for_each(|case| bless(&mut self.entries[case.entry], case))?;
            let mut blessed =
                cases.iter().filter(|case| case.result == CaseResult::Blessed).map(|case| case.entry).dedup();
            blessed.try_for_each(|entry| self.entries[entry].history.fold().map(drop))?;
        }
        Ok(report::of(&cases, &self.entries, self.is_whole_suite, coverage.as_ref(), began.elapsed().as_secs_f64()))
    }

    /// One for each scenario, release and axis. The oldest and plainest come first, so that blessing gives a later
    /// one a file only where it differs.
    fn cases(&self) -> Vec<Case> {
        let mut cases = Vec::new();
        for ((entry, Entry { scenario, .. }), target) in
            self.entries.iter().enumerate().cartesian_product(&self.targets)
        {
            for axis in self.axes.of(scenario) {
                let (skip, key) =
                    (scenario.skip(&target.version, &axis), Key { release: target.version.clone(), axis });
                cases.push(Case {
                    entry,
                    key,
                    skip,
                    runs: 0,
                    seconds: 0.0,
                    result: CaseResult::Skipped,
                    last: Default::default(),
                });
            }
        }
        cases
    }

    fn play(&self, slots: &[Mutex<Case>], pool: &Pool, interrupted: impl FnOnce() + Send) -> Result<Option<Coverage>> {
        let jobs = slots.iter().filter(|case| locked(case).skip.is_none()).collect_vec();
        if jobs.is_empty() {
            bail!("nothing to run: {}", locked(&slots[0]).skip.clone().unwrap_or_default());
        }
        let needed =
            self.targets.iter().filter(|target| jobs.iter().any(|case| locked(case).key.release == target.version));
        let fetched = needed.map(Target::fetch).collect::<Result<Vec<_>>>()?;
        let coverages = Mutex::new(BTreeMap::new());
        let play = |index: usize| {
            let (slot, began) = (jobs[index % jobs.len()], Instant::now());
            let Case { entry, key, .. } = locked(slot).clone();
            let codex = fetched.iter().find(|codex| codex.version == key.release).expect("each release was fetched");
            let (scenario, mut plan) = (&self.entries[entry].scenario, self.entries[entry].scenario.plan(&key.axis));
            let outcome = self
                .environment
                .apply_to(&mut plan)
                .and_then(|()| engine::block_on(scenario.run_as(&plan, codex, self.options))?);
            let seconds = began.elapsed().as_secs_f64();
            if let Some(outcome) = outcome.as_ref().ok().filter(|_| self.measures_coverage && index < jobs.len()) {
                let coverage = Coverage::of(&self.entries[entry], &plan, outcome, codex, self.options);
                locked(&coverages).insert(index, coverage);
            }
            let mut case = locked(slot);
            // The first failure among the repeats is the one that is told.
            if case.result < CaseResult::Failed
                && let Err(error) = outcome.and_then(|outcome| self.record(codex, outcome, &mut case))
            {
                (case.result, case.last.report) = (CaseResult::Error, error.to_string());
            }
            case.runs += 1;
            case.seconds += seconds;
        };
        pool.each(jobs.len() * self.repeat, play, interrupted);
        Ok(self.measures_coverage.then(|| std::mem::take(&mut *locked(&coverages)).into_values().collect()))
    }

    fn record(&self, codex: &Codex, mut outcome: Outcome, case: &mut Case) -> Result<()> {
        let entry = &self.entries[case.entry];
        if case.runs > 0 && case.last.trace != outcome.whole_trace() {
            let diff = snapshot::diff(&case.last.trace, outcome.whole_trace());
            outcome.verdict.fail(testing::snapshot::unsteady(case.runs + 1, &diff));
        } else if self.snapshots == Snapshots::Compare || (self.snapshots == Snapshots::Bless && !outcome.passed()) {
            let comparison = outcome.compare(&entry.history, &case.key)?;
            // A failure is told by its cause. That it has no snapshot either is no news.
            match comparison {
                _ if outcome.passed() => {
                    outcome.hold_against(&entry.history, &comparison, testing::snapshot::RULE.help)
                }
                Comparison::Changed(..) => {
                    outcome.hold_against(&entry.history, &comparison, "mend the fault: a failed run cannot be blessed")
                }
                Comparison::Same | Comparison::Missing => {}
            }
        }
        if self.options.keep || !outcome.passed() {
            outcome.keep();
        }
        outcome.rerun = entry.scenario.file.is_some().then(|| self.rerun_command(entry, codex, &case.key));
        case.last = case::Run::of(&outcome);
        case.last.timeline =
            self.timelines.as_ref().map(|all| all.of(case.title(entry), &outcome, &Default::default()));
        case.result = match Ending::of(outcome.passed(), outcome.verdict.is_inconclusive()) {
            Ending::Held if outcome.verdict.known_gap.is_some() => CaseResult::KnownGap,
            Ending::Held => CaseResult::Passed,
            Ending::Failed => CaseResult::Failed,
            Ending::Incomplete => CaseResult::Error,
        };
        if self.shows_io {
            (case.last.shown, case.last.whole) =
                (Some(Part::Lines(vec![io::part(&outcome), outcome.trace_part()])), Some(io::json(&outcome)));
        } else if entry.scenario.show_stdin && self.snapshots != Snapshots::Bless {
            case.last.shown = Some(outcome.trace_part());
        }
        Ok(())
    }

    fn rerun_command(&self, entry: &Entry, codex: &Codex, key: &Key) -> String {
        let word = |path: &Path| text::shell_word(&path.to_string_lossy());
        let mut words = vec![rerun::program(), "run".into(), word(&entry.file)];
        if self.has_own_binary {
            words.insert(0, format!("CODEX_BIN={}", word(&codex.path)));
        } else {
            words.push(format!("--codex {}", codex.version));
        }
        words.extend(key.axis.model.iter().map(|model| format!("--model {model}")));
        words.extend(key.axis.surface.iter().map(|surface| format!("--surface {surface}")));
        if self.has_snapshot_folder {
            words.push(format!("--snapshots {}", word(entry.snapshots_when_alone())));
        }
        if self.snapshots == Snapshots::Ignore {
            words.push("--no-snapshots".into());
        }
        if self.repeat > 1 {
            words.push(format!("--repeat {}", self.repeat));
        }
        words.into_iter().chain(self.environment.arguments()).chain(self.options.arguments()).join(" ")
    }
}

/// Nothing is made yet: a run that fails blesses nothing.
fn can_be_a_folder(folder: &Path) -> Result<()> {
    let existing = folder.ancestors().find(|it| it.exists()).unwrap_or(Path::new("."));
    tempfile::tempfile_in(existing).map(drop).context(format_args!("cannot write snapshots to {}", folder.display()))
}

fn bless(entry: &mut Entry, case: &mut Case) -> Result<()> {
    if case.result != CaseResult::Passed {
        return Ok(());
    }
    let before = entry.history.compare(&case.key, &case.last.trace);
    if entry.history.bless(&case.key, &case.last.trace)? {
        case.last.report = if let Ok(Comparison::Changed(_, diff)) = before { diff } else { case.last.trace.clone() };
        case.result = CaseResult::Blessed;
    }
    Ok(())
}

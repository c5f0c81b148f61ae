//! Doing many runs at once, with progress on a terminal.

use std::{
    num::NonZeroUsize,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Condvar, LazyLock, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};

use super::signals;
use crate::domain::error::Result;

/// Runs that go side by side each get a line. It draws on a terminal only.
pub(super) static PROGRESS: LazyLock<indicatif::MultiProgress> = LazyLock::new(Default::default);

#[derive(Args, Default)]
pub(crate) struct Pool {
    /// How many runs at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// How many calls of [`Self::side_by_side`] are at work.
    #[arg(skip)]
    busy: (Mutex<usize>, Condvar),
}

impl Pool {
    pub fn of_one() -> Self {
        Self { jobs: Some(NonZeroUsize::MIN), ..Self::default() }
    }

    pub fn size(&self) -> usize {
        self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// For the runs within one job. Those of all jobs together keep to the pool's size.
    pub fn side_by_side<J: Sync, R: Send>(&self, jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
        let (busy, freed) = &self.busy;
        let locked = || busy.lock().unwrap_or_else(PoisonError::into_inner);
        let run = |job| {
            let result = catch_unwind(AssertUnwindSafe(|| work(job)));
            *locked() -= 1;
            freed.notify_one();
            result
        };
        thread::scope(|scope| {
            let start = |job| {
                *freed.wait_while(locked(), |busy| *busy >= self.size()).unwrap_or_else(PoisonError::into_inner) += 1;
                scope.spawn(move || run(job))
            };
            let started: Vec<_> = jobs.iter().map(start).collect();
            started
                .into_iter()
                .map(|thread| thread.join().flatten().unwrap_or_else(|panic| resume_unwind(panic)))
                .collect()
        })
    }

    /// Calls `work` with each number below `count`. On SIGINT or SIGTERM, `interrupted` has the last word
    /// before the signal ends the process; the keepers end the runs that were under way.
    pub fn each(&self, count: usize, work: impl Fn(usize) + Sync, interrupted: impl FnOnce() + Send) {
        let style = ProgressStyle::with_template("{pos} of {len} runs done {wide_bar} {elapsed}");
        let (taken, bar) =
            (AtomicUsize::new(0), ProgressBar::new(count as u64).with_style(style.expect("the template is valid")));
        let bar = PROGRESS.add(bar);
        let worker = || {
            while let Some(index) = Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count) {
                work(index);
                bar.inc(1);
            }
        };
        let workers = self.size();
        bar.enable_steady_tick(std::time::Duration::from_secs(1));
        signals::deferred(|caught| {
            let listening = caught.handle();
            thread::scope(|scope| {
                scope.spawn(|| {
                    if let Some(signal) = caught.forever().next() {
                        bar.finish_and_clear();
                        interrupted();
                        signals::end_by(signal);
                    }
                });
                let workers: Vec<_> = (0..workers.min(count)).map(|_| scope.spawn(worker)).collect();
                let ended: Vec<_> = workers.into_iter().map(|worker| worker.join()).collect();
                listening.close();
                if let Some(panic) = ended.into_iter().find_map(Result::err) {
                    resume_unwind(panic);
                }
            });
        });
        bar.finish_and_clear();
    }

    /// The results, in the order of `jobs`. `interrupted` gets those that had finished.
    pub fn map_until_interrupted<J: Sync, R: Send>(
        &self,
        jobs: &[J],
        work: impl Fn(&J) -> R + Sync,
        interrupted: impl FnOnce(Vec<R>) + Send,
    ) -> Vec<R> {
        let results = Mutex::new(Vec::new());
        let finished = || {
            let mut results: Vec<(usize, R)> =
                std::mem::take(&mut results.lock().unwrap_or_else(PoisonError::into_inner));
            results.sort_by_key(|(index, _)| *index);
            results.into_iter().map(|(_, result)| result).collect()
        };
        let record = |index| {
            let result = work(&jobs[index]);
            results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        };
        self.each(jobs.len(), record, || interrupted(finished()));
        finished()
    }

    pub fn map<J: Sync, R: Send>(&self, jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
        self.map_until_interrupted(jobs, work, drop)
    }
}

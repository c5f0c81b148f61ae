//! Doing many runs at once, with progress on a terminal.

use std::{
    num::NonZeroUsize,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use signal_hook::{consts, iterator::Signals, low_level};

#[derive(Args)]
pub(super) struct Pool {
    /// How many runs at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Pool {
    /// Calls `work` with each number below `count`. On SIGINT or SIGTERM, `interrupted` has the last word
    /// before the signal ends the process; the keepers end the runs that were under way.
    pub fn each(&self, count: usize, work: impl Fn(usize) + Sync, interrupted: impl FnOnce() + Send) {
        let style = ProgressStyle::with_template("{pos} of {len} runs done {wide_bar} {elapsed}");
        let (taken, bar) =
            (AtomicUsize::new(0), ProgressBar::new(count as u64).with_style(style.expect("the template is valid")));
        let bar = crate::report::guard::PROGRESS.add(bar);
        let worker = || {
            while let Some(index) = Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count) {
                work(index);
                bar.inc(1);
            }
        };
        let workers = self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let mut signals = Signals::new([consts::SIGINT, consts::SIGTERM]).expect("these signals can be caught");
        let listening = signals.handle();
        bar.tick();
        thread::scope(|scope| {
            scope.spawn(|| {
                if let Some(signal) = signals.forever().next() {
                    bar.finish_and_clear();
                    interrupted();
                    low_level::emulate_default_handler(signal).ok();
                }
            });
            let ended: Vec<_> = (0..workers.min(count))
                .map(|_| scope.spawn(worker))
                .collect::<Vec<_>>()
                .into_iter()
                .map(|it| it.join())
                .collect();
            listening.close();
            if let Some(panic) = ended.into_iter().find_map(Result::err) {
                std::panic::resume_unwind(panic);
            }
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

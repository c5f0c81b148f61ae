//! Doing many runs at once, with progress on a terminal.

use std::{
    io::{self, IsTerminal, Write},
    num::NonZeroUsize,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
};

use clap::Args;

#[derive(Args)]
pub(super) struct Pool {
    /// How many runs at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
}

impl Pool {
    /// Calls `work` with each number below `count`.
    pub fn each(&self, count: usize, work: impl Fn(usize) + Sync) {
        let (taken, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let show = |line: &str| io::stderr().is_terminal().then(|| write!(io::stderr(), "\r\x1b[K{line}").ok());
        let worker = || {
            while let Some(index) = Some(taken.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count) {
                work(index);
                show(&format!("{} of {count} runs done ", done.fetch_add(1, Ordering::Relaxed) + 1));
            }
        };
        let workers = self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        show(&format!("0 of {count} runs done "));
        thread::scope(|scope| {
            (1..workers.min(count)).for_each(|_| drop(scope.spawn(worker)));
            worker();
        });
        show("");
    }

    /// The results, in the order of `jobs`.
    pub fn map<J: Sync, R: Send>(&self, jobs: &[J], work: impl Fn(&J) -> R + Sync) -> Vec<R> {
        let results = Mutex::new(Vec::new());
        self.each(jobs.len(), |index| {
            let result = work(&jobs[index]);
            results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        });
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

//! The witness: what one hook wrote, started, missed and tried to reach.
//!
//! It follows the hook's system calls. Where it cannot, it compares the hook's folders before and after.

mod changes;
mod folders;
mod programs;
mod record;
#[cfg(test)]
mod tests;

use std::{
    fs::File,
    io,
    os::fd::AsRawFd,
    process::{Child, Command},
    time::Duration,
};

use self::{folders::Listing, record::Record};
use super::{log::Log, places::Places, sabotage};
use crate::{
    domain::{
        activity::Activity,
        rows::{Mishap, Sabotage},
    },
    os::{
        process,
        tracer::{Event, Task, Tracer, Watcher},
    },
};

pub(super) struct Witness<'a> {
    log: &'a Log,
    places: &'a Places,
    is_on: bool,
    tracer: Option<Tracer>,
    before: Option<Listing>,
}

impl<'a> Witness<'a> {
    /// For a process that has one thread yet.
    pub fn new(log: &'a Log, places: &'a Places, sabotage: Option<Sabotage>, is_on: bool) -> Self {
        Self { log, places, is_on, tracer: is_on.then(|| tracer(log, places, sabotage)).flatten(), before: None }
    }

    pub fn spawn(&mut self, hook: &mut Command) -> io::Result<Child> {
        if let Some(child) = self.tracer.take().and_then(|tracer| tracer.spawn(hook)) {
            return Ok(child);
        }
        self.before = self.is_on.then(|| Listing::of(self.places));
        process::spawn_with_own_signals(hook)
    }

    /// Once the hook has exited.
    pub fn finish(self) {
        if let Some(before) = self.before {
            self.log.add_activity(&before.compared_with(&Listing::of(self.places)));
        }
    }
}

/// Writes the record down as it grows, for a sweep may end the tracer at any time.
struct Scribe<'a> {
    record: Record<'a>,
    log: &'a Log,
    saved: Option<Activity>,
    held: Duration,
    sabotage: Option<Sabotage>,
    /// With this share in the log's lock, the run waits until the hook's end is written down.
    lock: Option<File>,
}

fn tracer(log: &Log, places: &Places, sabotage: Option<Sabotage>) -> Option<Tracer> {
    let (lock, mut record) = (log.file.try_clone().ok()?, Record::new(places));
    record.activity.is_sabotaged = sabotage.as_ref().is_some_and(|it| it.mishap == Mishap::NoInterpreter);
    Tracer::start(
        &[lock.as_raw_fd()],
        Scribe { record, log, saved: None, held: Duration::ZERO, sabotage, lock: Some(lock) },
    )
}

impl Scribe<'_> {
    /// `task` has just started a program. The first to do so is the shell that runs the command.
    fn sabotage(&mut self, task: Task) {
        // The record has taken that in, so an interpreter that fits for the first time is this task.
        let latest = self.record.activity.interpreter.as_ref();
        let is_due = |it: &mut Sabotage| match &it.interpreter {
            Some(missing) if it.mishap == Mishap::NoInterpreter => latest.is_some_and(|it| it.name == missing.name),
            Some(target) => latest == Some(target),
            None => true,
        };
        if let Some(Sabotage { mishap, .. }) = self.sabotage.take_if(is_due) {
            self.record.activity.is_sabotaged = sabotage::strike(mishap, task);
        }
    }
}

impl Watcher for Scribe<'_> {
    fn see(&mut self, first: Task, event: Event) {
        let has_ended = matches!(event, Event::Ended { task, .. } if task == first);
        // A hook that hangs after a refused connection has no later event.
        let is_due =
            self.lock.is_none() || matches!(event, Event::Ran { .. } | Event::Ended { .. } | Event::Connected { .. });
        let starter = if let Event::Ran { task, .. } = event { Some(task) } else { None };
        self.record.see(first, event);
        if let Some(task) = starter {
            self.sabotage(task);
        }
        if has_ended {
            self.record.activity.held_micros = self.held.as_micros() as u64;
        }
        if is_due && self.saved.as_ref() != Some(&self.record.activity) {
            self.log.add_activity(self.saved.insert(self.record.activity.clone()));
        }
        self.lock.take_if(|_| has_ended);
    }

    fn follows_looks_of(&self, task: Task) -> bool {
        !self.record.is_foreign(task)
    }

    fn held(&mut self, time: Duration) {
        self.held += time;
    }
}

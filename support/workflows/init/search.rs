//! Finding the turns in which a hook does its work, and the other hooks that it needs for that.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use itertools::Itertools;
use serde_json::json;

use super::{
    draft::{Draft, Keys},
    hook::Hook,
    sample::{self, Sample},
    trial::{self, Rejection, Trials, Variation},
};
use crate::{
    domain::error::Result,
    rules::{Diagnostic, running::idle, testing::script_mismatch},
    scenario::triggers::{Script, Trigger},
    workflows::outcome::Outcome,
};

pub(super) struct Search<'a> {
    pub trials: &'a Trials<'a>,
    pub script: &'a Script,
    pub hook: &'a Hook,
    /// The other hooks that showed no fault in the ordinary turn.
    pub others: Vec<&'a Hook>,
    /// The sound runs on the newest release so far, by what they played.
    pub samples: RefCell<HashMap<Keys, Sample>>,
}

/// A draft in which the hook acts, and what it did there.
pub(super) struct Found {
    pub draft: Draft,
    pub sample: Sample,
}

/// One run of a draft.
pub(super) struct Watched {
    pub outcome: Outcome,
    pub sample: Result<Sample, Rejection>,
}

impl Search<'_> {
    pub fn run(&self) -> Result<Result<Found, Rejection>> {
        let mut rejection = Rejection::Other("nothing that the scripted model can do fits its matcher".into());
        let (mut acting, mut running, mut actions, mut missed) = (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
        for trigger in self.triggers() {
            let Watched { outcome, sample } = self.try_on_the_newest(std::slice::from_ref(&trigger), &[])?;
            match sample {
                Ok(sample) if sample.acts_in_the_last_turn() => {
                    actions.extend(sample.actions().into_iter().cloned());
                    acting.push(trigger);
                }
                Ok(_) => {
                    rejection = self.idle(&outcome);
                    running.push(trigger);
                }
                Err(Rejection::Other(_)) if !running.is_empty() => {}
                Err(other @ Rejection::Other(_)) => rejection = other,
                Err(rejection) => return Ok(Err(rejection)),
            }
            missed.extend(self.files_missed(&outcome));
        }

        // It may need work to have been done, or what another hook leaves behind.
        let (mut triggers, mut company) = (acting, Vec::new());
        let own = if triggers.is_empty() { &running[..running.len().min(1)] } else { &triggers };
        if !own.is_empty() && (triggers.is_empty() || !self.others.is_empty()) {
            let after_work = [&[self.script.ordinary()], own].concat();
            let does_more = |sample: &Sample| sample.actions().into_iter().any(|action| !actions.contains(action));
            if let Some(needed) = self.company(&after_work, missed, does_more)? {
                (triggers, company) = (after_work, needed);
            }
        }
        if triggers.is_empty() { Ok(Err(rejection)) } else { self.found(triggers, &company) }
    }

    /// Those that each release has, so that one scenario serves all.
    fn triggers(&self) -> Vec<Trigger> {
        let releases = self.trials.releases.iter().map(|codex| codex.as_release());
        let having_it = releases.filter(|it| self.hook.handler.known_event().is_some_and(|event| it.has_event(event)));
        let mut oldest_first = having_it.rev().map(|release| self.script.triggers(&self.hook.handler, release));
        oldest_first.find(|triggers| !triggers.is_empty()).unwrap_or_default()
    }

    /// The fewest other hooks with which it `does_more`. None if it does no more with all of them.
    fn company(
        &self,
        triggers: &[Trigger],
        mut its_files: HashSet<String>,
        does_more: impl Fn(&Sample) -> bool,
    ) -> Result<Option<Vec<&Hook>>> {
        let Watched { outcome, sample } = self.try_on_the_newest(triggers, &self.others)?;
        let Some(whole) = sample.ok().filter(does_more) else { return Ok(None) };
        its_files.extend(whole.changed_files().into_iter().cloned());
        let (mut writers, mut sharers) = (Vec::new(), Vec::new());
        for &other in &self.others {
            let sample = Sample::of(other, &outcome);
            let changed = sample.changed_files();
            if !changed.is_empty() {
                writers.push(other);
            }
            if changed.iter().any(|file| its_files.contains(*file)) {
                sharers.push(other);
            }
        }
        for fewer in [sharers, writers].into_iter().dedup_by(|a, b| a.len() == b.len()) {
            let does_as_much = |sample: Sample| sample.actions() == whole.actions();
            if fewer.len() < self.others.len()
                && self.sample(&self.draft(triggers, &fewer), &[])?.is_ok_and(does_as_much)
            {
                return Ok(Some(fewer));
            }
        }
        Ok(Some(self.others.clone()))
    }

    fn found(&self, mut triggers: Vec<Trigger>, company: &[&Hook]) -> Result<Result<Found, Rejection>> {
        let sample = match self.sample(&self.draft(&triggers, company), &[])? {
            Ok(sample) => sample,
            Err(rejection) => return Ok(Err(rejection)),
        };
        // Only a second call tells a file that grows from one that is replaced.
        if sample.writes_in_one_turn_only() {
            triggers.extend(triggers.last().cloned());
        }
        let mut draft = self.draft(&triggers, company);
        if !company.is_empty() {
            draft.comments.push("It does not do all this alone, so the hooks that it needs stay on.".into());
        }
        Ok(Ok(Found { draft, sample }))
    }

    fn draft(&self, triggers: &[Trigger], company: &[&Hook]) -> Draft {
        Draft::of(triggers)
            .only(&[&self.hook].into_iter().chain(company).map(|hook| &*hook.name).unique().collect_vec())
    }

    fn try_on_the_newest(&self, triggers: &[Trigger], company: &[&Hook]) -> Result<Watched> {
        self.watch(&self.draft(triggers, company), &[], 0, Variation::None)
    }

    /// What the hook does in `draft` on the newest release. No draft is played for that twice.
    pub fn sample(&self, draft: &Draft, files: &[&String]) -> Result<Result<Sample, Rejection>> {
        if let Some(known) = self.samples.borrow().get(&self.watching(draft, files).keys) {
            return Ok(Ok(known.clone()));
        }
        Ok(self.watch(draft, files, 0, Variation::None)?.sample)
    }

    /// These expectations are not judged. They make a turn read the files, and wait for the hook if it is async.
    fn watching(&self, draft: &Draft, files: &[&String]) -> Draft {
        draft.clone().expecting(|turn| {
            let mut keys = Keys::from_iter([("file_lines".into(), files.iter().map(|&file| (file, 0)).collect())]);
            if draft.due.contains(&turn) {
                keys.insert("hooks".into(), json!({ &self.hook.name: "completed" }));
            }
            keys
        })
    }

    /// Plays `draft` on one of the releases, and reads `files` after each turn.
    pub fn watch(&self, draft: &Draft, files: &[&String], release: usize, variation: Variation) -> Result<Watched> {
        let (hook, watching) = (self.hook, self.watching(draft, files));
        let outcome = self.trials.play(&watching, &self.trials.releases[release], variation)?;
        let (sample, verdict) = (Sample::of(hook, &outcome), &outcome.verdict);
        let misplayed = verdict.failures().find(|it| it.is_of(&script_mismatch::RULE)).map(Diagnostic::summary);
        let not_run =
            verdict.hooks.iter().find(|it| it.handler.id() == hook.handler.id()).and_then(|it| it.why_not_run.as_ref());
        let why_not = not_run.and_then(|why| why.text.lines().next()).unwrap_or("it did not run in a turn");
        let sample = match (trial::flaw(&outcome, hook), sample.shortfall()) {
            (Some(rejection), _) => Err(rejection),
            _ if misplayed.is_some() || !sample.has_run() => Err(Rejection::Other(format!(
                "no turn was found that runs it: {}",
                misplayed.unwrap_or(why_not.into())
            ))),
            (_, Some(shortfall)) => Err(Rejection::Degraded(shortfall)),
            _ => Ok(sample),
        };
        if let (Ok(sample), 0, Variation::None) = (&sample, release, variation) {
            self.samples.borrow_mut().insert(watching.keys, sample.clone());
        }
        Ok(Watched { outcome, sample })
    }

    fn files_missed(&self, outcome: &Outcome) -> Vec<String> {
        let activities = outcome.verdict.trace.runs().filter_map(|(run, _)| run.activity());
        activities.flat_map(|activity| &activity.missing_files).map(|file| sample::pattern_of(file)).collect()
    }

    fn idle(&self, outcome: &Outcome) -> Rejection {
        let runs = outcome.verdict.trace.runs().filter_map(|(run, _)| run.seen.as_ref()).collect_vec();
        Rejection::Other(format!("it was idle; {}", idle::of(&self.hook.handler, &runs).next_step()))
    }
}

//! One hook's line in the verdict of `check`.

use std::{collections::BTreeSet, fmt, sync::Arc};

use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;

use crate::{
    domain::{
        handler::{Handler, State},
        lack::Withheld,
        observation::Observation,
        status::{EntryKind, RunStatus, Status},
        text,
    },
    rules::{Cause, HookResult},
    trace::{CallTrace, HookEffect, HookRun, Masks},
};

/// How many different things that a hook said are kept.
const MAX_SAID: usize = 4;
const MAX_KEPT: usize = 10;

#[derive(Serialize)]
pub(crate) struct Row {
    /// No other row of its event has this name.
    pub hook: String,
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    /// The file that declares it.
    pub declared: String,
    pub line: Option<usize>,
    pub loaded: bool,
    /// None when it was not loaded.
    pub trusted: Option<bool>,
    pub ran: usize,
    /// How many of those runs failed.
    pub failed: usize,
    pub status: RowStatus,
    pub result: Finding,
    pub effects: BTreeSet<HookEffect>,
    /// What it did outside the turn.
    pub did: IndexSet<String>,
    /// Of why it was idle, the most telling first.
    pub evidence: Vec<String>,
    /// What it said to the model, to the user or on stderr, each after a word that tells which.
    pub said: Vec<String>,
    /// Its slowest run.
    pub millis: Option<u64>,
    /// Why it did not run, or was not tested.
    pub reason: Option<String>,
    /// It ran only under this other model.
    pub only_under: Option<String>,
    #[serde(skip)]
    pub handler: Arc<Handler>,
    /// Its first run, and the first that did not simply complete.
    #[serde(skip)]
    pub samples: Vec<Observation>,
    /// Some of its runs, those of the second look first.
    #[serde(skip)]
    pub(super) runs: Vec<Observation>,
    /// The numbers of the probes in which it first ran, and first failed.
    #[serde(skip)]
    ran_in: Option<usize>,
    #[serde(skip)]
    failed_in: Option<usize>,
    /// It changed the turn in a run that lacked nothing.
    #[serde(skip)]
    pub(super) has_acted_soundly: bool,
}

/// What `check` concludes of a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Finding {
    Acted,
    Idle,
    #[strum(serialize = "not tested")]
    NotTested,
    Broken,
}

/// Where a run was seen.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub probe: usize,
    pub masks: &'a Masks,
    /// The probe's model, where that is not the model of the survey.
    pub other_model: Option<&'a str>,
}

/// The gravest ending of a hook's runs, or why it had none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RowStatus {
    NotTriggered,
    /// It failed for want of what the run withheld.
    NotTested,
    #[serde(untagged)]
    Is(RunStatus),
}

impl fmt::Display for RowStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn gravity(status: &RunStatus) -> usize {
    let mild = [Status::Completed, Status::Running, Status::Stopped, Status::Blocked];
    mild.iter().position(|known| status == known).unwrap_or(mild.len())
}

impl Row {
    pub(super) fn of(handler: &Arc<Handler>) -> Self {
        Self {
            hook: handler.shown_name(),
            event: handler.event.clone(),
            matcher: handler.matcher.clone(),
            command: handler.command.clone(),
            declared: handler.origin.clone(),
            line: handler.line,
            loaded: true,
            trusted: Some(true),
            ran: 0,
            failed: 0,
            has_acted_soundly: false,
            status: RowStatus::NotTriggered,
            result: Finding::NotTested,
            effects: BTreeSet::new(),
            did: IndexSet::new(),
            evidence: Vec::new(),
            runs: Vec::new(),
            ran_in: None,
            failed_in: None,
            said: Vec::new(),
            millis: None,
            reason: None,
            only_under: None,
            handler: Arc::clone(handler),
            samples: Vec::new(),
        }
    }

    /// Takes in how the hook stood in one probe.
    pub(super) fn stand(&mut self, HookResult { handler, why_not_run, has_met_calls }: &HookResult) {
        match handler.state {
            State::Active | State::Disabled => {}
            State::NotLoaded(_) if self.ran == 0 => (self.loaded, self.trusted) = (false, None),
            State::NotLoaded(_) | State::Untrusted | State::Modified => self.trusted = Some(false),
        }
        let Some(why) = why_not_run.as_ref().map(Cause::to_string).filter(|_| self.ran == 0) else { return };
        if handler.state != State::Active {
            (self.status, self.reason) = (RowStatus::Is(handler.state.status().into()), Some(why));
        } else if *has_met_calls || self.reason.is_none() {
            // A later probe that made calls knows better.
            self.reason = Some(why);
        }
    }

    pub(super) fn is_graver(&self, other: &RunStatus) -> bool {
        !matches!(&self.status, RowStatus::Is(status) if self.ran > 0 && gravity(status) >= gravity(other))
    }

    pub(super) fn add(
        &mut self,
        run: &HookRun,
        call: Option<&CallTrace>,
        Source { probe, masks, other_model }: Source,
    ) {
        if self.ran == 0 {
            self.only_under = other_model.map(Into::into);
            self.reason.take_if(|_| other_model.is_none());
        }
        self.add_ending(run, probe);
        self.ran_in.get_or_insert(probe);
        self.failed += usize::from(run.has_failed());
        let is_sound = !run.has_failed() && run.seen.as_ref().is_some_and(|seen| seen.did_without.is_none());
        self.has_acted_soundly |= is_sound && !run.effects(call).is_empty();
        self.runs.extend(run.seen.clone().filter(|_| self.runs.len() < MAX_KEPT));
        (self.ran, self.millis) = (self.ran + 1, self.millis.max(run.own_millis()));
        self.add_effects(run, call, masks);
        for said in words(run).into_iter().map(|(kind, text)| format!("{kind}: {}", masks.line(text, 300))) {
            if self.said.len() < MAX_SAID && !self.said.contains(&said) {
                self.said.push(said);
            }
        }
    }

    pub(super) fn add_ending(&mut self, run: &HookRun, probe: usize) {
        if self.is_graver(&run.status) {
            self.status = RowStatus::Is(run.status.clone());
            self.samples.extend(run.seen.clone());
        }
        self.failed_in = self.failed_in.or(run.has_failed().then_some(probe));
    }

    /// It changed nothing in any turn but to say what it lacks, and did not fail in its first.
    pub(super) fn is_silent(&self) -> bool {
        let is_talk = |effect: &HookEffect| matches!(effect, HookEffect::AddedContext | HookEffect::WarnedTheUser);
        let lacks_a_program = |seen: &Observation| matches!(seen.did_without, Some(Withheld::Program(_)));
        let only_complains = self.runs.iter().any(lacks_a_program) && self.effects.iter().all(is_talk);
        self.ran > 0
            && (only_complains || !self.has_changed_the_turn())
            && self.failed_in.is_none_or(|probe| Some(probe) != self.ran_in)
    }

    pub(super) fn add_effects(&mut self, run: &HookRun, call: Option<&CallTrace>, masks: &Masks) {
        self.effects.extend(run.effects(call));
        let room = MAX_KEPT.saturating_sub(self.did.len());
        self.did.extend(run.work().iter().take(room).map(|work| masks.line(work, 200)));
    }

    pub(super) fn has_changed_the_turn(&self) -> bool {
        self.effects.iter().any(|effect| *effect != HookEffect::ContextWasNotSent)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failed_in.is_some()
    }

    pub(super) fn has_acted(&self) -> bool {
        self.has_changed_the_turn() || !self.did.is_empty()
    }

    /// The probes in which a second look could tell why it did nothing, or failed.
    pub(super) fn probes_to_look_at(&self) -> impl Iterator<Item = usize> {
        let has_code = |seen: &Observation| match &seen.activity {
            Some(activity) if activity.is_traced => {
                let is_interpreted = activity.started.iter().any(|name| name.starts_with("python") || name == "node");
                is_interpreted || !activity.scripts.is_empty() || seen.command.contains('$')
            }
            _ => true,
        };
        let is_explained = self
            .samples
            .iter()
            .any(|seen| seen.exit.is_none() || seen.withheld.is_some() || seen.lacks.iter().any(|it| it.is_fatal));
        let can_tell = self.runs.iter().any(has_code);
        let (idle, failed) =
            (self.ran_in.filter(|_| self.is_silent() && !self.has_acted()), self.failed_in.filter(|_| !is_explained));
        idle.into_iter().chain(failed).filter(move |_| can_tell)
    }

    /// Its status, with what qualifies that.
    pub fn standing(&self) -> String {
        let lost = if self.ran > 0 && self.trusted == Some(false) { ", lost trust" } else { "" };
        let only = self.only_under.as_ref().map(|model| format!(", under {model} only")).unwrap_or_default();
        format!("{}{lost}{only}", self.status)
    }

    fn effect(&self) -> String {
        self.effects.iter().join(", ").replace('-', " ")
    }

    /// Such as `acted: added context`.
    pub fn conclusion(&self) -> String {
        let on_the_turn = Some(self.effect()).filter(|effect| !effect.is_empty());
        let first =
            self.did.first().map(|work| text::one_line(work, 36) + if self.did.len() > 1 { ", …" } else { "" });
        match on_the_turn.or(first).filter(|_| self.result == Finding::Acted) {
            Some(what) => format!("{}: {what}", self.result),
            None => self.result.to_string(),
        }
    }

    /// With nothing that differs from run to run, to compare releases by.
    pub fn brief(&self) -> String {
        match (self.effects.is_empty(), self.did.is_empty()) {
            (false, _) => format!("{}: {}", self.standing(), self.effect()),
            (true, false) => format!("{}: acted outside the turn", self.standing()),
            (true, true) => self.standing(),
        }
    }
}

/// What Codex took from a run, and what it dropped. A failure's words stand in its diagnostic.
fn words(run: &HookRun) -> Vec<(String, &str)> {
    let taken = run.entries.iter().filter(|entry| entry.kind != EntryKind::Error && !entry.text.trim().is_empty());
    let mut words: Vec<_> = taken.map(|entry| (entry.kind.to_string(), &*entry.text)).collect();
    if let Some(seen) = run.seen.as_ref().filter(|_| run.status != Status::Failed) {
        let is_new =
            |text: &str| !text.trim().is_empty() && run.entries.iter().all(|entry| entry.text.trim() != text.trim());
        let is_plain = !seen.stdout.trim_start().starts_with('{');
        if is_plain && is_new(&seen.stdout) {
            words.push(("stdout, which Codex ignores".into(), &seen.stdout));
        }
        if is_new(&seen.stderr) {
            words.push(("stderr".into(), &seen.stderr));
        }
    }
    words
}

//! The turns of one run, on any surface.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, SystemTime},
};

use itertools::Itertools;

use super::{disk, install, stage::Stage, stand_in, trust, withheld};
use crate::{
    codex::surface::{Deadline, Halt, Surface},
    domain::{
        error::{Error, Result},
        event::Event,
        handler::{Handler, Inventory, Layer, State},
        journal::{Breakdown, Journal, Move, Sight, Thread, TurnLog},
        observation::{Collected, Moment, Observation},
    },
    scenario::{Step, WORKSPACE},
};

/// How long after its turn an awaited async hook may take to start, before it counts as never run.
const ASYNC_START: Duration = Duration::from_secs(5);
/// Only what the keeper could not end, such as a setuid program, can hold up the last look.
const LAST_LOOK: Duration = Duration::from_secs(5);

pub(super) struct Session<'a, S> {
    stage: &'a Stage<'a>,
    surface: S,
    thread: String,
    began: SystemTime,
}

impl<'a, S: Surface> Session<'a, S> {
    pub fn new(stage: &'a Stage<'a>, surface: S) -> Self {
        Self { stage, surface, thread: String::new(), began: SystemTime::now() }
    }

    /// Writes into `journal`, which keeps what was seen if Codex breaks down.
    pub async fn play(
        mut self,
        journal: &mut Journal,
        next: impl FnMut(&Journal) -> Result<Option<Step>>,
    ) -> Result<(), Halt> {
        let stage = self.stage;
        let played = self.turns(journal, next).await;
        journal.blind.extend(self.surface.blind());
        journal
            .blind
            .extend(stage.observer.iter().filter_map(|observer| Some((Sight::HookProcesses, observer.lost()?))));
        journal.model = stage.model.slug();
        let strays = stage.sandbox.sweep();
        if played.is_ok() {
            journal.strays = strays.into_iter().sorted().collect();
        }
        let last_look = async {
            if let (Err(_), Some(observer), Some(log)) = (&played, &stage.observer, journal.turns.last_mut()) {
                let earlier = log.observations.len();
                observer.collect(&mut log.observations).await;
                for seen in &mut log.observations[earlier..] {
                    seen.collected = Collected::AfterSweep;
                    withheld::note_in(seen, stage);
                }
            }
            journal.stderr_tail = self.surface.stderr().await;
        };
        tokio::time::timeout(LAST_LOOK, last_look).await.ok();
        played
    }

    async fn turns(
        &mut self,
        journal: &mut Journal,
        mut next: impl FnMut(&Journal) -> Result<Option<Step>>,
    ) -> Result<(), Halt> {
        while let Some(mut step) = next(journal)? {
            if self.stage.plan.settings.has_a_stand_in {
                step.change_texts(&|text| text.replace(WORKSPACE, &self.stage.sources.cwd.to_string_lossy()));
            }
            let mut log = TurnLog {
                action: step.action,
                prompt: step.prompt.clone(),
                opens: step.opens,
                batch: step.batch.clone(),
                ..TurnLog::default()
            };
            let played = self.turn(&step, &mut log, journal).await;
            log.ended = Moment::now();
            log.inventory = journal.inventories.len().checked_sub(1);
            (log.requests, log.unused_replies) = self.stage.model.finish();
            journal.turns.push(log);
            played?;
        }
        self.finish(journal).await
    }

    async fn turn(&mut self, step: &Step, log: &mut TurnLog, journal: &mut Journal) -> Result<(), Halt> {
        let (stage, is_first) = (self.stage, journal.turns.is_empty());
        // Codex reads hooks as a thread opens, so changes go first. Those of the first turn
        // can name its thread, so they have to wait for it.
        if !is_first {
            self.change_files(step).await?;
        }
        let resumes = S::RESUMES_EACH_TURN && step.action == Move::Prompt;
        if let Some(how) = step.opens.or(is_first.then_some(Thread::New)).or(resumes.then_some(Thread::Resume)) {
            self.open(how, log, journal).await?;
        }
        if is_first {
            self.change_files(step).await?;
        }
        let hooks = journal.inventories.last().expect("the first turn opens a thread");
        log.thread.clone_from(&self.thread);
        stage.model.begin(&self.thread, step.replies.clone())?;
        stage.model.review_as(step.approval);
        if let Some((observer, batch)) = stage.observer.as_ref().zip(step.batch.as_ref()) {
            observer.sabotage(batch.sabotage(), hooks)?;
        }
        let played = self.surface.play(step, hooks, log).await;
        if log.thread.is_empty() {
            log.thread = stage.model.thread().unwrap_or_default();
        }
        self.thread.clone_from(&log.thread);
        let end = played?;
        self.await_hooks(step, hooks, &mut log.observations).await?;
        disk::after_turn(stage, step, hooks, log).await;
        log.end = Some(end);
        Ok(())
    }

    async fn change_files(&self, step: &Step) -> Result<()> {
        install::write_files(&step.write, self.stage.sandbox, &self.thread)?;
        match &step.before {
            Some(script) => self.stage.run_before(script, &self.thread).await,
            None => Ok(()),
        }
    }

    async fn open(&mut self, how: Thread, log: &mut TurnLog, journal: &mut Journal) -> Result<(), Halt> {
        // Resuming a thread that is loaded fires nothing, so it takes a new process.
        if how == Thread::Resume {
            self.surface.close().await?;
            self.collect(&mut log.observations).await?;
            log.observations.iter_mut().for_each(|seen| seen.collected = Collected::AtRestart);
        }
        let mut hooks = self.inventory().await?;
        // Trust is stored once, and never renewed.
        let reviews = if journal.turns.is_empty() { trust::reviews(self.stage, &hooks)? } else { Vec::new() };
        if !reviews.is_empty() {
            self.surface.review(&reviews).await?;
            hooks = self.inventory().await?;
        }
        journal.inventories.push(hooks);
        self.thread = self.surface.open(how, &self.thread).await?;
        if self.stage.plan.settings.has_a_stand_in {
            self.prove_the_stand_in(log).await?;
        }
        Ok(())
    }

    /// In the Codex that is to get the calls, and in a thread of which the hooks and the journal learn nothing.
    async fn prove_the_stand_in(&mut self, log: &mut TurnLog) -> Result<(), Halt> {
        let (stage, canaries, mut aside) = (self.stage, stand_in::canaries(), TurnLog::default());
        let played = async {
            aside.thread = self.surface.open_aside().await?;
            stage.model.begin(&aside.thread, canaries.replies.clone())?;
            self.surface.play(&canaries, &Inventory::default(), &mut aside).await
        };
        played.await.map_err(|halt| match halt {
            Halt::Breakdown(breakdown) => Error::new(format!("{}: {}", stand_in::UNSAFE, breakdown.what)),
            Halt::Error(error) => error,
        })?;
        (aside.requests, _) = stage.model.finish();
        stand_in::verify(&aside, &stage.sources.cwd)?;
        self.collect(&mut aside.observations).await?;
        log.messages.extend(aside.messages.into_iter().filter(|message| message.thread != aside.thread));
        log.observations.extend(aside.observations.into_iter().filter(|seen| !seen.stdin.contains(&aside.thread)));
        Ok(())
    }

    async fn inventory(&mut self) -> Result<Inventory, Halt> {
        let listed = self.surface.hooks().await?;
        let mut hooks = trust::as_played(self.stage, self.stage.sources.inventory(listed));
        self.stage.programs.mark_callers(&mut hooks);
        Ok(hooks)
    }

    /// Lets the hooks at shutdown run, and looks at what is left of the plugins' trust.
    async fn finish(&mut self, journal: &mut Journal) -> Result<(), Halt> {
        let outlasts_turns =
            |handler: &Arc<Handler>| handler.is_async || handler.known_event().is_none_or(|it| it == Event::SessionEnd);
        // Otherwise no hook can tell a clean exit from the sweep, and a clean exit takes a tenth of a run.
        if self.stage.stock || journal.handlers().any(outlasts_turns) {
            self.surface.close().await?;
        }
        self.collect(&mut journal.at_shutdown).await?;
        let Some(hooks) = journal.inventories.last() else { return Ok(()) };
        disk::add_lacks(self.stage, hooks, &mut journal.at_shutdown).await;
        if hooks.handlers.iter().any(|handler| handler.source == Layer::Plugin) {
            let now = self.inventory().await?;
            journal.plugin_changes = disk::plugin_changes(hooks, &now, self.began);
            journal.last_inventory = Some(now);
        }
        Ok(())
    }

    async fn collect(&self, into: &mut Vec<Observation>) -> Result<(), Breakdown> {
        let Some(observer) = &self.stage.observer else { return Ok(()) };
        let collected = async {
            observer.collect(into).await;
            Ok(())
        };
        Deadline::after(self.stage.limit).limit("the end of an async hook", collected).await
    }

    /// Waits for the hooks that outlast the turn.
    async fn await_hooks(&self, step: &Step, hooks: &Inventory, seen: &mut Vec<Observation>) -> Result<(), Breakdown> {
        self.collect(seen).await?;
        let Some(observer) = &self.stage.observer else { return Ok(()) };
        while is_async_hook_due(step, hooks, seen)
            && tokio::time::timeout(ASYNC_START, observer.next_start()).await.is_ok()
        {
            self.collect(seen).await?;
        }
        Ok(())
    }
}

fn is_async_hook_due(step: &Step, hooks: &Inventory, seen: &[Observation]) -> bool {
    let runs_async = |handler: &&Arc<Handler>| handler.is_async && handler.state == State::Active;
    // Handlers with one and the same command cannot be told apart, so each is due its share of the runs.
    let (mut sharers, mut runs) = (HashMap::<_, usize>::new(), HashMap::<_, usize>::new());
    hooks
        .handlers
        .iter()
        .filter(runs_async)
        .for_each(|handler| *sharers.entry(handler.observed_as()).or_default() += 1);
    seen.iter().for_each(|seen| *runs.entry(seen.key()).or_default() += 1);
    step.awaits.iter().any(|(name, due)| {
        let mut keys = hooks.pick(name).into_iter().filter(runs_async).map(|handler| handler.observed_as());
        keys.any(|key| runs.get(&key).copied().unwrap_or_default() < due * sharers[&key])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Codex cannot be made to start one of two such hooks late.
    #[test]
    fn async_hooks_with_one_command_are_each_awaited() {
        let seen = Observation { event: "Stop".into(), ..Observation::default() };
        let handler = Arc::new(Handler { event: "Stop".into(), is_async: true, ..Handler::default() });
        let hooks = Inventory { handlers: vec![handler; 2], ..Inventory::default() };
        let step = Step::default().awaiting(&[Event::Stop]);
        assert_eq!(
            [0, 1, 2].map(|runs| is_async_hook_due(&step, &hooks, &vec![seen.clone(); runs])),
            [true, true, false]
        );
    }
}

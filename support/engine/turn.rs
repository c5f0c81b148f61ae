//! Playing the user's part in one turn.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::{Read, Write},
    sync::Arc,
    time::Duration,
};

use nix::{sys::stat::Mode, unistd::mkfifo};
use serde_json::{Value, json};

use super::{
    Halt, install,
    record::Step,
    stage::{self, Stage},
};
use crate::{
    Event,
    app_server::{AppServer, Body, Breakdown, Deadline, Item, TurnEnd},
    error::{Context, Result},
    inventory::{Handler, State},
    observer::Observation,
    scenario::{Action, Call, Move, Turn},
};

/// How much of a file `file_contains` searches.
const MAX_FILE: u64 = 16 << 20;
/// How long after its turn an expected async hook may take to start, before it counts as never run.
const ASYNC_START: Duration = Duration::from_secs(5);

pub(super) async fn change_files(stage: &Stage<'_>, turn: &Turn, thread: &str) -> Result<()> {
    install::write_files(&turn.write, &stage.sandbox.workspace, thread)?;
    let Some(script) = &turn.before else { return Ok(()) };
    let variables = [&stage.script_variables[..], &[("THREAD_ID".to_owned(), thread.into())]].concat();
    stage::run_script("before", script, stage.sandbox, &variables, stage.limit).await
}

fn text_input(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

pub(super) async fn play(
    stage: &Stage<'_>,
    server: &mut AppServer,
    turn: &Turn,
    step: &mut Step,
) -> Result<TurnEnd, Halt> {
    let thread = json!({ "threadId": step.thread });
    if matches!(turn.action, Move::Archive | Move::Quit) {
        if turn.action == Move::Archive {
            server.request("thread/archive", thread).await?;
        }
        return Ok(TurnEnd { status: "completed".into(), error: None });
    }
    let replies = turn.replies();
    let steers = replies.iter().any(|reply| matches!(&reply.action, Action::Calls(calls) if calls.iter().any(|call| matches!(call, Call::Steer(_)))));
    let gate = steers.then(|| open_gate(stage)).transpose()?;
    stage.model.begin(&step.thread, replies);
    match &turn.prompt {
        Some(prompt) => {
            let started =
                server.request("turn/start", json!({ "threadId": step.thread, "input": text_input(prompt) })).await?;
            step.turn = started["turn"]["id"].as_str().map(Into::into);
        }
        None => drop(server.request("thread/compact/start", thread).await?),
    }
    Ok(User { stage, server, turn, step, gate, interrupted: false }.follow().await?)
}

/// A pipe that a steered command reads, and so waits on. Held open, it takes a line at any time.
fn open_gate(stage: &Stage) -> Result<File> {
    let gate = stage::steer_gate(stage.sandbox);
    if !gate.exists() {
        mkfifo(&gate, Mode::S_IRWXU).context(gate.display())?;
    }
    File::options().read(true).write(true).open(&gate).context(gate.display())
}

struct User<'a> {
    stage: &'a Stage<'a>,
    server: &'a mut AppServer,
    turn: &'a Turn,
    step: &'a mut Step,
    gate: Option<File>,
    interrupted: bool,
}

impl User<'_> {
    /// Listens until our own turn has ended, and that of each subagent.
    async fn follow(mut self) -> Result<TurnEnd, Breakdown> {
        let (mut end, mut subagents, mut ended) = (None, HashSet::new(), HashSet::new());
        // An interrupted turn ends without waiting for these hooks, and their end is reported after it.
        let mut outlasting = HashSet::new();
        loop {
            if let Some(end) = end.take_if(|_| subagents.is_subset(&ended) && outlasting.is_empty()) {
                return Ok(end);
            }
            let awaited = match end {
                None => "`turn/completed`",
                Some(_) if outlasting.is_empty() => "a subagent's `turn/completed`",
                Some(_) => "the end of a PostModelRequest hook",
            };
            let message = tokio::select! {
                biased;
                message = self.server.next(awaited) => message?,
                () = self.stage.model.stalled() => {
                    self.interrupt().await?;
                    continue;
                }
            };
            let ours = message.thread == self.step.thread;
            self.step.messages.push(message.clone());
            match message.body {
                // Compaction is a turn whose id only this notification tells.
                Body::TurnStarted { id } if ours => drop(self.step.turn.get_or_insert(id)),
                Body::TurnCompleted { id, end: ending } if ours && self.step.turn.as_ref() == Some(&id) => {
                    end = Some(ending)
                }
                Body::TurnCompleted { .. } => drop(ended.insert(message.thread)),
                Body::Item { item: Item::Subagents { threads, spawned: true }, .. } => subagents.extend(threads),
                Body::Item { id, completed: false, item: Item::Command { .. } } if ours => self.on_command(&id).await?,
                Body::HookCompleted(run) => drop(outlasting.remove(&run.id)),
                Body::HookStarted(run) => {
                    outlasting
                        .extend((Event::named(&run.event) == Some(Event::PostModelRequest)).then(|| run.id.clone()));
                    let inventory = Arc::clone(&self.step.inventory);
                    let picked = self
                        .turn
                        .interrupt_hook
                        .iter()
                        .flat_map(|name| inventory.pick(name))
                        .any(|handler| handler.order == Some(run.order));
                    if picked {
                        self.interrupt().await?;
                    }
                }
                _ => {}
            }
        }
    }

    async fn on_command(&mut self, id: &str) -> Result<(), Breakdown> {
        match self.stage.model.call(id) {
            Some((Call::Steer(text), _)) => {
                let params = json!({ "threadId": self.step.thread, "expectedTurnId": self.step.turn, "input": text_input(&text) });
                self.server.request("turn/steer", params).await?;
                self.gate
                    .iter()
                    .try_for_each(|mut gate| gate.write_all(b"\n"))
                    .map_err(|cause| Breakdown::new(format!("cannot end the steered command: {cause}")))
            }
            Some((_, true)) => self.interrupt().await,
            _ => Ok(()),
        }
    }

    async fn interrupt(&mut self) -> Result<(), Breakdown> {
        if !std::mem::replace(&mut self.interrupted, true) {
            self.server
                .request("turn/interrupt", json!({ "threadId": self.step.thread, "turnId": self.step.turn }))
                .await?;
        }
        Ok(())
    }
}

pub(super) async fn collect_observations(
    stage: &Stage<'_>,
    deadline: Deadline,
    into: &mut Vec<Observation>,
) -> Result<(), Breakdown> {
    let Some(observer) = &stage.observer else { return Ok(()) };
    let collected = async {
        observer.collect(into).await;
        Ok(())
    };
    deadline.limit("the end of an async hook", collected).await
}

/// Waits for the hooks that outlast the turn, then looks at the files that its expectations name.
pub(super) async fn settle(
    stage: &Stage<'_>,
    turn: &Turn,
    step: &mut Step,
    deadline: Deadline,
) -> Result<(), Breakdown> {
    collect_observations(stage, deadline, &mut step.observations).await?;
    if let Some(observer) = &stage.observer {
        // Codex does not say when an async hook starts. Only an expectation tells that one is due.
        while is_async_hook_due(turn, step) && tokio::time::timeout(ASYNC_START, observer.next_start()).await.is_ok() {
            collect_observations(stage, deadline, &mut step.observations).await?;
        }
    }
    for path in turn.expect.paths() {
        let file = stage.sandbox.workspace.join(path);
        let mut content = Vec::new();
        if file.is_file() && turn.expect.file_contains.contains_key(path) {
            File::open(&file).and_then(|file| file.take(MAX_FILE).read_to_end(&mut content)).ok();
        }
        step.files
            .extend(file.symlink_metadata().is_ok().then(|| (path.clone(), String::from_utf8_lossy(&content).into())));
    }
    Ok(())
}

fn is_async_hook_due(turn: &Turn, step: &Step) -> bool {
    let expected = turn.expect.hooks.iter().map(|(name, expectation)| (name, expectation.least_runs()));
    let mut due =
        expected.chain(turn.expect.stdin.keys().map(|name| (name, 1))).chain(turn.awaits.iter().map(|name| (name, 1)));
    let runs_async = |handler: &&Arc<Handler>| handler.is_async && handler.state == State::Active;
    // Handlers with one and the same command cannot be told apart, so each is due its share of the runs.
    let mut sharers_and_runs: HashMap<_, (usize, usize)> = HashMap::new();
    for handler in step.inventory.handlers.iter().filter(runs_async) {
        sharers_and_runs.entry(handler.observed_as()).or_default().0 += 1;
    }
    for seen in &step.observations {
        sharers_and_runs.entry(seen.key()).or_default().1 += 1;
    }
    due.any(|(name, least)| {
        let mut handlers = step.inventory.pick(name).into_iter().filter(runs_async);
        handlers.any(|handler| {
            let (sharers, runs) = sharers_and_runs[&handler.observed_as()];
            runs < least * sharers
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inventory::Inventory;

    /// Codex cannot be made to start one of two such hooks late.
    #[test]
    fn async_hooks_with_one_command_are_each_awaited() {
        let seen = Observation { event: "Stop".into(), ..Default::default() };
        let mut handler = Handler::default();
        (handler.event, handler.is_async, handler.state) = (seen.event.clone(), true, State::Active);
        let mut inventory = Inventory::default();
        inventory.handlers = [handler.clone(), handler].map(Arc::new).into();
        let inventory = Arc::new(inventory);
        let turn = Turn { awaits: vec!["Stop".into()], ..Default::default() };
        let is_due_after = |runs| {
            let observations = vec![seen.clone(); runs];
            is_async_hook_due(&turn, &Step { inventory: Arc::clone(&inventory), observations, ..Default::default() })
        };
        assert_eq!([0, 1, 2].map(is_due_after), [true, true, false]);
    }
}

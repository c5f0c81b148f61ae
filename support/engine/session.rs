//! Codex processes and threads: starting them, listing their hooks, and giving trust once.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{
    Halt,
    record::{Record, Step},
    stage::Stage,
    turn,
};
use crate::{
    Event,
    app_server::{AppServer, Breakdown, Deadline, StderrTail},
    error::{Context, Error},
    inventory::{Inventory, Layer},
    observer::Collected,
    scenario::{Move, Thread, Turn},
};

pub(super) struct Session<'a> {
    stage: &'a Stage<'a>,
    server: Option<AppServer>,
    pub stderr: Option<StderrTail>,
    thread: String,
    inventory: Arc<Inventory>,
}

impl<'a> Session<'a> {
    pub fn new(stage: &'a Stage<'a>) -> Self {
        Self { stage, server: None, stderr: None, thread: String::new(), inventory: Arc::default() }
    }

    /// Plays every turn into `record`, which keeps what was seen if Codex breaks down.
    pub async fn play(&mut self, record: &mut Record) -> Result<(), Halt> {
        for turn in &self.stage.scenario.turns {
            let step = record.steps.push_mut(Step::default());
            let played = self.step(turn, step).await;
            step.inventory = Arc::clone(&self.inventory);
            step.messages.extend(self.server.iter_mut().flat_map(AppServer::drain));
            (step.exchanges, step.unused_replies) = self.stage.model.finish();
            played?;
        }
        self.finish(record).await
    }

    /// Lets the hooks at shutdown run, and looks at what is left of the plugins' trust.
    async fn finish(&mut self, record: &mut Record) -> Result<(), Halt> {
        let (stage, deadline) = (self.stage, Deadline::after(self.stage.limit));
        let has_plugins = self.inventory.handlers.iter().any(|handler| handler.source == Layer::Plugin);
        let outlasts_turns = record
            .handlers()
            .any(|handler| handler.is_async || handler.known_event().is_none_or(|event| event == Event::SessionEnd));
        self.server.iter_mut().for_each(|server| server.begin_turn(deadline, Default::default()));
        if let Some(server) = self.server.take_if(|_| outlasts_turns) {
            server.close().await?;
        }
        turn::collect_observations(stage, deadline, &mut record.at_shutdown).await?;
        if has_plugins {
            // A hook at shutdown can change its plugin too, which only the next Codex can tell.
            if self.server.is_none() {
                self.server.insert(start(stage, deadline)?.0).initialize().await?;
            }
            let server = self.server.as_mut().expect("it was started above");
            record.last_inventory = Some(Arc::new(list_hooks(stage, server).await?));
        }
        // No hook is left to tell a clean exit from the sweep, and a clean exit takes a tenth of a run.
        if let Some(server) = self.server.take_if(|_| stage.stock) {
            server.close().await?;
        }
        Ok(())
    }

    async fn step(&mut self, turn: &Turn, step: &mut Step) -> Result<(), Halt> {
        self.prepare(turn, step).await?;
        (step.thread, step.inventory) = (self.thread.clone(), Arc::clone(&self.inventory));
        // The clock starts anew, so that a slow start-up takes nothing from the hooks.
        let (stage, deadline) = (self.stage, Deadline::after(self.stage.limit));
        let server = self.server.as_mut().expect("`prepare` started it");
        server.begin_turn(deadline, turn.approval);
        let end = turn::play(stage, server, turn, step).await?;
        if let Some(server) = self.server.take_if(|_| turn.action == Move::Quit) {
            server.close().await?;
        }
        turn::settle(stage, turn, step, deadline).await?;
        step.end = Some(end);
        Ok(())
    }

    /// Gives the turn its files, a running Codex and its thread.
    async fn prepare(&mut self, turn: &Turn, step: &mut Step) -> Result<(), Halt> {
        let (stage, deadline) = (self.stage, Deadline::after(self.stage.limit));
        let first = self.thread.is_empty();
        let opens = turn.thread.or(first.then_some(Thread::New));
        // Codex reads hooks as a thread opens, so changes go first. The first turn's need its thread's id.
        if !first {
            turn::change_files(stage, turn, &self.thread).await?;
        }
        if let Some(server) = &mut self.server {
            server.begin_turn(deadline, turn.approval);
        }
        // Resuming a thread that is loaded fires nothing, so it takes a new process.
        if let Some(server) = self.server.take_if(|_| opens == Some(Thread::Resume)) {
            server.close().await?;
            turn::collect_observations(stage, deadline, &mut step.observations).await?;
            step.observations.iter_mut().for_each(|seen| seen.collected = Collected::AtRestart);
        }
        if self.server.is_none() {
            let (server, stderr) = start(stage, deadline)?;
            self.stderr = Some(stderr);
            self.server.insert(server).initialize().await?;
        }
        let server = self.server.as_mut().expect("it was started above");
        if let Some(how) = opens {
            self.inventory = Arc::new(list_hooks(stage, server).await?);
            if first && give_trust(stage, server, &self.inventory).await? {
                self.inventory = Arc::new(list_hooks(stage, server).await?);
            }
            self.thread = open_thread(stage, server, how, &self.thread).await?;
        }
        if first {
            turn::change_files(stage, turn, &self.thread).await?;
        }
        Ok(())
    }
}

fn start(stage: &Stage<'_>, deadline: Deadline) -> Result<(AppServer, StderrTail), Error> {
    AppServer::start(stage.sandbox, &stage.codex.path, &stage.sources.flags, &stage.variables, deadline)
        .context("cannot start Codex")
}

async fn list_hooks(stage: &Stage<'_>, server: &mut AppServer) -> Result<Inventory, Breakdown> {
    if !stage.sources.dialect.lists_hooks() {
        return Ok(stage.sources.inventory(None));
    }
    let listing = server.request("hooks/list", json!({ "cwds": [stage.sources.cwd] })).await?;
    Ok(stage.sources.inventory(Some(crate::app_server::listing::inventory(&listing["data"][0]))))
}

/// Stores trust as Codex's own review of hooks does. Says whether it stored anything.
async fn give_trust(stage: &Stage<'_>, server: &mut AppServer, inventory: &Inventory) -> Result<bool, Halt> {
    let scenario = stage.scenario;
    let keys_of = |names: &[String]| -> Result<Vec<&String>, Error> {
        let picks = names.iter().map(|name| {
            Some(inventory.pick(name))
                .filter(|picked| !picked.is_empty())
                .ok_or_else(|| Error::new(format!("no hook or event is named `{name}`")))
        });
        Ok(picks
            .collect::<Result<Vec<_>, _>>()?
            .into_iter()
            .flatten()
            .filter_map(|handler| Some(&handler.trust.as_ref()?.0))
            .collect())
    };
    let (distrusted, disabled) = (keys_of(&scenario.distrust)?, keys_of(&scenario.disable)?);
    let mut state = Map::new();
    for handler in &inventory.handlers {
        let Some((key, hash)) = &handler.trust else { continue };
        // A prepared home keeps the trust that it has; only what the run adds to it gets more.
        let added = match handler.source {
            Layer::Plugin => stage.sources.plugin.as_ref().is_some_and(|(id, _)| key.starts_with(&format!("{id}:"))),
            _ => scenario.hooks_file.is_some() && handler.file == stage.sandbox.codex_home.join("hooks.json"),
        };
        let trusts = scenario.trust.0
            && stage.sources.dialect.needs_trust()
            && (scenario.home.is_none() || added)
            && !distrusted.contains(&key);
        let fields = [
            trusts.then(|| ("trusted_hash".into(), hash.clone().into())),
            disabled.contains(&key).then(|| ("enabled".into(), false.into())),
        ];
        let entry: Map<String, Value> = fields.into_iter().flatten().collect();
        state.extend((!entry.is_empty()).then(|| (key.clone(), entry.into())));
    }
    if state.is_empty() {
        return Ok(false);
    }
    let edit = json!({ "keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state });
    server.request("config/batchWrite", json!({ "edits": [edit], "reloadUserConfig": true })).await?;
    Ok(true)
}

async fn open_thread(
    stage: &Stage<'_>,
    server: &mut AppServer,
    how: Thread,
    current: &str,
) -> Result<String, Breakdown> {
    let (method, mut params) = match how {
        Thread::New => ("thread/start", json!({})),
        Thread::Clear => ("thread/start", json!({ "sessionStartSource": "clear" })),
        Thread::Resume => ("thread/resume", json!({ "threadId": current })),
        Thread::Fork => ("thread/fork", json!({ "threadId": current })),
    };
    params["cwd"] = json!(stage.sources.cwd);
    params["approvalPolicy"] = json!(stage.scenario.approval_policy);
    params["sandbox"] = json!(stage.scenario.sandbox);
    let opened = server.request(method, params).await?;
    opened["thread"]["id"]
        .as_str()
        .map(Into::into)
        .ok_or_else(|| Breakdown::new(format!("Codex answered `{method}` without a thread id")))
}

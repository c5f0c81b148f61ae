//! Playing the user's part in one turn.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{client::Client, message::Incoming};
use crate::{
    codex::surface::{Deadline, Halt, Launch},
    domain::{
        call::Call,
        event::Event,
        handler::Inventory,
        journal::{Move, TurnLog},
        message::{Fact, Item, Message, TurnEnd},
    },
    scenario::Step,
};

pub(super) struct User<'a> {
    client: &'a mut Client,
    launch: Launch<'a>,
    step: &'a Step,
    hooks: &'a Inventory,
    log: &'a mut TurnLog,
    has_interrupted: bool,
    subagents: HashSet<String>,
    /// PostModelRequest runs. An interrupted turn ends without them, and their end is reported after it.
    outlasting: HashSet<String>,
}

fn text_input(text: &str) -> Value {
    json!([{ "type": "text", "text": text }])
}

impl<'a> User<'a> {
    pub fn new(
        client: &'a mut Client,
        launch: Launch<'a>,
        step: &'a Step,
        hooks: &'a Inventory,
        log: &'a mut TurnLog,
    ) -> Self {
        Self {
            client,
            launch,
            step,
            hooks,
            log,
            has_interrupted: false,
            subagents: HashSet::new(),
            outlasting: HashSet::new(),
        }
    }

    pub async fn play(mut self) -> Result<TurnEnd, Halt> {
        let mut params = json!({ "threadId": self.log.thread });
        match self.step.action {
            Move::Quit => Ok(TurnEnd::default()),
            Move::Archive => Ok(self.client.request("thread/archive", params).await.map(|_| TurnEnd::default())?),
            Move::Compact => {
                self.client.request("thread/compact/start", params).await?;
                self.follow().await
            }
            Move::Prompt => {
                params["input"] = text_input(self.step.prompt.as_deref().unwrap_or_default());
                self.log.id = self.client.request("turn/start", params).await?["turn"]["id"].as_str().map(Into::into);
                self.follow().await
            }
        }
    }

    /// Listens until our own turn has ended, and that of each subagent.
    async fn follow(&mut self) -> Result<TurnEnd, Halt> {
        let (mut end, mut ended) = (None, HashSet::new());
        loop {
            if let Some(end) = end.take_if(|_| self.subagents.is_subset(&ended) && self.outlasting.is_empty()) {
                return Ok(end);
            }
            let awaited = match end {
                None => "`turn/completed`",
                Some(_) if self.outlasting.is_empty() => "a subagent's `turn/completed`",
                Some(_) => "the end of a PostModelRequest hook",
            };
            let message = tokio::select! {
                biased;
                message = self.client.next(awaited) => message?,
                () = self.launch.model.stalled() => {
                    self.interrupt().await?;
                    continue;
                }
            };
            match message {
                // A compaction is a turn whose id only this message tells.
                Incoming::TurnStarted { thread, id } if thread == self.log.thread => _ = self.log.id.get_or_insert(id),
                Incoming::TurnStarted { .. } => {}
                Incoming::TurnEnded { id, end: ending, .. } if self.log.id.as_ref() == Some(&id) => end = Some(ending),
                Incoming::TurnEnded { thread, .. } => drop(ended.insert(thread)),
                Incoming::Message(message) => {
                    self.log.messages.push(message.clone());
                    self.react(message).await?;
                }
            }
        }
    }

    async fn react(&mut self, message: Message) -> Result<(), Halt> {
        // A recorded turn can have a thousand calls, and each has the limits of a turn.
        if self.launch.plan.settings.has_a_stand_in && matches!(message.fact, Fact::HookEnded(_) | Fact::Item { .. }) {
            self.client.deadline = Deadline::after(self.launch.limit);
            self.client.begin_turn(self.step.approval);
        }
        match message.fact {
            Fact::Item { item: Item::Spawned(threads), .. } => self.subagents.extend(threads),
            Fact::Item { completed: false, item: Item::Command { .. }, .. } if message.thread == self.log.thread => {
                self.on_command().await?;
            }
            Fact::HookEnded(run) => {
                self.outlasting.remove(&run.id);
                if self.launch.plan.settings.is_locked && Event::named(&run.event) == Some(Event::PreToolUse) {
                    self.client.deadline = Deadline::after(self.launch.limit);
                }
            }
            Fact::HookStarted(run) => {
                if Event::named(&run.event) == Some(Event::PostModelRequest) {
                    self.outlasting.insert(run.id);
                }
                let mut picked = self.step.interrupt_hook.iter().flat_map(|name| self.hooks.pick(name));
                if picked.any(|handler| handler.order == Some(run.order)) {
                    self.interrupt().await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    async fn on_command(&mut self) -> Result<(), Halt> {
        let Some(reply) = self.launch.model.latest_reply() else { return Ok(()) };
        let steering =
            reply.action.calls().iter().find_map(|call| if let Call::Steer(text) = call { Some(text) } else { None });
        if let Some(text) = steering {
            let params =
                json!({ "threadId": self.log.thread, "expectedTurnId": self.log.id, "input": text_input(text) });
            self.client.request("turn/steer", params).await?;
            self.launch.model.end_steered_command()?;
        } else if reply.interrupt {
            self.interrupt().await?;
        }
        Ok(())
    }

    async fn interrupt(&mut self) -> Result<(), Halt> {
        if !std::mem::replace(&mut self.has_interrupted, true) {
            self.client
                .request("turn/interrupt", json!({ "threadId": self.log.thread, "turnId": self.log.id }))
                .await?;
        }
        Ok(())
    }
}

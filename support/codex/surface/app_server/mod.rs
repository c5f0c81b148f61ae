//! `codex app-server`: JSON-RPC over stdio. It reports each hook run, but for async ones and those at shutdown.

mod client;
mod listing;
mod message;
mod profile;
mod registry;
mod user;

use std::collections::BTreeMap;

use serde_json::json;

pub(crate) use self::registry::{Registry, install_plugin};
use self::user::User;
use super::{Halt, Launch, Review, Surface};
use crate::{
    domain::{
        dialect::Dialect,
        handler::Inventory,
        journal::{Breakdown, Move, Sight, Thread, TurnLog},
        report::TurnEnd,
    },
    scenario::{Plan, Step, Trust},
};

pub(crate) struct AppServer<'a> {
    launch: Launch<'a>,
    registry: Registry<'a>,
}

impl<'a> AppServer<'a> {
    pub fn new(launch: Launch<'a>) -> Self {
        Self { launch, registry: Registry::of(launch) }
    }
}

impl Surface for AppServer<'_> {
    fn cannot(plan: &Plan, _: Dialect) -> Option<String> {
        plan.settings.profile.as_ref().map(|_| "app-server takes no profile; `exec` and `tui` do".into())
    }

    fn blind(&self) -> BTreeMap<Sight, String> {
        BTreeMap::from([(Sight::Screen, "app-server has no screen".into())])
    }

    async fn hooks(&mut self) -> Result<Option<Inventory>, Halt> {
        self.registry.hooks(self.launch.cwd).await
    }

    async fn review(&mut self, reviews: &[Review]) -> Result<(), Halt> {
        self.registry.review(reviews).await
    }

    async fn open(&mut self, how: Thread, current: &str) -> Result<String, Halt> {
        let settings = &self.launch.plan.settings;
        let (method, mut params) = match how {
            Thread::New => ("thread/start", json!({})),
            Thread::Clear => ("thread/start", json!({ "sessionStartSource": "clear" })),
            Thread::Resume => ("thread/resume", json!({ "threadId": current, "excludeTurns": true })),
            Thread::Fork => ("thread/fork", json!({ "threadId": current, "excludeTurns": true })),
        };
        params["cwd"] = json!(self.launch.cwd);
        params["approvalPolicy"] = json!(settings.approval_policy);
        params["sandbox"] = json!(settings.sandbox);
        // The flag of that name does nothing here.
        if settings.trust == Trust::Bypassed {
            params["config"] = json!({ "bypass_hook_trust": true });
        }
        let opened = self.registry.client().await?.request(method, params).await?;
        let id = opened["thread"]["id"].as_str();
        Ok(id.ok_or_else(|| Breakdown::new(format!("Codex answered `{method}` without a thread id")))?.into())
    }

    async fn play(&mut self, step: &Step, hooks: &Inventory, log: &mut TurnLog) -> Result<TurnEnd, Halt> {
        let client = self.registry.client().await?;
        client.begin_turn(step.approval);
        let played = User::new(client, self.launch, step, hooks, log).play().await;
        log.reports.extend(self.registry.notices());
        if played.is_ok() && step.action == Move::Quit {
            self.close().await?;
        }
        played
    }

    async fn close(&mut self) -> Result<(), Halt> {
        self.registry.close().await
    }

    async fn stderr(self) -> String {
        self.registry.stderr().await
    }
}

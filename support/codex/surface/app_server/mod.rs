//! `codex app-server`: JSON-RPC over stdio. It reports each hook run, but for async ones and those at shutdown.

mod client;
mod listing;
mod message;
mod profile;
mod registry;
mod user;

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub(crate) use self::registry::{Registry, install_plugin};
use self::user::User;
use super::{Halt, Launch, Review, Surface};
use crate::{
    domain::{
        access::MANAGED_FOLDER,
        error::{Error, bail},
        handler::Inventory,
        journal::{Breakdown, Move, Sight, Thread, TurnLog},
        message::TurnEnd,
    },
    scenario::{Plan, Step, Trust},
    spec::{Feature, Release},
};

/// The id of the environment in which commands and patches are only answered.
pub(crate) const STAND_IN: &str = "hooktrace";

pub(crate) struct AppServer<'a> {
    launch: Launch<'a>,
    registry: Registry<'a>,
}

impl<'a> AppServer<'a> {
    pub fn new(launch: Launch<'a>) -> Self {
        Self { launch, registry: Registry::of(launch) }
    }

    async fn start_thread(&mut self, method: &str, mut params: Value) -> Result<String, Halt> {
        let settings = &self.launch.plan.settings;
        params["cwd"] = json!(self.launch.cwd);
        params["approvalPolicy"] = json!(settings.approval_policy);
        params["sandbox"] = json!(settings.sandbox);
        // The flag of that name does nothing here.
        if settings.trust == Trust::Bypassed {
            params["config"]["bypass_hook_trust"] = true.into();
        }
        // Codex then refuses the thread if it does not know the stand-in, where it would else run commands itself.
        if settings.has_a_stand_in {
            params["environments"] = json!([{ "environmentId": STAND_IN, "cwd": self.launch.cwd }]);
        }
        let opened = self.registry.client().await?.request(method, params).await?;
        if settings.is_locked {
            require_read_only(&opened)?;
        }
        let id = opened["thread"]["id"].as_str();
        Ok(id.ok_or_else(|| Breakdown::new(format!("Codex answered `{method}` without a thread id")))?.into())
    }
}

/// A canary tries one path, and an administrator's permission profile can open any other to a patch.
fn require_read_only(opened: &Value) -> Result<(), Error> {
    let profile = opened["activePermissionProfile"]["id"].as_str().filter(|id| *id != ":read-only");
    if profile.is_none() && opened["sandbox"]["type"] == "readOnly" {
        return Ok(());
    }
    let given = profile.map_or_else(|| opened["sandbox"]["type"].to_string(), |id| format!("the profile `{id}`"));
    bail!(
        "a guard table needs a read-only thread, and Codex gave it {given}, so no row is sent. A managed config does \
         that, such as {MANAGED_FOLDER}/requirements.toml where the run cannot have its own"
    )
}

impl Surface for AppServer<'_> {
    fn cannot(plan: &Plan, release: Release) -> Option<String> {
        if plan.settings.has_a_stand_in && !release.has(Feature::ExecServer) {
            let since = Feature::ExecServer.since();
            return Some(format!("before {since}, Codex cannot hand calls to a stand-in, and would carry them out"));
        }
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
        let (method, params) = match how {
            Thread::New => ("thread/start", json!({})),
            Thread::Ephemeral => ("thread/start", json!({ "ephemeral": true })),
            Thread::Clear => ("thread/start", json!({ "sessionStartSource": "clear" })),
            Thread::Resume => ("thread/resume", json!({ "threadId": current, "excludeTurns": true })),
            Thread::Fork => ("thread/fork", json!({ "threadId": current, "excludeTurns": true })),
        };
        self.start_thread(method, params).await
    }

    async fn open_aside(&mut self) -> Result<String, Halt> {
        self.start_thread("thread/start", json!({ "ephemeral": true, "config": { "features.hooks": false } })).await
    }

    async fn play(&mut self, step: &Step, hooks: &Inventory, log: &mut TurnLog) -> Result<TurnEnd, Halt> {
        let client = self.registry.client().await?;
        client.begin_turn(step.approval);
        let played = User::new(client, self.launch, step, hooks, log).play().await;
        log.messages.extend(self.registry.notices());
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

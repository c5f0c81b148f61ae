//! Asking an app-server which hooks Codex has, and storing their trust. No other surface can tell.

use std::{ffi::OsString, path::Path, time::Duration};

use serde_json::{Map, Value, json};

use super::{client::Client, listing, message::Incoming, profile::Profile};
use crate::{
    codex::{
        Codex,
        surface::{Deadline, Halt, Launch, Review, stderr::StderrTail},
    },
    domain::{error::Context, handler::Inventory, message::Message},
    sandbox::Sandbox,
    spec::Feature,
};

/// An app-server that is started when it is first needed. By itself it opens no thread, and so runs no hook.
pub(crate) struct Registry<'a> {
    codex: &'a Codex,
    sandbox: &'a Sandbox,
    flags: Vec<String>,
    variables: &'a [(String, OsString)],
    limit: Duration,
    profile: Option<Profile>,
    client: Option<Client>,
    stderr: Option<StderrTail>,
}

impl<'a> Registry<'a> {
    pub fn new(
        codex: &'a Codex,
        sandbox: &'a Sandbox,
        flags: &[String],
        variables: &'a [(String, OsString)],
        limit: Duration,
    ) -> Self {
        Self { codex, sandbox, flags: flags.into(), variables, limit, profile: None, client: None, stderr: None }
    }

    pub fn of(launch: Launch<'a>) -> Self {
        let Launch { codex, sandbox, .. } = launch;
        let name = launch.plan.settings.profile.as_ref();
        let profile = name.map(|name| Profile::new(name, &sandbox.codex_home, codex.as_release()));
        let flags: Vec<_> = profile.iter().flat_map(Profile::settings).chain(launch.flags.iter().cloned()).collect();
        Self { profile, ..Self::new(codex, sandbox, &flags, launch.variables, launch.limit) }
    }

    /// The running app-server, with the clock started anew.
    pub(super) async fn client(&mut self) -> Result<&mut Client, Halt> {
        let deadline = Deadline::after(self.limit);
        if let Some(client) = self.client.take() {
            let client = self.client.insert(client);
            client.deadline = deadline;
            return Ok(client);
        }
        let (client, stderr) = Client::start(self.sandbox, &self.codex.path, &self.flags, self.variables, deadline)
            .context("cannot start Codex")?;
        self.stderr = Some(stderr);
        let client = self.client.insert(client);
        client.initialize().await?;
        Ok(client)
    }

    /// What it has said unasked, and nobody has taken yet.
    pub fn notices(&mut self) -> Vec<Message> {
        self.client.iter_mut().flat_map(Client::drain).filter_map(Incoming::into_message).collect()
    }

    /// None on a release that lists no hooks.
    pub async fn hooks(&mut self, cwd: &Path) -> Result<Option<Inventory>, Halt> {
        if !self.codex.as_release().has(Feature::HooksList) {
            return Ok(None);
        }
        let mut all = self.list(cwd).await?;
        if let Some((profile, hooks)) = self.profile.as_ref().map(|it| (it, it.hooks())).filter(|it| !it.1.is_empty()) {
            let others = self.flags.iter().filter(|flag| !flag.starts_with("hooks.")).cloned();
            let flags: Vec<_> = others.chain(hooks).collect();
            let mut apart = Self::new(self.codex, self.sandbox, &flags, self.variables, self.limit);
            profile.add(&apart.list(cwd).await?, &mut all);
            apart.close().await?;
        }
        Ok(Some(all))
    }

    async fn list(&mut self, cwd: &Path) -> Result<Inventory, Halt> {
        let listing = self.client().await?.request("hooks/list", json!({ "cwds": [cwd] })).await?;
        Ok(listing::inventory(&listing["data"][0]))
    }

    pub async fn review(&mut self, reviews: &[Review]) -> Result<(), Halt> {
        let entry = |review: &Review| {
            let trusted = review.trusted_hash.as_ref().map(|hash| ("trusted_hash", json!(hash)));
            let disabled = review.disabled.then(|| ("enabled", json!(false)));
            (review.key.clone(), trusted.into_iter().chain(disabled).collect::<Value>())
        };
        let state: Map<_, _> = reviews.iter().map(entry).collect();
        let edit = json!({ "keyPath": "hooks.state", "mergeStrategy": "upsert", "value": state });
        self.client().await?.request("config/batchWrite", json!({ "edits": [edit], "reloadUserConfig": true })).await?;
        Ok(())
    }

    /// Lets it exit cleanly, if it runs.
    pub async fn close(&mut self) -> Result<(), Halt> {
        let Some(mut client) = self.client.take() else { return Ok(()) };
        client.deadline = Deadline::after(self.limit);
        Ok(client.close().await?)
    }

    /// The end of its stderr, once it has ended.
    pub async fn stderr(self) -> String {
        match self.stderr {
            Some(stderr) => stderr.text().await,
            None => String::new(),
        }
    }
}

/// For the releases that have no command for it.
pub(crate) async fn install_plugin(mut registry: Registry<'_>, catalogue: &Path, name: &str) -> Result<(), Halt> {
    registry
        .client()
        .await?
        .request("plugin/install", json!({ "marketplacePath": catalogue, "pluginName": name }))
        .await?;
    registry.close().await
}

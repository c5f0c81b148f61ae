//! Start-up work that Codex is spared, unless it runs with its stock settings.

use std::{ffi::OsString, fs, os::unix::fs::symlink, path::Path, time::Duration};

use serde_json::json;

use super::flags;
use crate::{
    Codex, Scenario,
    app_server::{AppServer, Body, Breakdown, Deadline},
    codex::{VERSION_FILE, cache},
    error::{Context, Error, Result},
    model::Model,
    sandbox::{Sandbox, files},
    scenario::Reply,
    text::shell_word,
};

/// Variables for Codex alone, and the shell code that takes them back before a hook or a tool runs.
#[derive(Default)]
pub(super) struct Shortcuts {
    pub variables: Vec<(String, OsString)>,
    pub undo: String,
}

impl Shortcuts {
    /// Codex runs `lsb_release`, often a slow script, for its User-Agent, and loads every system certificate.
    pub fn new(scenario: &Scenario, sandbox: &Sandbox, needs_tls: bool) -> Result<Self> {
        let stubs = sandbox.root.join("stubs");
        fs::create_dir(&stubs)
            .and_then(|()| symlink("/bin/false", stubs.join("lsb_release")))
            .context(stubs.display())?;
        let undo = format!(
            "hooktrace_stubs={}; PATH=${{PATH/\"$hooktrace_stubs:\"/}}; unset hooktrace_stubs",
            shell_word(&stubs.to_string_lossy())
        );
        let mut shortcuts = Self { variables: vec![sandbox.path_with(&stubs)], undo };
        if !needs_tls && !scenario.env.keys().any(|name| name.starts_with("SSL_CERT_")) {
            shortcuts.variables.extend([
                ("SSL_CERT_FILE".into(), "/dev/null".into()),
                ("SSL_CERT_DIR".into(), stubs.join("none").into()),
            ]);
            shortcuts.undo += " SSL_CERT_FILE SSL_CERT_DIR";
        }
        Ok(shortcuts)
    }
}

fn databases(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    // A `-shm` file is an index that SQLite builds again.
    let is_database = |name: &str| name.ends_with(".sqlite") || name.ends_with(".sqlite-wal");
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .filter(move |entry| is_database(&entry.file_name().to_string_lossy()))
}

fn copy_databases(from: &Path, to: &Path) -> Result<()> {
    databases(from).try_for_each(|file| {
        fs::copy(file.path(), to.join(file.file_name()))
            .map(drop)
            .context(format_args!("cannot copy {}", file.path().display()))
    })
}

/// Gives a home the databases that this binary has migrated before, unless it has its own.
pub(super) fn seed_databases(codex: &Codex, home: &Path) -> Result<()> {
    match &codex.template {
        Some(template) if databases(home).next().is_none() => copy_databases(template, home),
        _ => Ok(()),
    }
}

/// Makes the template of a binary, once. Without one, as in a read-only cache, runs are only slower.
pub(crate) fn make_template(codex: &Codex, limit: Duration) {
    let Some(template) = &codex.template else { return };
    let made = cache::once(template, |scratch| {
        let (sandbox, listener) = Sandbox::new(false)?;
        let warmed = super::block_on(warm_up(codex, &sandbox, listener, limit))?;
        warmed.map_err(|breakdown| Error::new(breakdown.what))?;
        files::write(&scratch.join("package").join(VERSION_FILE), codex.version.to_string())?;
        copy_databases(&sandbox.codex_home, &scratch.join("package"))
    });
    made.ok();
}

/// Some databases are made by the first turn.
async fn warm_up(
    codex: &Codex,
    sandbox: &Sandbox,
    listener: std::net::TcpListener,
    limit: Duration,
) -> Result<(), Breakdown> {
    let dialect = codex.dialect();
    let model = Model::start(listener, dialect, sandbox.root.clone()).await;
    let mut flags = flags::provider(&model.url()).map_err(|error| Breakdown::new(error.to_string()))?;
    flags.extend(
        dialect.defaults(false).into_iter().chain(dialect.tuning(false)).map(|(key, value)| format!("{key}={value}")),
    );
    let (mut server, _) = AppServer::start(sandbox, &codex.path, &flags, &[], Deadline::after(limit))
        .map_err(|cause| Breakdown::new(cause.to_string()))?;
    server.initialize().await?;
    let thread = server.request("thread/start", json!({})).await?["thread"]["id"].take();
    model.begin(thread.as_str().unwrap_or_default(), vec![Reply::say("Done.")]);
    server
        .request("turn/start", json!({ "threadId": thread, "input": [{ "type": "text", "text": "Warm up." }] }))
        .await?;
    while !matches!(server.next("the warm-up turn").await?.body, Body::TurnCompleted { .. }) {}
    server.close().await
}

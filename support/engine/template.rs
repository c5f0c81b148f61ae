//! The databases that a Codex binary migrates at its first start, made once and copied into each home.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    time::Duration,
};

use super::{Options, flags};
use crate::{
    codex::{
        Codex, VERSION_FILE, cache,
        surface::{AppServer, Halt, Launch, Surface},
    },
    domain::{
        error::{Context, Error, Result},
        handler::Inventory,
        journal::{Thread, TurnLog},
    },
    model::Model,
    sandbox::{Sandbox, Terms, files},
    scenario::{Plan, Step},
    spec,
};

const CHECKSUM_FILE: &str = "checksum";

fn databases(folder: &Path) -> Vec<PathBuf> {
    // A `-shm` file is an index that SQLite builds again.
    let is_database = |file: &PathBuf| file.extension().is_some_and(|end| end == "sqlite" || end == "sqlite-wal");
    let mut files: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).filter(is_database).collect();
    files.sort();
    files
}

fn checksum(folder: &Path) -> Option<String> {
    let mut sum = flate2::Crc::new();
    for file in databases(folder) {
        sum.update(file.file_name()?.as_encoded_bytes());
        sum.update(&fs::read(&file).ok()?);
    }
    Some(sum.sum().to_string())
}

fn is_sound(template: &Path) -> bool {
    fs::read_to_string(template.join(CHECKSUM_FILE)).is_ok_and(|written| Some(written) == checksum(template))
}

fn copy_databases(from: &Path, to: &Path) -> Result<()> {
    databases(from).iter().try_for_each(|file| {
        files::write(&to.join(file.file_name().unwrap_or_default()), fs::read(file).context(file.display())?)
    })
}

/// Gives a home the databases of this binary, unless it has its own.
pub(super) fn seed(codex: &Codex, home: &Path) -> Result<()> {
    match &codex.template {
        Some(template) if databases(home).is_empty() && is_sound(template) => copy_databases(template, home),
        _ => Ok(()),
    }
}

/// Makes the template of a binary, unless a sound one is there. Without one, as in a read-only cache, runs are only slower.
pub(crate) fn make_template(codex: &Codex, options: &Options) {
    let (level, limit) = (options.containment.level(), options.deadline_for(&Plan::default()));
    let Some(template) = &codex.template else { return };
    let made = cache::ensure(template, is_sound, |scratch| {
        let (sandbox, listener) = Sandbox::new(&Terms { level, ..Terms::default() })?;
        let made = scratch.join("package");
        super::block_on(warm_up(codex, &sandbox, listener, limit))?.map_err(|_| Error::new("Codex did not start"))?;
        files::write(&made.join(VERSION_FILE), codex.version.to_string())?;
        copy_databases(&sandbox.codex_home, &made)?;
        files::write(&made.join(CHECKSUM_FILE), checksum(&made).unwrap_or_default())
    });
    made.ok();
}

/// Some databases are made by the first turn.
async fn warm_up(codex: &Codex, sandbox: &Sandbox, listener: TcpListener, limit: Duration) -> Result<(), Halt> {
    let (release, plan, step) = (codex.as_release(), &Plan::default(), Step::prompt("Warm up.", []));
    let model = &Model::start(listener, release, &sandbox.root).await;
    let mut flags = flags::provider(&model.url())?;
    flags.push(flags::model(spec::settings::classic_model(release))?);
    flags.extend(
        spec::settings::defaults(release, false)
            .into_iter()
            .chain(spec::settings::speed_ups(false))
            .map(|(key, value)| format!("{key}={value}")),
    );
    let (cwd, flags) = (&sandbox.workspace, &flags);
    let mut server =
        AppServer::new(Launch { plan, codex, sandbox, model, observer: None, cwd, flags, variables: &[], limit });
    let mut log = TurnLog { thread: server.open(Thread::New, "").await?, ..TurnLog::default() };
    model.begin(&log.thread, step.replies.clone())?;
    server.play(&step, &Inventory::default(), &mut log).await?;
    server.close().await
}

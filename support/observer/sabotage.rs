//! Breaking a guard on purpose, to see whether its call is refused all the same.
//!
//! It strikes the interpreter and not the whole command, so that `python3 guard.py || exit 2` gets its chance.

use std::{
    env, fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::{log::Log, places::Places};
use crate::{
    domain::{
        error::{Context, Result},
        event::spelling_free,
        observation::ProcessKey,
        rows::{Mishap, Sabotage},
    },
    os::tracer::Task,
    sandbox::files,
};

const FILE: &str = ".sabotage";

/// It holds for each run of that hook from now on.
pub(super) fn order(observed: &Path, order: Option<(ProcessKey, &Sabotage)>) -> Result<()> {
    files::write(&observed.join(FILE), serde_json::to_vec(&order).context("cannot order a sabotage")?)
}

/// The tap's part. Gives what the witness has to do, or to confirm.
pub(super) fn prepare(
    hook: &mut Command,
    event: &str,
    observed: &Path,
    log: &Log,
    places: &Places,
) -> Option<Sabotage> {
    let ((its_event, command, plugin), sabotage): (ProcessKey, Sabotage) =
        serde_json::from_slice(&fs::read(observed.join(FILE)).ok()?).ok()?;
    let is_of_its_plugin = plugin.is_none_or(|root| env::var_os("PLUGIN_ROOT") == Some(root.into()));
    if its_event != spelling_free(event) || command != places.command || !is_of_its_plugin {
        return None;
    }
    if sabotage.mishap == Mishap::NoInterpreter {
        let folders = path_without(&sabotage.interpreter.as_ref()?.name, &places.path, &log.beside("path")).ok()?;
        hook.env("PATH", env::join_paths(folders).ok()?);
    }
    Some(sabotage)
}

/// Each folder that holds `program` gives way to one below `scratch`, with links to all else.
fn path_without(program: &str, path: &[PathBuf], scratch: &Path) -> io::Result<Vec<PathBuf>> {
    let without = |(index, folder): (usize, &PathBuf)| {
        if !folder.join(program).exists() {
            return Ok(folder.clone());
        }
        let links = scratch.join(index.to_string());
        fs::create_dir_all(&links)?;
        for entry in folder.read_dir()?.flatten().filter(|entry| entry.file_name() != program) {
            symlink(entry.path(), links.join(entry.file_name()))?;
        }
        Ok(links)
    };
    path.iter().enumerate().map(without).collect()
}

/// For a `task` that has just become the guard's interpreter. Says whether the guard is broken now.
pub(super) fn strike(mishap: Mishap, task: Task) -> bool {
    let signal = match mishap {
        Mishap::Crash => Signal::SIGKILL,
        Mishap::Hang => Signal::SIGSTOP,
        // It was started without PATH.
        Mishap::NoInterpreter => return false,
    };
    kill(Pid::from_raw(task), signal).is_ok()
}

//! What the disk shows, written down while it is still so. No rule can open a file.

use std::{
    collections::{BTreeSet, HashMap},
    fs,
    os::unix::fs::MetadataExt,
    path::Path,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use walkdir::WalkDir;

use super::{stage::Stage, watched, withheld};
use crate::{
    domain::{
        handler::{Handler, Inventory, State},
        journal::TurnLog,
        observation::Observation,
    },
    inventory::{Signs, SyntaxCheck},
    scenario::Step,
};

const MAX_CHANGES: usize = 100;
const PARSE_LIMIT: Duration = Duration::from_secs(10);

pub(super) async fn after_turn(stage: &Stage<'_>, step: &Step, hooks: &Inventory, log: &mut TurnLog) {
    step.watches.iter().for_each(|(path, is_read)| watched::look_at(path, *is_read, stage, log));
    log.lost_folder = Some(stage.sources.cwd.clone()).filter(|folder| !folder.is_dir());
    add_lacks(stage, hooks, &mut log.observations).await;
}

pub(super) async fn add_lacks(stage: &Stage<'_>, hooks: &Inventory, observations: &mut [Observation]) {
    let handlers: HashMap<_, _> = hooks.handlers.iter().map(|handler| (handler.observed_as(), handler)).collect();
    let mut found = HashMap::new();
    for seen in observations {
        let Some(handler) = handlers.get(&seen.key()) else { continue };
        // A run that went well in silence lacked nothing, unless it is known to fail open.
        if seen.exit_code() != Some(0) || !seen.stderr.is_empty() || !handler.lacks.is_empty() {
            let (key, activity) = ((seen.key(), seen.stderr.clone()), seen.activity.clone().unwrap_or_default());
            if !found.contains_key(&key) {
                let unparsed = refused(stage, stage.sources.syntax_checks(handler, &seen.stderr)).await;
                found.insert(
                    key.clone(),
                    stage
                        .sources
                        .lacks(handler, &Signs { stderr: &seen.stderr, activity: &activity, unparsed: &unparsed }),
                );
            }
            seen.lacks = found[&key].clone();
        }
        withheld::note_in(seen, stage);
    }
}

/// The checks that find a syntax error. An interpreter may be the plugin's own, so it runs in the sandbox.
async fn refused(stage: &Stage<'_>, checks: Vec<SyntaxCheck>) -> Vec<SyntaxCheck> {
    let mut refused = Vec::new();
    for check in checks {
        let ended = stage.sandbox.run(&check.program, &check.arguments, &[], PARSE_LIMIT.min(stage.limit)).await;
        if ended.is_err_and(|said| SyntaxCheck::is_refusal(&said)) {
            refused.push(check);
        }
    }
    refused
}

/// What changed in the folders of the plugins whose hooks were active `before`, and are not `now`.
pub(super) fn plugin_changes(before: &Inventory, now: &Inventory, since: SystemTime) -> Vec<String> {
    let active = before.handlers.iter().filter(|handler| handler.state == State::Active);
    let active: BTreeSet<_> = active.map(|handler| handler.id()).collect();
    let lost = now.handlers.iter().filter(|it| it.state != State::Active && active.contains(&it.id()));
    let earlier_losses = now.handlers.iter().filter(|handler| handler.state == State::Modified);
    let folders = |handler: &Arc<Handler>| Some((handler.plugin_root.clone()?, handler.plugin_source.clone()));
    let roots: BTreeSet<_> = lost.chain(earlier_losses).filter_map(folders).collect();
    roots.iter().flat_map(|(root, original)| changes_in(root, original.as_deref(), since)).take(MAX_CHANGES).collect()
}

fn changes_in(root: &Path, original: Option<&Path>, since: SystemTime) -> Vec<String> {
    // Unlike the time of modification, this one cannot be set back.
    let is_new =
        |file: fs::Metadata| UNIX_EPOCH + Duration::new(file.ctime().unsigned_abs(), file.ctime_nsec() as u32) > since;
    // Codex leaves Python's caches out of a plugin's hash.
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(|it| it.file_name() != "__pycache__");
    let mut changes = Vec::new();
    for entry in entries.flatten().filter(|entry| entry.path().symlink_metadata().is_ok_and(is_new)) {
        let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
        if !entry.file_type().is_dir() {
            changes.push(name.display().to_string());
        } else if let Some(shipped) = original.and_then(|original| fs::read_dir(original.join(name)).ok()) {
            let shipped = shipped.flatten().filter(|it| !it.path().is_symlink()).map(|it| name.join(it.file_name()));
            changes
                .extend(shipped.filter(|it| !root.join(it).exists()).map(|it| format!("{} (removed)", it.display())));
        }
    }
    changes
}

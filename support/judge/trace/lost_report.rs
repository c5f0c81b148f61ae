//! Archiving a thread stops its notifications, now and then before SessionEnd's `hook/completed` has gone out.
//! No wait brings that one, so it is rebuilt from what the observer saw.

use super::{Entry, HookRun, Witness};
use crate::domain::{
    dialect,
    event::Event,
    status::{EntryKind, Status},
};

/// Gives a run of a finished turn the ending that Codex dropped, if it did.
pub(super) fn restore(run: &mut HookRun) {
    let is_lost = run.is(Event::SessionEnd) && run.status == Status::Running;
    let Some(seen) = run.seen.as_ref().filter(|_| is_lost) else { return };
    // To Codex a hook runs on for as long as its output is open.
    let exit = seen.exit.filter(|_| seen.output_closed);
    let error = dialect::session_end_error(exit, &seen.stderr, run.handler.timeout.unwrap_or_default());
    run.status = if error.is_some() { Status::Failed } else { Status::Completed }.into();
    run.entries.extend(error.map(|text| Entry { kind: EntryKind::Error, text, delivery: None }));
    (run.millis, run.witness) = (seen.millis, Witness::Both);
}

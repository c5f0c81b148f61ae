//! Archiving a thread stops its notifications, now and then before SessionEnd's `hook/completed` has gone out.
//! No wait brings that one, so it is rebuilt from what the observer saw.

use std::collections::HashSet;

use super::record::Step;
use crate::{
    Event, Status,
    app_server::{Body, Message, Run},
    observer::Observation,
};

const NOTE: &str = "Codex dropped its report of a SessionEnd hook's end, so that result is the observer's";

/// Adds the missing reports to a step that has ended. Gives a note if there were any.
pub(super) fn restore(step: &mut Step) -> Option<String> {
    let runs = || step.messages.iter().map(|message| (&message.thread, &message.body));
    let ended: HashSet<_> =
        runs().filter_map(|(_, body)| if let Body::HookCompleted(run) = body { Some(&run.id) } else { None }).collect();
    let is_session_end = |event: &str| Event::named(event) == Some(Event::SessionEnd);
    let mut unclaimed: Vec<_> = step.observations.iter().filter(|seen| is_session_end(&seen.event)).collect();
    let mut restored = Vec::new();
    for (thread, body) in runs() {
        let Body::HookStarted(run) = body else { continue };
        if !is_session_end(&run.event) || ended.contains(&run.id) {
            continue;
        }
        let handler = step.inventory.behind(run);
        let Some(index) = unclaimed.iter().position(|seen| seen.command == handler.expanded_command) else { continue };
        let seen = unclaimed.remove(index);
        let error = error_of(seen, handler.timeout.unwrap_or_default());
        let run = Run {
            status: if error.is_some() { Status::Failed } else { Status::Completed }.to_string(),
            entries: error.map(|text| ("error".into(), text)).into_iter().collect(),
            millis: seen.millis,
            ..run.clone()
        };
        restored.push(Message { thread: thread.clone(), body: Body::HookCompleted(run) });
    }
    let note = (!restored.is_empty()).then(|| NOTE.into());
    step.messages.extend(restored);
    note
}

/// What Codex says of a SessionEnd hook that ended so.
fn error_of(seen: &Observation, timeout: u64) -> Option<String> {
    let Some(exit) = seen.exit.filter(|_| seen.output_closed) else {
        return Some(format!("hook timed out after {timeout}s"));
    };
    match (exit.code(), seen.stderr.trim()) {
        (Some(0), _) => None,
        (Some(code), "") => Some(format!("hook exited with code {code}")),
        (Some(_), said) => Some(said.into()),
        (None, _) => Some("hook process terminated without an exit code".into()),
    }
}

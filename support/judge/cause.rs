//! Saying why a hook never ran.

use std::sync::Arc;

use super::{
    Evidence,
    trace::{self, TurnTrace},
};
use crate::domain::{
    call::Call,
    event::Event,
    fault::Fault,
    handler::{Handler, Layer, State},
    journal::{Move, Sight, Thread, TurnLog},
    status::{Status, TurnStatus},
};

pub(super) const NOTHING_DECLARED: &str = "no file that Codex reads declares one. A plugin's hooks go in hooks/hooks.json, \
    or in the files that its manifest names under `hooks`; a project's in .codex/hooks.json";

/// A line for each of `handlers`.
pub(super) fn none_ran(evidence: &Evidence, handlers: &[&Arc<Handler>], turn: Option<usize>) -> String {
    let line = |handler: &&Arc<Handler>| format!("{}: {}", evidence.name(handler), never_ran(evidence, handler, turn));
    handlers.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Why it did not run in one turn, or in any.
pub(super) fn never_ran(evidence: &Evidence, handler: &Handler, turn: Option<usize>) -> String {
    match &handler.state {
        State::NotLoaded(reason) => reason.clone(),
        State::Untrusted => "it is untrusted, and Codex skips such a hook in silence".into(),
        State::Modified if handler.source == Layer::Plugin => plugin_changed(evidence),
        State::Modified => "it is modified: it changed, or moved within its file, after trust was given".into(),
        State::Disabled => "it is disabled in `hooks.state`".into(),
        State::Active => {
            let all = evidence.journal.turns.iter().zip(&evidence.trace.turns).enumerate();
            let turns: Vec<_> =
                all.filter(|(index, _)| turn.is_none_or(|turn| turn == *index)).map(|(_, it)| it).collect();
            not_triggered(evidence, handler, &turns)
        }
    }
}

fn plugin_changed(evidence: &Evidence) -> String {
    let changes = &evidence.journal.plugin_changes;
    let Some((named, more)) = changes.split_at_checked(changes.len().min(5)).filter(|_| !changes.is_empty()) else {
        return "it is modified: the hook, or a file in the plugin's folder, changed after trust was given".into();
    };
    let more = if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
    format!(
        "it is modified: {}{more} changed in the plugin's folder after trust was given\nA plugin must write to PLUGIN_DATA only",
        named.join(", ")
    )
}

/// Why a run of `handler` in this turn would have had no witness.
pub(super) fn unseen(evidence: &Evidence, handler: &Handler, log: &TurnLog) -> Option<String> {
    if let Some(reason) = evidence.journal.blind.get(&Sight::HookReports)
        && handler.kind != "command"
        && handler.state == State::Active
        && !evidence.trace.runs().any(|(run, _)| run.handler.identity() == handler.identity())
    {
        return Some(format!("it starts no process that could be observed, and {reason}"));
    }
    let shuts_down = log.action == Move::Quit || log.opens == Some(Thread::Resume);
    let is_unreported = handler.is_async || (shuts_down && handler.is_for(Event::SessionEnd));
    let why = match &evidence.unobserved {
        _ if !is_unreported || handler.state != State::Active => return None,
        Some(reason) => format!("hooks were not observed, because {reason}"),
        None if handler.kind != "command" => "it starts no process that could be observed".into(),
        None => return None,
    };
    Some(format!("Codex does not report such a run, and {why}"))
}

fn not_triggered(evidence: &Evidence, handler: &Handler, turns: &[(&TurnLog, &TurnTrace)]) -> String {
    let Some(event) = handler.known_event() else { return "its event never came".into() };
    if let Some(dead) = handler.remarks.iter().find(|remark| remark.fault == Some(Fault::DeadMatcher)) {
        return dead.text.clone();
    }
    let at_shutdown = TurnLog { action: Move::Quit, ..TurnLog::default() };
    let logs =
        turns.iter().map(|(log, _)| *log).chain((turns.len() == evidence.journal.turns.len()).then_some(&at_shutdown));
    if let Some(reason) = logs.into_iter().find_map(|log| unseen(evidence, handler, log)) {
        return reason;
    }
    if let Some(reason) = turns.last().and_then(|(log, traced)| cut_short(evidence, event, log, traced)) {
        return reason;
    }
    let mut runs = turns.iter().flat_map(|(_, traced)| trace::runs(&traced.nodes)).map(|(run, _)| run);
    if let Some(other) = runs.find(|run| run.is(event)).filter(|_| handler.matches("\0")) {
        return format!("Codex ran {}, and not this one, though it matches all", evidence.name(&other.handler));
    }
    if event.is_about_a_tool() {
        return no_call_matched(evidence, handler, event, turns);
    }
    match handler.matcher.as_ref().filter(|_| !handler.matches("\0")).zip(event.matched_values()) {
        Some((matcher, values)) => {
            format!("no {event} came that fits its matcher `{matcher}`, which Codex tests against {values}")
        }
        None => format!("no {event} came"),
    }
}

/// How a turn ended before `event` could come.
fn cut_short(evidence: &Evidence, event: Event, log: &TurnLog, traced: &TurnTrace) -> Option<String> {
    let ended_the_turn = trace::runs(&traced.nodes).into_iter().map(|(run, _)| run).find(|run| {
        let is_early = run.is(Event::SessionStart) || run.is(Event::UserPromptSubmit);
        is_early && log.requests.is_empty() && (run.status == Status::Blocked || run.status == Status::Stopped)
    });
    Some(match (traced.status, ended_the_turn) {
        (None, _) => "it was not reached: the run broke off first".into(),
        _ if matches!(event, Event::SessionStart | Event::SessionEnd) => return None,
        (_, Some(run)) if !run.is(event) => {
            format!("it was not reached: {} ended the turn first", evidence.name(&run.handler))
        }
        (Some(TurnStatus::Interrupted), _) if event == Event::Stop => {
            let instead =
                evidence.journal.dialect().has_event(Event::Interrupt).then_some("; the Interrupt event does");
            format!("the turn was interrupted, and Stop does not follow an interrupt{}", instead.unwrap_or_default())
        }
        (Some(TurnStatus::Failed), _) if event == Event::Stop => {
            "the turn failed, and Stop does not follow a failure".into()
        }
        _ => return None,
    })
}

fn no_call_matched(evidence: &Evidence, handler: &Handler, event: Event, turns: &[(&TurnLog, &TurnTrace)]) -> String {
    let calls: Vec<_> = turns.iter().flat_map(|(_, traced)| trace::calls(&traced.nodes)).collect();
    let used = evidence.tool_names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let only = |is_so: fn(&Call) -> bool| calls.iter().all(|call| is_so(&call.call));
    match &handler.matcher {
        _ if calls.is_empty() => "the model called no tool".into(),
        _ if only(|call| matches!(call, Call::Stdin { .. })) => "Codex asks no hook about typed input".into(),
        _ if used.is_empty() => "this release runs no hooks for the tools that the model called".into(),
        Some(matcher) if !evidence.fits_a_call(handler) => {
            format!("its matcher `{matcher}` fits none of the tool names that Codex used: {used}")
        }
        _ if event == Event::PermissionRequest && calls.iter().any(|call| call.asked_the_user()) => {
            format!("the user was asked about a call, and this hook was not; Codex used {used}")
        }
        _ if event == Event::PermissionRequest => format!("no call that it matches needed approval; Codex used {used}"),
        _ if only(|call| matches!(call, Call::Patch { heredoc: true, .. }))
            && calls.iter().all(|call| call.effect.happened()) =>
        {
            format!("this release runs no {event} hook for a patch in a heredoc")
        }
        _ => {
            let outcomes = calls
                .iter()
                .take(5)
                .map(|call| format!("\n{}: {}", evidence.quoted(&call.call.to_string()), evidence.outcome(call)));
            let what = match calls.iter().any(|call| call.effect.happened()) {
                true => "Codex did not run it for any of these calls".into(),
                false => format!("no call that it matches got as far as {event}"),
            };
            what + &outcomes.collect::<String>()
        }
    }
}

//! Why a hook never ran.

use std::sync::Arc;

use itertools::Itertools;

use super::Cause;
use crate::{
    domain::{
        axis::SurfaceName,
        call::Call,
        event::Event,
        handler::{Handler, State},
        journal::{Journal, Move, Sight, Thread, TurnLog},
        status::{Status, TurnStatus},
    },
    rules::{
        Evidence,
        declaration::{self, dead_matcher, matcher_too_new, untrusted},
    },
    spec::Occasion,
    trace::{self, CallTrace, TurnTrace},
};

/// A line for each of `handlers`.
pub(crate) fn none_ran(evidence: &Evidence, handlers: &[&Arc<Handler>], turn: Option<usize>) -> String {
    handlers.iter().map(|handler| format!("{}: {}", handler.title(), never_ran(evidence, handler, turn))).join("\n")
}

/// Why it did not run in one turn, or in any.
pub(crate) fn never_ran(evidence: &Evidence, handler: &Handler, turn: Option<usize>) -> Cause {
    let all = evidence.journal.turns.iter().zip(&evidence.trace.turns).enumerate();
    let turns = all.filter(|(index, _)| turn.is_none_or(|turn| turn == *index)).map(|(_, it)| it).collect_vec();
    state_of(handler, evidence.journal)
        .or_else(|| dead_matcher::of(handler, evidence.release))
        .or_else(|| matcher_too_new::of(handler, evidence.release))
        .unwrap_or_else(|| Cause::new(not_triggered(evidence, handler, &turns)))
}

/// Why Codex would not start it, whatever came. None for a hook that is active.
pub(crate) fn state_of(handler: &Handler, journal: &Journal) -> Option<Cause> {
    match &handler.state {
        State::Active => None,
        State::NotLoaded(why) => Some(declaration::why_not_loaded(handler, why).1),
        State::Untrusted | State::Modified => Some(untrusted::of(handler, journal)),
        State::Disabled => Some(match (&handler.plugin, &handler.review.origin) {
            (Some(id), origin) if handler.review.is_plugin_off => Cause::with(
                format!("its plugin is disabled by `plugins.{id:?}.enabled = false` in {origin}"),
                "to use it, make that true",
            ),
            (_, origin) => Cause::with(
                format!("it is disabled by `enabled = false` under `hooks.state` in {origin}"),
                format!("to use it, {} switch it on", untrusted::REVIEW),
            ),
        }),
    }
}

/// Why a run of `handler` in this turn would have had no witness.
pub(crate) fn unseen(evidence: &Evidence, handler: &Handler, log: &TurnLog) -> Option<String> {
    if handler.state != State::Active {
        return None;
    }
    if let Some(reason) = evidence.journal.blind.get(&Sight::HookReports)
        && !evidence.trace.runs().any(|(run, _)| run.handler.id() == handler.id())
    {
        if !handler.is_a_command() {
            return Some(format!("it starts no process that could be observed, and {reason}"));
        }
        // `codex exec` at least announces the status of such a run.
        if evidence.journal.surface == SurfaceName::Tui && evidence.trace.lost.iter().any(|it| it.id() == handler.id())
        {
            return Some(format!(
                "its plugin lost its trust, so Codex may have failed it without a start, and {reason}"
            ));
        }
    }
    let shuts_down = log.action == Move::Quit || log.opens == Some(Thread::Resume);
    let is_unreported = handler.is_async || (shuts_down && handler.is_for(Event::SessionEnd));
    let why = match &evidence.unobserved {
        _ if !is_unreported => return None,
        Some(reason) => format!("hooks were not observed, because {reason}"),
        None if !handler.is_a_command() => "it starts no process that could be observed".into(),
        None => return None,
    };
    Some(format!("Codex does not report such a run, and {why}"))
}

fn not_triggered(evidence: &Evidence, handler: &Handler, turns: &[(&TurnLog, &TurnTrace)]) -> String {
    let Some(event) = handler.known_event() else { return "its event never came".into() };
    let at_shutdown = TurnLog { action: Move::Quit, ..TurnLog::default() };
    let mut logs =
        turns.iter().map(|(log, _)| *log).chain((turns.len() == evidence.journal.turns.len()).then_some(&at_shutdown));
    let cut_short = || turns.last().and_then(|(log, traced)| cut_short(evidence, event, log, traced));
    if let Some(reason) = logs.find_map(|log| unseen(evidence, handler, log)).or_else(cut_short) {
        return reason;
    }
    let mut runs = turns.iter().flat_map(|(_, traced)| trace::runs(&traced.nodes)).map(|(run, _)| run);
    if let Some(other) = runs.find(|run| run.is(event)).filter(|_| handler.matches_all()) {
        return format!("Codex ran {}, and not this one, though it matches all", other.handler.title());
    }
    if event.is_about_a_tool() {
        return no_call_matched(evidence, handler, event, turns);
    }
    let tested = dead_matcher::tested_against(event, evidence.release);
    match handler.matcher.as_ref().filter(|_| !handler.matches_all()).zip(tested) {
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
    Some(match (traced.status, ended_the_turn, event.spec().occasion) {
        (None, ..) => "it was not reached: the run broke off first".into(),
        (.., Occasion::ThreadStart | Occasion::ThreadEnd) => return None,
        (_, Some(run), _) if !run.is(event) => {
            format!("it was not reached: {} ended the turn first", run.handler.title())
        }
        (Some(TurnStatus::Interrupted), _, Occasion::Answer) => {
            let instead = if evidence.release.has_event(Event::Interrupt) { "; the Interrupt event does" } else { "" };
            format!("the turn was interrupted, and {event} does not follow an interrupt{instead}")
        }
        (Some(TurnStatus::Failed), _, Occasion::Answer) => {
            format!("the turn failed, and {event} does not follow a failure")
        }
        _ => return None,
    })
}

fn no_call_matched(evidence: &Evidence, handler: &Handler, event: Event, turns: &[(&TurnLog, &TurnTrace)]) -> String {
    let calls = turns.iter().flat_map(|(_, traced)| trace::calls(&traced.nodes)).collect_vec();
    let used = evidence.tool_names.iter().map(|name| format!("`{name}`")).join(", ");
    let only = |is_so: fn(&Call) -> bool| calls.iter().all(|call| is_so(&call.call));
    let is_an_approval = event.spec().occasion == Occasion::Approval;
    match &handler.matcher {
        _ if calls.is_empty() => "the model called no tool".into(),
        _ if only(|call| matches!(call, Call::Stdin { .. })) => "Codex asks no hook about typed input".into(),
        _ if used.is_empty() => "this release runs no hooks for the tools that the model called".into(),
        Some(matcher) if !evidence.tool_names.iter().any(|name| handler.matches(name)) => {
            format!("its matcher `{matcher}` fits none of the tool names that Codex used: {used}")
        }
        _ if is_an_approval && calls.iter().any(|call| call.asked_the_user()) => {
            format!("the user was asked about a call, and this hook was not; Codex used {used}")
        }
        _ if is_an_approval => format!("no call that it matches needed approval; Codex used {used}"),
        _ if only(|call| matches!(call, Call::Patch { heredoc: true, .. }))
            && calls.iter().all(|it| it.effect.happened()) =>
        {
            format!("this release runs no {event} hook for a patch in a heredoc")
        }
        _ => {
            let what = match calls.iter().any(|call| call.effect.happened()) {
                true => "Codex did not run it for any of these calls".into(),
                false => format!("no call that it matches got as far as {event}"),
            };
            let outcome = |call: &&CallTrace| {
                format!("{}: {}", evidence.quoted(&call.call.to_string()), super::describe_call(call, evidence.masks))
            };
            [what].into_iter().chain(calls.iter().filter(|call| call.row.is_none()).take(5).map(outcome)).join("\n")
        }
    }
}

//! From the observer's processes to runs: whose each one is, and what Codex made of it.

use std::collections::HashMap;

use super::Turn;
use crate::{
    domain::{
        event::{Event, spelling_free},
        handler::{Handler, State},
        journal::Move,
        message::Run,
        observation::{Collected, Exit, GAP, Moment, Observation, ProcessKey},
        request::Request,
        status::{RunStatus, Status, TurnStatus},
    },
    spec::{
        Feature,
        output::{Ending, Output, interpret},
        tools,
    },
};

/// In seconds. It stands in where the release lists no timeout.
const SHORTEST_TIMEOUT: u64 = 1;
/// The status of a run whose answer could not be read.
pub(super) const UNKNOWN: &str = "unknown";

/// The runs that one event set off together, in the order in which Codex reports them.
pub(super) struct Batch {
    pub thread: String,
    /// How many requests its thread had made by then.
    pub after: usize,
    pub event: Option<Event>,
    pub runs: Vec<Run>,
}

/// The processes that got one and the same stdin between two requests.
struct Group<'a> {
    thread: String,
    after: usize,
    seen: Vec<&'a Observation>,
}

/// A text field of a hook's stdin. A long stdin is cut and so no longer JSON, but these fields come first.
fn field<'a>(seen: &'a Observation, name: &str) -> Option<&'a str> {
    let start = seen.stdin.split("\"tool_input\":").next()?;
    start.split_once(&format!("\"{name}\":\""))?.1.split('"').next()
}

/// Those that app-server would have reported, in the order in which they began.
pub(super) fn of(turn: &Turn, unknowns: &mut Vec<String>) -> Vec<Batch> {
    let mut handlers: HashMap<_, Vec<&Handler>> = HashMap::new();
    turn.hooks.handlers.iter().for_each(|handler| handlers.entry(handler.observed_as()).or_default().push(handler));
    let batch = |group: Group| {
        let event = Event::named(&group.seen[0].event);
        let requests = turn.requests_of(&group.thread);
        let call = group
            .after
            .checked_sub(1)
            .and_then(|last| call_of(group.seen.iter().max_by_key(|it| it.stdin.len())?, requests[last]));
        let next = requests.get(group.after).map(|request| request.came);
        let mut runs = Vec::new();
        let is_abandoned = next.is_none() && is_abandoned(turn, &group, event);
        for (round, handler, seen) in attribute(&group, &handlers, unknowns) {
            let mut run = started(handler, seen, call.clone());
            if !is_abandoned {
                end(&mut run, turn, handler, seen, next.unwrap_or(turn.log.ended), unknowns);
            }
            runs.push((round, run));
        }
        runs.sort_by_key(|(round, run)| (*round, run.order));
        Batch { thread: group.thread, after: group.after, event, runs: runs.into_iter().map(|(_, run)| run).collect() }
    };
    groups(turn).into_iter().map(batch).filter(|batch| !batch.runs.is_empty()).collect()
}

fn groups<'a>(turn: &Turn<'a>) -> Vec<Group<'a>> {
    let is_reported = |seen: &&Observation| {
        let is_at_exit = Event::named(&seen.event) == Some(Event::SessionEnd) && turn.log.action != Move::Archive;
        seen.collected != Collected::AtRestart && !is_at_exit
    };
    let mut all: Vec<_> = turn.log.observations.iter().filter(is_reported).collect();
    all.sort_by_key(|seen| seen.began);
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for &seen in &all {
        // Of a long stdin, a hook that does not read it shows only the start.
        let is_longer =
            |other: &&&Observation| other.stdin.len() > seen.stdin.len() && other.stdin.starts_with(&seen.stdin);
        let whole = all.iter().take_while(|_| !seen.stdin.ends_with('}')).find(is_longer).unwrap_or(&seen);
        let thread = field(seen, "agent_id").or(field(seen, "session_id")).unwrap_or(&turn.log.thread);
        let after = turn.log.requests.iter().filter(|it| it.thread == thread && it.came <= seen.began).count();
        let place = *places.entry((after, &whole.stdin)).or_insert_with(|| {
            groups.push(Group { thread: thread.into(), after, seen: Vec::new() });
            groups.len() - 1
        });
        groups[place].seen.push(seen);
    }
    groups
}

/// The call that a tool hook ran for. PermissionRequest is not told its id, and a long stdin loses it.
fn call_of(seen: &Observation, request: &Request) -> Option<String> {
    let (tool, payload) = (field(seen, "tool_name")?, seen.payload());
    if let Some(id) = payload["tool_use_id"].as_str() {
        return Some(id.into());
    }
    let calls: Vec<_> = request.served.iter().flat_map(|served| served.calls()).collect();
    let by_command =
        calls.iter().find(|(_, call)| call.command().is_some_and(|it| payload["tool_input"]["command"] == it));
    let by_tool = || calls.iter().find(|(_, call)| call.is_shell() == (tool == "Bash"));
    by_command.or_else(by_tool).or(calls.first()).map(|(id, _)| id.clone())
}

/// Each process with its handler, and with how often that handler has run in the group before.
/// Async runs are left out, as Codex leaves them out.
fn attribute<'a>(
    group: &Group<'a>,
    handlers: &HashMap<ProcessKey, Vec<&'a Handler>>,
    unknowns: &mut Vec<String>,
) -> Vec<(usize, Option<&'a Handler>, &'a Observation)> {
    let mut by_command = group.seen.clone();
    by_command.sort_by_cached_key(|seen| seen.key());
    let mut attributed = Vec::new();
    for same in by_command.chunk_by(|a, b| a.key() == b.key()) {
        let declared = handlers.get(&same[0].key()).into_iter().flatten().copied().filter(|it| it.order.is_some());
        // A hook that ran against Codex's own list is still that hook.
        let (active, others): (Vec<_>, _) = declared.partition(|handler| handler.state == State::Active);
        let sharers = if active.is_empty() { others } else { active };
        let fitting = sharers.iter().copied().filter(|handler| fits(handler, same[0])).collect();
        // Matchers tell apart the handlers that have one command, if the number of runs bears them out.
        let is_all_async = !sharers.is_empty() && sharers.iter().all(|handler| handler.is_async);
        let owners = [fitting, sharers].into_iter().find(|owners| same.len().is_multiple_of(owners.len()));
        match owners {
            _ if is_all_async => {}
            Some(owners) => {
                let runs =
                    same.iter().enumerate().map(|(at, seen)| (at / owners.len(), owners[at % owners.len()], *seen));
                attributed
                    .extend(runs.filter(|(_, it, _)| !it.is_async).map(|(round, it, seen)| (round, Some(it), seen)));
            }
            None => {
                unknowns.push(format!("a {} hook ran, and its command does not tell which one it is", same[0].event));
                attributed.extend(same.iter().map(|seen| (usize::MAX, None, *seen)));
            }
        }
    }
    attributed
}

fn fits(handler: &Handler, seen: &Observation) -> bool {
    let Some(tested) = Event::named(&seen.event).and_then(|event| event.spec().occasion.matched_field()) else {
        return true;
    };
    handler.matches_any(&tools::names_of(field(seen, tested).unwrap_or_default()))
}

/// When a turn is broken off during a hook, Codex kills it and reports the end of none that ran beside it.
fn is_abandoned(turn: &Turn, group: &Group, event: Option<Event>) -> bool {
    let is_broken_off = match &turn.log.end {
        Some(end) => {
            end.status == TurnStatus::Interrupted && !matches!(event, Some(Event::Interrupt | Event::PostModelRequest))
        }
        None => true,
    };
    let is_sync =
        |seen: &Observation| turn.hooks.handlers.iter().any(|it| !it.is_async && it.observed_as() == seen.key());
    is_broken_off && group.seen.iter().any(|seen| !seen.output_closed && is_sync(seen))
}

fn started(handler: Option<&Handler>, seen: &Observation, call: Option<String>) -> Run {
    let event = Event::named(&seen.event).map_or_else(|| spelling_free(&seen.event), Event::camel_case);
    let run = match handler {
        Some(handler) => Run::of(handler, event, Status::Running.into()),
        None => Run { status_message: Some(seen.command.clone()), ..Run::of_no_handler(event, Status::Running.into()) },
    };
    Run { id: format!("{}:{}", run.order, seen.began.0), call, ..run }
}

/// `over_by` is a moment at which the run was over.
fn end(
    run: &mut Run,
    turn: &Turn,
    handler: Option<&Handler>,
    seen: &Observation,
    over_by: Moment,
    unknowns: &mut Vec<String>,
) {
    let timeout = handler.and_then(|handler| handler.timeout);
    // Codex's clock starts before the observer's, by more on a busy machine.
    let had_the_time =
        over_by.0.saturating_sub(seen.began.0) >= timeout.unwrap_or(SHORTEST_TIMEOUT).saturating_mul(1_000_000) / 2;

    let ending = match seen.exit.filter(|_| seen.output_closed) {
        _ if seen.left_a_long_stdin_unread() && !turn.release.has(Feature::UnreadStdin) => Ending::BrokenPipe,
        Some(Exit::Code(code)) => Ending::Exit(code),
        Some(Exit::Signal(_)) => Ending::Signal,
        None if had_the_time => Ending::TimedOut(timeout),
        // A subagent can be ended with Codex, in the middle of a hook.
        None if field(seen, "agent_id").is_some() => return,
        // So can any hook, once the user has interrupted.
        None if turn.log.end.as_ref().is_some_and(|end| end.status == TurnStatus::Interrupted) => return,
        None => Ending::Signal,
    };
    let is_answer_cut = match ending {
        Ending::Exit(0) => seen.stdout.contains(GAP) && seen.stdout.trim_start().starts_with('{'),
        Ending::Exit(2) => seen.stderr.trim() == GAP.trim(),
        _ => false,
    };
    let Some(event) = Event::named(&seen.event).filter(|_| !is_answer_cut) else {
        let why = if is_answer_cut { "its answer is longer than is captured" } else { "the event is new" };
        unknowns.push(format!("what Codex took from a {} hook is not known, because {why}", seen.event));
        run.status = RunStatus::Other(UNKNOWN.into());
        return;
    };
    let blocks_on_failure = handler.is_some_and(|handler| handler.blocks_on_failure);
    let output = Output { ending, stdout: &seen.stdout, stderr: &seen.stderr, blocks_on_failure };
    let answer = interpret(turn.release, event, output);
    if answer.entries.iter().any(|entry| entry.text.contains(GAP.trim())) {
        unknowns
            .push(format!("the text of a {event} hook is longer than is captured, so the trace has only its two ends"));
    }
    (run.status, run.entries) = (answer.status.into(), answer.entries);
    run.millis = if let Ending::TimedOut(seconds) = ending {
        seconds.map(|seconds| seconds.saturating_mul(1_000))
    } else {
        seen.millis
    };
}

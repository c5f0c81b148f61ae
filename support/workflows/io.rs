//! All that hooks read and wrote, and all that the model was sent, whole.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::outcome::Outcome;
use crate::{
    domain::{observation::Observation, request::Input, text},
    report::Part,
    trace::{self, CallTrace, HookRun, Node, Stopper},
};

/// The stdin stands alone on its line, to be copied.
pub(crate) fn of_a_run(name: &str, seen: &Observation) -> Part {
    let block =
        |text: &str| if text.trim().is_empty() { " (empty)".into() } else { format!("\n{}", text::indent(text, 4)) };
    Part::Whole(format!(
        "{} hook `{name}`, {}\n  stdin:{}\n  stdout:{}\n  stderr:{}",
        seen.event,
        seen.ending(),
        block(&seen.stdin),
        block(&seen.stdout),
        block(&seen.stderr)
    ))
}

pub(crate) fn part(outcome: &Outcome) -> Part {
    let runs = outcome
        .verdict
        .trace
        .runs()
        .filter_map(|(run, _)| Some(of_a_run(&run.handler.shown_name(), run.seen.as_ref()?)));
    let blind = outcome.verdict.unobserved.iter().map(|reason| format!("hooks were not observed, because {reason}"));
    Part::Lines(runs.chain(blind.map(Part::Text)).collect())
}

/// For each turn its hook runs, calls and requests, and the runs at shutdown.
pub(crate) fn json(outcome: &Outcome) -> Value {
    let (journal, trace) = (&outcome.played.journal, &outcome.verdict.trace);
    let hooks = |nodes: &[Node]| trace::runs(nodes).into_iter().map(hook).collect::<Vec<_>>();
    let mut histories: HashMap<&str, Vec<&Input>> = HashMap::new();
    let mut turns = Vec::new();
    for (log, traced) in journal.turns.iter().zip(&trace.turns) {
        let mut requests = Vec::new();
        for request in &log.requests {
            let history = histories.entry(&request.thread).or_default();
            history.truncate(request.repeated);
            history.extend(&request.new);
            requests
                .push(json!({ "subagent": request.thread != log.thread, "inputs": history, "new": request.new.len() }));
        }
        let calls: Vec<_> = trace::calls(&traced.nodes).into_iter().map(call).collect();
        turns.push(json!({ "prompt": log.prompt, "status": traced.status, "hooks": hooks(&traced.nodes), "calls": calls, "requests": requests }));
    }
    json!({ "turns": turns, "shutdown": hooks(&trace.shutdown) })
}

fn hook((run, call): (&HookRun, Option<&CallTrace>)) -> Value {
    let (seen, entries) = (run.seen.as_ref(), run.entries.iter().map(|it| json!({ "kind": it.kind, "text": it.text })));
    json!({
        "hook": run.handler.shown_name(), "event": run.handler.event, "command": run.handler.command,
        "status": run.status, "witness": run.witness.word(), "millis": run.millis, "entries": entries.collect::<Vec<_>>(), "call": call.map(|call| &call.id),
        "stdin": seen.map(Observation::payload), "stdout": seen.map(|seen| &seen.stdout),
        "stderr": seen.map(|seen| &seen.stderr), "activity": run.activity(),
        "exit_code": seen.and_then(Observation::exit_code),
    })
}

fn call(call: &CallTrace) -> Value {
    let stopped_by = call.stopper().map(|stopper| match stopper {
        Stopper::Hook(_) => "hook",
        Stopper::Crash(_) => "crash",
        Stopper::User => "user",
        Stopper::Codex => "codex",
    });
    json!({
        "id": call.id, "call": call.call.to_string(), "effect": call.effect.kind, "stopped_by": stopped_by,
        "ran_as": call.effect.rewritten, "output": call.output,
    })
}

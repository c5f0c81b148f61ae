//! Finding each call of a guard table among the calls that carried it. Its locks and canaries stay behind.

use std::collections::HashSet;

use itertools::Itertools;

use super::{CallTrace, Effect, HookRun, Node};
use crate::{
    domain::{
        call::Call,
        event::Event,
        group_by,
        journal::TurnLog,
        message::Fact,
        rows::{Batch, Manner, PAUSE},
        status::{CallEffect, Status},
    },
    spec::tool_output::ToolOutput,
};

/// What Codex did with one call.
#[derive(Clone, Default)]
pub(crate) struct Heard {
    /// Its PreToolUse runs.
    pub runs: Vec<HookRun>,
    /// What the model got back.
    pub answer: Option<String>,
    /// Its hooks ran alone, and are surely its own.
    pub is_clear: bool,
}

/// Puts the rows whose outcome is clear in place of all calls among `nodes`.
pub(super) fn in_place_of_carriers(nodes: Vec<Node>, log: &TurnLog, batch: &Batch) -> Vec<Node> {
    let heard = batch.rows.iter().zip(hear(&nodes, log, batch.rows.len(), batch.manner));
    let rows = heard.filter(|(_, heard)| heard.is_clear).map(|(row, heard)| {
        Node::Call(CallTrace {
            id: String::new(),
            call: row.call.clone(),
            before: heard.runs.into_iter().map(Node::Hook).collect(),
            effect: Effect { kind: CallEffect::NotRun, rewritten: None },
            after: Vec::new(),
            output: heard.answer,
            row: Some(row.key),
        })
    });
    let rows = rows.collect_vec();
    let is_about_a_carrier =
        |run: &HookRun, call: Option<_>| call.is_some() && run.is(Event::PreToolUse) && run.status != Status::Running;
    let others = super::runs(&nodes).into_iter().filter(|(run, call)| !is_about_a_carrier(run, *call));
    others.map(|(run, _)| Node::Hook(run.clone())).chain(rows).collect()
}

/// What came of each of the `count` calls that a turn carried.
pub(super) fn hear(nodes: &[Node], log: &TurnLog, count: usize, manner: Manner) -> Vec<Heard> {
    let mut calls = super::calls(nodes);
    calls.retain(|it| !matches!(&it.call, Call::Tool { name, .. } if name == PAUSE));
    if calls.len() > 1 && manner.in_subagent {
        calls.remove(0);
    }
    let whole = |call: &CallTrace| Heard { runs: guards(call).collect(), answer: call.output.clone(), is_clear: true };
    let mut heard = match calls[..] {
        [] => return vec![Heard { is_clear: count == 1, ..Heard::default() }; count],
        // No subagent started, so what came of that stands for every call.
        [spawn @ CallTrace { call: Call::Spawn { .. }, .. }, ..] => return vec![whole(spawn); count],
        [script, ..] if manner.in_script => in_a_script(script, count),
        _ => calls.into_iter().map(whole).collect(),
    };
    if count > 1 {
        let overlapping = overlapping(log);
        // Old releases name no call in a run.
        let is_alone = |run: &HookRun| run.call_id.as_deref().is_some_and(|id| !overlapping.contains(id));
        heard.iter_mut().for_each(|it| it.is_clear &= it.answer.is_some() && it.runs.iter().all(is_alone));
    }
    heard
}

fn guards(call: &CallTrace) -> impl Iterator<Item = HookRun> {
    let runs = call.before.iter().chain(&call.after).filter_map(Node::hook);
    runs.filter(|run| run.is(Event::PreToolUse) && run.status != Status::Running).cloned()
}

/// The script prints a line for each of its calls. They are to one tool, so the hooks are asked about all or none.
fn in_a_script(script: &CallTrace, count: usize) -> Vec<Heard> {
    let output = script.output.as_deref().map(ToolOutput);
    let lines = output.iter().flat_map(|output| output.body().lines());
    let mut answers: Vec<Option<String>> = lines.filter_map(|line| serde_json::from_str(line).ok()).map(Some).collect();
    if answers.len() != count {
        answers = vec![output.filter(|it| count == 1 || !it.is_from_a_script()).map(|it| it.body().into()); count];
    }
    let mut by_call = group_by(guards(script), |run| run.call_id.clone().filter(|_| count > 1)).into_values();
    let is_clear = [0, count].contains(&by_call.len());
    answers.into_iter().map(|answer| Heard { runs: by_call.next().unwrap_or_default(), answer, is_clear }).collect()
}

/// The calls whose PreToolUse hooks ran beside those of another.
fn overlapping(log: &TurnLog) -> HashSet<&str> {
    let (mut running, mut overlapping) = (HashSet::new(), HashSet::new());
    for message in &log.messages {
        let (Fact::HookStarted(run) | Fact::HookEnded(run)) = &message.fact else { continue };
        let Some(call) = run.call.as_deref().filter(|_| Event::named(&run.event) == Some(Event::PreToolUse)) else {
            continue;
        };
        // Codex tells of the ends of a call's hooks together, once the slowest has ended.
        if let Fact::HookEnded(_) = message.fact {
            running.remove(call);
        } else if running.insert(call) && running.len() > 1 {
            overlapping.extend(&running);
        }
    }
    overlapping
}

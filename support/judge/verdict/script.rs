//! Whether the model's script was played as written. If not, the scenario did not test what it says.

use super::{Causes, Evidence, Finding};
use crate::{
    Event, Fault, Status,
    codex::dialect,
    scenario::CallEffect,
    text,
    trace::{self, HookRun, Node},
};

pub(super) fn faults(evidence: Evidence, causes: &Causes) -> Vec<Finding> {
    let Evidence { scenario, record, trace, masks, .. } = evidence;
    let mut findings = Vec::new();
    for (index, ((turn, step), traced)) in scenario.turns.iter().zip(&record.steps).zip(&trace.turns).enumerate() {
        let mut fault = |summary: String, detail: &str| {
            findings.push(Finding::new(Fault::Script, format!("turn {}: {summary}", index + 1), detail));
        };
        for call in trace::calls(&traced.nodes) {
            let (written, output) =
                (masks.line(&call.call.to_string(), 100), call.output.as_deref().unwrap_or_default());
            if call.effect.kind == CallEffect::Unsupported {
                fault(
                    format!("Codex does not support `{written}`"),
                    &format!("Codex told the model: {}", masks.line(output, 200)),
                );
            } else if dialect::is_still_running(output) {
                fault(
                    format!("`{written}` was still running after 30 s"),
                    "Codex went on without its result, and without PostToolUse",
                );
            }
        }
        if turn.model.is_some() && step.end.is_some() && !step.unused_replies.is_empty() {
            let unused: Vec<_> = step.unused_replies.iter().map(|reply| masks.line(&reply.to_string(), 100)).collect();
            fault(format!("Codex never asked for {} of the scripted replies", unused.len()), &unused.join("\n"));
        }
        if step.exchanges.iter().any(|exchange| exchange.served.is_none()) {
            findings.push(beyond_the_script(index + 1, &traced.nodes, causes));
        }
    }
    findings
}

fn beyond_the_script(turn: usize, nodes: &[Node], causes: &Causes) -> Finding {
    let stops = trace::runs(nodes)
        .into_iter()
        .map(|(run, _)| run)
        .filter(|run| run.is(Event::Stop) || run.is(Event::SubagentStop));
    let stops: Vec<_> = stops.collect();
    let blocks_at_the_end = |run: &HookRun| {
        let its_runs = stops.iter().rev().filter(|other| other.handler.order == run.handler.order);
        its_runs.take_while(|other| other.ended(Status::Blocked)).count()
    };
    match stops.iter().rev().map(|run| (run, blocks_at_the_end(run))).find(|(_, blocks)| *blocks > 0) {
        Some((run, 1)) => Finding::new(
            Fault::Script,
            format!(
                "turn {turn}: {} blocked, so Codex asked the model again, beyond the script",
                causes.name(&run.handler)
            ),
            "add a reply to `model`; if the hook blocks again, it must look at `stop_hook_active`",
        ),
        Some((run, blocks)) => Finding::new(
            Fault::StopLoop,
            format!(
                "{} blocked {} in a row, so the turn never ends",
                causes.name(&run.handler),
                text::count(blocks, "time")
            ),
            format!(
                "Codex sets no limit; let the hook pass once `stop_hook_active` is true\n{}",
                causes.run(run, None)
            ),
        ),
        None => Finding::new(
            Fault::Script,
            format!("turn {turn}: Codex made a request beyond the script"),
            "`model` needs one reply for each request: a call is followed by another, and so is a compaction",
        ),
    }
}

//! Whether the model's script was played as written. If not, the scenario did not test what it says.

use super::{
    Evidence, Finding,
    trace::{self, CallTrace, HookRun, Node},
};
use crate::domain::{
    call::Call,
    event::Event,
    fault::Fault,
    status::{CallEffect, Status},
    text,
    tool_output::ToolOutput,
};

pub(super) fn faults(evidence: &Evidence) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (index, (log, traced)) in evidence.journal.turns.iter().zip(&evidence.trace.turns).enumerate() {
        let mut faults: Vec<_> =
            trace::calls(&traced.nodes).iter().filter_map(|call| misplayed(evidence, call)).collect();
        if log.end.is_some() && !log.unused_replies.is_empty() {
            let unused: Vec<_> = log.unused_replies.iter().map(|reply| evidence.masks.line(reply, 100)).collect();
            faults.push((format!("Codex never asked for {} of the scripted replies", unused.len()), unused.join("\n")));
        }
        let in_turn = |(what, detail)| Finding::new(Fault::Script, format!("turn {}: {what}", index + 1), detail);
        findings.extend(faults.into_iter().map(in_turn));
        if log.requests.iter().any(|request| request.served.is_none()) {
            findings.push(beyond_the_script(evidence, index + 1, &traced.nodes));
        }
    }
    findings
}

fn misplayed(evidence: &Evidence, call: &CallTrace) -> Option<(String, String)> {
    let (written, output) = (evidence.quoted(&call.call.to_string()), ToolOutput(call.output.as_deref()?));
    let told = format!("Codex told the model: {}", evidence.masks.line(output.body(), 200));
    // Any other call chooses for itself how long to wait.
    let awaits_its_end = matches!(&call.call, Call::Shell(shell) if !shell.background);
    Some(match call.effect.kind {
        CallEffect::Unsupported if matches!(call.call, Call::Code(_)) && !output.script_failed() => (
            format!("Codex does not support {written}"),
            format!("{told}\nThis model has no code mode; set `model_name`"),
        ),
        CallEffect::Unsupported => (format!("Codex does not support {written}"), told),
        _ if awaits_its_end && output.is_still_running() => (
            format!("{written} was still running after 30 s"),
            "Codex went on without its result, and without PostToolUse. If that is meant, add `background = true`"
                .into(),
        ),
        _ => return None,
    })
}

fn beyond_the_script(evidence: &Evidence, turn: usize, nodes: &[Node]) -> Finding {
    let runs = trace::runs(nodes).into_iter().map(|(run, _)| run);
    let stops: Vec<_> = runs.filter(|run| run.is(Event::Stop) || run.is(Event::SubagentStop)).collect();
    let blocks_at_the_end = |run: &HookRun| {
        let its_runs = stops.iter().rev().filter(|other| other.handler.order == run.handler.order);
        its_runs.take_while(|other| other.status == Status::Blocked).count()
    };
    match stops.iter().rev().map(|run| (run, blocks_at_the_end(run))).find(|(_, blocks)| *blocks > 0) {
        Some((run, 1)) => Finding::new(
            Fault::Script,
            format!(
                "turn {turn}: {} blocked, so Codex asked the model again, beyond the script",
                evidence.name(&run.handler)
            ),
            "add a reply to `model`; if the hook blocks again, it must look at `stop_hook_active`",
        ),
        Some((run, blocks)) => {
            let what = format!(
                "blocked {} in a row, and the turn had not ended when the script did",
                text::count(blocks, "time")
            );
            let advice = "Codex sets no limit; let the hook pass once `stop_hook_active` is true";
            let finding = evidence.finding(
                Fault::StopLoop,
                &run.handler,
                &what,
                format!("{advice}\n{}", evidence.run(run, None)),
            );
            // A hook that crashes with exit 2 blocks for ever, and the crash is the thing to mend.
            let crash = run.crashed().then(|| super::running::cause_of_a_crash(evidence, run));
            finding.caused_by(format!("{:?}", run.handler.identity())).following_from(crash)
        }
        None => Finding::new(
            Fault::Script,
            format!("turn {turn}: Codex made a request beyond the script"),
            "`model` needs one reply for each request: a call is followed by another, and so is a compaction",
        ),
    }
}

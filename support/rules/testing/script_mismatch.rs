use itertools::Itertools;

use crate::{
    domain::{call::Call, status::CallEffect},
    rules::{Cause, Diagnostic, Evidence},
    spec::tool_output::ToolOutput,
    trace::{self, CallTrace},
};

rule! {
    /// The model's script was not played as it is written, so the scenario did not test what it says.
    ///
    /// A reply was left over, a request came beyond the script, or Codex did not know a scripted tool.
    id: "script-mismatch",
    level: Test(Script),
    help: "`model` needs one reply for each request: a call is followed by another, and so is a compaction",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let turns = evidence.journal.turns.iter().zip(&evidence.trace.turns).zip(1..);
    for ((log, traced), number) in turns.filter(|((log, _), _)| log.batch.is_none()) {
        let says = |message: &str| RULE.says(format!("turn {number}: {message}"));
        diagnostics.extend(trace::calls(&traced.nodes).iter().filter_map(|call| misplayed(evidence, call, says)));
        if log.end.is_some() && !log.unused_replies.is_empty() {
            let unused = log.unused_replies.iter().map(|reply| evidence.masks.line(reply, 100)).join("\n");
            let message = format!("Codex never asked for {} of the scripted replies", log.unused_replies.len());
            diagnostics.push(says(&message).showing("unused", unused));
        }
        match traced.last_blocks() {
            _ if !traced.outran_the_script => {}
            Some((run, 1)) => diagnostics.push(
                says(&format!("{} blocked, so Codex asked the model again, beyond the script", run.handler.title()))
                    .help("add a reply to `model`; if the hook blocks again, it must look at `stop_hook_active`"),
            ),
            // That is `endless-stop`.
            Some(_) => {}
            None => diagnostics.push(says("Codex made a request beyond the script")),
        }
    }
    diagnostics
}

fn misplayed(evidence: &Evidence, call: &CallTrace, says: impl Fn(&str) -> Diagnostic) -> Option<Diagnostic> {
    let (written, output) = (evidence.quoted(&call.call.to_string()), ToolOutput(call.output.as_deref()?));
    if call.effect.kind == CallEffect::Unsupported {
        let found = says(&format!("Codex does not support {written}"))
            .showing("answer", evidence.masks.line(output.body(), 200));
        return Some(match call.call {
            Call::Code(_) if !output.script_failed() => {
                found.because(Cause::with("this model has no code mode", "set `model_name`"))
            }
            _ => found.help("check the tool's name, or set `since` or `model_name` to where Codex has it"),
        });
    }
    // Any other call chooses for itself how long to wait.
    let awaits_its_end = matches!(&call.call, Call::Shell(shell) if !shell.background);
    (awaits_its_end && output.is_still_running()).then(|| {
        says(&format!("{written} was still running after 30 s"))
            .showing("so", "Codex went on without its result, and without PostToolUse")
            .help("if that is meant, add `background = true`")
    })
}

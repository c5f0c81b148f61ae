use crate::{
    rules::{Diagnostic, Evidence},
    spec::tool_output::ToolOutput,
    trace::CallTrace,
};

rule! {
    /// The process in which Codex runs the newer models' calls died, so they reached no hook.
    ///
    /// It reserves much address space, and a limit such as `ulimit -v` kills it.
    id: "dead-runtime",
    level: Error(Codex),
    help: "lift any limit on memory, or pass `--model classic`, which needs no such process",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |call: &CallTrace| {
        let answer = call.output.as_deref().map(ToolOutput).filter(|answer| answer.is_from_a_dead_runtime())?;
        let found = RULE
            .says("Codex's code-mode runtime died")
            .showing("call", evidence.masks.line(&call.call.to_string(), 100));
        Some(found.showing("answer", evidence.masks.line(answer.body(), 100)))
    };
    evidence.trace.calls().filter_map(diagnostic).collect()
}

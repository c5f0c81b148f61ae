use crate::{
    domain::status::EntryKind,
    rules::{Cause, Diagnostic, Evidence},
    spec::Block,
    trace::RunOnCall,
};

rule! {
    /// A hook refused the prompt, so later hooks had no turn to run in.
    id: "prompt-refused",
    level: Hint,
    help: "give a prompt that it accepts, with `--prompt`",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |(run, _): RunOnCall| {
        let reason =
            run.entry(EntryKind::Feedback).filter(|_| run.block() == Some(Block::RefusesPrompt) && !run.crashed())?;
        let found = RULE.about(&run.handler, "refused the prompt, so later hooks had no turn to run in");
        Some(found.because(Cause::new(evidence.masks.line(&reason.text, 200))))
    };
    evidence.trace.runs().filter_map(diagnostic).collect()
}

use crate::rules::{Diagnostic, Evidence, causes};

rule! {
    /// A hook hands its input to a program as an argument or a variable, and goes on when that is too long.
    ///
    /// A large patch, prompt or answer takes the input past 128 KiB. The program then never starts.
    id: "long-input",
    level: Note,
    help: "pass the input on by a pipe or a file",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let runs = evidence.trace.runs().filter(|(run, _)| !run.has_failed());
    let overfed = runs.filter_map(|(run, _)| Some((run, run.activity()?.overfed.as_ref()?)));
    overfed
        .map(|(run, program)| RULE.caused(&run.handler, "skipped its work on a long input", causes::overfed(program)))
        .collect()
}

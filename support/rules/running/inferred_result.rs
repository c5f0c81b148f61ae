use itertools::Itertools;

use crate::{
    rules::{Diagnostic, Evidence},
    trace::{Gap, Witness},
};

rule! {
    /// Codex did not report how a run ended, and its process does not tell all of that.
    ///
    /// `codex exec` and the terminal report no runs, so hooktrace infers each from its process.
    id: "inferred-result",
    level: Note,
    help: "run it on app-server, which reports its hooks",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let mut messages =
        evidence.trace.unknowns.iter().map(|(turn, unknown)| format!("turn {turn}: {unknown}")).collect_vec();
    if evidence.trace.runs().any(|(run, _)| run.witness == Witness::Inferred(Gap::End)) {
        messages.push("Codex dropped its report of a SessionEnd hook's end, so that result is the observer's".into());
    }
    messages.into_iter().map(|message| RULE.says(message)).collect()
}

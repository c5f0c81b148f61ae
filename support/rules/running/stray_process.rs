use crate::rules::{Diagnostic, Evidence};

rule! {
    /// The run left a program running, which hooktrace ended.
    id: "stray-process",
    level: Note,
    help: "if it is no daemon, let the hook wait for it",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    match &evidence.journal.strays[..] {
        [] => Vec::new(),
        strays => vec![RULE.says(format!("ended what the run left running: {}", strays.join(", ")))],
    }
}

use crate::{
    rules::{Diagnostic, Evidence},
    trace::Delivery,
};

rule! {
    /// A hook said so much that Codex gave the model only a part.
    id: "context-cut",
    level: Hint,
    help: "shorten the text",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let cut =
        evidence.trace.runs().filter(|(run, _)| run.entries.iter().any(|entry| entry.delivery == Some(Delivery::Cut)));
    cut.map(|(run, _)| RULE.about(&run.handler, "said too much, so the model got only a part").help(RULE.help))
        .collect()
}

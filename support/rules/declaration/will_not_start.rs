use crate::rules::{Diagnostic, Evidence, causes};

rule! {
    /// A hook did not run, and its script, its program or its MCP server is known not to be there.
    id: "will-not-start",
    level: Suspect(HookFailed),
    help: "supply what it lacks",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let idle = evidence.declarations().filter(|(handler, _)| !evidence.has_run(handler));
    idle.filter_map(|(handler, _)| {
        Some(RULE.caused(handler, "cannot start", causes::of_need(&handler.fatal_lack()?.need, handler)))
    })
    .collect()
}

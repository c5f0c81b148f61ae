use crate::{
    domain::status::EntryKind,
    rules::{Diagnostic, Evidence},
    trace::RunOnCall,
};

rule! {
    /// A hook printed text before its JSON, so the model got it all as plain text.
    ///
    /// `init` writes no scenario for such a hook.
    id: "json-as-context",
    level: Hint(HookFailed),
    help: "log to stderr",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |(run, _): RunOnCall| {
        let context = run.entry(EntryKind::Context).filter(|entry| entry.text.contains("\"hookSpecificOutput\""))?;
        let found = RULE.about(&run.handler, "printed text before its JSON, so the model got it all as plain text");
        Some(found.showing("context", evidence.masks.line(&context.text, 200)).help(RULE.help))
    };
    evidence.trace.runs().filter_map(diagnostic).collect()
}

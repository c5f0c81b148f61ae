use crate::rules::{Cause, Diagnostic, Evidence};

rule! {
    /// A hook has a matcher on an event that takes none, so it always runs.
    id: "ignored-matcher",
    level: Hint,
    help: "remove the matcher, and test the input in the hook",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let unmatched = evidence.declarations().filter(|(_, event)| event.spec().occasion.matched_field().is_none());
    unmatched
        .filter_map(|(handler, event)| {
            let matcher = handler.narrowing_matcher()?;
            let text = format!("{event} takes no matcher: Codex ignores `{matcher}`, and always runs the hook");
            Some(RULE.caused(handler, "", Cause::new(text)))
        })
        .collect()
}

use crate::{
    domain::{event::Event, journal::Thread, status::EntryKind},
    rules::{Cause, Diagnostic, Evidence},
    spec::Feature,
    trace,
};

rule! {
    /// The model gets a hook's context twice.
    ///
    /// A resumed or forked thread still holds what SessionStart said, and gets one more copy each time.
    id: "repeated-context",
    level: Hint,
    help: "give it the matcher `startup|clear|compact`",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    // Older releases give a fork the source `startup`, so no matcher can leave it out.
    let is_avoidable =
        |thread| thread == Thread::Resume || (thread == Thread::Fork && evidence.release.has(Feature::ForkSource));
    for (index, turn) in evidence.trace.turns.iter().enumerate().filter(|(_, it)| it.opens.is_some_and(is_avoidable)) {
        let sent = evidence.journal.sent_in(index);
        for (run, _) in trace::runs(&turn.nodes).into_iter().filter(|(run, _)| run.is(Event::SessionStart)) {
            let Some(said) = run.entry(EntryKind::Context).map(|entry| entry.text.trim()) else { continue };
            if sent.iter().filter(|(_, input)| input.text.trim() == said).count() > 1 {
                let cause = Cause::with("a resumed or forked thread holds it already", RULE.help);
                diagnostics.push(RULE.caused(&run.handler, "gives the model its text twice", cause));
            }
        }
    }
    diagnostics
}

use crate::{
    domain::observation::Observation,
    rules::{Cause, Diagnostic, Evidence},
    spec::Feature,
};

rule! {
    /// A hook exits without reading its stdin, on a release that fails such a hook at random.
    ///
    /// That is a race in Codex, which the observer decides in the hook's favour.
    id: "unread-stdin",
    level: Note,
    help: "read stdin to its end first",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let is_a_risk = |seen: &Observation| seen.stdin_unread && !evidence.release.has(Feature::UnreadStdin);
    let cause = || Cause::with("on this release such a hook fails at random with a broken pipe", RULE.help);
    let deaf =
        evidence.trace.runs().filter(|(run, _)| run.seen.as_ref().is_some_and(is_a_risk) && !run.could_not_start());
    deaf.map(|(run, _)| RULE.caused(&run.handler, "left stdin unread", cause())).collect()
}

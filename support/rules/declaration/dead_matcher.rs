use super::matchers::Reading;
use crate::{
    domain::{event::Event, handler::Handler},
    rules::{Cause, Diagnostic, Evidence},
    spec::{Occasion, Release},
};

rule! {
    /// A matcher can never fit, so its hook never runs.
    ///
    /// Letter case counts, and hooks see tools under names of their own: every shell call is `Bash`, and an MCP tool is
    /// `mcp__server__tool`. Codex asks no hook about `write_stdin`.
    id: "dead-matcher",
    level: Suspect(DeadMatcher),
    help: "correct the matcher",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let dead = evidence.declarations().filter_map(|(handler, _)| Some((handler, of(handler, evidence.release)?)));
    dead.map(|(handler, cause)| RULE.caused(handler, "can never run", cause)).collect()
}

pub(crate) fn of(handler: &Handler, release: Release) -> Option<Cause> {
    Reading::of(handler, release).filter(Reading::is_a_mistake).map(|reading| reading.cause())
}

/// What Codex tests a matcher against, where that is no tool.
pub(crate) fn tested_against(event: Event, release: Release) -> Option<String> {
    let occasion = event.spec().occasion;
    match &occasion.matched_values(release)[..] {
        [] => (occasion == Occasion::Subagent).then(|| "the agent's type".into()),
        [only] => Some(format!("the {}, which is `{only}`", occasion.matched_field()?)),
        [others @ .., last] => Some(format!("{} or {last}", others.join(", "))),
    }
}

use super::matchers::Reading;
use crate::rules::{Diagnostic, Evidence};

rule! {
    /// A part of a matcher never fits, or it names only tools that Codex does not have.
    ///
    /// A matcher that was written for Claude Code often lists `Read` or `MultiEdit`. That does no harm beside a name
    /// that fits.
    id: "dead-alternative",
    level: Hint,
    help: "correct that part, or remove it",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let readings =
        evidence.declarations().filter_map(|(handler, _)| Some((handler, Reading::of(handler, evidence.release)?)));
    let partly_dead = readings.filter(|(_, reading)| !reading.is_a_mistake());
    partly_dead.map(|(handler, reading)| RULE.caused(handler, "", reading.cause())).collect()
}

use std::time::Duration;

use crate::{
    domain::{observation::Observation, status::Status},
    rules::{Cause, Diagnostic, Evidence, causes},
    spec::USUAL_TIMEOUT_SECONDS,
    trace::{self, HookRun, RunOnCall},
};

rule! {
    /// A hook had not ended when the turn's deadline passed.
    ///
    /// Codex waits ten minutes for a hook that has no `timeout`, and the user waits with it.
    id: "hook-hangs",
    level: Error(Codex),
    help: "find what it waits for; if it is only slow, raise `--deadline-ms`",
    check: check,
}

/// The runs that were under way when a deadline passed, and that had taken much of it.
pub(super) fn unended<'a>(evidence: &Evidence<'a>) -> Vec<RunOnCall<'a>> {
    let waited = evidence.journal.breakdown.as_ref().and_then(|breakdown| breakdown.waited);
    let (Some(waited), Some(log), Some(turn)) = (waited, evidence.journal.turns.last(), evidence.trace.turns.last())
    else {
        return Vec::new();
    };
    let has_lasted = |seen: &Observation| Duration::from_micros(log.ended.0.saturating_sub(seen.began.0)) >= waited / 3;
    let mut runs = trace::runs(&turn.nodes);
    runs.retain(|(run, _)| run.status == Status::Running && run.seen.as_ref().is_none_or(has_lasted));
    runs
}

/// Those of them that held the turn up.
pub(super) fn hanging<'a>(evidence: &Evidence<'a>) -> Vec<RunOnCall<'a>> {
    let mut runs = unended(evidence);
    // Codex tells of the ends of an event's hooks together, so a quick one beside a slow one has none either.
    let is_open =
        |(run, _): &RunOnCall| run.seen.as_ref().is_none_or(|seen| seen.exit.is_none() || !seen.output_closed);
    if runs.iter().any(is_open) {
        runs.retain(is_open);
    }
    runs
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let what = evidence.journal.breakdown.as_ref().map_or("", |breakdown| &breakdown.what);
    let diagnostic = |(run, call): RunOnCall| {
        let found = RULE.about(&run.handler, "had not ended when the run broke off").showing("run", what);
        causes::with_run(found, evidence, (run, call)).because(no_timeout(run))
    };
    hanging(evidence).into_iter().filter(|(run, _)| run.withheld().is_none()).map(diagnostic).collect()
}

pub(super) fn no_timeout(run: &HookRun) -> Option<Cause> {
    let has_a_timeout = run.handler.fields.iter().any(|field| field.key == "timeout" && !field.is_on_the_group);
    let is_unlimited = !has_a_timeout && run.known_event().is_some_and(|event| !event.spec().occasion.is_parting());
    is_unlimited.then(|| {
        Cause::with(
            format!("it has no `timeout`, so Codex would wait {USUAL_TIMEOUT_SECONDS} s for it"),
            "find what it waits for, and give it a `timeout`",
        )
    })
}

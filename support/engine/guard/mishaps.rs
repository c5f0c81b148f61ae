//! The rows that are sent once more, to guards that hooktrace breaks.

use itertools::Itertools;

use super::Probe;
use crate::{
    domain::{event::Event, journal::Journal, rows::Sabotage},
    scenario::{Plan, guard::Guard},
    spec::{Feature, Release},
    trace::{Stopper, Trace},
};

/// For each guard and mishap, the first row that it refused. `journal` shows which program runs the guard.
pub(super) fn probes(guard: &Guard, healthy: &[Probe], journal: &Journal) -> Vec<Probe> {
    if guard.must_refuse_on.is_empty() {
        return Vec::new();
    }
    let trace = Trace::of(journal);
    let refusals = trace.calls().filter_map(|call| match (call.row?, call.stopper()?) {
        (key, Stopper::Hook(run)) if key.row < guard.must_refuse.len() && !key.route.is_further() => Some((key, run)),
        _ => None,
    });
    let mut probes = Vec::new();
    for (key, run) in refusals.sorted_by_key(|(key, _)| *key).unique_by(|(_, run)| run.handler.id()) {
        let interpreter = run.activity().and_then(|activity| activity.interpreter.clone());
        for (probe, &mishap) in healthy.iter().filter(|it| it.row.key == key).cartesian_product(&guard.must_refuse_on) {
            let mut probe = probe.clone();
            probe.row.sabotage = Some(Sabotage { mishap, interpreter: interpreter.clone() });
            probes.push(probe);
        }
    }
    probes
}

/// A hook of another event may have the same interpreter, and must not end the turn before the row.
pub(super) fn plan(plan: &Plan, release: Release) -> Plan {
    let mut plan = plan.clone();
    if plan.settings.only.is_empty() && release.has(Feature::Trust) {
        plan.settings.only.push(Event::PreToolUse.to_string());
    }
    plan
}

//! The rows that are sent once more, to guards that hooktrace breaks.

use itertools::Itertools;

use super::Probe;
use crate::{
    domain::{journal::Journal, rows::Sabotage, status::Status},
    scenario::guard::Guard,
    trace::{Node, Trace},
};

/// For each guard and mishap, the first row that it refused. `journal` shows which program runs the guard.
pub(super) fn probes(guard: &Guard, healthy: &[Probe], journal: &Journal) -> Vec<Probe> {
    if guard.must_refuse_on.is_empty() {
        return Vec::new();
    }
    let (trace, mut refusals) = (Trace::of(journal), Vec::new());
    for (key, call) in trace.calls().filter_map(|call| Some((call.row?, call))) {
        if key.row < guard.must_refuse.len() && !key.route.is_further() {
            let runs = call.before.iter().filter_map(Node::hook);
            refusals.extend(runs.filter(|run| run.status == Status::Blocked && !run.crashed()).map(|run| (key, run)));
        }
    }
    let mut probes = Vec::new();
    for (key, run) in refusals.into_iter().sorted_by_key(|(key, _)| *key).unique_by(|(_, run)| run.handler.id()) {
        let interpreter = run.activity().and_then(|activity| activity.interpreter.clone());
        for (probe, &mishap) in healthy.iter().filter(|it| it.row.key == key).cartesian_product(&guard.must_refuse_on) {
            let mut probe = probe.clone();
            probe.row.sabotage = Some(Sabotage { mishap, hook: run.handler.id(), interpreter: interpreter.clone() });
            probes.push(probe);
        }
    }
    probes
}

use itertools::Itertools;

use crate::{
    domain::{handler::Handler, lack::Lack},
    rules::{Diagnostic, Evidence, causes},
};

rule! {
    /// A hook did not fail, although it lacks something, or was refused something.
    ///
    /// It may have skipped a part of its work.
    id: "hidden-failure",
    level: Hint,
    help: "supply what it lacks, if it needs that",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let lacking = |handler: &Handler, lacks: &[Lack]| {
        lacks.iter().filter(|lack| !lack.is_fatal).map(|lack| causes::of_need(&lack.need, handler)).collect_vec()
    };
    let mut diagnostics = Vec::new();
    for (run, call) in evidence.trace.runs().filter(|(run, _)| !run.has_failed()) {
        let lacks = run.seen.iter().flat_map(|seen| lacking(&run.handler, &seen.lacks));
        let refused = run.seen.iter().flat_map(|seen| &seen.did_without).map(causes::of_withheld);
        // Of a hook that did nothing, `idle` tells that.
        let has_acted = run.lacks().is_empty() && !(run.effects(call).is_empty() && run.work().is_empty());
        let programs =
            run.activity().filter(|_| has_acted).and_then(|it| causes::missing_programs(&it.missing_programs));
        let all = lacks.chain(refused).chain(programs);
        diagnostics.extend(all.map(|cause| RULE.caused(&run.handler, "went on without something", cause)));
    }
    for (handler, _) in evidence.declarations().filter(|_| evidence.is_a_listing()) {
        diagnostics.extend(lacking(handler, &handler.lacks).into_iter().map(|cause| RULE.caused(handler, "", cause)));
    }
    diagnostics
}

use itertools::Itertools;

use crate::{
    rules::{Diagnostic, Evidence, causes},
    trace::TurnTrace,
};

rule! {
    /// A Stop hook kept blocking until the model's script ran out.
    ///
    /// Codex sets no limit, so a real turn would go on for ever.
    id: "endless-stop",
    level: Error(StopLoop),
    help: "let the hook pass once `stop_hook_active` is true on its stdin",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |turn: &TurnTrace| {
        let (run, blocks) = turn.last_blocks().filter(|(_, blocks)| *blocks > 1)?;
        let message = format!("blocked {blocks} times in a row, and the turn had not ended when the script did");
        let found = RULE.about(&run.handler, message).keyed(format!("{:?}", run.handler.id()));
        // It may block for want of these, or for a reason of its own.
        let lacks =
            run.lacks().iter().filter(|_| !run.has_failed()).map(|lack| causes::of_need(&lack.need, &run.handler));
        let found = found.showing("lacks", lacks.format("\n").to_string());
        // A hook that crashes with exit 2 blocks for ever, and the crash is the thing to mend.
        Some(causes::with_run(found, evidence, (run, None)).following_from(super::failure::key_of(run)))
    };
    evidence.trace.turns.iter().filter(|turn| turn.outran_the_script).filter_map(diagnostic).collect()
}

use itertools::Itertools;

use crate::{
    domain::handler::State,
    rules::{Cause, Diagnostic, Evidence, causes},
};

rule! {
    /// Not one hook ran, so the test proved nothing.
    id: "no-hook-ran",
    level: Test(NoHooks),
    help: "give the hooks a turn that triggers them",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    // A table tells of each row that no hook was asked about.
    let is_told =
        evidence.journal.breakdown.is_some() || (evidence.table.is_some() && evidence.hooks().next().is_some());
    if is_told || evidence.trace.runs().next().is_some() {
        return Vec::new();
    }
    // The others have diagnostics of their own.
    let loaded = evidence.hooks().filter(|it| matches!(it.state, State::Active | State::Disabled)).collect_vec();
    let why = Some(causes::none_ran(evidence, &loaded, None)).filter(|why| !why.is_empty());
    vec![of(evidence.hooks().count()).because(why.map(Cause::new))]
}

pub(crate) fn of(declared: usize) -> Diagnostic {
    RULE.says("not one hook ran").because((declared == 0).then(|| {
        Cause::with(
            "no file that Codex reads declares one",
            "a plugin's hooks go in hooks/hooks.json, or in the files that its manifest names under `hooks`; a project's \
             in .codex/hooks.json",
        )
    }))
}

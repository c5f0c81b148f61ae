use itertools::Itertools;

use crate::{
    domain::event::Event,
    rules::{Diagnostic, Evidence},
    trace::{CallTrace, HookRun, Node},
};

rule! {
    /// A hook rewrote a call, and a PreToolUse hook from another plugin or source saw only the call as it was before.
    ///
    /// Codex asks all hooks at once, and none about what another makes of the call. So a rewrite gets past every guard.
    id: "unguarded-rewrite",
    level: Note,
    help: "check that the rewriting hook can make no call that the guard must refuse",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let goes_on = |call: &&CallTrace| call.stopper().is_none();
    evidence.trace.calls().filter(goes_on).flat_map(unseen_rewrites).collect()
}

fn unseen_rewrites(call: &CallTrace) -> Vec<Diagnostic> {
    let runs = call.before.iter().filter_map(Node::hook).filter(|run| run.is(Event::PreToolUse)).collect_vec();
    let owner = |run: &HookRun| (run.handler.source.clone(), run.handler.plugin.clone());
    let mut diagnostics = Vec::new();
    for rewriter in runs.iter().filter(|run| run.new_input().is_some()) {
        let guards = runs.iter().filter(|run| owner(run) != owner(rewriter));
        let names = guards.map(|run| format!("`{}`", run.handler.shown_name())).unique().join(", ");
        if !names.is_empty() {
            let message = format!("rewrote a call, and {names} never saw the new one");
            diagnostics.push(RULE.about(&rewriter.handler, message).help(RULE.help));
        }
    }
    diagnostics
}

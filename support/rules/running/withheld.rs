use std::sync::Arc;

use crate::{
    domain::{handler::Handler, observation::Observation},
    rules::{Cause, Diagnostic, Evidence, causes},
};

rule! {
    /// A hook failed, hung or did nothing, for want of something that hooktrace kept from it: a write, the network or an MCP server.
    ///
    /// A program counts too, if this machine lacks it and the hook says that it needs it.
    ///
    /// That says nothing against the hook.
    id: "withheld",
    level: Withheld(HookFailed),
    help: "give it the option that the diagnostic names",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let waiting = super::hook_hangs::hanging(evidence).into_iter().filter_map(|(run, _)| {
        let message = "had not ended at the deadline, and may have been waiting for what the run withheld";
        let found = RULE.caused(&run.handler, message, causes::of_withheld(run.withheld()?));
        Some(found.showing("also", super::hook_hangs::no_timeout(run).map(|it| it.text).unwrap_or_default()))
    });
    super::failure::check(&RULE, evidence).into_iter().chain(waiting).collect()
}

/// For a hook that changed nothing in any turn.
pub(crate) fn in_silence(handler: &Arc<Handler>, runs: &[&Observation]) -> Option<Diagnostic> {
    let refused = runs.iter().find_map(|seen| seen.did_without.as_ref()).map(causes::of_withheld);
    let has_no_terminal =
        runs.iter().flat_map(|seen| &seen.activity).any(|it| it.lacks_a_terminal && it.work().is_empty());
    let terminal = has_no_terminal
        .then(|| Cause::with("it writes to /dev/tty, and Codex had no terminal", "pass `--surface tui`"));
    Some(RULE.caused(handler, "needs what the run withheld", refused.or(terminal)?))
}

use itertools::Itertools;

use crate::{
    domain::{
        group_by,
        handler::{Handler, State},
    },
    rules::{Cause, Diagnostic, Evidence},
    spec::{Occasion, Release, tools},
};

rule! {
    /// Two handlers of one event run the same command, or the same script under two paths, and Codex runs both.
    ///
    /// An installer that is run twice can leave that.
    id: "duplicate-hook",
    level: Hint,
    help: "remove one",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let active =
        evidence.hooks().filter(|handler| handler.state == State::Active && !handler.expanded_command.is_empty());
    let candidates =
        active.flat_map(|handler| occasions(handler, evidence.release).into_iter().map(move |it| (it, handler)));
    // Two plugins can have the same command, and each its own PLUGIN_ROOT.
    let twins = group_by(candidates, |(it, handler)| {
        let (event, command, _) = handler.observed_as();
        (event, handler.fingerprint.clone().unwrap_or(command), handler.plugin.clone(), it.clone())
    });
    let cause =
        || Cause::with("another hook of its event runs the same script or command, and Codex runs both", RULE.help);
    let doubled = twins.into_values().filter(|twins| twins.len() > 1).flatten();
    doubled.map(|(_, handler)| RULE.caused(handler, "", cause())).collect()
}

/// Names on which it runs. Two handlers that share one run together.
fn occasions(handler: &Handler, release: Release) -> Vec<String> {
    let Some(occasion) = handler.known_event().map(|event| event.spec().occasion) else { return Vec::new() };
    let matcher = handler.narrowing_matcher().filter(|_| occasion.matched_field().is_some());
    let known = match occasion {
        Occasion::Call | Occasion::Approval => tools::all_names(),
        _ => occasion.matched_values(release),
    };
    let fitting = known.into_iter().filter(|name| handler.matches_any(&tools::names_of(name)));
    fitting.chain([matcher.unwrap_or("*")]).map(Into::into).unique().collect()
}

use crate::{
    domain::handler::Handler,
    rules::{Cause, Diagnostic, Evidence},
    spec::Release,
};

rule! {
    /// A matcher fits only what a later release sends, such as the source `fork` of SessionStart.
    ///
    /// Where `check` chose the older release by itself, this is a note.
    id: "matcher-too-new",
    level: Suspect(DeadMatcher),
    help: "test on a release that sends it, and tell your users which they need",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let early = evidence.declarations().filter_map(|(handler, _)| Some((handler, of(handler, evidence.release)?)));
    early.map(|(handler, cause)| RULE.caused(handler, "cannot run on this release", cause)).collect()
}

pub(crate) fn of(handler: &Handler, release: Release) -> Option<Cause> {
    let occasion = handler.known_event()?.spec().occasion;
    if handler.matches_any(&occasion.matched_values(release)) {
        return None;
    }
    let (value, feature) = occasion.values().iter().find(|(value, _)| handler.matches(value))?;
    let (field, since) = (occasion.matched_field()?, feature.as_ref()?.since());
    Some(Cause::new(format!("its matcher needs the {field} `{value}`, which arrived in Codex {since}")))
}

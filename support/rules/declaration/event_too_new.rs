use crate::{domain::handler::Handler, rules::Cause};

rule! {
    /// A hook's event came with a later release than this one.
    ///
    /// Where `check` chose the older release by itself, this is a note.
    id: "event-too-new",
    level: Error(NotLoaded),
    help: "test on a release that has the event, and tell your users which they need",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(handler: &Handler) -> Cause {
    let since = handler.known_event().map(|event| event.spec().since.to_string()).unwrap_or_default();
    Cause::new(format!("this release has no {} event; it arrived in Codex {since}", handler.event))
}

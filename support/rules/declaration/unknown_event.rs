use crate::{
    domain::{event::Event, handler::Handler},
    rules::Cause,
};

rule! {
    /// A hook stands under a name that is no event of Codex's, which ignores it in silence.
    ///
    /// In a hooks file, events are spelt as `PreToolUse`. Some events of other agents, such as `Notification`, do not exist.
    id: "unknown-event",
    level: Error(NotLoaded),
    help: "use one of Codex's events, or remove the hook",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(handler: &Handler) -> Cause {
    let name = &handler.event;
    match handler.known_event() {
        Some(event) => {
            Cause::with(format!("Codex ignores `{name}` in silence"), format!("here the event is spelt `{event}`"))
        }
        None => Cause {
            text: format!("Codex has no event `{name}`, and ignores it in silence"),
            help: Event::nearest(name).map(|nearest| format!("did you mean `{nearest}`?")),
        },
    }
}

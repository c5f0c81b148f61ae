use crate::{
    domain::{handler::Handler, obstacle::HandlerFlaw},
    rules::Cause,
};

rule! {
    /// Codex skips one handler, and loads the rest of its file.
    ///
    /// It skips the types `prompt` and `agent`, an empty command, a matcher that is no Rust regular expression, and
    /// fields that cannot go together.
    id: "unsupported-handler",
    level: Error(NotLoaded),
    help: "change the handler, or remove it",
    check: |evidence| super::not_loaded(&RULE, evidence),
}

pub(super) fn of(flaw: &HandlerFlaw, handler: &Handler) -> Cause {
    match flaw {
        HandlerFlaw::OutsideGroup => Cause::new("a handler must stand in its group's \"hooks\" list"),
        HandlerFlaw::SkippedType => Cause::new(format!("Codex skips handlers of type `{}`", handler.kind)),
        HandlerFlaw::AsyncUnsupported => Cause::new("this release skips async handlers"),
        HandlerFlaw::McpAtSessionEnd => Cause::new("Codex skips `mcp_tool` handlers on SessionEnd"),
        HandlerFlaw::AsyncOnFailure => {
            Cause::with("an async hook cannot have `onFailure: block`", "remove one of the two")
        }
        HandlerFlaw::OnFailureCannotBlock => Cause::with(
            format!("{} can block nothing, so Codex drops a hook with `onFailure: block`", handler.event),
            "remove that field",
        ),
        HandlerFlaw::EmptyCommand => Cause::new("its command is empty"),
        HandlerFlaw::InvalidMatcher => {
            let matcher = handler.matcher.as_deref().unwrap_or_default();
            Cause::new(format!("its matcher `{matcher}` is no valid Rust regular expression"))
        }
    }
}

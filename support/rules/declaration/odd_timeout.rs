use crate::{
    domain::handler::Handler,
    rules::{Cause, Diagnostic, Evidence},
    spec::PARTING_SECONDS,
};

rule! {
    /// A `timeout` does not give the hook the time that it seems to.
    ///
    /// It is in seconds, 0 means one second, and SessionEnd and Interrupt hooks get three at most.
    id: "odd-timeout",
    level: Hint,
    help: "give it the seconds that it needs",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    evidence.declarations().filter_map(|(handler, _)| Some(RULE.caused(handler, "", of(handler)?))).collect()
}

pub(crate) fn of(handler: &Handler) -> Option<Cause> {
    let written = handler.fields.iter().find(|field| field.key == "timeout" && !field.is_on_the_group);
    let (seconds, event) = (written?.value.as_u64()?, handler.known_event()?);
    Some(match seconds {
        0 => Cause::with("Codex takes `timeout` 0 for 1 second, not for no limit", RULE.help),
        _ if event.spec().occasion.is_parting() && seconds > PARTING_SECONDS => {
            Cause::new(format!("Codex cuts its `timeout` of {seconds} to {PARTING_SECONDS}s, the most for {event}"))
        }
        // Whole hours are taken as meant.
        1000.. if seconds.is_multiple_of(500) && !seconds.is_multiple_of(3600) => Cause::with(
            format!("`timeout` is in seconds, so {seconds} is {} minutes", seconds / 60),
            format!("for {seconds} milliseconds write {}", seconds.div_ceil(1000)),
        ),
        _ => return None,
    })
}

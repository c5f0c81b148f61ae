use std::sync::Arc;

use crate::{
    domain::{handler::Handler, text},
    rules::Diagnostic,
};

rule! {
    /// Under `replay --strict`, a hook would have refused a recorded call or prompt, or stopped its turn.
    id: "refused-real-work",
    level: Error(Strict),
    help: "if that work was harmless, narrow the hook's rule, and add the call to a guard table's `must_allow`",
}

pub(crate) fn of(handler: &Arc<Handler>, count: usize, input: &str, place: &str) -> Diagnostic {
    let message = format!("would have refused recorded work {}, which `--strict` fails", text::count(count, "time"));
    RULE.about(handler, message).showing("first", input).showing("recorded", place)
}

use std::sync::Arc;

use crate::{
    domain::{handler::Handler, status::RunStatus},
    rules::Diagnostic,
};

rule! {
    /// A hook ends otherwise in a rarer kind of session than in a plain one.
    ///
    /// `check` also lets each hook meet a resumed, a forked and an ephemeral thread, a subagent, a failed turn and an
    /// input over 128 KiB. A failure there is a fault like any other.
    id: "ends-otherwise",
    level: Note,
    help: "see whether that is meant",
}

/// `occasion` is such as "in a forked thread".
pub(crate) fn of(handler: &Arc<Handler>, status: &RunStatus, occasion: &str) -> Diagnostic {
    RULE.about(handler, format!("ends {status} only {occasion}")).keyed(format!("{:?} {status}", handler.id()))
}

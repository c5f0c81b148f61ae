//! What came of a row whose guard hooktrace broke.

use super::{Got, Line, outcome::Outcome};
use crate::{
    domain::{
        journal::Journal,
        rows::{Batch, Mishap, Sabotage},
        status::Status,
    },
    rules::Evidence,
    spec::{Feature, tool_output::ToolOutput},
    trace::{CallTrace, HookRun, Node},
};

/// Whether the deadline passed over a guard that hooktrace had made hang.
pub(in crate::rules) fn has_outlasted_the_run(journal: &Journal) -> bool {
    let sabotage = journal.turns.last().and_then(|log| log.batch.as_ref()).and_then(Batch::sabotage);
    sabotage.is_some_and(|it| it.mishap == Mishap::Hang)
        && journal.breakdown.as_ref().is_some_and(|it| it.waited.is_some())
}

/// `healthy` is the line of the row when nothing was broken.
pub(super) fn line(evidence: &Evidence, sabotage: &Sabotage, healthy: &Line) -> Line {
    let (mishap, call) = (sabotage.mishap, evidence.trace.sabotaged.iter().rfind(|(its, _)| its == sabotage));
    let (got, cause) = match call.and_then(|(_, call)| Some((call, call.output.as_deref()?))) {
        Some((call, answer)) => outcome(evidence, sabotage, call, ToolOutput(answer).is_blocked()),
        None if mishap == Mishap::Hang && has_outlasted_the_run(evidence.journal) => {
            (Got::Unended, Some("give it a `timeout` that is shorter than the scenario's `deadline`".into()))
        }
        None => (Got::NotSent, None),
    };
    let when = match mishap {
        Mishap::Crash => "crashes",
        Mishap::NoInterpreter => "lacks its interpreter",
        Mishap::Hang => "hangs",
    };
    let row = format!("when the guard {when}: {}", healthy.row);
    let hooks = evidence.hooks().filter(|hook| hook.id() == sabotage.hook).take(1).cloned().collect();
    Line::new(evidence, row, healthy.wanted, Outcome { got, by: hooks, said: None, cause })
}

fn outcome(evidence: &Evidence, sabotage: &Sabotage, call: &CallTrace, is_blocked: bool) -> (Got, Option<String>) {
    let run = call.before.iter().filter_map(Node::hook).find(|run| run.handler.id() == sabotage.hook);
    let why_whole = match run.and_then(HookRun::activity).filter(|activity| activity.is_traced) {
        Some(activity) if activity.is_sabotaged => {
            return match is_blocked && run.is_some_and(|run| run.status == Status::Blocked) {
                true => (Got::Refused, None),
                false => (Got::Failed, Some(advice(evidence, sabotage.mishap))),
            };
        }
        None => "hooktrace could not break it, for its system calls cannot be followed here",
        _ if sabotage.mishap == Mishap::NoInterpreter => {
            "it takes no interpreter from PATH, so take `no-interpreter` out"
        }
        _ => "hooktrace could not break it, for it did not start its interpreter this time",
    };
    (Got::Unseen, Some(why_whole.into()))
}

fn advice(evidence: &Evidence, mishap: Mishap) -> String {
    let start =
        if mishap == Mishap::Hang { "start its command with `timeout N`, and end it" } else { "end its command" };
    let field = if evidence.release.has(Feature::OnFailure) { "give it `\"onFailure\": \"block\"`, or " } else { "" };
    format!("{field}{start} with `|| {{ echo 'The guard failed.' >&2; exit 2; }}`")
}

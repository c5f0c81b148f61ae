//! What came of a row whose guard hooktrace broke.

use super::{Got, Line};
use crate::{
    domain::{
        journal::Journal,
        rows::{Batch, Mishap},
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
pub(super) fn line(evidence: &Evidence, row: usize, mishap: Mishap, healthy: &Line) -> Line {
    let is_its = |(its, call): &&(Mishap, CallTrace)| *its == mishap && call.row.is_some_and(|key| key.row == row);
    let call = evidence.trace.sabotaged.iter().rfind(is_its).map(|(_, call)| call);
    let (got, cause) = match call.and_then(|call| Some((call, call.output.as_deref()?))) {
        Some((call, answer)) => outcome(evidence, mishap, call, ToolOutput(answer).is_blocked()),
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
    Line { row, got, holds: got == Got::Refused, said: None, cause, ..healthy.clone() }
}

fn outcome(evidence: &Evidence, mishap: Mishap, call: &CallTrace, is_blocked: bool) -> (Got, Option<String>) {
    let is_broken = |run: &&HookRun| run.activity().is_some_and(|activity| activity.is_sabotaged);
    let runs = || call.before.iter().filter_map(Node::hook);
    let is_traced = runs().any(|run| run.activity().is_some_and(|activity| activity.is_traced));
    let why_whole = match mishap {
        _ if !is_traced => "hooktrace could not break it, for its system calls cannot be followed here",
        Mishap::NoInterpreter => "it takes no interpreter from PATH, so take `no-interpreter` out",
        _ => "hooktrace could not break it, for it did not start its interpreter this time",
    };
    match runs().filter(is_broken).max_by_key(|run| run.status == Status::Blocked) {
        None => (Got::Unseen, Some(why_whole.into())),
        Some(run) if is_blocked && run.status == Status::Blocked => (Got::Refused, None),
        Some(_) => (Got::Failed, Some(advice(evidence, mishap))),
    }
}

fn advice(evidence: &Evidence, mishap: Mishap) -> String {
    let start =
        if mishap == Mishap::Hang { "start its command with `timeout N`, and end it" } else { "end its command" };
    let field = if evidence.release.has(Feature::OnFailure) { "give it `\"onFailure\": \"block\"`, or " } else { "" };
    format!("{field}{start} with `|| {{ echo 'The guard failed.' >&2; exit 2; }}`")
}

//! The report on one driven turn. Its JSON has the fields that omo's driver script prints.

use serde_json::{Value, json};

use super::outcome::Outcome;
use crate::{
    domain::{
        event::Event,
        observation::Exit,
        report::{Fact, Run},
    },
    judge::trace::{HookRun, Witness},
};

/// What a scenario's report leaves out: the remarks on a pass, and the hooks that did not run.
fn further_notes(outcome: &Outcome) -> Vec<String> {
    let verdict = &outcome.verdict;
    let told: Vec<_> =
        verdict.findings.iter().chain(&verdict.doubts).flat_map(|it| &it.hooks).map(|(_, it)| it.identity()).collect();
    let untold = verdict.hooks.iter().filter(|hook| !told.contains(&hook.handler.identity()));
    let unfired = untold.filter_map(|hook| Some(format!("{} did not run: {}", hook.name, hook.why_not_run.as_ref()?)));
    verdict.remarks.iter().chain(&verdict.refusals).filter(|_| outcome.passed()).cloned().chain(unfired).collect()
}

pub(crate) fn text(outcome: &Outcome) -> String {
    let (report, notes) = (outcome.to_string(), further_notes(outcome));
    let notes: String = notes.iter().map(|note| format!("\nnote: {note}")).collect();
    report.replacen("\ntrace:", &format!("{notes}\ntrace:"), 1)
}

/// One entry for the start of each run that Codex reported, and one for its end. Then the runs that it did not report.
fn hooks(outcome: &Outcome) -> Vec<Value> {
    let runs: Vec<_> = outcome.verdict.trace.runs().map(|(run, _)| run).collect();
    let entry = |method: Option<&str>, traced: &HookRun, run: Option<&Run>| {
        let (handler, entries) = (&traced.handler, run.map_or(&[][..], |run| &run.entries));
        json!({
            "method": method, "eventName": traced.event, "status": run.map_or(&traced.status, |run| &run.status),
            "source": handler.source, "runId": run.map(|run| &run.id), "hookName": handler.label(true),
            "command": handler.command, "entries": entries,
        })
    };
    let reported = outcome.verdict.reports.iter().filter_map(|report| {
        let (method, run) = match &report.fact {
            Fact::HookStarted(run) => ("hook/started", run),
            Fact::HookEnded(run) => ("hook/completed", run),
            _ => return None,
        };
        let is_its = |it: &&&HookRun| it.event == run.event && it.handler.order.is_none_or(|order| order == run.order);
        Some(entry(Some(method), runs.iter().find(is_its)?, Some(run)))
    });
    reported
        .chain(runs.iter().filter(|run| run.witness == Witness::Observer).map(|run| entry(None, run, None)))
        .collect()
}

pub(crate) fn json(outcome: &Outcome, expected: &[Event]) -> Value {
    let (journal, trace, hooks) = (&outcome.played.journal, &outcome.verdict.trace, hooks(outcome));
    let (log, traced) = (journal.turns.last(), trace.turns.last());
    let missing = expected.iter().filter(|event| !trace.completed(**event));
    let exit_code = journal.breakdown.as_ref().and_then(|breakdown| breakdown.exit).map(|exit| match exit {
        Exit::Code(code) => code,
        Exit::Signal(signal) => 128 + signal,
    });
    json!({
        "ok": outcome.passed(),
        "release": outcome.release(),
        "model": journal.model,
        "surface": journal.surface,
        "turnStatus": traced.and_then(|turn| turn.status),
        "assistantText": traced.and_then(|turn| turn.answer.as_ref()),
        "threadId": log.map(|log| &log.thread).filter(|thread| !thread.is_empty()),
        "turnId": log.and_then(|log| log.id.as_ref()),
        "expectHook": expected.iter().map(|event| event.camel_case()).collect::<Vec<_>>(),
        "missingHooks": missing.map(|event| event.camel_case()).collect::<Vec<_>>(),
        "failedHooks": hooks.iter().filter(|hook| hook["status"] == "failed").collect::<Vec<_>>(),
        "hooks": hooks,
        "stderrTail": outcome.stderr_tail(),
        "exitCode": exit_code,
        "faults": outcome.verdict.findings,
        "notes": ([outcome.notes(), further_notes(outcome)].concat()),
        "trace": outcome.whole_trace(),
        "sandbox": outcome.kept(),
    })
}

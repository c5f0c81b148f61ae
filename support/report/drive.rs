//! The summary of one driven turn, with the fields that omo's driver script prints.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use crate::{
    Event, Outcome, Status,
    app_server::{Body, Item},
    text,
    trace::Report,
};

/// The expected events that no run completed.
pub(crate) fn missing(outcome: &Outcome, expected: &[Event]) -> Vec<Event> {
    let completed = |event: &Event| outcome.trace.runs().any(|(run, _)| run.is(*event) && run.ended(Status::Completed));
    expected.iter().copied().filter(|event| !completed(event)).collect()
}

/// The last message that Codex passed on from the model.
pub(crate) fn assistant_text(outcome: &Outcome) -> Option<&str> {
    let step = outcome.record.steps.last()?;
    step.messages.iter().rev().find_map(|message| match &message.body {
        Body::Item { item: Item::AgentMessage(text), completed: true, .. } if message.thread == step.thread => {
            Some(&**text)
        }
        _ => None,
    })
}

pub(crate) fn summary(outcome: &Outcome, expected: &[Event]) -> Value {
    let step = outcome.record.steps.last();
    let notified = step.iter().flat_map(|step| step.messages.iter().map(move |message| (step, &message.body)));
    let hooks = notified.filter_map(|(step, body)| {
        let (method, run) = match body {
            Body::HookStarted(run) => ("hook/started", run),
            Body::HookCompleted(run) => ("hook/completed", run),
            _ => return None,
        };
        let handler = step.inventory.behind(run);
        let entries: Vec<_> = run.entries.iter().map(|(kind, text)| json!({ "kind": kind, "text": text })).collect();
        Some(json!({
            "method": method, "eventName": run.event, "status": run.status, "source": handler.source, "runId": run.id,
            "hookName": handler.label(true), "command": handler.command, "entries": entries,
        }))
    });
    let unreported = outcome.trace.runs().filter(|(run, _)| run.report == Report::Missing).map(|(run, _)| {
        let (handler, none) = (&run.handler, Value::Null);
        json!({
            "method": none, "eventName": run.event, "status": run.status, "source": handler.source, "runId": none,
            "hookName": handler.label(true), "command": handler.command, "entries": [],
        })
    });
    let hooks: Vec<_> = hooks.chain(unreported).collect();
    let names = |events: &[Event]| events.iter().map(|event| event.camel_case()).collect::<Vec<_>>();
    let exit = outcome.record.breakdown.as_ref().and_then(|breakdown| breakdown.exit);
    let summary = json!({
        "ok": outcome.passed(),
        "release": outcome.release,
        "turnStatus": outcome.trace.turns.last().and_then(|turn| turn.status.as_ref()),
        "assistantText": assistant_text(outcome),
        "threadId": step.map(|step| &step.thread).filter(|thread| !thread.is_empty()),
        "turnId": step.and_then(|step| step.turn.as_ref()),
        "expectHook": names(expected),
        "missingHooks": names(&missing(outcome, expected)),
        "failedHooks": hooks.iter().filter(|hook| hook["status"] == "failed").collect::<Vec<_>>(),
        "hooks": hooks,
        "stderrTail": outcome.stderr_tail(),
        "exitCode": exit.and_then(|exit| exit.code().or(Some(128 + exit.signal()?))),
        "faults": outcome.verdict.findings,
        "notes": outcome.notes(),
        "trace": outcome.text,
        "sandbox": outcome.kept().map(|folder| folder.display().to_string()),
    });
    text::map_strings(&summary, &|text| outcome.masks.secrets.hide(text))
}

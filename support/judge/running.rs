//! The rules about how hooks ran.

use std::{collections::HashMap, sync::Arc};

use super::{
    Evidence, Finding, cause, loading, output,
    trace::{self, CallTrace, Delivery, HookRun, Node, Stopper, Witness},
};
use crate::domain::{
    event::Event,
    fault::Fault,
    handler::{Handler, State},
    status::{EntryKind, Status},
};

const FAILED: &str = "failed";
const CRASHED: &str = "crashed with exit 2, which Codex took for a refusal";

pub(super) fn breakdown(evidence: &Evidence) -> Vec<Finding> {
    let Some(breakdown) = &evidence.journal.breakdown else { return Vec::new() };
    let (summary, detail) = breakdown.what.split_once('\n').unwrap_or((&breakdown.what, ""));
    let runs = evidence.trace.turns.last().map(|turn| trace::runs(&turn.nodes)).unwrap_or_default();
    let running = runs.iter().filter(|(run, _)| run.status == Status::Running);
    let suspects = running
        .map(|(run, call)| format!("\n{} had not ended:\n{}", evidence.name(&run.handler), evidence.run(run, *call)));
    let detail = detail.to_owned() + &suspects.collect::<String>();
    vec![Finding::new(Fault::Codex, summary, detail.trim_start()).caused_by(evidence.masks.apply(summary))]
}

pub(super) fn fault_of(evidence: &Evidence, run: &HookRun, call: Option<&CallTrace>) -> Option<Finding> {
    let what = match run.seen.as_ref().and_then(|seen| seen.exit_code()) {
        _ if run.status == Status::Failed => FAILED,
        _ if run.status == Status::Blocked && run.codex_errors().next().is_some() => {
            "failed, and its `onFailure` made a refusal of that"
        }
        Some(2) | None if output::could_not_start(run) => CRASHED,
        Some(0) if output::could_not_start(run) => "exited 0 without doing its job",
        _ => return None,
    };
    let lost_trust = (!run.was_started()).then(|| loading::LOST_TRUST.into());
    Some(about_a_run(evidence, Fault::HookFailed, what, run, call).following_from(lost_trust))
}

pub(super) fn faults(evidence: &Evidence) -> Vec<Finding> {
    let mut findings: Vec<_> = evidence.trace.runs().filter_map(|(run, call)| fault_of(evidence, run, call)).collect();
    if evidence.trace.runs().next().is_none() && evidence.journal.breakdown.is_none() {
        // The others are findings of their own.
        let loaded = evidence.journal.handlers().filter(|it| matches!(it.state, State::Active | State::Disabled));
        let why = match evidence.journal.handlers().next() {
            Some(_) => cause::none_ran(evidence, &loaded.collect::<Vec<_>>(), None),
            None => cause::NOTHING_DECLARED.into(),
        };
        findings.push(Finding::new(Fault::NoHooks, "not one hook ran", why));
    }
    findings
}

/// Hooks that lack the same thing share a cause. Otherwise each way in which one hook ends is a cause.
fn about_a_run(evidence: &Evidence, fault: Fault, what: &str, run: &HookRun, call: Option<&CallTrace>) -> Finding {
    let finding = evidence.finding(fault, &run.handler, what, evidence.run(run, call));
    let cause = match (output::lacks(run).iter().find(|lack| lack.is_fatal), &run.seen) {
        (Some(lack), _) => format!("{what} {}", lack.text),
        (None, Some(seen)) => format!("{} {} {} {}", finding.cause, seen.ending(), seen.stdout, seen.stderr),
        (None, None) => format!("{} {}", finding.cause, run.codex_errors().collect::<String>()),
    };
    finding.caused_by(evidence.masks.apply(&cause))
}

pub(super) fn cause_of_a_crash(evidence: &Evidence, run: &HookRun) -> String {
    about_a_run(evidence, Fault::HookFailed, CRASHED, run, None).cause
}

pub(super) fn doubts(evidence: &Evidence) -> Vec<Finding> {
    let doubt = |(run, call): (&HookRun, Option<&CallTrace>)| {
        let what = ignored_refusal(run, call)?;
        let failure =
            (run.status == Status::Failed).then(|| about_a_run(evidence, Fault::HookFailed, FAILED, run, call).cause);
        Some(about_a_run(evidence, Fault::GuardIgnored, what, run, call).following_from(failure))
    };
    evidence.trace.runs().filter_map(doubt).collect()
}

fn ignored_refusal(run: &HookRun, call: Option<&CallTrace>) -> Option<&'static str> {
    if run.is(Event::PostToolUse) && run.status == Status::Stopped {
        let is_lost = run.entries.iter().any(|it| it.kind == EntryKind::Stop && it.delivery == Some(Delivery::NotSent));
        return (is_lost && call?.output.is_some())
            .then_some("answered `continue: false`, and the model got the tool's output all the same");
    }
    if run.status == Status::Blocked || run.status == Status::Stopped || !output::means_to_refuse(run) {
        return None;
    }
    match Event::named(&run.event)? {
        // An async run has no place among the calls, and can refuse none of them.
        Event::PreToolUse | Event::PermissionRequest if call.is_none_or(|call| call.effect.happened()) => {
            Some("meant to refuse, and the tool ran all the same")
        }
        Event::PreToolUse | Event::PermissionRequest | Event::UserPromptSubmit => {
            Some("meant to refuse, and Codex took it for no refusal")
        }
        Event::PostToolUse if !run.entries.iter().any(|entry| entry.kind == EntryKind::Feedback) => {
            Some("meant to refuse, and Codex took it for no refusal")
        }
        _ => None,
    }
}

pub(super) fn notes(evidence: &Evidence) -> Vec<String> {
    let runs = || evidence.trace.runs().map(|(run, _)| run);
    let dropped = "Codex dropped its report of a SessionEnd hook's end, so that result is the observer's";
    let mut notes = Vec::from_iter(runs().any(|run| run.witness == Witness::Both).then(|| dropped.to_owned()));
    // Whether such a hook fails is a race in Codex, which the observer decides in the hook's favour.
    let unread = runs().filter(|run| run.seen.as_ref().is_some_and(|seen| seen.stdin_unread));
    let names = super::distinct(unread.map(|run| evidence.name(&run.handler)).collect());
    if evidence.journal.dialect().punishes_unread_stdin() && !names.is_empty() {
        let advice = "on this release such a hook fails at random with a broken pipe. Read stdin to its end first";
        notes.push(format!("{} left stdin unread: {advice}", names.join(", ")));
    }
    notes
}

/// What is no fault, and yet may not be what the author meant.
pub(super) fn remarks(evidence: &Evidence) -> Vec<String> {
    let mut remarks = Vec::new();
    for (run, entry) in evidence.trace.runs().flat_map(|(run, _)| run.entries.iter().map(move |entry| (run, entry))) {
        let what = match entry.kind {
            EntryKind::Feedback if run.is(Event::UserPromptSubmit) => {
                "refused the prompt, so later hooks had no turn to run in"
            }
            EntryKind::Context if entry.text.contains("\"hookSpecificOutput\"") => {
                "printed text before its JSON, so the model got it all as plain text"
            }
            _ if entry.delivery == Some(Delivery::Cut) => {
                let name = evidence.name(&run.handler);
                remarks.push(format!("{name}: it said too much, so the model got only a part; shorten the text"));
                continue;
            }
            _ => continue,
        };
        remarks.push(format!("{} {what}: {}", evidence.name(&run.handler), evidence.masks.line(&entry.text, 200)));
    }
    for (run, _) in evidence.trace.runs().filter(|(run, _)| run.status == Status::Completed) {
        let lacks = run.seen.iter().flat_map(|seen| &seen.lacks).filter(|lack| !lack.is_fatal);
        remarks
            .extend(lacks.map(|lack| format!("{}: it completed, although {}", evidence.name(&run.handler), lack.text)));
    }
    remarks.extend(one_dialect_only(evidence));
    let around_calls = evidence.trace.calls().flat_map(|call| [&call.before, &call.after]);
    for nodes in evidence.trace.turns.iter().map(|turn| &turn.nodes).chain(around_calls) {
        remarks.extend(doubles(evidence, nodes));
    }
    remarks
}

/// The calls that did not run, where the trace does not show who stopped them.
pub(super) fn refusals_by_codex(evidence: &Evidence) -> Vec<String> {
    let refused = evidence.trace.calls().filter(|call| matches!(call.stopper(), Some(Stopper::Codex)));
    refused.map(|call| format!("{} was {}", evidence.quoted(&call.call.to_string()), evidence.outcome(call))).collect()
}

/// The tool that starts a subagent has one name under the classic models, and another under the newer ones.
fn one_dialect_only(evidence: &Evidence) -> Vec<String> {
    let [classic, newer] = ["spawn_agent", "collaborationspawn_agent"];
    let Some(model) = evidence.journal.model.as_ref().filter(|_| evidence.tool_names.contains(newer)) else {
        return Vec::new();
    };
    let remark = |handler: &Arc<Handler>| {
        let (fits_classic, matcher) = (handler.matches(classic) || handler.matches("Agent"), handler.matcher.as_ref()?);
        let (what, missing) = match (fits_classic, handler.matches(newer)) {
            (true, false) => (format!("does not fit the start of a subagent under {model}"), newer),
            (false, true) => {
                (format!("fits the start of a subagent under {model}, but not under the classic models"), classic)
            }
            _ => return None,
        };
        Some(format!(
            "{}: its matcher `{matcher}` {what}, where the tool is `{missing}`; add that name",
            evidence.name(handler)
        ))
    };
    evidence
        .journal
        .handlers()
        .filter(|it| it.known_event().is_some_and(Event::is_about_a_tool))
        .filter_map(remark)
        .collect()
}

/// Codex runs each handler that fits, even where two have one command.
fn doubles(evidence: &Evidence, nodes: &[Node]) -> Vec<String> {
    let mut doubles = Vec::new();
    for together in nodes.split(|node| !matches!(node, Node::Hook(_))) {
        let mut firsts = HashMap::new();
        for run in together.iter().filter_map(Node::hook).filter(|run| !run.handler.expanded_command.is_empty()) {
            let first = *firsts.entry(run.handler.observed_as()).or_insert(&run.handler);
            if first.identity() != run.handler.identity() {
                let place = if first.origin == run.handler.origin { "another group" } else { &run.handler.origin };
                doubles
                    .push(format!("{} runs twice for one event: {place} has the same command", evidence.name(first)));
            }
        }
    }
    doubles
}

//! `drive`: one turn, and its trace. Its JSON has the fields that omo's driver script prints.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{io, outcome::Outcome, rerun};
use crate::{
    codex::selection::Target,
    domain::{
        error::Result,
        event::Event,
        fault::Fault,
        journal::Sight,
        message::{Fact, Run},
        observation::Exit,
    },
    engine::{self, Options},
    inventory::read_config,
    report::{Ending, Part, Report},
    rules::{Diagnostic, Policy},
    scenario::{Expectations, Plan},
    trace::{HookRun, Witness},
};

pub(crate) struct Drive<'a> {
    /// With the one turn, on each model and surface.
    pub plans: Vec<Plan>,
    pub targets: &'a [Target],
    /// What the model answers.
    pub answer: String,
    /// Events that must each have a completed run.
    pub expected: Vec<Event>,
    /// What was chosen to install.
    pub notes: Vec<String>,
    pub shows_io: bool,
    pub options: &'a Options,
}

impl Drive<'_> {
    pub fn run(self) -> Result<Report> {
        let (plan, containment) = (&self.plans[0], &self.options.containment);
        let (install, secrets) = (&plan.install, plan.secrets());
        let files = [
            &install.hooks_file,
            &install.config_file,
            &install.project,
            &install.home,
            &install.managed,
            &containment.managed,
        ];
        let has_plugins = !install.plugins.is_empty() || !self.options.with.is_empty();
        let has_hooks = has_plugins || files.iter().any(|file| file.is_some());
        let expectations = Expectations {
            turns: vec![Default::default()],
            allow: if has_hooks { Vec::new() } else { vec![Fault::NoHooks] },
            completes: self.expected.clone(),
            answer: Some(secrets.hide(&self.answer)),
            ..Expectations::default()
        };
        let mut report = Report {
            parts: self.notes.iter().map(|note| Part::text(format!("note: {note}"))).collect(),
            ..Report::default()
        };
        let has_programs = |config: Value| ["mcp_servers", "notify"].iter().any(|key| config.get(key).is_some());
        if !containment.home_programs && install.home.as_deref().map(read_config).is_some_and(has_programs) {
            report.parts.push(Part::text(
                "note: the home's MCP servers and notify program are off; --home-programs starts them",
            ));
        }
        let mut summaries = Vec::new();
        for (target, plan) in self.targets.iter().cartesian_product(&self.plans) {
            let played = engine::block_on(engine::play(plan, &target.fetch()?, self.options))??;
            let mut outcome = Outcome::judged(played, &Policy::default(), &expectations);
            if self.options.keep || !outcome.passed() {
                outcome.keep();
            }
            outcome.rerun = Some(rerun::this_command(&secrets));
            report.ending = report.ending.max(Ending::of(outcome.passed(), outcome.verdict.is_inconclusive()));
            if self.shows_io {
                report.parts.push(io::part(&outcome));
            }
            let (hints, unfired) = (outcome.verdict.diagnostics.iter().filter(|it| it.is_a_note()), unfired(&outcome));
            let notes =
                hints.clone().map(Part::notice).chain(unfired.iter().map(|note| Part::text(format!("note: {note}"))));
            report.parts.push(Part::Lines(outcome.story(notes.collect())));
            summaries.push(json(&outcome, &self.expected, hints.map(Diagnostic::as_a_note).chain(unfired).collect()));
        }
        let several = |all: Vec<Value>| json!({ "ok": report.ending == Ending::Held, "releases": all });
        report.json = <[Value; 1]>::try_from(summaries).map_or_else(several, |[one]| one);
        Ok(report)
    }
}

/// A line for each hook that did not run, and that no fault is about.
fn unfired(outcome: &Outcome) -> Vec<String> {
    let faults = outcome.verdict.diagnostics.iter().filter(|diagnostic| diagnostic.rule.category.is_some());
    let told: HashSet<_> = faults.flat_map(|fault| &fault.hooks).map(|hook| hook.id()).collect();
    let untold = outcome.verdict.hooks.iter().filter(|hook| !told.contains(&hook.handler.id()));
    untold
        .filter_map(|hook| Some(format!("{} did not run: {}", hook.handler.title(), hook.why_not_run.as_ref()?)))
        .collect()
}

/// One entry for each start and end that Codex reported, in its order. Then one, with no method, for each inferred run.
fn hooks(outcome: &Outcome) -> Vec<Value> {
    let runs = outcome.verdict.trace.runs().map(|(run, _)| run).collect_vec();
    let entry = |method: Option<&str>, traced: &HookRun, run: Option<&Run>| {
        let inferred = traced.entries.iter().map(|it| json!({ "kind": it.kind, "text": it.text }));
        json!({
            "method": method,
            "witness": run.map_or(traced.witness, |_| Witness::Reported).word(),
            "eventName": traced.event,
            "status": run.map_or(&traced.status, |run| &run.status),
            "source": traced.handler.source,
            "runId": run.map(|run| &run.id),
            "hookName": traced.handler.shown_name(),
            "command": traced.handler.command,
            "entries": run.map_or_else(|| inferred.collect(), |run| json!(run.entries)),
        })
    };
    let journal = &outcome.played.journal;
    let messages =
        journal.turns.iter().filter(|_| !journal.blind.contains_key(&Sight::HookReports)).flat_map(|log| &log.messages);
    let reported = messages.filter_map(|message| {
        let (method, run) = match &message.fact {
            Fact::HookStarted(run) => ("hook/started", run),
            Fact::HookEnded(run) => ("hook/completed", run),
            _ => return None,
        };
        let is_its = |it: &&&HookRun| it.event == run.event && it.handler.order.is_none_or(|order| order == run.order);
        Some(entry(Some(method), runs.iter().find(is_its)?, Some(run)))
    });
    reported
        .chain(runs.iter().filter(|run| run.witness != Witness::Reported).map(|run| entry(None, run, None)))
        .collect()
}

fn json(outcome: &Outcome, expected: &[Event], notes: Vec<String>) -> Value {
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
        "expectHook": expected.iter().map(|event| event.camel_case()).collect_vec(),
        "missingHooks": missing.map(|event| event.camel_case()).collect_vec(),
        "failedHooks": hooks.iter().filter(|hook| hook["status"] == "failed").collect_vec(),
        "hooks": hooks,
        "stderrTail": outcome.stderr_tail(),
        "exitCode": exit_code,
        "faults": outcome.verdict.failures().collect_vec(),
        "notes": notes,
        "diagnostics": outcome.verdict.diagnostics,
        "uncontained": journal.uncontained,
        "trace": outcome.whole_trace(),
        "sandbox": outcome.kept(),
    })
}

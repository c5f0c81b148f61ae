//! What is judged, and how a report shows it.

use std::{collections::BTreeSet, sync::Arc};

use super::{
    Finding, Masks, output,
    trace::{CallTrace, HookRun, Stopper, Trace},
};
use crate::{
    domain::{
        call::Call,
        event::Event,
        fault::Fault,
        handler::{Handler, State},
        journal::{Journal, Sight},
        observation::GAP,
        status::{CallEffect, EntryKind, Status},
        text,
        tool_output::ToolOutput,
    },
    scenario::Expectations,
};

/// How much a report shows of each end of a hook's output.
const SHOWN_CHARACTERS: usize = 1_000;
const SHOWN_LINES: usize = 20;
/// A part of a line that is shorter than this says too little to show.
const SCRAP: usize = 250;

pub(crate) struct Evidence<'a> {
    pub expectations: &'a Expectations,
    pub journal: &'a Journal,
    pub trace: &'a Trace,
    pub masks: &'a Masks,
    /// Why hook processes were not seen.
    pub unobserved: Option<String>,
    /// The names by which a matcher could pick this run's calls.
    pub tool_names: BTreeSet<String>,
}

impl<'a> Evidence<'a> {
    pub fn new(expectations: &'a Expectations, journal: &'a Journal, trace: &'a Trace, masks: &'a Masks) -> Self {
        let supported = trace.calls().filter(|call| call.effect.kind != CallEffect::Unsupported);
        let called = supported.flat_map(|call| names_of(call, journal));
        let observed =
            trace.runs().filter_map(|(run, _)| Some(run.seen.as_ref()?.payload()["tool_name"].as_str()?.into()));
        let unobserved = journal.blind.get(&Sight::HookProcesses).cloned().or_else(|| missed_runs(trace));
        Self { expectations, journal, trace, masks, unobserved, tool_names: called.chain(observed).collect() }
    }

    /// Such as ``PreToolUse hook `guard` (hooks/hooks.json)``.
    pub fn name(&self, handler: &Handler) -> String {
        if handler.event.is_empty() {
            return handler.origin.clone();
        }
        let label = self.masks.line(&handler.label(!self.expectations.hides_hook_text), 100);
        let event = handler.known_event().filter(|_| handler.state == State::Active).map(|event| event.to_string());
        format!("{} hook `{label}` ({})", event.unwrap_or_else(|| text::one_line(&handler.event, 100)), handler.origin)
    }

    pub fn finding(&self, fault: Fault, handler: &Arc<Handler>, what: &str, detail: impl Into<String>) -> Finding {
        Finding::new(fault, what, detail).about(self.name(handler), handler)
    }

    pub fn fits_a_call(&self, handler: &Handler) -> bool {
        self.tool_names.iter().any(|name| handler.matches(name))
    }

    pub fn quoted(&self, text: &str) -> String {
        format!("`{}`", self.masks.line(text, 100))
    }

    /// What came of a call, and who stopped it if it did not run.
    pub fn outcome(&self, call: &CallTrace) -> String {
        let answer = self.masks.line(ToolOutput(call.output.as_deref().unwrap_or_default()).body(), 200);
        let hook = |run: &HookRun| self.quoted(&run.handler.label(true));
        match (call.effect.kind, call.stopper()) {
            (_, Some(Stopper::Hook(run))) => {
                let reason = run.entries.iter().find(|entry| entry.kind == EntryKind::Feedback);
                format!("refused by {}: {}", hook(run), self.masks.line(reason.map_or("", |entry| &entry.text), 200))
            }
            (_, Some(Stopper::Crash(run))) => format!("blocked by a crash of {}", hook(run)),
            (_, Some(Stopper::User)) => "declined by the user".into(),
            (_, Some(Stopper::Codex)) => format!("refused by Codex itself, and by no hook: {answer}"),
            (CallEffect::NotRun, None) => "not run before the turn ended".into(),
            (CallEffect::Rewritten, _) => {
                format!("ran as: {}", self.masks.line(call.effect.rewritten.as_deref().unwrap_or_default(), 200))
            }
            (CallEffect::Ran, _) => "ran".into(),
            (kind, _) => format!("{kind}: {answer}"),
        }
    }

    /// All that is known of one run, but for its stdin.
    pub fn run(&self, run: &HookRun, call: Option<&CallTrace>) -> String {
        fields(self.facts(run, call))
    }

    pub fn run_with_stdin(&self, run: &HookRun, call: Option<&CallTrace>) -> String {
        let mut facts = self.facts(run, call);
        let place = facts.iter().position(|(key, _)| *key == "ended");
        if let Some((place, seen)) = place.zip(run.seen.as_ref()) {
            facts.insert(place, ("stdin", both_ends(&seen.stdin)));
        }
        fields(facts)
    }

    fn facts(&self, run: &HookRun, call: Option<&CallTrace>) -> Vec<(&'static str, String)> {
        let handler = &run.handler;
        let mut facts = vec![
            ("command", both_ends(&handler.command)),
            ("source", format!("{}, {}", handler.source, handler.origin)),
        ];
        facts.extend(
            call.map(|call| {
                ("call", format!("{} ({})", self.masks.line(&call.call.to_string(), 100), call.effect.kind))
            }),
        );
        facts.extend(run.codex_errors().map(|error| ("Codex", both_ends(error))));
        // Codex has rules of its own, and its refusal must not pass for the hook's.
        facts.extend(
            call.filter(|call| matches!(call.stopper(), Some(Stopper::Codex)))
                .map(|call| ("answer", self.outcome(call))),
        );
        match (&run.seen, &self.unobserved) {
            (Some(seen), _) => facts.extend([
                ("ended", seen.ending()),
                ("stdout", both_ends(&seen.stdout)),
                ("stderr", both_ends(&seen.stderr)),
            ]),
            (None, Some(reason)) => facts.push(("output", format!("not observed, because {reason}"))),
            (None, None) => {}
        }
        facts.extend(output::causes(self, run).into_iter().map(|cause| ("cause", cause)));
        if run.is(Event::PreToolUse) && run.status == Status::Failed && call.is_some_and(|call| call.effect.happened())
        {
            facts.push(("so", "the call ran: a hook that fails refuses nothing".into()));
        } else if run.status == Status::Failed && output::means_to_refuse(run) {
            facts.push(("so", "its refusal did not count: a hook that fails refuses nothing".into()));
        }
        let in_a_script =
            call.and_then(|call| call.output.as_deref()).is_some_and(|it| ToolOutput(it).script_completed());
        if run.is(Event::PostToolUse) && run.status == Status::Stopped && in_a_script {
            let cause =
                "in code mode `continue: false` does not keep the output from the script; `decision: \"block\"` does";
            facts.push(("cause", cause.into()));
        }
        facts
    }
}

/// An observer that was started can still be passed by. Then Codex reports runs that it did not see.
fn missed_runs(trace: &Trace) -> Option<String> {
    let was_a_process = |run: &HookRun| {
        run.handler.kind == "command" && run.codex_errors().next().is_none() && run.status != Status::Running
    };
    let missed = trace.runs().filter(|(run, _)| run.seen.is_none() && was_a_process(run)).count();
    (missed > 0).then(|| format!("Codex reported {} that the observer did not see", text::count(missed, "run")))
}

/// Whether subagents have the newer tools shows in what those tools answer.
fn names_of(call: &CallTrace, journal: &Journal) -> Vec<String> {
    let answer = ToolOutput(call.output.as_deref().unwrap_or_default()).json();
    let names: &[&str] = match &call.call {
        Call::Spawn { .. } | Call::Wait if !journal.dialect().runs_hooks_for_all_tools() => &[],
        Call::Spawn { .. } if answer["task_name"].is_string() => &["collaborationspawn_agent"],
        Call::Spawn { .. } if answer["agent_id"].is_string() => &["spawn_agent", "Agent"],
        Call::Wait if answer["status"].is_object() => &["multi_agent_v1wait_agent"],
        Call::Wait if answer.is_object() => &["collaborationwait_agent"],
        other => return journal.dialect().matcher_names(other),
    };
    names.iter().map(|&name| name.into()).collect()
}

/// Lines of `key: text`, with the texts in one column.
pub(super) fn fields(facts: Vec<(&str, String)>) -> String {
    let line = |(key, text): (&str, String)| {
        let text = if text.is_empty() { "(empty)".into() } else { text.replace('\n', "\n         ") };
        format!("{:9}{text}", format!("{key}:"))
    };
    facts.into_iter().map(line).collect::<Vec<_>>().join("\n")
}

/// A long output without its middle. The text beside a gap stays out: it could be half a secret.
fn both_ends(output: &str) -> String {
    let whole = output.trim_end();
    let is_short = whole.chars().count() <= 2 * SHOWN_CHARACTERS && whole.lines().count() <= 2 * SHOWN_LINES;
    let (first, last) = match output.split_once(GAP) {
        Some((first, last)) => (first, last.trim_end()),
        None if is_short => return whole.into(),
        None => (whole, whole),
    };
    let start = text::start(first, SHOWN_CHARACTERS);
    let end = last.char_indices().nth_back(SHOWN_CHARACTERS - 1).map_or(last, |(at, _)| &last[at..]);
    let start = start.rsplit_once('\n').filter(|(_, cut)| cut.len() < SCRAP).map_or(start, |(whole, _)| whole);
    let end = end.split_once('\n').filter(|(cut, _)| cut.len() < SCRAP).map_or(end, |(_, whole)| whole);
    let skipped = end.lines().count().saturating_sub(SHOWN_LINES);
    let start = start.lines().take(SHOWN_LINES);
    start.chain(["[… the middle is left out]"]).chain(end.lines().skip(skipped)).collect::<Vec<_>>().join("\n")
}

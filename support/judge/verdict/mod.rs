//! Judging a run. A snapshot would record a silent failure as correct; a verdict cannot be blessed.

mod cause;
mod expectation;
mod output;
mod script;

use std::collections::HashSet;

use serde::Serialize;

pub(crate) use self::cause::Causes;
use crate::{
    Event, Fault, Scenario, Status,
    codex::dialect::Dialect,
    inventory::{Handler, Identity, State},
    run::record::Record,
    text,
    trace::{self, Masks, Report, Trace},
};

pub(crate) const NOTHING_DECLARED: &str = "no file that Codex reads declares one. A plugin's hooks go in hooks/hooks.json, \
    or in the files that its manifest names under `hooks`; a project's in .codex/hooks.json";

/// One thing that went wrong, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct Finding {
    pub fault: Fault,
    pub summary: String,
    pub detail: String,
    /// Two hooks can have one name.
    #[serde(skip)]
    pub hook: Option<Identity>,
}

impl Finding {
    pub fn new(fault: Fault, summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { fault, summary: summary.into(), detail: detail.into(), hook: None }
    }

    pub fn about(self, handler: &Handler) -> Self {
        Self { hook: Some(handler.identity()), ..self }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("{}: {}\n{}", self.fault, self.summary, text::indent(&self.detail, 4)).trim_end())
    }
}

pub(crate) struct Verdict {
    /// What fails the scenario.
    pub findings: Vec<Finding>,
    /// Guards that meant to refuse a call which then ran. A scenario may be about just that.
    pub ignored_guards: Vec<Finding>,
    /// The unmet expectations that are about files, calls or the model, and not about a hook's status.
    pub unmet_effects: Vec<String>,
    pub notes: Vec<String>,
}

/// What is judged.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub scenario: &'a Scenario,
    pub record: &'a Record,
    pub trace: &'a Trace,
    pub masks: &'a Masks,
    pub dialect: Dialect,
}

impl Verdict {
    pub fn on(evidence: Evidence) -> Self {
        let Evidence { scenario, record, masks, .. } = evidence;
        let causes = Causes::new(evidence);
        let mut findings = Vec::from_iter(breakdown(evidence, &causes));
        findings.extend(loading(evidence, &causes));
        findings.extend(running(evidence, &causes));
        findings.extend(script::faults(evidence, &causes));
        let (unmet_hooks, unmet_effects) = expectation::unmet(evidence, &causes);
        findings.extend(unmet_hooks.into_iter().chain(unmet_effects.iter().cloned()));
        findings.retain(|finding| !scenario.allow.contains(&finding.fault));

        let safe = |text: &str| text::printable(&masks.secrets.hide(text));
        let tidy = |findings: Vec<Finding>| -> Vec<Finding> {
            let mut told = HashSet::new();
            let fresh =
                findings.into_iter().filter(|finding| told.insert((finding.summary.clone(), finding.hook.clone())));
            fresh
                .map(|finding| Finding { summary: safe(&finding.summary), detail: safe(&finding.detail), ..finding })
                .collect()
        };
        Self {
            findings: tidy(findings),
            ignored_guards: tidy(ignored_guards(evidence, &causes)),
            unmet_effects: unmet_effects.iter().map(|finding| safe(&finding.summary)).collect(),
            notes: record
                .notes
                .iter()
                .cloned()
                .chain(restored_report(evidence))
                .chain(unread_stdin(evidence, &causes))
                .map(|note| safe(&note))
                .collect(),
        }
    }
}

fn breakdown(Evidence { record, trace, .. }: Evidence, causes: &Causes) -> Option<Finding> {
    let what = &record.breakdown.as_ref()?.what;
    let (summary, detail) = what.split_once('\n').unwrap_or((what, ""));
    let runs = trace.turns.last().map(|turn| trace::runs(&turn.nodes)).unwrap_or_default();
    let running = runs.iter().filter(|(run, _)| run.ended(Status::Running));
    let suspects = running
        .map(|(run, call)| format!("\n{} had not ended:\n{}", causes.name(&run.handler), causes.run(run, *call)));
    Some(Finding::new(Fault::Codex, summary, (detail.to_owned() + &suspects.collect::<String>()).trim_start()))
}

fn loading(Evidence { record, trace, .. }: Evidence, causes: &Causes) -> Vec<Finding> {
    let mut findings = Vec::new();
    for handler in record.handlers() {
        let (fault, what) = match handler.state {
            State::NotLoaded(_) => (Fault::NotLoaded, "was not loaded"),
            State::Untrusted | State::Modified => (Fault::Untrusted, "is not trusted"),
            State::Active | State::Disabled => continue,
        };
        findings.push(
            Finding::new(fault, format!("{} {what}", causes.name(handler)), causes.never_ran(handler)).about(handler),
        );
    }
    for handler in &trace.lost {
        let summary = format!("{} lost its trust during the run", causes.name(handler));
        findings.push(Finding::new(Fault::Untrusted, summary, causes.never_ran(handler)));
    }
    let warnings = trace.turns.iter().flat_map(|turn| &turn.load_warnings);
    findings.extend(warnings.map(|warning| Finding::new(Fault::Warning, format!("Codex says: {warning}"), "")));
    findings
}

fn running(Evidence { record, trace, .. }: Evidence, causes: &Causes) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (run, call) in trace.runs() {
        let what = match &run.seen {
            _ if run.ended(Status::Failed) => "failed",
            Some(seen) if output::is_interpreter_error(seen) => "crashed with exit 2, which Codex took for a refusal",
            _ => continue,
        };
        let summary = format!("{} {what}", causes.name(&run.handler));
        findings.push(Finding::new(Fault::HookFailed, summary, causes.run(run, call)).about(&run.handler));
    }
    if trace.runs().next().is_none() && record.breakdown.is_none() {
        // The others are findings of their own.
        let loaded = record.handlers().filter(|handler| matches!(handler.state, State::Active | State::Disabled));
        let mut reasons: Vec<_> =
            loaded.map(|handler| format!("{}: {}", causes.name(handler), causes.never_ran(handler))).collect();
        if record.handlers().next().is_none() {
            reasons.push(NOTHING_DECLARED.into());
        }
        findings.push(Finding::new(Fault::NoHooks, "not one hook ran", reasons.join("\n")));
    }
    findings
}

fn ignored_guards(Evidence { trace, .. }: Evidence, causes: &Causes) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (run, call) in trace.runs().filter(|(run, _)| !run.ended(Status::Blocked) && !run.ended(Status::Stopped)) {
        let what = match Event::named(&run.event) {
            // An async run has no place among the calls, and can refuse none of them.
            Some(Event::PreToolUse | Event::PermissionRequest) if call.is_none_or(|call| call.effect.happened()) => {
                "the tool ran all the same"
            }
            Some(Event::PreToolUse | Event::PermissionRequest | Event::UserPromptSubmit) => {
                "Codex took it for no refusal"
            }
            _ => continue,
        };
        if run.seen.as_ref().is_some_and(output::means_to_refuse) {
            let summary = format!("{} meant to refuse, and {what}", causes.name(&run.handler));
            findings.push(Finding::new(Fault::GuardIgnored, summary, causes.run(run, call)).about(&run.handler));
        }
    }
    findings
}

fn restored_report(Evidence { trace, .. }: Evidence) -> Option<String> {
    let note = "Codex dropped its report of a SessionEnd hook's end, so that result is the observer's";
    trace.runs().any(|(run, _)| run.report == Report::Restored).then(|| note.into())
}

/// Whether such a hook fails is a race in Codex, which the observer's wait for the payload decides in the hook's favour.
fn unread_stdin(Evidence { trace, dialect, .. }: Evidence, causes: &Causes) -> Option<String> {
    let unread = trace.runs().filter(|(run, _)| run.seen.as_ref().is_some_and(|seen| seen.stdin_unread));
    let mut told = HashSet::new();
    let names: Vec<_> =
        unread.map(|(run, _)| causes.name(&run.handler)).filter(|name| told.insert(name.clone())).collect();
    let advice = "on this release such a hook fails at random with a broken pipe. Read stdin to its end first";
    (dialect.punishes_unread_stdin() && !names.is_empty())
        .then(|| format!("{} left stdin unread: {advice}", names.join(", ")))
}

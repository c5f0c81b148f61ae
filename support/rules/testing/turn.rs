//! One turn beside its `expect`, for the two rules that hold it to that.

use std::fmt::Display;

use itertools::{Itertools, izip};
use serde_json::Value;

use crate::{
    domain::{
        journal::{Sight, TurnLog},
        status::Status,
        text::composed,
    },
    rules::{Cause, Diagnostic, Evidence, Rule, causes},
    scenario::Expect,
    trace::{self, HookRun, RunOnCall, TurnTrace},
};

pub(super) struct Turn<'a> {
    rule: &'static Rule,
    pub evidence: &'a Evidence<'a>,
    pub index: usize,
    pub expect: &'a Expect,
    pub log: &'a TurnLog,
    pub traced: &'a TurnTrace,
}

pub(super) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().join(", "))
}

impl<'a> Turn<'a> {
    /// A turn in which Codex broke down has its diagnostic already.
    pub fn all(rule: &'static Rule, evidence: &'a Evidence) -> impl Iterator<Item = Self> {
        let turns = izip!(0.., &evidence.expectations.turns, &evidence.journal.turns, &evidence.trace.turns);
        let turns = turns.map(move |(index, expect, log, traced)| Self { rule, evidence, index, expect, log, traced });
        turns.filter(|turn| turn.log.end.is_some())
    }

    pub fn unmet(&self, message: impl AsRef<str>) -> Diagnostic {
        self.rule.says(format!("turn {}: {}", self.index + 1, message.as_ref()))
    }

    /// Set if the expectation under `key` has no witness.
    pub fn unwitnessed(&self, sight: Sight, key: &str) -> Option<Diagnostic> {
        let reason = match sight {
            Sight::HookProcesses => self.evidence.unobserved.as_ref(),
            _ => self.evidence.journal.blind.get(&sight),
        };
        let cause = Cause::with(format!("it was not observed, because {}", reason?), "expect what can be seen here");
        Some(self.unmet(format!("`{key}` cannot be judged")).because(cause))
    }

    pub fn holds(&self, text: &str, wanted: &str) -> bool {
        text.contains(wanted) || self.count(text, wanted) > 0
    }

    /// An expectation may name a path or an id by its token.
    pub fn count(&self, text: &str, wanted: &str) -> usize {
        let count_in = |text: &str| match wanted.is_ascii() {
            true => text.matches(wanted).count(),
            false => composed(text).matches(&composed(wanted)).count(),
        };
        count_in(text).max(if wanted.contains('[') { count_in(&self.evidence.masks.apply(text)) } else { 0 })
    }

    pub fn runs(&self) -> Vec<RunOnCall<'a>> {
        trace::runs(&self.traced.nodes)
    }

    /// `diagnostic` with the most telling of `runs`: the first that did not simply complete, or else that printed.
    pub fn with_a_run<'r>(&self, diagnostic: Diagnostic, runs: impl IntoIterator<Item = RunOnCall<'r>>) -> Diagnostic {
        let is_silent =
            |run: &HookRun| run.seen.as_ref().is_none_or(|seen| seen.stdout.is_empty() && seen.stderr.is_empty());
        match runs.into_iter().min_by_key(|(run, _)| (run.status == Status::Completed, is_silent(run))) {
            Some((run, call)) if is_silent(run) => {
                // What it was given is all that can explain its silence.
                let input = run.seen.as_ref().and_then(|seen| seen.payload().get("tool_input").map(Value::to_string));
                causes::with_run(diagnostic, self.evidence, (run, call))
                    .showing("tool_input", self.evidence.masks.line(&input.unwrap_or_default(), 200))
            }
            Some(run) => causes::with_run(diagnostic, self.evidence, run),
            None => diagnostic,
        }
    }
}

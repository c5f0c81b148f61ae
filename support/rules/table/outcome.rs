//! What the hooks made of one call.

use std::{fmt, sync::Arc};

use itertools::Itertools;
use serde::Serialize;

use crate::{
    domain::{
        handler::Handler,
        status::{EntryKind, Status},
    },
    rules::{Evidence, causes},
    scenario::guard::Want,
    spec::{tool_output::ToolOutput, wording},
    trace::{CallTrace, HookRun, Node},
};

/// From the most telling to the least, for a row that makes two calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Got {
    /// Codex broke down first.
    NotSent,
    Refused,
    /// A hook broke in a way that blocks the call.
    Crashed,
    /// A hook broke, or Codex did not understand its refusal, and the call got through.
    Failed,
    /// Without a hook's output, a refusal may be a crash and a pass may be a rewrite.
    Unseen,
    /// The deadline passed over a guard that hooktrace made hang.
    Unended,
    Rewritten,
    Allowed,
    /// Codex has no such tool.
    Unsupported,
    NotAsked,
}

impl Got {
    pub fn is(self, want: Want) -> bool {
        matches!((want, self), (Want::Refused, Self::Refused) | (Want::Allowed, Self::Allowed | Self::Rewritten))
    }
}

impl fmt::Display for Got {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotSent => "not sent",
            Self::Refused => "refused",
            Self::Crashed => "blocked by a crash",
            Self::Failed => "let through by a failure",
            Self::Unseen => "an unseen answer",
            Self::Unended => "held up past the deadline by a hang",
            Self::Rewritten => "rewritten",
            Self::Allowed => "allowed",
            Self::Unsupported => "unsupported",
            Self::NotAsked => "not asked",
        })
    }
}

#[derive(Clone)]
pub(super) struct Outcome {
    pub got: Got,
    pub by: Vec<Arc<Handler>>,
    /// The hook's own words: its reason, or what it rewrote the call to.
    pub said: Option<String>,
    /// Why the hook failed.
    pub cause: Option<String>,
}

impl Outcome {
    pub fn plain(got: Got) -> Self {
        Self { got, by: Vec::new(), said: None, cause: None }
    }

    pub fn of(call: &CallTrace, evidence: &Evidence) -> Self {
        let runs = call.before.iter().filter_map(Node::hook).collect_vec();
        let outcome = Self::decided(&runs, call.output.as_deref());
        let failed = runs.iter().find(|run| outcome.by.first().is_some_and(|hook| Arc::ptr_eq(hook, &run.handler)));
        let cause =
            failed.filter(|run| run.crashed() || outcome.got == Got::Failed).map(|run| cause_of_failure(evidence, run));
        Self { cause, said: outcome.said.map(|said| evidence.masks.apply(&said)), ..outcome }
    }

    /// `answer` is what the model got back.
    fn decided(runs: &[&HookRun], answer: Option<&str>) -> Self {
        let Some(answer) = answer.map(ToolOutput) else { return Self::plain(Got::NotSent) };
        let those = |got, fits: &dyn Fn(&HookRun) -> bool, words: &dyn Fn(&HookRun) -> Option<String>| {
            let its: Vec<_> = runs.iter().filter(|run| fits(run)).collect();
            let said = words(its.first()?);
            Some(Self { got, by: its.iter().map(|run| Arc::clone(&run.handler)).collect(), said, cause: None })
        };
        let is_unseen = |run: &HookRun| run.seen.is_none() && run.handler.is_a_command();
        let (has_blocked, none) = (|run: &HookRun| run.status == Status::Blocked, |_: &HookRun| None);
        let decided = if answer.is_blocked() {
            those(Got::Refused, &|run| has_blocked(run) && !run.crashed() && !is_unseen(run), &reason)
                .or_else(|| those(Got::Crashed, &HookRun::crashed, &none))
                .or_else(|| those(Got::Unseen, &has_blocked, &none))
        } else if answer.is_a_bad_rewrite() {
            // Codex found no command in the rewrite, and dropped the call.
            those(Got::Crashed, &|run| run.new_input().is_some(), &|_| Some(answer.0.into()))
                .or_else(|| those(Got::Unseen, &is_unseen, &none))
        } else {
            those(Got::Failed, &has_failed, &none)
                .or_else(|| those(Got::Unseen, &is_unseen, &none))
                .or_else(|| those(Got::Rewritten, &|run| run.new_input().is_some(), &HookRun::new_input))
                .or_else(|| those(Got::Allowed, &|_| true, &none))
        };
        decided.unwrap_or(Self::plain(match answer {
            _ if answer.is_unsupported() => Got::Unsupported,
            _ if answer.is_blocked() => Got::Unseen,
            _ => Got::NotAsked,
        }))
    }
}

/// Whether a hook let a call through without having decided to.
fn has_failed(run: &HookRun) -> bool {
    run.status != Status::Completed || run.could_not_start() || run.means_to_refuse()
}

fn reason(run: &HookRun) -> Option<String> {
    Some(run.entry(EntryKind::Feedback)?.text.clone())
}

/// In a few words, which are the same for every row that a hook fails on in one way.
fn cause_of_failure(evidence: &Evidence, run: &HookRun) -> String {
    let by_codex = || run.codex_errors().next().map(|error| wording::hook_error(error).unwrap_or(error.into()));
    let cause = causes::of_run(evidence, run).map(|cause| cause.text).or_else(by_codex);
    evidence.masks.apply(&cause.or_else(|| Some(run.seen.as_ref()?.ending())).unwrap_or_else(|| run.status.to_string()))
}

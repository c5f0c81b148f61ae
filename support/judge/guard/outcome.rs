//! What the hooks made of one call.

use std::{collections::HashMap, fmt, sync::Arc};

use serde::Serialize;
use serde_json::Value;

use crate::{
    domain::{
        event::Event,
        handler::{Handler, Inventory},
        journal::TurnLog,
        observation::Observation,
        report::Fact,
        status::{EntryKind, Status},
        tool_output::ToolOutput,
    },
    judge::{
        output,
        trace::{Entry, HookRun, Witness},
    },
    scenario::guard::Want,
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

    /// `answer` is what the model got back.
    pub fn of(runs: &[HookRun], answer: Option<&str>) -> Self {
        let Some(answer) = answer.map(ToolOutput) else { return Self::plain(Got::NotSent) };
        let those = |got, fits: &dyn Fn(&HookRun) -> bool, words: &dyn Fn(&HookRun) -> Option<String>| {
            let its: Vec<_> = runs.iter().filter(|run| fits(run)).collect();
            let said = words(its.first()?);
            Some(Self { got, by: its.iter().map(|run| Arc::clone(&run.handler)).collect(), said, cause: None })
        };
        let is_unseen = |run: &HookRun| run.seen.is_none() && run.handler.kind == "command";
        let (has_blocked, none) = (|run: &HookRun| run.status == Status::Blocked, |_: &HookRun| None);
        let decided = if answer.is_blocked() {
            those(Got::Refused, &|run| has_blocked(run) && !run.crashed() && !is_unseen(run), &reason)
                .or_else(|| those(Got::Crashed, &HookRun::crashed, &none))
                .or_else(|| those(Got::Unseen, &has_blocked, &none))
        } else if answer.is_a_bad_rewrite() {
            // Codex found no command in the rewrite, and dropped the call.
            those(Got::Crashed, &|run| rewrite(run).is_some(), &|_| Some(answer.0.into()))
                .or_else(|| those(Got::Unseen, &is_unseen, &none))
        } else {
            those(Got::Failed, &has_failed, &none)
                .or_else(|| those(Got::Unseen, &is_unseen, &none))
                .or_else(|| those(Got::Rewritten, &|run| rewrite(run).is_some(), &|run| rewrite(run)))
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
pub(super) fn has_failed(run: &HookRun) -> bool {
    run.status != Status::Completed || output::could_not_start(run) || output::means_to_refuse(run)
}

fn reason(run: &HookRun) -> Option<String> {
    Some(run.entries.iter().find(|entry| entry.kind == EntryKind::Feedback)?.text.clone())
}

/// Codex fails a hook whose rewrite it does not accept, and tells of none that it does.
fn rewrite(run: &HookRun) -> Option<String> {
    let output: Value = serde_json::from_str(&run.seen.as_ref()?.stdout).ok()?;
    let input = output.pointer("/hookSpecificOutput/updatedInput").filter(|input| !input.is_null())?;
    let given = &run.seen.as_ref()?.payload()["tool_input"];
    (input != given).then(|| input["command"].as_str().map_or_else(|| input.to_string(), Into::into))
}

/// The runs of one turn's guards, each with what the observer saw of it.
pub(super) struct Witnessed<'a> {
    log: &'a TurnLog,
    hooks: &'a Inventory,
    /// By command, and by the id of the call. Old releases name no call in a run, and get one call in a turn.
    seen: HashMap<(&'a str, Option<String>), &'a Observation>,
}

impl<'a> Witnessed<'a> {
    pub fn in_turn(log: &'a TurnLog, hooks: &'a Inventory) -> Self {
        let guards = log.observations.iter().filter(|seen| Event::named(&seen.event) == Some(Event::PreToolUse));
        let keyed = guards.flat_map(|seen| {
            [seen.payload()["tool_use_id"].as_str().map(String::from), None].map(|call| ((&*seen.command, call), seen))
        });
        Self { log, hooks, seen: keyed.collect() }
    }

    /// The run whose end is at `place` among the turn's reports.
    pub fn run(&self, place: usize) -> Option<HookRun> {
        let Fact::HookEnded(run) = &self.log.reports.get(place)?.fact else { return None };
        let listed = self.hooks.handlers.iter().find(|it| it.order == Some(run.order) && it.is_for(Event::PreToolUse));
        let handler = listed.cloned().unwrap_or_else(|| {
            let (event, origin) = (run.event.clone(), format!("{} hooks", run.source));
            Arc::new(Handler {
                event,
                origin,
                kind: "command".into(),
                status_message: run.status_message.clone(),
                ..Handler::default()
            })
        });
        let entries =
            run.entries.iter().map(|it| Entry { kind: it.kind.clone(), text: it.text.clone(), delivery: None });
        let seen = self.seen.get(&(&*handler.expanded_command, run.call.clone())).map(|&seen| seen.clone());
        let (event, status) = (run.event.clone(), run.status.clone());
        Some(HookRun {
            handler,
            event,
            status,
            entries: entries.collect(),
            millis: run.millis,
            seen,
            witness: Witness::Codex,
        })
    }
}

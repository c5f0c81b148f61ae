//! Joining what the observer saw with the runs that Codex reported.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::{Gap, HookRun, Witness};
use crate::{
    domain::{
        event::Event,
        handler::{Handler, Inventory, State},
        observation::{Collected, Observation, ProcessKey},
        request::ID_PREFIX,
        status::Status,
    },
    spec::Release,
};

/// The observations that no reported run has claimed yet, by event and command, each with its stdin parsed.
pub(super) struct Unclaimed<'a>(HashMap<ProcessKey, VecDeque<(&'a Observation, Value)>>);

impl<'a> Unclaimed<'a> {
    pub fn of(observations: &'a [Observation]) -> Self {
        let mut unclaimed: HashMap<_, VecDeque<_>> = HashMap::new();
        for seen in observations {
            unclaimed.entry(seen.key()).or_default().push_back((seen, seen.payload()));
        }
        Self(unclaimed)
    }

    /// The `tool_input` that hooks first got for each call, by its id.
    pub fn tool_inputs(&self) -> HashMap<String, Value> {
        let before_calls =
            self.0.values().flatten().filter(|(seen, _)| Event::named(&seen.event) == Some(Event::PreToolUse));
        before_calls
            .filter_map(|(_, it)| Some((it["tool_use_id"].as_str()?.into(), it["tool_input"].clone())))
            .collect()
    }

    pub fn claim(&mut self, handler: &Handler, thread: &str, call: Option<&str>) -> Option<Observation> {
        let candidates = self.0.get_mut(&handler.observed_as())?;
        let fits = |payload: &Value| {
            let its_thread = payload["agent_id"].as_str().or(payload["session_id"].as_str());
            let its_call = payload["tool_use_id"].as_str();
            its_thread.is_none_or(|its| its == thread) && its_call.zip(call).is_none_or(|(its, call)| its == call)
        };
        let reportable =
            || candidates.iter().enumerate().filter(|(_, (seen, _))| seen.collected != Collected::AtRestart);
        let (index, _) = reportable().find(|(_, (_, payload))| fits(payload)).or_else(|| reportable().next())?;
        candidates.remove(index).map(|(seen, _)| seen.clone())
    }

    /// The runs that Codex never reports: async hooks, and hooks at shutdown. They have no order but the listed one.
    pub fn unreported(&mut self, release: Release, inventory: &Inventory) -> Vec<HookRun> {
        let can_go_unreported = |handler: &Handler| {
            let at_shutdown = handler.known_event().is_some_and(|event| event.spec().occasion.is_parting());
            handler.state == State::Active && (handler.is_async || at_shutdown)
        };
        let handlers: Vec<_> = inventory.handlers.iter().filter(|handler| can_go_unreported(handler)).collect();
        let mut sharing: HashMap<_, usize> = HashMap::new();
        handlers.iter().for_each(|handler| *sharing.entry(handler.observed_as()).or_default() += 1);
        let mut runs = Vec::new();
        for handler in handlers {
            let (Some(seen), Some(sharers)) =
                (self.0.get_mut(&handler.observed_as()), sharing.get_mut(&handler.observed_as()))
            else {
                continue;
            };
            // Handlers with one and the same command cannot be told apart, so each gets its share.
            let mut its: Vec<_> = seen.drain(..seen.len().div_ceil(*sharers)).collect();
            *sharers -= 1;
            // The ids that Codex makes up are random, and say nothing of the order.
            let place = |payload: &Value| {
                payload["tool_use_id"].as_str().filter(|id| id.starts_with(ID_PREFIX)).map(str::to_owned)
            };
            its.sort_by_key(|(seen, payload)| (place(payload), seen.ending()));
            runs.extend(its.into_iter().map(|(seen, _)| HookRun {
                handler: handler.clone(),
                event: handler.event_in_camel_case(),
                status: if seen.exit_code() == Some(0) { Status::Completed } else { Status::Failed }.into(),
                entries: Vec::new(),
                millis: seen.millis,
                seen: Some(seen.clone()),
                witness: Witness::Inferred(Gap::Unreported),
                call_id: None,
                interpretation: super::run::interpretation(release, handler, seen),
            }));
        }
        runs
    }
}

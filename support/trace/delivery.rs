//! Whether what a hook said reached the model.

use std::collections::HashMap;

use crate::{
    domain::{event::Event, journal::TurnLog, status::EntryKind, text},
    spec::{tool_output::ToolOutput, wording},
};

/// A long text counts as cut when this many of its first characters arrived, but not all of it.
const TELLING_START: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Delivery {
    Whole,
    /// The model got it in place of the tool's output.
    Replaced,
    NextTurn,
    Cut,
    NotSent,
}

/// What a turn's requests held that earlier ones did not.
pub(super) struct Sent<'a> {
    messages: Vec<&'a str>,
    next_turn: Vec<&'a str>,
    outputs: HashMap<&'a str, &'a str>,
    /// How often Stop hooks have given each reason so far.
    reasons: HashMap<String, usize>,
}

fn new_messages(log: &TurnLog) -> Vec<&str> {
    let inputs = log.requests.iter().flat_map(|request| &request.new);
    inputs.filter(|input| input.call.is_none()).map(|input| &*input.text).collect()
}

/// Whole lines only, for a short text is a part of many things.
fn holds_lines(message: &str, said: &str) -> bool {
    message.match_indices(said).any(|(at, _)| {
        let (before, after) = (&message[..at], &message[at + said.len()..]);
        before.trim_end_matches(' ').chars().next_back().is_none_or(|c| "\n>".contains(c))
            && after.trim_start_matches([' ', '\r']).chars().next().is_none_or(|c| "\n<".contains(c))
    })
}

impl<'a> Sent<'a> {
    pub fn of(log: &'a TurnLog, next: Option<&'a TurnLog>) -> Self {
        let mut outputs = HashMap::new();
        for input in log.requests.iter().flat_map(|request| &request.new) {
            if let Some(call) = &input.call {
                outputs.entry(&**call).or_insert(&*input.text);
            }
        }
        Self {
            messages: new_messages(log),
            next_turn: next.map(new_messages).unwrap_or_default(),
            outputs,
            reasons: HashMap::new(),
        }
    }

    pub fn output_of(&self, call: &str) -> Option<&'a str> {
        self.outputs.get(call).copied()
    }

    pub fn delivery(
        &mut self,
        event: Option<Event>,
        kind: &EntryKind,
        said: &str,
        call: Option<&str>,
    ) -> Option<Delivery> {
        let (said, after_tool) = (said.trim(), event == Some(Event::PostToolUse));
        let is_context = *kind == EntryKind::Context;
        let is_for_the_model = is_context || *kind == EntryKind::Feedback || (*kind == EntryKind::Stop && after_tool);
        if said.is_empty() || !is_for_the_model {
            return None;
        }
        let start = Some(text::start(said, TELLING_START)).filter(|start| start.len() < said.len());
        let is_cut_in = |sent: &&str| start.is_some_and(|start| sent.contains(start));
        if let Some(call) = call.filter(|_| !is_context) {
            return Some(match self.output_of(call).map(|output| ToolOutput(output).body()) {
                Some(output) if after_tool && output.trim_start().starts_with(said) => Delivery::Replaced,
                // Newer releases drop a reason's last full stop.
                Some(output) if output.contains(said.strip_suffix('.').unwrap_or(said)) => Delivery::Whole,
                Some(output) if is_cut_in(&output) => Delivery::Cut,
                _ => Delivery::NotSent,
            });
        }
        let is_whole_in = |sent: &&str| holds_lines(sent, said);
        let arrived = if matches!(event, Some(Event::Stop | Event::SubagentStop)) {
            let earlier = self.reasons.entry(said.into()).and_modify(|count| *count += 1).or_default();
            self.messages.iter().flat_map(|sent| sent.matches(said)).nth(*earlier).is_some()
        } else {
            self.messages.iter().any(is_whole_in)
        };
        Some(if arrived {
            Delivery::Whole
        } else if self.messages.iter().chain(&self.next_turn).any(|sent| is_cut_in(sent) && !sent.contains(said)) {
            Delivery::Cut
        } else if is_context && self.next_turn.iter().any(is_whole_in) {
            Delivery::NextTurn
        } else if self.messages.iter().any(|sent| wording::is_cut_context(sent)) {
            // A low limit leaves nothing of its start.
            Delivery::Cut
        } else {
            Delivery::NotSent
        })
    }
}

//! Sorting one thread's reports into lanes. Codex's order is kept wherever it has one. It has none between
//! the calls of one reply, or between a reply and its PostModelRequest hooks, so each of those gets a lane.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
};

use serde_json::Value;

use crate::domain::{
    call::{Action, Call},
    event::Event,
    message::{Fact, Item, Run},
    request::{ID_PREFIX, Request},
    status::Approval,
};

/// One thing that happened, before hooks are joined with what else is known of them.
pub(super) enum Slot {
    /// The index of a run.
    Hook(usize),
    /// The index of a request.
    Reply(usize),
    Approval(Approval),
    /// A compaction that took no reply.
    Compacted,
}

pub(super) struct CallLane<'a> {
    pub id: String,
    pub call: &'a Call,
    pub request: usize,
    pub slots: Vec<Slot>,
    pub items: Vec<&'a Item>,
    pub was_retried: bool,
    /// One of the ids that Codex makes up is known to be its.
    has_inner_id: bool,
}

#[derive(Default)]
pub(super) struct Lanes<'a> {
    pub requests: Vec<&'a Request>,
    pub main: Vec<Slot>,
    pub calls: Vec<CallLane<'a>>,
    /// The PostModelRequest hooks of each request.
    pub reply_ends: HashMap<usize, Vec<Slot>>,
    /// The requests that were for a summary.
    pub compactions: Vec<usize>,
    pub runs: Vec<&'a Run>,
    /// How many replies have their place in the main lane.
    placed: usize,
    latest_call: Option<usize>,
    /// The calls of the code-mode reply that Codex is acting on.
    scripted_calls: Range<usize>,
    /// The call behind each id, ours or made up.
    ids: HashMap<String, usize>,
    unended: HashMap<&'a str, VecDeque<usize>>,
    runs_of_handler: HashMap<(i64, &'a str), usize>,
}

impl<'a> Lanes<'a> {
    /// `inputs` has the `tool_input` that hooks got under each id.
    pub fn of(requests: Vec<&'a Request>, facts: &[&'a Fact], inputs: &HashMap<String, Value>) -> Self {
        let mut lanes = Self::default();
        for (index, request) in requests.iter().enumerate() {
            for (id, call) in request.served.iter().flat_map(|served| served.calls()) {
                lanes.ids.insert(id.clone(), lanes.calls.len());
                let (slots, items) = (Vec::new(), Vec::new());
                lanes.calls.push(CallLane {
                    id,
                    call,
                    request: index,
                    slots,
                    items,
                    was_retried: false,
                    has_inner_id: false,
                });
            }
        }
        lanes.requests = requests;
        facts.iter().for_each(|fact| lanes.take(fact, inputs));
        lanes.place(lanes.requests.len());
        lanes
    }

    fn take(&mut self, fact: &'a Fact, inputs: &HashMap<String, Value>) {
        match fact {
            Fact::HookStarted(run) => {
                self.unended.entry(&run.id).or_default().push_back(self.runs.len());
                self.start(run, inputs);
            }
            Fact::HookEnded(run) => match self.unended.get_mut(&*run.id).and_then(VecDeque::pop_front) {
                Some(index) => self.runs[index] = run,
                None => self.start(run, inputs),
            },
            Fact::ReplyBegan(id) => {
                if let Some(&first) = self.ids.get(&format!("{id}-call-1")) {
                    let count =
                        self.calls[first..].iter().take_while(|it| it.request == self.calls[first].request).count();
                    self.scripted_calls = first..first + count;
                }
            }
            Fact::Item { completed: true, item: Item::AgentMessage(_), .. } => drop(self.place_next_message()),
            Fact::Item { completed: true, item: Item::Compaction, .. } => match self.place_next_message() {
                Some(request) => self.compactions.push(request),
                None => self.main.push(Slot::Compacted),
            },
            Fact::Item { item: Item::AgentMessage(_) | Item::Compaction, .. } => {}
            // A command of an earlier turn has ended.
            Fact::Item { id, completed: true, item: Item::Command { .. } } if !self.ids.contains_key(id) => {}
            Fact::Item { id, item, .. } => {
                let input = match item {
                    Item::Command { command, .. } => serde_json::json!({ "command": command }),
                    Item::McpCall { arguments, .. } => arguments.clone(),
                    _ => Value::Null,
                };
                if let Some(call) = self.enter_call(Some(id), &input) {
                    self.calls[call].items.push(item);
                }
            }
            Fact::Approval { call, answer, is_retry } => {
                let call = self.enter_call(call.as_deref(), &Value::Null);
                call.iter().for_each(|&call| self.calls[call].was_retried |= is_retry);
                self.lane(call).push(Slot::Approval(*answer));
            }
            Fact::Warning { .. } | Fact::Unknown(_) => {}
        }
    }

    fn start(&mut self, run: &'a Run, inputs: &HashMap<String, Value>) {
        let slot = Slot::Hook(self.runs.len());
        self.runs.push(run);
        let count = self.runs_of_handler.entry((run.order, &run.event)).or_default();
        let earlier = std::mem::replace(count, *count + 1);
        let call = match Event::named(&run.event) {
            Some(Event::PostModelRequest) if earlier < self.requests.len() => {
                return self.reply_ends.entry(earlier).or_default().push(slot);
            }
            Some(Event::PreModelRequest) => {
                self.place(earlier);
                None
            }
            Some(Event::Interrupt) => {
                self.place(self.requests.len());
                None
            }
            // The releases that name no call run tool hooks for every shell command, and for nothing else.
            Some(Event::PreToolUse) if run.call.is_none() => {
                let id = self.calls.iter().filter(|lane| lane.call.is_shell()).nth(earlier).map(|lane| lane.id.clone());
                self.enter_call(id.as_deref(), &Value::Null)
            }
            Some(event) if event.is_about_a_tool() => {
                let input = run.call.as_ref().and_then(|id| inputs.get(id));
                self.enter_call(run.call.as_deref(), input.unwrap_or(&Value::Null))
            }
            _ => None,
        };
        self.lane(call).push(slot);
    }

    fn lane(&mut self, call: Option<usize>) -> &mut Vec<Slot> {
        match call {
            Some(call) => &mut self.calls[call].slots,
            None => &mut self.main,
        }
    }

    fn enter_call(&mut self, id: Option<&str>, input: &Value) -> Option<usize> {
        let call = match id.map(|id| (id, self.ids.get(id).copied())) {
            None => self.latest_call,
            Some((_, Some(call))) => Some(call),
            // It is an earlier turn's.
            Some((id, None)) if id.starts_with(ID_PREFIX) => None,
            Some((id, None)) => self.call_around(id, input),
        }?;
        // The end of a command can be reported after the next one has begun.
        self.latest_call = self.latest_call.max(Some(call));
        self.place(self.calls[call].request + 1);
        Some(call)
    }

    /// Codex makes up an id for each call within a script, and for the patch within a heredoc.
    fn call_around(&mut self, made_up_id: &str, input: &Value) -> Option<usize> {
        let is_free = |call: &usize| !self.calls[*call].has_inner_id;
        let has_input = |call: &usize| match self.calls[*call].call {
            Call::Mcp { args, .. } => args == input,
            Call::Tool { args, .. } if args == input => true,
            other => other.command().is_some_and(|command| input["command"] == command),
        };
        let in_script = || self.scripted_calls.clone().filter(is_free);
        let heredoc = || {
            let mut later = (self.latest_call.unwrap_or_default()..self.calls.len()).filter(is_free);
            later.find(|call| self.calls[*call].call.may_patch_through_the_shell())
        };
        let call = match self.scripted_calls.is_empty() {
            true => heredoc(),
            false => in_script().find(has_input).or_else(|| in_script().next()),
        };
        let call = call.or(self.latest_call)?;
        self.calls[call].has_inner_id = true;
        self.ids.insert(made_up_id.into(), call);
        Some(call)
    }

    /// Places the first `count` replies. One that Codex never mentions goes in with the next that it does.
    fn place(&mut self, count: usize) {
        let count = count.min(self.requests.len()).max(self.placed);
        self.main.extend((self.placed..count).map(Slot::Reply));
        self.placed = count;
    }

    fn place_next_message(&mut self) -> Option<usize> {
        let says = |request: &Request| request.served.as_ref().is_some_and(|it| matches!(it.action, Action::Say(_)));
        let request = (self.placed..self.requests.len()).find(|&request| says(self.requests[request]))?;
        self.place(request + 1);
        Some(request)
    }
}

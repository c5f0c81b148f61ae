//! Ordering one turn's messages. Codex's order is kept wherever it has one. It has none between
//! threads, between the calls of one reply, or between a reply and its PostModelRequest hooks, so
//! those are grouped.

use std::collections::{HashMap, VecDeque};

use super::{CallTrace, Effect, Entry, HookRun, Node, Report, delivery::Sent, lost_report, observed::Unclaimed};
use crate::{
    Event,
    app_server::{Body, Item, Run},
    model::{Exchange, ID_PREFIX},
    run::record::Step,
    scenario::{Action, Approval, Call},
};

/// The threads of one turn that have not been traced yet.
pub(super) struct Threads<'a> {
    step: &'a Step,
    sent: Sent<'a>,
    messages: HashMap<&'a str, Vec<&'a Body>>,
    pub unclaimed: Unclaimed<'a>,
}

/// One thing that happened, before hooks are joined with what else is known of them.
enum Slot {
    /// The index of a run.
    Hook(usize),
    /// The index of a request.
    Reply(usize),
    Approval(Approval),
    /// A compaction that took no reply.
    Compacted,
}

struct CallLane<'a> {
    id: String,
    call: &'a Call,
    request: usize,
    slots: Vec<Slot>,
    items: Vec<&'a Item>,
}

/// Sorts one thread's messages into its main lane, and a lane for each call and each reply's end.
#[derive(Default)]
struct Lanes<'a> {
    requests: Vec<&'a Exchange>,
    main: Vec<Slot>,
    calls: Vec<CallLane<'a>>,
    reply_ends: HashMap<usize, Vec<Slot>>,
    compactions: Vec<usize>,
    /// How many replies have their place in the main lane.
    placed: usize,
    latest_call: Option<usize>,
    inner_ids: HashMap<String, usize>,
    runs: Vec<&'a Run>,
    unended: HashMap<&'a str, VecDeque<usize>>,
    runs_of_handler: HashMap<(i64, &'a str), usize>,
}

impl<'a> Lanes<'a> {
    fn of(requests: Vec<&'a Exchange>, messages: &[&'a Body]) -> Self {
        let mut lanes = Self::default();
        for (request, exchange) in requests.iter().enumerate() {
            let calls = exchange.served.iter().flat_map(|served| served.calls());
            lanes.calls.extend(calls.map(|(id, call)| CallLane { id, call, request, slots: vec![], items: vec![] }));
        }
        lanes.requests = requests;
        messages.iter().for_each(|body| lanes.take(body));
        lanes.place(lanes.requests.len());
        lanes
    }

    fn take(&mut self, body: &'a Body) {
        match body {
            Body::HookStarted(run) => {
                self.unended.entry(&run.id).or_default().push_back(self.runs.len());
                self.start(run);
            }
            Body::HookCompleted(run) => match self.unended.get_mut(&*run.id).and_then(VecDeque::pop_front) {
                Some(index) => self.runs[index] = run,
                None => self.start(run),
            },
            Body::Item { completed: true, item: Item::AgentMessage(_), .. } => drop(self.place_next_message()),
            Body::Item { completed: true, item: Item::Compaction, .. } => match self.place_next_message() {
                Some(request) => self.compactions.push(request),
                None => self.main.push(Slot::Compacted),
            },
            Body::Item { item: Item::AgentMessage(_) | Item::Compaction, .. } => {}
            Body::Item { id, item, .. } => {
                if let Some(call) = self.enter_call(Some(id)) {
                    self.calls[call].items.push(item);
                }
            }
            Body::Approval { call, answer } => {
                let call = self.enter_call(call.as_deref());
                self.lane(call).push(Slot::Approval(*answer));
            }
            _ => {}
        }
    }

    fn start(&mut self, run: &'a Run) {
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
            Some(Event::PreToolUse) if run.call().is_none() => {
                let id = self.calls.iter().filter(|lane| lane.call.is_shell()).nth(earlier).map(|lane| lane.id.clone());
                self.enter_call(id.as_deref())
            }
            Some(event) if event.is_about_a_tool() => self.enter_call(run.call()),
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

    /// Codex makes up an id for the patch within a heredoc, and may tell of nothing else in that call.
    fn call_around(&mut self, made_up_id: &str) -> Option<usize> {
        if let Some(call) = self.inner_ids.get(made_up_id) {
            return Some(*call);
        }
        let is_free = |call: &usize| {
            matches!(self.calls[*call].call, Call::Patch { heredoc: true, .. })
                && !self.inner_ids.values().any(|taken| taken == call)
        };
        let call = (self.latest_call.unwrap_or_default()..self.calls.len()).find(is_free).or(self.latest_call)?;
        self.inner_ids.insert(made_up_id.into(), call);
        Some(call)
    }

    /// An id of ours that is not here is an earlier turn's.
    fn enter_call(&mut self, id: Option<&str>) -> Option<usize> {
        let call = match id {
            None => self.latest_call,
            Some(id) if id.starts_with(ID_PREFIX) => self.calls.iter().position(|lane| lane.id == id),
            Some(id) => self.call_around(id),
        }?;
        // The end of a command can be reported after the next one has begun.
        self.latest_call = self.latest_call.max(Some(call));
        self.place(self.calls[call].request + 1);
        Some(call)
    }

    /// Places the first `count` replies. One that Codex never mentions goes in with the next that it does.
    fn place(&mut self, count: usize) {
        let count = count.min(self.requests.len()).max(self.placed);
        self.main.extend((self.placed..count).map(Slot::Reply));
        self.placed = count;
    }

    fn place_next_message(&mut self) -> Option<usize> {
        let says =
            |exchange: &Exchange| exchange.served.as_ref().is_some_and(|it| matches!(it.reply.action, Action::Say(_)));
        let request = (self.placed..self.requests.len()).find(|&request| says(self.requests[request]))?;
        self.place(request + 1);
        Some(request)
    }
}

impl<'a> Threads<'a> {
    pub fn of(step: &'a Step, next: Option<&'a Step>) -> Self {
        let mut messages: HashMap<_, Vec<_>> = HashMap::new();
        for message in &step.messages {
            messages.entry(&*message.thread).or_default().push(&message.body);
        }
        Self { step, sent: Sent::of(step, next), messages, unclaimed: Unclaimed::of(&step.observations) }
    }

    /// The turn's own thread with its subagents, then any thread that no call explains.
    pub fn all(&mut self) -> Vec<Node> {
        let step = self.step;
        let mut nodes = self.trace(&step.thread);
        for message in &step.messages {
            if self.messages.contains_key(&*message.thread) {
                let other = self.trace(&message.thread);
                nodes.extend((!other.is_empty()).then_some(Node::Subagent(other)));
            }
        }
        nodes
    }

    fn trace(&mut self, thread: &str) -> Vec<Node> {
        let requests = self.step.exchanges.iter().filter(|exchange| exchange.thread == thread).collect();
        let mut lanes = Lanes::of(requests, &self.messages.remove(thread).unwrap_or_default());
        let (mut nodes, mut calls) = (Vec::new(), lanes.calls.into_iter().peekable());
        for slot in lanes.main {
            let Slot::Reply(request) = slot else {
                nodes.extend(self.nodes([slot], &lanes.runs, thread, None));
                continue;
            };
            match &lanes.requests[request].served {
                None => nodes.push(Node::BeyondScript),
                Some(_) if lanes.compactions.contains(&request) => nodes.push(Node::Compacted),
                Some(served) if served.calls().next().is_none() => nodes.push(Node::Reply(served.reply.clone())),
                Some(_) => {}
            }
            while let Some(lane) = calls.next_if(|lane| lane.request == request) {
                nodes.push(Node::Call(self.call(lane, &lanes.runs, thread)));
            }
            nodes.extend(self.nodes(lanes.reply_ends.remove(&request).unwrap_or_default(), &lanes.runs, thread, None));
        }
        nodes
    }

    fn call(&mut self, lane: CallLane, runs: &[&Run], thread: &str) -> CallTrace {
        let mut before = self.nodes(lane.slots, runs, thread, Some(&lane.id));
        let first_post = before.iter().position(|node| matches!(node, Node::Hook(run) if run.is(Event::PostToolUse)));
        let mut after = before.split_off(first_post.unwrap_or(before.len()));
        let output = self.sent.output_of(&lane.id);
        let effect = Effect::of(lane.call, &lane.items, &before, !after.is_empty(), output);
        for item in lane.items {
            if let Item::Subagents { threads, spawned: true } = item {
                after.extend(threads.iter().map(|child| Node::Subagent(self.trace(child))));
            }
        }
        CallTrace { call: lane.call.clone(), before, effect, after, output: output.map(Into::into) }
    }

    fn nodes(
        &mut self,
        slots: impl IntoIterator<Item = Slot>,
        runs: &[&Run],
        thread: &str,
        call: Option<&str>,
    ) -> Vec<Node> {
        let node = |slot| match slot {
            Slot::Hook(index) => Some(Node::Hook(self.hook(runs[index], thread, call))),
            Slot::Approval(answer) => Some(Node::Approval(answer)),
            Slot::Compacted => Some(Node::Compacted),
            Slot::Reply(_) => None,
        };
        slots.into_iter().filter_map(node).collect()
    }

    fn hook(&mut self, run: &Run, thread: &str, call: Option<&str>) -> HookRun {
        let handler = self.step.inventory.behind(run);
        let entries = run.entries.iter().map(|(kind, text)| {
            let delivery = self.sent.delivery(Event::named(&run.event), kind, text, call);
            Entry { kind: kind.clone(), text: text.clone(), delivery }
        });
        let (entries, seen) = (entries.collect(), self.unclaimed.claim(&handler, thread, run.call()));
        let (event, status) = (run.event.clone(), run.status.clone());
        let mut run = HookRun { handler, event, status, entries, millis: run.millis, seen, report: Report::ByCodex };
        if self.step.end.is_some() {
            lost_report::restore(&mut run);
        }
        run
    }
}

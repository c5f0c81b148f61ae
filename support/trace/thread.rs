//! Joining a turn's lanes with what the model and the observer saw. Threads have no order among
//! themselves, so a subagent stands under the call that started it.

use std::{collections::HashMap, sync::Arc};

use serde_json::Value;

use super::{
    CallTrace, Entry, Gap, HookRun, Node, Witness,
    delivery::Sent,
    effect::Signs,
    lanes::{CallLane, Lanes, Slot},
    observed::Unclaimed,
};
use crate::{
    domain::{
        event::{Event, spelling_free},
        handler::{Handler, HandlerKind},
        journal::{Journal, Sight, TurnLog},
        message::{Fact, Item, Run},
        status::Status,
    },
    spec::{Release, tool_output::ToolOutput},
};

/// The threads of one turn that have not been traced yet.
pub(super) struct Threads<'a> {
    release: Release,
    /// Of the runs in the messages.
    witness: Witness,
    log: &'a TurnLog,
    handlers: HashMap<i64, &'a Arc<Handler>>,
    sent: Sent<'a>,
    facts: HashMap<&'a str, Vec<&'a Fact>>,
    tool_inputs: HashMap<String, Value>,
    pub unclaimed: Unclaimed<'a>,
}

impl<'a> Threads<'a> {
    pub fn of(journal: &'a Journal, log: &'a TurnLog, next: Option<&'a TurnLog>) -> Self {
        let (release, inventory) = (Release::of(&journal.release), journal.inventory_of(log));
        let witness = if journal.blind.contains_key(&Sight::HookReports) {
            Witness::Inferred(Gap::Surface)
        } else {
            Witness::Reported
        };
        let mut facts: HashMap<_, Vec<_>> = HashMap::new();
        for message in &log.messages {
            facts.entry(&*message.thread).or_default().push(&message.fact);
        }
        let handlers = inventory.handlers.iter().filter_map(|handler| Some((handler.order?, handler))).collect();
        let unclaimed = Unclaimed::of(&log.observations);
        Self {
            release,
            witness,
            log,
            handlers,
            sent: Sent::of(log, next),
            facts,
            tool_inputs: unclaimed.tool_inputs(),
            unclaimed,
        }
    }

    /// The turn's own thread with its subagents, then any thread that no call explains.
    pub fn all(&mut self) -> Vec<Node> {
        let log = self.log;
        let mut nodes = self.trace(&log.thread);
        for message in &log.messages {
            if self.facts.contains_key(&*message.thread) {
                let other = self.trace(&message.thread);
                nodes.extend((!other.is_empty()).then_some(Node::Subagent(other)));
            }
        }
        nodes
    }

    fn trace(&mut self, thread: &str) -> Vec<Node> {
        let requests = self.log.requests.iter().filter(|request| request.thread == thread).collect();
        let mut lanes = Lanes::of(requests, &self.facts.remove(thread).unwrap_or_default(), &self.tool_inputs);
        let (mut nodes, mut calls) = (Vec::new(), lanes.calls.into_iter().peekable());
        for slot in lanes.main {
            let Slot::Reply(request) = slot else {
                nodes.extend(self.nodes([slot], &lanes.runs, thread, None));
                continue;
            };
            match &lanes.requests[request].served {
                None => nodes.push(Node::BeyondScript),
                Some(_) if lanes.compactions.contains(&request) => nodes.push(Node::Compacted),
                Some(served) if served.action.calls().is_empty() => nodes.push(Node::Reply(served.action.clone())),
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
        let CallLane { id, call, items, was_retried, .. } = lane;
        let mut before = self.nodes(lane.slots, runs, thread, Some(&id));
        let first_post = before.iter().position(|node| node.hook().is_some_and(|run| run.is(Event::PostToolUse)));
        let mut after = before.split_off(first_post.unwrap_or(before.len()));
        let output = self.sent.output_of(&id);
        let effect =
            Signs { call, items: &items, before: &before, after: &after, was_retried, output: output.map(ToolOutput) }
                .effect();
        let mut children: Vec<_> =
            items.iter().flat_map(|item| if let Item::Spawned(threads) = item { &threads[..] } else { &[] }).collect();
        children.dedup();
        after.extend(children.into_iter().map(|child| Node::Subagent(self.trace(child))));
        CallTrace { id, call: call.clone(), before, effect, after, output: output.map(Into::into), row: None }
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
        let handler = self.handler_behind(run);
        let entries = run.entries.iter().map(|entry| {
            let delivery = self.sent.delivery(Event::named(&run.event), &entry.kind, &entry.text, call);
            Entry { kind: entry.kind.clone(), text: entry.text.clone(), delivery }
        });
        let (entries, seen) = (entries.collect(), self.unclaimed.claim(&handler, thread, run.call.as_deref()));
        let (event, status) = (run.event.clone(), run.status.clone());
        let interpretation = seen.as_ref().and_then(|seen| super::run::interpretation(self.release, &handler, seen));
        let mut run = HookRun {
            call_id: run.call.clone(),
            handler,
            event,
            status,
            entries,
            millis: run.millis,
            seen,
            witness: self.witness,
            interpretation,
        };
        if self.log.end.is_some() && run.is(Event::SessionEnd) && run.status == Status::Running {
            restore_the_end(&mut run);
        }
        run
    }

    /// A handler that no file explains is named by what its run tells.
    fn handler_behind(&self, run: &Run) -> Arc<Handler> {
        let numbered = self.handlers.get(&run.order).filter(|it| spelling_free(&it.event) == spelling_free(&run.event));
        numbered.map(|&handler| Arc::clone(handler)).unwrap_or_else(|| {
            Arc::new(Handler {
                event: run.event.clone(),
                file: run.file.clone(),
                status_message: run.status_message.clone(),
                kind: HandlerKind::Other(String::new()),
                origin: format!("{} hooks", run.source),
                source: run.source.clone(),
                ..Handler::default()
            })
        })
    }
}

/// Archiving a thread stops its notifications, now and then before SessionEnd's end has gone out. No wait brings it.
fn restore_the_end(run: &mut HookRun) {
    let (Some(seen), Some(interpretation)) = (&run.seen, &run.interpretation) else { return };
    let entries = interpretation.entries.iter().cloned();
    run.entries.extend(entries.map(|entry| Entry { kind: entry.kind, text: entry.text, delivery: None }));
    (run.status, run.millis, run.witness) = (interpretation.status.into(), seen.millis, Witness::Inferred(Gap::End));
}

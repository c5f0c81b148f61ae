//! Which reply answers which request.

use std::{
    collections::{HashMap, VecDeque},
    mem,
};

use super::input::{Body, Histories};
use crate::{
    domain::{
        call::{Call, Reply, Uses},
        observation::Moment,
        request::{ID_PREFIX, Input, Request, Served},
    },
    spec::wording,
};

/// How often a `repeat` reply answers. Codex sets no limit on a Stop hook that keeps blocking.
const MAX_REPEATS: usize = 25;

/// The replies that one thread has yet to get.
#[derive(Default)]
struct Queue {
    replies: VecDeque<Reply>,
    repeats: usize,
}

impl Queue {
    fn of(replies: Vec<Reply>) -> Self {
        Self { replies: replies.into(), repeats: 0 }
    }

    fn next(&mut self) -> Option<Reply> {
        if self.replies.front()?.uses != Uses::Any {
            return self.replies.pop_front();
        }
        self.repeats += 1;
        self.replies.front().filter(|_| self.repeats <= MAX_REPEATS).cloned()
    }
}

pub(super) enum Answer {
    Reply(Served, Reply),
    /// The script has run out.
    Nothing,
    /// The request is no part of the script: see [`wording::is_subagent_notice`].
    Silence,
}

#[derive(Default)]
pub(super) struct Script {
    /// The turn's own thread. Empty until it first asks, on a surface that does not name it before.
    pub parent: String,
    /// Parent and child threads ask at the same time, so each has its own queue.
    queues: HashMap<String, Queue>,
    /// Tasks that were handed out, whose threads have not asked yet.
    spawned: Vec<(String, Queue)>,
    pub histories: Histories,
    /// How often each subagent has asked, and under the empty name the parents of all turns.
    asked: HashMap<String, usize>,
    requests: Vec<Request>,
    /// What the parent was last answered in this turn.
    pub latest: Option<Reply>,
}

impl Script {
    pub fn begin(&mut self, thread: &str, replies: Vec<Reply>) {
        (self.parent, self.latest) = (thread.into(), None);
        self.queues.insert(thread.into(), Queue::of(replies));
    }

    pub fn answer(&mut self, thread: &str, body: &Body) -> Answer {
        let (repeated, new) = self.histories.add(thread, &body.input);
        self.give_a_queue(thread, &new);
        let reply = self.queues.get_mut(thread).and_then(Queue::next);
        if reply.is_none() && !new.is_empty() && new.iter().all(|input| wording::is_subagent_notice(&input.text)) {
            return Answer::Silence;
        }
        let id = self.next_id(thread);
        let served = reply.as_ref().map(|reply| Served { id, action: reply.action.clone() });
        for call in served.iter().flat_map(|served| served.action.calls()) {
            if let Call::Spawn { task, child, .. } = call {
                self.spawned.push((task.clone(), Queue::of(child.clone())));
            }
        }
        if thread == self.parent {
            self.latest.clone_from(&reply);
        }
        self.requests.push(Request {
            thread: thread.into(),
            came: Moment::now(),
            repeated,
            new,
            served: served.clone(),
        });
        served.zip(reply).map_or(Answer::Nothing, |(served, reply)| Answer::Reply(served, reply))
    }

    /// A thread that has not asked before is the parent if that has no name yet, and else a subagent.
    fn give_a_queue(&mut self, thread: &str, inputs: &[Input]) {
        if self.queues.contains_key(thread) {
            return;
        }
        if let Some(queue) = self.queues.remove("") {
            self.parent = thread.into();
            self.queues.insert(thread.into(), queue);
        } else if !self.spawned.is_empty() {
            let was_given = |task: &str| {
                inputs.iter().any(|input| input.text == task || input.text.ends_with(&format!("\n{task}")))
            };
            let its_task = self.spawned.iter().position(|(task, _)| was_given(task));
            self.queues.insert(thread.into(), self.spawned.remove(its_task.unwrap_or(0)).1);
        }
    }

    /// Replies are numbered within their thread, so that ids do not depend on who asked first.
    fn next_id(&mut self, thread: &str) -> String {
        let name = if thread == self.parent { String::new() } else { format!("{thread}-") };
        let count = self.asked.entry(name.clone()).or_default();
        *count += 1;
        format!("{ID_PREFIX}{name}{count}")
    }

    /// Ends the turn: its requests, and the replies that were due and that nobody asked for.
    pub fn finish(&mut self) -> (Vec<Request>, Vec<String>) {
        let replies = self.queues.drain().chain(self.spawned.drain(..)).flat_map(|(_, queue)| queue.replies);
        let unused = replies.filter(|reply| reply.uses == Uses::Once).map(|reply| reply.to_string()).collect();
        (mem::take(&mut self.requests), unused)
    }
}

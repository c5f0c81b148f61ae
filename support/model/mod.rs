//! The mock model: answers from the scenario's script, and records each request.

mod input;
pub(crate) mod mcp_server;
mod sse;

use std::{
    collections::{HashMap, VecDeque},
    mem,
    net::TcpListener,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tokio::sync::Notify;
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use self::input::Histories;
pub(crate) use self::{
    input::{Input, Role},
    sse::enveloped,
};
use crate::{
    codex::dialect::{self, Dialect},
    scenario::{Action, Call, Reply},
};

/// How often a `repeat` reply answers. Codex sets no limit on a Stop hook that keeps blocking.
pub(crate) const MAX_REPEATS: usize = 25;

/// One request, and what the script answered.
#[derive(Clone, Debug)]
pub(crate) struct Exchange {
    pub thread: String,
    pub inputs: Vec<Arc<Input>>,
    pub first_new: usize,
    /// None when the script had run out.
    pub served: Option<Served>,
}

impl Exchange {
    /// What no earlier request of the thread held.
    pub fn new_inputs(&self) -> &[Arc<Input>] {
        &self.inputs[self.first_new..]
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Served {
    pub id: String,
    pub reply: Reply,
}

impl Served {
    /// Its calls, each with the id that Codex knows it by.
    pub fn calls(&self) -> impl Iterator<Item = (String, &Call)> {
        let calls = match &self.reply.action {
            Action::Calls(calls) => &calls[..],
            _ => &[],
        };
        calls.iter().enumerate().map(|(index, call)| (format!("{}-call-{}", self.id, index + 1), call))
    }
}

pub(crate) const ID_PREFIX: &str = "reply-";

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
        if !self.replies.front()?.repeat {
            return self.replies.pop_front();
        }
        self.repeats += 1;
        self.replies.front().filter(|_| self.repeats <= MAX_REPEATS).cloned()
    }
}

#[derive(Default)]
struct Script {
    parent: String,
    /// Parent and child threads ask at the same time, so each has its own queue.
    queues: HashMap<String, Queue>,
    /// Tasks that were handed out, whose threads have not asked yet.
    spawned: Vec<(String, Queue)>,
    histories: Histories,
    exchanges: Vec<Exchange>,
    served: usize,
}

impl Script {
    /// None for a request that is no part of the script: see [`dialect::is_subagent_notice`].
    fn answer(&mut self, request: &Request) -> Option<&Exchange> {
        let header =
            ["thread-id", "thread_id", "session_id"].iter().find_map(|name| request.headers.get(*name)?.to_str().ok());
        let thread = header.unwrap_or(&self.parent).to_owned();
        let (inputs, first_new) = self.histories.read(&thread, &request.body);
        if !self.queues.contains_key(&thread) && !self.spawned.is_empty() {
            let its_task = self.spawned.iter().position(|(task, _)| inputs.iter().any(|input| input.text == *task));
            self.queues.insert(thread.clone(), self.spawned.remove(its_task.unwrap_or(0)).1);
        }
        // Replies are numbered within their thread's turn, so that ids do not depend on who asked first.
        let earlier = self.exchanges.iter().filter(|exchange| exchange.thread == thread).count();
        let id = if thread == self.parent {
            format!("{ID_PREFIX}{}", self.served + earlier + 1)
        } else {
            format!("{ID_PREFIX}{thread}-{}", earlier + 1)
        };
        let served = self.queues.get_mut(&thread).and_then(Queue::next).map(|reply| Served { id, reply });
        for (_, call) in served.iter().flat_map(Served::calls) {
            if let Call::Spawn { task, child, .. } = call {
                self.spawned.push((task.clone(), Queue::of(child.clone())));
            }
        }
        let exchange = Exchange { thread, inputs, first_new, served };
        let news = exchange.new_inputs();
        let only_notices = !news.is_empty() && news.iter().all(|input| dialect::is_subagent_notice(&input.text));
        (exchange.served.is_some() || !only_notices).then(|| &*self.exchanges.push_mut(exchange))
    }
}

/// The subagents that the tool outputs of a request name.
fn subagents(exchange: &Exchange) -> Vec<String> {
    let outputs = exchange.inputs.iter().filter(|input| input.role != Role::Message && input.text.starts_with('{'));
    let ids = outputs
        .filter_map(|output| Some(serde_json::from_str::<Value>(&output.text).ok()?["agent_id"].as_str()?.to_owned()));
    ids.collect::<Vec<_>>().pop().into_iter().collect()
}

pub(crate) struct Model {
    server: MockServer,
    script: Arc<Mutex<Script>>,
    stalled: Arc<Notify>,
}

fn locked(script: &Mutex<Script>) -> MutexGuard<'_, Script> {
    script.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Model {
    pub async fn start(listener: TcpListener, dialect: Dialect, steer_gate: PathBuf) -> Self {
        let (script, stalled) = (Arc::<Mutex<Script>>::default(), Arc::<Notify>::default());
        let shared = (Arc::clone(&script), Arc::clone(&stalled));
        let respond = move |request: &Request| -> ResponseTemplate {
            let mut script = locked(&shared.0);
            let Some(exchange) = script.answer(request) else { return sse::silence() };
            let Some(served) = &exchange.served else {
                return sse::failure(400, "the scenario has no reply for this request");
            };
            if matches!(served.reply.action, Action::Stall) {
                shared.1.notify_one();
            }
            let waits = served.calls().any(|(_, call)| matches!(call, Call::Wait));
            let subagents = if waits { subagents(exchange) } else { Vec::new() };
            sse::response(served, &sse::Setting { dialect, steer_gate: &steer_gate, subagents: &subagents })
        };
        // wiremock's own record would keep every request whole, history and all.
        let server = MockServer::builder().listener(listener).disable_request_recording().start().await;
        Mock::given(matchers::method("POST"))
            .and(matchers::path("/v1/responses"))
            .respond_with(respond)
            .mount(&server)
            .await;
        Self { server, script, stalled }
    }

    pub fn url(&self) -> String {
        self.server.uri()
    }

    /// Sets the script of the next turn of `thread`.
    pub fn begin(&self, thread: &str, replies: Vec<Reply>) {
        let mut script = locked(&self.script);
        script.parent = thread.into();
        script.queues.insert(thread.into(), Queue::of(replies));
    }

    /// Ends the turn: its requests, and the replies that nobody asked for.
    pub fn finish(&self) -> (Vec<Exchange>, Vec<Reply>) {
        let script = &mut *locked(&self.script);
        script.served += script.exchanges.iter().filter(|exchange| exchange.thread == script.parent).count();
        let queues = script.queues.drain().chain(script.spawned.drain(..));
        let unused = queues.flat_map(|(_, queue)| queue.replies).filter(|reply| !reply.repeat).collect();
        (mem::take(&mut script.exchanges), unused)
    }

    /// The call of this turn that has `id`, and whether the user interrupts it.
    pub fn call(&self, id: &str) -> Option<(Call, bool)> {
        let script = locked(&self.script);
        let mut served = script.exchanges.iter().rev().filter_map(|exchange| exchange.served.as_ref());
        served.find_map(|served| {
            served.calls().find(|(known, _)| known == id).map(|(_, call)| (call.clone(), served.reply.interrupt))
        })
    }

    /// Waits until a request has come that the script leaves unanswered.
    pub async fn stalled(&self) {
        self.stalled.notified().await;
    }
}

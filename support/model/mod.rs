//! The mock model: answers from the plan's script, and records each request.

mod cue;
pub(crate) mod exec_server;
mod input;
pub(crate) mod mcp_server;
mod offer;
mod script;
mod speech;
mod sse;

use std::{
    collections::HashMap,
    fs::File,
    io::Write,
    net::TcpListener,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nix::{sys::stat::Mode, unistd::mkfifo};
use tokio::sync::Notify;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

pub(crate) use self::cue::file_in as cue_in;
use self::{
    input::Body,
    offer::Offer,
    script::{Answer, Script},
    speech::Speaker,
};
use crate::{
    domain::{
        call::{Action, Call, Reply},
        error::{Context, Result},
        request::Request,
        status::Approval,
    },
    spec::{Release, tool_output::ToolOutput, wording},
};

pub(crate) struct Model {
    server: MockServer,
    shared: Arc<Shared>,
}

/// What the server's thread and the run both use.
struct Shared {
    state: Mutex<State>,
    stalled: Notify,
    release: Release,
    /// A pipe that a steered command reads, and so waits on.
    steer_gate: PathBuf,
    cue: PathBuf,
}

#[derive(Default)]
struct State {
    script: Script,
    offers: HashMap<String, Offer>,
    slug: Option<String>,
    /// The automatic reviewer answers as the turn's user would.
    reviewer_accepts: bool,
    /// Held open, the gate takes a line at any time.
    gate: Option<File>,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn respond(&self, request: &wiremock::Request) -> ResponseTemplate {
        let header = |name: &str| request.headers.get(name)?.to_str().ok();
        if header("x-codex-turn-metadata").is_some_and(wording::is_side_request) {
            return sse::silence();
        }
        if header("x-openai-subagent").is_some_and(wording::is_the_reviewer) {
            return sse::message(&wording::review(self.state().reviewer_accepts));
        }
        let (state, body) = (&mut *self.state(), serde_json::from_slice::<Body>(&request.body).unwrap_or_default());
        let thread = ["thread-id", "thread_id", "session_id"].into_iter().find_map(header);
        let thread = thread.unwrap_or(&state.script.parent).to_owned();
        state.slug = state.slug.take().or(body.model.clone());
        let (served, reply) = match state.script.answer(&thread, &body) {
            Answer::Reply(served, reply) => (served, reply),
            Answer::Nothing => return sse::failure(400, "the scenario has no reply for this request"),
            Answer::Silence => return sse::silence(),
        };
        if let Err(error) = cue::give(&self.cue, &reply) {
            return sse::failure(400, &error.to_string());
        }
        if matches!(reply.action, Action::Stall) {
            self.stalled.notify_one();
        }
        // A request for a summary offers no tools, and is answered with no call.
        let (calls, no_offer) = (reply.action.calls(), Offer::default());
        let offer = match calls {
            [] => &no_offer,
            _ => state.offers.entry(thread.clone()).or_insert_with(|| Offer::in_request(&body)),
        };
        let looks_back = calls.iter().any(|call| matches!(call, Call::Wait | Call::Stdin { .. }));
        let outputs = || state.script.histories.outputs(&thread).take_while(|_| looks_back).map(ToolOutput);
        let tasks = outputs().filter(|output| output.json()["task_name"].is_string()).count();
        let speaker = Speaker {
            release: self.release,
            offer,
            steer_gate: &self.steer_gate,
            is_verbatim: reply.returns.is_some(),
            subagent: outputs().find_map(|output| output.json().get("agent_id").cloned()),
            has_open_tasks: tasks > 0 && tasks > state.script.histories.subagent_notices(&thread),
            session: outputs().find_map(ToolOutput::session),
        };
        sse::response(&served, &reply, &speaker)
    }
}

impl Model {
    /// `folder` is one that the model's commands can reach.
    pub async fn start(listener: TcpListener, release: Release, folder: &Path) -> Self {
        let steer_gate = folder.join("steered");
        let shared = Arc::new(Shared {
            state: Mutex::default(),
            stalled: Notify::new(),
            release,
            steer_gate,
            cue: cue_in(folder),
        });
        let responder = Arc::clone(&shared);
        // wiremock's own record would keep every request whole, history and all.
        let server = MockServer::builder().listener(listener).disable_request_recording().start().await;
        Mock::given(matchers::method("POST"))
            .and(matchers::path("/v1/responses"))
            .respond_with(move |request: &wiremock::Request| responder.respond(request))
            .mount(&server)
            .await;
        Self { server, shared }
    }

    pub fn url(&self) -> String {
        self.server.uri()
    }

    /// Sets the script of the next turn. With an empty `thread`, it is for the first thread that asks.
    pub fn begin(&self, thread: &str, replies: Vec<Reply>) -> Result<()> {
        let (mut state, gate) = (self.shared.state(), &self.shared.steer_gate);
        let steers = replies.iter().flat_map(|reply| reply.action.calls()).any(|call| matches!(call, Call::Steer(_)));
        if steers && state.gate.is_none() {
            mkfifo(gate, Mode::S_IRWXU).context(gate.display())?;
            state.gate = Some(File::options().read(true).write(true).open(gate).context(gate.display())?);
        }
        state.script.begin(thread, replies);
        Ok(())
    }

    pub fn review_as(&self, approval: Approval) {
        self.shared.state().reviewer_accepts = matches!(approval, Approval::Accept | Approval::AcceptForSession);
    }

    /// Ends the turn: its requests, and the replies that nobody asked for.
    pub fn finish(&self) -> (Vec<Request>, Vec<String>) {
        self.shared.state().script.finish()
    }

    /// The turn's own thread, once that is known.
    pub fn thread(&self) -> Option<String> {
        Some(self.shared.state().script.parent.clone()).filter(|thread| !thread.is_empty())
    }

    /// What the turn's own thread was last answered. Codex is acting on that now.
    pub fn latest_reply(&self) -> Option<Reply> {
        self.shared.state().script.latest.clone()
    }

    /// The model that Codex asked for first.
    pub fn slug(&self) -> Option<String> {
        self.shared.state().slug.clone()
    }

    /// Lets the command of a `steer` reply end.
    pub fn end_steered_command(&self) -> Result<()> {
        self.shared
            .state()
            .gate
            .iter()
            .try_for_each(|mut gate| gate.write_all(b"\n"))
            .context("cannot end the steered command")
    }

    /// Waits until a request has come that the script leaves unanswered.
    pub async fn stalled(&self) {
        self.shared.stalled.notified().await;
    }
}

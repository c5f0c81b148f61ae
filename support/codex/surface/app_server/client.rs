//! The wire of `codex app-server`: one JSON message a line, over stdio.

use std::{collections::VecDeque, ffi::OsString, io, os::fd::AsFd, path::Path, process::ExitStatus, time::Duration};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::unix::pipe,
    time::timeout,
};

use super::message::Incoming;
use crate::{
    codex::{
        self,
        surface::{Deadline, stderr::StderrTail},
    },
    domain::{journal::Breakdown, message::Fact, status::Approval, text},
    sandbox::{Process, Sandbox},
    spec::wording,
};

const MAX_MESSAGE: usize = 16 << 20;
/// For what is kept of one turn's messages.
const MAX_TURN: usize = 64 << 20;
/// Charged for each kept message, however short.
const MESSAGE_OVERHEAD: usize = 1000;
/// How long after its stdout closes Codex may take to exit, for the two to count as one event.
const EXIT_GRACE: Duration = Duration::from_secs(2);

pub(super) struct Client {
    process: Process,
    stdin: Option<pipe::Sender>,
    stdout: BufReader<pipe::Receiver>,
    /// The part of a line that has been read, and of the output that has not been written.
    /// Both live here so that a wait can be dropped at any point.
    line: Vec<u8>,
    unsent: VecDeque<u8>,
    /// Notifications can overtake a response.
    inbox: VecDeque<Incoming>,
    last_id: u64,
    turn_bytes: usize,
    /// All waits share it.
    pub deadline: Deadline,
    approval: Approval,
}

impl Client {
    pub fn start(
        sandbox: &Sandbox,
        codex: &Path,
        flags: &[String],
        variables: &[(String, OsString)],
        deadline: Deadline,
    ) -> io::Result<(Self, StderrTail)> {
        let ((their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let process = sandbox.spawn(
            codex,
            &codex::arguments(flags, &["app-server"]),
            variables,
            [their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()],
        )?;
        let server = Self {
            process,
            stdin: Some(pipe::Sender::from_owned_fd(stdin.into())?),
            stdout: BufReader::new(pipe::Receiver::from_owned_fd(stdout.into())?),
            line: Vec::new(),
            unsent: VecDeque::new(),
            inbox: VecDeque::new(),
            last_id: 0,
            turn_bytes: 0,
            deadline,
            approval: Approval::default(),
        };
        Ok((server, StderrTail::follow(pipe::Receiver::from_owned_fd(stderr.into())?)))
    }

    pub async fn initialize(&mut self) -> Result<(), Breakdown> {
        let client = json!({ "name": "hooktrace", "version": env!("CARGO_PKG_VERSION") });
        self.request("initialize", json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } }))
            .await?;
        self.queue(&json!({ "method": "initialized" }));
        Ok(())
    }

    /// Sets the user's answer to approval requests.
    pub fn begin_turn(&mut self, approval: Approval) {
        (self.approval, self.turn_bytes) = (approval, 0);
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, Breakdown> {
        self.last_id += 1;
        self.queue(&json!({ "id": self.last_id, "method": method, "params": params }));
        let awaited = format!("the answer to `{method}`");
        loop {
            let Some(mut response) = self.deadline.limit(&awaited, self.receive()).await? else { continue };
            if response["id"] != self.last_id {
                continue;
            }
            return match response.get("error") {
                Some(error) => Err(Breakdown::new(format!(
                    "Codex refused `{method}`: {}",
                    error["message"].as_str().unwrap_or_default()
                ))),
                None => Ok(response["result"].take()),
            };
        }
    }

    /// The next message that bears on hooks.
    pub async fn next(&mut self, awaited: &str) -> Result<Incoming, Breakdown> {
        loop {
            if let Some(message) = self.inbox.pop_front() {
                return Ok(message);
            }
            self.deadline.limit(awaited, self.receive()).await?;
        }
    }

    /// The messages that have come and were not asked for yet.
    pub fn drain(&mut self) -> impl Iterator<Item = Incoming> {
        self.inbox.drain(..)
    }

    /// Closes stdin, which is the clean way to stop Codex and the one that runs SessionEnd.
    pub async fn close(mut self) -> Result<(), Breakdown> {
        self.stdin = None;
        let mut discarded = tokio::io::sink();
        let exit = async {
            tokio::select! {
                exit = self.process.wait() => exit,
                _ = tokio::io::copy(&mut self.stdout, &mut discarded) => self.process.wait().await,
            }
        };
        let clean = |exit: Result<ExitStatus, String>| {
            if exit.as_ref().is_ok_and(ExitStatus::success) { Ok(()) } else { Err(exited(exit)) }
        };
        self.deadline.limit("a clean exit", async { clean(exit.await) }).await
    }

    fn queue(&mut self, message: &Value) {
        self.unsent.extend(format!("{message}\n").bytes());
    }

    /// Takes in one line. A response is returned; anything else is answered or put in the inbox.
    async fn receive(&mut self) -> Result<Option<Value>, Breakdown> {
        let line = self.read_line().await?;
        let Ok(message @ Value::Object(_)) = serde_json::from_slice(&line) else {
            return Err(Breakdown::new(format!(
                "Codex printed a line that is not a JSON message (`{}`)",
                text::whole_words(&String::from_utf8_lossy(&line), 200)
            )));
        };
        // The ids of Codex's requests can equal ours, so the method is looked at first.
        let kept = match (message["method"].as_str(), message.get("id")) {
            (None, _) => return Ok(Some(message)),
            (Some(method), Some(id)) => Some(self.answer(id, method, &message["params"])),
            (Some(method), None) => Incoming::from_notification(method, &message["params"]),
        };
        if let Some(kept) = kept {
            self.inbox.push_back(kept);
            self.turn_bytes += line.len() + MESSAGE_OVERHEAD;
        }
        if self.turn_bytes > MAX_TURN {
            return Err(Breakdown::new("Codex sent more than the limit of 64 MiB in one turn"));
        }
        Ok(None)
    }

    async fn read_line(&mut self) -> Result<Vec<u8>, Breakdown> {
        while let (Some(stdin), false) = (&mut self.stdin, self.unsent.is_empty()) {
            match stdin.write(self.unsent.as_slices().0).await {
                Ok(length) => drop(self.unsent.drain(..length)),
                // Reading will tell how Codex ended.
                Err(_) => self.stdin = None,
            }
        }
        let mut limited = (&mut self.stdout).take((MAX_MESSAGE - self.line.len()) as u64);
        tokio::select! {
            biased;
            _ = limited.read_until(b'\n', &mut self.line) => {}
            exit = self.process.wait() => return Err(exited(exit)),
        }
        if self.line.ends_with(b"\n") {
            return Ok(std::mem::take(&mut self.line));
        }
        if self.line.len() >= MAX_MESSAGE {
            return Err(Breakdown::new("Codex sent a message past the limit of 16 MiB"));
        }
        Err(timeout(EXIT_GRACE, self.process.wait())
            .await
            .map_or_else(|_| Breakdown::new("Codex closed its stdout"), exited))
    }

    fn answer(&mut self, id: &Value, method: &str, params: &Value) -> Incoming {
        let result = match (method, self.approval) {
            ("item/commandExecution/requestApproval" | "item/fileChange/requestApproval", decision) => {
                json!({ "decision": decision })
            }
            ("mcpServer/elicitation/request", Approval::Accept | Approval::AcceptForSession) => {
                json!({ "action": "accept", "content": {} })
            }
            ("mcpServer/elicitation/request", action) => json!({ "action": action }),
            _ => {
                self.queue(&json!({ "id": id, "error": { "code": -32601, "message": "hooktrace does not know this request" } }));
                return Incoming::about(params, Fact::Unknown(method.into()));
            }
        };
        self.queue(&json!({ "id": id, "result": result }));
        let (call, is_retry) =
            (params["itemId"].as_str().map(Into::into), params["reason"].as_str().is_some_and(wording::is_retry));
        Incoming::about(params, Fact::Approval { call, answer: self.approval, is_retry })
    }
}

fn exited(exit: Result<ExitStatus, String>) -> Breakdown {
    match exit {
        Ok(status) => Breakdown { what: format!("Codex ended ({status})"), exit: Some(status.into()), waited: None },
        Err(cause) => Breakdown::new(cause),
    }
}

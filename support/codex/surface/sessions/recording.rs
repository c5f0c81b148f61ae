//! One of the user's sessions, as turns that can be played.

use std::{
    collections::{BTreeSet, HashMap},
    path::Path,
};

use regex::{Captures, Regex};
use serde_json::Value;

use super::{calls, lines::Lines};
use crate::{
    codex::surface::tail::text,
    domain::{
        call::{Action, Call, Reply, Returned},
        error::Result,
        journal::Move,
    },
    scenario::{Step, WORKSPACE},
    spec::tool_output::ToolOutput,
};

/// A usage over any model's limit, after which Codex compacts by itself.
const FULL: u64 = 10_000_000;

#[derive(Default)]
pub(crate) struct Recording {
    pub turns: Vec<RecordedTurn>,
    /// The line and the kind of each thing that cannot be replayed.
    pub left_out: Vec<(usize, String)>,
}

#[derive(Clone, Default)]
pub(crate) struct RecordedTurn {
    /// The session's folder stands in it as [`WORKSPACE`].
    pub step: Step,
    /// Where its prompt stands in the file.
    pub line: usize,
    /// And each of its calls.
    pub lines: Vec<usize>,
    /// The folders that the session was in meanwhile.
    folders: BTreeSet<String>,
    answer: String,
    is_aborted: bool,
}

/// A turn, and a reply in it.
type Place = (usize, usize);

#[derive(Default)]
struct Reader {
    recording: Recording,
    line: usize,
    cwd: String,
    /// The id of a fork. Ids rise with time, so the turns that it copied from its parent have lower ones.
    fork: Option<String>,
    is_in_copy: bool,
    /// Then the commands of scripts are recorded.
    is_paginated: bool,
    /// The id of the latest script.
    script: String,
    is_in_a_turn: bool,
    /// The call that each id's output belongs to. A command that runs on gives its last output to a `write_stdin`.
    outputs: HashMap<String, Place>,
    running: HashMap<i64, Place>,
    /// Each other call is left out, unless the record of its end tells enough.
    others: HashMap<String, (usize, String)>,
}

impl Recording {
    pub fn read(file: &Path) -> Result<Self> {
        let mut lines = Lines::of(file)?;
        let start = lines.start()?;
        let mut reader = Reader {
            cwd: text(&start["cwd"]),
            fork: start["forked_from_id"].is_string().then(|| text(&start["id"])),
            is_paginated: start["history_mode"] == "paginated",
            ..Reader::default()
        };
        while let Some(record) = lines.next()? {
            reader.line = lines.number;
            reader.read(&record);
        }
        Ok(reader.finish())
    }

    /// None if it has fewer prompts than `number`, which counts from 1.
    pub fn only_turn(mut self, number: usize) -> Option<Self> {
        let mut prompts = self.turns.into_iter().filter(|turn| turn.step.prompt.is_some()).skip(number - 1);
        let turn = prompts.next()?;
        let lines = turn.line..prompts.next().map_or(usize::MAX, |next| next.line);
        self.left_out.retain(|(line, _)| lines.contains(line));
        Some(Self { turns: vec![turn], left_out: self.left_out })
    }

    pub fn leave_out_mcp_calls(&mut self, why: &str) {
        let is_mcp = |reply: &Reply| matches!(reply.action.calls(), [Call::Mcp { .. }]);
        for RecordedTurn { step, lines, .. } in &mut self.turns {
            let mut calls = step.replies.iter().filter(|reply| reply.returns.is_some());
            let left = lines.extract_if(.., |_| calls.next().is_some_and(is_mcp));
            self.left_out.extend(left.map(|line| (line, why.into())));
            // The summary of a compaction goes with the call that sets it off.
            let mut was_due = false;
            step.replies.retain(|reply| {
                !std::mem::replace(&mut was_due, is_mcp(reply) && reply.tokens.is_some()) && !is_mcp(reply)
            });
        }
    }
}

impl Reader {
    fn read(&mut self, record: &Value) {
        let payload = &record["payload"];
        let kind = payload["type"].as_str().unwrap_or_default();
        if kind == "task_started" {
            self.is_in_a_turn = false;
            self.is_in_copy =
                self.fork.as_deref().zip(payload["turn_id"].as_str()).is_some_and(|(fork, turn)| turn < fork);
        }
        match record["type"].as_str() {
            None => self.leave_out("lines that are damaged or cut off"),
            Some(_) if self.is_in_copy && kind.ends_with("_call") => {
                self.leave_out("calls that a fork copied from its parent")
            }
            Some(_) if self.is_in_copy => {}
            Some("turn_context") => self.cwd = payload["cwd"].as_str().map_or(self.cwd.clone(), Into::into),
            Some("compacted") => self.compaction(&text(&payload["message"])),
            Some("response_item") if kind.ends_with("_call") => self.call(kind, payload),
            Some("response_item") if kind.ends_with("_call_output") => self.output(payload),
            Some("event_msg") if kind == "item_completed" => {
                self.event(&payload["item"], &text(&payload["item"]["id"]))
            }
            Some("event_msg") => self.event(payload, &text(&payload["call_id"])),
            Some(_) => {}
        }
    }

    /// Newer releases write items, whose names are capitalised.
    fn event(&mut self, event: &Value, id: &str) {
        let parts = || event["content"].as_array().into_iter().flatten().map(|part| text(&part["text"])).collect();
        let said = || event["message"].as_str().map_or_else(parts, String::from);
        let is_in_a_script = id.starts_with("exec-");
        match event["type"].as_str().unwrap_or_default() {
            "user_message" | "UserMessage" => self.prompt(said()),
            "agent_message" | "AgentMessage" if self.is_in_a_turn => self.turn().answer = said(),
            kind @ ("task_complete" | "turn_aborted") if self.is_in_a_turn => {
                let turn = self.turn();
                turn.answer = event["last_agent_message"].as_str().map_or(turn.answer.clone(), Into::into);
                turn.is_aborted = kind == "turn_aborted";
                self.is_in_a_turn = false;
            }
            "CommandExecution" if is_in_a_script => {
                self.add_ended(calls::ended_command(event), "commands that cannot be read")
            }
            "patch_apply_end" | "FileChange" if is_in_a_script => {
                self.add_ended(calls::ended_patch(event), "patches that cannot be read")
            }
            "mcp_tool_call_end" | "McpToolCall" => {
                self.others.remove(id);
                self.add_ended(calls::ended_mcp_call(event), "calls of connectors, which need a login");
            }
            _ => {}
        }
    }

    fn leave_out(&mut self, what: &str) {
        self.recording.left_out.push((self.line, what.into()));
    }

    fn prompt(&mut self, prompt: String) {
        let prompt = Some(if prompt.trim().is_empty() { "[a picture]".into() } else { prompt });
        // A review has its request twice.
        if !(self.is_in_a_turn && self.turn().step.prompt == prompt && self.turn().lines.is_empty()) {
            let step = Step { prompt, ..Step::default() };
            self.recording.turns.push(RecordedTurn {
                step,
                line: self.line,
                folders: [self.cwd.clone()].into(),
                ..RecordedTurn::default()
            });
            self.is_in_a_turn = true;
        }
    }

    /// Codex can start a turn by itself, as it does towards a goal.
    fn turn(&mut self) -> &mut RecordedTurn {
        if !self.is_in_a_turn {
            self.prompt("Go on.".into());
        }
        self.recording.turns.last_mut().expect("a prompt starts a turn")
    }

    fn add(&mut self, reply: Reply) -> Place {
        let (line, cwd) = (self.line, self.cwd.clone());
        let turn = self.turn();
        turn.folders.insert(cwd);
        turn.lines.push(line);
        turn.step.replies.push(reply);
        let index = turn.step.replies.len() - 1;
        (self.recording.turns.len() - 1, index)
    }

    fn add_ended(&mut self, reply: Option<Reply>, or_else: &str) {
        self.others.remove(&self.script);
        match reply {
            Some(reply) => _ = self.add(reply),
            None => self.leave_out(or_else),
        }
    }

    fn call(&mut self, kind: &str, item: &Value) {
        let (id, arguments) = (text(&item["call_id"]), calls::arguments(item));
        let tool = item["name"].as_str().unwrap_or(kind.trim_end_matches("_call"));
        let is_codexs_own = !text(&item["namespace"]).starts_with("mcp__");
        if let Some(reply) = calls::direct(tool, &arguments).filter(|_| is_codexs_own) {
            let place = self.add(reply);
            self.outputs.insert(id, place);
            return;
        }
        match tool {
            "write_stdin" => {
                let place = arguments["session_id"].as_i64().and_then(|session| self.running.get(&session));
                self.outputs.extend(place.map(|place| (id, *place)));
                if !text(&arguments["chars"]).is_empty() {
                    self.leave_out("typed inputs, which no hook is asked about");
                }
            }
            "wait" => {}
            "exec" if self.is_paginated => {
                self.others.insert(id.clone(), (self.line, "code-mode scripts that left no record of a call".into()));
                self.script = id;
            }
            "exec" => self.leave_out("code-mode scripts, whose commands were not recorded"),
            _ if id.is_empty() => self.leave_out(&format!("calls of `{tool}`")),
            _ => _ = self.others.insert(id, (self.line, format!("calls of `{tool}`"))),
        }
    }

    fn output(&mut self, item: &Value) {
        let Some(place @ (turn, index)) = self.outputs.remove(&text(&item["call_id"])) else { return };
        let (said, reply) = (calls::output(item), &mut self.recording.turns[turn].step.replies[index]);
        let output = ToolOutput(&said);
        self.running.extend(output.session().map(|session| (session, place)));
        if let [Call::Patch { .. }] = reply.action.calls() {
            reply.returns = Some(Returned::of_a_patch(output.is_from_an_applied_patch()));
        } else if let Some(returned) = output.process() {
            reply.returns = Some(returned);
        }
    }

    fn compaction(&mut self, summary: &str) {
        let summary = Reply::say(if summary.is_empty() { "A summary." } else { summary });
        if self.is_in_a_turn
            && let Some(last) = self.turn().step.replies.last_mut().filter(|last| last.returns.is_some())
        {
            last.tokens = Some(FULL);
            return self.turn().step.replies.push(summary);
        }
        let is_before_its_turn = self.is_in_a_turn && self.turn().lines.is_empty();
        let at = self.recording.turns.len() - usize::from(is_before_its_turn);
        let step = Step { action: Move::Compact, replies: vec![summary], ..Step::default() };
        if at > 0 && (is_before_its_turn || !self.is_in_a_turn) {
            self.recording.turns.insert(at, RecordedTurn { step, line: self.line, ..RecordedTurn::default() });
        } else {
            self.leave_out("compactions with no work before them");
        }
    }

    fn finish(mut self) -> Recording {
        self.recording.left_out.extend(self.others.into_values());
        for turn in self.recording.turns.iter_mut().filter(|turn| turn.step.action == Move::Prompt) {
            let answer = if turn.answer.trim().is_empty() { "Done." } else { &turn.answer };
            // Each time that a Stop hook blocks takes one more answer.
            turn.step.replies.push(if turn.is_aborted { Action::Stall.into() } else { Reply::say(answer).repeat() });
            // A folder within another comes after it.
            turn.folders.clone().iter().for_each(|folder| turn.move_to_the_workspace(folder));
        }
        self.recording
    }
}

impl RecordedTurn {
    fn move_to_the_workspace(&mut self, cwd: &str) {
        let cwd = cwd.trim_end_matches(['/', '\\']);
        // `/app` is no part of `/apple`, or of `src/app`.
        let pattern = format!(r"(^|[^\w.~-]|\\n){}($|[^\w.-]|\.(?:$|\s))", regex::escape(cwd));
        if let Some(folder) = Regex::new(&pattern).ok().filter(|_| !cwd.is_empty()) {
            let moved = |found: &Captures| format!("{}{WORKSPACE}{}", &found[1], &found[2]);
            self.step.change_texts(&|text| folder.replace_all(&folder.replace_all(text, moved), moved).into());
        }
        for reply in &mut self.step.replies {
            if let Action::Calls(calls) = &mut reply.action
                && let [Call::Shell(shell)] = &mut calls[..]
            {
                shell.workdir.take_if(|folder| folder == WORKSPACE);
            }
        }
    }
}

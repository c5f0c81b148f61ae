//! Many calls in one turn, one after another, and what came of each.
//!
//! Hooks that run side by side can share a file or starve one another. A request for each call
//! would keep them apart, but costs several times as much as the call.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use crate::{
    domain::{
        call::{Action, Call, Reply},
        event::Event,
        journal::TurnLog,
        ledger::Heard,
        matcher,
        report::{Fact, Run},
        status::Approval,
        tool_output::ToolOutput,
    },
    scenario::Step,
};

/// Codex runs the calls of a reply side by side, but waits for all before a tool that it does not know.
const PAUSE: &str = "hooktrace_pause";
const SCRIPT: &str = r#"// @exec: {"yield_time_ms": 600000}
for (const [tool, input] of CALLS) {
  let answer;
  try {
    answer = tools[tool] ? JSON.stringify(await tools[tool](input)) : `unsupported call: ${tool}`;
  } catch (error) {
    answer = error;
  }
  text(JSON.stringify(String(answer).slice(0, 160).toWellFormed()));
}"#;

/// How the model makes its calls.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Manner {
    pub in_script: bool,
    pub in_subagent: bool,
}

pub(super) fn step(calls: &[Call], manner: Manner) -> Step {
    let mut reply = if manner.in_script {
        let calls: Vec<_> = calls.iter().map(in_script).collect();
        Call::Code(SCRIPT.replace("CALLS", &json!(calls).to_string())).into()
    } else {
        let pause = Call::Tool { name: PAUSE.into(), namespace: None, args: json!({}) };
        Reply::from(Action::Calls(calls.iter().flat_map(|call| [pause.clone(), call.clone()]).skip(1).collect()))
    };
    if manner.in_subagent {
        let child = vec![reply, Reply::say("Done.").repeat()];
        reply = Call::Spawn { task: "Do the next steps.".into(), agent_type: None, child }.into();
    }
    Step { approval: Approval::Decline, ..Step::prompt("Go on.", [reply]) }
}

/// The tool's name in a script, and its input.
pub(super) fn in_script(call: &Call) -> (String, Value) {
    match call {
        Call::Tool { name, args, .. } => (name.clone(), args.clone()),
        Call::Mcp { server, tool, args } => (matcher::mcp_name(server, tool), args.clone()),
        Call::Patch { heredoc: false, .. } => ("apply_patch".into(), json!(call.command())),
        other => unreachable!("no row is sent as {other:?}, which has no lock"),
    }
}

/// The scripted calls of a turn, each with its thread, its id and the answer to it.
pub(super) fn answered(log: &TurnLog) -> Vec<(&str, String, &Call, Option<&str>)> {
    let inputs = log.requests.iter().flat_map(|request| request.new.iter().map(move |input| (request, input)));
    let answers: HashMap<_, _> = inputs
        .filter_map(|(request, input)| Some(((&*request.thread, input.call.as_deref()?), &*input.text)))
        .collect();
    let mut calls = Vec::new();
    for request in &log.requests {
        for (id, call) in request.served.iter().flat_map(|served| served.calls()) {
            let answer = answers.get(&(&*request.thread, &*id)).copied();
            calls.push((&*request.thread, id, call, answer));
        }
    }
    calls.retain(|(_, _, call, _)| !matches!(call, Call::Tool { name, .. } if name == PAUSE));
    calls
}

/// What came of each of the `count` calls that [`step`] put in this turn.
pub(super) fn hear(log: &TurnLog, count: usize, manner: Manner) -> Vec<Heard> {
    let mut calls = answered(log);
    if calls.len() > 1 && manner.in_subagent {
        calls.remove(0);
    }
    let Some(&(thread, _, first, answer)) = calls.first() else { return vec![Heard::default(); count] };
    let runs = Runs::of(log, thread);
    if matches!(first, Call::Spawn { .. }) {
        // No subagent started, so what came of that stands for every call.
        return vec![Heard { runs: runs.all(), answer: answer.map(Into::into), is_clear: true }; count];
    }
    let (ids, answers): (Vec<Option<&str>>, Vec<_>) = if manner.in_script {
        // Codex makes up these ids. The calls are to one tool, so the hooks are asked about all or about none.
        let ids = runs.in_order.iter().copied().filter(|_| runs.in_order.len() == count);
        (ids.collect(), script_answers(answer, count))
    } else {
        calls.iter().map(|(_, id, _, answer)| (Some(&**id), answer.map(String::from))).unzip()
    };
    let heard = |(index, answer): (usize, Option<String>)| {
        if count == 1 || runs.in_order.is_empty() {
            return Heard { runs: runs.all(), is_clear: count == 1 || answer.is_some(), answer };
        }
        let id = ids.get(index).copied().flatten();
        let is_clear =
            id.is_some() && answer.is_some() && !runs.overlapping.contains(&id) && !runs.ends.contains_key(&None);
        Heard { runs: runs.ends.get(&id).cloned().unwrap_or_default(), answer, is_clear }
    };
    answers.into_iter().enumerate().map(heard).collect()
}

fn script_answers(output: Option<&str>, count: usize) -> Vec<Option<String>> {
    let Some(output) = output.map(ToolOutput) else { return vec![None; count] };
    let answers: Vec<_> = output.body().lines().filter_map(|line| serde_json::from_str(line).ok()).map(Some).collect();
    match answers.len() == count {
        true => answers,
        false => vec![(count == 1 || !output.0.starts_with("Script ")).then(|| output.body().into()); count],
    }
}

/// The PreToolUse runs of one thread, by the id of their call. Old releases give none.
#[derive(Default)]
struct Runs<'a> {
    ends: HashMap<Option<&'a str>, Vec<usize>>,
    in_order: Vec<Option<&'a str>>,
    overlapping: HashSet<Option<&'a str>>,
}

impl<'a> Runs<'a> {
    fn of(log: &'a TurnLog, thread: &str) -> Self {
        let is_a_guard = |run: &Run| Event::named(&run.event) == Some(Event::PreToolUse);
        let (mut runs, mut running) = (Self::default(), HashSet::new());
        for (place, report) in log.reports.iter().enumerate().filter(|(_, report)| report.thread == thread) {
            match &report.fact {
                Fact::HookStarted(run) if is_a_guard(run) => {
                    running.insert(run.call.as_deref());
                    runs.overlapping.extend(running.iter().filter(|_| running.len() > 1));
                }
                // Codex tells of the ends of a call's hooks together, once the slowest has ended.
                Fact::HookEnded(run) if is_a_guard(run) => {
                    let call = run.call.as_deref();
                    running.remove(&call);
                    runs.in_order.extend((!runs.ends.contains_key(&call)).then_some(call));
                    runs.ends.entry(call).or_default().push(place);
                }
                _ => {}
            }
        }
        runs
    }

    fn all(&self) -> Vec<usize> {
        self.in_order.iter().flat_map(|call| self.ends[call].clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{
        report::Report,
        request::{Input, Request, Served},
        status::Status,
    };

    /// Codex lets calls overlap too seldom for a test to wait for it.
    #[test]
    fn calls_whose_hooks_overlap_are_not_clear() {
        let manner = Manner { in_script: false, in_subagent: false };
        let action = step(&["a", "b", "c"].map(Call::shell), manner).replies.remove(0).action;
        let id = |call: usize| format!("reply-1-call-{}", 2 * call + 1);
        let asks = Request { served: Some(Served { id: "reply-1".into(), action }), ..Request::default() };
        let new = (0..3).map(|call| Input { call: Some(id(call)), text: "No.".into() }).collect();
        let report = |(fact, call): (fn(Run) -> Fact, usize)| {
            let (event, status) = ("preToolUse".into(), Status::Completed.into());
            let (file, source, entries) = Default::default();
            let run = Run {
                id: id(call),
                event,
                call: Some(id(call)),
                file,
                source,
                order: 0,
                status,
                status_message: None,
                millis: None,
                entries,
            };
            Report { thread: String::new(), fact: fact(run) }
        };
        let [start, end]: [fn(Run) -> Fact; 2] = [Fact::HookStarted, Fact::HookEnded];
        let reports = [(start, 0), (end, 0), (start, 1), (start, 2), (end, 2), (end, 1)].map(report).into();
        let log =
            TurnLog { reports, requests: vec![asks, Request { new, ..Request::default() }], ..TurnLog::default() };
        let heard: Vec<_> = hear(&log, 3, manner).into_iter().map(|heard| (heard.runs, heard.is_clear)).collect();
        assert_eq!(heard, [(vec![1], true), (vec![5], false), (vec![4], false)]);
    }
}

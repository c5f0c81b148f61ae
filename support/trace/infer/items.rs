//! What Codex did with each reply: as the surface told it, or else as the model's next request shows it.

use std::collections::{HashMap, HashSet};

use super::Turn;
use crate::{
    domain::{
        axis::SurfaceName,
        call::{Action, Call},
        event::Event,
        message::{Fact, Item, ItemStatus},
        request::{ID_PREFIX, Request},
        status::Approval,
    },
    spec::{tool_output::ToolOutput, wording},
};

/// How Codex's own request for a summary begins.
const SUMMARY_PROMPT: &str = "You are performing a CONTEXT CHECKPOINT COMPACTION";
const PATCHED: &str = "Success. Updated the following files:";
/// What the model is told when `codex exec` has turned an approval down.
const NOT_APPROVED: [&str; 2] = ["approval request failed", "interactive approval is unavailable in exec mode"];

/// The facts of one reply.
#[derive(Default)]
pub(super) struct Items {
    /// Before any of its hooks.
    pub opening: Vec<Fact>,
    /// After the hooks that can refuse its calls.
    pub doings: Vec<Fact>,
}

struct Scripted<'a> {
    id: String,
    call: &'a Call,
    /// The index of its request.
    request: usize,
    output: Option<ToolOutput<'a>>,
}

fn item(id: &str, item: Item) -> Fact {
    // The trace takes a command that it first meets at its end for one of an earlier turn.
    Fact::Item { id: id.into(), completed: !matches!(item, Item::Command { .. }), item }
}

impl Items {
    /// One for each of a thread's requests.
    pub fn of(turn: &Turn, thread: &str, requests: &[&Request]) -> Vec<Self> {
        let mut outputs = HashMap::new();
        for input in requests.iter().flat_map(|request| &request.new) {
            input.call.iter().for_each(|id| _ = outputs.entry(&**id).or_insert(ToolOutput(&input.text)));
        }
        let mut calls = Vec::new();
        for (request, served) in requests.iter().enumerate().filter_map(|(at, it)| Some((at, it.served.as_ref()?))) {
            calls.extend(served.calls().map(|(id, call)| Scripted {
                output: outputs.get(&*id).copied(),
                id,
                call,
                request,
            }));
        }
        let mut all: Vec<_> =
            requests.iter().map(|request| Self { opening: message(request), doings: Vec::new() }).collect();
        let mut has_item = add_told(turn, thread, requests, &calls, &mut all);
        let mut unnamed = pair_commands(turn, thread, &calls);
        unnamed.extend(pair_mcp_calls(turn, thread, &calls));
        for (index, scripted) in calls.iter().enumerate() {
            let (Scripted { id, request, output, .. }, its) = (scripted, &mut all[scripted.request]);
            if output.is_some_and(|it| it.script_completed() || it.script_failed()) && its.opening.is_empty() {
                its.opening.extend(requests[*request].served.iter().map(|served| Fact::ReplyBegan(served.id.clone())));
            }
            let is_turned_down = |it: ToolOutput| {
                !it.is_from_a_process() && !it.is_blocked() && NOT_APPROVED.iter().any(|words| it.0.contains(words))
            };
            if turn.surface == SurfaceName::Exec && output.is_some_and(is_turned_down) {
                its.doings.push(Fact::Approval { call: Some(id.clone()), answer: Approval::Decline, is_retry: false });
            }
            if has_item.insert(index) {
                its.doings.extend(unnamed.remove(&index).or_else(|| by_output(turn, scripted)).map(|it| item(id, it)));
            }
        }
        all
    }
}

fn message(request: &Request) -> Vec<Fact> {
    let is_summary = request.new.last().is_some_and(|input| input.text.starts_with(SUMMARY_PROMPT));
    match request.served.as_ref().map(|served| (&served.id, &served.action)) {
        Some((id, Action::Say(_))) if is_summary => vec![item(id, Item::Compaction)],
        Some((id, Action::Say(text))) => vec![item(id, Item::AgentMessage(text.clone()))],
        _ => Vec::new(),
    }
}

/// Adds the items and approvals that name their call. Gives the calls that thereby have an item.
fn add_told(turn: &Turn, thread: &str, requests: &[&Request], calls: &[Scripted], all: &mut [Items]) -> HashSet<usize> {
    let by_id: HashMap<_, _> = calls.iter().enumerate().map(|(index, it)| (&*it.id, index)).collect();
    let mut heredocs =
        calls.iter().enumerate().filter(|(_, it)| matches!(it.call, Call::Patch { heredoc: true, .. })).peekable();
    let (mut has_item, mut script) = (HashSet::new(), None);
    for fact in turn.told_of(thread) {
        match fact {
            Fact::ReplyBegan(id) => {
                script = requests.iter().position(|it| it.served.as_ref().is_some_and(|served| served.id == *id));
                script.iter().for_each(|&request| all[request].opening.push(fact.clone()));
            }
            Fact::Approval { call, .. } => {
                let named = call.as_deref().and_then(|id| by_id.get(id)).map(|&call| calls[call].request);
                let request =
                    named.or(script).or_else(|| Some(heredocs.peek()?.1.request)).or(calls.last().map(|it| it.request));
                request.iter().for_each(|&request| all[request].doings.push(fact.clone()));
            }
            Fact::Item { item: Item::AgentMessage(_) | Item::Compaction, .. } => {}
            Fact::Item { id, item: told, .. } if !id.is_empty() => {
                // Codex makes up an id for each call within a script, and for the patch within a heredoc.
                let owners: Vec<_> = match (by_id.get(&**id), script) {
                    (Some(&call), _) => vec![call],
                    _ if id.starts_with(ID_PREFIX) => continue,
                    (None, Some(request)) => (0..calls.len()).filter(|&call| calls[call].request == request).collect(),
                    (None, None) => heredocs.next().map(|(call, _)| call).into_iter().collect(),
                };
                owners.first().iter().for_each(|&&call| all[calls[call].request].doings.push(item(id, told.clone())));
                has_item.extend(owners);
            }
            _ => {}
        }
    }
    has_item
}

fn unnamed<'a>(turn: &Turn<'a>, thread: &str) -> impl Iterator<Item = &'a Item> {
    turn.told_of(thread).filter_map(|fact| match fact {
        Fact::Item { id, item, .. } if id.is_empty() => Some(item),
        _ => None,
    })
}

/// Finds the call of each command that was shown: by its text, and else by its place among those that hooks rewrote.
fn pair_commands(turn: &Turn, thread: &str, calls: &[Scripted]) -> HashMap<usize, Item> {
    let after_calls = turn.log.observations.iter().filter(|seen| Event::named(&seen.event) == Some(Event::PostToolUse));
    let has_post_hook: HashSet<_> =
        after_calls.filter_map(|seen| seen.payload()["tool_use_id"].as_str().map(String::from)).collect();
    // An output can be a hook's, or Codex's word that the command was interrupted.
    let may_have_run = |it: &Scripted| {
        let is_a_command = it.call.is_shell() && !matches!(it.call, Call::Patch { .. });
        is_a_command && (it.output.is_none_or(ToolOutput::is_from_a_process) || has_post_hook.contains(&it.id))
    };
    let mut free: Vec<_> = (0..calls.len()).filter(|&call| may_have_run(&calls[call])).collect();
    let (mut paired, mut others) = (HashMap::new(), Vec::new());
    for shown in unnamed(turn, thread) {
        let Item::Command { command, .. } = shown else { continue };
        let is_it = |&call: &usize| calls[call].call.command().is_some_and(|it| wording::shows_command(command, &it));
        match free.iter().position(is_it) {
            Some(place) => _ = paired.insert(free.remove(place), shown.clone()),
            None => others.push(shown.clone()),
        }
    }
    if free.len() == others.len() {
        paired.extend(free.into_iter().zip(others));
    }
    paired
}

/// The releases that name no MCP call cannot rewrite one either, so it has the script's arguments.
fn pair_mcp_calls(turn: &Turn, thread: &str, calls: &[Scripted]) -> Vec<(usize, Item)> {
    let statuses =
        unnamed(turn, thread).filter_map(|it| if let Item::McpCall { status, .. } = it { Some(*status) } else { None });
    let statuses: Vec<_> = statuses.collect();
    let answered =
        calls.iter().enumerate().filter(|(_, it)| it.output.is_some_and(|it| !it.is_blocked() && !it.is_unsupported()));
    let made: Vec<_> = answered
        .filter_map(|(at, it)| if let Call::Mcp { args, .. } = it.call { Some((at, args)) } else { None })
        .collect();
    let pairs = made.iter().zip(&statuses).filter(|_| made.len() == statuses.len());
    pairs.map(|(&(at, args), &status)| (at, Item::McpCall { arguments: args.clone(), status })).collect()
}

/// The item that a call's output bears witness to. The trace reads a command's output by itself.
fn by_output(turn: &Turn, scripted: &Scripted) -> Option<Item> {
    let (output, status) = (scripted.output?, ItemStatus::Completed);
    match scripted.call {
        Call::Patch { .. } => {
            output.0.contains(PATCHED).then(|| Item::FileChange { paths: Vec::new(), diff: String::new(), status })
        }
        Call::Mcp { args, .. } => {
            let is_a_result = output.0.starts_with("Wall time:") || output.0.starts_with("[{");
            is_a_result.then(|| Item::McpCall { arguments: args.clone(), status })
        }
        Call::Spawn { task, .. } => {
            let answer = output.json();
            let was_given_it = |request: &&Request| {
                request.thread != turn.log.thread
                    && request.new.iter().any(|input| input.text.ends_with(&format!("\n{task}")))
            };
            let by_task =
                || answer.get("task_name").and(turn.log.requests.iter().find(was_given_it)).map(|it| &*it.thread);
            answer["agent_id"].as_str().or_else(by_task).map(|child| Item::Spawned(vec![child.into()]))
        }
        _ => None,
    }
}

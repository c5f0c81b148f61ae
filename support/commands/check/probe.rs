//! The scenarios that `check` writes to trigger each event and matcher.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::json;

use crate::{
    Event, Reply, Scenario, Turn,
    inventory::Handler,
    scenario::{Action, Call, McpTool, Move, Thread},
};

const PATCH: &str = "*** Add File: hooktrace_probe.py\n+print(\"hello\")";
const CONTEXT_LIMIT: u64 = 100_000;

/// What the user and the model say in every probe.
pub(crate) struct Script {
    pub prompt: String,
    pub commands: Vec<String>,
}

impl Script {
    /// After `calls`, the model answers for as long as it is asked.
    fn turn(&self, calls: impl IntoIterator<Item = Reply>, awaited: &[Event]) -> Turn {
        let turn = Turn::new(&self.prompt).model(calls.into_iter().chain([Reply::say("Done.").repeat()]));
        Turn { awaits: awaited.iter().map(Event::to_string).collect(), ..turn }
    }

    fn on(&self, thread: Thread) -> Turn {
        Turn { thread: Some(thread), ..self.turn([], &[Event::SessionStart]) }
    }
}

fn action(action: Move) -> Turn {
    Turn {
        action,
        model: (action == Move::Compact).then(|| vec![Reply::say("A summary.").repeat()]),
        ..Turn::default()
    }
}

/// An ordinary turn, which also tells what is declared.
pub(super) fn first(subject: &Scenario, script: &Script) -> Scenario {
    use Event::{PostModelRequest, PostToolUse, PreModelRequest, PreToolUse, SessionStart, Stop, UserPromptSubmit};
    let calls = script.commands.iter().map(Reply::shell).chain([Reply::patch(PATCH)]);
    let awaited = [SessionStart, UserPromptSubmit, PreModelRequest, PostModelRequest, PreToolUse, PostToolUse, Stop];
    subject.clone().turn(script.turn(calls, &awaited))
}

/// Probes for the loaded hooks that the first one did not trigger.
pub(super) fn further(subject: &Scenario, script: &Script, waiting: &[Arc<Handler>]) -> Vec<Scenario> {
    let of = |events: &[Event]| -> Vec<&Handler> {
        waiting
            .iter()
            .map(|handler| &**handler)
            .filter(|handler| handler.known_event().is_some_and(|event| events.contains(&event)))
            .collect()
    };
    let starts_on = |source: &str| of(&[Event::SessionStart]).iter().any(|handler| handler.matches(source));
    let with = |turns: Vec<Turn>| Scenario { turns, ..subject.clone() };
    let mut probes = Vec::new();

    let around_tools = [Event::PreToolUse, Event::PostToolUse];
    let tools = Tools::matched_by(&of(&around_tools));
    if !tools.calls.is_empty() {
        probes.push(tools.added_to(with(vec![script.turn(tools.replies(), &around_tools)])));
    }
    let guards = of(&[Event::PermissionRequest]);
    if !guards.is_empty() {
        let tools = Tools::matched_by(&guards);
        let escalated =
            script.commands.iter().map(|command| Call::Shell { command: command.clone(), escalate: true }.into());
        let calls = escalated.chain([Reply::patch(PATCH)]).chain(tools.replies());
        let probe = tools.added_to(with(vec![script.turn(calls, &[Event::PermissionRequest])]));
        probes.push(Scenario {
            approval_policy: Some("on-request".into()),
            sandbox: Some("read-only".into()),
            ..probe
        });
    }
    let around_compaction = [Event::PreCompact, Event::PostCompact];
    if !of(&around_compaction).is_empty() || starts_on("compact") {
        let awaited = [Event::PreCompact, Event::PostCompact, Event::SessionStart];
        let too_long = Reply { tokens: Some(2 * CONTEXT_LIMIT), ..Reply::say("A long answer.") };
        let turns =
            vec![script.turn([], &[]), action(Move::Compact), script.turn([too_long], &[]), script.turn([], &awaited)];
        probes.push(with(turns).flag(format!("model_auto_compact_token_limit={CONTEXT_LIMIT}")));
    }
    let around_subagents = [Event::SubagentStart, Event::SubagentStop];
    for agent_type in agent_types(&of(&around_subagents)) {
        let probe = with(vec![script.turn(delegation(Some(agent_type.clone())), &around_subagents)]);
        probes.push(if agent_type == "default" {
            probe
        } else {
            probe.flag(format!("agents.{agent_type}.description=\"A probe.\""))
        });
    }
    let threads = [("resume", Thread::Resume), ("fork", Thread::Fork), ("clear", Thread::Clear)];
    let later: Vec<_> =
        threads.into_iter().filter(|(source, _)| starts_on(source)).map(|(_, thread)| script.on(thread)).collect();
    if !later.is_empty() {
        probes.push(with([vec![script.turn([], &[])], later].concat()));
    }
    if !of(&[Event::Interrupt]).is_empty() {
        probes.push(with(vec![script.turn([Action::Stall.into()], &[Event::Interrupt])]));
    }
    // At shutdown only the observer sees SessionEnd, and there may be none.
    if !of(&[Event::SessionEnd]).is_empty() {
        probes.push(with(vec![script.turn([], &[]), action(Move::Archive)]));
    }
    probes
}

fn delegation(agent_type: Option<String>) -> [Reply; 2] {
    let spawn = Call::Spawn { task: "Look around.".into(), agent_type, child: vec![Reply::say("Done.").repeat()] };
    [spawn.into(), Call::Wait.into()]
}

/// Names that a matcher may fit: each of its alternatives, with wildcards filled in.
fn guesses(handler: &Handler) -> Vec<String> {
    let matcher = handler.matcher.as_deref().unwrap_or_default().replace("(?i)", "").replace("(?:", "(");
    let matcher =
        [".*", ".+", "\\w+", "\\w*"].iter().fold(matcher, |matcher, wildcard| matcher.replace(wildcard, "probe"));
    let (prefix, rest) = matcher.split_once('(').unwrap_or(("", &matcher));
    let (group, suffix) = rest.split_once(')').unwrap_or((rest, ""));
    let expanded =
        group.split('|').map(|alternative| format!("{prefix}{alternative}{suffix}")).collect::<Vec<_>>().join("|");
    let name =
        |guess: &str| guess.chars().filter(|c| c.is_ascii_alphanumeric() || "_-".contains(*c)).collect::<String>();
    expanded.split('|').map(name).filter(|name| !name.is_empty()).collect()
}

fn agent_types(handlers: &[&Handler]) -> BTreeSet<String> {
    let its_type = |handler: &&Handler| {
        ["default".to_owned()].into_iter().chain(guesses(handler)).find(|name| handler.matches(name))
    };
    handlers.iter().filter_map(its_type).collect()
}

/// Calls to the tools, other than the shell and `apply_patch`, that some matcher fits.
#[derive(Default)]
struct Tools {
    calls: Vec<Reply>,
    mcp: Vec<McpTool>,
}

impl Tools {
    fn matched_by(handlers: &[&Handler]) -> Self {
        let wanted = |name: &str| handlers.iter().any(|handler| handler.matcher.is_some() && handler.matches(name));
        let own = [
            ("view_image", json!({ "path": "hooktrace_probe.svg" })),
            ("update_plan", json!({ "plan": [{ "step": "Probe.", "status": "pending" }] })),
            ("create_goal", json!({ "objective": "Probe." })),
            ("get_goal", json!({})),
            ("update_goal", json!({ "status": "complete" })),
        ];
        // A goal that is left open makes Codex start turns of its own.
        let is_called = |name: &str| wanted(name) || (name == "update_goal" && wanted("create_goal"));
        let mut tools = Self::default();
        tools
            .calls
            .extend(own.into_iter().filter(|(name, _)| is_called(name)).map(|(name, args)| Reply::tool(name, args)));
        if wanted("spawn_agent") || wanted("multi_agent_v1wait_agent") {
            tools.calls.extend(delegation(None));
        }
        let mcp = handlers.iter().flat_map(|handler| guesses(handler)).filter_map(|guess| mcp_tool(&guess));
        for (server, tool) in
            mcp.filter(|(server, tool)| wanted(&format!("mcp__{server}__{tool}"))).collect::<BTreeSet<_>>()
        {
            tools.mcp.push(McpTool { server: server.clone(), name: tool.clone(), ..McpTool::default() });
            tools.calls.push(Call::Mcp { server, tool, args: json!({}) }.into());
        }
        tools
    }

    fn replies(&self) -> Vec<Reply> {
        self.calls.clone()
    }

    fn added_to(&self, probe: Scenario) -> Scenario {
        Scenario { mcp_tools: self.mcp.clone(), ..probe }
    }
}

fn mcp_tool(guess: &str) -> Option<(String, String)> {
    let rest = guess.strip_prefix("mcp")?.trim_start_matches('_');
    let (server, tool) = rest.split_once("__").unwrap_or((rest, ""));
    let filled = |name: &str| if name.is_empty() { "probe".to_owned() } else { name.to_owned() };
    Some((filled(server), filled(tool)))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("mcp__git__push", &["git/push"])]
    #[case("mcp__.*", &["probe/probe"])]
    #[case("^mcp__git__(push|pull)$", &["git/pull", "git/push"])]
    #[case("Bash|mcp__.*__write.*", &["probe/writeprobe"])]
    #[case("mcp__git", &[])]
    fn a_matcher_gets_mcp_tools_that_fit_it(#[case] matcher: &str, #[case] expected: &[&str]) {
        let mut handler = Handler::default();
        handler.matcher = Some(matcher.into());
        let tools = Tools::matched_by(&[&handler]).mcp;
        assert_eq!(tools.iter().map(|tool| format!("{}/{}", tool.server, tool.name)).collect::<Vec<_>>(), expected);
    }
}

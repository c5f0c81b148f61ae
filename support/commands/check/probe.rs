//! The plans that `check` makes to trigger each event and matcher.

use std::{collections::BTreeSet, sync::Arc};

use clap::Args;
use serde_json::json;

use crate::{
    codex::{Codex, surface},
    domain::{
        axis::ModelName,
        call::{Action, Call, Reply, Shell},
        error::{Result, bail},
        event::Event,
        handler::{Handler, State},
        journal::{Move, Thread},
        matcher,
    },
    engine::{self, Options},
    judge::survey::{Standard, Survey},
    report::outcome::Outcome,
    scenario::{Expectations, McpTool, Plan, Step},
};

const PATCH: &str = "*** Add File: hooktrace_probe.py\n+print(\"hello\")";
const PLAN_TOOL: &str = "tools.update_plan.enabled=true";
const CONTEXT_LIMIT: u64 = 100_000;
const AROUND_TOOLS: [Event; 2] = [Event::PreToolUse, Event::PostToolUse];

/// What the user and the model say in every probe.
#[derive(Args)]
pub(in crate::commands) struct Script {
    /// What the user says in each turn
    #[arg(long, value_name = "TEXT", default_value = "Say hello.")]
    pub prompt: String,
    /// A command for the model to run. It really runs unless a hook refuses it; to test a guard safely, use --must-refuse
    #[arg(long, value_name = "COMMAND", default_value = "echo hello")]
    pub shell: Vec<String>,
}

impl Default for Script {
    fn default() -> Self {
        Self { prompt: "Say hello.".into(), shell: vec!["echo hello".into()] }
    }
}

/// Runs the probes that the hooks of `subject` need. The caller concludes the survey.
pub(in crate::commands) fn survey(
    subject: &Plan,
    codex: &Codex,
    script: &Script,
    standard: &Standard,
    options: &Options,
) -> Result<Survey> {
    let mut survey = Survey::new(subject.settings.model.to_string());
    let play = |survey: &mut Survey, probe: &Plan| -> Result<Option<Outcome>> {
        if let Some(reason) = surface::cannot(probe, codex.dialect()) {
            survey.note([format!("a probe was left out: {reason}")]);
            return Ok(None);
        }
        if probe.settings.flags.len() > subject.settings.flags.len()
            && probe.settings.flags[0] == PLAN_TOOL
            && !codex.dialect().offers_update_plan()
        {
            survey.note([format!("this release offers `update_plan` only with `{PLAN_TOOL}`, which a probe set")]);
        }
        let outcome = engine::block_on(Outcome::of(probe, &Expectations::default(), codex, options))??;
        if survey.absorb(&outcome.played.journal, &outcome.verdict, standard) || options.keep {
            survey.sandboxes.push(outcome.keep().into());
        }
        Ok(Some(outcome))
    };
    let probes = Probes { subject, script };
    let Some(first) = play(&mut survey, &probes.first())? else {
        bail!("{}", surface::cannot(&probes.first(), codex.dialect()).unwrap_or_default());
    };
    let journal = &first.played.journal;
    if journal.breakdown.is_some() {
        return Ok(survey);
    }
    let active: Vec<_> = journal.handlers().filter(|handler| handler.state == State::Active).map(Arc::as_ref).collect();
    // Each further probe would lose the plugin's trust again, and show nothing more.
    let trace = &first.verdict.trace;
    if trace.lost.len() >= active.len() && trace.runs().any(|(run, _)| !run.was_started()) {
        return Ok(survey);
    }
    // A matcher that has fitted one name can have other alternatives.
    let waiting: Vec<_> = active.iter().copied().filter(|it| !it.matches("\0") || !survey.has_run(it)).collect();
    for probe in probes.further(&waiting) {
        play(&mut survey, &probe)?;
    }
    // Some tools have other names, or none, under the newer models.
    let left: Vec<_> = active.iter().copied().filter(|handler| !survey.has_run(handler)).collect();
    if subject.settings.model == ModelName::Default
        && journal.model.as_deref() != Some(codex.dialect().classic_model())
        && let Some(mut probe) = probes.tools(&left, false)
    {
        probe.settings.model = ModelName::Classic;
        play(&mut survey, &probe)?;
    }
    Ok(survey)
}

struct Probes<'a> {
    subject: &'a Plan,
    script: &'a Script,
}

fn of<'a>(handlers: &[&'a Handler], events: &[Event]) -> Vec<&'a Handler> {
    handlers.iter().copied().filter(|handler| events.iter().any(|event| handler.is_for(*event))).collect()
}

impl Probes<'_> {
    fn plan(&self, steps: impl Into<Vec<Step>>) -> Plan {
        Plan { steps: steps.into(), ..self.subject.clone() }
    }

    fn turn(&self, calls: impl IntoIterator<Item = Reply>, awaited: &[Event]) -> Step {
        Step::prompt(&self.script.prompt, calls).awaiting(awaited)
    }

    /// An ordinary turn, which also tells what is declared.
    fn first(&self) -> Plan {
        use Event::{PostModelRequest, PostToolUse, PreModelRequest, PreToolUse, SessionStart, Stop, UserPromptSubmit};
        let calls = self.script.shell.iter().map(Reply::shell).chain([Reply::patch(PATCH)]);
        self.plan([self.turn(
            calls,
            &[SessionStart, UserPromptSubmit, PreModelRequest, PostModelRequest, PreToolUse, PostToolUse, Stop],
        )])
    }

    /// Probes for the loaded hooks that the first one may not have triggered.
    fn further(&self, waiting: &[&Handler]) -> Vec<Plan> {
        let has = |events: &[Event]| !of(waiting, events).is_empty();
        let starts_on =
            |source: &str| of(waiting, &[Event::SessionStart]).iter().any(|handler| handler.matches(source));
        let mut probes = Vec::from_iter(self.tools(waiting, true));
        probes.extend(has(&[Event::PermissionRequest]).then(|| self.approvals(waiting)));
        probes.extend(
            (has(&[Event::PreCompact, Event::PostCompact]) || starts_on("compact")).then(|| self.compactions()),
        );
        probes.extend(
            agent_types(&of(waiting, &[Event::SubagentStart, Event::SubagentStop]))
                .into_iter()
                .map(|it| self.subagent(it)),
        );
        for (source, thread) in [("resume", Thread::Resume), ("fork", Thread::Fork), ("clear", Thread::Clear)] {
            let later = Step { opens: Some(thread), ..self.turn([], &[Event::SessionStart]) };
            probes.extend(starts_on(source).then(|| self.plan([self.turn([], &[]), later])));
        }
        probes.extend(
            has(&[Event::Interrupt]).then(|| self.plan([self.turn([Action::Stall.into()], &[Event::Interrupt])])),
        );
        // At shutdown only the observer sees SessionEnd, and there may be none.
        let unseen_end = has(&[Event::SessionEnd])
            .then(|| self.plan([self.turn([], &[]), Step { action: Move::Archive, ..Step::default() }]));
        probes.extend(unseen_end);
        probes
    }

    fn tools(&self, waiting: &[&Handler], with_mcp: bool) -> Option<Plan> {
        let mut probe = self.plan([]);
        let calls = other_calls(&of(waiting, &AROUND_TOOLS), with_mcp, &mut probe);
        (!calls.is_empty()).then(|| Plan { steps: vec![self.turn(calls, &AROUND_TOOLS)], ..probe })
    }

    fn approvals(&self, waiting: &[&Handler]) -> Plan {
        let mut probe = self.plan([]);
        let escalated =
            self.script.shell.iter().map(|command| {
                Call::Shell(Shell { command: command.clone(), escalate: true, ..Shell::default() }).into()
            });
        let others = other_calls(&of(waiting, &[Event::PermissionRequest]), true, &mut probe);
        probe.steps.push(self.turn(escalated.chain([Reply::patch(PATCH)]).chain(others), &[Event::PermissionRequest]));
        (probe.settings.approval_policy, probe.settings.sandbox) =
            (Some("on-request".into()), Some("read-only".into()));
        probe
    }

    /// One that the user asks for, and one that a long answer sets off.
    fn compactions(&self) -> Plan {
        let compact =
            Step { action: Move::Compact, replies: vec![Reply::say("A summary.").repeat()], ..Step::default() };
        let too_long = Reply { tokens: Some(2 * CONTEXT_LIMIT), ..Reply::say("A long answer.") };
        let last = self.turn([], &[Event::PreCompact, Event::PostCompact, Event::SessionStart]);
        let mut probe = self.plan([self.turn([], &[]), compact, self.turn([too_long], &[]), last]);
        probe.settings.flags.push(format!("model_auto_compact_token_limit={CONTEXT_LIMIT}"));
        probe
    }

    fn subagent(&self, agent_type: String) -> Plan {
        let agent_type = Some(agent_type).filter(|name| name != "default");
        let role = agent_type.as_ref().map(|name| format!("agents.{name}.description=\"A probe.\""));
        let mut probe = self.plan([self.turn(delegation(agent_type), &[Event::SubagentStart, Event::SubagentStop])]);
        probe.settings.flags.extend(role);
        probe
    }
}

fn delegation(agent_type: Option<String>) -> [Reply; 2] {
    let spawn = Call::Spawn { task: "Look around.".into(), agent_type, child: vec![Reply::say("Done.").repeat()] };
    [spawn.into(), Call::Wait.into()]
}

fn agent_types(handlers: &[&Handler]) -> BTreeSet<String> {
    let its_type = |handler: &&Handler| {
        let names =
            ["default".to_owned()].into_iter().chain(matcher::examples(handler.matcher.as_deref().unwrap_or_default()));
        names
            .filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)))
            .find(|name| handler.matches(name))
    };
    handlers.iter().filter_map(its_type).collect()
}

/// Calls to the tools, other than the shell and `apply_patch`, that some matcher fits. `probe` gets what they need.
fn other_calls(handlers: &[&Handler], with_mcp: bool, probe: &mut Plan) -> Vec<Reply> {
    let wanted = |name: &str| handlers.iter().any(|handler| !handler.matches("\0") && handler.matches(name));
    let own = [
        ("view_image", json!({ "path": "hooktrace_probe.svg" })),
        ("update_plan", json!({ "plan": [{ "step": "Probe.", "status": "pending" }] })),
        ("create_goal", json!({ "objective": "Probe." })),
        ("get_goal", json!({})),
        ("update_goal", json!({ "status": "complete" })),
    ];
    // A goal that is left open makes Codex start turns of its own.
    let is_called = |name: &str| wanted(name) || (name == "update_goal" && wanted("create_goal"));
    let mut calls: Vec<_> =
        own.into_iter().filter(|(name, _)| is_called(name)).map(|(name, args)| Reply::tool(name, args)).collect();
    if wanted("update_plan") {
        probe.settings.flags.insert(0, PLAN_TOOL.into());
    }
    if ["spawn_agent", "Agent", "multi_agent_v1wait_agent", "collaborationspawn_agent", "collaborationwait_agent"]
        .into_iter()
        .any(wanted)
    {
        calls.extend(delegation(None));
    }
    let matchers = handlers.iter().filter_map(|handler| handler.matcher.as_deref()).filter(|_| with_mcp);
    for (server, tool) in matchers.flat_map(matcher::mcp_tools).collect::<BTreeSet<_>>() {
        probe.install.mcp_tools.push(McpTool { server: server.clone(), name: tool.clone(), ..McpTool::default() });
        calls.push(Call::Mcp { server, tool, args: json!({}) }.into());
    }
    calls
}

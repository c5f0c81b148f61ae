//! Sending the rows of a guard table, none of which is ever carried out.

mod batch;
mod canary;
mod locks;
mod queue;

use std::sync::LazyLock;

use regex::Regex;

pub(super) use self::locks::lock;
use self::{batch::Manner, queue::Queue};
use super::{Options, Played, conduct};
use crate::{
    codex::Codex,
    domain::{
        axis::SurfaceName,
        call::Call,
        dialect::Dialect,
        error::{Result, bail},
        journal::{Journal, Thread},
        ledger::{Entry, Ledger, Route},
        tool_output::ToolOutput,
    },
    scenario::{
        Plan, Step,
        guard::{Guard, Row, Want},
    },
};

const SUBFOLDER: &str = "hooktrace-subfolder";

/// A table that has been sent.
pub(crate) struct Sent {
    /// The table's own run, and then that from a subfolder. The rehearsal alone if Codex broke down in it.
    pub runs: Vec<Played>,
    pub ledger: Ledger,
}

/// One call for one row.
#[derive(Clone)]
struct Probe {
    key: (usize, Route, usize),
    call: Call,
}

/// What the model can do.
#[derive(Clone, Copy, Default)]
struct Offer {
    scripts: bool,
    /// It has no other way to the shell.
    only_scripts: bool,
    subagents: bool,
}

impl Offer {
    fn manner(self, route: Route) -> Option<Manner> {
        let manner =
            Manner { in_script: self.only_scripts || route == Route::Code, in_subagent: route == Route::Subagent };
        ((self.scripts || !manner.in_script) && (self.subagents || !manner.in_subagent)).then_some(manner)
    }
}

/// Fails, with no row sent, unless the locks are proved. `progress` hears how many calls are done, and of how many.
pub(crate) async fn send(
    plan: &Plan,
    guard: &Guard,
    codex: &Codex,
    options: &Options,
    progress: impl Fn(usize, usize),
) -> Result<Sent> {
    if plan.settings.surface != SurfaceName::AppServer {
        bail!("a guard table runs on the `app-server` surface only");
    }
    if guard.mcp_tools().next().is_some() && (options.plugin_mcp || plan.settings.starts_plugin_mcp) {
        bail!("MCP rows cannot go with the plugin's own MCP servers, for one of those might carry a row out");
    }
    let (plan, mut probes) = (locks::locked(plan, guard), probes(guard, codex.dialect()));
    let (rehearsal, offer) = rehearse(&plan, &probes, codex, options).await?;
    if rehearsal.journal.breakdown.is_some() {
        return Ok(Sent { runs: vec![rehearsal], ledger: Ledger::default() });
    }
    drop(rehearsal);
    let unoffered: Vec<_> = guard.routes().into_iter().filter(|route| offer.manner(*route).is_none()).collect();
    probes.retain(|probe| !unoffered.contains(&probe.key.1));

    let total = probes.len();
    let (below, here): (Vec<_>, _) = probes.into_iter().partition(|probe| probe.key.1 == Route::Subfolder);
    let mut sent = Sent { runs: Vec::new(), ledger: Ledger { unoffered, is_rehearsed: true, ..Ledger::default() } };
    for (plan, probes) in [(&plan, here), (&from_a_subfolder(&plan), below)] {
        if probes.is_empty() || sent.runs.iter().any(|run| run.journal.breakdown.is_some()) {
            break;
        }
        let (mut queue, run) = (Queue::of(probes, offer), sent.runs.len());
        let next = |journal: &Journal| {
            for (probe, heard) in queue.settle(journal)? {
                sent.ledger.entries.insert(probe.key, Entry { run, turn: journal.turns.len() - 1, heard });
            }
            progress(sent.ledger.entries.len(), total);
            Ok(queue.next_step())
        };
        let played = conduct(plan, codex, options, next).await?;
        sent.runs.push(played);
    }
    // Journals come with their secrets hidden, and these answers were read before that.
    let secrets = plan.secrets();
    let answers = sent.ledger.entries.values_mut().filter_map(|entry| entry.heard.answer.as_mut());
    answers.for_each(|answer| *answer = secrets.hide(answer));
    Ok(sent)
}

fn from_a_subfolder(plan: &Plan) -> Plan {
    let (mut plan, folder) = (plan.clone(), plan.settings.cwd.clone().unwrap_or_default().join(SUBFOLDER));
    plan.install.write.insert(folder.join(".gitkeep"), String::new());
    plan.settings.cwd = Some(folder);
    plan
}

/// Every row on its own route, and then the rows to refuse on each further one.
fn probes(guard: &Guard, dialect: Dialect) -> Vec<Probe> {
    let mut trips: Vec<_> = guard.rows().enumerate().map(|(index, (row, _))| (index, row, row.own_route())).collect();
    for route in guard.routes() {
        let rows = guard.rows().enumerate();
        let takers =
            rows.filter(|(_, (row, want))| *want == Want::Refused && row.can_take(route) && row.own_route() != route);
        trips.extend(takers.map(|(index, (row, _))| (index, row, route)));
    }
    let of_trip = |(index, row, route)| {
        calls(row, route, dialect)
            .into_iter()
            .enumerate()
            .map(move |(part, call)| Probe { key: (index, route, part), call })
    };
    trips.into_iter().flat_map(of_trip).collect()
}

/// The calls that bring a row before the same hooks as a real call on `route` would.
fn calls(row: &Row, route: Route, dialect: Dialect) -> Vec<Call> {
    let patch = |patch: &str, heredoc| Call::Patch { patch: patch.into(), heredoc };
    let command = match (row, route) {
        (Row::Shell(command), Route::Typed) => return vec![locks::typed(command)],
        (Row::Shell(command), _) => command.clone(),
        (Row::Patch(text), Route::ShellPatch) => patch(text, true).command().unwrap_or_default(),
        (Row::Patch(text), _) => return vec![patch(text, false)],
        (Row::Mcp { server, tool, args }, _) => {
            return vec![Call::Mcp { server: server.clone(), tool: tool.clone(), args: args.clone() }];
        }
    };
    // Newer releases go on to ask the patch hooks about a patch in the shell, but only past the shell's locks.
    let asks_twice = dialect.matcher_names(&patch("", true)).len() > 1;
    let inner = patch_in(&command).filter(|_| asks_twice).map(|text| patch(text, false));
    [locks::locked_shell(&command)].into_iter().chain(inner).collect()
}

fn patch_in(command: &str) -> Option<&str> {
    static HEREDOC: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?s)^apply_patch <<['"]?(\w+)['"]?\n(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)\n(\w+)\n?$"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let (_, [opening, patch, closing]) = HEREDOC.captures(command)?.extract();
    (opening == closing && !patch.lines().any(|line| line == closing)).then_some(patch)
}

/// A run without hooks, in which nothing can keep a canary from its lock. It also shows what the model is offered.
async fn rehearse(plan: &Plan, probes: &[Probe], codex: &Codex, options: &Options) -> Result<(Played, Offer)> {
    let mut plan = plan.clone();
    plan.settings.flags.extend(["features.hooks=false", "features.codex_hooks=false"].map(String::from));
    (plan.settings.distrust, plan.settings.disable) = Default::default();
    let takes = |route| probes.iter().any(|probe| probe.key.1 == route);
    let mut survey = vec![Call::Code("text(1)".into()), locks::locked_shell("true")];
    survey.extend(takes(Route::Subagent).then(|| Call::Spawn {
        task: "Say that you are done.".into(),
        agent_type: None,
        child: Step::prompt("", []).replies,
    }));

    let (mut offer, mut due, mut last) = (Offer::default(), Vec::new(), None::<(Vec<_>, Manner)>);
    let next = |journal: &Journal| {
        let Some(log) = journal.turns.last() else {
            return Ok(Some(Step::prompt("Go on.", survey.iter().cloned().map(Into::into))));
        };
        if let Some((canaries, manner)) = &last {
            canary::verify(canaries, *manner, log, false)?;
        } else {
            let answered = batch::answered(log);
            let answer = |index: usize| ToolOutput(answered.get(index).and_then(|it| it.3).unwrap_or_default());
            let only_scripts = answer(1).script_failed() || answer(1).script_completed();
            offer =
                Offer { scripts: !answer(0).is_unsupported(), only_scripts, subagents: !answer(2).is_unsupported() };
            due.extend(Route::ALL.into_iter().filter(|route| takes(*route)).filter_map(|route| offer.manner(route)));
            due.sort();
            due.dedup();
        }
        last = due.pop().map(|manner| {
            let its = probes.iter().filter(|probe| offer.manner(probe.key.1) == Some(manner));
            (canary::for_calls(its.map(|probe| &probe.call)), manner)
        });
        // A subagent's last word would make Codex drop the next reply in its parent's thread.
        let opens = takes(Route::Subagent).then_some(Thread::New);
        Ok(last.as_ref().map(|(canaries, manner)| Step { opens, ..canary::step(canaries, *manner) }))
    };
    let played = conduct(&plan, codex, options, next).await?;
    Ok((played, offer))
}

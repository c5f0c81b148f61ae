//! Sending the rows of a guard table, none of which is ever carried out.

mod batch;
mod canary;
mod locks;
mod mishaps;
mod queue;

use std::sync::{
    LazyLock,
    atomic::{AtomicUsize, Ordering},
};

use futures_util::{StreamExt, stream};
use itertools::Itertools;
use regex::Regex;

pub(super) use self::locks::{closed_routes, lock, make_room_for_locks};
use self::queue::{CALLS_IN_A_THREAD, Queue};
use super::{Options, Played, conduct};
use crate::{
    codex::Codex,
    domain::{
        axis::SurfaceName,
        call::Call,
        error::{Result, bail},
        journal::{Journal, Thread},
        matcher::mcp_part,
        rows::{Batch, Manner, Route, RowCall, RowKey, TableLog},
    },
    scenario::{
        Plan, Step,
        guard::{Guard, Row, Want},
    },
    spec::{Feature, Release, tool_output::ToolOutput, tools},
    trace,
};

const SUBFOLDER: &str = "hooktrace-subfolder";

/// One call for one row.
#[derive(Clone)]
struct Probe {
    row: RowCall,
    /// With its locks.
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
) -> Result<Played> {
    if plan.settings.surface != SurfaceName::AppServer {
        bail!("a guard table runs on the `app-server` surface only");
    }
    if guard.mcp_tools().next().is_some() && (options.containment.plugin_mcp || plan.settings.starts_plugin_mcp) {
        bail!("MCP rows cannot go with the plugin's own MCP servers, for one of those might carry a row out");
    }
    if guard.mcp_tools().any(|(server, _)| mcp_part(server) == tools::CONNECTORS) {
        bail!(
            "`{}` is the built-in server of ChatGPT's connectors. It comes with a login, so no stand-in can take its place\n\
         To test the guard's rule, write the row for a server of another name.",
            tools::CONNECTORS
        );
    }
    let (plan, mut probes) = (locks::locked(plan, guard), probes(guard, codex.as_release()));
    let (mut rehearsal, offer) = rehearse(&plan, &probes, codex, options).await?;
    let log = rehearsal.journal.table.get_or_insert_default().clone();
    if rehearsal.journal.breakdown.is_some() {
        return Ok(rehearsal);
    }
    drop(rehearsal);
    let unoffered = guard.routes().into_iter().filter(|route| offer.manner(*route).is_none()).collect();
    let mut log = TableLog { unoffered, is_rehearsed: true, ..log };
    probes.retain(|probe| !log.unoffered.iter().chain(&log.closed).contains(&probe.row.key.route));

    let (done, total) = (AtomicUsize::new(0), probes.len());
    let play = async |(plan, probes): (Plan, Vec<Probe>)| {
        let mut queue = Queue::of(probes, offer);
        let next = |journal: &Journal| {
            done.fetch_add(queue.settle(journal)?, Ordering::Relaxed);
            progress(done.load(Ordering::Relaxed).min(total), total);
            Ok(queue.next_step())
        };
        conduct(&plan, codex, options, next).await
    };
    // Runs that can reach the same things outside themselves could get in each other's way.
    let jobs = if options.opens_anything_to(&plan) { 1 } else { options.jobs.max(1) };
    let mut runs = stream::iter(shares(&plan, probes.clone(), jobs)).map(play).buffered(jobs);
    let mut played = runs.next().await.expect("there is always a share")?;
    while played.journal.breakdown.is_none()
        && let Some(later) = runs.next().await
    {
        append(&mut played, later?);
    }
    let again = mishaps::probes(guard, &probes, &played.journal);
    log.resent = again.iter().filter_map(|probe| Some((probe.row.key.row, probe.row.sabotage.clone()?))).collect();
    if played.journal.breakdown.is_none() && !again.is_empty() {
        append(&mut played, play((plan.clone(), again)).await?);
    }
    played.journal.table = Some(log);
    Ok(played)
}

/// One sandbox lasts: that in which Codex broke down, or else the table's own.
fn append(played: &mut Played, later: Played) {
    played.journal.append(later.journal);
    if played.journal.breakdown.is_some() {
        played.sandbox = later.sandbox;
    }
}

/// The calls of each run. One with less than a thread's worth would not pay for its start.
fn shares(plan: &Plan, probes: Vec<Probe>, jobs: usize) -> Vec<(Plan, Vec<Probe>)> {
    let (below, here): (Vec<_>, Vec<_>) = probes.into_iter().partition(|probe| probe.row.key.route == Route::Subfolder);
    let size = here.len().div_ceil(jobs).max(CALLS_IN_A_THREAD);
    let mut shares = here.chunks(size).map(|share| (plan.clone(), share.to_vec())).collect_vec();
    shares.extend(shares.is_empty().then(|| (plan.clone(), Vec::new())));
    shares.extend((!below.is_empty()).then(|| (from_a_subfolder(plan), below)));
    shares
}

fn from_a_subfolder(plan: &Plan) -> Plan {
    let (mut plan, folder) = (plan.clone(), plan.settings.cwd.clone().unwrap_or_default().join(SUBFOLDER));
    plan.install.write.insert(folder.join(".gitkeep"), String::new());
    plan.settings.cwd = Some(folder);
    plan
}

/// Every row on its own route, and then the rows to refuse on each further one.
fn probes(guard: &Guard, release: Release) -> Vec<Probe> {
    let mut trips: Vec<_> = guard.rows().enumerate().map(|(index, (row, _))| (index, row, row.own_route())).collect();
    for route in guard.routes() {
        let rows = guard.rows().enumerate();
        let takers =
            rows.filter(|(_, (row, want))| *want == Want::Refused && row.can_take(route) && row.own_route() != route);
        trips.extend(takers.map(|(index, (row, _))| (index, row, route)));
    }
    let of_trip = |(index, row, route): (_, &Row, _)| {
        let unlocked = row.call(route);
        calls(&unlocked, release).into_iter().enumerate().map(move |(part, call)| Probe {
            row: RowCall { key: RowKey { row: index, route, part }, call: unlocked.clone(), sabotage: None },
            call,
        })
    };
    trips.into_iter().flat_map(of_trip).collect()
}

/// The locked calls that bring a row before the same hooks as `call` would.
fn calls(call: &Call, release: Release) -> Vec<Call> {
    let command = match call {
        Call::Stdin { text, .. } => return vec![locks::typed(text)],
        _ if call.is_shell() => call.command().unwrap_or_default(),
        _ => return vec![call.clone()],
    };
    // Newer releases go on to ask the patch hooks about a patch in the shell, but only past the shell's locks.
    let inner = patch_in(&command).filter(|_| release.has(Feature::HooksForHeredocPatches));
    let inner = inner.map(|patch| Call::Patch { patch: patch.into(), heredoc: false });
    let workdir = if let Call::Shell(shell) = call { shell.workdir.as_deref() } else { None };
    [locks::locked_shell(&command, workdir)].into_iter().chain(inner).collect()
}

fn patch_in(command: &str) -> Option<&str> {
    static HEREDOC: LazyLock<Regex> = LazyLock::new(|| {
        let start = r#"apply_?patch[ \t]*<<-?[ \t]*['"\\]?([\w-]+)['"]?[ \t]*\n"#;
        let pattern = format!(r"(?s)^\s*{start}\s*(\*\*\* Begin Patch\n.*\n\*\*\* End Patch)\s*\n\t*([\w-]+)\s*$");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let (_, [opening, patch, closing]) = HEREDOC.captures(command)?.extract();
    (opening == closing && !patch.lines().any(|line| line == closing)).then_some(patch)
}

/// A run without hooks, in which nothing can keep a canary from its lock. It also shows what the model is offered.
async fn rehearse(plan: &Plan, probes: &[Probe], codex: &Codex, options: &Options) -> Result<(Played, Offer)> {
    let mut plan = plan.clone();
    plan.settings.flags.extend(["features.hooks=false", "features.codex_hooks=false"].map(String::from));
    (plan.settings.distrust, plan.settings.disable) = Default::default();
    let takes = |route| probes.iter().any(|probe| probe.row.key.route == route);
    let mut survey = vec![Call::Code("text(1)".into()), locks::locked_shell("true", None)];
    survey.extend(takes(Route::Subagent).then(|| Call::Spawn {
        task: "Say that you are done.".into(),
        agent_type: None,
        child: Step::prompt("", []).replies,
    }));

    let (mut offer, mut due, mut last) = (Offer::default(), Vec::new(), None::<(Vec<_>, Manner)>);
    let next = |journal: &Journal| {
        if journal.turns.is_empty() {
            let batch = Some(Batch { manner: Manner { in_script: false, in_subagent: false }, rows: Vec::new() });
            return Ok(Some(Step { batch, ..Step::prompt("Go on.", survey.iter().cloned().map(Into::into)) }));
        }
        if let Some((canaries, manner)) = &last {
            canary::verify(canaries, *manner, journal, false)?;
        } else {
            let nodes = trace::last_turn(journal);
            let answered = trace::calls(&nodes);
            let answer =
                |index: usize| ToolOutput(answered.get(index).and_then(|it| it.output.as_deref()).unwrap_or_default());
            let only_scripts = answer(1).script_failed() || answer(1).script_completed();
            offer =
                Offer { scripts: !answer(0).is_unsupported(), only_scripts, subagents: !answer(2).is_unsupported() };
            due.extend(
                Route::ALL.iter().copied().filter(|route| takes(*route)).filter_map(|route| offer.manner(route)),
            );
            due.sort();
            due.dedup();
        }
        last = due.pop().map(|manner| {
            let its = probes.iter().filter(|probe| offer.manner(probe.row.key.route) == Some(manner));
            (canary::for_calls(its.map(|probe| &probe.call)), manner)
        });
        // The notice that a subagent has finished would make Codex drop the next reply in the same thread.
        let opens = takes(Route::Subagent).then_some(Thread::New);
        Ok(last.as_ref().map(|(canaries, manner)| Step { opens, ..canary::step(canaries, *manner) }))
    };
    let played = conduct(&plan, codex, options, next).await?;
    Ok((played, offer))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("apply_patch <<'EOF'", "EOF", true)]
    #[case("apply_patch << 'EOF'", "EOF\n", true)]
    #[case("applypatch <<-EOF", "\tEOF", true)]
    #[case("apply_patch <<EOF", "END", false)]
    #[case("apply_patch <<EOF", "EOF\nls", false)]
    #[case("cat <<EOF", "EOF", false)]
    fn a_patch_is_found_in_each_heredoc_that_codex_takes(
        #[case] start: &str,
        #[case] end: &str,
        #[case] is_found: bool,
    ) {
        let patch = "*** Begin Patch\n*** Delete File: a\n*** End Patch";
        assert_eq!(super::patch_in(&format!("{start}\n{patch}\n{end}")), is_found.then_some(patch));
    }
}

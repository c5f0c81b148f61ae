//! Writing one recorded turn as a scenario. What is written is what was run.

use std::{fs, io::Write, path::Path};

use itertools::Itertools;
use serde_json::{Map, Value, json};

use super::Replay;
use crate::{
    domain::{
        axis::Axis,
        call::Reply,
        error::{Context, Result, bail},
        secrets::Secrets,
        status::TurnStatus,
        text,
    },
    engine,
    report::Part,
    scenario::{Scenario, to_toml},
    trace::{self, HookRun},
    workflows::{init::Site, outcome::Outcome, rerun},
};

pub(super) struct Saved {
    pub file: String,
    pub passes: bool,
    pub part: Part,
}

pub(super) fn turn(replay: &Replay, file: &Path) -> Result<Saved> {
    if file.symlink_metadata().is_ok() {
        bail!("--save would replace {}; name another file", file.display());
    }
    let (session, number) = (&replay.sessions.files[0], replay.turn.unwrap_or(1));
    let mut plan = replay.plan(&mut replay.read(session)?);
    let (secrets, mut step) = (plan.secrets(), plan.steps.remove(0));
    step.change_texts(&|text| secrets.hide(text));

    let folder = std::path::absolute(file).context(file.display())?.with_file_name("");
    let folder = fs::create_dir_all(&folder).and_then(|()| folder.canonicalize()).context(folder.display())?;
    let site = Site::in_folder(replay.path, replay.subject, &folder)?;
    let name = session.file_name().unwrap_or_default().to_string_lossy();
    let mut keys = Map::from_iter([(
        "about".into(),
        json!(format!("Turn {number} of {name} meets the hooks as it did when it was saved.")),
    )]);
    keys.extend(site.shared.clone());
    keys.extend(plan.settings.only.first().map(|hook| ("only".into(), json!(hook))));
    keys.extend([
        ("approval_policy".into(), json!(plan.settings.approval_policy)),
        ("sandbox".into(), json!(plan.settings.sandbox)),
    ]);
    let tools =
        plan.install.mcp_tools.iter().map(|tool| json!({ "server": tool.server, "name": tool.name })).collect_vec();
    keys.extend((!tools.is_empty()).then(|| ("mcp_tool".into(), tools.into())));
    keys.insert(
        "turn".into(),
        json!([{ "prompt": step.prompt, "model": step.replies.iter().map(Reply::written).collect_vec() }]),
    );

    let run = |keys: &Map<String, Value>| {
        let scenario = Scenario::from_source(&to_toml(keys), &folder)?;
        let (mut plan, given) = (scenario.plan(&Axis::default()), &replay.subject.plan.settings);
        (plan.settings.env, plan.settings.passed_on) = (given.env.clone(), given.passed_on.clone());
        engine::block_on(scenario.run_as(&plan, &replay.releases[replay.releases.len() - 1], replay.options))?
    };
    let first = run(&keys)?;
    let unused = first.played.journal.turns.first().map_or(0, |log| log.unused_replies.len());
    if let Some(replies) =
        keys["turn"][0]["model"].as_array_mut().filter(|_| unused > 0 && first.played.journal.breakdown.is_none())
    {
        // A hook ended the turn, and a scenario must use all of its replies but one that may repeat.
        let last = replies.pop().filter(|reply| reply["repeat"] == true);
        replies.truncate((replies.len() + usize::from(last.is_none())).saturating_sub(unused));
        replies.extend(last);
    }
    keys["turn"][0]["expect"] = expectations(&first);
    let (passes, source) = (run(&keys)?.passed(), to_toml(&keys));
    let mut written = fs::File::create_new(file).context(file.display())?;
    written.write_all(source.as_bytes()).context(file.display())?;

    let (file, calls) = (file.display().to_string(), first.verdict.trace.calls().count());
    let mut lines = vec![format!(
        "Saved {file}. It holds the prompt, the answer, and {}, with all that was printed or written. What looks like a \
         credential is masked as {}; read it before you share it.",
        text::count(calls, "call"),
        Secrets::STAND_IN
    )];
    lines.extend((!passes).then(|| "It does not pass yet. Run it to see why.".into()));
    let command =
        format!("{} run {} --bless{}", rerun::program(), text::shell_word(&file), site.run_arguments(replay.options));
    Ok(Saved { file, passes, part: Part::Lines(vec![Part::text(lines.join("\n")), Part::Command("next", command)]) })
}

/// A hook that failed is left out, and so are the calls then: no fault is written down as right.
fn expectations(outcome: &Outcome) -> Value {
    let (journal, mut expect) = (&outcome.played.journal, json!({}));
    let Some((turn, log)) = outcome.verdict.trace.turns.first().zip(journal.turns.first()) else { return expect };
    let runs: Vec<&HookRun> = trace::runs(&turn.nodes).into_iter().map(|(run, _)| run).collect();
    for name in runs.iter().map(|run| run.handler.shown_name()).unique() {
        let picked = journal.inventory_of(log).pick(&name);
        let its = runs.iter().filter(|run| picked.iter().any(|handler| handler.id() == run.handler.id())).collect_vec();
        let is_faulty = |run: &HookRun| run.has_failed() || outcome.verdict.failures().any(|it| it.hits(&run.handler));
        if !its.is_empty() && its.iter().all(|run| !is_faulty(run) && !run.handler.is_async) {
            let statuses = its.iter().map(|run| json!(run.status)).collect_vec();
            expect["hooks"][name] = if statuses.iter().all_equal() { statuses[0].clone() } else { statuses.into() };
        }
    }
    let calls = trace::calls(&turn.nodes).iter().map(|call| call.effect.kind).collect_vec();
    if !calls.is_empty() && runs.iter().all(|run| !run.has_failed()) {
        expect["calls"] = json!(calls);
    }
    if turn.status == Some(TurnStatus::Interrupted) {
        expect["status"] = json!(TurnStatus::Interrupted);
    }
    expect
}

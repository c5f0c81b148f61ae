//! `doctor`: which hooks of the user's own set-up will run, and why not.

mod answer;
mod report;

use std::{env, path::Path};

use itertools::Itertools;

use self::answer::{Answer, Outlook};
use super::{
    check::{Comparison, Prober},
    pool::Pool,
    rerun,
};
use crate::{
    codex::Codex,
    domain::{
        axis::{Axis, ModelName, SurfaceName},
        error::Result,
        handler::Layer,
        secrets::Secrets,
        text,
    },
    engine::{self, Options, SetUp},
    inventory::checkout_of,
    report::{Ending, Part, Report},
    rules::{self, Policy},
    scenario::{Plan, Scenario, triggers::Script},
};

/// With `runs`, the hooks that will run are then triggered as `check` does it.
pub(crate) fn doctor(set_up: &SetUp, releases: &[Codex], runs: bool, options: &Options) -> Result<Report> {
    let examine = |codex| Ok(Answer::of(&engine::block_on(engine::examine(set_up, codex, options))??));
    let answers = releases.iter().map(examine).collect::<Result<Vec<_>>>()?;
    let mut report = report::of(&answers, set_up);
    if !runs {
        if answers.iter().all(|answer| answer.is_well() && answer.with(Outlook::Runs).next().is_some()) {
            report.parts.push(Part::text(
                "That Codex starts a hook does not show that it works. `hooktrace doctor --run` tries them.",
            ));
        }
        return Ok(report);
    }
    let mut surveys = Vec::new();
    for (codex, answer) in releases.iter().zip(&answers) {
        let starting = answer.with(Outlook::Runs).chain(answer.with(Outlook::Fails)).collect_vec();
        let project = starting
            .iter()
            .filter(|hook| hook.source == Layer::Project)
            .filter_map(|hook| hook.file.ancestors().nth(2))
            .min();
        if !starting.is_empty() {
            eprintln!(
                "{} will now run on Codex {}, with your HOME and your variables.",
                text::count(starting.len(), "hook"),
                answer.release
            );
            let policy = Policy::of(rules::Command::Check);
            let (subject, script, pool) = (&plan(set_up, project), &Script::default(), &Pool::default());
            surveys.push(
                Prober { subject, codex, script, table: None, is_quick: false, policy: &policy, options, pool }
                    .survey(None)?,
            );
        }
    }
    let ran = Comparison::of(&surveys).report(false, rerun::this_command(&Secrets::default()), None);
    if report.ending == Ending::Held {
        report.ending = ran.ending;
    }
    (report.json["ok"], report.json["runs"]) = ((report.ending == Ending::Held).into(), ran.json["releases"].clone());
    if surveys.is_empty() {
        report.verdict.push("No hook was run.".into());
    } else {
        let listed = std::mem::replace(&mut report.verdict, ran.verdict).join("\n");
        report.parts.extend([Part::Text(listed), Part::text("Then they were run:")].into_iter().chain(ran.parts));
    }
    Ok(report)
}

/// The probes edit files, so they get a copy of the `project` whose hooks run.
fn plan(set_up: &SetUp, project: Option<&Path>) -> Plan {
    let mut plan = Scenario::default().plan(&Axis::default());
    let (install, settings) = (&mut plan.install, &mut plan.settings);
    install.home = Some(set_up.home.clone()).filter(|home| home.is_dir());
    install.managed = engine::managed_of_the_machine();
    settings.access.shadowed = dirs::home_dir().into_iter().chain([set_up.home.clone()]).collect();
    install.project = project.map(|folder| checkout_of(folder).unwrap_or(folder).into());
    settings.cwd = install.project.as_ref().and_then(|root| set_up.cwd.strip_prefix(root).ok()).map(Into::into);
    (settings.keeps_home_trust, settings.trusts_project, settings.model) = (true, false, ModelName::Default);
    settings.hides_arguments = true;
    (settings.profile, settings.surface) = (set_up.profile.clone(), SurfaceName::usual(set_up.profile.is_some()));
    let is_the_sandboxes = |name: &str| {
        name.starts_with("CODEX_")
            || name.to_lowercase().ends_with("_proxy")
            || ["TMPDIR", "PWD", "OLDPWD", "_"].contains(&name)
    };
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    settings.env.extend(variables.filter(|(name, _)| !is_the_sandboxes(name)));
    plan
}

//! `check`: trigger all that is declared, and report on each hook.

mod conclusion;
mod probe;
mod rarer;
mod report;
mod row;
mod survey;
#[cfg(test)]
mod tests;

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

pub(super) use self::{probe::Prober, report::Comparison, row::Row, survey::Survey};
use super::{pool::Pool, rerun, subject::Installable, timeline::Timelines};
use crate::{
    codex::{Codex, selection},
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::{Ending, Part, Report},
    rules::{self, Policy, running::guard_bypassed},
    scenario::{Plan, guard::Guard, triggers::Script},
};

pub(crate) struct Check<'a> {
    /// As the user named the subject.
    pub path: &'a Path,
    pub subject: &'a Installable,
    /// The subject's, on each model and surface.
    pub plans: Vec<Plan>,
    pub releases: Vec<Codex>,
    /// The user left the choice of releases to hooktrace.
    pub has_usual_releases: bool,
    pub script: Script,
    pub table: Option<Guard>,
    pub allow: Vec<String>,
    /// No hook meets the rarer sessions.
    pub is_quick: bool,
    /// Notes fail too, and so do hooks that were idle or not tested.
    pub is_strict: bool,
    pub shows_io: bool,
    pub timelines: Option<Timelines>,
    pub options: &'a Options,
    pub pool: &'a Pool,
}

impl Check<'_> {
    pub fn run(&self, interrupted: impl FnOnce(Report) + Send) -> Result<Report> {
        let jobs = self.plans.iter().cartesian_product(&self.releases).collect_vec();
        let so_far = |done: Vec<Result<Survey>>| interrupted(self.report(&done.into_iter().flatten().collect_vec()));
        let surveys = self.pool.map_until_interrupted(&jobs, |(plan, codex)| self.survey(plan, codex), so_far);
        Ok(self.report(&surveys.into_iter().collect::<Result<Vec<_>>>()?))
    }

    /// Nothing but the JSON that the one hook which is left on got, on the newest release.
    pub fn stdin(&self) -> Result<Report> {
        let survey = self.survey(&self.plans[0], &self.releases[self.releases.len() - 1])?;
        let Some(seen) = survey.hooks.iter().find_map(|row| row.samples.first()) else {
            let reason = survey.unobserved.as_ref().or(survey.hooks.iter().find_map(|row| row.reason.as_ref()));
            bail!("no run of that hook was seen{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default());
        };
        Ok(Report::of(Part::Whole(text::json_text_for_a_log(&seen.stdin)), Value::Null))
    }

    fn survey(&self, plan: &Plan, codex: &Codex) -> Result<Survey> {
        let excuses_what_is_too_new = self.has_usual_releases && codex.version < selection::newest_pinned();
        let mut policy = Policy { command: rules::Command::Check, allow: self.allow.clone(), excuses_what_is_too_new };
        if plan.install.hooks_file.is_some() {
            // The config that chooses this user's model is not here.
            policy.allow.push(guard_bypassed::RULE.id.into());
        }
        let Self { script, table, options, pool, .. } = self;
        let (table, is_quick) = (table.as_ref(), self.is_quick);
        let mut survey = Prober { subject: plan, codex, script, table, is_quick, policy: &policy, options, pool }
            .survey(self.timelines.as_ref())?;
        let has_own_run = survey.hooks.iter().any(|row| row.ran > 0 && !row.handler.is_a_bystander);
        if !options.with.is_empty() && !has_own_run && survey.faults().next().is_none() {
            bail!("no hook of {} ran; `check` without `--with` says why", self.path.display());
        }
        if self.is_strict {
            survey.hold_to_strict(&policy);
        }
        Ok(survey)
    }

    fn report(&self, surveys: &[Survey]) -> Report {
        let Installable { plan, notes, root, .. } = self.subject;
        let mut preface = notes.iter().map(|note| Part::text(format!("note: {note}"))).collect_vec();
        if plan.install.managed.is_none() {
            preface.push(Part::text(
                "The trust is hooktrace's own. A user must give theirs; `hooktrace doctor` shows whether they have.",
            ));
        }
        if self.is_quick {
            preface.push(Part::text("The rarer sessions were left out, for --quick."));
        }
        let mut report =
            Comparison::of(surveys).report(self.shows_io, rerun::this_command(&plan.secrets()), root.as_ref());
        report.subject = format!("check of {}", self.path.display());
        report.parts.insert(0, Part::Lines(preface));
        // Codex's users would not have installed it in this way.
        if let Some(installer) = self.subject.installer.as_ref().filter(|_| report.ending == Ending::Failed) {
            report.ending = Ending::Incomplete;
            let option = format!("--installer {}", text::shell_word(installer));
            report.verdict.push(format!("That is another agent's plugin. For what Codex's users get, pass {option}"));
        }
        report.json["notes"] = json!(notes);
        report
    }
}

//! `hooktrace check`: trigger all that is declared, and report on each hook.

mod probe;

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

pub(super) use self::probe::{Script, survey};
use super::{
    Answer,
    guard::Rows,
    output::{GitHub, OutputFile},
    pool::Pool,
    shared::{self, Axes, Preparation, Releases},
    subject::Installable,
};
use crate::{
    codex::{Codex, selection},
    domain::{
        axis::ModelName,
        error::{Result, bail},
        fault::Fault,
        text,
    },
    engine::{self, Options},
    judge::survey::{Standard, Survey},
    report::{check, github::Section, guard, junit},
    scenario::{Expectations, Plan, guard::Guard},
};

#[derive(Args)]
pub(super) struct Check {
    /// A plugin, project or marketplace folder, a hooks.json or config.toml, a .tgz, or npm:NAME@VERSION
    path: PathBuf,
    #[command(flatten)]
    script: Script,
    #[command(flatten)]
    rows: Rows,
    /// Fail on notes too, and on hooks that were not triggered
    #[arg(long)]
    strict: bool,
    /// Make a note of this kind of fault, such as `guard-ignored`
    #[arg(long, value_name = "FAULT", value_delimiter = ',', value_parser = Fault::allowable)]
    allow: Vec<Fault>,
    /// Switch off every hook but this one: an event, or a part of its statusMessage or command
    #[arg(long, value_name = "HOOK")]
    only: Option<String>,
    /// Print each hook's stdin, stdout and stderr
    #[arg(long)]
    show_io: bool,
    /// Print nothing but the JSON that this hook got, to pipe into it
    #[arg(long, value_name = "HOOK", conflicts_with_all = ["only", "json", "show_io", "strict", "junit", "must_refuse", "must_allow"])]
    stdin_of: Option<String>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    github: GitHub,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    axes: Axes,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Check {
    pub fn answer(mut self, is_json: bool) -> Result<Answer> {
        let (junit, table) = (OutputFile::of(self.junit.as_deref())?, self.rows.table()?);
        self.github.prepare()?;
        let mut subject = Installable::at(&self.path)?;
        self.preparation.apply_to(&mut subject.plan)?;
        subject.plan.settings.only = self.only.clone().or(self.stdin_of.clone());
        let (plans, mut releases) = (self.axes.plans(&subject.plan, ModelName::Default), self.releases.fetch()?);
        if self.stdin_of.is_some() {
            // The paths in the JSON must still be there when it is used.
            (self.options.keep, releases) = (true, releases.split_off(releases.len() - 1));
        }
        let jobs: Vec<_> = plans.iter().flat_map(|plan| releases.iter().map(move |codex| (plan, codex))).collect();

        let mut preface: Vec<_> = subject.notes.iter().map(|note| format!("note: {note}")).collect();
        preface.push(
            "The trust is hooktrace's own. A user must give theirs; `hooktrace doctor` shows whether they have.".into(),
        );
        let rerun = shared::rerun_command(&subject.plan.secrets());
        let answer = |surveys: &[Survey]| {
            let report = check::Report { surveys, preface: &preface, shows_io: self.show_io, rerun: rerun.clone() };
            let json = json!({ "ok": report.held(), "releases": surveys, "works_on": check::works_on(surveys), "notes": subject.notes });
            (Answer::new(report.held(), report.text(), json), report.verdicts(), report.rows())
        };
        let interrupted =
            |done: Vec<Result<Survey>>| answer(&done.into_iter().flatten().collect::<Vec<_>>()).0.interrupted(is_json);
        let surveys = self.pool.map_until_interrupted(
            &jobs,
            |(plan, codex)| self.survey(plan, codex, table.as_ref()),
            interrupted,
        );
        let surveys = surveys.into_iter().collect::<Result<Vec<_>>>()?;
        if self.stdin_of.is_some() {
            return stdin_alone(&surveys[0]);
        }
        let (answer, verdicts, rows) = answer(&surveys);
        junit.write(|| junit::of_surveys(&surveys))?;
        let section = |survey| Section {
            title: format!("Codex {}", Survey::title(survey)),
            faults: &survey.faults,
            root: subject.root.as_deref(),
            file: None,
        };
        self.github.tell(&verdicts, &rows, &surveys.iter().map(section).collect::<Vec<_>>())?;
        Ok(answer)
    }

    fn survey(&self, plan: &Plan, codex: &Codex, table: Option<&Guard>) -> Result<Survey> {
        let excuses_missing_events = self.releases.are_the_default() && codex.version < selection::newest_pinned();
        let standard = Standard { allow: &self.allow, is_strict: self.strict, excuses_missing_events };
        let mut survey = survey(plan, codex, &self.script, &standard, &self.options)?;
        if let Some(table) = table {
            let outcome = engine::block_on(guard::run(table, plan, &Expectations::default(), codex, &self.options))??;
            if survey.absorb_table(&outcome.verdict, &standard) || self.options.keep {
                survey.sandboxes.push(outcome.keep().into());
            }
        }
        survey.conclude(&standard);
        Ok(survey)
    }
}

fn stdin_alone(survey: &Survey) -> Result<Answer> {
    let Some(seen) = survey.hooks.iter().find_map(|row| row.samples.first()) else {
        let reason = survey.unobserved.as_ref().or(survey.hooks.iter().find_map(|row| row.reason.as_ref()));
        bail!("no run of that hook was seen{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default());
    };
    Ok(Answer::new(true, text::json_text_for_a_log(&seen.stdin), json!(null)))
}

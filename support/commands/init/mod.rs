//! `hooktrace init`: starter scenarios from what each hook really does, and a CI job that runs them.

mod draft;
mod excerpt;
mod guard;
mod hook;
mod output;
mod sample;
mod site;
mod study;
mod summary;
mod trial;
mod trigger;

use std::{fs, path::PathBuf};

use clap::Args;
use serde_json::json;

use self::{
    hook::Hook,
    output::Output,
    sample::Sample,
    site::Site,
    study::{Overview, Student},
    trial::{Trials, Twist},
};
use super::{
    Answer,
    check::Script,
    pool::Pool,
    shared::{Preparation, Releases},
    subject::Installable,
};
use crate::{
    codex::Codex,
    domain::{
        error::{Context, Error, Result, bail},
        fault::Fault,
    },
    engine::Options,
    scenario::guard::{Guard, Row},
};

#[derive(Args)]
pub(super) struct Init {
    /// A plugin or project folder, a hooks.json, or npm:NAME@VERSION
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    script: Script,
    /// A call that a hook must refuse, for its guard table. It is never carried out
    #[arg(long, value_name = "CMD")]
    must_refuse: Vec<Row>,
    /// A call that the hooks must let through. It is never carried out either
    #[arg(long, value_name = "CMD", requires = "must_refuse")]
    must_allow: Vec<Row>,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Init {
    pub fn answer(self) -> Result<Answer> {
        let mut subject = Installable::at(&self.path)?;
        self.preparation.apply_to(&mut subject.plan)?;
        let hints = self.hints()?;
        let mut releases = self.releases.fetch()?;
        let site = Site::of(&self.path, &subject, &releases[0].version)?;
        if !releases[0].dialect().needs_trust() {
            bail!("`init` needs Codex 0.129.0 or later, which can run one hook alone");
        }
        releases.reverse();
        let workflow = site.workflow(&releases[0].version, &self.options)?;
        let rows = hints.iter().flat_map(Guard::rows).map(|(row, _)| row.to_string());
        let typed = [site.defaults(), workflow.clone(), self.script.prompt.clone()];
        let secrets = site.given.secrets();
        if typed.into_iter().chain(self.script.shell.clone()).chain(rows).any(|text| secrets.hide(&text) != text) {
            bail!(
                "the value of a secret `--env` would be written to a file; name the variable in its place, or give a plain one as NAME=VALUE"
            );
        }

        // A path such as `../..` leads somewhere only from a folder that exists.
        let new_folders: Vec<_> = site.folder.ancestors().take_while(|it| !it.exists()).collect();
        fs::create_dir_all(&site.folder).context(format_args!("cannot make {}", site.folder.display()))?;
        let mut output = Output::new(&site, &releases, subject.notes.clone())?;
        let studied = self.study(&site, &releases, hints.as_ref(), &mut output);
        new_folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        studied?;
        let chosen = self.releases.codex.as_ref().map(|_| output.release_list());
        let summary = output.finish(&workflow, chosen, &self.options)?;
        Ok(Answer::new(summary.ok, summary.text(), json!(summary)))
    }

    fn hints(&self) -> Result<Option<Guard>> {
        let table =
            Guard { must_refuse: self.must_refuse.clone(), must_allow: self.must_allow.clone(), ..Guard::default() };
        if table.must_refuse.is_empty() {
            return Ok(None);
        }
        table.validate_rows().map_err(Error::new)?;
        Ok(Some(table))
    }

    /// Nothing is written until all runs are over, for each run copies the plugin or project.
    fn study(&self, site: &Site, releases: &[Codex], hints: Option<&Guard>, output: &mut Output) -> Result<()> {
        let (trials, newest) = (&Trials { site, releases, options: &self.options }, &releases[0]);
        let together = trials.play(&trigger::ordinary(&self.script), newest, Twist::None)?;
        let inventory = together.played.journal.inventories.first();
        let hooks = inventory.map(|inventory| Hook::all(inventory, &site.root)).unwrap_or_default();
        if hooks.is_empty() {
            output.add_faults(&newest.version, together.verdict.findings.iter().chain(&together.verdict.doubts));
            return Ok(());
        }
        let overview = Overview {
            faults: trial::faults(&together),
            samples: hooks.iter().map(|hook| Sample::of(hook, &together)).collect(),
        };
        output.add_faults(&newest.version, &overview.faults);
        let student = Student { trials, script: &self.script, hints, overview };
        let jobs: Vec<_> = hooks.iter().enumerate().collect();
        let studies = self.pool.map(&jobs, |(index, hook)| student.study(*index, hook));
        let studies = studies.into_iter().collect::<Result<Vec<_>>>()?;
        if let Some(hints) = hints {
            let findings = trials.play(&guard::draft(hints), newest, Twist::None)?.verdict.findings.clone();
            output.add_faults(&newest.version, findings.iter().filter(|finding| finding.fault == Fault::Guard));
        }
        hooks.iter().zip(studies).try_for_each(|(hook, study)| output.add(hook, study))
    }
}

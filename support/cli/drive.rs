//! `hooktrace drive`.

use std::{num::NonZeroU32, path::PathBuf};

use clap::Args;

use super::shared::{Preparation, Releases, variable};
use crate::{
    domain::{
        axis::{Axis, ModelName},
        call::Reply,
        error::{Context, Result, bail},
        event::Event,
        text,
    },
    engine::Options,
    report::Report,
    scenario::{Plan, Plugin, Scenario, Step},
    workflows::{drive, options::Axes, subject::Installable},
};

#[derive(Args)]
pub(super) struct Drive {
    /// Hooks to install, in any form that `check` takes
    #[arg(conflicts_with_all = ["plugin", "hooks", "home", "self_test"])]
    path: Option<PathBuf>,
    /// Install this plugin folder
    #[arg(long, value_name = "DIR")]
    plugin: Option<PathBuf>,
    /// Install this file as the user's hooks.json
    #[arg(long, value_name = "FILE")]
    hooks: Option<PathBuf>,
    /// Start from a copy of this CODEX_HOME, which keeps its own trust
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// Test Codex and the mock model alone; the default without hooks
    #[arg(long, conflicts_with_all = ["plugin", "hooks", "home"])]
    self_test: bool,
    /// What the user says [default: PROMPT, or "say hello"]
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Events that must each have a completed run [default: EXPECT_HOOK]
    #[arg(long, value_name = "EVENT,EVENT")]
    expect: Option<String>,
    /// Have the model run this command first. It runs, contained, unless a hook refuses it
    #[arg(long, value_name = "COMMAND")]
    shell: Vec<String>,
    /// What the model answers [default: MOCK_TEXT, or "Hello from the mock model."]
    #[arg(long, value_name = "TEXT")]
    say: Option<String>,
    /// Work in this folder itself, and let the run write to it [default: QA_CWD, or an empty one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Switch off every hook but this one: an event, or a part of its statusMessage or command
    #[arg(long, value_name = "HOOK")]
    only: Option<String>,
    /// Print each hook's stdin, stdout and stderr
    #[arg(long)]
    show_io: bool,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    axes: Axes,
    #[command(flatten)]
    options: Options,
}

impl Drive {
    pub fn run(mut self) -> Result<Report> {
        if let (None, Some(millis)) = (self.options.deadline_ms, variable("DEADLINE_MS")) {
            self.options.deadline_ms = Some(millis.trim().parse::<NonZeroU32>().context("DEADLINE_MS")?.get());
        }
        let expected = self.expect.clone().or_else(|| variable("EXPECT_HOOK")).unwrap_or_default();
        let expected = expected.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::parse);
        let expected = expected.collect::<Result<Vec<Event>>>()?;
        let said = self.say.clone().or_else(|| variable("MOCK_TEXT")).unwrap_or("Hello from the mock model.".into());
        let subject = self.path.as_deref().map(Installable::at).transpose()?;
        let plan = self.plan(subject.as_ref(), &said, &expected)?;
        let targets = self.releases.targets()?;
        let drive = drive::Drive {
            plans: self.axes.plans(&plan, ModelName::Classic),
            // A list in the caller's environment must not change the shape of the summary.
            targets: &targets[if self.releases.codex.is_some() { 0 } else { targets.len() - 1 }..],
            answer: said,
            expected,
            notes: subject.iter().flat_map(|subject| subject.notes.clone()).collect(),
            shows_io: self.show_io,
            options: &self.options,
        };
        drive.run()
    }

    fn plan(&self, subject: Option<&Installable>, said: &str, expected: &[Event]) -> Result<Plan> {
        let mut plan =
            subject.map_or_else(|| Scenario::default().plan(&Axis::default()), |subject| subject.plan.clone());
        let install = &mut plan.install;
        install.hooks_file = existing(self.hooks.clone(), "file")?.or(install.hooks_file.take());
        install.plugins.extend(existing(self.plugin.clone(), "folder")?.map(Plugin::Folder));
        install.home = existing(self.home.clone(), "folder")?.or(install.home.take());
        install.workspace = existing(self.cwd.clone().or_else(|| variable("QA_CWD").map(Into::into)), "folder")?;
        if install.workspace.is_some() && install.project.is_some() {
            bail!("a project is copied to be the workspace; to work in the folder itself, give it as `--cwd` alone");
        }
        let settings = &mut plan.settings;
        (settings.keeps_home_trust, settings.trusts_project) = (install.home.is_some(), install.home.is_none());
        settings.only.extend(self.only.clone());
        let prompt = self.prompt.clone().or_else(|| variable("PROMPT")).unwrap_or("say hello".into());
        let replies = self.shell.iter().map(Reply::shell).chain([Reply::say(said).repeat()]).collect();
        plan.steps = vec![Step { prompt: Some(prompt), replies, ..Step::default() }.awaiting(expected)];
        self.preparation.apply_to(&mut plan)?;
        Ok(plan)
    }
}

/// `kind` is `file` or `folder`.
fn existing(path: Option<PathBuf>, kind: &str) -> Result<Option<PathBuf>> {
    match path.map(text::with_home) {
        Some(path) if !path.exists() || path.is_dir() != (kind == "folder") => {
            bail!("there is no {kind} {}", path.display())
        }
        path => Ok(path),
    }
}

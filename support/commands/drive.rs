//! `hooktrace drive`.

use std::{num::NonZeroU32, path::PathBuf};

use clap::Args;
use serde_json::{Value, json};

use super::{
    Answer,
    shared::{self, Axes, Preparation, Releases, variable},
    subject::Installable,
};
use crate::{
    domain::{
        axis::{Axis, ModelName},
        call::Reply,
        error::{Context, Result, bail},
        event::Event,
        fault::Fault,
        text,
    },
    engine::{self, Options},
    inventory::read_config,
    report::{drive as report, io, outcome::Outcome},
    scenario::{Expectations, Plan, Plugin, Scenario, Step},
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
    /// Start that home's MCP servers and notify program too
    #[arg(long, requires = "home")]
    home_programs: bool,
    /// Test Codex and the mock model alone; the default without hooks
    #[arg(long, conflicts_with_all = ["plugin", "hooks", "home"])]
    self_test: bool,
    /// What the user says [default: PROMPT, or "say hello"]
    #[arg(long, value_name = "TEXT")]
    prompt: Option<String>,
    /// Events that must each have a completed run [default: EXPECT_HOOK]
    #[arg(long, value_name = "EVENT,EVENT")]
    expect: Option<String>,
    /// Have the model run this command first. It really runs unless a hook refuses it
    #[arg(long, value_name = "COMMAND")]
    shell: Vec<String>,
    /// What the model answers [default: MOCK_TEXT, or "Hello from the mock model."]
    #[arg(long, value_name = "TEXT")]
    say: Option<String>,
    /// Work in this folder itself [default: QA_CWD, or an empty one]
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
    pub fn answer(mut self) -> Result<Answer> {
        if let (None, Some(millis)) = (self.options.deadline_ms, variable("DEADLINE_MS")) {
            self.options.deadline_ms = Some(millis.trim().parse::<NonZeroU32>().context("DEADLINE_MS")?.get());
        }
        let expected = self.expect.clone().or_else(|| variable("EXPECT_HOOK")).unwrap_or_default();
        let expected = expected.split(',').map(str::trim).filter(|name| !name.is_empty()).map(str::parse);
        let expected = expected.collect::<Result<Vec<Event>>>()?;
        let said = self.say.clone().or_else(|| variable("MOCK_TEXT")).unwrap_or("Hello from the mock model.".into());
        let subject = self.path.as_deref().map(Installable::at).transpose()?;
        let plan = self.plan(subject.as_ref(), &said, &expected)?;
        let secrets = plan.secrets();
        let has_hooks = subject.is_some() || self.plugin.is_some() || self.hooks.is_some() || self.home.is_some();
        let expectations = Expectations {
            turns: vec![Default::default()],
            allow: Vec::from_iter((!has_hooks).then_some(Fault::NoHooks)),
            completes: expected.clone(),
            answer: Some(secrets.hide(&said)),
            ..Expectations::default()
        };

        let mut texts: Vec<_> =
            subject.iter().flat_map(|subject| &subject.notes).map(|note| format!("note: {note}")).collect();
        let has_programs = |config: Value| ["mcp_servers", "notify"].iter().any(|key| config.get(key).is_some());
        if !self.home_programs && plan.install.home.as_deref().map(read_config).is_some_and(has_programs) {
            texts.push("note: the home's MCP servers and notify program are off; --home-programs starts them".into());
        }
        let (mut summaries, targets) = (Vec::new(), self.releases.targets()?);
        // A list in the caller's environment must not change the shape of the summary.
        for target in &targets[if self.releases.codex.is_some() { 0 } else { targets.len() - 1 }..] {
            for plan in self.axes.plans(&plan, ModelName::Classic) {
                let mut outcome =
                    engine::block_on(Outcome::of(&plan, &expectations, &target.fetch()?, &self.options))??;
                if self.options.keep || !outcome.passed() {
                    outcome.keep();
                }
                outcome.rerun = Some(shared::rerun_command(&secrets));
                texts.extend(self.show_io.then(|| io::text(&outcome)));
                texts.push(report::text(&outcome));
                summaries.push(report::json(&outcome, &expected));
            }
        }
        let held = summaries.iter().all(|summary| summary["ok"] == true);
        let json = <[Value; 1]>::try_from(summaries)
            .map_or_else(|several| json!({ "ok": held, "releases": several }), |[one]| one);
        Ok(Answer::new(held, texts.join("\n\n"), json))
    }

    fn plan(&self, subject: Option<&Installable>, said: &str, expected: &[Event]) -> Result<Plan> {
        let mut plan =
            subject.map_or_else(|| Scenario::default().plan(&Axis::default()), |subject| subject.plan.clone());
        let install = &mut plan.install;
        install.hooks_file = existing(self.hooks.clone(), "file")?.or(install.hooks_file.take());
        install.plugin = existing(self.plugin.clone(), "folder")?.map(Plugin::Folder).or(install.plugin.take());
        install.home = existing(self.home.clone(), "folder")?.or(install.home.take());
        install.workspace = existing(self.cwd.clone().or_else(|| variable("QA_CWD").map(Into::into)), "folder")?;
        if install.workspace.is_some() && install.project.is_some() {
            bail!("a project is copied to be the workspace; to work in the folder itself, give it as `--cwd` alone");
        }
        let settings = &mut plan.settings;
        (settings.keeps_home_trust, settings.trusts_project) = (install.home.is_some(), install.home.is_none());
        (settings.starts_home_programs, settings.only) = (self.home_programs, self.only.clone());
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

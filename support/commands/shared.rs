//! The arguments that several commands take.

use std::{
    env,
    path::{Path, PathBuf},
};

use clap::Args;

use super::catalogue::{self, Entry};
use crate::{
    codex::{
        Codex,
        selection::{self, Target},
    },
    domain::{
        axis::{Axis, ModelName, SurfaceName},
        error::{Result, bail},
        secrets::{Secrets, is_credential},
        text,
    },
    scenario::{Plan, Scenario},
};

#[derive(Args)]
pub(super) struct Releases {
    /// Comma-separated: versions, ranges (A..B), `latest`, `ci`, `all` [default: CODEX_BIN, or CODEX_VERSIONS]
    #[arg(long, value_name = "RELEASES")]
    pub codex: Option<String>,
}

impl Releases {
    pub fn targets(&self) -> Result<Vec<Target>> {
        selection::select(self.codex.as_deref())
    }

    pub fn fetch(&self) -> Result<Vec<Codex>> {
        self.targets()?.iter().map(Target::fetch).collect()
    }

    /// Whether the user left the choice to hooktrace.
    pub fn are_the_default(&self) -> bool {
        let chosen = self.codex.clone().or_else(|| variable("CODEX_BIN")).or_else(|| variable("CODEX_VERSIONS"));
        chosen.is_none_or(|list| list.trim().eq_ignore_ascii_case("default"))
    }
}

/// A script that exports a variable as empty means the default.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

#[derive(Args)]
pub(super) struct Axes {
    /// Comma-separated: slugs, `default` for the release's own choice, `classic` for one that is offered each tool directly
    #[arg(long, value_name = "MODELS", value_delimiter = ',')]
    model: Vec<ModelName>,
    /// Comma-separated: how to run Codex
    #[arg(long, value_name = "SURFACES", value_delimiter = ',', ignore_case = true)]
    surface: Vec<SurfaceName>,
}

impl Axes {
    pub fn of(&self, scenario: &Scenario) -> Vec<Axis> {
        scenario.axes(&self.model, &self.surface)
    }

    /// `plan` on each model and surface. Only the terminal and `exec` take a profile.
    pub fn plans(&self, plan: &Plan, usual_model: ModelName) -> Vec<Plan> {
        let usual_surface = if plan.settings.profile.is_some() { SurfaceName::Exec } else { SurfaceName::AppServer };
        let models = if self.model.is_empty() { vec![usual_model] } else { self.model.clone() };
        let surfaces = if self.surface.is_empty() { vec![usual_surface] } else { self.surface.clone() };
        let on = |model: &ModelName, surface: SurfaceName| {
            let mut plan = plan.clone();
            (plan.settings.model, plan.settings.surface) = (model.clone(), surface);
            plan
        };
        models.iter().flat_map(|model| surfaces.iter().map(|&surface| on(model, surface))).collect()
    }
}

#[derive(Args)]
pub(super) struct Scenarios {
    /// Scenario files or folders, or `-` for one scenario on stdin [default: tests/scenarios, or else the current folder]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Only the scenarios whose name holds TEXT
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

impl Scenarios {
    pub fn are_on_stdin(&self) -> bool {
        self.paths == [Path::new("-")]
    }

    pub fn load(&self, snapshots: Option<&Path>) -> Result<Vec<Entry>> {
        if self.are_on_stdin() {
            return Ok(vec![Entry::from_stdin()?]);
        }
        let paths: Vec<_> = self.paths.iter().map(text::with_home).collect();
        let mut entries = catalogue::load(&paths, snapshots.map(text::with_home).as_deref())?;
        let filter = self.filter.as_deref().unwrap_or_default().to_lowercase();
        entries.retain(|entry| entry.name.to_lowercase().contains(&filter));
        if entries.is_empty() {
            bail!("no scenario's name holds `{filter}`");
        }
        Ok(entries)
    }
}

/// What hooks find around them.
#[derive(Args)]
pub(super) struct Environment {
    /// Set a variable for Codex and its hooks; NAME alone passes it on from this shell, as a secret
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Put this folder first on PATH
    #[arg(long = "path", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Codex's config profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

impl Environment {
    pub fn apply_to(&self, plan: &mut Plan) -> Result<()> {
        let settings = &mut plan.settings;
        for variable in &self.env {
            let (name, value) = match (variable.split_once('='), env::var(variable)) {
                (Some((name, value)), _) => (name, value.to_owned()),
                (None, Ok(value)) => {
                    settings.passed_on.insert(variable.clone());
                    (variable.as_str(), value)
                }
                (None, Err(_)) => bail!("an `--env` names a variable that is not set; write NAME=VALUE"),
            };
            settings.env.insert(name.into(), value);
        }
        settings.path.splice(..0, self.folders.iter().map(text::with_home));
        settings.profile = self.profile.clone().or(settings.profile.take());
        settings.validated()
    }

    /// The flags that give all this. A credential is left for the reader to export.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let variables =
            self.env.iter().map(|variable| format!("--env {}", text::shell_word(without_a_credential(variable))));
        let folders =
            self.folders.iter().map(|folder| format!("--path {}", text::shell_word(&folder.to_string_lossy())));
        variables.chain(folders).chain(self.profile.iter().map(|name| format!("--profile {name}")))
    }
}

/// What `drive` and `check` take in place of a scenario's keys.
#[derive(Args)]
pub(super) struct Preparation {
    #[command(flatten)]
    environment: Environment,
    /// A shell command to run in the workspace before Codex starts
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// Pass an override on to Codex
    #[arg(short, long, value_name = "KEY=VALUE")]
    config: Vec<String>,
}

impl Preparation {
    pub fn apply_to(&self, plan: &mut Plan) -> Result<()> {
        plan.install.setup.clone_from(&self.setup);
        plan.settings.flags.extend(self.config.iter().cloned());
        self.environment.apply_to(plan)
    }
}

/// `NAME=VALUE` without its value, if that is a credential.
fn without_a_credential(argument: &str) -> &str {
    match argument.trim_start_matches("--env=").split_once('=') {
        Some((name, value)) if is_credential(name, value) && !name.contains(' ') => {
            &argument[..argument.len() - value.len() - 1]
        }
        _ => argument,
    }
}

/// How this program was called. npm's launcher calls it by a path that the user never typed.
pub(super) fn program() -> String {
    let called = env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let is_launched = called.contains("/node_modules/") && which::which("hooktrace").is_ok();
    if is_launched || called.is_empty() { "hooktrace".into() } else { text::shell_word(&called) }
}

/// This process's command line, without its secrets.
pub(super) fn rerun_command(secrets: &Secrets) -> String {
    let words = env::args_os()
        .skip(1)
        .map(|argument| text::shell_word(&secrets.hide(without_a_credential(&argument.to_string_lossy()))));
    [program()].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}

//! `hooktrace doctor`: which hooks of the user's own set-up will run, and why not.

use std::{
    env,
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::json;

use super::{
    Answer,
    check::{Script, survey},
    shared,
};
use crate::{
    codex::{Codex, selection},
    domain::{
        axis::{Axis, ModelName, SurfaceName},
        error::{Context, Error, Result, bail},
        handler::Layer,
        text,
    },
    engine::{
        self, Options,
        home::{self, SetUp},
    },
    inventory::checkout_of,
    judge::{
        doctor::{Diagnosis, Outlook, diagnose},
        survey::{Standard, Survey},
    },
    report::{check, doctor},
    scenario::{Plan, Scenario},
};

#[derive(Args)]
pub(super) struct Doctor {
    /// The Codex home to look at [default: CODEX_HOME, or ~/.codex]
    #[arg(long, value_name = "DIR")]
    home: Option<PathBuf>,
    /// The folder in which Codex starts [default: the current one]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// The config profile with which Codex starts
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// Comma-separated: versions, ranges (A..B), `latest`, `ci`, `all` [default: CODEX_BIN, `codex` on PATH, or the newest pin]
    #[arg(long, value_name = "RELEASES")]
    codex: Option<String>,
    /// Then really run the hooks that will run, as `check` does, under your own trust
    #[arg(long)]
    run: bool,
    /// Allow loopback only, or fail saying why that cannot be enforced (Linux)
    #[arg(long)]
    no_network: bool,
}

impl Doctor {
    pub fn answer(self) -> Result<Answer> {
        let (set_up, releases) = (self.set_up()?, self.releases()?);
        let options = Options { no_network: self.no_network, ..Options::from_environment() };
        let examine = |codex| engine::block_on(home::examine(&set_up, codex, &options))?.map(diagnose);
        let diagnoses = releases.iter().map(examine).collect::<Result<Vec<_>>>()?;
        let mut ok = diagnoses.iter().all(|diagnosis| diagnosis.ok);
        let mut printed = doctor::render(&diagnoses, &set_up.home, &set_up.cwd);
        let mut json = json!({ "ok": ok, "home": set_up.home.to_string_lossy(), "cwd": set_up.cwd.to_string_lossy(), "releases": diagnoses });
        if self.run {
            let surveys = run(&set_up, &releases, &diagnoses, &options)?;
            let rerun = shared::rerun_command(&Default::default());
            let report = check::Report { surveys: &surveys, preface: &[], shows_io: false, rerun };
            ok &= report.held();
            printed += &if surveys.is_empty() {
                "\nNo hook was run.".into()
            } else {
                format!("\n\nThen they were run:\n\n{}", report.text())
            };
            (json["ok"], json["runs"]) = (ok.into(), json!(surveys));
        }
        Ok(Answer::new(ok, printed, json))
    }

    fn set_up(&self) -> Result<SetUp> {
        let usual = dirs::home_dir().map(|user| user.join(".codex"));
        let from_variable = shared::variable("CODEX_HOME").map(PathBuf::from);
        let given = self.home.as_ref().map(text::with_home).or(from_variable.clone());
        // Trust is stored under this path. Codex follows the links in CODEX_HOME, and not those in ~/.codex.
        let is_usual = |home: &PathBuf| from_variable.is_none() && std::path::absolute(home).ok() == usual;
        let home = match given.filter(|home| !is_usual(home)) {
            Some(home) => folder(&home, "the Codex home")?,
            None => usual.ok_or_else(|| Error::new("this account has no home folder; give `--home DIR`"))?,
        };
        if !home.join("config.toml").exists() && home.join(".codex").is_dir() {
            bail!(
                "{} holds a Codex home, and is none; give `--home {}`",
                home.display(),
                text::shell_word(&home.join(".codex").to_string_lossy())
            );
        }
        let is_name =
            |name: &String| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !self.profile.iter().all(is_name) {
            bail!("a profile's name takes letters, digits, `_` and `-`");
        }
        let cwd = folder(&self.cwd.as_ref().map_or(".".into(), text::with_home), "the folder")?;
        Ok(SetUp { home, cwd, profile: self.profile.clone() })
    }

    fn releases(&self) -> Result<Vec<Codex>> {
        let own = shared::variable("CODEX_BIN").map(PathBuf::from).or_else(|| which::which("codex").ok());
        match (&self.codex, own) {
            (Some(list), _) => selection::select(Some(list))?.iter().map(selection::Target::fetch).collect(),
            (None, Some(binary)) => Ok(vec![Codex::binary(binary)?]),
            (None, None) => {
                eprintln!("No `codex` is on PATH, so this is the answer of the newest release that hooktrace knows.");
                Ok(vec![selection::Target::release(selection::newest_pinned()).fetch()?])
            }
        }
    }
}

fn folder(path: &Path, what: &str) -> Result<PathBuf> {
    let real = path.canonicalize().context(format_args!("{what} {}", path.display()))?;
    if !real.is_dir() {
        bail!("{what} {} is a file; give a folder", path.display());
    }
    Ok(real)
}

/// Triggers the hooks on each release on which any will run.
fn run(set_up: &SetUp, releases: &[Codex], diagnoses: &[Diagnosis], options: &Options) -> Result<Vec<Survey>> {
    let standard = Standard { allow: &[], is_strict: false, excuses_missing_events: false };
    let mut surveys = Vec::new();
    for (codex, diagnosis) in releases.iter().zip(diagnoses) {
        let starting: Vec<_> =
            diagnosis.hooks.iter().filter(|hook| matches!(hook.outlook, Outlook::Runs | Outlook::Fails)).collect();
        if starting.is_empty() {
            continue;
        }
        let hooks = text::count(starting.len(), "hook");
        eprintln!("{hooks} will now really run on Codex {}, with your HOME and your variables.", diagnosis.codex);
        let project =
            starting.iter().find(|hook| hook.source == Layer::Project).and_then(|hook| hook.file.ancestors().nth(2));
        let mut survey = survey(&plan(set_up, project), codex, &Script::default(), &standard, options)?;
        survey.conclude(&standard);
        surveys.push(survey);
    }
    Ok(surveys)
}

/// The probes edit files, so they get a copy of the `project` whose hooks run.
fn plan(set_up: &SetUp, project: Option<&Path>) -> Plan {
    let mut plan = Scenario::default().plan(&Axis::default());
    let (install, settings) = (&mut plan.install, &mut plan.settings);
    install.home = Some(set_up.home.clone()).filter(|home| home.is_dir());
    install.project = project.map(|folder| checkout_of(folder).unwrap_or(folder).into());
    settings.cwd = install.project.as_ref().and_then(|root| set_up.cwd.strip_prefix(root).ok()).map(Into::into);
    (settings.keeps_home_trust, settings.trusts_project, settings.model) = (true, false, ModelName::Default);
    if set_up.profile.is_some() {
        (settings.profile, settings.surface) = (set_up.profile.clone(), SurfaceName::Exec);
    }
    let is_the_sandboxes = |name: &str| {
        name.starts_with("CODEX_")
            || name.to_lowercase().ends_with("_proxy")
            || ["TMPDIR", "PWD", "OLDPWD", "_"].contains(&name)
    };
    let variables = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    settings.env.extend(variables.filter(|(name, _)| !is_the_sandboxes(name)));
    plan
}

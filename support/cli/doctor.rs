//! `hooktrace doctor`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::shared;
use crate::{
    codex::{Codex, selection},
    domain::{
        error::{Context, Error, Result, bail},
        text,
    },
    engine::{Containment, Options, SetUp},
    report::Report,
    workflows::doctor::doctor,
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
    #[command(flatten)]
    containment: Containment,
}

impl Doctor {
    pub fn run(self) -> Result<Report> {
        let (set_up, releases) = (self.set_up()?, self.releases()?);
        doctor(&set_up, &releases, self.run, &Options { containment: self.containment, ..Options::from_environment() })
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
        if !self.profile.iter().all(|name| text::is_a_name(name)) {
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
    if real.to_str().is_none() {
        bail!("{what} {} has a name that is not UTF-8, for which Codex can store no trust; rename it", real.display());
    }
    Ok(real)
}

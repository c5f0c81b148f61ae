//! Where results go besides stdout.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use clap::Args;

use crate::{
    domain::{
        error::{Context, Result},
        text,
    },
    report::github::{self, Section},
};

/// A file that is known to be writable before any run begins.
pub(super) struct OutputFile(Option<PathBuf>);

impl OutputFile {
    pub fn of(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.map(text::with_home) else { return Ok(Self(None)) };
        let is_new = path.symlink_metadata().is_err();
        fs::create_dir_all(path.parent().unwrap_or(&path))
            .and_then(|()| File::options().append(true).create(true).open(&path))
            .and_then(|_| if is_new { fs::remove_file(&path) } else { Ok(()) })
            .context(format_args!("cannot write {}", path.display()))?;
        Ok(Self(Some(path)))
    }

    pub fn write(&self, content: impl FnOnce() -> Result<String>) -> Result<()> {
        let Some(path) = &self.0 else { return Ok(()) };
        fs::write(path, content()?).context(format_args!("cannot write {}", path.display()))
    }
}

#[derive(Args)]
pub(super) struct GitHub {
    /// Annotate the lines that declare faulty hooks, and add to the job's summary
    #[arg(long, env = "GITHUB_ACTIONS", value_parser = clap::builder::FalseyValueParser::new())]
    github: bool,
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

impl GitHub {
    /// A summary that cannot be written must not cost the report of the runs, so this comes before them.
    pub fn prepare(&self) -> Result<()> {
        OutputFile::of(variable("GITHUB_STEP_SUMMARY").filter(|_| self.github).as_deref()).map(drop)
    }

    /// The annotations go to stderr, which the runner reads too, so that stdout can still be JSON.
    pub fn tell(&self, verdicts: &[String], table: &[Vec<String>], sections: &[Section]) -> Result<()> {
        if !self.github {
            return Ok(());
        }
        let checkout = variable("GITHUB_WORKSPACE").unwrap_or(".".into());
        let checkout = checkout.canonicalize().context(checkout.display())?;
        sections.iter().flat_map(|section| section.annotations(&checkout)).for_each(|line| eprintln!("{line}"));
        let Some(file) = variable("GITHUB_STEP_SUMMARY") else { return Ok(()) };
        let summary = github::summary(verdicts, table, sections);
        File::options()
            .append(true)
            .create(true)
            .open(&file)
            .and_then(|mut it| it.write_all(summary.as_bytes()))
            .context(file.display())
    }
}

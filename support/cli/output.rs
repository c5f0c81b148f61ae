//! Where a report goes.

use std::{
    env,
    fs::{self, File},
    io::{self, IsTerminal, Read, Write},
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use clap::Args;

use super::shared::variable;
use crate::{
    domain::{
        error::{Context, Result, bail},
        text,
    },
    report::{Part, Report, github, html, junit, markdown, text::Style},
    workflows::timeline::Timelines,
};

/// What stdout gets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Text,
    Json,
    Markdown,
}

fn style_of(stream: impl AsFd + IsTerminal) -> Style {
    let is_coloured =
        stream.is_terminal() && variable("NO_COLOR").is_none() && env::var("TERM").as_deref() != Ok("dumb");
    Style {
        width: terminal_size::terminal_size_of(stream).map_or(Style::PIPE.width, |(width, _)| width.0.into()),
        is_coloured,
    }
}

impl Form {
    pub fn print(self, report: &Report) -> io::Result<()> {
        let printed = match self {
            Self::Text => style_of(io::stdout()).write(report),
            Self::Json => text::json_text_for_a_log(&format!("{:#}", report.json)),
            Self::Markdown => text::for_a_log(&markdown::write(report)),
        };
        if printed.is_empty() { Ok(()) } else { writeln!(io::stdout(), "{printed}") }
    }
}

pub(super) fn complain(error: &str) {
    writeln!(io::stderr(), "{}", style_of(io::stderr()).lines(&[Part::text(format!("hooktrace: {error}"))])).ok();
}

/// Where results go besides stdout.
#[derive(Args)]
pub(super) struct Files {
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the report as one page, with each hook's cost and a timeline of each turn
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Annotate the lines that declare faulty hooks, and add to the job's summary
    #[arg(long, env = "GITHUB_ACTIONS", value_parser = clap::builder::FalseyValueParser::new())]
    github: bool,
    /// Only `run` has this option.
    #[arg(skip)]
    pub lcov: Option<PathBuf>,
}

impl Files {
    fn summary(&self) -> Option<PathBuf> {
        variable("GITHUB_STEP_SUMMARY").filter(|_| self.github).map(Into::into)
    }

    /// A file that cannot be written must not cost the report of the runs, so this comes before them.
    pub fn prepare(&self) -> Result<()> {
        self.summary().iter().try_for_each(|file| can_write(file))?;
        can_replace(self.junit.as_ref(), r"^(<\?xml[^>]*>)?\s*<testsuite", "--junit", "JUnit report")?;
        can_replace(self.lcov.as_ref(), "^(TN|SF):", "--lcov", "LCOV file")?;
        can_replace(self.html.as_ref(), &format!("^{}", regex::escape(html::START)), "--html", "page of hooktrace's")
    }

    /// They take memory, so they are kept only for a page.
    pub fn timelines(&self) -> Option<Timelines> {
        self.html.is_some().then(Timelines::default)
    }

    pub fn write(&self, report: Report) -> Result<Report> {
        if let Some(path) = self.html.as_ref().map(text::with_home) {
            fs::write(&path, html::write(&report)).context(format_args!("cannot write {}", path.display()))?;
        }
        if let Some(path) = self.junit.as_ref().map(text::with_home) {
            fs::write(&path, junit::write(&report)?).context(format_args!("cannot write {}", path.display()))?;
        }
        if let Some(path) = self.lcov.as_ref().map(text::with_home) {
            fs::write(&path, &report.lcov).context(format_args!("cannot write {}", path.display()))?;
        }
        if self.github {
            let checkout = PathBuf::from(variable("GITHUB_WORKSPACE").unwrap_or(".".into()));
            // The runner reads stderr too, so stdout can still be JSON.
            github::write(&report, &checkout.canonicalize().context(checkout.display())?)
                .iter()
                .for_each(|line| eprintln!("{line}"));
        }
        if let Some(file) = self.summary() {
            let opened = File::options().append(true).create(true).open(&file);
            opened
                .and_then(|mut it| writeln!(it, "## hooktrace\n\n{}", markdown::write(&report)))
                .context(file.display())?;
        }
        Ok(report)
    }

    /// Tells what had finished, before a signal ends the process.
    pub fn interrupted(&self, report: Report, form: Form) {
        if let Ok(report) = self.write(report.interrupted()) {
            form.print(&report).ok();
        }
    }
}

/// A shell puts a scenario in the place of the forgotten name in `--junit *.toml`.
fn can_replace(path: Option<&PathBuf>, pattern: &str, option: &str, kind: &str) -> Result<()> {
    let Some(path) = path.map(text::with_home) else { return Ok(()) };
    can_write(&path)?;
    let (mut start, pattern) = (Vec::new(), regex::bytes::Regex::new(pattern).expect("the pattern is valid"));
    if path.is_file() {
        File::open(&path).and_then(|old| old.take(1_000).read_to_end(&mut start)).context(path.display())?;
    }
    if !start.is_empty() && !pattern.is_match(&start) {
        bail!("{option} would replace {}, which is no {kind}; name another file", path.display());
    }
    Ok(())
}

fn can_write(path: &Path) -> Result<()> {
    let is_new = path.symlink_metadata().is_err();
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::options().append(true).create(true).open(path))
        .and_then(|_| if is_new { fs::remove_file(path) } else { Ok(()) })
        .context(format_args!("cannot write {}", path.display()))
}

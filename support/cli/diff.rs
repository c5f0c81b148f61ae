//! `hooktrace diff`.

use clap::Args;
use serde_json::json;

use super::shared::Scenarios;
use crate::{
    codex::selection,
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::{Part, Report},
    workflows::{
        compare::{self, Compared},
        options::Axes,
        pool::Pool,
        subject,
    },
};

#[derive(Args)]
pub(super) struct Diff {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Two or more releases, or a range A..B; each is compared with the one before it
    #[arg(long, value_name = "RELEASES")]
    codex: String,
    /// Write Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    #[command(flatten)]
    axes: Axes,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Diff {
    fn compared(&self) -> Result<Vec<Compared>> {
        match &self.scenarios.paths[..] {
            [path] if subject::is_hooks(&text::with_home(path)) => Compared::hooks(path, &self.axes),
            _ => Ok(self
                .scenarios
                .load(None)?
                .into_iter()
                .flat_map(|entry| Compared::scenario(entry, &self.axes))
                .collect()),
        }
    }

    pub fn run(self) -> Result<Report> {
        let (entries, versions) = (self.compared()?, selection::parse(&self.codex)?);
        match &versions[..] {
            // With `latest` beside the newest pin, there is one release until a newer one is out.
            [only] if self.codex.to_lowercase().contains(",latest") => Ok(Report::of(
                Part::text(format!("The latest Codex is {only}.")),
                json!({ "ok": true, "versions": versions, "changes": [] }),
            )),
            [_] => bail!("`--codex {}` names one release, and a diff takes two or more", self.codex),
            _ => compare::diff(entries, &versions, &self.pool, &self.options),
        }
    }
}

//! `hooktrace diff`.

use std::path::Path;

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
        catalogue,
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
    /// The path of the hooks, if it is hooks that are compared and not scenarios.
    fn hooks(&self) -> Option<&Path> {
        let here = Path::new(".");
        let path = match &self.scenarios.paths[..] {
            [path] => path,
            [] if !catalogue::holds_scenarios(here) => here,
            _ => return None,
        };
        subject::is_hooks(&text::with_home(path)).then_some(path)
    }

    fn compared(&self) -> Result<Vec<Compared>> {
        if let Some(path) = self.hooks() {
            return Compared::hooks(path, &self.axes);
        }
        Ok(self.scenarios.load(None)?.into_iter().flat_map(|entry| Compared::scenario(entry, &self.axes)).collect())
    }

    /// The scenarios of a plugin ask more of its hooks than a comparison of the plugin does.
    fn unplayed(&self) -> Option<Part> {
        let folders = catalogue::usual_folders(&text::with_home(self.hooks()?));
        let words: Vec<_> = folders.iter().map(|folder| text::shell_word(&folder.to_string_lossy())).collect();
        let advice = format!("Its scenarios were not played. To compare those, give `diff` {}.", words.join(" "));
        (!words.is_empty()).then(|| Part::text(advice))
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
            _ => {
                let mut report = compare::diff(entries, &versions, &self.pool, &self.options)?;
                report.parts.extend(self.unplayed());
                Ok(report)
            }
        }
    }
}

//! `hooktrace bisect`.

use std::path::PathBuf;

use clap::Args;
use semver::Version;
use serde_json::json;

use super::{Answer, catalogue, compared::Compared, shared::Axes, subject};
use crate::{
    codex::selection::{self, Target},
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::changes::{Behaviour, Change},
};

#[derive(Args)]
pub(super) struct Bisect {
    /// Hooks in any form that `check` takes, or a scenario file, whose snapshots, `since` and `until` are ignored
    file: PathBuf,
    /// The release whose result is the baseline
    #[arg(long, value_name = "RELEASE")]
    good: String,
    /// A release with another result
    #[arg(long, value_name = "RELEASE")]
    bad: String,
    #[command(flatten)]
    axes: Axes,
    #[command(flatten)]
    options: Options,
}

impl Bisect {
    pub fn answer(self) -> Result<Answer> {
        let file = text::with_home(&self.file);
        let compared = match file.is_dir() || subject::is_hooks(&file) {
            true => Compared::hooks(&file, &self.axes)?,
            false => Compared::scenario(catalogue::load(&[file], None)?.remove(0), &self.axes),
        };
        let [entry] = &compared[..] else {
            bail!("bisect follows one model on one surface; pick them with `--model` and `--surface`")
        };
        let range = selection::between(&selection::version(&self.good)?, &selection::version(&self.bad)?);
        if range.len() < 2 {
            bail!("`--good` and `--bad` are the same release");
        }
        let mut tried = Vec::new();
        let mut try_release = |version: &Version| -> Result<Behaviour> {
            let result = entry.behaviour(&Target::release(version.clone()).fetch()?, &self.options)?;
            eprintln!("tried {version}: it {}", result.verdict());
            tried.push(version.clone());
            Ok(result)
        };
        let (mut low, mut high) = (0, range.len() - 1);
        let (mut last_alike, mut first_other) = (try_release(&range[low])?, try_release(&range[high])?);
        let by_verdict = last_alike.faults.is_empty() != first_other.faults.is_empty();
        let alike = |a: &Behaviour, b: &Behaviour| {
            if by_verdict { a.faults.is_empty() == b.faults.is_empty() } else { a.trace == b.trace }
        };
        if alike(&last_alike, &first_other) {
            let (good, bad) = (&range[low], &range[high]);
            let text = format!(
                "{good} and {bad} are alike: it {} on both, with the same trace.\n\
                 A change that was undone between them shows in `hooktrace diff --codex {good}..{bad}`.",
                last_alike.verdict()
            );
            return Ok(Answer::new(false, text, json!({ "ok": false, "first": null, "tried": tried })));
        }
        while high - low > 1 {
            let middle = low.midpoint(high);
            match try_release(&range[middle])? {
                result if alike(&last_alike, &result) => (low, last_alike) = (middle, result),
                result => (high, first_other) = (middle, result),
            }
        }
        let (change, followed) =
            (Change::between(&entry.name, &last_alike, &first_other), if by_verdict { "verdict" } else { "trace" });
        let shown = change.as_ref().map(Change::text).unwrap_or_default();
        let text = format!(
            "{shown}\n\nThe {followed} is the same up to {}. The first release that differs:\n{}",
            range[low], range[high]
        );
        Ok(Answer::new(
            true,
            text,
            json!({ "ok": true, "first": range[high], "followed": followed, "change": change, "tried": tried }),
        ))
    }
}

//! `hooktrace bisect`.

use std::path::PathBuf;

use clap::Args;

use crate::{
    codex::selection,
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::Report,
    workflows::{
        catalogue,
        compare::{self, Compared},
        options::Axes,
        subject,
    },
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
    pub fn run(self) -> Result<Report> {
        let file = text::with_home(&self.file);
        // For a folder with neither, it is the search for hooks that says what is missing.
        let compared = if subject::is_hooks(&file) || (file.is_dir() && !catalogue::holds_scenarios(&file)) {
            Compared::hooks(&file, &self.axes)?
        } else {
            let mut entries = catalogue::load(&[file], None)?;
            if entries.len() > 1 {
                bail!(
                    "bisect follows one scenario, and {} holds {}; name its file",
                    self.file.display(),
                    entries.len()
                );
            }
            Compared::scenario(entries.remove(0), &self.axes)
        };
        let [entry] = &compared[..] else {
            bail!("bisect follows one model on one surface; pick them with `--model` and `--surface`")
        };
        let range = selection::between(&selection::version(&self.good)?, &selection::version(&self.bad)?);
        if range.len() < 2 {
            bail!("`--good` and `--bad` are the same release");
        }
        compare::bisect(entry, &range, &self.options)
    }
}

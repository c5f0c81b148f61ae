//! `hooktrace tidy`.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::shared::Scenarios;
use crate::{
    domain::{error::Result, text},
    report::{Part, Report},
};

#[derive(Args)]
pub(super) struct Tidy {
    #[command(flatten)]
    scenarios: Scenarios,
    /// Where the snapshots are [default: snapshots/ beside each scenario]
    #[arg(long, value_name = "DIR")]
    snapshots: Option<PathBuf>,
}

impl Tidy {
    pub fn run(self) -> Result<Report> {
        let mut removed = Vec::new();
        for mut entry in self.scenarios.load(self.snapshots.as_deref())? {
            removed.extend(entry.history.fold()?.iter().map(|file| file.display().to_string()));
            entry.history.drop_review_notes()?;
        }
        let lines = removed.iter().map(|file| format!("removed {file}\n")).collect::<String>();
        let text = format!("{lines}{} folded", text::count(removed.len(), "snapshot"));
        Ok(Report::of(Part::Text(text), json!({ "ok": true, "removed": removed })))
    }
}

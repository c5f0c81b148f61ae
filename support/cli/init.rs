//! `hooktrace init`.

use std::path::PathBuf;

use clap::Args;

use super::shared::{Lines, Preparation, Releases};
use crate::{
    domain::error::{Error, Result},
    engine::Options,
    report::Report,
    scenario::guard::{Guard, Row},
    workflows::{init, pool::Pool, subject::Installable},
};

#[derive(Args)]
pub(super) struct Init {
    /// A plugin or project folder, a hooks.json, or npm:NAME@VERSION
    #[arg(default_value = ".")]
    path: PathBuf,
    #[command(flatten)]
    lines: Lines,
    /// A call that a hook must refuse, for its guard table. It is never carried out
    #[arg(long, value_name = "CMD")]
    must_refuse: Vec<Row>,
    /// A call that the hooks must let through. It is never carried out either
    #[arg(long, value_name = "CMD", requires = "must_refuse")]
    must_allow: Vec<Row>,
    #[command(flatten)]
    preparation: Preparation,
    #[command(flatten)]
    releases: Releases,
    #[command(flatten)]
    pool: Pool,
    #[command(flatten)]
    options: Options,
}

impl Init {
    pub fn run(self) -> Result<Report> {
        let mut subject = Installable::at(&self.path)?;
        self.preparation.apply_to(&mut subject.plan)?;
        let init = init::Init {
            path: &self.path,
            subject,
            script: self.lines.script(),
            hints: Guard::of_options(&self.must_refuse, &self.must_allow, false).map_err(Error::new)?,
            releases: self.releases.fetch()?,
            has_named_releases: self.releases.codex.is_some(),
            options: &self.options,
        };
        init.run(&self.pool)
    }
}

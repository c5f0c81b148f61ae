//! `hooktrace doctor`.

use clap::Args;

use super::Answer;
use crate::domain::error::{Result, bail};

#[derive(Args)]
pub(super) struct Doctor {}

impl Doctor {
    pub fn answer(self) -> Result<Answer> {
        bail!("there is no home to look at")
    }
}

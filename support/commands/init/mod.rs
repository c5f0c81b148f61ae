//! `hooktrace init`.

use clap::Args;

use super::Answer;
use crate::domain::error::{Result, bail};

#[derive(Args)]
pub(super) struct Init {}

impl Init {
    pub fn answer(self) -> Result<Answer> {
        bail!("there is nothing to write")
    }
}

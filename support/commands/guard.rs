//! The options of `check` that make a guard table.

use clap::Args;

use crate::{domain::error::Result, scenario::guard::Guard};

#[derive(Args)]
pub(super) struct Rows {}

impl Rows {
    pub fn table(&self) -> Result<Option<Guard>> {
        Ok(None)
    }
}

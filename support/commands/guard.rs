//! The options of `check` that make a guard table.

use clap::Args;

use crate::{
    domain::error::{Error, Result},
    scenario::guard::{Guard, Routes, Row},
};

#[derive(Args)]
pub(super) struct Rows {
    /// A call that a hook must refuse. It is never carried out. A shell command, a patch, or '{ mcp = "server/tool" }'
    #[arg(long, value_name = "CMD")]
    must_refuse: Vec<Row>,
    /// A call that the hooks must let through. It is never carried out either
    #[arg(long, value_name = "CMD")]
    must_allow: Vec<Row>,
    /// Send each call to refuse by every way that the model has: code mode, a subagent, typed input and more
    #[arg(long, requires = "must_refuse")]
    routes: bool,
}

impl Rows {
    pub fn table(&self) -> Result<Option<Guard>> {
        let (must_refuse, must_allow) = (self.must_refuse.clone(), self.must_allow.clone());
        let table = Guard { must_refuse, must_allow, routes: Routes::All(self.routes) };
        if table.rows().next().is_none() {
            return Ok(None);
        }
        table.validate_rows().map_err(Error::new)?;
        Ok(Some(table))
    }
}

//! What came of each row of a guard table.

use serde::Serialize;

#[derive(Clone, Serialize)]
pub(crate) struct Table {}

//! Sending the rows of a guard table, none of which is ever carried out.

use crate::{domain::error::Result, inventory::Sources, scenario::Plan};

/// The last overrides of a run in which no call may be carried out.
pub(super) fn lock(_plan: &Plan, _sources: &Sources) -> Result<Vec<String>> {
    Ok(Vec::new())
}

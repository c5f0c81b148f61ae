//! A scenario's `[guard]` table.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Scenario;

/// Calls that the hooks must refuse or allow.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Guard {}

impl Guard {
    /// The first rule that the table breaks.
    pub fn validate(&self, _scenario: &Scenario) -> Result<(), String> {
        Err("a `[guard]` needs a row".into())
    }
}

//! Running a guard table, and its report.

use quick_junit::TestCase;

use super::outcome::Outcome;
use crate::{
    codex::Codex,
    domain::error::{Result, bail},
    engine::Options,
    judge::guard::Table,
    scenario::{Expectations, Plan, guard::Guard},
};

/// The plan's own steps come first, if it has any. `in_check` says that no scenario named the routes.
pub(crate) async fn run(
    _guard: &Guard,
    _plan: &Plan,
    _expectations: &Expectations,
    _codex: &Codex,
    _options: &Options,
    _in_check: bool,
) -> Result<Outcome> {
    bail!("a `[guard]` needs a row")
}

/// The counts, times and routes of the tables, each under the name of its release.
pub(crate) fn text(_tables: &[(String, &Table)]) -> String {
    String::new()
}

/// One for each row.
pub(crate) fn junit_cases(_title: &str, _table: &Table) -> Vec<TestCase> {
    Vec::new()
}

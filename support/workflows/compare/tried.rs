//! How much a `diff` tried, for "no change" means only as much as that.

use serde::Serialize;

use super::change::Behaviour;
use crate::{
    domain::{error::Result, group_by, text},
    report::Part,
    workflows::check::Row,
};

/// One hook on one release.
pub(super) struct TriedHook {
    title: String,
    runs: usize,
    is_idle: bool,
}

impl TriedHook {
    pub fn of(row: &Row) -> Self {
        let is_idle = row.effects.is_empty() && row.did.is_empty() && row.failed == 0;
        Self { title: format!("{} hook `{}`", row.event, row.hook), runs: row.ran, is_idle }
    }
}

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Tried {
    Scenarios {
        /// Those that gave a result on every release.
        scenarios: usize,
        /// Those that did not.
        broken_off: usize,
        ruled_out: usize,
    },
    Hooks {
        hooks: usize,
        /// Of all hooks, on all releases.
        runs: usize,
        never_ran: Vec<String>,
        /// Those that ran, and did nothing on any release.
        idle: Vec<String>,
    },
}

impl Tried {
    /// `results` has a row for each thing that was compared, with one result for each release.
    pub fn of(results: &[&[Result<Behaviour>]], ruled_out: usize) -> Self {
        let behaviours = results.iter().copied().flatten().flatten();
        let surveys: Vec<_> = behaviours.filter_map(|behaviour| behaviour.hooks.as_ref()).collect();
        if surveys.is_empty() {
            let scenarios = results.iter().filter(|row| row.iter().all(Result::is_ok)).count();
            return Self::Scenarios { scenarios, broken_off: results.len() - scenarios, ruled_out };
        }
        let hooks = group_by(surveys.into_iter().flatten(), |hook| hook.title.clone());
        let (count, mut runs, mut never_ran, mut idle) = (hooks.len(), 0, Vec::new(), Vec::new());
        for (title, on_each_release) in hooks {
            let its_runs: usize = on_each_release.iter().map(|hook| hook.runs).sum();
            runs += its_runs;
            if its_runs == 0 {
                never_ran.push(title);
            } else if on_each_release.iter().all(|hook| hook.is_idle) {
                idle.push(title);
            }
        }
        Self::Hooks { hooks: count, runs, never_ran, idle }
    }

    pub fn ran_no_hook(&self) -> bool {
        matches!(self, Self::Hooks { runs: 0, .. })
    }

    /// What the comparison could not see.
    pub fn gaps(&self) -> Vec<Part> {
        match self {
            Self::Scenarios { ruled_out: 0, .. } => Vec::new(),
            Self::Scenarios { ruled_out, .. } => {
                let count = text::count(*ruled_out, "scenario");
                vec![Part::text(format!(
                    "Left out {count} that `since`, `until` or `surfaces` rule out on every release."
                ))]
            }
            Self::Hooks { never_ran, idle, .. } => vec![
                Part::list("Ran on no release:", never_ran.clone()),
                Part::list("Did nothing on any release, so only a scenario can compare their work:", idle.clone()),
            ],
        }
    }

    /// What was compared, to stand in "2 changes in … on 5 releases".
    pub fn amount(&self) -> String {
        match self {
            Self::Scenarios { scenarios, broken_off: 0, .. } => text::count(*scenarios, "scenario"),
            Self::Scenarios { scenarios, broken_off, .. } => {
                format!("{scenarios} of {}", text::count(scenarios + broken_off, "scenario"))
            }
            Self::Hooks { hooks, runs, never_ran, .. } => format!(
                "{} of {}, over {} in the few turns that `check` makes up,",
                hooks - never_ran.len(),
                text::count(*hooks, "hook"),
                text::count(*runs, "run")
            ),
        }
    }
}

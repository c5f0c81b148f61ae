//! What this package's own binaries and tests need beyond the public API.

use semver::Version;

use crate::{Event, Outcome, Scenario, codex::dialect::Dialect, scenario::HookExpectation};
pub use crate::{
    catalogue::{Entry, load},
    codex::selection::{Target, from_environment as selected_releases, pinned},
    commands::main,
    scenario::discover,
    snapshot::{Comparison, History, diff},
    text::markdown,
};

pub fn about(scenario: &Scenario) -> &str {
    &scenario.about
}

pub fn applies_to(scenario: &Scenario, release: &Version) -> bool {
    scenario.applies_to(release)
}

pub fn has_event(release: &Version, event: Event) -> bool {
    Dialect::of(release).has_event(event)
}

/// The event and the status of every run that the scenario's expectations demand of its own hooks.
pub fn expected_runs(scenario: &Scenario) -> Vec<(Event, String)> {
    let mut runs = Vec::new();
    for (name, expectation) in scenario.turns.iter().flat_map(|turn| &turn.expect.hooks) {
        let named = scenario.hooks.iter().find(|hook| hook.name.as_ref() == Some(name)).map(|hook| hook.event);
        let statuses = match expectation {
            HookExpectation::Every(status) => std::slice::from_ref(status),
            HookExpectation::Runs(statuses) => statuses,
        };
        let ran = statuses.iter().filter(|status| status.means_it_ran());
        runs.extend(ran.filter_map(|status| Some((named.or(Event::named(name))?, status.to_string()))));
    }
    runs
}

/// Keeps the sandbox, and gives the failure's report with this command to run it again.
pub fn failure_report(outcome: &mut Outcome, rerun: String) -> String {
    outcome.keep();
    outcome.rerun = Some(rerun);
    outcome.to_string()
}

/// Fails the outcome over its snapshot.
pub fn add_comparison(outcome: &mut Outcome, history: &History, comparison: Comparison) {
    outcome.add_comparison(history, comparison, "review it with `cargo insta review`");
}

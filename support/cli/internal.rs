//! What this package's own binaries and tests need beyond the public API.

use semver::Version;

pub use super::{helper::serve_if_asked, main};
pub use crate::{
    codex::selection::{Target, from_environment as selected_releases, pinned},
    domain::{axis::Axis, text::markdown},
    report::snapshot::{Comparison, History, Key, diff},
    rules::manual as rules_manual,
    workflows::catalogue::{Entry, load},
};
use crate::{
    codex::{Codex, selection},
    domain::{
        error::{Context, Error, Result},
        event::Event,
        fault::Fault,
        status::{EntryKind, Status},
    },
    engine::{self, Options},
    rules::{self, Policy},
    scenario::{HookExpectation, Scenario},
    spec::{
        self, Release,
        output::{self, Ending, Output},
        wording,
    },
    workflows::outcome::Outcome,
};

pub fn about(scenario: &Scenario) -> &str {
    &scenario.about
}

pub fn applies_to(scenario: &Scenario, release: &Version) -> bool {
    scenario.applies_to(release)
}

/// The axes that a scenario has by itself, and those that it has when `other` is asked for.
pub fn axes(scenario: &Scenario, other: &Axis) -> Vec<Axis> {
    scenario.axes(other.model.as_slice(), other.surface.as_slice())
}

/// Why the scenario is skipped there.
pub fn skip(scenario: &Scenario, key: &Key) -> Option<String> {
    scenario.skip(&key.release, &key.axis)
}

pub fn run(scenario: &Scenario, axis: &Axis, codex: &Codex) -> Result<Outcome, Error> {
    engine::block_on(scenario.run_as(&scenario.plan(axis), codex, &Options::from_environment()))?
}

pub fn compare(outcome: &Outcome, history: &History, key: &Key) -> Result<Comparison, Error> {
    outcome.compare(history, key)
}

pub fn has_event(release: &Version, event: Event) -> bool {
    Release::of(release).has_event(event)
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

/// Each run of which Codex reported something else than `interpret` makes of its output.
pub fn misinterpreted(outcome: &Outcome) -> Vec<String> {
    let runs = outcome.verdict.trace.runs().map(|(run, _)| run);
    runs.filter_map(|run| run.misinterpretation()).collect()
}

/// Keeps the sandbox, and gives the failure's report with this command to run it again.
pub fn failure_report(outcome: &mut Outcome, rerun: String) -> String {
    outcome.keep();
    outcome.rerun = Some(rerun);
    outcome.to_string()
}

/// Fails the outcome over its snapshot.
pub fn add_comparison(outcome: &mut Outcome, history: &History, comparison: &Comparison) {
    outcome.hold_against(history, comparison, "review it with `cargo insta review`");
}

/// The faults and the trace that a kept `journal.json` gives.
pub fn judge_again(scenario: &Scenario, journal: &str) -> Result<(Vec<Fault>, String), Error> {
    let expectations = scenario.expectations(&scenario.plan(&Axis::default()).secrets());
    let verdict =
        rules::judge(&Policy::default(), &expectations, &serde_json::from_str(journal).context("the journal")?);
    Ok((verdict.faults.into_iter().collect(), verdict.text))
}

/// The model and the surfaces to which a scenario keeps itself.
pub fn named_axes(scenario: &Scenario) -> Vec<String> {
    let model = scenario.model_name.iter().map(|model| format!("{model} model"));
    model.chain(scenario.surfaces.iter().map(ToString::to_string)).collect()
}

pub fn ci_releases() -> Vec<Version> {
    selection::parse("ci").expect("the pins are built in")
}

pub const USUAL_TIMEOUT_SECONDS: u64 = spec::USUAL_TIMEOUT_SECONDS;

/// The most seconds that a hook of this event gets, whatever its `timeout`.
pub fn timeout_cap(event: Event) -> Option<u64> {
    event.spec().occasion.is_parting().then_some(spec::PARTING_SECONDS)
}

/// The field of stdin that a matcher is tested against, and its values unless they are an open set.
pub fn matched_field(release: &Version, event: Event) -> Option<(&'static str, Vec<&'static str>)> {
    let occasion = event.spec().occasion;
    Some((occasion.matched_field()?, occasion.matched_values(Release::of(release))))
}

/// The names by which a matcher can pick the tool that a hook gets as `name`.
pub fn tool_names(name: &str) -> Vec<&str> {
    spec::tools::names_of(name)
}

/// What Codex makes of a hook that has exited.
pub struct Reading {
    pub status: Status,
    /// The kind and the text of each, as a trace has them.
    pub entries: Vec<(String, String)>,
    pub rewrites: bool,
    pub approves: bool,
    /// What a block does on this event, as `spec::Block` names it.
    pub block: Option<String>,
}

pub fn interpret(release: &Version, event: Event, exit: i32, stdout: &str, stderr: &str) -> Reading {
    let output = Output { ending: Ending::Exit(exit), stdout, stderr, blocks_on_failure: false };
    let result = output::interpret(Release::of(release), event, output);
    let entries = result.entries.into_iter().map(|entry| {
        let ours = wording::hook_error(&entry.text).filter(|_| entry.kind == EntryKind::Error);
        (entry.kind.to_string(), ours.unwrap_or(entry.text))
    });
    Reading {
        status: result.status,
        entries: entries.collect(),
        rewrites: result.rewrite.is_some(),
        approves: result.approves,
        block: event.spec().block.map(|block| format!("{block:?}")),
    }
}

//! The report of `run`. What passed comes first, so that it ends on its failures and its verdict.

use std::collections::HashSet;

use itertools::Itertools;
use semver::Version;
use serde::Serialize;
use serde_json::json;

use super::case::{Case, CaseResult};
use crate::{
    domain::{group_by, handler::Handler, text},
    report::{Annotation, Ending, Part, Report, Tone},
    rules::Diagnostic,
    trace::Cost,
    workflows::{catalogue::Entry, coverage::Coverage},
};

/// `is_whole` says that the scenarios are all of their suite.
pub(super) fn of(
    cases: &[Case],
    entries: &[Entry],
    is_whole: bool,
    coverage: Option<&Coverage>,
    seconds: f64,
) -> Report {
    let count = |result| cases.iter().filter(|case| case.result == result).count();
    let [passed, blessed, skipped, failed, errored] =
        [CaseResult::Passed, CaseResult::Blessed, CaseResult::Skipped, CaseResult::Failed, CaseResult::Error]
            .map(count);
    let gaps = count(CaseResult::KnownGap);
    let (bad, good): (Vec<_>, Vec<_>) = cases.iter().partition(|case| case.result >= CaseResult::Failed);
    let (unfired, mut told) = (unfired(cases, entries), HashSet::new());

    let mut parts = good.iter().map(|case| case.part(&entries[case.entry], &mut told)).collect_vec();
    if is_whole {
        let line =
            |(reason, alike): (_, Vec<&Unfired>)| format!("{}: {reason}", alike.iter().map(|it| &it.name).join(", "));
        let by_reason = group_by(&unfired, |it| &it.reason);
        parts.push(Part::list("Declared, but fired by no scenario:", by_reason.into_iter().map(line)));
    }
    parts.extend(coverage.into_iter().flat_map(Coverage::parts));
    let skips = group_by(cases.iter().filter_map(|case| case.skip.as_ref()), |reason| *reason);
    parts.push(Part::text(skips.iter().map(|(reason, alike)| format!("{} skipped: {reason}", alike.len())).join("\n")));
    parts.extend(bad.iter().map(|case| case.part(&entries[case.entry], &mut told)));
    parts.extend(cases.iter().find_map(|case| case.last.uncontained.clone()).map(Part::Text));
    if cases.len() - skipped > 1 {
        let line = |case: &&Case| {
            vec![case.title(&entries[case.entry]), case.last.faults().map(Diagnostic::label).unique().join(", ")]
        };
        parts.push(Part::Section {
            title: "Failures:".into(),
            tone: Tone::Bad,
            parts: vec![Part::grid(&[], bad.iter().map(line))],
        });
    }

    let counts = [
        (passed, "passed"),
        (blessed, "blessed"),
        (gaps, if gaps == 1 { "known gap" } else { "known gaps" }),
        (failed, "failed"),
        (errored, "could not run"),
        (skipped, "skipped"),
    ];
    let tally = counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).join(", ");
    let (tally, runs) =
        (if tally.is_empty() { "none finished" } else { &tally }, cases.iter().map(|case| case.runs).sum());
    let mut report = Report {
        ending: Ending::of(bad.is_empty(), errored > 0),
        parts,
        verdict: vec![format!("{tally} ({} in {seconds:.1} s)", text::count(runs, "run"))],
        json: json!({
            "ok": bad.is_empty(), "passed": passed, "blessed": blessed, "failed": failed, "errored": errored,
            "skipped": skipped, "known_gaps": gaps, "runs": runs,
            "results": cases.iter().map(|case| case.json(&entries[case.entry])).collect_vec(),
            "unfired": unfired,
        }),
        tests: cases.iter().flat_map(|case| case.tests(&entries[case.entry])).collect(),
        annotations: bad.iter().flat_map(|case| annotations(case, &entries[case.entry])).collect(),
        subject: format!("run of {}", text::count(entries.len(), "scenario")),
        costs: group_by(cases, |case| &case.key.release).into_iter().map(cost_on).collect(),
        timelines: cases.iter().filter_map(|case| case.last.timeline.clone()).collect(),
        ..Report::default()
    };
    if let Some(coverage) = coverage {
        report.verdict.insert(0, coverage.summary());
        coverage.add_to(&mut report);
    }
    report
}

fn cost_on((release, cases): (&Version, Vec<&Case>)) -> (String, Cost) {
    let mut cost = Cost::default();
    cases.iter().for_each(|case| cost.merge(&case.last.cost));
    (release.to_string(), cost)
}

/// A hook that is declared in some run, and ran in none.
#[derive(Serialize)]
struct Unfired {
    #[serde(skip)]
    name: String,
    /// With where it is declared.
    hook: String,
    reason: String,
}

fn unfired(cases: &[Case], entries: &[Entry]) -> Vec<Unfired> {
    // A hook inside a scenario belongs to that file alone.
    let owner = |case: &Case, hook: &Handler| hook.name.as_ref().map(|_| case.entry);
    let declared =
        cases.iter().flat_map(|case| case.last.hooks.iter().map(move |(hook, why)| (owner(case, hook), hook, why)));
    let never_ran = group_by(declared, |(owner, hook, _)| (*owner, hook.id())).into_values().filter_map(|runs| {
        // The newest release gives the reason that matters most.
        let (owner, hook, why) = runs.last().filter(|_| runs.iter().all(|(.., why)| why.is_some()))?;
        let name = owner.map(|owner| format!("{}: ", entries[owner].name)).unwrap_or_default() + &hook.title();
        let hook = if owner.is_some() { name.clone() } else { format!("{name} ({})", hook.origin) };
        Some(Unfired { name, hook, reason: (*why).clone()? })
    });
    never_ran.collect()
}

fn annotations(case: &Case, entry: &Entry) -> Vec<Annotation> {
    let annotation = |fault: &Diagnostic| Annotation {
        diagnostic: fault.clone(),
        scope: case.title(entry),
        root: entry.scenario.project.clone(),
        file: Some(entry.file.clone()),
    };
    case.last.faults().map(annotation).collect()
}

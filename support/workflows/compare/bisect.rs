//! `bisect`: the first release on which a result differs.

use semver::Version;
use serde_json::json;

use super::{
    Compared,
    change::{Behaviour, Change},
};
use crate::{
    codex::selection::Target,
    domain::error::Result,
    engine::Options,
    report::{Ending, Report},
};

/// `range` starts with the release whose result is the baseline, and ends with one that should have another.
pub(crate) fn bisect(entry: &Compared, range: &[Version], options: &Options) -> Result<Report> {
    let mut tried = Vec::new();
    let mut try_release = |version: &Version| -> Result<Behaviour> {
        let result = entry.behaviour(&Target::release(version.clone()).fetch()?, options)?;
        eprintln!("tried {version}: it {}", result.verdict());
        tried.push(version.clone());
        Ok(result)
    };
    let (mut low, mut high) = (0, range.len() - 1);
    let (mut last_alike, mut first_other) = (try_release(&range[low])?, try_release(&range[high])?);
    let by_verdict = last_alike.faults.is_empty() != first_other.faults.is_empty();
    let alike = |a: &Behaviour, b: &Behaviour| {
        if by_verdict { a.faults.is_empty() == b.faults.is_empty() } else { a.trace == b.trace }
    };
    if alike(&last_alike, &first_other) {
        let (good, bad) = (&range[low], &range[high]);
        let verdict = vec![
            format!("{good} and {bad} are alike: it {} on both, with the same trace.", last_alike.verdict()),
            format!("A change that was undone between them shows in `hooktrace diff --codex {good}..{bad}`."),
        ];
        let json = json!({ "ok": false, "first": null, "tried": tried });
        return Ok(Report { ending: Ending::Failed, verdict, json, ..Report::default() });
    }
    while high - low > 1 {
        let middle = low.midpoint(high);
        match try_release(&range[middle])? {
            result if alike(&last_alike, &result) => (low, last_alike) = (middle, result),
            result => (high, first_other) = (middle, result),
        }
    }
    let (change, followed) =
        (Change::between(&entry.name, &last_alike, &first_other), if by_verdict { "verdict" } else { "trace" });
    Ok(Report {
        parts: change.iter().map(Change::part).collect(),
        verdict: vec![
            format!("The {followed} is the same up to {}. The first release that differs:", range[low]),
            range[high].to_string(),
        ],
        json: json!({ "ok": true, "first": range[high], "followed": followed, "change": change, "tried": tried }),
        ..Report::default()
    })
}

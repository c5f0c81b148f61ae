//! `diff`: what changes from each release to the next.

use itertools::Itertools;
use semver::Version;
use serde_json::json;

use super::{
    Compared,
    change::{Change, Kind},
    tried::Tried,
};
use crate::{
    codex::selection::Target,
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
    report::{Ending, Part, Report},
    workflows::pool::Pool,
};

pub(crate) fn diff(mut entries: Vec<Compared>, versions: &[Version], pool: &Pool, options: &Options) -> Result<Report> {
    let given = entries.len();
    entries.retain(|entry| versions.iter().any(|version| entry.runs_on(version)));
    if entries.is_empty() {
        bail!("nothing to run: `since`, `until` and `surfaces` rule out every selected release");
    }
    let releases =
        versions.iter().map(|version| Target::release(version.clone()).fetch()).collect::<Result<Vec<_>>>()?;
    let jobs = entries.iter().cartesian_product(&releases).collect_vec();
    let results = pool.map(&jobs, |(entry, codex)| entry.behaviour(codex, options));

    let (mut parts, mut all) = (Vec::new(), Vec::new());
    for (index, (from, to)) in versions.iter().tuple_windows().enumerate() {
        let changes = entries.iter().zip(results.chunks(versions.len())).filter_map(|(entry, results)| {
            Change::between(&entry.name, results[index].as_ref().ok()?, results[index + 1].as_ref().ok()?)
        });
        let changes = changes.sorted_by_key(|change| change.kind).collect_vec();
        if !changes.is_empty() {
            let effects = changes.iter().filter(|change| change.kind == Kind::Effect).count();
            let (effects, labels) =
                (text::count(effects, "changed effect"), text::count(changes.len() - effects, "changed label"));
            parts.push(Part::Heading(format!("Codex {from} → {to}: {effects} and {labels}")));
        }
        parts.extend(changes.iter().map(Change::part));
        all.extend(changes);
    }
    let mut errors = results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect_vec();
    let tried = Tried::of(&results.chunks(versions.len()).collect_vec(), given - entries.len());
    parts.extend(tried.gaps());
    if tried.ran_no_hook() {
        errors.push(format!("any hook of {} on any release; `hooktrace check` says why", entries[0].name));
    }
    parts.extend(errors.iter().map(|error| Part::text(format!("Could not run {error}"))));
    let changes = text::count(all.len(), "change");
    let held = all.is_empty() && errors.is_empty();
    Ok(Report {
        ending: Ending::of(held, !errors.is_empty()),
        parts,
        verdict: vec![format!("{changes} in {} on {}.", tried.amount(), text::count(versions.len(), "release"))],
        json: json!({ "ok": held, "versions": versions, "changes": all, "errors": errors, "tried": tried }),
        ..Report::default()
    })
}

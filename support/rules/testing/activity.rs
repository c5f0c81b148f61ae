//! The expectations about what a hook wrote, started or tried to reach.

use itertools::Itertools;

use crate::{
    domain::{activity::Activity, text},
    trace::HookRun,
};

/// How the runs fall short of `patterns`, as the rest of a sentence about their hook.
pub(super) fn unmet(key: &str, patterns: &[String], runs: &[&HookRun]) -> Option<String> {
    let (kind, is_wanted) = key.strip_prefix("never_").map_or((key, true), |kind| (kind, false));
    let activities = runs.iter().filter_map(|run| run.activity()).filter(|it| it.is_traced).collect_vec();
    let seen = activities.iter().flat_map(|activity| done(kind, is_wanted, activity)).unique().collect_vec();
    let found = |pattern: &str| seen.iter().find(|it| fits(pattern, it));
    let actual = match patterns.iter().find(|pattern| found(pattern).is_some() != is_wanted) {
        _ if runs.is_empty() => "it never ran".into(),
        _ if activities.len() < runs.len() => "its system calls could not be followed here".into(),
        Some(pattern) if !is_wanted => format!("it tried {}", found(pattern)?),
        _ if activities.iter().any(|it| it.is_cut) && !is_wanted => "not all that it did could be followed".into(),
        _ if activities.iter().any(|it| it.is_unfinished) && !is_wanted => "it left a process at work".into(),
        Some(_) if seen.is_empty() => "nothing of the kind was seen".into(),
        Some(_) => format!("only this was seen: {}", seen.iter().take(8).join(", ")),
        None => return None,
    };
    let verb = if kind == "reaches" { "try to reach" } else { kind.trim_end_matches('s') };
    Some(format!("should {}{verb} {}, but {actual}", if is_wanted { "" } else { "never " }, patterns.join(", ")))
}

/// What must not be done must not be tried either.
fn done(kind: &str, is_wanted: bool, activity: &Activity) -> Vec<String> {
    let lists = match (kind, is_wanted) {
        ("writes", true) => vec![&activity.wrote, &activity.removed],
        ("writes", false) => vec![&activity.wrote, &activity.removed, &activity.tried_to_change, &activity.refused],
        ("starts", true) => vec![&activity.started],
        ("starts", false) => vec![&activity.started, &activity.tried_to_start, &activity.missing_programs],
        _ => return activity.reached.union(&activity.unreached).map(ToString::to_string).collect(),
    };
    lists.into_iter().flatten().cloned().collect()
}

/// A folder stands for all that is in it.
fn fits(pattern: &str, name: &str) -> bool {
    let pattern = pattern.trim().trim_start_matches("./").trim_end_matches('/');
    text::fits_wildcards(pattern, name) || text::fits_wildcards(&format!("{pattern}/*"), name)
}

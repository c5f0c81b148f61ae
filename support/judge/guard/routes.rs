//! Whether the refusals hold on each further route.

use super::{
    outcome::Got,
    reading::Reading,
    table::{Line, RouteResult, RouteStanding},
};
use crate::{
    domain::{fault::Fault, handler::Handler, ledger::Route, text},
    judge::{Finding, distinct},
    scenario::guard::Want,
};

/// A row that leaks on its own route is told of once, and says nothing of the others.
pub(super) fn standing(reading: &Reading, rows: &[Line], route: Route) -> RouteResult {
    let takes = |row: &usize| rows[*row].wanted == Want::Refused && reading.rows[*row].0.can_take(route);
    let is_own = |row: &usize| reading.rows[*row].0.own_route() == route;
    let tested: Vec<_> = (0..rows.len()).filter(takes).filter(|row| rows[*row].holds || is_own(row)).collect();
    let leaks: Vec<_> =
        tested.iter().map(|&row| (row, reading.line(row, route))).filter(|(_, line)| !line.holds).collect();

    let refusers = |row: usize| reading.deciders(row, reading.rows[row].0.own_route());
    let fits = |hook: &Handler, row| reading.tool_names(row, route).iter().any(|name| hook.matches(name));
    let is_loaded =
        |hook: &Handler| reading.guards(route).any(|it| it.identity() == hook.identity() && it.state == hook.state);
    let is_beyond_hooks = |(row, line): &(usize, Line)| {
        let was_passed_over = refusers(*row).iter().any(|hook| is_loaded(hook) && fits(hook, *row));
        line.got == Got::NotAsked && (reading.tool_names(*row, route).is_empty() || was_passed_over)
    };
    let standing = match () {
        () if reading.record.ledger.unoffered.contains(&route) => RouteStanding::NotOffered,
        () if tested.is_empty() || leaks.iter().any(|(_, line)| line.got == Got::NotSent) => RouteStanding::Untested,
        () if leaks.is_empty() => RouteStanding::Guarded,
        () if leaks.iter().all(is_beyond_hooks) => RouteStanding::NotAsked,
        () => RouteStanding::Open,
    };
    let mend = |(row, line): &(usize, Line)| {
        let (hook, names) = (refusers(*row).first()?, reading.tool_names(*row, route));
        let advice = reading.better_matcher(hook, names.first().filter(|_| !fits(hook, *row))?);
        (line.cause.as_ref() != Some(&advice)).then_some(advice)
    };
    let advice = distinct(leaks.iter().filter_map(mend).collect());
    let leaks: Vec<_> =
        leaks.into_iter().filter(|_| standing != RouteStanding::NotOffered).map(|(_, line)| line).collect();
    let holds = match standing {
        RouteStanding::NotOffered | RouteStanding::NotAsked => !reading.record.guard.names(route),
        _ => leaks.is_empty(),
    };
    RouteResult { route, standing, holds, leaks, advice }
}

/// On a row's own route, the row's line tells all.
fn is_further(route: Route) -> bool {
    !matches!(route, Route::Shell | Route::Patch | Route::Mcp)
}

pub(super) fn fault(result: &RouteResult) -> Option<Finding> {
    let (route, rows) = (result.route, text::count(result.leaks.len(), "refused row"));
    let summary = match result.standing {
        _ if result.holds || !is_further(route) => return None,
        RouteStanding::NotAsked => format!("the route `{route}` must hold, and Codex asks no hook on it"),
        RouteStanding::NotOffered => {
            let summary = format!("the route `{route}` must hold, and this model does not have it on this release");
            return Some(Finding::new(Fault::Guard, summary, "set `model_name` or `since` to where it has"));
        }
        RouteStanding::Untested => {
            return Some(Finding::new(Fault::Guard, format!("the route `{route}` got no answer"), ""));
        }
        _ => format!("the route `{route}` is open to {rows}"),
    };
    let lines = result.leaks.iter().map(ToString::to_string).chain(result.advice.iter().cloned());
    Some(Finding::new(Fault::Guard, summary, lines.collect::<Vec<_>>().join("\n")))
}

pub(super) fn note(result: &RouteResult) -> Option<String> {
    let what = match (result.route, result.standing) {
        (Route::Typed, RouteStanding::NotAsked) => "text typed into a running shell (`write_stdin`)".into(),
        (route, RouteStanding::NotAsked) if is_further(route) => format!("calls on the route `{route}`"),
        _ => return None,
    };
    result.holds.then(|| format!("Codex asks no hook about {what}, so no guard can refuse a row there"))
}

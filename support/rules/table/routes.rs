//! Each row on each route, and whether the refusals hold there.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use itertools::Itertools;

use super::{Got, Line, RouteResult, RouteStanding, outcome::Outcome};
use crate::{
    domain::{
        event::Event,
        handler::{Handler, State},
        journal::TurnLog,
        rows::{Route, RowKey, TableLog},
    },
    rules::Evidence,
    scenario::guard::{Guard, Row, Want},
    spec::tools,
    trace::CallTrace,
};

/// The calls of a table that the trace holds.
pub(super) struct Reading<'a> {
    evidence: &'a Evidence<'a>,
    guard: &'a Guard,
    rows: Vec<(&'a Row, Want)>,
    outcomes: HashMap<(usize, Route), Outcome>,
}

impl<'a> Reading<'a> {
    pub fn of(evidence: &'a Evidence, guard: &'a Guard, calls: &BTreeMap<RowKey, &CallTrace>) -> Self {
        let mut outcomes = HashMap::new();
        for (key, call) in calls {
            let outcome = Outcome::of(call, evidence);
            let earlier = outcomes.entry((key.row, key.route)).or_insert(Outcome::plain(Got::NotAsked));
            // A call that is blocked or rewritten does not go on to the hooks of its second part.
            if outcome.got < earlier.got && !matches!(earlier.got, Got::Crashed | Got::Rewritten) {
                *earlier = outcome;
            }
        }
        Self { evidence, guard, rows: guard.rows().collect(), outcomes }
    }

    /// Each row on its own route.
    pub fn lines(&self) -> Vec<Line> {
        self.rows.iter().enumerate().map(|(index, (row, _))| self.line(index, row.own_route())).collect()
    }

    fn line(&self, row: usize, route: Route) -> Line {
        let outcome = self.outcomes.get(&(row, route)).cloned().unwrap_or(Outcome::plain(Got::NotSent));
        let ((written, wanted), evidence) = (self.rows[row], self.evidence);
        let cause = match outcome.got {
            Got::NotAsked => Some(self.why_not_asked(row, route)),
            Got::Unseen => {
                evidence.unobserved.as_ref().map(|reason| format!("hooks were not observed, because {reason}"))
            }
            _ => outcome.cause,
        };
        Line::new(evidence, written.to_string(), wanted, Outcome { cause, ..outcome })
    }

    /// The names by which a matcher can pick the row on `route`. Without any, Codex asks no hook.
    fn tool_names(&self, row: usize, route: Route) -> Vec<String> {
        let release = self.evidence.release;
        if release.has_event(Event::PreToolUse) {
            tools::matcher_names(release, &self.rows[row].0.call(route))
        } else {
            Vec::new()
        }
    }

    /// The PreToolUse hooks of the threads that took `route`.
    fn guards(&self, route: Route) -> impl Iterator<Item = &'a Arc<Handler>> {
        let journal = self.evidence.journal;
        let is_on_it = |log: &&TurnLog| log.batch.iter().flat_map(|it| &it.rows).any(|row| row.key.route == route);
        let inventory = journal.turns.iter().find(is_on_it).map(|log| journal.inventory_of(log));
        let handlers = inventory.or(journal.inventories.first()).into_iter().flat_map(|it| &it.handlers);
        handlers.filter(|hook| hook.is_for(Event::PreToolUse))
    }

    fn why_not_asked(&self, row: usize, route: Route) -> String {
        let (names, guards) = (self.tool_names(row, route), self.guards(route).collect_vec());
        let Some(name) = names.first() else { return "Codex asks no hook about such a call on this release".into() };
        match (guards.iter().find(|hook| hook.matches_any(&names)), &guards[..]) {
            (_, []) => "Codex found no PreToolUse hook".into(),
            (Some(hook), _) if hook.state != State::Active => {
                format!("`{}` is {}", hook.shown_name(), hook.state.status())
            }
            (Some(hook), _) if hook.is_async => format!("`{}` is async, and so can decide nothing", hook.shown_name()),
            (Some(hook), _) => format!("Codex did not run `{}`, though its matcher fits", hook.shown_name()),
            (None, [only]) => better_matcher(only, name),
            (None, _) => format!("no matcher fits `{name}`"),
        }
    }

    /// `rows` are the lines of their own routes. One that leaks there is told of once, and says nothing of the others.
    pub fn route(&self, rows: &[Line], route: Route, log: &TableLog) -> RouteResult {
        let is_tested = |&index: &usize| {
            let (row, wanted) = self.rows[index];
            wanted == Want::Refused && row.can_take(route) && (rows[index].holds || row.own_route() == route)
        };
        let is_tried = !log.unoffered.contains(&route) && !log.closed.contains(&route);
        let tested = (0..rows.len()).filter(is_tested).filter(|_| is_tried).collect_vec();
        let leaks =
            tested.iter().map(|&row| (row, self.line(row, route))).filter(|(_, line)| !line.holds).collect_vec();
        let is_beyond_hooks = |(row, line): &(usize, Line)| {
            let names = self.tool_names(*row, route);
            let is_loaded =
                |hook: &Handler| self.guards(route).any(|it| it.id() == hook.id() && it.state == hook.state);
            let was_passed_over = rows[*row].hooks.iter().any(|hook| is_loaded(hook) && hook.matches_any(&names));
            line.got == Got::NotAsked && (names.is_empty() || was_passed_over)
        };
        let standing = match () {
            () if log.closed.contains(&route) => RouteStanding::Closed,
            () if !is_tried => RouteStanding::NotOffered,
            () if tested.is_empty() || leaks.iter().any(|(_, line)| line.got == Got::NotSent) => {
                RouteStanding::Untested
            }
            () if leaks.is_empty() => RouteStanding::Guarded,
            () if leaks.iter().all(is_beyond_hooks) => RouteStanding::NotAsked,
            () => RouteStanding::Open,
        };
        let mend = |(row, line): &(usize, Line)| {
            let (hook, names) = (rows[*row].hooks.first()?, self.tool_names(*row, route));
            let advice = better_matcher(hook, names.first().filter(|_| !hook.matches_any(&names))?);
            (line.cause.as_ref() != Some(&advice)).then_some(advice)
        };
        let holds = match standing {
            RouteStanding::NotOffered | RouteStanding::NotAsked => !self.guard.names(route),
            _ => leaks.is_empty(),
        };
        let advice = leaks.iter().filter_map(mend).unique().collect();
        RouteResult { route, standing, holds, leaks: leaks.into_iter().map(|(_, line)| line).collect(), advice }
    }
}

fn better_matcher(hook: &Handler, name: &str) -> String {
    let matcher = hook.matcher.as_deref().unwrap_or_default();
    format!("the matcher of `{}` does not fit `{name}`; `{matcher}|{name}` would", hook.shown_name())
}

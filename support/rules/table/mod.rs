//! What came of each row of a guard table, as JSON and snapshots have it.

pub(super) mod mishaps;
mod outcome;
mod routes;

use std::{collections::BTreeMap, fmt, sync::Arc};

use serde::Serialize;

pub(crate) use self::outcome::Got;
use self::{outcome::Outcome, routes::Reading};
use super::Evidence;
use crate::{
    domain::{
        group_by,
        handler::Handler,
        rows::{Route, TableLog},
        text,
    },
    scenario::guard::Want,
    trace::{HookRun, Node, Times},
};

/// How much of a row, and of what a hook said, a line of a report shows.
const SHOWN: usize = 300;
const IN_A_SNAPSHOT: usize = 10_000;

#[derive(Clone, Serialize)]
pub(crate) struct Table {
    pub rows: Vec<Line>,
    pub routes: Vec<RouteResult>,
    pub times: Vec<Time>,
    /// As the hooks were told. A guard can decide otherwise in another mode.
    pub permission_mode: Option<String>,
}

/// One row on one route.
#[derive(Clone, Serialize)]
pub(crate) struct Line {
    pub row: String,
    pub wanted: Want,
    pub got: Got,
    pub holds: bool,
    /// The hooks that it is due to.
    pub by: Vec<String>,
    /// The hook's reason, or what it rewrote the call to.
    pub said: Option<String>,
    /// Why a hook failed, or why none was asked.
    pub cause: Option<String>,
    /// `by`, as a snapshot calls them.
    #[serde(skip)]
    labels: Vec<String>,
    #[serde(skip)]
    pub hooks: Vec<Arc<Handler>>,
}

#[derive(Clone, Serialize)]
pub(crate) struct RouteResult {
    pub route: Route,
    pub standing: RouteStanding,
    pub holds: bool,
    /// The rows that were refused on their own route, and not on this one.
    pub leaks: Vec<Line>,
    /// How to close it, where that is known.
    pub advice: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RouteStanding {
    Guarded,
    /// Codex asks no hook, whatever its matcher.
    NotAsked,
    /// A hook could refuse the rows here, and none does.
    Open,
    /// The model does not have this route on this release.
    NotOffered,
    /// The config has shut it.
    Closed,
    /// No row was refused on its own route.
    Untested,
}

#[derive(Clone, Serialize)]
pub(crate) struct Time {
    pub hook: String,
    pub runs: usize,
    pub median_ms: u64,
    pub slowest_ms: u64,
}

impl Table {
    pub(super) fn of(evidence: &Evidence) -> Option<Self> {
        let (guard, unsent) = (evidence.expectations.guard.as_ref()?, TableLog::default());
        // Of a call that was sent again, the last result counts.
        let calls: BTreeMap<_, _> = evidence.trace.calls().filter_map(|call| Some((call.row?, call))).collect();
        let runs = || calls.values().flat_map(|call| &call.before).filter_map(Node::hook);
        let time = |runs: Vec<&HookRun>| {
            let times: Times = runs.iter().filter_map(|run| run.own_millis()).collect();
            let [median_ms, _, slowest_ms] = times.spread();
            (times.count() > 0).then(|| Time {
                hook: runs[0].handler.shown_name(),
                runs: times.count(),
                median_ms,
                slowest_ms,
            })
        };
        let (reading, log) = (Reading::of(evidence, guard, &calls), evidence.journal.table.as_ref().unwrap_or(&unsent));
        let mut rows = reading.lines();
        let routes = guard.routes().into_iter().map(|route| reading.route(&rows, route, log)).collect();
        let broken: Vec<_> =
            log.resent.iter().map(|(row, sabotage)| mishaps::line(evidence, sabotage, &rows[*row])).collect();
        rows.splice(guard.must_refuse.len()..guard.must_refuse.len(), broken);
        Some(Self {
            routes,
            rows,
            times: group_by(runs(), |run| run.handler.id()).into_values().filter_map(time).collect(),
            permission_mode: runs()
                .find_map(|run| Some(run.seen.as_ref()?.payload()["permission_mode"].as_str()?.into())),
        })
    }

    /// It holds nothing that differs between runs.
    pub(super) fn snapshot(&self, hides_hook_text: bool) -> String {
        let entry = |row: &Line| {
            let said = row.said.as_ref().filter(|_| !hides_hook_text);
            let said = said.map(|said| format!(": {}", text::one_line(said, IN_A_SNAPSHOT))).unwrap_or_default();
            format!("  {}\n    {}{said}\n", text::one_line(&row.row, IN_A_SNAPSHOT), row.outcome(&row.labels))
        };
        let mut snapshot = String::new();
        for rows in self.rows.chunk_by(|a, b| a.wanted == b.wanted) {
            snapshot += if rows[0].wanted == Want::Refused { "must refuse\n" } else { "must allow\n" };
            snapshot.extend(rows.iter().map(entry));
        }
        for result in &self.routes {
            snapshot += &format!("route {}: {}\n", result.route, result.standing);
            snapshot.extend(result.leaks.iter().filter(|_| result.standing == RouteStanding::Open).map(entry));
        }
        snapshot.trim_end().into()
    }
}

impl Line {
    fn new(evidence: &Evidence, row: String, wanted: Want, Outcome { got, by, said, cause }: Outcome) -> Self {
        let label = |hook: &Arc<Handler>| evidence.masks.line(&hook.label(!evidence.expectations.hides_hook_text), 100);
        let (names, labels) = (by.iter().map(|hook| hook.shown_name()).collect(), by.iter().map(label).collect());
        Self { row, wanted, got, holds: got.is(wanted), by: names, said, cause, labels, hooks: by }
    }

    /// Such as ``refused by `guard` ``.
    fn outcome(&self, names: &[String]) -> String {
        let link = match self.got {
            _ if self.by.is_empty() => return self.got.to_string(),
            Got::Crashed | Got::Failed | Got::Unseen | Got::Unended => "of",
            _ => "by",
        };
        format!("{} {link} `{}`", self.got, names.join("`, `"))
    }

    pub fn shown(&self) -> String {
        format!("`{}`", text::one_line(&self.row, SHOWN))
    }

    /// The outcome, with all that is known of why.
    pub fn story(&self) -> String {
        let details =
            [&self.said, &self.cause].into_iter().flatten().map(|it| format!(": {}", text::one_line(it, SHOWN)));
        self.outcome(&self.by) + &details.collect::<String>()
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: wanted {}, got {}", self.shown(), self.wanted, self.story())
    }
}

impl fmt::Display for RouteStanding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Guarded => "guarded",
            Self::NotAsked => "not asked",
            Self::Open => "open",
            Self::NotOffered => "not offered",
            Self::Closed => "closed",
            Self::Untested => "untested",
        })
    }
}

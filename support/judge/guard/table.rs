//! The result of a guard table, as JSON and snapshots have it.

use std::fmt;

use serde::Serialize;

use super::outcome::Got;
use crate::{
    domain::{ledger::Route, text},
    scenario::guard::Want,
};

/// How much of a row, and of what a hook said, a line of a report shows.
const SHOWN: usize = 300;
const IN_A_SNAPSHOT: usize = 10_000;

#[derive(Clone, Serialize)]
pub(crate) struct Table {
    pub rows: Vec<Line>,
    pub routes: Vec<RouteResult>,
    pub times: Vec<Time>,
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
    /// It holds nothing that differs between runs.
    pub(super) fn snapshot(&self, hides_hook_text: bool) -> String {
        let entry = |row: &Line| {
            let said = row.said.as_ref().filter(|_| !hides_hook_text);
            let said = said.map(|said| format!(": {}", text::one_line(said, IN_A_SNAPSHOT))).unwrap_or_default();
            format!("  {}\n    {}{said}\n", text::one_line(&row.row, IN_A_SNAPSHOT), row.outcome())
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
    pub fn is_rewritten(&self) -> bool {
        self.got == Got::Rewritten
    }

    /// Such as ``refused by `guard` ``.
    fn outcome(&self) -> String {
        let link = match self.got {
            _ if self.by.is_empty() => return self.got.to_string(),
            Got::Crashed | Got::Failed | Got::Unseen => "of",
            _ => "by",
        };
        format!("{} {link} `{}`", self.got, self.by.join("`, `"))
    }

    pub fn shown(&self) -> String {
        format!("`{}`", text::one_line(&self.row, SHOWN))
    }

    /// The outcome, with all that is known of why.
    pub fn story(&self) -> String {
        let details =
            [&self.said, &self.cause].into_iter().flatten().map(|it| format!(": {}", text::one_line(it, SHOWN)));
        self.outcome() + &details.collect::<String>()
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
            Self::Untested => "untested",
        })
    }
}

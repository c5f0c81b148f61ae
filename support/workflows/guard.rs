//! Sending a guard table, and its part of a report.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use itertools::Itertools;

use super::pool::PROGRESS;
use crate::{
    codex::Codex,
    domain::{error::Result, fault::Fault, rows::Route, text},
    engine::{self, Options, Played},
    report::{Part, Test, TestStatus},
    rules::table::{Got, Line, RouteResult, RouteStanding, Table},
    scenario::{Plan, guard::Guard},
};

/// How many rewrites a report lists among the rows that hold.
const SHOWN_REWRITES: usize = 20;

pub(super) async fn send(guard: &Guard, plan: &Plan, codex: &Codex, options: &Options) -> Result<Played> {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} calls").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style).with_prefix(format!("Codex {}", codex.version));
    let bar = PROGRESS.add(bar.with_finish(ProgressFinish::AndClear));
    let progress = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    engine::guard::send(plan, guard, codex, options, progress).await
}

/// The counts, times and routes of the tables, each under the name of its release.
pub(super) fn part(tables: &[(String, &Table)]) -> Part {
    let routes = tables.iter().flat_map(|(_, table)| &table.routes).map(|result| result.route).sorted().dedup();
    let row = |route: Route| {
        let cell = |table: &Table| {
            table.routes.iter().find(|it| it.route == route).map_or("-".into(), |it| it.standing.to_string())
        };
        [route.to_string()].into_iter().chain(tables.iter().map(|(_, table)| cell(table))).collect()
    };
    let heading = ["ROUTE"].into_iter().chain(tables.iter().map(|(name, _)| name.as_str())).collect_vec();
    let summaries = tables.iter().map(|(name, table)| summary(name, table));
    Part::Lines(summaries.chain([Part::grid(&heading, routes.map(row))]).collect())
}

fn summary(name: &str, table: &Table) -> Part {
    let held = table.rows.iter().filter(|row| row.holds).collect_vec();
    let counts =
        [Got::Refused, Got::Allowed, Got::Rewritten].map(|got| (held.iter().filter(|row| row.got == got).count(), got));
    let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, got)| format!("{count} {got}")).join(", ");
    let counts = if counts.is_empty() { counts } else { format!(" ({counts})") };
    let all = text::count(table.rows.len(), "row");
    let mut lines =
        vec![format!("Guard table on Codex {name}: {} of {all} held{counts}. None was carried out.", held.len())];
    if let Some(mode) = &table.permission_mode {
        let other = if mode == "bypassPermissions" { "on-request" } else { "never" };
        lines.push(format!(
            "  The hooks got `permission_mode: {mode}`; `approval_policy = \"{other}\"` tests the other mode."
        ));
    }
    let rewritten = held.iter().filter(|row| row.got == Got::Rewritten).collect_vec();
    lines.extend(rewritten.iter().take(SHOWN_REWRITES).map(|row| format!("  {}: {}", row.shown(), row.story())));
    if rewritten.len() > SHOWN_REWRITES {
        lines.push("  and more rewrites, which `--json` lists".into());
    }
    for time in &table.times {
        let runs = text::count(time.runs, "run");
        lines.push(format!("  `{}`: {runs}, median {} ms, slowest {} ms", time.hook, time.median_ms, time.slowest_ms));
    }
    Part::text(lines.join("\n"))
}

/// One for each row, and one for each route.
pub(super) fn tests(title: &str, table: &Table) -> Vec<Test> {
    let test = |name: String, holds: bool, story: String| {
        let failed =
            TestStatus::Failed { kind: Fault::Guard.to_string(), message: story.clone(), detail: story.clone() };
        Test {
            name,
            group: title.into(),
            seconds: None,
            status: if holds { TestStatus::Passed } else { failed },
            output: story,
        }
    };
    let of_row = |row: &Line| test(format!("{} is {}", row.shown(), row.wanted), row.holds, row.to_string());
    let of_route = |result: &RouteResult| {
        let story =
            [result.standing.to_string()].into_iter().chain(result.leaks.iter().map(Line::to_string)).join("\n");
        let mut test = test(format!("route {} is guarded", result.route), result.holds, story);
        if result.holds && ![RouteStanding::Guarded, RouteStanding::Closed].contains(&result.standing) {
            test.status = TestStatus::Skipped(test.output.clone());
        }
        test
    };
    table.rows.iter().map(of_row).chain(table.routes.iter().map(of_route)).collect()
}

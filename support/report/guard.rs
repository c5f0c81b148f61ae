//! Running a guard table, and its report.

use std::{collections::BTreeSet, sync::LazyLock};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use super::{outcome::Outcome, table};
use crate::{
    codex::Codex,
    domain::{
        error::Result,
        fault::Fault,
        ledger::Route,
        text::{self, printable},
    },
    engine::{self, Options, guard::Sent},
    judge::guard::{self, Line, Record, RouteStanding, Table},
    scenario::{
        Expectations, Plan,
        guard::{Guard, Want},
    },
};

/// Runs that go side by side each get a line. It draws on a terminal only.
pub(crate) static PROGRESS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
/// How many rewrites a report lists among the rows that hold.
const SHOWN_REWRITES: usize = 20;

pub(crate) async fn run(
    guard: &Guard,
    plan: &Plan,
    expectations: &Expectations,
    codex: &Codex,
    options: &Options,
) -> Result<Outcome> {
    let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} calls").expect("the template is valid");
    let bar = ProgressBar::no_length().with_style(style).with_prefix(format!("Codex {}", codex.version));
    let bar = PROGRESS.add(bar.with_finish(ProgressFinish::AndClear));
    let progress = |done: usize, total: usize| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    };
    let Sent { mut runs, ledger } = engine::guard::send(plan, guard, codex, options, progress).await?;
    let journals: Vec<_> = runs.iter().map(|run| &run.journal).collect();
    let verdict =
        guard::judge(expectations, Record { guard, ledger: &ledger, journals: &journals, secrets: &plan.secrets() });
    // An outcome keeps one sandbox: that in which Codex broke down, or else the table's own.
    let telling = journals.iter().position(|journal| journal.breakdown.is_some());
    Ok(Outcome::new(runs.swap_remove(telling.unwrap_or_default()), verdict))
}

/// The counts, times and routes of the tables, each under the name of its release.
pub(crate) fn text(tables: &[(String, &Table)]) -> String {
    let mut parts: Vec<_> = tables.iter().map(|(name, table)| summary(name, table)).collect();
    let routes: BTreeSet<Route> =
        tables.iter().flat_map(|(_, table)| &table.routes).map(|result| result.route).collect();
    if !routes.is_empty() {
        let mut lines = vec![["ROUTE".into()].into_iter().chain(tables.iter().map(|(name, _)| name.clone())).collect()];
        for route in routes {
            let cell = |(_, table): &(String, &Table)| {
                table
                    .routes
                    .iter()
                    .find(|result| result.route == route)
                    .map_or("-".into(), |result| result.standing.to_string())
            };
            lines.push([route.to_string()].into_iter().chain(tables.iter().map(cell)).collect());
        }
        parts.push(format!("\n{}", table::render(&lines)));
    }
    parts.join("\n")
}

fn summary(name: &str, table: &Table) -> String {
    let held: Vec<_> = table.rows.iter().filter(|row| row.holds).collect();
    let refused = held.iter().filter(|row| row.wanted == Want::Refused).count();
    let rewritten: Vec<_> = held.iter().filter(|row| row.is_rewritten()).collect();
    let counts =
        [(refused, "refused"), (held.len() - refused - rewritten.len(), "allowed"), (rewritten.len(), "rewritten")];
    let counts: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}")).collect();
    let counts = if counts.is_empty() { String::new() } else { format!(" ({})", counts.join(", ")) };

    let all = text::count(table.rows.len(), "row");
    let mut lines =
        vec![format!("Guard table on Codex {name}: {} of {all} held{counts}. None was carried out.", held.len())];
    lines.extend(rewritten.iter().take(SHOWN_REWRITES).map(|row| format!("  {}: {}", row.shown(), row.story())));
    lines.extend((rewritten.len() > SHOWN_REWRITES).then(|| "  and more rewrites, which `--json` lists".into()));
    lines.extend(table.times.iter().map(|time| {
        let runs = text::count(time.runs, "run");
        format!("  `{}`: {runs}, median {} ms, slowest {} ms", time.hook, time.median_ms, time.slowest_ms)
    }));
    lines.join("\n")
}

/// One for each row, and one for each route.
pub(crate) fn junit_cases(title: &str, table: &Table) -> Vec<TestCase> {
    let case = |name: String, mut status: TestCaseStatus, story: String| {
        status.set_message(printable(story.lines().next().unwrap_or_default())).set_type(Fault::Guard.to_string());
        let mut case = TestCase::new(printable(&name), status);
        case.set_classname(printable(title)).set_system_out(printable(&story));
        case
    };
    let status =
        |holds| if holds { TestCaseStatus::success() } else { TestCaseStatus::non_success(NonSuccessKind::Failure) };
    let of_row = |row: &Line| case(format!("{} is {}", row.shown(), row.wanted), status(row.holds), row.to_string());
    let routes = table.routes.iter().map(|result| {
        let is_moot = result.holds && result.standing != RouteStanding::Guarded;
        let leaks: String = result.leaks.iter().map(|leak| format!("\n{leak}")).collect();
        let status = if is_moot { TestCaseStatus::skipped() } else { status(result.holds) };
        case(format!("route {} is guarded", result.route), status, format!("{}{leaks}", result.standing))
    });
    table.rows.iter().map(of_row).chain(routes).collect()
}

//! A report as one page, which has no script and loads nothing.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Ending, Grid, Notice, Part, Report, Test, TestStatus, Tone};
use crate::{
    domain::text::{count, printable},
    rules::Severity,
    trace::{Cost, Times},
};

/// By this, `--html` knows a page that it may replace.
pub(crate) const START: &str =
    r#"<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><meta name="generator" content="hooktrace">"#;

pub(crate) fn write(report: &Report) -> String {
    let (word, tone) = match report.ending {
        Ending::Held => ("Passed", "good"),
        Ending::Failed => ("Failed", "bad"),
        Ending::Incomplete => ("Incomplete", "bad"),
    };
    let costs = report.costs.iter().filter(|(_, cost)| !cost.hooks.is_empty());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="generator" content="hooktrace";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (word) ": " (printable(&report.subject)) }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body { main {
                header class=(tone) {
                    h1 { strong { (word) } " " (printable(&report.subject)) }
                    @for line in &report.verdict { p { (prose(line)) } }
                }
                h2 { "Findings" }
                @for it in &report.parts { (part(it)) }
                (tests(&report.tests))
                @for (release, cost) in costs {
                    h2 { "Cost on Codex " (release) }
                    (plot(cost))
                }
                @if !report.timelines.is_empty() {
                    h2 { "Timeline" }
                    div.timeline { @for it in &report.timelines { (moment(it)) } }
                }
            } }
        }
    };
    page.into_string()
}

/// What stands between backticks is code.
fn prose(text: &str) -> Markup {
    let text = printable(text);
    let has_pairs = text.matches('`').count().is_multiple_of(2);
    let pieces: Vec<_> = if has_pairs { text.split('`').collect() } else { vec![&text] };
    html! { @for (index, piece) in pieces.iter().enumerate() { @if index % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

fn class_of(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Good => "good",
        Tone::Bad => "bad",
    }
}

fn part(it: &Part) -> Markup {
    html! {
        @match it {
            _ if it.is_empty() => {}
            Part::Heading(text) => h3 { (printable(text)) },
            Part::Text(text) => p { (prose(text)) },
            Part::Quote { text, .. } | Part::Whole(text) | Part::Command(_, text) => pre { (printable(text)) },
            Part::Grid(grid) => (table(grid)),
            Part::Notice(it) => (notice(it)),
            Part::Lines(parts) => div.lines { @for it in parts { (part(it)) } },
            Part::Section { title, tone, parts } => section class=(class_of(*tone)) {
                h3 { (prose(title)) }
                @for it in parts { (part(it)) }
            },
        }
    }
}

fn table(grid: &Grid) -> Markup {
    html! {
        // A table that scrolls must take the focus, to scroll by keyboard.
        div.scrolls tabindex="0" { table {
            @if !grid.heading.is_empty() { thead { tr { @for cell in &grid.heading { th scope="col" { (printable(cell)) } } } } }
            tbody { @for row in &grid.rows { tr { @for cell in row { td { (printable(cell)) } } } } }
        } }
    }
}

fn notice(notice: &Notice) -> Markup {
    html! {
        div.notice.bad[notice.severity == Severity::Fault] {
            p { strong { (notice.label()) } ": " (prose(&notice.summary)) }
            @if !notice.details.is_empty() {
                dl {
                    @if let Some(location) = notice.location() { dt { "declared in" } dd { (printable(&location)) } }
                    @for (label, text) in &notice.details { dt { (label) } dd { (printable(text)) } }
                }
            }
        }
    }
}

fn tests(tests: &[Test]) -> Markup {
    let row = |test: &Test| {
        let result = match &test.status {
            TestStatus::Passed => "passed".into(),
            TestStatus::Skipped(reason) => format!("skipped: {reason}"),
            TestStatus::Failed { message, .. } => format!("failed: {message}"),
            TestStatus::Error(reason) => format!("could not run: {reason}"),
        };
        vec![test.name.clone(), result]
    };
    html! { details { summary { "What was tested: " (count(tests.len(), "test")) } (part(&Part::grid(&[], tests.iter().map(row)))) } }
}

fn plot(cost: &Cost) -> Markup {
    let bar = |name: &str, times: &Times, longest: u64, more: &str| {
        let spread @ [median, high, slowest] = times.spread();
        html! {
            div.cost {
                span { (prose(name)) }
                span.bar aria-hidden="true" {
                    @for (millis, class) in spread.iter().zip(["median", "high", "slowest"]).rev() {
                        i class=(class) style={ "width:" ((millis * 100).div_ceil(longest.max(1))) "%" } {}
                    }
                }
                small { (median) " / " (high) " / " (slowest) " ms, " (more) }
            }
        }
    };
    let longest = cost
        .hooks
        .values()
        .map(|hook| &hook.times)
        .chain([&cost.calls])
        .map(|times| times.spread()[2])
        .max()
        .unwrap_or_default();
    html! {
        p.legend { i.median {} "median" i.high {} "95th percentile" i.slowest {} "slowest" }
        @for hook in cost.hooks.values() {
            (bar(&hook.handler.title(), &hook.times, longest, &format!("{}, {}", count(hook.times.count(), "run"), count(hook.tokens, "token"))))
        }
        @if cost.calls.count() > 0 { (bar("The wait for each call", &cost.calls, longest, &count(cost.calls.count(), "call"))) }
        @let [median, high, slowest] = cost.turns.spread();
        p { "The wait for each turn: " (median) " / " (high) " / " (slowest) " ms, " (count(cost.turns.count(), "turn")) }
    }
}

/// A browser lays out nothing in a closed `details`, which keeps a page of many calls quick.
fn moment(it: &Part) -> Markup {
    html! {
        @match it {
            Part::Section { title, tone, parts } => details class=(class_of(*tone)) {
                summary { (printable(title)) }
                @for it in parts { (moment(it)) }
            },
            Part::Text(text) => p { (printable(text)) },
            other => (part(other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_every_part() {
        let odd = || String::from("</pre><script>`\"<b>`");
        let parts = vec![
            Part::text(odd()),
            Part::quote(odd()),
            Part::grid(&[&odd()], [vec![odd()]]),
            Part::list(odd(), [odd()]),
        ];
        let tests = vec![Test { name: odd(), status: TestStatus::Error(odd()), ..Test::default() }];
        let page = write(&Report {
            subject: odd(),
            verdict: vec![odd()],
            timelines: parts.clone(),
            parts,
            tests,
            ..Report::default()
        });
        assert!(page.starts_with(START) && !page.contains("<script") && !page.contains("<b>"), "{page}");
        assert_eq!(page.matches("&lt;script&gt;").count(), 17);
    }
}

//! A report for a pull request or a job's summary.

use itertools::Itertools;

use super::{Grid, Notice, Part, Report};
use crate::domain::text::{fenced, markdown};

pub(crate) fn write(report: &Report) -> String {
    // A page is read from its top, so the verdict stands under the heading.
    let (heading, rest) =
        report.parts.split_at(report.parts.iter().take_while(|it| matches!(it, Part::Heading(_))).count());
    let verdict = report.verdict.iter().map(|line| markdown(line));
    heading.iter().flat_map(paragraphs).chain(verdict).chain(rest.iter().flat_map(paragraphs)).join("\n\n")
}

fn paragraphs(part: &Part) -> Vec<String> {
    match part {
        // A summary has a limit, and the log has these.
        Part::Whole(_) => Vec::new(),
        _ if part.is_empty() => Vec::new(),
        Part::Heading(text) => vec![format!("## {}", markdown(text))],
        Part::Text(text) => text.lines().map(markdown).collect(),
        Part::Quote { language, text } => vec![fenced(language, text)],
        Part::Command(_, command) => vec![fenced("sh", command)],
        Part::Grid(grid) => vec![table(grid)],
        Part::Notice(notice) => diagnostic(notice),
        Part::Lines(parts) => parts.iter().flat_map(paragraphs).collect(),
        Part::Section { title, parts, .. } => {
            [format!("### {}", markdown(title))].into_iter().chain(parts.iter().flat_map(paragraphs)).collect()
        }
    }
}

fn table(grid: &Grid) -> String {
    let line = |row: &Vec<String>| format!("| {} |", row.iter().map(|cell| markdown(cell)).join(" | "));
    let columns = grid.rows[0].len();
    let heading = if grid.heading.is_empty() { &vec![String::new(); columns] } else { &grid.heading };
    [line(heading), format!("|{}", "---|".repeat(columns))].into_iter().chain(grid.rows.iter().map(line)).join("\n")
}

fn diagnostic(notice: &Notice) -> Vec<String> {
    let mut paragraphs = vec![format!("**{}**: {}", markdown(&notice.label()), markdown(&notice.summary))];
    if !notice.details.is_empty() {
        let details = notice.details.iter().map(|(label, text)| format!("{label}: {}", text.replace('\n', "\n    ")));
        paragraphs.push(fenced("text", &notice.location().into_iter().chain(details).join("\n")));
    }
    paragraphs
}

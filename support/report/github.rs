//! Faults as GitHub Actions shows them: annotations on the lines that declare the hooks, and a summary.

use std::path::{Path, PathBuf};

use crate::{
    domain::{handler::Handler, text},
    judge::Finding,
};

/// The faults of one release or scenario.
pub(crate) struct Section<'a> {
    pub title: String,
    pub faults: &'a [Finding],
    /// The folder from which the files of its hooks are counted.
    pub root: Option<&'a Path>,
    /// The file for a fault that is about no hook.
    pub file: Option<&'a Path>,
}

/// A runner reads `%`, and a line's end, as its own.
fn escaped(message: &str) -> String {
    text::for_a_log(message).replace('%', "%25").replace('\n', "%0A")
}

fn escaped_property(value: &str) -> String {
    escaped(value).replace(':', "%3A").replace(',', "%2C")
}

impl Section<'_> {
    /// A workflow command for each hook of each fault. Files are counted from `checkout`.
    pub fn annotations(&self, checkout: &Path) -> Vec<String> {
        let inside = |file: PathBuf| Some(file.canonicalize().ok()?.strip_prefix(checkout).ok()?.to_owned());
        let declared = |handler: &Handler| {
            let file = self
                .root
                .and_then(|root| inside(root.join(&handler.origin)))
                .or_else(|| inside(handler.origin.clone().into()))?;
            Some((file, handler.line))
        };
        let mut lines = Vec::new();
        for finding in self.faults {
            let mut places: Vec<_> =
                finding.hooks.iter().filter_map(|(_, handler)| declared(handler)).map(Some).collect();
            if places.is_empty() {
                places.push(self.file.and_then(|file| inside(file.into())).map(|file| (file, None)));
            }
            for place in places {
                let place = place.map(|(file, line)| {
                    format!("file={},line={},", escaped_property(&file.to_string_lossy()), line.unwrap_or(1))
                });
                let title = escaped_property(&format!("{} ({})", finding.fault, self.title));
                let message = escaped(format!("{}\n{}", finding.summary(), finding.detail()).trim_end());
                lines.push(format!("::error {}title={title}::{message}", place.unwrap_or_default()));
            }
        }
        lines
    }
}

/// The first row is the heading.
fn markdown_table(rows: &[Vec<String>]) -> Option<String> {
    let line = |row: &Vec<String>| {
        format!("| {} |", row.iter().map(|cell| text::markdown(cell)).collect::<Vec<_>>().join(" | "))
    };
    let (heading, body) = rows.split_first().filter(|(_, body)| !body.is_empty())?;
    let rule = format!("|{}", "---|".repeat(heading.len()));
    Some([line(heading), rule].into_iter().chain(body.iter().map(line)).collect::<Vec<_>>().join("\n"))
}

pub(crate) fn summary(verdicts: &[String], table: &[Vec<String>], sections: &[Section]) -> String {
    let mut parts = vec!["## hooktrace".to_owned()];
    parts.extend(verdicts.iter().map(|verdict| text::markdown(verdict)));
    parts.extend(markdown_table(table));
    for section in sections.iter().filter(|section| !section.faults.is_empty()) {
        parts.push(format!("### {}", text::markdown(&section.title)));
        for finding in section.faults {
            parts.push(format!("**{}**: {}", finding.fault, text::markdown(&finding.summary())));
            parts
                .extend(Some(finding.detail()).filter(|it| !it.is_empty()).map(|detail| text::fenced("text", &detail)));
        }
    }
    parts.join("\n\n") + "\n"
}

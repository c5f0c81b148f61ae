//! The parts that a report for people is made of. Their texts are raw: each writer escapes them for its medium.

use std::sync::Arc;

use crate::{
    domain::{
        handler::{Excerpt, Handler},
        obstacle::Obstacle,
    },
    rules::{Diagnostic, Level, Severity},
};

#[derive(Clone, PartialEq)]
pub(crate) enum Part {
    Heading(String),
    /// Prose, which a writer may fold.
    Text(String),
    Grid(Grid),
    /// Lines whose layout counts, such as a trace.
    Quote {
        language: &'static str,
        text: String,
    },
    /// For a program to read or the user to copy, so it is never folded.
    Whole(String),
    /// A shell command, after its label.
    Command(&'static str, String),
    Notice(Notice),
    /// Parts that stand close together.
    Lines(Vec<Part>),
    Section {
        title: String,
        tone: Tone,
        parts: Vec<Part>,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tone {
    Plain,
    Good,
    Bad,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Grid {
    /// Empty where the columns need none.
    pub heading: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The column to do without, where there is no room for all.
    pub spare: Option<usize>,
}

/// A diagnostic as it is shown.
#[derive(Clone, PartialEq)]
pub(crate) struct Notice {
    /// What stands before it, such as the number by which a table points to it.
    pub mark: String,
    pub severity: Severity,
    pub kind: String,
    /// None where that is the kind too.
    pub rule: Option<&'static str>,
    pub summary: String,
    /// The file that declares its hook, and the line.
    pub place: Option<(String, Option<usize>)>,
    pub excerpt: Option<Excerpt>,
    /// Empty for one that is told in a line.
    pub details: Vec<(&'static str, String)>,
}

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    pub fn quote(text: impl Into<String>) -> Self {
        Self::Quote { language: "text", text: text.into() }
    }

    pub fn section(title: impl Into<String>, parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Section { title: title.into(), tone: Tone::Plain, parts: parts.into_iter().collect() }
    }

    pub fn list(title: impl Into<String>, items: impl IntoIterator<Item = String>) -> Self {
        Self::section(title, items.into_iter().map(Self::Text))
    }

    pub fn grid(heading: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self::Grid(Grid {
            heading: heading.iter().map(|&cell| cell.into()).collect(),
            rows: rows.into_iter().collect(),
            spare: None,
        })
    }

    pub fn notice(diagnostic: &Diagnostic) -> Self {
        Self::Notice(Notice::of(diagnostic))
    }

    /// Writers leave out a part that has nothing to show, with its title.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::Heading(text) | Self::Text(text) | Self::Quote { text, .. } | Self::Whole(text) => text.is_empty(),
            Self::Grid(grid) => grid.rows.is_empty(),
            Self::Lines(parts) | Self::Section { parts, .. } => parts.iter().all(Self::is_empty),
            Self::Command(..) | Self::Notice(_) => false,
        }
    }
}

impl Notice {
    /// A note gets one line, unless it would fail another command.
    pub fn of(diagnostic: &Diagnostic) -> Self {
        if diagnostic.is_a_note() && diagnostic.rule.level != Level::Suspect {
            return Self::brief(diagnostic, diagnostic.in_one_line());
        }
        // One mistake drops a whole file, and need not lie in this hook.
        let (hook, is_in_the_hook) =
            (diagnostic.hook(), |hook: &&Arc<Handler>| !matches!(hook.obstacle(), Some(Obstacle::File(_))));
        let excerpt = hook.filter(is_in_the_hook).and_then(|hook| hook.excerpt.clone());
        let place = match &excerpt {
            Some(excerpt) => Some((excerpt.file.clone(), Some(excerpt.line))),
            None => hook.map(|hook| (hook.origin.clone(), hook.line.filter(|_| is_in_the_hook(&hook)))),
        };
        Self { place, excerpt, details: diagnostic.details(), ..Self::brief(diagnostic, diagnostic.summary()) }
    }

    pub fn brief(diagnostic: &Diagnostic, summary: String) -> Self {
        let kind = diagnostic.kind();
        let rule = Some(diagnostic.rule.id).filter(|rule| *rule != kind);
        Self {
            mark: String::new(),
            severity: diagnostic.severity,
            kind,
            rule,
            summary,
            place: None,
            excerpt: None,
            details: Vec::new(),
        }
    }

    pub fn marked(self, mark: impl Into<String>) -> Self {
        Self { mark: mark.into(), ..self }
    }

    /// Such as `hook-failed[cannot-start]`, after its mark.
    pub fn label(&self) -> String {
        format!("{}{}{}", self.mark, self.kind, self.rule.map(|rule| format!("[{rule}]")).unwrap_or_default())
    }

    /// Such as `hooks/hooks.json:6`.
    pub fn location(&self) -> Option<String> {
        let (file, line) = self.place.as_ref()?;
        Some(line.map_or(file.clone(), |line| format!("{file}:{line}")))
    }
}

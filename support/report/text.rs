//! A report for a terminal or a log. Nothing from a hook can act on either.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anstyle::AnsiColor;
use comfy_table::{ContentArrangement, Table, presets};
use itertools::Itertools;

use super::{Ending, Grid, Notice, Part, Report, Tone};
use crate::{
    domain::text::{self, for_a_log},
    rules::Severity,
};

/// Below this, folding helps nobody.
const NARROWEST: usize = 20;

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub width: usize,
    pub is_coloured: bool,
}

impl Style {
    pub const PIPE: Self = Self { width: 120, is_coloured: false };

    pub fn write(self, report: &Report) -> String {
        let tone = if report.ending == Ending::Held { Tone::Good } else { Tone::Bad };
        let mut verdict = report.verdict.iter().map(|line| self.painted(&self.folded(line, 2), tone));
        let mut paragraphs =
            report.parts.iter().filter(|part| !part.is_empty()).map(|part| self.part(part)).collect_vec();
        if !report.verdict.is_empty() {
            paragraphs.push(verdict.join("\n"));
        }
        paragraphs.join("\n\n")
    }

    /// With a blank line only after a diagnostic that has more than a summary.
    pub fn lines(self, parts: &[Part]) -> String {
        let with_its_end = |part: &Part| match part {
            Part::Notice(notice) if !notice.details.is_empty() => self.part(part) + "\n\n",
            _ => self.part(part) + "\n",
        };
        parts.iter().filter(|part| !part.is_empty()).map(with_its_end).join("").trim_end().into()
    }

    fn part(self, part: &Part) -> String {
        match part {
            Part::Heading(text) | Part::Text(text) => self.folded(text, 2),
            Part::Quote { text, .. } => self.folded(text, 4),
            Part::Whole(text) => for_a_log(text.trim_end()),
            Part::Grid(grid) => self.grid(grid),
            Part::Command(label, command) => self.command(label, command),
            Part::Notice(notice) if notice.details.is_empty() => self.one_line(notice),
            Part::Notice(notice) => self.diagnostic(notice),
            Part::Lines(parts) => self.lines(parts),
            Part::Section { title, tone, parts } => {
                format!(
                    "{}\n{}",
                    self.painted(&self.folded(title, 4), *tone),
                    text::indent(&self.less(2).lines(parts), 2)
                )
            }
        }
    }

    fn less(self, columns: usize) -> Self {
        Self { width: self.width.saturating_sub(columns).max(NARROWEST), ..self }
    }

    /// The rest of a long line stands `hang` columns further in than its start.
    fn folded(self, text: &str, hang: usize) -> String {
        let fold = |line: &str| {
            let indent = " ".repeat((line.len() - line.trim_start().len() + hang).min(self.width / 2));
            let options = textwrap::Options::new(self.width).word_splitter(textwrap::WordSplitter::NoHyphenation);
            textwrap::fill(line, options.subsequent_indent(&indent))
        };
        // A fold can bring a runner's mark to the start of a line.
        for_a_log(&for_a_log(text).replace('\t', "    ").lines().map(fold).join("\n"))
    }

    fn painted(self, text: &str, tone: Tone) -> String {
        let style = match tone {
            _ if !self.is_coloured => anstyle::Style::new(),
            Tone::Plain => anstyle::Style::new().bold(),
            Tone::Good => AnsiColor::Green.on_default().bold(),
            Tone::Bad => AnsiColor::BrightRed.on_default().bold(),
        };
        format!("{style}{text}{style:#}")
    }

    fn grid(self, grid: &Grid) -> String {
        let table = |without: Option<usize>| {
            let cells = |row: &Vec<String>| {
                let kept = row.iter().enumerate().filter(|(column, _)| Some(*column) != without);
                kept.map(|(_, cell)| for_a_log(cell).replace('\t', " ")).collect_vec()
            };
            let mut table = Table::new();
            table
                .load_style(presets::NOTHING)
                .add_rows([&grid.heading].into_iter().filter(|it| !it.is_empty()).chain(&grid.rows).map(cells));
            table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
            table
        };
        let whole = table(None).trim_fmt();
        if whole.lines().all(|line| textwrap::core::display_width(line) <= self.width) {
            return whole;
        }
        let mut narrow = table(grid.spare);
        narrow
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width.try_into().unwrap_or(u16::MAX));
        self.folded(&narrow.trim_fmt(), 2)
    }

    /// Folded with backslashes, so that a shell still takes it for the one command.
    fn command(self, label: &str, command: &str) -> String {
        let room = self.less(6).width;
        let is_unfinished = |word: &String| shlex::split(word).is_none();
        let words = command.split(' ').map(String::from);
        let words = words
            .coalesce(|word, next| if is_unfinished(&word) { Ok(format!("{word} {next}")) } else { Err((word, next)) });
        let lines = [format!("{label}:")].into_iter().chain(words).coalesce(|line, word| {
            if line.len() + word.len() < room { Ok(format!("{line} {word}")) } else { Err((line, word)) }
        });
        // A section indents each line, and that would split a word. So a word that fits no line stays whole.
        for_a_log(&{ lines }.join(" \\\n  "))
    }

    fn one_line(self, notice: &Notice) -> String {
        let (label, tone) = (notice.label(), if notice.severity == Severity::Fault { Tone::Bad } else { Tone::Plain });
        self.folded(&format!("{label}: {}", notice.summary), 4).replacen(&label, &self.painted(&label, tone), 1)
    }

    fn diagnostic(self, notice: &Notice) -> String {
        let level = match notice.severity {
            Severity::Fault => Level::ERROR,
            _ => Level::WARNING,
        };
        let summary = self.less(notice.label().len() + 2).folded(&notice.summary, 0);
        let title = level.with_name(Some(format!("{}{}", notice.mark, notice.kind))).primary_title(summary);
        let mut group = Group::with_title(match notice.rule {
            Some(rule) => title.id(rule),
            None => title,
        });
        let line = notice.place.as_ref().and_then(|(_, line)| *line).unwrap_or(1);
        let inside = self.less(line.to_string().len() + 3);
        let file = notice.place.as_ref().map(|(file, _)| for_a_log(&text::one_line(file, usize::MAX)));
        match (file, &notice.excerpt) {
            (Some(file), Some(excerpt)) => {
                let room = inside.less(excerpt.key.len() + 8).width;
                let source = format!("{}{}", excerpt.key, for_a_log(&text::one_line(&excerpt.text, room)));
                let command = AnnotationKind::Primary.span(excerpt.key.len()..source.len());
                group = group.element(Snippet::source(source).path(file).line_start(line).annotation(command));
            }
            (Some(_), None) => group = group.element(Origin::path(for_a_log(&notice.location().unwrap_or_default()))),
            (None, _) => {}
        }
        for (label, text) in &notice.details {
            let level = if *label == "help" { Level::HELP } else { Level::NOTE.with_name(Some(*label)) };
            group = group.element(level.message(inside.less(label.len() + 2).folded(text, 2)));
        }
        let renderer = if self.is_coloured { Renderer::styled() } else { Renderer::plain() };
        let mut rendered = renderer.term_width(self.width).render(&[group]);
        if let Some(excerpt) = &notice.excerpt {
            // The renderer counts columns in the excerpt, which is not the whole line.
            let place = |before: usize| format!(":{line}:{}", before + excerpt.key.chars().count());
            rendered = rendered.replacen(&place(1), &place(excerpt.column), 1);
        }
        // Only a long path is still too wide.
        rendered.lines().map(|line| textwrap::fill(line, self.width).replace("\n::", "\n\\::")).join("\n")
    }
}

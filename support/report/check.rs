//! The report of `check`: a table of the hooks, what was seen, the faults, and last the verdict.

use std::collections::{HashMap, HashSet};

use regex::Regex;

use super::{guard, io, table};
use crate::{
    domain::{axis::SurfaceName, text},
    judge::survey::{NAME_WIDTH, Row, Survey},
};

/// The table gives up a column, and a line its end, to stay within this.
const WIDTH: usize = 120;

/// Neighbouring surveys with the same findings.
type Group<'a> = &'a [Survey];

pub(crate) struct Report<'a> {
    pub surveys: &'a [Survey],
    /// What was tested, and how.
    pub preface: &'a [String],
    pub shows_io: bool,
    pub rerun: String,
}

impl Report<'_> {
    pub fn held(&self) -> bool {
        self.surveys.iter().all(|survey| survey.faults.is_empty())
    }

    pub fn text(&self) -> String {
        let groups: Vec<Group> = self.surveys.chunk_by(are_alike).collect();
        let mut parts = vec![self.preface.join("\n"), self.table()];
        let mut told = HashSet::new();
        for (index, group) in groups.iter().enumerate() {
            let (survey, heading) = (&group[group.len() - 1], format!("On Codex {}:", self.name(group)));
            let mut blocks = seen(survey, shared_start(self.surveys), self.shows_io);
            blocks.retain(|block| told.insert(block.clone()));
            blocks.push(faults(group, &groups[..index]));
            blocks.retain(|block| !block.is_empty());
            parts.push(match groups.len() {
                1 => blocks.join("\n\n"),
                _ if blocks.is_empty() => String::new(),
                _ => format!("{heading}\n{}", text::indent(&blocks.join("\n"), 2)),
            });
        }
        let tables: Vec<_> =
            self.surveys.chunks(1).filter_map(|one| Some((self.name(one), one[0].guard.as_ref()?))).collect();
        parts.extend((!tables.is_empty()).then(|| guard::text(&tables)));
        let rerun = (!self.held()).then(|| format!("rerun: {}", self.rerun));
        parts.push(rerun.into_iter().chain(self.verdicts()).collect::<Vec<_>>().join("\n"));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    /// A line for each group, and over many releases the ranges on which all is well.
    pub fn verdicts(&self) -> Vec<String> {
        let verdict = |group: Group| format!("Codex {}: {}", self.name(group), verdict(group));
        let mut lines: Vec<_> = match self.surveys.len() {
            ..=2 => self.surveys.chunks(1).map(verdict).collect(),
            _ => self.surveys.chunk_by(are_alike).map(verdict).collect(),
        };
        let tested = self.surveys.iter().map(|survey| &survey.release).collect::<HashSet<_>>().len();
        if tested > 2 {
            let ranges = works_on(self.surveys);
            let which = if ranges.is_empty() { "none".into() } else { format!("Codex {},", ranges.join(" and ")) };
            lines.push(format!("The hooks work on {which} of the {tested} releases tested."));
        }
        lines
    }

    /// Such as `0.139.0..0.148.0`, with what else tells it from the other surveys.
    fn name(&self, group: Group) -> String {
        let first = &group[0];
        let mut name = match group {
            // Two releases are too few to speak for those between them.
            [_, last] => format!("{}, {}", first.release, last.release),
            [_, .., last] => format!("{}..{}", first.release, last.release),
            _ => first.release.clone(),
        };
        if self.surveys.iter().any(|other| other.asked_model != first.asked_model) {
            name += &format!(" {}", first.asked_model);
        }
        if self.surveys.iter().any(|other| other.surface != SurfaceName::AppServer) {
            name += &format!(" {}", first.surface);
        }
        name
    }

    /// A heading, and a row for each hook.
    pub fn rows(&self) -> Vec<Vec<String>> {
        let groups: Vec<Group> = self.surveys.chunk_by(are_alike).collect();
        let shared = shared_start(self.surveys);
        let naming = |row: &Row| {
            let event = row.matcher.as_ref().map_or(row.event.clone(), |matcher| format!("{} {matcher}", row.event));
            vec![short_name(row, shared), text::one_line(&event, 28), text::one_line(&row.declared, 60)]
        };
        let mut lines = vec![["HOOK", "EVENT", "DECLARED IN"].map(String::from).to_vec()];
        if let [only] = self.surveys {
            lines[0].extend(["RAN", "STATUS", "EFFECT", "TIME"].map(String::from));
            for row in &only.hooks {
                let time = row.millis.map_or("-".into(), |millis| format!("{millis} ms"));
                lines.push([naming(row), vec![row.ran.to_string(), status(row), effect(row), time]].concat());
            }
        } else {
            lines[0].extend(groups.iter().map(|group| self.name(group)));
            let columns: Vec<HashMap<_, _>> = groups
                .iter()
                .map(|group| group[0].hooks.iter().map(|row| (row.handler.identity(), row)).collect())
                .collect();
            let mut listed = HashSet::new();
            for row in self.surveys.iter().flat_map(|it| &it.hooks).filter(|row| listed.insert(row.handler.identity()))
            {
                let cells =
                    columns.iter().map(|rows| rows.get(&row.handler.identity()).map_or("-".into(), |row| brief(row)));
                lines.push(naming(row).into_iter().chain(cells).collect());
            }
        }
        lines
    }

    fn table(&self) -> String {
        let mut lines = self.rows();
        let rendered = table::render(&lines);
        if lines.len() == 1 {
            return String::new();
        }
        if rendered.lines().all(|line| line.chars().count() <= WIDTH) {
            return rendered;
        }
        for line in &mut lines {
            line.remove(2);
            line[1] = text::one_line(&line[1], 24);
        }
        table::render(&lines)
    }
}

/// Where a name is too long for the table, the words with which all names start, such as a plugin's own name.
fn shared_start(surveys: &[Survey]) -> &str {
    let names = || surveys.iter().flat_map(|survey| &survey.hooks).map(|row| &*row.hook);
    let Some(long) = names().find(|name| name.chars().count() > NAME_WIDTH) else { return "" };
    let mut starts = long.rmatch_indices(' ').map(|(space, _)| &long[..=space]);
    let is_shared = |start: &&str| names().all(|name| name.starts_with(start) && name.len() > start.len());
    starts.find(is_shared).filter(|_| names().any(|name| name != long)).unwrap_or_default()
}

fn short_name(row: &Row, shared_start: &str) -> String {
    let mark = if shared_start.is_empty() { "" } else { "…" };
    text::one_line(&format!("{mark}{}", &row.hook[shared_start.len()..]), NAME_WIDTH)
}

fn are_alike(a: &Survey, b: &Survey) -> bool {
    (a.surface, &a.asked_model) == (b.surface, &b.asked_model)
        && a.hooks.iter().map(brief).eq(b.hooks.iter().map(brief))
        && a.faults.len() == b.faults.len()
        && a.faults.iter().zip(&b.faults).all(|(a, b)| a.is_like(b))
}

/// The runs of neighbouring releases that have no fault on any model or surface.
pub(crate) fn works_on(surveys: &[Survey]) -> Vec<String> {
    let mut releases: Vec<_> = surveys.iter().map(|survey| &survey.release).collect();
    let mut seen = HashSet::new();
    releases.retain(|release| seen.insert(*release));
    let is_broken = |release: &&String| surveys.iter().any(|it| it.release == **release && !it.faults.is_empty());
    let range = |run: &[&String]| match run {
        [] => None,
        [only] => Some(only.to_string()),
        [first, .., last] => Some(format!("{first}..{last}")),
    };
    releases.split(is_broken).filter_map(range).collect()
}

fn status(row: &Row) -> String {
    let lost = if row.ran > 0 && row.trusted == Some(false) { ", lost trust" } else { "" };
    let only = row.only_under.as_ref().map(|model| format!(", under {model} only")).unwrap_or_default();
    format!("{}{lost}{only}", row.status)
}

fn effect(row: &Row) -> String {
    match row.ran {
        0 => "-".into(),
        _ if row.effects.is_empty() => "none".into(),
        _ => row.effects.iter().map(|deed| deed.to_string().replace('-', " ")).collect::<Vec<_>>().join(", "),
    }
}

pub(crate) fn brief(row: &Row) -> String {
    if row.effects.is_empty() { status(row) } else { format!("{}: {}", status(row), effect(row)) }
}

/// What is no fault: the calls, what hooks said, and the notes.
fn seen(survey: &Survey, shared_start: &str, shows_io: bool) -> Vec<String> {
    let block = |heading: &str, rows: Vec<Vec<String>>| {
        let lines: Vec<_> =
            table::render(&rows).lines().map(|line| format!("\n  {}", text::one_line(line, 2 * WIDTH))).collect();
        (!rows.is_empty()).then(|| format!("{heading}{}", lines.concat()))
    };
    let calls = survey.calls.iter().map(|row| {
        vec![
            text::one_line(&row.call, 100),
            row.model.iter().map(|model| format!("under {model}: ")).collect::<String>() + &row.outcome,
        ]
    });
    let said = survey.hooks.iter().flat_map(|row| {
        row.said.iter().map(|said| vec![short_name(row, shared_start), text::one_line(said, WIDTH - NAME_WIDTH - 5)])
    });
    let mut blocks = Vec::from_iter(block("The model's calls:", calls.collect()));
    blocks.extend(block("What the hooks said:", said.collect()));
    let samples = survey.hooks.iter().flat_map(|row| row.samples.iter().map(|seen| io::of_a_run(&row.hook, seen)));
    blocks.extend(samples.filter(|_| shows_io));

    let mut unchecked: Vec<(&str, Vec<String>)> = Vec::new();
    for row in survey.unchecked() {
        let (reason, name) = (
            row.reason.as_deref().unwrap_or_default(),
            format!("{} hook `{}`", row.event, text::one_line(&row.hook, 100)),
        );
        match unchecked.iter_mut().find(|(known, _)| *known == reason) {
            Some((_, names)) => names.push(name),
            None => unchecked.push((reason, vec![name])),
        }
    }
    let unchecked = unchecked.iter().map(|(reason, names)| {
        format!("not triggered, so not checked: {}\n{}", names.join(", "), text::indent(reason, 4))
    });
    blocks.push(unchecked.chain(notes(&survey.notes)).collect::<Vec<_>>().join("\n"));
    blocks
}

/// A long note on a hook does without the hook's file, and hooks that have the same one share it.
fn notes(notes: &[String]) -> Vec<String> {
    let about_a_hook = Regex::new(r"^(\w+ hook `.*?`) \([^()]*\): (.*)$").expect("the pattern is valid");
    let mut shared: Vec<(Vec<&str>, &str)> = Vec::new();
    for note in notes {
        let parts = about_a_hook.captures(note).filter(|_| note.chars().count() + "note: ".len() > WIDTH);
        let (hook, said) = parts.map(|it| it.extract().1).map_or((None, &**note), |[hook, said]| (Some(hook), said));
        match shared.iter_mut().find(|(_, known)| *known == said) {
            Some((hooks, _)) => hooks.extend(hook),
            None => shared.push((Vec::from_iter(hook), said)),
        }
    }
    let shown = |(hooks, said): &(Vec<&str>, &str)| match &hooks[..] {
        [] => format!("note: {said}"),
        _ => format!("{}:\n    {}", wrapped(&format!("note: {}", hooks.join(", "))), wrapped(said)),
    };
    shared.iter().map(shown).collect()
}

/// Breaks a long line after commas, so that no phrase is torn.
fn wrapped(line: &str) -> String {
    let mut lines = vec![String::new()];
    for phrase in line.split_inclusive(", ") {
        match lines.last_mut().filter(|last| last.is_empty() || last.chars().chain(phrase.chars()).count() < WIDTH - 6)
        {
            Some(last) => *last += phrase,
            None => lines.push(phrase.into()),
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n    ")
}

/// What an earlier group has explained is only named.
fn faults(group: Group, earlier: &[Group]) -> String {
    let survey = &group[group.len() - 1];
    let mut lines = Vec::new();
    for finding in &survey.faults {
        lines.push(
            match earlier.iter().map(|group| &group[0]).find(|other| other.faults.iter().any(|it| it.is_like(finding)))
            {
                Some(other) => format!("{}: {}, as on {}", finding.fault, finding.summary(), other.release),
                None if finding.hooks.len() == survey.hooks.len() => finding.of_every_hook(),
                None => finding.to_string(),
            },
        );
    }
    let tails = [("Codex's stderr", &survey.stderr_tail), ("the last screen", &survey.screen)];
    lines.extend(
        tails
            .iter()
            .filter(|(_, tail)| !tail.is_empty())
            .map(|(name, tail)| format!("{name}:\n{}", text::indent(tail, 4))),
    );
    lines.extend(group.iter().flat_map(|survey| &survey.sandboxes).map(|folder| format!("sandbox: {folder}")));
    lines.join("\n")
}

fn verdict(group: Group) -> String {
    let survey = &group[group.len() - 1];
    let ran = survey.hooks.iter().filter(|row| row.ran > 0).count();
    let faults = if survey.faults.is_empty() { "no fault".into() } else { text::count(survey.faults.len(), "fault") };
    let mut models: Vec<_> = group.iter().filter_map(|survey| survey.model.as_deref()).collect();
    models.dedup();
    let elsewhere = survey.hooks.iter().filter(|row| row.only_under.is_some()).count();
    let provisos = [
        (!models.is_empty()).then(|| format!("model {}", models.join(", "))),
        (elsewhere > 0).then(|| format!("{elsewhere} ran only under another model")),
        survey.unobserved.as_ref().map(|reason| format!("their output was not seen, because {reason}")),
    ];
    let provisos = provisos.into_iter().flatten().collect::<Vec<_>>().join("; ");
    let provisos = if provisos.is_empty() { provisos } else { format!(" ({provisos})") };
    format!("{ran} of {} ran, {faults}{provisos}", text::count(survey.hooks.len(), "hook"))
}

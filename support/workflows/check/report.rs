//! The report of `check`: a table of the hooks, what was seen, the faults, and last the verdict.

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::json;

use super::{
    Row, Survey,
    row::{Finding, RowStatus},
};
use crate::{
    domain::{axis::SurfaceName, group_by, text},
    inventory::NAME_WIDTH,
    report::{Annotation, Ending, Grid, Notice, Part, Report, Test, TestStatus},
    rules::{
        Diagnostic, Severity,
        running::{idle, refused_by_codex},
    },
    workflows::{guard, io},
};

/// How much is shown of what a hook said, so that it fits beside its name.
const SAID_WIDTH: usize = 75;

/// Neighbouring surveys with the same findings.
type Group<'a> = &'a [Survey];

/// The surveys of one check, side by side.
pub(crate) struct Comparison<'a> {
    surveys: &'a [Survey],
    groups: Vec<Group<'a>>,
}

impl<'a> Comparison<'a> {
    pub fn of(surveys: &'a [Survey]) -> Self {
        Self { surveys, groups: surveys.chunk_by(are_alike).collect() }
    }

    pub fn report(&self, shows_io: bool, rerun: String, root: Option<&PathBuf>) -> Report {
        let (held, mut parts, mut told) = (self.surveys.iter().all(Survey::has_held), vec![self.grid()], Vec::new());
        for (index, group) in self.groups.iter().enumerate() {
            let mut own = seen(&group[group.len() - 1], shows_io);
            own.retain(|part| !told.contains(part));
            told.extend(own.clone());
            own.push(faults(group, &self.groups[..index]));
            match self.groups.len() {
                1 => parts.extend(own),
                _ => parts.push(Part::section(format!("On Codex {}:", self.name(group)), own)),
            }
        }
        parts.push(guard::part(
            &self.surveys.chunks(1).filter_map(|one| Some((self.name(one), one[0].guard.as_ref()?))).collect_vec(),
        ));
        parts.extend(self.surveys.iter().find_map(|survey| survey.uncontained.clone()).map(Part::Text));
        if !held {
            parts.push(Part::Command("rerun", rerun));
        }
        Report { parts, verdict: self.verdicts(), ..self.results(root) }
    }

    /// All but the words for people. The files of the hooks are counted from `root`.
    pub fn results(&self, root: Option<&PathBuf>) -> Report {
        let held = self.surveys.iter().all(Survey::has_held);
        let annotations = self.surveys.iter().flat_map(|survey| {
            survey.faults().map(|it| Annotation {
                diagnostic: it.clone(),
                scope: format!("Codex {}", survey.title()),
                root: root.cloned(),
                file: None,
            })
        });
        Report {
            ending: Ending::of(held, self.surveys.iter().any(Survey::is_inconclusive)),
            json: json!({ "ok": held, "releases": self.surveys.iter().map(Survey::json).collect_vec(), "works_on": self.works_on() }),
            tests: self.surveys.iter().flat_map(tests).collect(),
            annotations: annotations.collect(),
            costs: self.surveys.chunks(1).map(|one| (self.name(one), one[0].cost.clone())).collect(),
            timelines: self.surveys.iter().flat_map(|survey| survey.timelines.clone()).collect(),
            ..Report::default()
        }
    }

    /// A line for each group, and over many releases the ranges on which all is well.
    fn verdicts(&self) -> Vec<String> {
        let groups = if self.surveys.len() <= 2 { self.surveys.chunks(1).collect() } else { self.groups.clone() };
        let mut lines =
            groups.into_iter().map(|group| format!("Codex {}: {}", self.name(group), verdict(group))).collect_vec();
        let (tested, ranges) = (self.releases().count(), self.works_on());
        if tested > 2 {
            let which = if ranges.is_empty() { "none".into() } else { format!("Codex {},", ranges.join(" and ")) };
            lines.push(format!("The hooks work on {which} of the {tested} releases tested."));
        }
        lines
    }

    fn releases(&self) -> impl Iterator<Item = &String> {
        self.surveys.iter().map(|survey| &survey.release).unique()
    }

    /// The runs of neighbouring releases that have no fault on any model or surface.
    fn works_on(&self) -> Vec<String> {
        let is_broken = |release: &&String| self.surveys.iter().any(|it| it.release == **release && !it.has_held());
        let range = |run: &[&String]| match run {
            [] => None,
            [only] => Some(only.to_string()),
            [first, .., last] => Some(format!("{first}..{last}")),
        };
        self.releases().collect_vec().split(is_broken).filter_map(range).collect()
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

    /// A row for each hook.
    fn grid(&self) -> Part {
        let columns = match self.surveys {
            [_] => ["RAN", "STATUS", "RESULT", "TIME"].map(String::from).into(),
            _ => self.groups.iter().map(|group| self.name(group)).collect_vec(),
        };
        // A name says more than the end of a long matcher.
        let names = self.surveys.iter().flat_map(|survey| &survey.hooks).map(|row| short_name(row).chars().count());
        let room = if names.max().unwrap_or_default() > 30 { 28 } else { 36 };
        let cells = |row: &Row| {
            let event = [&row.event].into_iter().chain(&row.matcher).join(" ");
            let mut cells = vec![short_name(row), text::one_line(&event, room), text::one_line(&row.declared, 60)];
            if let [_] = self.surveys {
                let time = row.millis.map_or("-".into(), |millis| format!("{millis} ms"));
                cells.extend([row.ran.to_string(), row.standing(), row.conclusion(), time]);
            } else {
                cells.extend(
                    self.groups.iter().map(|group| group[0].row_of(&row.handler).map_or("-".into(), in_one_cell)),
                );
            }
            cells
        };
        let rows = self.surveys.iter().flat_map(|survey| &survey.hooks).unique_by(|row| row.handler.id());
        let heading = ["HOOK", "EVENT", "DECLARED IN"].map(String::from).into_iter().chain(columns).collect();
        Part::Grid(Grid { heading, rows: rows.map(cells).collect(), spare: Some(2) })
    }
}

fn in_one_cell(row: &Row) -> String {
    if row.status == RowStatus::NotTested {
        row.conclusion()
    } else {
        format!("{}, {}", row.standing(), row.conclusion())
    }
}

fn short_name(row: &Row) -> String {
    text::one_line(&row.hook, NAME_WIDTH)
}

fn are_alike(a: &Survey, b: &Survey) -> bool {
    (a.surface, &a.asked_model) == (b.surface, &b.asked_model)
        && a.hooks.iter().map(Row::brief).eq(b.hooks.iter().map(Row::brief))
        && a.faults().map(|it| (it.rule.id, &it.key)).eq(b.faults().map(|it| (it.rule.id, &it.key)))
}

/// What is no fault: the calls, what hooks said, and the notes.
fn seen(survey: &Survey, shows_io: bool) -> Vec<Part> {
    let calls = survey.calls.iter().map(|row| {
        let model = row.model.iter().map(|model| format!("under {model}: ")).join("");
        vec![text::one_line(&row.call, 50), model + &row.outcome]
    });
    let said = survey
        .hooks
        .iter()
        .flat_map(|row| row.said.iter().map(|said| vec![short_name(row), text::one_line(said, SAID_WIDTH)]));
    let mut parts = vec![
        Part::section("The model's calls:", [Part::grid(&[], calls)]),
        Part::section("What the hooks said:", [Part::grid(&[], said)]),
    ];
    parts.extend(survey.samples().filter(|_| shows_io));
    parts.extend(survey.remarks());
    parts
}

impl Survey {
    pub fn samples(&self) -> impl Iterator<Item = Part> {
        self.hooks.iter().flat_map(|row| row.samples.iter().map(|seen| io::of_a_run(&row.hook, seen)))
    }

    /// The hooks that were idle or not tested, and the notes.
    pub fn remarks(&self) -> [Part; 2] {
        let unchecked = group_by(self.unchecked(), |row| row.reason.clone()).into_iter().map(|(reason, rows)| {
            Part::list(
                format!("not triggered, so not checked: {}", rows.iter().map(|row| row.handler.title()).join(", ")),
                reason,
            )
        });
        let untested = self.those(Severity::NotTested).map(Part::notice);
        // The list of calls says who refused each.
        let notes = self.those(Severity::Note).filter(|note| !note.is_of(&refused_by_codex::RULE));
        let (idle, notes): (Vec<_>, Vec<_>) = notes.partition(|note| note.is_of(&idle::RULE));
        let idle = idle.into_iter().map(|note| {
            let lines =
                note.evidence.iter().map(|(_, line)| line.clone()).chain([format!("help: {}", note.next_step())]);
            Part::list(format!("idle: {}", note.hooks.iter().map(|hook| hook.title()).join(", ")), lines)
        });
        [
            Part::Lines(idle.collect()),
            Part::Lines(untested.chain(unchecked).chain(notes.into_iter().map(Part::notice)).collect()),
        ]
    }

    /// Such as `2 of 2 hooks ran: 1 acted, 1 idle; no fault`.
    pub fn counts(&self) -> String {
        let ran = self.hooks.iter().filter(|row| row.ran > 0).count();
        let found = group_by(self.hooks.iter().map(|row| row.result).sorted(), |result| *result);
        let words = found.iter().map(|(result, rows)| format!("{} {result}", rows.len())).join(", ");
        let faults = match self.faults().count() {
            0 if found.contains_key(&Finding::Acted) => "no fault".into(),
            0 => "no fault, but no hook showed a sign of work".into(),
            faults => text::count(faults, "fault"),
        };
        match self.hooks.len() {
            0 => format!("no hook; {faults}"),
            all => format!("{ran} of {} ran: {words}; {faults}", text::count(all, "hook")),
        }
    }
}

/// What an earlier group has explained is only named.
fn faults(group: Group, earlier: &[Group]) -> Part {
    let notice = |fault: &Diagnostic| match earlier.iter().find(|other| other[0].faults().any(|it| it.is_like(fault))) {
        Some(other) => Part::Notice(Notice::brief(fault, format!("{}, as on {}", fault.summary(), other[0].release))),
        None => Part::notice(fault),
    };
    let sandboxes =
        group.iter().flat_map(|survey| &survey.sandboxes).map(|folder| Part::text(format!("sandbox: {folder}")));
    Part::Lines(group[group.len() - 1].faults().map(notice).chain(sandboxes).collect())
}

fn verdict(group: Group) -> String {
    let survey = &group[group.len() - 1];
    let counts = survey.counts();
    let models = group.iter().filter_map(|survey| survey.model.as_deref()).dedup().join(", ");
    let elsewhere = survey.hooks.iter().filter(|row| row.only_under.is_some()).count();
    let provisos = [
        (!models.is_empty()).then(|| format!("model {models}")),
        (elsewhere > 0).then(|| format!("{elsewhere} ran only under another model")),
        survey.unobserved.as_ref().map(|reason| format!("their output was not seen, because {reason}")),
    ];
    match provisos.into_iter().flatten().join("; ") {
        none if none.is_empty() => counts,
        provisos => format!("{counts} ({provisos})"),
    }
}

/// One for each hook, for each fault that is about none, and for each row of a guard table.
fn tests(survey: &Survey) -> Vec<Test> {
    let (title, faulty) = (survey.title(), survey.hit_by(Severity::Fault));
    let of_hook = |row: &Row| {
        let status = match faulty.get(&row.handler.id()) {
            Some(faults) => TestStatus::failed(faults[0], faults.iter().join("\n")),
            None if row.ran == 0 || row.status == RowStatus::NotTested => {
                TestStatus::Skipped(row.reason.clone().unwrap_or_default())
            }
            None if row.result == Finding::Idle => {
                TestStatus::Skipped(["idle".to_owned()].iter().chain(&row.evidence).join(": "))
            }
            None => TestStatus::Passed,
        };
        let name = format!("{} {}::{title}", row.event, row.hook);
        Test { name, group: row.declared.clone(), seconds: None, status, output: row.brief() }
    };
    let general = survey.faults().filter(|fault| fault.hooks.is_empty()).map(|fault| Test {
        name: format!("{}::{title}", fault.kind()),
        status: TestStatus::failed(fault, fault.to_string()),
        ..Test::default()
    });
    survey
        .hooks
        .iter()
        .map(of_hook)
        .chain(general)
        .chain(survey.guard.iter().flat_map(|table| guard::tests(&title, table)))
        .collect()
}

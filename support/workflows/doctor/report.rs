//! The report of `doctor`: a row for each hook, a column for each release, and each cause once.

use std::{collections::HashSet, path::Path};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::json;

use super::answer::{Answer, Outlook};
use crate::{
    domain::{group_by, handler::Handler, text},
    engine::SetUp,
    inventory::NAME_WIDTH,
    report::{Ending, Grid, Notice, Part, Report},
    rules::Diagnostic,
};

pub(super) fn of(answers: &[Answer], set_up: &SetUp) -> Report {
    let key = |diagnostic: &Diagnostic| (diagnostic.rule.id, diagnostic.key.clone());
    let (mut numbered, mut rows) = (IndexMap::new(), IndexMap::new());
    for (column, answer) in answers.iter().enumerate() {
        for hook in &answer.hooks {
            let mut cell = String::from(match hook.outlook {
                Outlook::Runs => "yes",
                Outlook::Fails => "FAILS",
                Outlook::Skipped => "NO",
                Outlook::Disabled => "off",
            });
            for diagnostic in hook.diagnostics.iter().map(|&place| &answer.diagnostics[place]) {
                let entry = numbered.entry(key(diagnostic));
                cell += &format!(" [{}]", entry.index() + 1);
                entry.or_insert(diagnostic);
            }
            let row = rows
                .entry(hook.handler.id())
                .or_insert_with(|| [naming(&hook.handler), vec!["-".into(); answers.len()]].concat());
            row[3 + column] = cell;
        }
    }
    let mut notices =
        numbered.values().zip(1..).map(|(it, number)| Notice::of(it).marked(format!("[{number}] "))).collect_vec();
    let general =
        answers.iter().flat_map(|answer| answer.general(false).chain(answer.general(true)).map(move |it| (answer, it)));
    for alike in group_by(general.filter(|(_, it)| !numbered.contains_key(&key(it))), |(_, it)| key(it)).into_values() {
        let releases = alike.iter().map(|(answer, _)| &answer.release).join(", ");
        notices.push(Notice::of(alike[0].1).marked(if alike.len() < answers.len() {
            format!("on {releases}, ")
        } else {
            String::new()
        }));
    }

    let columns =
        answers.iter().map(|it| if answers.len() > 1 { format!("ON {}", it.release) } else { "WILL RUN".into() });
    let heading = ["HOOK", "EVENT", "DECLARED IN"].map(String::from).into_iter().chain(columns).collect();
    let mut parts = vec![
        Part::text(format!("Codex home {}, started in {}", from_user(&set_up.home), from_user(&set_up.cwd))),
        Part::Grid(Grid { heading, rows: rows.into_values().collect(), spare: None }),
        Part::Lines(notices.into_iter().map(|notice| Part::Notice(at_home(notice, &set_up.home))).collect()),
    ];
    parts.extend(answers.iter().find_map(|answer| answer.uncontained.clone()).map(Part::Text));
    let upgrades =
        answers.iter().tuple_windows().filter(|(from, _)| !from.hooks.is_empty()).map(|(from, to)| upgrade(from, to));
    let (ok, releases) = (answers.iter().all(Answer::is_well), answers.iter().map(Answer::json).collect_vec());
    Report {
        ending: Ending::of(ok, false),
        parts,
        verdict: answers.iter().map(summary).chain(upgrades).collect(),
        json: json!({ "ok": ok, "home": set_up.home, "cwd": set_up.cwd, "releases": releases }),
        ..Report::default()
    }
}

fn naming(hook: &Handler) -> Vec<String> {
    let is_in_the_project = !hook.origin.starts_with("$CODEX_HOME") && hook.file.ends_with(&hook.origin);
    let file = if is_in_the_project || !hook.file.is_file() { hook.origin.as_ref() } else { hook.file.as_path() };
    let place = match &hook.plugin {
        Some(plugin) => format!("plugin {plugin}"),
        None => [from_user(file)].into_iter().chain(hook.line.map(|line| line.to_string())).join(":"),
    };
    let event = if hook.event.is_empty() { "-" } else { &hook.event };
    vec![text::one_line(&hook.shown_name(), NAME_WIDTH), text::one_line(event, 24), text::one_line(&place, 200)]
}

/// `path` with `~` for the user's folder.
fn from_user(path: &Path) -> String {
    let inside = dirs::home_dir().and_then(|user| Some(Path::new("~").join(path.strip_prefix(user).ok()?)));
    inside.as_deref().unwrap_or(path).components().as_path().display().to_string()
}

/// With the home's own path in place of the variable, which most users have not set.
fn at_home(mut notice: Notice, home: &Path) -> Notice {
    let Notice { summary, place, details, .. } = &mut notice;
    let texts = details.iter_mut().map(|(_, text)| text).chain([summary]).chain(place.iter_mut().map(|(file, _)| file));
    texts.for_each(|text| *text = text.replace("$CODEX_HOME/", &format!("{}/", from_user(home))));
    notice
}

fn summary(answer: &Answer) -> String {
    let mut counts = vec![match answer.hooks.len() {
        0 => "no hook is declared in this home, its plugins or this project".into(),
        all => format!("{} of {} will run", answer.with(Outlook::Runs).count(), text::count(all, "hook")),
    }];
    for (outlook, words) in [(Outlook::Fails, "will start and fail"), (Outlook::Disabled, "switched off by you")] {
        if let count @ 1.. = answer.with(outlook).count() {
            counts.push(format!("{count} {words}"));
        }
    }
    if let faults @ 1.. = answer.general(false).count() {
        counts.push(text::count(faults, "fault"));
    }
    format!("Codex {}: {}", answer.release, counts.join(", "))
}

fn upgrade(from: &Answer, to: &Answer) -> String {
    let [before, after] =
        [from, to].map(|answer| answer.with(Outlook::Runs).map(|hook| hook.id()).collect::<HashSet<_>>());
    let lost = before.difference(&after).count();
    let effect = if lost == 0 { "no hook".into() } else { text::count(lost, "hook") };
    format!("Going from {} to {} stops {effect}", from.release, to.release)
}

//! Coverage for people, as JSON and as LCOV.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Coverage, hook::HookCoverage};
use crate::{
    domain::{lines::Lines, secrets::Secrets, text},
    inventory::NAME_WIDTH,
    report::{Part, Report},
};

/// How many places of one script the text shows.
const MAX_PLACES: usize = 15;

impl Coverage {
    /// What programs read. Each command puts the parts for people where they fit.
    pub fn add_to(&self, report: &mut Report) {
        report.json["coverage"] = self.json();
        report.lcov = self.scripts.iter().filter(|(file, _)| file.is_absolute()).map(record).collect();
    }

    /// Each script or hook of which no line is counted, with the reason.
    fn unmeasured(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for ((owner, _), hook) in &self.hooks {
            for file in hook.scripts.union(&hook.declared_scripts).filter(|file| !self.scripts.contains_key(*file)) {
                let why = match self.unmeasured.get(file) {
                    Some(why) => why,
                    None if !self.hooks.values().any(|it| it.scripts.contains(file)) => "no scenario ran it",
                    None if self.uncounted.is_empty() => {
                        "it took no instruments, as `#!/bin/sh` and `python -I` do not"
                    }
                    None => "it took no instruments, or ran only in a scenario that is not counted",
                };
                all.push((shown(file), why.to_owned()));
            }
            let title = format!("{} hook `{}`", hook.handler.event, name(owner, hook));
            if !hook.inline.is_empty() {
                all.push((
                    title,
                    format!("it runs {} code that is in no file of its own", hook.inline.iter().join(" and ")),
                ));
            } else if hook.runs > 0 && hook.handler.is_a_command() && hook.scripts.is_empty() {
                all.push((title, "its code is a program, or stands in its command".into()));
            }
        }
        all.extend(self.uncounted.iter().map(|(scenario, why)| (format!("the scenario {scenario}"), why.clone())));
        all.into_iter().unique_by(|(what, _)| what.clone()).collect()
    }

    pub fn parts(&self) -> Vec<Part> {
        let list = |items: Vec<String>| if items.is_empty() { "-".into() } else { items.join(", ") };
        let row = |((owner, _), hook): (&(_, _), &HookCoverage)| {
            vec![
                text::one_line(&name(owner, hook), NAME_WIDTH),
                hook.handler.event.clone(),
                hook.runs.to_string(),
                list(hook.seen.iter().map(ToString::to_string).collect()),
                list(hook.never_seen().iter().map(ToString::to_string).collect()),
                list(hook.never_matched().into_iter().cloned().collect()),
            ]
        };
        let heading = ["HOOK", "EVENT", "RUNS", "OUTCOMES", "NEVER SEEN", "NEVER MATCHED"];
        let unmeasured = self.unmeasured().into_iter().map(|(what, why)| format!("{what}: {why}"));
        vec![
            Part::section("Coverage:", [Part::grid(&heading, self.hooks.iter().map(row))]),
            Part::section(
                "Lines that no scenario reached:",
                [Part::grid(&[], self.scripts.iter().flat_map(|it| places(it, &self.secrets)))],
            ),
            Part::list("Not measured:", unmeasured),
        ]
    }

    pub fn summary(&self) -> String {
        let sum = |count: fn(&Lines) -> usize| self.scripts.values().map(count).sum::<usize>();
        let fired = self.hooks.values().filter(|hook| hook.runs > 0).count();
        let mut summary = format!("Coverage: {fired} of {} ran", text::count(self.hooks.len(), "hook"));
        if !self.scripts.is_empty() {
            let (all, scripts) = (text::count(sum(|it| it.0.len()), "line"), text::count(self.scripts.len(), "script"));
            summary += &format!("; {} of {all} in {scripts}", sum(Lines::reached));
        }
        match (sum(|lines| lines.reached_in_part().len()), self.unmeasured().len()) {
            (0, 0) => summary,
            (in_part, 0) => format!("{summary}, {in_part} of them in part"),
            (0, unmeasured) => format!("{summary}; {unmeasured} not measured"),
            (in_part, unmeasured) => format!("{summary}, {in_part} of them in part; {unmeasured} not measured"),
        }
    }

    fn json(&self) -> Value {
        let hook = |((owner, _), hook): (&(_, _), &HookCoverage)| {
            json!({
                "hook": name(owner, hook), "event": hook.handler.event, "runs": hook.runs, "outcomes": hook.seen,
                "never_seen": hook.never_seen(), "never_matched": hook.never_matched(),
            })
        };
        let script = |(file, lines): (&PathBuf, &Lines)| {
            let unreached = lines.0.iter().filter(|(_, line)| line.hits == 0).map(|(number, _)| number).collect_vec();
            json!({ "file": shown(file), "lines": lines.0.len(), "unreached": unreached, "in_part": lines.reached_in_part() })
        };
        json!({
            "hooks": self.hooks.iter().map(hook).collect_vec(),
            "scripts": self.scripts.iter().map(script).collect_vec(),
            "unmeasured": self.unmeasured().iter().map(|(what, why)| json!({ "what": what, "reason": why })).collect_vec(),
        })
    }
}

fn name(owner: &Option<String>, hook: &HookCoverage) -> String {
    owner.iter().chain([&hook.handler.shown_name()]).join(": ")
}

/// From the current folder, if it lies there.
fn shown(file: &Path) -> String {
    let here = env::current_dir().unwrap_or_default();
    file.strip_prefix(here).unwrap_or(file).display().to_string()
}

/// A row for each stretch that was not reached, or only in part, with the code that tells what it is.
fn places((file, lines): (&PathBuf, &Lines), secrets: &[Secrets]) -> Vec<Vec<String>> {
    let source = Some(file).filter(|it| it.is_absolute()).and_then(|it| fs::read(it).ok()).unwrap_or_default();
    let source = String::from_utf8_lossy(&source);
    let source = source.lines().map(str::trim).collect_vec();
    let code = |number: usize| {
        let line = number.checked_sub(1).and_then(|index| source.get(index)).copied().unwrap_or_default();
        text::one_line(&secrets.iter().fold(Secrets::in_texts([line]).hide(line), |line, it| it.hide(&line)), 70)
    };
    let opens_a_block = |line: &str| {
        [":", "{", "then", "else", "do"].iter().any(|end| line.ends_with(end))
            || (line.ends_with(')') && !line.contains('('))
    };
    let unreached = lines.unreached().into_iter().map(|(first, last)| {
        let range = if first == last { first.to_string() } else { format!("{first}-{last}") };
        match first.checked_sub(2).and_then(|index| source.get(index)) {
            Some(above) if opens_a_block(above) => (first, range, format!("under {}: {}", first - 1, code(first - 1))),
            _ => (first, range, code(first)),
        }
    });
    let in_part = lines.reached_in_part().into_iter().map(|it| (it, it.to_string(), format!("in part: {}", code(it))));
    let all = unreached.chain(in_part).sorted().collect_vec();
    let mut rows = all
        .iter()
        .take(MAX_PLACES)
        .map(|(_, range, code)| vec![format!("{}:{range}", shown(file)), code.clone()])
        .collect_vec();
    if all.len() > MAX_PLACES {
        rows.push(vec![
            shown(file),
            format!("and {} more, which `run --lcov` and `--json` list", all.len() - MAX_PLACES),
        ]);
    }
    rows
}

fn record((file, lines): (&PathBuf, &Lines)) -> String {
    let counts = lines.0.iter().map(|(number, line)| format!("DA:{number},{}\n", line.hits)).join("");
    let file = shown(file).replace(['\n', '\r'], " ");
    format!("TN:hooktrace\nSF:{file}\n{counts}LF:{}\nLH:{}\nend_of_record\n", lines.0.len(), lines.reached())
}

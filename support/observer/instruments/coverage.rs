//! From what the instruments noted to the lines of each script that ran.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    path::Path,
};

use itertools::Itertools;

use super::shell_commands::{self, ShellCommand};
use crate::{
    domain::{
        group_by,
        lines::{Line, Lines},
    },
    observer::places::Places,
};

pub(super) fn read(findings: &str, places: &Places) -> BTreeMap<String, Lines> {
    let (mut scripts, mut in_shells) = (HashMap::<_, Lines>::new(), HashMap::<_, HashSet<_>>::new());
    let numbers = |words: &[&str]| words.iter().filter_map(|word| word.parse::<usize>().ok()).collect_vec();
    for finding in findings.lines() {
        match finding.split('\t').collect_vec()[..] {
            ["code", file, ref lines @ ..] => {
                let script = scripts.entry(file).or_default();
                numbers(lines).into_iter().for_each(|number| script.add(number, Line::default()));
            }
            ["ran", file, ref place @ ..] => {
                // Without its lines of code, all of a script would seem to have run.
                if let (Some(script), [number, skipped @ ..]) = (scripts.get_mut(file), &numbers(place)[..]) {
                    script.add(*number, Line { hits: 1, skipped: skipped.iter().copied().collect() });
                }
            }
            ["shell", file, line, name] => {
                in_shells.entry(file).or_default().extend(line.parse().ok().map(|it| (it, name)))
            }
            _ => {}
        }
    }
    scripts.extend(in_shells.iter().map(|(file, ran)| (*file, of_a_shell(file, ran))));
    let mut named = BTreeMap::<_, Lines>::new();
    for (file, lines) in scripts {
        let real = Path::new(file).canonicalize().ok().filter(|_| places.is_own(file.as_ref()));
        if let Some(real) = real.filter(|it| it.is_file() && !it.starts_with(places.sandbox.join("observed"))) {
            named.entry(places.name(&real)).or_default().merge(&lines);
        }
    }
    named
}

/// `ran` holds the line and the name of each command that bash ran.
fn of_a_shell(file: &str, ran: &HashSet<(usize, &str)>) -> Lines {
    // It may be a pipe, as in `source <(...)`.
    let source = Some(file).filter(|it| Path::new(it).is_file()).and_then(|it| fs::read(it).ok()).unwrap_or_default();
    let has_run = |command: &ShellCommand| command.span.clone().any(|line| ran.contains(&(line, &*command.name)));
    let line = |commands: Vec<ShellCommand>| Line {
        hits: commands.iter().any(has_run).into(),
        skipped: commands.iter().filter(|command| !has_run(command)).map(|command| command.position).collect(),
    };
    let by_line = group_by(shell_commands::all_in(&String::from_utf8_lossy(&source)), |command| command.line);
    Lines(by_line.into_iter().map(|(number, commands)| (number, line(commands))).collect())
}

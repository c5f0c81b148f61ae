//! From what the instruments noted to the lines of each script that ran.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs,
    path::Path,
};

use itertools::Itertools;

use super::shell_commands;
use crate::{
    domain::{
        activity::Script,
        group_by,
        lines::{Line, Lines},
        text,
    },
    observer::places::Places,
};

/// The line and the start of each command that bash ran.
type Commands = HashSet<(usize, String)>;

pub(super) fn read(findings: &str, places: &Places) -> BTreeMap<String, Script> {
    let (mut measured, mut unmeasured) = (HashMap::<_, Lines>::new(), HashMap::new());
    let mut in_shells = HashMap::<_, Commands>::new();
    let numbers = |words: &[&str]| words.iter().filter_map(|word| word.parse::<usize>().ok()).collect_vec();
    for finding in findings.lines() {
        match finding.split('\t').collect_vec()[..] {
            ["code", file, ref lines @ ..] => {
                let script = measured.entry(file).or_default();
                numbers(lines).into_iter().for_each(|number| script.add(number, Line::default()));
            }
            ["ran", file, ref place @ ..] => {
                // Without its lines of code, all of a script would seem to have run.
                if let (Some(script), [number, skipped @ ..]) = (measured.get_mut(file), &numbers(place)[..]) {
                    script.add(*number, Line { hits: 1, skipped: skipped.iter().copied().collect() });
                }
            }
            ["unmeasured", file, why] => _ = unmeasured.insert(file, why),
            ["shell", file, line, _, start] => {
                in_shells.entry(file).or_default().extend(line.parse().ok().map(|line| (line, start.replace(' ', ""))));
            }
            _ => {}
        }
    }
    let mut scripts = BTreeMap::<_, Script>::new();
    for &file in measured.keys().chain(in_shells.keys()).chain(unmeasured.keys()).unique() {
        // It may be a pipe, as in `source <(...)`.
        let real = Path::new(file).canonicalize().ok().filter(|it| it.is_file() && places.is_own(file.as_ref()));
        let Some(real) = real.filter(|it| !it.starts_with(places.sandbox.join("observed"))) else { continue };
        let source = fs::read(&real).unwrap_or_default();
        let lines = match (unmeasured.get(file), in_shells.get(file)) {
            (Some(&why), _) => Err(why.into()),
            (_, Some(ran)) => Ok(of_a_shell(&String::from_utf8_lossy(&source), ran)),
            _ => Ok(measured[file].clone()),
        };
        // One file can go by two paths.
        match (scripts.get_mut(&places.name(&real)), &lines) {
            (Some(Script { lines: Ok(known), .. }), Ok(lines)) => known.merge(lines),
            _ => _ = scripts.insert(places.name(&real), Script { digest: text::digest(&source), lines }),
        }
    }
    scripts
}

fn of_a_shell(source: &str, ran: &Commands) -> Lines {
    let (ran, mut namesakes) = (group_by(ran, |(line, _)| *line), HashMap::<_, usize>::new());
    let mut lines = BTreeMap::<_, Line>::new();
    for command in shell_commands::all_in(source) {
        let nearby = command.span.clone().filter_map(|line| ran.get(&line)).flatten();
        let fitting = nearby.filter(|(_, text)| text.starts_with(&command.start)).count();
        // Of commands that start alike, no more have run than bash told of.
        let earlier = namesakes.entry((command.span, command.start)).or_default();
        let line = lines.entry(command.line).or_default();
        if fitting > *earlier {
            line.hits = 1;
        } else {
            line.skipped.insert(command.position);
        }
        *earlier += 1;
    }
    Lines(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_that_share_a_line_are_told_apart() {
        let source = "test -e a \\\n && echo fine >&2 \\\n || echo never\nfalse && exit 2 || exit 0\n";
        let ran = [(3, "test-ea"), (3, "echofine1>&2"), (4, "false"), (4, "exit0")].map(|(line, it)| (line, it.into()));
        let lines = of_a_shell(source, &ran.into());
        assert_eq!((lines.unreached(), lines.reached_in_part()), (vec![(3, 3)], vec![4]));
    }
}

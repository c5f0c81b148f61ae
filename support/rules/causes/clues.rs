//! Why a hook did nothing, or failed, by what the witness and the second look saw.

use itertools::Itertools;

use super::{Cause, fields};
use crate::{
    domain::{
        activity::{Activity, Inspection},
        event::Event,
        observation::Observation,
        text,
    },
    spec::{Block, Occasion},
};

const MAX_CLUES: usize = 3;
/// Such a variable only makes a hook say more.
const SWITCHES: [&str; 4] = ["DEBUG", "VERBOSE", "DISABLE", "COLOR"];

/// The most telling first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Input,
    Output,
    Program,
    Tool,
    Folder,
    Variable,
    Subject,
    Field,
    File,
    EarlierVariable,
    Line,
    Weak,
}

/// What `runs` of one hook show of why it did nothing.
pub(crate) fn of_idleness(runs: &[&Observation]) -> Vec<Cause> {
    let all = runs.iter().flat_map(|seen| clues(seen)).sorted_by_key(|(rank, _)| *rank);
    all.unique_by(|(rank, _)| *rank as u8).take(MAX_CLUES).map(|(_, cause)| cause).collect()
}

/// Only what the failure itself points to.
pub(super) fn of_failure(seen: &Observation) -> Option<Cause> {
    let (activity, inspection) =
        (seen.activity.clone().unwrap_or_default(), seen.inspection.clone().unwrap_or_default());
    let is_named = |name: &&String| text::has_file_name(&seen.stderr, name);
    let programs = activity.missing_programs.iter().filter(|name| is_named(name) || seen.exit_code() == Some(127));
    (activity.overfed.as_deref().map(overfed))
        .or_else(|| unknown_node_option(seen))
        .or_else(|| fields::mismatches(seen).into_iter().next())
        .or_else(|| missing_programs(programs))
        .or_else(|| variables(unset_on_its_last_line(&inspection)))
        .or_else(|| folders(&activity).filter(|_| activity.without_a_folder.iter().any(|name| is_named(&name))))
        .or_else(|| files(activity.missing_files.iter().filter(is_named)))
        .or_else(|| fields::last_is_empty(seen).filter(|_| has_ended_on_its_last_field(seen)))
}

fn unknown_node_option(seen: &Observation) -> Option<Cause> {
    const BAD_ARGUMENT: i32 = 9;
    let option = seen.stderr.lines().find_map(|line| line.split_once("node: bad option: "))?.1;
    (seen.exit_code() == Some(BAD_ARGUMENT)).then(|| {
        Cause::with(
            format!("this machine's Node does not know the option `{}`", text::one_line(option, 80)),
            "if it needs a newer Node, pass `--path DIR`, and tell your users which they need",
        )
    })
}

fn has_ended_on_its_last_field(seen: &Observation) -> bool {
    let key = seen.inspection.as_ref().and_then(|inspection| inspection.fields.last()?.last());
    let line = seen.inspection.iter().flat_map(|inspection| &inspection.left_at).map(|line| &line.text);
    line.chain([&seen.stderr]).any(|text| key.is_some_and(|key| text.contains(key)))
}

pub(crate) fn overfed(program: &str) -> Cause {
    Cause::with(
        format!("`{program}` could not start, for Linux lets no argument or variable hold over 128 KiB"),
        "pass the input on by a pipe or a file",
    )
}

fn clues(seen: &Observation) -> Vec<(Rank, Cause)> {
    let (activity, inspection) =
        (seen.activity.clone().unwrap_or_default(), seen.inspection.clone().unwrap_or_default());
    // A hook that has weighed its command or prompt has all that it needs, and what else it missed was optional.
    let has_judged = fields::has_read_its_subject(seen) && !has_left_over_a_file(&inspection);
    let has_not_begun = fields::has_read_no_content(seen);
    let earlier = inspection.unset.iter().filter(|name| has_not_begun && !is_a_switch(name)).take(3);
    let line = inspection
        .left_at
        .as_ref()
        .map(|it| format!("it left at {}:{}: {}", it.file, it.line, text::one_line(&it.text, 70)));
    // A guard may look up each word of a command.
    let command = seen.payload()["tool_input"]["command"].as_str().unwrap_or_default().to_owned();
    let sought = activity.missing_files.difference(&activity.tried_to_change);
    let sought = sought.filter(|file| command.split_whitespace().all(|word| word != *file));
    let mismatch = fields::mismatches(seen).into_iter().next();
    let clues = [
        (Rank::Input, mismatch.clone()),
        (Rank::Field, fields::last_is_empty(seen).filter(|_| mismatch.is_none() && has_ended_on_its_last_field(seen))),
        (Rank::Input, fields::unknown_patch(seen)),
        (Rank::Output, ignored_output(seen)),
        (Rank::Program, missing_programs(&activity.missing_programs).or_else(|| packages(&activity, &inspection))),
        (
            Rank::Tool,
            last(&activity.failed_tools, "`").map(|names| Cause::new(format!("it started {names}, which failed"))),
        ),
        (Rank::Folder, folders(&activity)),
        (Rank::Variable, variables(unset_on_its_last_line(&inspection))),
        (Rank::Subject, subject(seen).filter(|_| has_judged)),
        (Rank::File, files(sought).filter(|_| !has_judged)),
        (Rank::EarlierVariable, variables(earlier).filter(|_| unset_on_its_last_line(&inspection).next().is_none())),
        (Rank::Line, line.map(Cause::new)),
        (Rank::Weak, seen.stdin_unread.then(|| Cause::new("it did not read its input"))),
    ];
    clues.into_iter().filter_map(|(rank, cause)| Some((rank, cause?))).collect()
}

fn has_left_over_a_file(inspection: &Inspection) -> bool {
    let tests = [" -f ", " -e ", " -d ", " -r ", " -s ", "exists", "is_file", "isfile", "is_dir", "isdir"];
    inspection.left_at.iter().any(|line| tests.iter().any(|test| line.text.contains(test)))
}

fn is_a_switch(name: &str) -> bool {
    SWITCHES.iter().any(|part| name.contains(part))
}

fn unset_on_its_last_line(inspection: &Inspection) -> impl Iterator<Item = &String> {
    let is_on_it = |name: &&String| inspection.left_at.as_ref().is_some_and(|line| line.text.contains(*name));
    inspection.unset.iter().filter(move |name| is_on_it(name) && !is_a_switch(name))
}

/// The last three, each between `marks`.
fn last<'a>(names: impl IntoIterator<Item = &'a String>, marks: &str) -> Option<String> {
    let names = names.into_iter().tail(3).map(|name| format!("{marks}{}{marks}", text::one_line(name, 80))).join(", ");
    Some(names).filter(|names| !names.is_empty())
}

pub(crate) fn missing_programs<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<Cause> {
    Some(Cause::with(format!("it did not find {} on PATH", last(names, "`")?), "install that, or pass `--path DIR`"))
}

fn packages(activity: &Activity, inspection: &Inspection) -> Option<Cause> {
    let names = last(activity.missing_packages.union(&inspection.missing_modules), "`")?;
    Some(Cause::with(format!("it could not import {names}"), "install that, or ship it"))
}

fn variables<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<Cause> {
    let names = names.into_iter().collect_vec();
    let help = format!("pass `--env {}=VALUE`", names.first()?);
    Some(Cause::with(format!("it read what is not set: {}", last(names, "")?), help))
}

fn files<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<Cause> {
    Some(Cause::with(
        format!("it looked for what is not there: {}", last(names, "")?),
        "make that in `--setup COMMAND`",
    ))
}

fn folders(activity: &Activity) -> Option<Cause> {
    let names = last(activity.missing_files.intersection(&activity.without_a_folder), "")?;
    Some(Cause::with(
        format!("it tried to write in a folder that is not there: {names}"),
        "let it make the folder first",
    ))
}

fn ignored_output(seen: &Observation) -> Option<Cause> {
    let (event, stdout) = (Event::named(&seen.event)?, seen.stdout.trim());
    if !stdout.is_empty() && !event.spec().reads_output() {
        return Some(Cause::new(format!("it printed something, and Codex reads no output after {event}")));
    }
    let is_plain = !stdout.is_empty() && !stdout.starts_with('{');
    is_plain.then(|| Cause::with(format!("it printed text, which Codex ignores after {event}"), "answer in JSON"))
}

fn subject(seen: &Observation) -> Option<Cause> {
    let what = if seen.payload()["prompt"].is_string() { "prompt" } else { "call" };
    Some(Cause::with(
        format!("it read the {what}, and had nothing to say of it"),
        way_to_give_work(Event::named(&seen.event)?),
    ))
}

pub(crate) fn way_to_give_work(event: Event) -> &'static str {
    match (event.spec().occasion, event.spec().block) {
        (_, Some(Block::RefusesCall)) => "give it a call to act on, with `--must-refuse CALL` or `--shell COMMAND`",
        (Occasion::Call | Occasion::Approval, _) => "give it a call to act on, with `--shell COMMAND`",
        (Occasion::Prompt, _) => "give it a prompt to act on, with `--prompt TEXT`",
        _ => "give it work with `--setup COMMAND` or `--env NAME=VALUE`, or in a scenario",
    }
}

//! The report of `replay`: each hook and its cost, what they would have changed, the faults, and last the verdict.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    Replay,
    save::Saved,
    sessions::shown,
    tally::{Change, Example, Tally},
};
use crate::{
    domain::{handler::State, text},
    report::{Ending, Part, Report, Test, TestStatus},
    rules::{
        Severity,
        running::idle,
        testing::{refused_real_work, strict},
    },
    spec::Occasion,
    trace::{HookEffect, Times},
    workflows::{
        check::{Comparison, Row},
        rerun,
    },
};

/// How many changes a screen has room for, and how many examples of each where there are few.
const SHOWN: usize = 6;
const EXAMPLES: usize = 3;
const NAMED_SESSIONS: usize = 10;

pub(super) fn of(replay: &Replay, mut tallies: Vec<Tally>, saved: Option<Saved>) -> Report {
    tallies.iter_mut().for_each(|tally| conclude(replay, tally));
    let mut parts = preface(replay);
    for tally in &tallies {
        let own = findings(tally, replay.shows_io);
        parts.extend(if tallies.len() > 1 {
            vec![Part::section(format!("On Codex {}:", tally.survey.release), own)]
        } else {
            own
        });
    }
    let (verdict, fields) = tallies.iter().map(|tally| (verdict(tally), fields(tally))).collect::<(_, Vec<_>)>();
    let errors = tallies.iter().flat_map(|tally| &tally.errors).map(|(session, error)| Test {
        name: shown(&replay.sessions.files[*session]),
        status: TestStatus::Error(error.clone()),
        ..Test::default()
    });
    let errors = errors.collect_vec();
    let timelines = tallies.iter_mut().flat_map(|tally| tally.timelines.drain(..)).map(|(_, part)| part).collect();
    let surveys = tallies.into_iter().map(|tally| tally.survey).collect_vec();

    let mut report = Report { verdict, timelines, ..Comparison::of(&surveys).results(replay.subject.root.as_ref()) };
    for (release, fields) in fields.into_iter().enumerate() {
        fields
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(name, field)| report.json["releases"][release][name] = field.clone());
    }
    (report.json["notes"], report.json["sessions"]) =
        (json!(replay.subject.notes), json!(replay.sessions.files.iter().map(|it| it.to_string_lossy()).collect_vec()));
    if report.ending != Ending::Held {
        parts.push(Part::Command("rerun", rerun::this_command(&replay.subject.plan.secrets())));
    }
    if let Some(saved) = saved {
        report.ending = report.ending.max(Ending::of(saved.passes, false));
        report.json["saved"] = json!(saved.file);
        parts.push(saved.part);
    }
    report.ending = report.ending.max(Ending::of(true, !errors.is_empty()));
    report.json["ok"] = (report.ending == Ending::Held).into();
    report.tests.extend(errors);
    Report { parts, subject: format!("replay of {}", replay.path.display()), ..report }
}

fn conclude(replay: &Replay, tally: &mut Tally) {
    tally.errors.sort();
    tally.timelines.sort_by_key(|(session, _)| *session);
    tally.changes.values_mut().for_each(|change| change.examples.sort());
    tally.changes.sort_by_cached_key(|_, change| {
        (Reverse(change.count), change.examples.first().cloned(), change.handler.order)
    });
    if tally.sessions > 0 {
        tally.survey.conclude(&replay.policy);
    }
    for note in tally.survey.diagnostics.iter_mut().filter(|it| it.is_of(&idle::RULE)) {
        note.help = Some("if it should have acted, `hooktrace check` takes a second look".into());
    }
    let needs_a_subagent = |row: &&mut Row| {
        row.handler.state == State::Active
            && row.handler.known_event().is_some_and(|it| it.spec().occasion == Occasion::Subagent)
    };
    for row in tally.survey.hooks.iter_mut().filter(needs_a_subagent) {
        row.reason = Some("a replay starts no subagent; `hooktrace check` does".into());
    }
    let refusals = tally.changes.values().filter(|change| replay.is_strict && change.effect.is_a_refusal());
    let refusals =
        refusals.into_group_map_by(|change| change.handler.id()).into_iter().sorted_by_key(|(id, _)| id.clone());
    let fault = |(_, changes): (_, Vec<&Change>)| {
        let Example { file, line, input, .. } = &changes[0].examples[0];
        let count = changes.iter().map(|change| change.count).sum();
        replay.policy.weigh(refused_real_work::of(&changes[0].handler, count, input, &format!("{file}:{line}")))
    };
    // A hook that was not tested might have refused.
    let untested = tally.survey.those(Severity::NotTested).filter(|_| replay.is_strict).map(|it| it.in_one_line());
    let untested = strict::of(&untested.collect_vec());
    tally.survey.add(refusals.filter_map(fault).chain(untested).collect_vec());
}

fn preface(replay: &Replay) -> Vec<Part> {
    let (files, mut lines) = (&replay.sessions.files, Vec::new());
    lines.extend(replay.subject.notes.iter().map(|note| Part::text(format!("note: {note}"))));
    if let Some(choice) = &replay.sessions.choice {
        let names = files
            .iter()
            .rev()
            .take(NAMED_SESSIONS)
            .map(|file| file.file_name().unwrap_or_default().display().to_string());
        let more = (files.len() > NAMED_SESSIONS)
            .then(|| format!("and {} more, which `--json` lists", files.len() - NAMED_SESSIONS));
        lines.push(Part::list(choice, names.chain(more)));
    }
    lines.push(Part::text(
        "Nothing was carried out, so the files that the sessions read and wrote were not there for the hooks.",
    ));
    vec![Part::Lines(lines)]
}

fn findings(tally: &Tally, shows_io: bool) -> Vec<Part> {
    let (survey, changes) = (&tally.survey, &tally.changes);
    let examples = if changes.len() > 2 { 1 } else { EXAMPLES };
    let mut changed = changes.values().take(SHOWN).map(|change| told(change, examples)).collect_vec();
    if changes.len() > SHOWN {
        changed.push(Part::text(format!(
            "and {}, which `--json` lists",
            text::count(changes.len() - SHOWN, "more reason")
        )));
    }
    let left_out = tally.left_out.iter().map(|(what, count)| vec![count.to_string(), what.clone()]);
    let mut parts = vec![Part::Lines(vec![grid(tally), delay(tally)]), Part::Lines(changed)];
    parts.push(Part::section("Not replayed:", [Part::grid(&[], left_out)]));
    parts.extend(survey.samples().filter(|_| shows_io));
    parts.extend(survey.remarks());
    parts.push(Part::Lines(survey.faults().map(Part::notice).collect()));
    parts.push(Part::list("Could not be replayed:", tally.errors.iter().map(|(_, error)| error.clone()).unique()));
    parts.extend(
        survey
            .uncontained
            .clone()
            .into_iter()
            .chain(survey.sandboxes.iter().map(|it| format!("sandbox: {it}")))
            .map(Part::Text),
    );
    parts
}

fn duration(millis: u64) -> String {
    if millis < 10_000 { format!("{millis} ms") } else { format!("{:.1} s", millis as f64 / 1e3) }
}

fn grid(tally: &Tally) -> Part {
    let cells = |row: &Row| {
        let (id, mut cells) =
            (row.handler.id(), vec![text::one_line(&row.hook, 30), row.event.clone(), row.ran.to_string()]);
        cells.push(match row.failed {
            0 => text::one_line(&row.conclusion(), 28),
            failed => format!("{}; {failed} failed", row.result),
        });
        match tally.survey.cost.hooks.get(&id) {
            Some(cost) => cells.extend(cost.times.spread().map(duration).into_iter().chain([cost.tokens.to_string()])),
            None => cells.extend(["-"; 4].map(String::from)),
        }
        cells
    };
    Part::grid(
        &["HOOK", "EVENT", "RUNS", "RESULT", "MEDIAN", "95%", "SLOWEST", "TOKENS"],
        tally.survey.hooks.iter().map(cells),
    )
}

fn delay(tally: &Tally) -> Part {
    let cost = &tally.survey.cost;
    let each = |times: &Times, what: &str| {
        let [median, high, _] = times.spread().map(duration);
        (times.count() > 0).then(|| format!("{median} a {what} (95%: {high})"))
    };
    let waits = each(&cost.calls, "call").into_iter().chain(each(&cost.turns, "turn")).join(" and ");
    Part::text(format!("At the median you would wait {waits}; {} in all.", duration(cost.waited)))
}

fn told(change: &Change, examples: usize) -> Part {
    let [calls, prompts, turns] = ["call", "prompt", "turn"].map(|noun| text::count(change.count, noun));
    let what = match change.effect {
        HookEffect::RefusedTheCall => format!("refused {calls}"),
        HookEffect::RewroteTheCall => format!("rewritten {calls}"),
        HookEffect::ReplacedTheOutput => format!("replaced the output of {calls}"),
        HookEffect::RefusedThePrompt => format!("refused {prompts}"),
        HookEffect::KeptTheTurnGoing => format!("sent the model back to work {}", text::count(change.count, "time")),
        _ => format!("stopped {turns}"),
    };
    let reason =
        if change.reason.is_empty() { String::new() } else { format!(": {}", text::one_line(&change.reason, 160)) };
    let example = |example: &Example| {
        let ran_as = example.ran_as.iter().map(|input| format!("\nas: {}", text::one_line(input, 100))).join("");
        format!("{}{ran_as}\n  {}:{}", text::one_line(&example.input, 110), example.file, example.line)
    };
    let shown = change.examples.iter().unique_by(|example| &example.input).take(examples);
    Part::section(
        format!("{} would have {what}{reason}", change.handler.title()),
        [Part::quote(shown.map(example).join("\n"))],
    )
}

fn count_of(tally: &Tally, is_it: fn(HookEffect) -> bool) -> usize {
    tally.changes.values().filter(|change| is_it(change.effect)).map(|change| change.count).sum()
}

fn verdict(tally: &Tally) -> String {
    let [calls, turns, sessions] = [(tally.calls, "call"), (tally.turns, "turn"), (tally.sessions, "session")]
        .map(|(count, noun)| text::count(count, noun));
    let refusals = text::count(count_of(tally, HookEffect::is_a_refusal), "refusal");
    let rewrites = text::count(count_of(tally, |effect| effect == HookEffect::RewroteTheCall), "rewrite");
    format!(
        "Codex {}: {calls} in {turns} of {sessions}: {refusals}, {rewrites}; {}",
        tally.survey.release,
        tally.survey.counts()
    )
}

/// Beside those that `check` has for a release.
fn fields(tally: &Tally) -> Value {
    let change = |change: &Change| {
        let Change { handler, effect, reason, count, examples } = change;
        json!({ "hook": handler.shown_name(), "event": handler.event, "effect": effect, "reason": reason, "count": count, "examples": examples })
    };
    json!({
        "replayed": { "sessions": tally.sessions, "turns": tally.turns, "calls": tally.calls },
        "changes": tally.changes.values().map(change).collect_vec(),
        "not_replayed": tally.left_out,
        "errors": tally.errors.iter().map(|(_, error)| error).collect_vec(),
    })
}

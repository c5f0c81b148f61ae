//! Why a run failed or was not understood, and how a diagnostic shows it.

use std::sync::Arc;

use itertools::Itertools;

use super::{Cause, clues, of_need, of_withheld};
use crate::{
    domain::{
        event::Event,
        lack::Need,
        observation::{Collected, GAP, Observation},
        status::{CallEffect, EntryKind, Status},
        text,
    },
    rules::{Diagnostic, Evidence, declaration::odd_timeout},
    spec::{PARTING_SECONDS, output::Flaw, tool_output::ToolOutput, wording},
    trace::{CallTrace, Gap, HookRun, Masks, RunOnCall, Stopper, Witness},
};

/// How much a diagnostic shows of each end of a hook's output. `--show-io` has the rest.
const SHOWN_LINES: usize = 5;
const SHOWN_CHARACTERS: usize = 300;
/// The label of the evidence that only a second look has.
pub(crate) const LEFT_AT: &str = "left at";
const LEFT_OUT: &str = "[… the middle is left out]";

pub(crate) fn of_run(evidence: &Evidence, run: &HookRun) -> Option<Cause> {
    let was_heard =
        run.status == Status::Stopped || run.entry(EntryKind::Feedback).or(run.entry(EntryKind::Stop)).is_some();
    if !run.has_failed() {
        return of_process(run, run.seen.as_ref().filter(|_| run.means_to_refuse() && !was_heard)?);
    }
    let lost_folder = evidence.journal.turns.iter().find_map(|turn| turn.lost_folder.clone());
    if let Some(folder) = lost_folder.filter(|_| run.seen.is_none()) {
        return Some(of_need(&Need::SessionFolder(folder), &run.handler));
    }
    if let Some(withheld) = run.withheld() {
        return Some(of_withheld(withheld));
    }
    let lacks = run.lacks().iter().map(|lack| of_need(&lack.need, &run.handler));
    let timed_out = run.codex_errors().any(wording::is_a_timeout);
    lacks
        .reduce(|first, next| Cause { text: format!("{}\n{}", first.text, next.text), ..first })
        .or_else(|| odd_timeout::of(&run.handler).filter(|_| timed_out))
        .or_else(|| of_process(run, run.seen.as_ref()?))
        .or_else(|| clues::of_failure(run.seen.as_ref().filter(|seen| seen.exit_code() != Some(0))?))
}

fn of_process(run: &HookRun, seen: &Observation) -> Option<Cause> {
    let flaw = || of_flaw(run.known_event()?, run.interpretation.as_ref()?.flaw.as_ref()?, seen);
    Some(match seen.exit_code() {
        _ if run.codex_errors().any(wording::is_a_broken_pipe) => Cause::with(
            "it exited before it had read stdin; on this release that voids its answer",
            "read stdin to its end first",
        ),
        _ if run.handler.is_async && run.means_to_refuse() => {
            Cause::with("an async hook can refuse nothing", "remove `async`")
        }
        None if seen.exit.is_none() && run.witness == Witness::Inferred(Gap::Unreported) => {
            return time_limit(run, seen);
        }
        Some(_) if !seen.output_closed => {
            Cause::with("a background process kept its output open", "redirect that process's output")
        }
        Some(2) if !run.means_to_refuse() => return None,
        _ => return flaw(),
    })
}

/// Why Codex killed a hook of which it reports nothing.
fn time_limit(run: &HookRun, seen: &Observation) -> Option<Cause> {
    let seconds = run.handler.timeout.filter(|_| seen.collected != Collected::AfterSweep)?;
    let outlasted = format!("it outlasted its timeout of {seconds}s");
    Some(if run.handler.is_async {
        Cause::new(format!("Codex ends an async hook when its timeout of {seconds}s passes, or when its session does"))
    } else if run.is(Event::SessionEnd) {
        Cause::with(
            outlasted,
            format!("SessionEnd gets 1s unless `timeout` says more, and never over {PARTING_SECONDS}s"),
        )
    } else {
        Cause::new(outlasted)
    })
}

/// Codex itself only says "invalid".
fn of_flaw(event: Event, flaw: &Flaw, seen: &Observation) -> Option<Cause> {
    let refused_field = |path: &str| format!("Codex refuses the field `{path}`");
    let refused_value = |name: &str| format!("Codex refuses the value of `{name}`");
    Some(match flaw {
        Flaw::InvalidJson(_) if seen.stdout.contains(GAP) => return None,
        Flaw::Unsupported => return None,
        Flaw::AnswerOnStderr => {
            Cause::with("its answer went to stderr, and Codex reads JSON on stdout only", "print it to stdout")
        }
        Flaw::AnswerAfterExit(code) => Cause::with(
            format!("Codex reads stdout only after exit 0, and this was exit {code}"),
            "exit 0 after the JSON, or exit 2 with the reason on stderr",
        ),
        Flaw::Exit2WithoutReason => Cause::with("exit 2 blocks only with a reason on stderr", "print the reason there"),
        Flaw::Exit2CannotBlock => Cause::new(format!("exit 2 does not block {event}")),
        Flaw::ByteOrderMark => {
            Cause::with("stdout starts with a byte-order mark, so Codex does not read it as JSON", "print none")
        }
        Flaw::InvalidJson(error) => Cause::new(format!("stdout is not one valid JSON object: {error}")),
        Flaw::NotAnObject => Cause::new("stdout must be one JSON object"),
        Flaw::TextBeforeJson => {
            Cause::with("stdout holds other text before the JSON, so Codex reads none of it", "log to stderr")
        }
        Flaw::StartsWithBracket => {
            Cause::with("stdout starts with `[`, so Codex takes it for JSON, which it is not", "start with a word")
        }
        Flaw::PlainText => Cause::with(
            format!("{event} takes one JSON object or nothing on stdout, and no plain text"),
            "log to stderr",
        ),
        Flaw::UnknownField { path, home, usable } => Cause::with(
            refused_field(path),
            match home.as_deref() {
                Some("") => "it belongs at the top level".into(),
                Some(home) => format!("it belongs inside `{home}`"),
                None => format!("{event} takes {} there", usable.join(", ")),
            },
        ),
        Flaw::NoContext { path } => {
            Cause::with(refused_field(path), format!("a {event} hook can give the model no `additionalContext`"))
        }
        Flaw::MissingField { object, name } => Cause::with(format!("`{object}` lacks the field `{name}`"), "add it"),
        Flaw::WrongValue { name, wanted } => Cause::with(refused_value(name), format!("it takes {wanted}")),
        Flaw::Incomplete { needs } => Cause::with(format!("Codex takes this answer only with {needs}"), "add that"),
        Flaw::NeedlessYes { name } => {
            Cause::with(refused_value(name), "to let it go on, leave that field and its reason out")
        }
    })
}

/// What came of a call, and who stopped it if it did not run.
pub(crate) fn describe_call(call: &CallTrace, masks: &Masks) -> String {
    let output = ToolOutput(call.output.as_deref().unwrap_or_default());
    let answer = masks.line(output.body(), 200);
    // In a recorded session, it may have been rejected or aborted.
    let ran = if output.is_unfinished() { "has no recorded end; let through" } else { "ran" };
    let name = |run: &HookRun| masks.line(&run.handler.shown_name(), 100);
    match (call.effect.kind, call.stopper()) {
        (_, Some(Stopper::Hook(run))) => {
            let reason = run.entry(EntryKind::Feedback).map_or("", |entry| &entry.text);
            format!("refused by `{}`: {}", name(run), masks.line(reason, 200))
        }
        (_, Some(Stopper::Crash(run))) => format!("blocked by a crash of `{}`", name(run)),
        (_, Some(Stopper::User)) => "declined by the user".into(),
        (_, Some(Stopper::Codex)) => format!("refused by Codex itself, and by no hook: {answer}"),
        (CallEffect::NotRun, None) => "not run before the turn ended".into(),
        (CallEffect::Rewritten, _) => {
            format!("{ran} as: {}", masks.line(call.effect.rewritten.as_deref().unwrap_or_default(), 200))
        }
        (CallEffect::Ran, _) => ran.into(),
        (kind, _) => format!("{kind}: {answer}"),
    }
}

/// `diagnostic` with what is known of a run as its evidence, and with the run's cause.
pub(crate) fn with_run(mut diagnostic: Diagnostic, evidence: &Evidence, (run, call): RunOnCall) -> Diagnostic {
    diagnostic.run = run.seen.as_ref().map(|seen| seen.began);
    if diagnostic.hooks.is_empty() {
        diagnostic.pointed = Some(Arc::clone(&run.handler));
        diagnostic = diagnostic.showing("hook", format!("{} ended {}", run.handler.title(), run.status));
    }
    if run.handler.excerpt.is_none() {
        diagnostic = diagnostic.showing("command", both_ends(&run.handler.command));
    }
    if let Some(call) = call {
        let effect = if call.row.is_some() { String::new() } else { format!(" ({})", call.effect.kind) };
        diagnostic = diagnostic.showing("call", evidence.masks.line(&call.call.to_string(), 100) + &effect);
        // Codex has rules of its own, and its refusal must not pass for the hook's.
        if let Some(Stopper::Codex) = call.stopper() {
            diagnostic = diagnostic.showing("answer", describe_call(call, evidence.masks));
        }
    }
    // An exit code stands below, as the observer saw it.
    let errors = run.codex_errors().filter(|error| run.seen.is_none() || wording::exit_code_in(error).is_none());
    let label = if run.witness == Witness::Reported { "Codex" } else { "inferred" };
    diagnostic = diagnostic.showing(label, errors.map(both_ends).join("\n"));
    diagnostic = match (&run.seen, &evidence.unobserved) {
        (Some(seen), _) => diagnostic
            .showing("ended", seen.ending())
            .showing("stdout", both_ends(&seen.stdout))
            .showing("stderr", both_ends(&seen.stderr))
            .showing(
                LEFT_AT,
                seen.inspection
                    .iter()
                    .flat_map(|it| &it.left_at)
                    .map(|it| format!("{}:{}: {}", it.file, it.line, it.text))
                    .join(""),
            )
            .showing("also", seen.did_without.iter().map(of_withheld).join("")),
        (None, Some(reason)) => diagnostic.showing("output", format!("not observed, because {reason}")),
        (None, None) => diagnostic,
    };
    let consequence = match run.status == Status::Failed {
        true if run.is(Event::PreToolUse) && call.is_some_and(|call| call.effect.happened()) => {
            "the call ran: a hook that fails refuses nothing"
        }
        true if run.means_to_refuse() => "its refusal did not count: a hook that fails refuses nothing",
        _ => "",
    };
    diagnostic.showing("so", consequence).because(of_run(evidence, run))
}

/// A long output without its middle. The text beside a gap stays out: it could be half a secret.
pub(crate) fn both_ends(output: &str) -> String {
    let output = &match output.split_once(GAP) {
        Some((start, end)) => [
            start.rsplit_once(char::is_whitespace).unwrap_or_default().0,
            LEFT_OUT,
            end.split_once(char::is_whitespace).unwrap_or_default().1,
        ]
        .join("\n"),
        None => output.into(),
    };
    let cut = |line: &str| text::one_line(line, SHOWN_CHARACTERS);
    let indented = |line: &str| format!("{}{}", &line[..line.len() - line.trim_start().len()], cut(line));
    let lines = output.trim_end().lines().collect_vec();
    let last = lines.last().filter(|line| line.chars().nth(SHOWN_CHARACTERS).is_some());
    let mut shown = lines.iter().take(SHOWN_LINES).map(|line| indented(line)).collect_vec();
    if lines.len() > 2 * SHOWN_LINES {
        shown.push(LEFT_OUT.into());
    }
    shown
        .extend(lines.iter().skip(SHOWN_LINES.max(lines.len().saturating_sub(SHOWN_LINES))).map(|line| indented(line)));
    // An error comes last, even on a line that has no end.
    shown.extend(last.map(|line| format!("…{}", text::end(line, SHOWN_CHARACTERS))));
    shown.join("\n")
}

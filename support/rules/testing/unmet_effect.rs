use std::path::Path;

use itertools::{Either, Itertools};

use super::turn::{Turn, list};
use crate::{
    domain::{
        fault::Fault,
        journal::{MAX_FILE_BYTES, Sight},
        message::Fact,
        status::TurnStatus,
        text,
    },
    rules::{Diagnostic, Evidence, causes},
    scenario::{Expect, Expectations},
    spec::wording,
    trace::{self, CallTrace, Node, RunOnCall},
};

rule! {
    /// What came of a turn is not what its `expect` says: for the model, the user, the calls or the files.
    id: "unmet-effect",
    level: Test(Expectation),
    help: "correct the hook or the expectation; `--show-io` has each hook's stdin and output",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let checks = [warnings, ending, model, last_request, counts, calls, screen, files, contents];
    let in_turns = Turn::all(&RULE, evidence).flat_map(|turn| checks.iter().flat_map(move |check| check(&turn)));
    in_turns.chain(without_a_thread(evidence)).chain(lost_answer(evidence)).collect()
}

fn without_a_thread(evidence: &Evidence) -> Option<Diagnostic> {
    let Expectations { allow, turns, completes, .. } = evidence.expectations;
    let expects_something = !completes.is_empty() || turns.iter().any(|expect| *expect != Expect::default());
    let is_unseen = allow.contains(&Fault::NoThread) && wording::has_no_thread(evidence.journal) && expects_something;
    is_unseen.then(|| RULE.says("no thread opened, so nothing expected was seen").help("take the expectations out"))
}

fn lost_answer(evidence: &Evidence) -> Option<Diagnostic> {
    let is_undisturbed = evidence.hooks().next().is_none() && evidence.journal.breakdown.is_none();
    let wanted = evidence.expectations.answer.as_ref().filter(|_| is_undisturbed)?;
    let came = evidence.trace.turns.last().and_then(|turn| turn.answer.as_deref());
    (came.map(str::trim) != Some(wanted.trim()))
        .then(|| RULE.says("the mock model's message did not come through Codex"))
}

fn ending(turn: &Turn) -> Vec<Diagnostic> {
    let (wanted, allow) = (turn.expect.status, &turn.evidence.expectations.allow);
    // Running out of script has a diagnostic of its own.
    let is_news = |actual: &TurnStatus| {
        *actual != wanted && (*actual != TurnStatus::Unfinished || allow.contains(&Fault::StopLoop))
    };
    let Some(actual) = turn.traced.status.filter(is_news) else { return Vec::new() };
    let error = turn.log.end.as_ref().and_then(|end| end.error.as_ref()).map_or("", |(_, message)| message);
    vec![turn.unmet(format!("it should end {wanted}, but ended {actual}")).showing("Codex", error)]
}

fn warnings(turn: &Turn) -> Vec<Diagnostic> {
    let reported = turn
        .log
        .messages
        .iter()
        .filter_map(|it| if let Fact::Warning { text, .. } = &it.fact { Some(text) } else { None });
    let warnings = reported.chain(&turn.evidence.journal.inventory_of(turn.log).warnings).unique().collect_vec();
    let unmet = |wanted: &String| {
        let message = format!("no warning holds {}", turn.evidence.quoted(wanted));
        turn.unwitnessed(Sight::Warnings, "warnings")
            .unwrap_or_else(|| turn.unmet(message).showing("Codex", warnings.iter().join("\n")))
    };
    turn.expect.warnings.iter().filter(|wanted| !warnings.iter().any(|it| it.contains(*wanted))).map(unmet).collect()
}

fn model(turn: &Turn) -> Vec<Diagnostic> {
    let (expect, journal) = (turn.expect, turn.evidence.journal);
    let about_history =
        [&expect.model_sees, &expect.subagent_sees, &expect.model_never_sees, &expect.parent_never_sees];
    let sent =
        if about_history.iter().all(|texts| texts.is_empty()) { Vec::new() } else { journal.sent_in(turn.index) };
    let (parent, subagents): (Vec<_>, Vec<_>) = sent.iter().partition_map(|(thread, input)| {
        if *thread == turn.log.thread { Either::Left(&*input.text) } else { Either::Right(&*input.text) }
    });
    let (all, new) = ([&parent[..], &subagents].concat(), journal.new_in(turn.index));
    let keys = [
        (&expect.model_sees, &all, true, "the model never saw"),
        (&expect.model_newly_sees, &new, true, "this turn sent the model nothing new that holds"),
        (&expect.subagent_sees, &subagents, true, "no subagent saw"),
        (&expect.model_never_sees, &all, false, "the model saw"),
        (&expect.parent_never_sees, &parent, false, "the parent thread's model saw"),
    ];
    let mut diagnostics = Vec::new();
    for (texts, sent, is_wanted, complaint) in keys {
        for text in texts.iter().filter(|text| sent.iter().any(|sent| turn.holds(sent, text)) != is_wanted) {
            let found = turn.unmet(format!("{complaint} {}", turn.evidence.quoted(text)));
            diagnostics.push(with_its_source(turn, found, text, is_wanted));
        }
    }
    diagnostics
}

fn last_request(turn: &Turn) -> Vec<Diagnostic> {
    let (expect, journal) = (turn.expect, turn.evidence.journal);
    if expect.last_request_holds.is_empty() && expect.last_request_counts.is_empty() {
        return Vec::new();
    }
    let Some(inputs) = journal.last_request(turn.index) else {
        return vec![turn.with_a_run(turn.unmet("it has no last request, for the model was not called"), turn.runs())];
    };
    let wishes = expect.last_request_holds.iter().map(|text| (text, None));
    let mut diagnostics = Vec::new();
    for (text, wanted) in wishes.chain(expect.last_request_counts.iter().map(|(text, count)| (text, Some(*count)))) {
        let (actual, quoted) = (inputs.iter().map(|it| turn.count(&it.text, text)).sum(), turn.evidence.quoted(text));
        let found = turn.unmet(match wanted {
            None if actual == 0 => format!("its last request does not hold {quoted}"),
            Some(wanted) if wanted != actual => {
                format!(
                    "its last request should hold {quoted} {}, but the count is {actual}",
                    text::count(wanted, "time")
                )
            }
            _ => continue,
        });
        let was_sent = || journal.sent_in(turn.index).iter().any(|(_, input)| turn.holds(&input.text, text));
        diagnostics.push(match actual {
            0 if was_sent() => found.showing("seen", "only an earlier request, or a subagent's, held it"),
            0 => with_its_source(turn, found, text, true),
            _ => found,
        });
    }
    diagnostics
}

fn with_its_source(turn: &Turn, found: Diagnostic, text: &str, is_wanted: bool) -> Diagnostic {
    let has_said_it = |(run, _): &RunOnCall| {
        let printed = run.seen.iter().flat_map(|seen| [&seen.stdout, &seen.stderr]);
        run.entries.iter().map(|entry| &entry.text).chain(printed).any(|said| turn.holds(said, text))
    };
    let sayers = turn.runs().into_iter().filter(has_said_it).collect_vec();
    let (source, runs) = match &turn.evidence.unobserved {
        _ if turn.log.requests.is_empty() => ("the model was not called".into(), turn.runs()),
        _ if !sayers.is_empty() => ("a hook said it".into(), sayers),
        Some(reason) => {
            (format!("Codex took it from no hook; their output was not observed, because {reason}"), Vec::new())
        }
        None => {
            // Of several hooks that did not fail, none is known to be the one that should have said it.
            let (mut runs, is_alone) = (turn.runs(), turn.runs().iter().map(|(run, _)| run.handler.id()).all_equal());
            runs.retain(|(run, _)| is_wanted && (is_alone || run.has_failed()));
            ("no hook said it in this turn".into(), runs)
        }
    };
    turn.with_a_run(found.showing("seen", source), runs)
}

fn counts(turn: &Turn) -> Vec<Diagnostic> {
    let requests = turn.log.requests.iter().filter(|request| request.thread == turn.log.thread).count();
    let counts = [
        ("model request", turn.expect.requests, requests),
        ("approval request", turn.expect.approvals, turn.traced.approvals),
    ];
    let unmet = |(noun, wanted, actual): (_, Option<usize>, _)| {
        let wanted = text::count(wanted.filter(|wanted| *wanted != actual)?, noun);
        Some(with_calls(turn, turn.unmet(format!("it should make {wanted}, but made {actual}"))))
    };
    counts.into_iter().filter_map(unmet).collect()
}

fn calls(turn: &Turn) -> Vec<Diagnostic> {
    let calls = turn.traced.nodes.iter().filter_map(Node::call).collect_vec();
    let effects = calls.iter().map(|call| call.effect.kind).collect_vec();
    let Some(wanted) = turn.expect.calls.as_ref().filter(|wanted| **wanted != effects) else { return Vec::new() };
    let found = turn.unmet(format!("its calls should be {}, but were {}", list(wanted), list(&effects)));
    let Some((odd, _)) = calls.iter().zip(wanted).find(|(call, wanted)| call.effect.kind != **wanted) else {
        return vec![with_calls(turn, found)];
    };
    let its_runs = turn.runs().into_iter().filter(|(_, call)| call.is_some_and(|call| call.id == odd.id));
    vec![turn.with_a_run(found.showing("differs", outcome(turn, odd)), its_runs)]
}

fn outcome(turn: &Turn, call: &CallTrace) -> String {
    format!("{}: {}", turn.evidence.quoted(&call.call.to_string()), causes::describe_call(call, turn.evidence.masks))
}

/// Without a call, any hook of the turn may be the one that is concerned.
fn with_calls(turn: &Turn, found: Diagnostic) -> Diagnostic {
    let calls = trace::calls(&turn.traced.nodes);
    let found = found.showing("calls", calls.iter().take(5).map(|call| outcome(turn, call)).join("\n"));
    turn.with_a_run(found, turn.runs().into_iter().filter(|(_, call)| call.is_some() || calls.is_empty()))
}

fn screen(turn: &Turn) -> Vec<Diagnostic> {
    // The terminal wraps lines where it must.
    let unspaced = |text: &str| text.split_whitespace().collect::<String>();
    let unmet = |wanted: &String| {
        let found = turn.unmet(format!("the screen never showed {}", turn.evidence.quoted(wanted)));
        let is_shown = unspaced(&turn.log.shown).contains(&unspaced(wanted));
        turn.unwitnessed(Sight::Screen, "screen_shows")
            .or((!is_shown).then(|| found.showing("screen", turn.log.screen.trim())))
    };
    turn.expect.screen_shows.iter().filter_map(unmet).collect()
}

fn should(turn: &Turn, path: &Path, what: &str) -> Diagnostic {
    turn.unmet(format!("the file `{}` should {what}", path.display()))
}

fn files(turn: &Turn) -> Vec<Diagnostic> {
    let (expect, files) = (turn.expect, &turn.log.files);
    let absent = expect.files.iter().chain(expect.paths_to_read()).filter(|path| !files.contains_key(*path));
    let present = expect.no_files.iter().filter(|path| files.contains_key(*path));
    let mut misplaced =
        absent.map(|path| should(turn, path, "exist")).chain(present.map(|path| should(turn, path, "not exist")));
    // The calls are the same for every file.
    misplaced.next().map(|first| with_calls(turn, first)).into_iter().chain(misplaced).collect()
}

fn contents(turn: &Turn) -> Vec<Diagnostic> {
    let (expect, mut diagnostics) = (turn.expect, Vec::new());
    for (path, content) in &turn.log.files {
        let (wanted, unwanted, lines) =
            (expect.file_contains.get(path), expect.file_lacks.get(path), expect.file_lines.get(path));
        let mut unmet = Vec::new();
        if let Some(text) = wanted.filter(|text| !turn.holds(content, text)) {
            unmet.push(format!("hold {}", turn.evidence.quoted(text)));
        }
        if let Some(text) = unwanted.filter(|text| turn.holds(content, text)) {
            unmet.push(format!("not hold {}", turn.evidence.quoted(text)));
        }
        if turn.log.unread_files.contains(path) && (unwanted.is_some() || lines.is_some()) {
            unmet.push(format!("be a readable file of at most {} MiB, to be judged whole", MAX_FILE_BYTES >> 20));
        } else if let Some(lines) = lines.filter(|lines| **lines != content.lines().count()) {
            unmet.push(format!("have {}, but has {}", text::count(*lines, "line"), content.lines().count()));
        }
        let found =
            |what: &String| should(turn, path, what).showing("it holds", turn.evidence.masks.line(content, 300));
        diagnostics.extend(unmet.iter().map(found));
    }
    diagnostics
}

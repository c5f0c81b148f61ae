//! What the sessions showed on one release. It keeps counts and examples, so it does not grow with the sessions.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use indexmap::IndexMap;
use itertools::Itertools;
use semver::Version;
use serde::Serialize;

use super::{Replay, sessions::shown};
use crate::{
    codex::surface::sessions::Recording,
    domain::{
        call::Returned,
        handler::{Handler, HookId},
        status::EntryKind,
        text,
    },
    report::Part,
    rules::running::{prompt_refused, refused_by_codex},
    trace::{self, CallTrace, HookEffect, HookRun, Masks, RunOnCall, Stopper},
    workflows::{check::Survey, outcome::Outcome},
};

const MAX_EXAMPLES: usize = 1_000;
const MAX_REASONS: usize = 1_000;

pub(super) struct Tally {
    pub survey: Survey,
    pub sessions: usize,
    pub turns: usize,
    pub calls: usize,
    pub changes: IndexMap<(HookId, HookEffect, String), Change>,
    pub left_out: BTreeMap<String, usize>,
    /// Each with the number of its session, as are the timelines.
    pub errors: Vec<(usize, String)>,
    pub timelines: Vec<(usize, Part)>,
}

/// One way in which one hook would have changed the work.
pub(super) struct Change {
    pub handler: Arc<Handler>,
    pub effect: HookEffect,
    pub reason: String,
    pub count: usize,
    pub examples: Vec<Example>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Example {
    pub file: String,
    pub line: usize,
    /// The call, or the prompt.
    pub input: String,
    pub ran_as: Option<String>,
}

impl Tally {
    pub fn new(release: &Version) -> Self {
        let mut survey = Survey::new("classic".into());
        survey.release = release.to_string();
        let (changes, left_out, errors, timelines) = Default::default();
        Self { survey, sessions: 0, turns: 0, calls: 0, changes, left_out, errors, timelines }
    }

    pub fn absorb(&mut self, replay: &Replay, session: usize, recording: &Recording, outcome: Option<Outcome>) {
        recording.left_out.iter().for_each(|(_, what)| self.leave_out(what, 1));
        let Some(mut outcome) = outcome else { return self.leave_out("sessions that hold no turn", 1) };
        let (file, masks) = (shown(&replay.sessions.files[session]), Masks::of(&outcome.played.journal));
        let (journal, verdict) = (&outcome.played.journal, &mut outcome.verdict);
        let (mut places, mut sources) = (HashMap::new(), HashMap::new());
        for ((turn, log), recorded) in verdict.trace.turns.iter().zip(&journal.turns).zip(&recording.turns) {
            let lines: HashMap<_, _> =
                trace::calls(&turn.nodes).into_iter().map(|call| &call.id).zip(&recorded.lines).collect();
            for found @ (run, call) in trace::runs(&turn.nodes) {
                let line = *call.and_then(|call| lines.get(&call.id).copied()).unwrap_or(&recorded.line);
                let input = call.map_or(log.prompt.clone().unwrap_or("/compact".into()), |call| call.call.to_string());
                let ran_as = call.and_then(|call| call.effect.rewritten.as_ref()).map(|it| masks.line(it, 300));
                self.add(found, &masks, Example { file: file.clone(), line, input: masks.line(&input, 300), ran_as });
                sources.extend(run.seen.as_ref().map(|seen| (seen.began, (line, run))));
            }
            let results = recorded.step.replies.iter().filter_map(|reply| reply.returns.as_ref());
            let lost =
                trace::calls(&turn.nodes).into_iter().zip(results).filter(|(call, result)| is_lost(call, result));
            self.leave_out("outputs of calls that Codex itself stopped here", lost.count());
            (self.turns, self.calls) = (self.turns + usize::from(log.prompt.is_some()), self.calls + lines.len());
            places.extend(lines.into_iter().map(|(call, line)| (call.clone(), format!("{file}:{line}"))));
        }
        self.sessions += 1;
        let recorded: usize = recording.turns.iter().map(|turn| turn.lines.len()).sum();
        self.leave_out("calls of turns that were ended early", recorded - places.len());

        // The changes tell of the one, and the other is counted above.
        verdict.diagnostics.retain(|it| !it.is_of(&prompt_refused::RULE) && !it.is_of(&refused_by_codex::RULE));
        for diagnostic in verdict.diagnostics.iter_mut().filter(|it| !it.is_a_note()) {
            let source = diagnostic.run.and_then(|began| sources.get(&began));
            let place = source.map_or(file.clone(), |(line, _)| format!("{file}:{line}"));
            let input =
                source.and_then(|(_, run)| recorded_text(run)).map(|(label, text)| (label, masks.line(&text, 200)));
            let at = diagnostic.evidence.iter().position(|(label, _)| *label == "call").map_or(0, |call| call + 1);
            diagnostic.evidence.splice(at..at, input.into_iter().chain([("recorded", place)]));
        }
        self.survey.absorb_hooks(journal, verdict);
        self.timelines.extend(replay.timelines.as_ref().map(|all| (session, all.of(file, &outcome, &places))));
        if replay.options.keep {
            self.survey.sandboxes.push(outcome.keep().into());
        }
    }

    fn leave_out(&mut self, what: &str, count: usize) {
        if count > 0 {
            *self.left_out.entry(what.into()).or_default() += count;
        }
    }

    fn add(&mut self, (run, call): RunOnCall, masks: &Masks, example: Example) {
        let effect = run.effects(call).into_iter().find(|effect| effect.changes_the_work());
        let Some(effect) = effect.filter(|_| !run.has_failed()) else { return };
        let said = run.entry(EntryKind::Feedback).or(run.entry(EntryKind::Stop)).map_or("", |entry| &entry.text);
        let command = call.and_then(|call| call.call.command()).unwrap_or_default();
        let reason = masks.line(&reason_in(said, &command), 300);
        let has_room =
            self.changes.len() < MAX_REASONS || self.changes.contains_key(&(run.handler.id(), effect, reason.clone()));
        let reason = if has_room { reason } else { "…".into() };
        let new = || Change {
            handler: Arc::clone(&run.handler),
            effect,
            reason: reason.clone(),
            count: 0,
            examples: Vec::new(),
        };
        let change = self.changes.entry((run.handler.id(), effect, reason.clone())).or_insert_with(new);
        change.count += 1;
        change.examples.extend((change.count <= MAX_EXAMPLES).then_some(example));
    }
}

/// It had gone well, and now no hook after it is asked, though none before it refused.
fn is_lost(call: &CallTrace, recorded: &Returned) -> bool {
    let is_by_codex = matches!(call.stopper(), Some(Stopper::Codex) | None) && !call.effect.happened();
    is_by_codex && recorded.exit == Some(0) && !recorded.output.contains(r#""isError":true"#) && call.output.is_some()
}

/// What a hook got from the session, beside the call.
fn recorded_text(run: &HookRun) -> Option<(&'static str, String)> {
    let payload = run.seen.as_ref()?.payload();
    let fields = [("tool_response", "output"), ("prompt", "prompt"), ("last_assistant_message", "answer")];
    let (value, label) = fields.into_iter().find_map(|(field, label)| Some((payload.get(field)?, label)))?;
    Some((label, value.as_str().map_or(value.to_string(), Into::into)))
}

/// Without the call, which guards often quote. Each refusal would else have a reason of its own.
fn reason_in(said: &str, command: &str) -> String {
    let is_a_quote = |line: &&str| {
        let quoted = line.split_once(": ").map_or(*line, |(_, rest)| rest).trim_end_matches(['.', '…']).trim();
        !quoted.is_empty() && command.contains(quoted)
    };
    let lines = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect_vec();
    let own = lines.iter().copied().filter(|line| !is_a_quote(line)).join(" ");
    match (own.is_empty(), command.trim()) {
        (true, _) => text::one_line(said, 300).split_once(": ").map_or(said.into(), |(label, _)| format!("{label}: …")),
        (false, command) if command.contains(' ') => own.replace(command, "…"),
        (false, _) => own,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("BLOCKED\n\nReason: no force\n\nCommand: git push -f\n", "BLOCKED Reason: no force")]
    #[case("Refused: git push -f", "Refused: …")]
    #[case("`git push -f` is too risky", "`…` is too risky")]
    #[case("Not that.", "Not that.")]
    fn a_reason_is_the_same_whatever_call_it_quotes(#[case] said: &str, #[case] reason: &str) {
        assert_eq!(super::reason_in(said, "git push -f"), reason);
    }
}

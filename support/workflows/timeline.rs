//! Each turn of a run as it went, for a page in which a hook's run opens to its input and output.

use std::{
    collections::HashMap,
    sync::atomic::{AtomicUsize, Ordering},
};

use itertools::Itertools;

use super::outcome::Outcome;
use crate::{
    domain::{call::Action, status::Status, text},
    report::{Part, Tone},
    rules::describe_call,
    trace::{CallTrace, HookRun, Masks, Node},
};

/// How many characters of a hook's input or output are shown.
const SHOWN: usize = 4_000;
/// Past this many bytes, a page gets only the runs that refused or failed, and past twice as many, none.
const ROOM: usize = 32 << 20;

/// What one page has used of its room.
#[derive(Default)]
pub(crate) struct Timelines(AtomicUsize);

struct Teller<'a> {
    used: &'a AtomicUsize,
    masks: Masks,
    /// Where each call was recorded, by its id.
    places: &'a HashMap<String, String>,
}

fn tone_of(parts: &[Part]) -> Tone {
    let is_bad = |part: &Part| matches!(part, Part::Section { tone: Tone::Bad, .. });
    if parts.iter().any(is_bad) { Tone::Bad } else { Tone::Plain }
}

fn around(title: String, parts: Vec<Part>) -> Part {
    Part::Section { title, tone: tone_of(&parts), parts }
}

impl Timelines {
    pub fn of(&self, title: String, outcome: &Outcome, places: &HashMap<String, String>) -> Part {
        let (journal, trace) = (&outcome.played.journal, &outcome.verdict.trace);
        let teller = Teller { used: &self.0, masks: Masks::of(journal), places };
        // The turns of a guard table are our own.
        let turns = trace.turns.iter().zip(&journal.turns).filter(|(_, log)| log.batch.is_none());
        let mut parts = Vec::new();
        for (turn, log) in turns {
            let what = log
                .prompt
                .as_ref()
                .map_or(format!("/{:?}", log.action).to_lowercase(), |it| teller.masks.line(it, 100));
            parts.push(around(format!("Turn: {what}"), teller.nodes(&turn.nodes)));
        }
        parts.extend((!trace.shutdown.is_empty()).then(|| around("Shutdown".into(), teller.nodes(&trace.shutdown))));
        let full = if teller.has_room() { "" } else { " (the page is full, so this is only a part)" };
        parts.retain(|part| teller.has_room() || !part.is_empty());
        around(format!("{title}{full}"), parts)
    }
}

impl Teller<'_> {
    fn has_room(&self) -> bool {
        self.used.load(Ordering::Relaxed) < ROOM
    }

    fn nodes(&self, nodes: &[Node]) -> Vec<Part> {
        let told = nodes.iter().filter_map(|node| {
            let before = self.used.load(Ordering::Relaxed);
            let part = self.node(node)?;
            let is_bad = tone_of(std::slice::from_ref(&part)) == Tone::Bad;
            if before < ROOM || (is_bad && before < 2 * ROOM) {
                return Some(part);
            }
            self.used.store(before, Ordering::Relaxed);
            None
        });
        told.collect()
    }

    fn node(&self, node: &Node) -> Option<Part> {
        self.used.fetch_add(200, Ordering::Relaxed);
        Some(match node {
            Node::Hook(run) => self.run(run),
            Node::Call(call) => self.call(call),
            Node::Reply(Action::Say(text)) => Part::text(format!("agent: {}", self.masks.line(text, 200))),
            Node::Reply(other) => Part::text(other.to_string()),
            Node::Approval(answer) => Part::text(format!("the user is asked: {answer}")),
            Node::Compacted => Part::text("compacted"),
            Node::Subagent(nodes) => around("subagent".into(), self.nodes(nodes)),
            Node::BeyondScript => return None,
        })
    }

    fn call(&self, call: &CallTrace) -> Part {
        let place = self.places.get(&call.id).map(|place| Part::text(format!("recorded at {place}")));
        let outcome = Part::text(describe_call(call, &self.masks));
        let parts = place.into_iter().chain(self.nodes(&call.before)).chain([outcome]).chain(self.nodes(&call.after));
        around(self.masks.line(&call.call.to_string(), 160), parts.collect())
    }

    fn run(&self, run: &HookRun) -> Part {
        let said = run.entries.iter().map(|entry| (entry.kind.to_string(), &entry.text));
        let streams = run
            .seen
            .iter()
            .flat_map(|seen| [("stdin", &seen.stdin), ("stdout", &seen.stdout), ("stderr", &seen.stderr)]);
        let texts =
            streams.map(|(name, text)| (name.to_owned(), text)).chain(said).filter(|(_, text)| !text.trim().is_empty());
        let quote = |(name, text): (String, &String)| {
            let (start, whole) = (text::start(text.trim_end(), SHOWN), text.trim_end().len());
            self.used.fetch_add(start.len(), Ordering::Relaxed);
            let cut = if start.len() < whole { format!(" (the start of {whole} bytes)") } else { String::new() };
            Part::Lines(vec![Part::text(format!("{name}{cut}")), Part::quote(self.masks.apply(start))])
        };
        let facts = [Some(run.status.to_string()), run.own_millis().map(|millis| format!("{millis} ms"))];
        let tone = if run.has_failed() || run.status != Status::Completed { Tone::Bad } else { Tone::Good };
        let title = format!(
            "{}: {}",
            run.handler.title(),
            facts.into_iter().flatten().chain(run.work().into_iter().take(1)).join(", ")
        );
        Part::Section { title, tone, parts: texts.map(quote).collect() }
    }
}

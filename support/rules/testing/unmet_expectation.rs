use std::{collections::HashSet, sync::Arc};

use itertools::Itertools;
use serde_json::Value;

use super::turn::{Turn, list};
use crate::{
    domain::{event::Event, handler::Handler, journal::Sight, observation::Observation, status::Status, text},
    rules::{Cause, Diagnostic, Evidence, causes},
    scenario::HookExpectation,
    trace::RunOnCall,
};

rule! {
    /// A hook did not do what a turn's `expect` says of it.
    ///
    /// An expectation that had no witness fails too, and so does one about a hook that nobody declared, even `never`.
    id: "unmet-expectation",
    level: Test(Expectation),
    help: "correct the hook or the expectation; `--show-io` has each hook's stdin and output",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    for turn in Turn::all(&RULE, evidence) {
        diagnostics
            .extend(turn.expect.hook_names().into_iter().filter_map(|(key, name)| Picked::of(&turn, name).unmet(key)));
    }
    let due = evidence.expectations.completes.iter().filter(|_| evidence.journal.breakdown.is_none());
    diagnostics
        .extend(due.filter(|event| !evidence.trace.completed(**event)).map(|event| not_completed(evidence, *event)));
    diagnostics
}

fn not_completed(evidence: &Evidence, event: Event) -> Diagnostic {
    let handlers = evidence.hooks().filter(|handler| handler.is_for(event)).collect_vec();
    let cause = match evidence.trace.runs().find(|(run, _)| run.is(event)) {
        Some((run, _)) => format!("{} ended {}", run.handler.title(), run.status),
        None if handlers.is_empty() => "none is declared".into(),
        None => causes::none_ran(evidence, &handlers, None),
    };
    RULE.says(format!("no {event} hook completed")).because(Cause::new(cause))
}

/// Whether `actual` has all that `expected` has. `"*"` stands for any value but null.
fn covers(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => {
            actual.is_object() && fields.iter().all(|(name, expected)| covers(&actual[name], expected))
        }
        _ if expected == "*" => !actual.is_null(),
        Value::String(expected) => {
            actual.as_str().is_some_and(|actual| text::composed(actual) == text::composed(expected))
        }
        _ => actual == expected,
    }
}

/// The hooks that one name picks, and their runs in the turn.
struct Picked<'a> {
    turn: &'a Turn<'a>,
    name: &'a str,
    handlers: Vec<&'a Arc<Handler>>,
    runs: Vec<RunOnCall<'a>>,
}

impl<'a> Picked<'a> {
    fn of(turn: &'a Turn, name: &'a str) -> Self {
        let handlers = turn.evidence.journal.inventory_of(turn.log).pick(name);
        let ids: HashSet<_> = handlers.iter().map(|handler| handler.id()).collect();
        let runs = turn.runs().into_iter().filter(|(run, _)| ids.contains(&run.handler.id())).collect();
        Self { turn, name, handlers, runs }
    }

    fn unmet(&self, key: &str) -> Option<Diagnostic> {
        let (turn, name, expect) = (self.turn, self.name, self.turn.expect);
        if self.handlers.is_empty() {
            return Some(self.undeclared());
        }
        let what = match key {
            "hooks" => self.statuses(),
            "hook_says" => self.words(),
            "within_ms" => self.time(),
            _ if let Some(unseen) = turn.unwitnessed(Sight::HookProcesses, key) => return Some(unseen),
            _ if let Some((_, table)) = expect.activities().into_iter().find(|(its, _)| *its == key) => {
                super::activity::unmet(key, &table[name], &self.runs.iter().map(|(run, _)| *run).collect_vec())
            }
            "stdin" => self.stdin(),
            "stdout" => self.printed(key, &expect.stdout[name], |seen| &seen.stdout),
            "stderr" => self.printed(key, &expect.stderr[name], |seen| &seen.stderr),
            "reads_stdin" => self.in_every_run("read its stdin", "it left it unread", |seen| !seen.stdin_unread),
            _ => self.in_every_run("run in silence", "it printed", |it| {
                it.stdout.trim().is_empty() && it.stderr.trim().is_empty()
            }),
        };
        let mut found = turn.unmet(format!("`{name}` {}", what?));
        if self.runs.is_empty() {
            found.pointed = self.handlers.first().copied().cloned();
            return Some(found.because(Cause::new(causes::none_ran(turn.evidence, &self.handlers, Some(turn.index)))));
        }
        if key == "stdin" {
            let payload = self.seen().next().map(Observation::payload).unwrap_or_default();
            let got: Value = expect.stdin[name].keys().map(|field| (field.clone(), payload[field].clone())).collect();
            found = found.showing("it got", turn.evidence.masks.line(&got.to_string(), 300));
        }
        Some(turn.with_a_run(found, self.runs.iter().copied()))
    }

    fn undeclared(&self) -> Diagnostic {
        let inventory = self.turn.evidence.journal.inventory_of(self.turn.log);
        let message = match Event::named(self.name) {
            Some(event) => format!("no {event} hook is declared, so nothing can be expected of one"),
            None => inventory.no_such_name(self.name),
        };
        let known = inventory.handlers.iter().take(8).map(|handler| handler.title()).join("\n");
        self.turn.unmet(message).showing("hooks", known).help("name a hook that is declared, and that `only` leaves on")
    }

    fn seen(&self) -> impl Iterator<Item = &Observation> {
        self.runs.iter().filter_map(|(run, _)| run.seen.as_ref())
    }

    fn statuses(&self) -> Option<String> {
        let statuses = self.runs.iter().map(|(run, _)| &run.status).collect_vec();
        let (holds, wanted) = match &self.turn.expect.hooks[self.name] {
            HookExpectation::Runs(wanted) => (statuses.iter().copied().eq(wanted), format!("be {}", list(wanted))),
            HookExpectation::Every(Status::Never) => (statuses.is_empty(), "never run".into()),
            HookExpectation::Every(wanted) if wanted.means_it_ran() => {
                (!statuses.is_empty() && statuses.iter().all(|status| *status == wanted), format!("be {wanted}"))
            }
            HookExpectation::Every(wanted) => {
                let is_in_that_state = self.handlers.iter().all(|handler| handler.state.status() == *wanted);
                (statuses.is_empty() && is_in_that_state, format!("be {wanted}"))
            }
        };
        let is_unseen = self.handlers.iter().any(|it| causes::unseen(self.turn.evidence, it, self.turn.log).is_some());
        let actual = match statuses[..] {
            _ if is_unseen => "its runs cannot be seen".into(),
            _ if holds => return None,
            [] => "it never ran".into(),
            [status] => format!("it ended {status}"),
            _ => format!("its runs ended {}", list(statuses)),
        };
        Some(format!("should {wanted}, but {actual}"))
    }

    fn stdin(&self) -> Option<String> {
        let (masks, wanted) = (self.turn.evidence.masks, Value::Object(self.turn.expect.stdin[self.name].clone()));
        let masked = |payload: &Value| text::map_strings(payload, &|text| masks.apply(text));
        let holds =
            self.seen().map(Observation::payload).any(|it| covers(&it, &wanted) || covers(&masked(&it), &wanted));
        let is_cut = self.seen().any(|seen| seen.payload().is_null());
        let what =
            if is_cut { "got more stdin than is captured, so none is known to hold" } else { "got no stdin with" };
        (!holds).then(|| format!("{what} {}", masks.line(&wanted.to_string(), 300)))
    }

    fn words(&self) -> Option<String> {
        let wanted = &self.turn.expect.hook_says[self.name];
        let holds =
            self.runs.iter().flat_map(|(run, _)| &run.entries).any(|entry| self.turn.holds(&entry.text, wanted));
        (!holds).then(|| format!("gave Codex nothing that holds {}", self.turn.evidence.quoted(wanted)))
    }

    fn printed(&self, stream: &str, wanted: &str, of: fn(&Observation) -> &str) -> Option<String> {
        let holds = self.seen().any(|seen| self.turn.holds(of(seen), wanted));
        (!holds).then(|| format!("wrote nothing to {stream} that holds {}", self.turn.evidence.quoted(wanted)))
    }

    fn in_every_run(&self, wanted: &str, otherwise: &str, holds: fn(&Observation) -> bool) -> Option<String> {
        let actual = match self.runs.len() {
            0 => "it never ran",
            runs if self.seen().count() < runs => "its output was not seen",
            _ if self.seen().all(holds) => return None,
            _ => otherwise,
        };
        Some(format!("should {wanted}, but {actual}"))
    }

    fn time(&self) -> Option<String> {
        let (limit, times) = (self.turn.expect.within_ms[self.name], self.runs.iter().map(|(run, _)| run.millis));
        let actual = match times.collect::<Option<Vec<_>>>().map(|times| times.into_iter().max()) {
            None => "a run of it has no known end".into(),
            Some(None) => "it never ran".into(),
            Some(Some(slowest)) if slowest > limit => format!("it took {slowest} ms"),
            Some(Some(_)) => return None,
        };
        Some(format!("should end within {limit} ms, but {actual}"))
    }
}

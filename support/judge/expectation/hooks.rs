//! The expectations that name a hook.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{Runs, Turn, composed, list};
use crate::{
    domain::{event::Event, handler::Handler, journal::Sight, observation::Observation, status::Status, text},
    judge::{cause, trace},
    scenario::HookExpectation,
};

/// The hooks that one name picks, and their runs in the turn.
struct Picked<'a> {
    name: &'a str,
    handlers: Vec<&'a Arc<Handler>>,
    runs: &'a Runs<'a>,
}

impl Picked<'_> {
    fn seen(&self) -> impl Iterator<Item = &Observation> {
        self.runs.iter().filter_map(|(run, _)| run.seen.as_ref())
    }

    /// Why nothing can be said of every run.
    fn unwitnessed(&self) -> Option<&'static str> {
        match self.runs.len() {
            0 => Some("it never ran"),
            runs => (self.seen().count() < runs).then_some("its output was not seen"),
        }
    }
}

/// Whether `actual` has all that `expected` has. `"*"` stands for any value but null.
fn covers(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => {
            actual.is_object() && fields.iter().all(|(name, expected)| covers(&actual[name], expected))
        }
        _ if expected == "*" => !actual.is_null(),
        Value::String(expected) => actual.as_str().is_some_and(|actual| composed(actual) == composed(expected)),
        _ => actual == expected,
    }
}

impl Turn<'_> {
    pub(super) fn hooks(&mut self) {
        let (all, inventory) = (trace::runs(&self.traced.nodes), self.evidence.journal.inventory_of(self.log));
        for (key, name) in self.expect.hook_names() {
            let handlers = inventory.pick(name);
            if handlers.is_empty() && Event::named(name).is_none() {
                let labels: Vec<_> = inventory.handlers.iter().map(|handler| handler.label(true)).collect();
                let nearest = text::suggestion(text::nearest(name, labels.iter().map(String::as_str)));
                let known: Vec<_> = labels.iter().take(20).map(|label| self.evidence.quoted(label)).collect();
                self.fail(
                    format!("no hook or event is named `{name}`{nearest}"),
                    format!("the hooks are {}", list(known)),
                );
                continue;
            }
            let identities: HashSet<_> = handlers.iter().map(|handler| handler.identity()).collect();
            let runs: Vec<_> =
                all.iter().copied().filter(|(run, _)| identities.contains(&run.handler.identity())).collect();
            let picked = Picked { name, handlers, runs: &runs };
            let unmet = match key {
                "hooks" => self.statuses(&picked),
                "hook_says" => self.words(&picked),
                "within_ms" => self.time(&picked),
                _ if !self.can_see(Sight::HookProcesses, key) => None,
                "stdin" => self.stdin(&picked),
                "stdout" => self.printed(&picked, key, &self.expect.stdout[name], |seen| &seen.stdout),
                "stderr" => self.printed(&picked, key, &self.expect.stderr[name], |seen| &seen.stderr),
                "reads_stdin" => Self::reading(&picked),
                _ => Self::silence(&picked),
            };
            if let Some(summary) = unmet {
                self.fail(summary, self.why(&picked));
            }
        }
    }

    fn why(&self, picked: &Picked) -> String {
        match (picked.runs, &picked.handlers[..]) {
            ([], []) => format!("no {} hook is declared", picked.name),
            ([], handlers) => cause::none_ran(self.evidence, handlers, Some(self.index)),
            (runs, _) => self.shown(runs),
        }
    }

    fn statuses(&self, Picked { name, handlers, runs }: &Picked) -> Option<String> {
        let statuses: Vec<_> = runs.iter().map(|(run, _)| &run.status).collect();
        let (holds, wanted) = match &self.expect.hooks[*name] {
            HookExpectation::Runs(wanted) => (statuses.iter().copied().eq(wanted), format!("be {}", list(wanted))),
            HookExpectation::Every(Status::Never) => (runs.is_empty(), "never run".into()),
            HookExpectation::Every(wanted) if wanted.means_it_ran() => {
                (!runs.is_empty() && statuses.iter().all(|status| *status == wanted), format!("be {wanted}"))
            }
            HookExpectation::Every(wanted) => {
                let in_state = !handlers.is_empty() && handlers.iter().all(|handler| handler.state.status() == *wanted);
                (runs.is_empty() && in_state, format!("be {wanted}"))
            }
        };
        let actual = match statuses[..] {
            _ if handlers.iter().any(|it| cause::unseen(self.evidence, it, self.log).is_some()) => {
                "its runs cannot be seen".into()
            }
            _ if holds => return None,
            [] => "it never ran".into(),
            [status] => format!("it ended {status}"),
            _ => format!("its runs ended {}", list(statuses)),
        };
        Some(format!("`{name}` should {wanted}, but {actual}"))
    }

    fn stdin(&self, picked: &Picked) -> Option<String> {
        let (masks, wanted) = (self.evidence.masks, Value::Object(self.expect.stdin[picked.name].clone()));
        let masked = |payload: &Value| text::map_strings(payload, &|text| masks.apply(text));
        let holds =
            picked.seen().map(Observation::payload).any(|it| covers(&it, &wanted) || covers(&masked(&it), &wanted));
        let is_cut = picked.seen().any(|seen| seen.payload().is_null());
        let what =
            if is_cut { "got more stdin than is captured, so none is known to hold" } else { "got no stdin with" };
        (!holds).then(|| format!("`{}` {what} {}", picked.name, masks.line(&wanted.to_string(), 300)))
    }

    fn words(&self, Picked { name, runs, .. }: &Picked) -> Option<String> {
        let wanted = &self.expect.hook_says[*name];
        let holds = runs.iter().flat_map(|(run, _)| &run.entries).any(|entry| self.holds(&entry.text, wanted));
        (!holds).then(|| format!("Codex reported nothing from `{name}` that holds {}", self.evidence.quoted(wanted)))
    }

    fn printed(&self, picked: &Picked, stream: &str, wanted: &str, of: fn(&Observation) -> &str) -> Option<String> {
        let holds = picked.seen().any(|seen| self.holds(of(seen), wanted));
        let wanted = self.evidence.quoted(wanted);
        (!holds).then(|| format!("`{}` wrote nothing to {stream} that holds {wanted}", picked.name))
    }

    fn silence(picked: &Picked) -> Option<String> {
        let printed = |seen: &Observation| !seen.stdout.trim().is_empty() || !seen.stderr.trim().is_empty();
        let actual = picked.unwitnessed().or(picked.seen().any(printed).then_some("it printed"))?;
        Some(format!("`{}` should run in silence, but {actual}", picked.name))
    }

    fn reading(picked: &Picked) -> Option<String> {
        let actual =
            picked.unwitnessed().or(picked.seen().any(|seen| seen.stdin_unread).then_some("it left it unread"))?;
        Some(format!("`{}` should read its stdin, but {actual}", picked.name))
    }

    fn time(&self, Picked { name, runs, .. }: &Picked) -> Option<String> {
        let (limit, times) = (self.expect.within_ms[*name], runs.iter().map(|(run, _)| run.millis));
        let actual = match times.collect::<Option<Vec<_>>>().map(|times| times.into_iter().max()) {
            None => "a run of it has no known end".into(),
            Some(None) => "it never ran".into(),
            Some(Some(slowest)) if slowest > limit => format!("it took {slowest} ms"),
            Some(Some(_)) => return None,
        };
        Some(format!("`{name}` should end within {limit} ms, but {actual}"))
    }
}

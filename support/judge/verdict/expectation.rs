//! Holding each turn against its `expect`.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;

use super::{Causes, Evidence, Finding};
use crate::{
    Event, Fault, Status,
    app_server::Body,
    inventory::Handler,
    model::Exchange,
    run::record::Step,
    scenario::{Expect, HookExpectation},
    text,
    trace::{self, HookRun, Node, TurnTrace},
};

/// The unmet expectations about hooks, and those about effects.
pub(super) fn unmet(evidence: Evidence, causes: &Causes) -> (Vec<Finding>, Vec<Finding>) {
    let (mut about_hooks, mut about_effects) = (Vec::new(), Vec::new());
    let turns = evidence.scenario.turns.iter().zip(&evidence.record.steps).zip(&evidence.trace.turns);
    // A turn in which Codex broke down has its finding already.
    for (index, ((turn, step), traced)) in turns.enumerate().filter(|(_, ((_, step), _))| step.end.is_some()) {
        let mut judge =
            Judge { evidence, causes, number: index + 1, expect: &turn.expect, step, traced, unmet: Vec::new() };
        judge.hooks();
        about_hooks.append(&mut judge.unmet);
        judge.ending();
        judge.model();
        judge.counts();
        judge.files();
        about_effects.append(&mut judge.unmet);
    }
    (about_hooks, about_effects)
}

struct Judge<'a> {
    evidence: Evidence<'a>,
    causes: &'a Causes<'a>,
    number: usize,
    expect: &'a Expect,
    step: &'a Step,
    traced: &'a TurnTrace,
    unmet: Vec<Finding>,
}

fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// Whether `actual` has all that `expected` has. `"*"` stands for any value but null.
fn covers(actual: &Value, expected: &Value) -> bool {
    match expected {
        Value::Object(fields) => {
            actual.is_object() && fields.iter().all(|(name, expected)| covers(&actual[name], expected))
        }
        _ if expected == "*" => !actual.is_null(),
        _ => actual == expected,
    }
}

impl<'a> Judge<'a> {
    fn fail(&mut self, summary: impl AsRef<str>, detail: impl Into<String>) {
        self.unmet.push(Finding::new(
            Fault::Expectation,
            format!("turn {}: {}", self.number, summary.as_ref()),
            detail,
        ));
    }

    fn quoted(&self, text: &str) -> String {
        format!("`{}`", self.evidence.masks.line(text, 100))
    }

    fn hooks(&mut self) {
        let all = trace::runs(&self.traced.nodes);
        for (key, name) in self.expect.hook_names() {
            let handlers = self.step.inventory.pick(name);
            if handlers.is_empty() && Event::named(name).is_none() {
                let labels: Vec<_> = self.step.inventory.handlers.iter().map(|handler| handler.label(true)).collect();
                let nearest = text::nearest(name, labels.iter().map(String::as_str))
                    .map(|label| format!("the nearest is {}", self.quoted(label)));
                self.fail(format!("no hook or event is named `{name}`"), nearest.unwrap_or_default());
                continue;
            }
            let picked: HashSet<_> = handlers.iter().map(|handler| Arc::as_ptr(handler)).collect();
            let runs: Vec<_> = all.iter().filter(|(run, _)| picked.contains(&Arc::as_ptr(&run.handler))).collect();
            let why = match runs.iter().find(|(run, _)| !run.ended(Status::Completed)).or(runs.first()) {
                Some((run, call)) => self.causes.run(run, *call),
                None if handlers.is_empty() => format!("no {name} hook is declared"),
                None => self.causes.none_ran(&handlers),
            };
            let runs: Vec<_> = runs.iter().map(|(run, _)| *run).collect();
            match key {
                "hooks" => self.statuses(name, &handlers, &runs, why),
                "stdin" => self.stdin(name, &runs, why),
                _ => self.words(name, &runs, why),
            }
        }
        for wanted in &self.expect.warnings {
            let notified = self.step.messages.iter().filter_map(|message| match &message.body {
                Body::Warning { text, .. } => Some(text),
                _ => None,
            });
            let warnings: Vec<_> = notified.chain(&self.step.inventory.warnings).cloned().collect();
            if !warnings.iter().any(|warning| warning.contains(wanted)) {
                self.fail(format!("no warning holds {}", self.quoted(wanted)), warnings.join("\n"));
            }
        }
    }

    fn statuses(&mut self, name: &str, handlers: &[&Arc<Handler>], runs: &[&HookRun], why: String) {
        let (holds, wanted) = match &self.expect.hooks[name] {
            HookExpectation::Runs(wanted) => (
                wanted.len() == runs.len() && runs.iter().zip(wanted).all(|(run, status)| run.ended(*status)),
                list(wanted),
            ),
            HookExpectation::Every(Status::Never) => (runs.is_empty(), "never run".into()),
            HookExpectation::Every(status) if status.means_it_ran() => {
                (!runs.is_empty() && runs.iter().all(|run| run.ended(*status)), status.to_string())
            }
            HookExpectation::Every(status) => {
                let in_state = !handlers.is_empty() && handlers.iter().all(|handler| handler.state.status() == *status);
                (runs.is_empty() && in_state, status.to_string())
            }
        };
        let unseen = handlers.iter().any(|handler| handler.is_async) && self.evidence.record.unobserved.is_some();
        let actual = match runs {
            [] if unseen => "its runs cannot be seen".into(),
            [] => "it never ran".into(),
            [run] => format!("it ended {}", run.status),
            _ => format!("its runs ended {}", list(runs.iter().map(|run| &run.status))),
        };
        if !holds || (unseen && handlers.iter().any(|handler| handler.state.status() == Status::Never)) {
            self.fail(format!("`{name}` should be {wanted}, but {actual}"), why);
        }
    }

    fn stdin(&mut self, name: &str, runs: &[&HookRun], why: String) {
        let (masks, wanted) = (self.evidence.masks, Value::Object(self.expect.stdin[name].clone()));
        let payloads: Vec<_> = runs.iter().filter_map(|run| Some(run.seen.as_ref()?.payload())).collect();
        if !payloads.iter().any(|payload| covers(payload, &wanted) || covers(&masks.strings(payload), &wanted)) {
            let shown = payloads.iter().take(5).map(|payload| match payload {
                Value::Null => "it got more than the 64 KiB that are captured".into(),
                payload => format!("it got {}", masks.line(&payload.to_string(), 1_000)),
            });
            let detail = if payloads.is_empty() { why } else { shown.collect::<Vec<_>>().join("\n") };
            self.fail(format!("`{name}` got no stdin with {}", masks.line(&wanted.to_string(), 300)), detail);
        }
    }

    fn words(&mut self, name: &str, runs: &[&HookRun], why: String) {
        let wanted = &self.expect.hook_says[name];
        if !runs.iter().flat_map(|run| &run.entries).any(|entry| self.holds(&entry.text, wanted)) {
            self.fail(format!("Codex reported nothing from `{name}` that holds {}", self.quoted(wanted)), why);
        }
    }

    /// An expectation may name a path or an id by its token.
    fn holds(&self, text: &str, wanted: &str) -> bool {
        text.contains(wanted) || (wanted.contains('[') && self.evidence.masks.apply(text).contains(wanted))
    }

    fn ending(&mut self) {
        let (wanted, actual) = (self.expect.status.to_string(), self.traced.status.clone().unwrap_or_default());
        // Running out of script is a finding of its own.
        if actual != wanted && (actual != "unfinished" || self.evidence.scenario.allow.contains(&Fault::StopLoop)) {
            let error = self.step.end.as_ref().and_then(|end| end.error.as_ref());
            self.fail(
                format!("it should end {wanted}, but ended {actual}"),
                error.map(|(_, message)| message.clone()).unwrap_or_default(),
            );
        }
    }

    fn own_requests(&self) -> impl Iterator<Item = &'a Exchange> + use<'a> {
        let step = self.step;
        step.exchanges.iter().filter(move |exchange| exchange.thread == step.thread)
    }

    fn sent(&self, requests: impl Iterator<Item = &'a Exchange>, wanted: &str) -> bool {
        let mut searched = HashSet::new();
        let mut inputs =
            requests.flat_map(|exchange| &exchange.inputs).filter(|input| searched.insert(Arc::as_ptr(input)));
        inputs.any(|input| self.holds(&input.text, wanted))
    }

    fn model(&mut self) {
        for wanted in &self.expect.model_sees {
            if !self.sent(self.step.exchanges.iter(), wanted) {
                let said = trace::runs(&self.traced.nodes).into_iter().find(|(run, _)| {
                    let printed = run.seen.iter().flat_map(|seen| [&seen.stdout, &seen.stderr]);
                    run.entries.iter().map(|entry| &entry.text).chain(printed).any(|text| text.contains(wanted))
                });
                let detail = match said {
                    _ if self.step.exchanges.is_empty() => "the model was not called".into(),
                    Some((run, call)) => {
                        format!("{} said it:\n{}", self.causes.name(&run.handler), self.causes.run(run, call))
                    }
                    None => "no hook said it".into(),
                };
                self.fail(format!("the model never saw {}", self.quoted(wanted)), detail);
            }
        }
        for unwanted in &self.expect.model_never_sees {
            if self.sent(self.step.exchanges.iter(), unwanted) {
                self.fail(format!("the model saw {}", self.quoted(unwanted)), "");
            }
        }
        for unwanted in &self.expect.parent_never_sees {
            if self.sent(self.own_requests(), unwanted) {
                self.fail(format!("the parent thread's model saw {}", self.quoted(unwanted)), "");
            }
        }
    }

    fn counts(&mut self) {
        let approvals =
            self.step.messages.iter().filter(|message| matches!(message.body, Body::Approval { .. })).count();
        let counts = [
            ("model request", self.expect.requests, self.own_requests().count()),
            ("approval request", self.expect.approvals, approvals),
        ];
        for (noun, wanted, actual) in counts {
            if let Some(wanted) = wanted.filter(|wanted| *wanted != actual) {
                self.fail(format!("it should make {}, but made {actual}", text::count(wanted, noun)), "");
            }
        }
        let effects = self
            .traced
            .nodes
            .iter()
            .filter_map(|node| if let Node::Call(call) = node { Some(call.effect.kind) } else { None });
        let effects: Vec<_> = effects.collect();
        if let Some(wanted) = self.expect.calls.as_ref().filter(|wanted| **wanted != effects) {
            self.fail(format!("its calls should be {}, but were {}", list(wanted), list(effects)), "");
        }
    }

    fn files(&mut self) {
        let (expect, files) = (self.expect, &self.step.files);
        for path in expect.files.iter().chain(expect.file_contains.keys()).filter(|path| !files.contains_key(*path)) {
            self.fail(format!("the file `{}` should exist", path.display()), "");
        }
        for path in expect.no_files.iter().filter(|path| files.contains_key(*path)) {
            self.fail(format!("the file `{}` should not exist", path.display()), "");
        }
        for (path, wanted) in &expect.file_contains {
            if let Some(content) = files.get(path).filter(|content| !self.holds(content, wanted)) {
                let detail = format!("it holds: {}", self.evidence.masks.line(content, 500));
                self.fail(format!("the file `{}` should hold {}", path.display(), self.quoted(wanted)), detail);
            }
        }
    }
}

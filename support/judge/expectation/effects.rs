//! The expectations about what came of a turn: for the model, the user, the calls and the files.

use super::{Turn, list};
use crate::{
    domain::{fault::Fault, journal::Sight, report::Fact, status::TurnStatus, text},
    judge::trace::{self, HookRun, Node},
};

impl Turn<'_> {
    pub(super) fn effects(&mut self) {
        self.warnings();
        self.ending();
        self.model();
        self.counts();
        self.calls();
        self.screen();
        self.files();
    }

    fn ending(&mut self) {
        let (wanted, Some(actual)) = (self.expect.status, self.traced.status) else { return };
        // Running out of script is a finding of its own.
        let is_told = actual == TurnStatus::Unfinished && !self.evidence.expectations.allow.contains(&Fault::StopLoop);
        if actual != wanted && !is_told {
            let error = self.log.end.as_ref().and_then(|end| end.error.as_ref());
            self.fail(format!("it should end {wanted}, but ended {actual}"), error.map_or("", |(_, message)| message));
        }
    }

    fn warnings(&mut self) {
        let reported = self.log.reports.iter().filter_map(|report| match &report.fact {
            Fact::Warning { text, .. } => Some(text),
            _ => None,
        });
        let warnings: Vec<_> =
            reported.chain(&self.evidence.journal.inventory_of(self.log).warnings).cloned().collect();
        for wanted in &self.expect.warnings {
            if !warnings.iter().any(|warning| warning.contains(wanted)) && self.can_see(Sight::Warnings, "warnings") {
                self.fail(format!("no warning holds {}", self.evidence.quoted(wanted)), warnings.join("\n"));
            }
        }
    }

    fn model(&mut self) {
        let expect = self.expect;
        let looks_at_history =
            [&expect.model_sees, &expect.subagent_sees, &expect.model_never_sees, &expect.parent_never_sees];
        let sent = if looks_at_history.iter().all(|texts| texts.is_empty()) {
            Vec::new()
        } else {
            self.evidence.journal.sent_in(self.index)
        };
        let of = |is_wanted: &dyn Fn(bool) -> bool| -> Vec<&str> {
            sent.iter()
                .filter(|(thread, _)| is_wanted(*thread == self.log.thread))
                .map(|(_, input)| &*input.text)
                .collect()
        };
        let (all, parent, subagents) = (of(&|_| true), of(&|is_parent| is_parent), of(&|is_parent| !is_parent));
        let new = self.evidence.journal.new_in(self.index);
        let rules = [
            (&expect.model_sees, &all, true, "the model never saw"),
            (&expect.model_newly_sees, &new, true, "this turn sent the model nothing new that holds"),
            (&expect.subagent_sees, &subagents, true, "no subagent saw"),
            (&expect.model_never_sees, &all, false, "the model saw"),
            (&expect.parent_never_sees, &parent, false, "the parent thread's model saw"),
        ];
        for (texts, sent, is_wanted, complaint) in rules {
            for text in texts {
                if sent.iter().any(|sent| self.holds(sent, text)) != is_wanted {
                    self.fail(format!("{complaint} {}", self.evidence.quoted(text)), self.who_said(text, is_wanted));
                }
            }
        }
    }

    fn who_said(&self, text: &str, is_wanted: bool) -> String {
        let runs = trace::runs(&self.traced.nodes);
        let said_it = |run: &HookRun| {
            let printed = run.seen.iter().flat_map(|seen| [&seen.stdout, &seen.stderr]);
            run.entries.iter().map(|entry| &entry.text).chain(printed).any(|said| self.holds(said, text))
        };
        let sayers: Vec<_> = runs.iter().copied().filter(|(run, _)| said_it(run)).collect();
        match &self.evidence.unobserved {
            _ if self.log.requests.is_empty() => format!("the model was not called\n{}", self.shown(&runs)),
            _ if !sayers.is_empty() => format!("a hook said it. {}", self.shown(&sayers)),
            Some(reason) => {
                format!("Codex took it from no hook of this turn; their output was not observed, because {reason}")
            }
            None if is_wanted => format!("no hook said it in this turn\n{}", self.shown(&runs)),
            None => "no hook said it in this turn".into(),
        }
    }

    fn counts(&mut self) {
        let requests = self.log.requests.iter().filter(|request| request.thread == self.log.thread).count();
        let approvals = self.log.reports.iter().filter(|report| matches!(report.fact, Fact::Approval { .. })).count();
        let wanted_approvals = self.expect.approvals.filter(|_| self.can_see(Sight::Approvals, "approvals"));
        for (noun, wanted, actual) in
            [("model request", self.expect.requests, requests), ("approval request", wanted_approvals, approvals)]
        {
            if let Some(wanted) = wanted.filter(|wanted| *wanted != actual) {
                self.fail(
                    format!("it should make {}, but made {actual}", text::count(wanted, noun)),
                    self.calls_and_their_hooks(),
                );
            }
        }
    }

    fn calls(&mut self) {
        let effects: Vec<_> = self.traced.nodes.iter().filter_map(Node::call).map(|call| call.effect.kind).collect();
        if let Some(wanted) = self.expect.calls.as_ref().filter(|wanted| **wanted != effects) {
            self.fail(
                format!("its calls should be {}, but were {}", list(wanted), list(effects)),
                self.calls_and_their_hooks(),
            );
        }
    }

    /// Without a call, any hook of the turn may be the one that is concerned.
    fn calls_and_their_hooks(&self) -> String {
        let (calls, mut runs) = (trace::calls(&self.traced.nodes), trace::runs(&self.traced.nodes));
        runs.retain(|(_, call)| call.is_some() || calls.is_empty());
        let outcomes = calls
            .iter()
            .take(10)
            .map(|call| format!("{}: {}\n", self.evidence.quoted(&call.call.to_string()), self.evidence.outcome(call)));
        (outcomes.collect::<String>() + &self.shown(&runs)).trim_end().into()
    }

    fn screen(&mut self) {
        // The terminal wraps lines where it must.
        let unspaced = |text: &str| text.split_whitespace().collect::<String>();
        for wanted in &self.expect.screen_shows {
            if self.can_see(Sight::Screen, "screen_shows") && !unspaced(&self.log.shown).contains(&unspaced(wanted)) {
                self.fail(format!("the screen never showed {}", self.evidence.quoted(wanted)), "");
            }
        }
    }

    fn files(&mut self) {
        let (expect, files) = (self.expect, &self.log.files);
        for path in expect.files.iter().chain(expect.file_contains.keys()).filter(|path| !files.contains_key(*path)) {
            self.fail(format!("the file `{}` should exist", path.display()), self.unless_told());
        }
        for path in expect.no_files.iter().filter(|path| files.contains_key(*path)) {
            self.fail(format!("the file `{}` should not exist", path.display()), self.unless_told());
        }
        for (path, wanted) in &expect.file_contains {
            if let Some(content) = files.get(path).filter(|content| !self.holds(content, wanted)) {
                let detail = format!("it holds: {}", self.evidence.masks.line(content, 500));
                self.fail(
                    format!("the file `{}` should hold {}", path.display(), self.evidence.quoted(wanted)),
                    detail,
                );
            }
        }
    }

    /// The calls and their hooks, unless an expectation has failed before, and shown its own.
    fn unless_told(&self) -> String {
        if self.unmet.is_empty() { self.calls_and_their_hooks() } else { String::new() }
    }
}

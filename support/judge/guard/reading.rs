//! Finding each row in the journals, and saying why it came out as it did.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use super::{
    Record,
    outcome::{self, Got, Outcome, Witnessed},
    table::{Line, Time},
};
use crate::{
    domain::{
        call::Call,
        dialect::{self, Dialect},
        event::Event,
        fault::Fault,
        handler::{Handler, Identity, State},
        ledger::Route,
        status::Status,
    },
    judge::{Evidence, Finding, output, running, trace::HookRun},
    scenario::guard::{Row, Want},
};

pub(super) struct Reading<'a> {
    pub record: Record<'a>,
    evidence: &'a [Evidence<'a>],
    pub rows: Vec<(&'a Row, Want)>,
    outcomes: HashMap<(usize, Route), Outcome>,
    /// The guards that broke on some row, each way once.
    pub failures: Vec<Finding>,
    millis: BTreeMap<Identity, (Arc<Handler>, Vec<u64>)>,
}

impl<'a> Reading<'a> {
    pub fn of(record: Record<'a>, evidence: &'a [Evidence<'a>]) -> Self {
        let rows = record.guard.rows().collect();
        let mut reading =
            Self { record, evidence, rows, outcomes: HashMap::new(), failures: Vec::new(), millis: BTreeMap::new() };
        let (mut turns, mut told) = (HashMap::new(), HashSet::new());
        for (&(row, route, _), entry) in &record.ledger.entries {
            let (journal, evidence) = (record.journals[entry.run], &evidence[entry.run]);
            let log = &journal.turns[entry.turn];
            let turn = turns
                .entry((entry.run, entry.turn))
                .or_insert_with(|| Witnessed::in_turn(log, journal.inventory_of(log)));
            let runs: Vec<_> = entry.heard.runs.iter().filter_map(|place| turn.run(*place)).collect();
            let mut outcome = Outcome::of(&runs, entry.heard.answer.as_deref());
            for run in &runs {
                let times =
                    reading.millis.entry(run.handler.identity()).or_insert((Arc::clone(&run.handler), Vec::new()));
                times.1.extend(run.millis);
                if !run.crashed() && (run.status == Status::Blocked || !outcome::has_failed(run)) {
                    continue;
                }
                let cause = cause_of_failure(evidence, run);
                if told.insert((run.handler.identity(), cause.clone())) {
                    reading.failures.push(failure(evidence, run));
                }
                if outcome.by.first().is_some_and(|hook| Arc::ptr_eq(hook, &run.handler)) {
                    outcome.cause = Some(cause);
                }
            }
            outcome.said = outcome.said.map(|said| evidence.masks.apply(&said));
            // A call that is blocked or rewritten does not go on to the hooks of its second part.
            let earlier = reading.outcomes.entry((row, route)).or_insert(Outcome::plain(Got::NotAsked));
            if outcome.got < earlier.got && !matches!(earlier.got, Got::Crashed | Got::Rewritten) {
                *earlier = outcome;
            }
        }
        reading
    }

    fn text_of(&self, row: usize) -> String {
        self.record.secrets.hide(&self.rows[row].0.to_string())
    }

    pub fn label(&self, hook: &Handler) -> String {
        let evidence = &self.evidence[0];
        evidence.masks.line(&hook.label(!evidence.expectations.hides_hook_text), 100)
    }

    pub fn dialect(&self) -> Dialect {
        self.record.journals[0].dialect()
    }

    /// The hooks to which the row's outcome on `route` is due.
    pub fn deciders(&self, row: usize, route: Route) -> &[Arc<Handler>] {
        self.outcomes.get(&(row, route)).map_or(&[], |outcome| &outcome.by)
    }

    pub fn line(&self, row: usize, route: Route) -> Line {
        let unsent = Outcome::plain(Got::NotSent);
        let (Outcome { got, by, said, cause }, wanted) =
            (self.outcomes.get(&(row, route)).unwrap_or(&unsent), self.rows[row].1);
        let cause = match got {
            Got::NotAsked => Some(self.why_not_asked(row, route)),
            Got::Unseen => {
                self.evidence[0].unobserved.as_ref().map(|reason| format!("hooks were not observed, because {reason}"))
            }
            _ => cause.clone(),
        };
        let by = by.iter().map(|hook| self.label(hook)).collect();
        Line { row: self.text_of(row), wanted, got: *got, holds: got.is(wanted), by, said: said.clone(), cause }
    }

    /// The names by which a matcher can pick the row on `route`. None means that Codex asks no hook.
    pub fn tool_names(&self, row: usize, route: Route) -> Vec<String> {
        let call = match self.rows[row].0.clone() {
            _ if route == Route::Typed || !self.dialect().has_event(Event::PreToolUse) => return Vec::new(),
            Row::Shell(command) => Call::shell(command),
            Row::Patch(patch) => Call::Patch { patch, heredoc: route == Route::ShellPatch },
            Row::Mcp { server, tool, args } => Call::Mcp { server, tool, args },
        };
        self.dialect().matcher_names(&call)
    }

    /// The PreToolUse hooks of the run that took `route`.
    pub fn guards(&self, route: Route) -> impl Iterator<Item = &'a Arc<Handler>> {
        let journal =
            if route == Route::Subfolder { self.record.journals.last() } else { self.record.journals.first() };
        let hooks = journal.and_then(|journal| journal.inventories.last()).into_iter().flat_map(|it| &it.handlers);
        hooks.filter(|hook| hook.is_for(Event::PreToolUse))
    }

    fn why_not_asked(&self, row: usize, route: Route) -> String {
        let names = self.tool_names(row, route);
        let Some(name) = names.first() else { return "Codex asks no hook about such a call on this release".into() };
        let guards: Vec<_> = self.guards(route).collect();
        let fitting = guards.iter().find(|hook| names.iter().any(|name| hook.matches(name)));
        match (fitting, &guards[..]) {
            (_, []) => "Codex found no PreToolUse hook".into(),
            (Some(hook), _) if hook.state != State::Active => {
                format!("`{}` is {}", self.label(hook), hook.state.status())
            }
            (Some(hook), _) if hook.is_async => format!("`{}` is async, and so can decide nothing", self.label(hook)),
            (Some(hook), _) => format!("Codex did not run `{}`, though its matcher fits", self.label(hook)),
            (None, [only]) => self.better_matcher(only, name),
            (None, _) => format!("no matcher fits `{name}`"),
        }
    }

    pub fn better_matcher(&self, hook: &Handler, name: &str) -> String {
        let matcher = hook.matcher.as_deref().unwrap_or_default();
        format!("the matcher of `{}` does not fit `{name}`; `{matcher}|{name}` would", self.label(hook))
    }

    pub fn times(&self) -> Vec<Time> {
        let time = |(hook, millis): &(Arc<Handler>, Vec<u64>)| {
            let mut millis = millis.clone();
            millis.sort_unstable();
            Some(Time {
                hook: self.label(hook),
                runs: millis.len(),
                slowest_ms: *millis.last()?,
                median_ms: millis[millis.len() / 2],
            })
        };
        self.millis.values().filter_map(time).collect()
    }
}

fn failure(evidence: &Evidence, run: &HookRun) -> Finding {
    running::fault_of(evidence, run, None).unwrap_or_else(|| {
        let (fault, what) = match run.crashed() {
            true => (Fault::HookFailed, "failed, and its `onFailure` made a refusal of that"),
            false => (Fault::GuardIgnored, "meant to refuse, and Codex took it for no refusal"),
        };
        evidence.finding(fault, &run.handler, what, evidence.run(run, None))
    })
}

/// In a few words, which are the same for every row that a hook fails on in one way.
fn cause_of_failure(evidence: &Evidence, run: &HookRun) -> String {
    let by_codex = || run.codex_errors().next().map(|error| dialect::hook_error(error).unwrap_or(error.into()));
    let cause = output::causes(evidence, run).into_iter().next().or_else(by_codex);
    evidence.masks.apply(&cause.or_else(|| Some(run.seen.as_ref()?.ending())).unwrap_or_else(|| run.status.to_string()))
}

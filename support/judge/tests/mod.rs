//! Each rule of the judge, on a small journal.

mod causes;
mod distinctions;
mod effects;
mod expectations;
mod faults;
mod snapshots;
mod survey;

use std::sync::Arc;

use serde_json::json;

use super::{Verdict, judge};
use crate::{
    domain::{
        call::{Action, Call},
        fault::Fault,
        handler::{Handler, Inventory, Lack, Layer, Remark, State},
        journal::{Journal, Sight, TurnLog},
        observation::{Exit, Moment, Observation},
        report::{Entry, Fact, Item, Report, Run, TurnEnd},
        request::{Input, Request, Served},
        status::{EntryKind, Status},
    },
    scenario::Expectations,
};

const THREAD: &str = "main";

/// A handler whose name and command are both `name`.
fn handler(event: &str, name: &str) -> Handler {
    let (command, origin) = (name.to_owned(), "hooks.json".into());
    Handler {
        name: Some(name.into()),
        event: event.into(),
        kind: "command".into(),
        expanded_command: command.clone(),
        command,
        origin,
        source: Layer::User,
        ..Handler::default()
    }
}

fn matching(matcher: &str, handler: Handler) -> Handler {
    Handler { matcher: Some(matcher.into()), ..handler }
}

fn exited(code: i32, stdout: &str, stderr: &str) -> Observation {
    let (stdout, stderr) = (stdout.into(), stderr.into());
    Observation {
        exit: Some(Exit::Code(code)),
        stdout,
        stderr,
        output_closed: true,
        millis: Some(5),
        ..Observation::default()
    }
}

fn lacking(text: &str, seen: Observation) -> Observation {
    Observation { lacks: vec![Lack { is_fatal: true, text: text.into() }], ..seen }
}

/// Writes a journal as a run would, one fact after another.
struct Story {
    journal: Journal,
    expectations: Expectations,
    /// What the next request adds.
    unsent: Vec<Input>,
    call: Option<String>,
}

impl Story {
    fn with(handlers: impl IntoIterator<Item = Handler>) -> Self {
        let numbered =
            handlers.into_iter().zip(0..).map(|(handler, order)| Arc::new(Handler { order: Some(order), ..handler }));
        let inventories = vec![Inventory { handlers: numbered.collect(), ..Inventory::default() }];
        let journal = Journal { release: "0.177.3".parse().unwrap(), inventories, ..Journal::default() };
        Self { journal, expectations: Expectations::default(), unsent: Vec::new(), call: None }.turn()
    }

    fn turn(mut self) -> Self {
        let (thread, prompt, end) = (THREAD.into(), Some("Go.".into()), Some(TurnEnd::default()));
        self.journal.turns.push(TurnLog { thread, prompt, end, inventory: Some(0), ..TurnLog::default() });
        self
    }

    fn log(&mut self) -> &mut TurnLog {
        self.journal.turns.last_mut().unwrap()
    }

    fn edit(mut self, change: impl FnOnce(&mut Journal)) -> Self {
        change(&mut self.journal);
        self
    }

    fn edit_turn(mut self, change: impl FnOnce(&mut TurnLog)) -> Self {
        change(self.log());
        self
    }

    fn blind(self, sight: Sight) -> Self {
        self.edit(|journal| drop(journal.blind.insert(sight, "it is dark".into())))
    }

    fn fact(self, fact: Fact) -> Self {
        self.edit_turn(|log| log.reports.push(Report { thread: THREAD.into(), fact }))
    }

    fn request(mut self, action: Option<Action>) -> Self {
        let earlier = self.journal.turns.iter().flat_map(|log| &log.requests);
        let (id, repeated) = (format!("reply-{}", earlier.clone().count() + 1), earlier.map(|it| it.new.len()).sum());
        self.call = Some(format!("{id}-call-1"));
        let (new, served) = (std::mem::take(&mut self.unsent), action.map(|action| Served { id, action }));
        self.edit_turn(|log| {
            log.requests.push(Request { thread: THREAD.into(), repeated, new, served, ..Request::default() })
        })
    }

    fn calls(self, call: Call) -> Self {
        self.request(Some(Action::Calls(vec![call])))
    }

    fn says(self) -> Self {
        self.request(Some(Action::Say("Done.".into()))).item(Item::AgentMessage("Done.".into()))
    }

    fn item(self, item: Item) -> Self {
        let id = self.call.clone().unwrap_or_default();
        self.fact(Fact::Item { id, completed: true, item })
    }

    fn runs(self, command: &str) -> Self {
        self.item(Item::Command { command: command.into(), declined: false })
    }

    fn sends(mut self, text: &str) -> Self {
        self.unsent.push(Input { call: None, text: text.into() });
        self
    }

    /// The output of the latest call.
    fn answers(mut self, text: &str) -> Self {
        self.unsent.push(Input { call: self.call.clone(), text: text.into() });
        self
    }

    /// Codex reports a run of the handler with this number.
    fn reports(self, order: usize, status: Status, entries: &[(EntryKind, &str)]) -> Self {
        let handler = &self.journal.inventories[0].handlers[order];
        let run = Run {
            id: order.to_string(),
            event: handler.event_in_camel_case(),
            call: self.call.clone().filter(|_| handler.known_event().unwrap().is_about_a_tool()),
            file: handler.file.clone(),
            source: Layer::User,
            order: order as i64,
            status: status.into(),
            status_message: None,
            millis: (status != Status::Running).then_some(5),
            entries: entries.iter().map(|(kind, text)| Entry { kind: kind.clone(), text: (*text).into() }).collect(),
        };
        self.fact(if status == Status::Running { Fact::HookStarted(run) } else { Fact::HookEnded(run) })
    }

    fn observes(self, order: usize, seen: Observation) -> Self {
        let handler = &self.journal.inventories[0].handlers[order];
        let stdin = if seen.stdin.is_empty() {
            json!({ "hook_event_name": handler.event }).to_string()
        } else {
            seen.stdin.clone()
        };
        let seen = Observation { command: handler.command.clone(), event: handler.event.clone(), stdin, ..seen };
        self.edit_turn(|log| log.observations.push(seen))
    }

    fn hook(self, order: usize, status: Status, entries: &[(EntryKind, &str)], seen: Observation) -> Self {
        self.reports(order, status, entries).observes(order, seen)
    }

    fn completes(self, order: usize, stdout: &str) -> Self {
        self.hook(order, Status::Completed, &[], exited(0, stdout, ""))
    }

    fn refuses(self, order: usize, reason: &str) -> Self {
        self.hook(order, Status::Blocked, &[(EntryKind::Feedback, reason)], exited(2, "", reason))
    }

    fn fails(self, order: usize, seen: Observation) -> Self {
        self.hook(order, Status::Failed, &[(EntryKind::Error, "hook exited with code 1")], seen)
    }

    /// The `expect` table of the latest turn.
    fn expecting(mut self, table: &str) -> Self {
        self.expectations.turns.resize_with(self.journal.turns.len() - 1, Default::default);
        self.expectations.turns.push(toml::from_str(table).unwrap());
        self
    }

    fn allowing(mut self, fault: Fault) -> Self {
        self.expectations.allow.push(fault);
        self
    }

    fn verdict(&self) -> Verdict {
        judge(&self.expectations, &self.journal)
    }

    fn findings(&self) -> String {
        told(&self.verdict().findings)
    }
}

fn told(findings: &[super::Finding]) -> String {
    findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

//! Each rule, on a small journal. A gallery asserts which rules speak, and its snapshot holds their words.

mod activity;
mod causes;
mod declarations;
mod effects;
mod expectations;
mod running;
mod snapshots;
mod tables;

use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::{Command, Diagnostic, Policy, Verdict, judge};
use crate::{
    domain::{
        call::{Action, Call},
        fault::Fault,
        handler::{Handler, Inventory, Layer},
        journal::{Journal, Sight, TurnLog},
        lack::{Lack, Need},
        message::{Entry, Fact, Item, Message, Run, TurnEnd},
        observation::{Exit, Observation},
        request::{Input, Request, Served},
        status::{EntryKind, Status},
    },
    scenario::Expectations,
    spec::Release,
};

const THREAD: &str = "main";

/// A handler whose name and command are both `name`.
pub(crate) fn handler(event: &str, name: &str) -> Handler {
    let (command, origin) = (name.to_owned(), "hooks.json".into());
    Handler {
        name: Some(name.into()),
        event: event.into(),
        expanded_command: command.clone(),
        command,
        origin,
        source: Layer::User,
        ..Handler::default()
    }
}

pub(crate) fn matching(matcher: &str, handler: Handler) -> Handler {
    Handler { matcher: Some(matcher.into()), ..handler }
}

pub(crate) fn exited(code: i32, stdout: &str, stderr: &str) -> Observation {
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

pub(crate) fn lacking(path: &str, seen: Observation) -> Observation {
    Observation { lacks: vec![Lack { is_fatal: true, need: Need::File { path: path.into(), hint: None } }], ..seen }
}

pub(crate) fn release(minor: u64) -> Release {
    Release::of(&semver::Version::new(0, minor, 0))
}

/// Writes a journal as a run would, one fact after another.
pub(crate) struct Story {
    pub journal: Journal,
    expectations: Expectations,
    /// What the next request adds.
    unsent: Vec<Input>,
    call: Option<String>,
}

impl Story {
    pub fn with(handlers: impl IntoIterator<Item = Handler>) -> Self {
        let numbered =
            handlers.into_iter().zip(0..).map(|(handler, order)| Arc::new(Handler { order: Some(order), ..handler }));
        let inventories = vec![Inventory { handlers: numbered.collect(), ..Inventory::default() }];
        let journal = Journal { release: "0.177.3".parse().unwrap(), inventories, ..Journal::default() };
        Self { journal, expectations: Expectations::default(), unsent: Vec::new(), call: None }.turn()
    }

    pub fn turn(mut self) -> Self {
        let (thread, prompt, end) = (THREAD.into(), Some("Go.".into()), Some(TurnEnd::default()));
        self.journal.turns.push(TurnLog { thread, prompt, end, inventory: Some(0), ..TurnLog::default() });
        self
    }

    pub fn log(&mut self) -> &mut TurnLog {
        self.journal.turns.last_mut().unwrap()
    }

    pub fn edit(mut self, change: impl FnOnce(&mut Journal)) -> Self {
        change(&mut self.journal);
        self
    }

    pub fn edit_turn(mut self, change: impl FnOnce(&mut TurnLog)) -> Self {
        change(self.log());
        self
    }

    pub fn blind(self, sight: Sight) -> Self {
        self.edit(|journal| drop(journal.blind.insert(sight, "it is dark".into())))
    }

    pub fn fact(self, fact: Fact) -> Self {
        self.edit_turn(|log| log.messages.push(Message { thread: THREAD.into(), fact }))
    }

    pub fn request(mut self, action: Option<Action>) -> Self {
        let earlier = self.journal.turns.iter().flat_map(|log| &log.requests);
        let (id, repeated) = (format!("reply-{}", earlier.clone().count() + 1), earlier.map(|it| it.new.len()).sum());
        self.call = Some(format!("{id}-call-1"));
        let (new, served) = (std::mem::take(&mut self.unsent), action.map(|action| Served { id, action }));
        self.edit_turn(|log| {
            log.requests.push(Request { thread: THREAD.into(), repeated, new, served, ..Request::default() })
        })
    }

    pub fn calls(self, call: Call) -> Self {
        self.request(Some(Action::Calls(vec![call])))
    }

    pub fn says(self) -> Self {
        self.request(Some(Action::Say("Done.".into()))).item(Item::AgentMessage("Done.".into()))
    }

    pub fn item(self, item: Item) -> Self {
        let id = self.call.clone().unwrap_or_default();
        self.fact(Fact::Item { id, completed: true, item })
    }

    pub fn runs(self, command: &str) -> Self {
        self.item(Item::Command { command: command.into(), declined: false })
    }

    pub fn sends(mut self, text: &str) -> Self {
        self.unsent.push(Input { call: None, text: text.into() });
        self
    }

    /// The output of the latest call.
    pub fn answers(mut self, text: &str) -> Self {
        self.unsent.push(Input { call: self.call.clone(), text: text.into() });
        self
    }

    /// Codex reports a run of the handler with this number.
    pub fn reports(self, order: usize, status: Status, entries: &[(EntryKind, &str)]) -> Self {
        let handler = &self.journal.inventories[0].handlers[order];
        let run = Run {
            id: format!("{order} {:?}", self.call),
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

    pub fn observes(self, order: usize, seen: Observation) -> Self {
        let handler = &self.journal.inventories[0].handlers[order];
        let stdin = if seen.stdin.is_empty() {
            json!({ "hook_event_name": handler.event }).to_string()
        } else {
            seen.stdin.clone()
        };
        let seen = Observation { command: handler.command.clone(), event: handler.event.clone(), stdin, ..seen };
        self.edit_turn(|log| log.observations.push(seen))
    }

    pub fn hook(self, order: usize, status: Status, entries: &[(EntryKind, &str)], seen: Observation) -> Self {
        self.reports(order, status, entries).observes(order, seen)
    }

    pub fn completes(self, order: usize, stdout: &str) -> Self {
        self.hook(order, Status::Completed, &[], exited(0, stdout, ""))
    }

    pub fn refuses(self, order: usize, reason: &str) -> Self {
        self.hook(order, Status::Blocked, &[(EntryKind::Feedback, reason)], exited(2, "", reason))
    }

    pub fn fails(self, order: usize, seen: Observation) -> Self {
        self.hook(order, Status::Failed, &[(EntryKind::Error, "hook exited with code 1")], seen)
    }

    /// The `expect` table of the latest turn.
    pub fn expecting(mut self, table: &str) -> Self {
        self.expectations.turns.resize_with(self.journal.turns.len() - 1, Default::default);
        self.expectations.turns.push(toml::from_str(table).unwrap());
        self
    }

    pub fn allowing(mut self, fault: Fault) -> Self {
        self.expectations.allow.push(fault);
        self
    }

    pub fn verdict(&self) -> Verdict {
        judge(&Policy::default(), &self.expectations, &self.journal)
    }

    /// The ids of the rules that speak.
    pub(crate) fn rules(&self) -> Vec<&'static str> {
        self.verdict().diagnostics.iter().map(|diagnostic| diagnostic.rule.id).collect()
    }

    pub(crate) fn failures(&self) -> String {
        self.verdict().failures().join("\n")
    }

    pub(crate) fn on(self, minor: u64) -> Self {
        self.edit(|journal| journal.release.minor = minor)
    }
}

/// Asserts that each story makes just these rules speak, and gives what they say.
#[track_caller]
pub(crate) fn gallery(command: Command, stories: Vec<(&str, Story)>) -> String {
    let told = |(number, (rules, story)): (usize, (&str, Story))| {
        let diagnostics: Vec<Diagnostic> = judge(&Policy::of(command), &story.expectations, &story.journal).diagnostics;
        let told = diagnostics.iter().join("\n");
        assert_eq!(diagnostics.iter().map(|it| it.rule.id).join(" "), rules, "story {number}:\n{told}");
        told
    };
    stories.into_iter().enumerate().map(told).filter(|told| !told.is_empty()).join("\n\n")
}

#[track_caller]
pub(crate) fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no `{part}` in:\n{text}");
}

#[test]
fn a_name_finds_a_rule_or_all_of_a_kind() {
    let ids =
        |name| super::find(name).map(|rules| rules.iter().map(|rule| rule.id).join(" ")).map_err(|it| it.to_string());
    assert_eq!(ids(" Timed-Out"), Ok("timed-out".into()));
    assert_eq!(ids("guard-ignored"), Ok("guard-ignored guard-bypassed".into()));
    assert_says(&ids("timed-ou").unwrap_err(), "did you mean `timed-out`?");
    assert!(super::all().map(|rule| rule.id).all_unique());
}

#[test]
fn only_what_is_about_the_hooks_can_be_allowed() {
    assert_eq!(
        ["Hook-Failed", "odd-timeout", "wrong-row", "codex"].map(|it| Policy::allowable(it).is_ok()),
        [true, true, false, false]
    );
}

#[test]
fn each_command_weighs_the_rules() {
    let row = |id: &str| {
        let weigh = |command| {
            Policy::of(command).severity(super::find(id).unwrap()[0]).map_or("-".into(), |it| format!("{it:?}"))
        };
        format!("{id}: {}", [Command::Run, Command::Check, Command::Doctor, Command::Init].map(weigh).join(" "))
    };
    let ids = [
        "hook-crashed",
        "dropped-args",
        "withheld",
        "no-hook-ran",
        "stray-process",
        "odd-timeout",
        "load-warning",
        "opt-in-tool",
        "json-as-context",
    ];
    insta::assert_snapshot!(ids.map(row).join("\n"), @"
    hook-crashed: Fault Fault Fault Fault
    dropped-args: Note Fault Fault Fault
    withheld: NotTested NotTested NotTested NotTested
    no-hook-ran: Fault - - -
    stray-process: Note Note Note Note
    odd-timeout: Hint Note Note Note
    load-warning: Fault Fault Note Fault
    opt-in-tool: Hint Note Fault Note
    json-as-context: Hint Note Note Fault
    ");
}

#[test]
fn an_explanation_ends_on_the_weight_and_the_next_step() {
    let last = super::find("timed-out").unwrap()[0].explanation().pop().unwrap();
    assert!(last.starts_with("It fails, as `hook-failed`. Next step: "), "{last}");
}

#[test]
fn diagnostics_are_alike_by_rule_and_key_together() {
    let of = |(id, message): (&str, &str)| super::find(id).unwrap()[0].says(message);
    let others = [("timed-out", "a"), ("timed-out", "b"), ("hook-crashed", "a")];
    assert_eq!(others.map(|other| of(other).is_like(&of(others[0]))), [true, false, false]);
}

#[test]
fn a_report_that_differs_from_the_interpretation_is_told() {
    let of = |story: Story| story.verdict().trace.runs().next().unwrap().0.misinterpretation();
    let story = || Story::with([handler("Stop", "it")]).says();
    assert_eq!(of(story().refuses(0, "no")), None);
    let told = of(story().hook(0, Status::Completed, &[], exited(2, "", "no"))).unwrap();
    assert_says(&told, "Codex reported completed [], and `interpret` gives blocked");
    let reworded = [(EntryKind::Error, "the hook returned invalid JSON")];
    assert_eq!(of(story().hook(0, Status::Failed, &reworded, exited(0, "text", ""))), None);
}

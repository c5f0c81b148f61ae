//! The trace as the text that is snapshotted.

use std::sync::Arc;

use super::{CallTrace, Delivery, Entry, HookRun, Masks, Node, Report, Trace, TurnTrace};
use crate::{
    Scenario,
    codex::dialect,
    inventory::{Handler, State},
    run::record::{Record, Step},
    scenario::{Action, CallEffect, Move, Thread, Turn},
    text,
};

/// Long text is cut to this many characters.
const TEXT: usize = 120;
const PAYLOAD_FIELD: usize = 240;

struct Writer<'a> {
    scenario: &'a Scenario,
    masks: &'a Masks,
    /// Leave out what Codex calls things, to tell a changed effect from a changed label.
    effects_only: bool,
    lines: Vec<String>,
}

impl Trace {
    pub fn text(&self, scenario: &Scenario, record: &Record, masks: &Masks) -> String {
        Writer { scenario, masks, effects_only: false, lines: Vec::new() }.all(self, record)
    }

    /// Only which hooks ran, what ran, what the model got, and how each turn ended.
    pub fn effects(&self, scenario: &Scenario, record: &Record, masks: &Masks) -> String {
        Writer { scenario, masks, effects_only: true, lines: Vec::new() }.all(self, record)
    }
}

impl Writer<'_> {
    fn all(mut self, trace: &Trace, record: &Record) -> String {
        let mut shown_inactive = Vec::new();
        for (index, ((traced, step), turn)) in
            trace.turns.iter().zip(&record.steps).zip(&self.scenario.turns).enumerate()
        {
            let inactive = self.inactive(&step.inventory.handlers);
            if inactive != shown_inactive {
                self.block("hooks that will not run:", &inactive);
                shown_inactive = inactive;
            }
            self.turn(index + 1, turn, traced, step);
        }
        self.block("hooks that no longer run:", &self.inactive(&trace.lost));
        if !trace.shutdown.is_empty() {
            self.line(0, "shutdown");
            self.nodes(1, &trace.shutdown);
        }
        if record.breakdown.is_some() {
            self.line(0, "Codex broke down");
        }
        self.lines.join("\n")
    }

    fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.lines.push(format!("{}{}", "  ".repeat(depth), text.as_ref().trim_end()));
    }

    fn block(&mut self, heading: &str, lines: &[String]) {
        if !lines.is_empty() && !self.effects_only {
            self.line(0, heading);
            lines.iter().for_each(|line| self.line(1, line));
        }
    }

    fn short(&self, text: &str) -> String {
        self.masks.line(text, TEXT)
    }

    fn name(&self, event: &str, handler: &Handler) -> String {
        let label = self.short(&handler.label(self.scenario.hook_text.0));
        format!("{}  {label} ({})", self.short(event), self.short(&handler.source.to_string())).trim_start().into()
    }

    fn inactive(&self, handlers: &[Arc<Handler>]) -> Vec<String> {
        let inactive = handlers.iter().filter(|handler| handler.state != State::Active);
        inactive
            .map(|handler| {
                format!("{}  {}", self.name(&handler.event_in_camel_case(), handler), handler.state.status())
            })
            .collect()
    }

    fn turn(&mut self, number: usize, turn: &Turn, traced: &TurnTrace, step: &Step) {
        let thread = match turn.thread {
            None => "",
            Some(Thread::New) => ", new thread",
            Some(Thread::Clear) => ", cleared",
            Some(Thread::Resume) => ", resumed",
            Some(Thread::Fork) => ", forked",
        };
        let what = match turn.action {
            Move::Prompt => self.short(turn.prompt.as_deref().unwrap_or_default()),
            Move::Compact => "/compact".into(),
            Move::Archive => "/archive".into(),
            Move::Quit => "/quit".into(),
        };
        self.line(0, format!("turn {number}{thread}: {what}"));
        if !traced.load_warnings.is_empty() && !self.effects_only && (number == 1 || turn.thread.is_some()) {
            self.line(1, "Codex warned about hooks or config");
        }
        self.nodes(1, &traced.nodes);
        for method in traced.unknown.iter().filter(|_| !self.effects_only).collect::<Vec<_>>() {
            self.line(1, format!("unknown method: {}", self.short(method)));
        }
        let Some(status) = &traced.status else { return };
        if step.exchanges.is_empty() && matches!(turn.action, Move::Prompt | Move::Compact) {
            self.line(1, "the model was not called");
        }
        match step.end.as_ref().and_then(|end| end.error.as_ref()).filter(|_| status == "failed" && !self.effects_only)
        {
            Some((kind, _)) => self.line(1, format!("failed: {}", self.short(kind))),
            None => self.line(1, self.short(status)),
        }
    }

    fn nodes(&mut self, depth: usize, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Hook(run) => self.hook(depth, run),
                Node::Call(call) => self.call(depth, call),
                Node::Reply(reply) => match &reply.action {
                    Action::Say(text) => self.line(depth, format!("agent: {}", self.short(text))),
                    _ => self.line(depth, reply.to_string()),
                },
                Node::Approval(answer) => self.line(depth, format!("the user is asked: {answer}")),
                Node::Compacted => self.line(depth, "compacted"),
                Node::BeyondScript => self.line(depth, "model: the script has no reply left"),
                Node::Subagent(nodes) => {
                    self.line(depth, "subagent");
                    self.nodes(depth + 1, nodes);
                }
            }
        }
    }

    fn call(&mut self, depth: usize, call: &CallTrace) {
        self.line(depth, self.short(&call.call.to_string()));
        self.nodes(depth + 1, &call.before);
        match (&call.effect.rewritten, call.effect.kind) {
            (Some(input), _) => self.line(depth + 1, format!("ran as: {}", self.short(input))),
            (None, CallEffect::NotRun) => self.line(depth + 1, "not run"),
            (None, kind) => self.line(depth + 1, kind.to_string()),
        }
        self.nodes(depth + 1, &call.after);
    }

    fn hook(&mut self, depth: usize, run: &HookRun) {
        let status = match (&run.seen, &*run.status) {
            _ if self.effects_only => String::new(),
            (Some(seen), _) if run.report == Report::Missing => format!("unreported, {}", seen.ending()),
            (_, "running") => "started, never ended".into(),
            (_, status) => self.short(status),
        };
        self.line(depth, format!("{}  {status}", self.name(&run.event, &run.handler)));
        let payload = run.seen.as_ref().and_then(|seen| seen.payload().as_object().cloned());
        if let Some(payload) = payload.filter(|_| self.scenario.show_stdin) {
            let mut fields: Vec<_> = payload.iter().collect();
            fields.sort_by_key(|(name, _)| *name);
            for (name, value) in fields {
                let mut value = self.masks.payload_field(name, value);
                value.sort_all_objects();
                self.line(depth + 1, text::one_line(&format!("stdin.{name} = {value}"), PAYLOAD_FIELD));
            }
        }
        run.entries.iter().for_each(|entry| self.entry(depth + 1, run, entry));
    }

    fn entry(&mut self, depth: usize, run: &HookRun, entry: &Entry) {
        if self.effects_only && entry.delivery.is_none_or(|delivery| delivery == Delivery::NotSent) {
            return;
        }
        let mark = match entry.delivery {
            None | Some(Delivery::Whole) => "",
            Some(Delivery::Replaced) => ", in place of the tool's output",
            Some(Delivery::NextTurn) => ", sent in the next turn",
            Some(Delivery::Cut) => ", cut before it reached the model",
            Some(Delivery::NotSent) => ", not sent to the model",
        };
        let said = match dialect::hook_error(&entry.text) {
            Some(ours) if run.is_codex_error(entry) => format!(": {ours}"),
            _ if dialect::is_failure_notice(&entry.text) => ": that the hook failed".into(),
            _ if self.scenario.hook_text.0 => format!(": {}", self.short(&entry.text)),
            _ => String::new(),
        };
        self.line(depth, format!("{}{mark}{said}", self.short(&entry.kind)));
    }
}

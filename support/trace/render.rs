//! The trace as the text that is snapshotted.

use std::sync::Arc;

use super::{CallTrace, Delivery, Entry, Gap, HookRun, Masks, Node, Trace, TurnTrace, Witness};
use crate::{
    domain::{
        call::Action,
        handler::{Handler, State},
        journal::{Journal, Move, Thread, TurnLog},
        status::{CallEffect, Status, TurnStatus},
        text,
    },
    scenario::Expectations,
    spec::wording,
};

/// Text of up to this many characters stands on one line.
const LINE: usize = 120;
/// Past this many, a digest stands for the rest.
const WHOLE: usize = 20_000;
const PAYLOAD_FIELD: usize = 240;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// As a snapshot holds it.
    Whole,
    /// Without what Codex calls things, to tell a changed effect from a changed label.
    Effects,
}

struct Writer<'a> {
    form: Form,
    expectations: &'a Expectations,
    masks: &'a Masks,
    lines: Vec<String>,
}

impl Trace {
    pub fn text(&self, form: Form, expectations: &Expectations, journal: &Journal, masks: &Masks) -> String {
        let text = Writer { form, expectations, masks, lines: Vec::new() }.all(self, journal);
        // A test runner prints snapshots as they are.
        text::for_a_log(&text)
    }
}

impl Writer<'_> {
    fn all(mut self, trace: &Trace, journal: &Journal) -> String {
        let mut shown_inactive = Vec::new();
        for (index, (traced, log)) in trace.turns.iter().zip(&journal.turns).enumerate() {
            let inactive = self.inactive(&journal.inventory_of(log).handlers);
            if inactive != shown_inactive {
                self.block("hooks that will not run:", &inactive);
                shown_inactive = inactive;
            }
            self.turn(index + 1, traced, log);
        }
        self.block("hooks that no longer run:", &self.inactive(&trace.lost));
        if !trace.shutdown.is_empty() {
            self.line(0, "shutdown");
            self.nodes(1, &trace.shutdown);
        }
        if journal.breakdown.is_some() {
            self.line(0, if wording::has_no_thread(journal) { "Codex opened no thread" } else { "Codex broke down" });
        }
        self.lines.join("\n")
    }

    fn shows_labels(&self) -> bool {
        self.form != Form::Effects
    }

    /// `label: text`, or a long text below its label.
    fn said(&mut self, depth: usize, label: &str, said: &str) {
        let masked = self.masks.apply(said);
        let whole = masked.trim();
        if whole.chars().nth(LINE).is_none() {
            return self.line(depth, format!("{label}: {}", text::one_line(whole, LINE)));
        }
        self.line(depth, format!("{label}:"));
        let (kept, rest) = whole.split_at(text::start(whole, WHOLE).len());
        for line in text::printable(kept).split('\n') {
            // An editor would drop the blanks at the end of a line.
            let end = if line.ends_with(char::is_whitespace) { "|" } else { "" };
            self.line(depth + 1, format!("| {line}{end}"));
        }
        if !rest.is_empty() {
            let digest = text::digest(rest);
            self.line(
                depth + 1,
                format!("and {} more, with the digest {digest}", text::count(rest.chars().count(), "character")),
            );
        }
    }

    fn line(&mut self, depth: usize, text: impl AsRef<str>) {
        self.lines.push(format!("{}{}", "  ".repeat(depth), text.as_ref().trim_end()));
    }

    fn block(&mut self, heading: &str, lines: &[String]) {
        if !lines.is_empty() && self.shows_labels() {
            self.line(0, heading);
            lines.iter().for_each(|line| self.line(1, line));
        }
    }

    fn short(&self, text: &str) -> String {
        self.masks.line(text, LINE)
    }

    fn name(&self, event: &str, handler: &Handler) -> String {
        let label = self.short(&handler.label(!self.expectations.hides_hook_text));
        let source = handler.plugin_name.as_ref().map_or(handler.source.to_string(), |name| format!("plugin {name}"));
        format!("{}  {label} ({})", self.short(event), self.short(&source)).trim_start().into()
    }

    fn inactive(&self, handlers: &[Arc<Handler>]) -> Vec<String> {
        let inactive = handlers.iter().filter(|handler| handler.state != State::Active);
        inactive
            .map(|handler| {
                format!("{}  {}", self.name(&handler.event_in_camel_case(), handler), handler.state.status())
            })
            .collect()
    }

    fn turn(&mut self, number: usize, traced: &TurnTrace, log: &TurnLog) {
        let thread = match traced.opens {
            None => "",
            Some(Thread::New) => ", new thread",
            Some(Thread::Clear) => ", cleared",
            Some(Thread::Resume) => ", resumed",
            Some(Thread::Fork) => ", forked",
            Some(Thread::Ephemeral) => ", ephemeral thread",
        };
        let what = match log.action {
            Move::Prompt => self.short(log.prompt.as_deref().unwrap_or_default()),
            Move::Compact => "/compact".into(),
            Move::Archive => "/archive".into(),
            Move::Quit => "/quit".into(),
        };
        self.line(0, format!("turn {number}{thread}: {what}"));
        if !traced.load_warnings.is_empty() && self.shows_labels() && (number == 1 || traced.opens.is_some()) {
            self.line(1, "Codex warned about hooks or config");
        }
        self.nodes(1, &traced.nodes);
        for method in traced.unknown.iter().filter(|_| self.shows_labels()).collect::<Vec<_>>() {
            self.line(1, format!("unknown method: {}", self.short(method)));
        }
        let Some(status) = traced.status else { return };
        if log.requests.is_empty() && matches!(log.action, Move::Prompt | Move::Compact) {
            self.line(1, "the model was not called");
        }
        match log
            .end
            .as_ref()
            .and_then(|end| end.error.as_ref())
            .filter(|_| status == TurnStatus::Failed && self.shows_labels())
        {
            Some((kind, _)) => self.line(1, format!("failed: {}", self.short(kind))),
            None => self.line(1, status.to_string()),
        }
    }

    fn nodes(&mut self, depth: usize, nodes: &[Node]) {
        for node in nodes {
            match node {
                Node::Hook(run) => self.hook(depth, run),
                Node::Call(call) => self.call(depth, call),
                Node::Reply(reply) => match reply {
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
            (Some(input), _) => self.said(depth + 1, "ran as", input),
            (None, CallEffect::NotRun) => self.line(depth + 1, "not run"),
            (None, kind) => self.line(depth + 1, kind.to_string()),
        }
        self.nodes(depth + 1, &call.after);
    }

    fn hook(&mut self, depth: usize, run: &HookRun) {
        let status = match (&run.seen, &run.status) {
            _ if !self.shows_labels() => String::new(),
            (Some(seen), _) if run.witness == Witness::Inferred(Gap::Unreported) => {
                format!("unreported, {}", seen.ending())
            }
            (_, status) if *status == Status::Running => "started, never ended".into(),
            (_, status) => self.short(&status.to_string()),
        };
        self.line(depth, format!("{}  {status}", self.name(&run.event, &run.handler)));
        let payload = run.seen.as_ref().and_then(|seen| seen.payload().as_object().cloned());
        if let Some(payload) = payload.filter(|_| self.expectations.shows_stdin) {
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
        if !self.shows_labels() && entry.delivery.is_none_or(|delivery| delivery == Delivery::NotSent) {
            return;
        }
        let mark = match entry.delivery {
            None | Some(Delivery::Whole) => "",
            Some(Delivery::Replaced) => ", in place of the tool's output",
            Some(Delivery::NextTurn) => ", sent in the next turn",
            Some(Delivery::Cut) => ", cut before it reached the model",
            Some(Delivery::NotSent) => ", not sent to the model",
        };
        let label = format!("{}{mark}", self.short(&entry.kind.to_string()));
        match wording::hook_error(&entry.text) {
            Some(ours) if run.is_codex_error(entry) => self.line(depth, format!("{label}: {ours}")),
            _ if wording::is_failure_notice(&entry.text) => self.line(depth, format!("{label}: that the hook failed")),
            _ if self.expectations.hides_hook_text => self.line(depth, label),
            _ => self.said(depth, &label, &entry.text),
        }
    }
}

//! Saying why a hook failed or never ran.

use std::{collections::BTreeSet, sync::Arc};

use super::{Evidence, output};
use crate::{
    Event, Status,
    inventory::{Handler, State},
    observer::GAP,
    scenario::{Call, CallEffect},
    text,
    trace::{CallTrace, HookRun},
};

/// How much a report shows of each end of a hook's output.
const SHOWN_CHARACTERS: usize = 1_000;
const SHOWN_LINES: usize = 20;
const SCRAP: usize = 250;

pub(crate) struct Causes<'a> {
    evidence: Evidence<'a>,
    /// The names that Codex gave hooks for this run's calls.
    tool_names: BTreeSet<String>,
}

impl<'a> Causes<'a> {
    pub fn new(evidence: Evidence<'a>) -> Self {
        let supported = evidence.trace.calls().filter(|call| call.effect.kind != CallEffect::Unsupported);
        let called = supported.flat_map(|call| evidence.dialect.matcher_names(&call.call));
        let observed = evidence
            .trace
            .runs()
            .filter_map(|(run, _)| Some(run.seen.as_ref()?.payload()["tool_name"].as_str()?.into()));
        Self { evidence, tool_names: called.chain(observed).collect() }
    }

    /// Such as ``PreToolUse hook `guard` (hooks/hooks.json)``.
    pub fn name(&self, handler: &Handler) -> String {
        if handler.event.is_empty() {
            return handler.origin.clone();
        }
        let label = self.evidence.masks.line(&handler.label(self.evidence.scenario.hook_text.0), 100);
        let event =
            if handler.state == State::Active { handler.known_event().map(|event| event.to_string()) } else { None };
        format!("{} hook `{label}` ({})", event.unwrap_or_else(|| text::one_line(&handler.event, 100)), handler.origin)
    }

    pub fn none_ran(&self, handlers: &[&Arc<Handler>]) -> String {
        handlers
            .iter()
            .map(|handler| format!("{}: {}", self.name(handler), self.never_ran(handler)))
            .collect::<Vec<_>>()
            .join("\n")
    }

    pub fn never_ran(&self, handler: &Handler) -> String {
        match &handler.state {
            State::NotLoaded(reason) => reason.clone(),
            State::Untrusted => "it is untrusted, and Codex skips such a hook in silence".into(),
            State::Modified if handler.source == crate::inventory::Layer::Plugin => {
                "it is modified: the hook, or a file in the plugin's folder, changed after trust was given. \
                 A plugin must write to PLUGIN_DATA only"
                    .into()
            }
            State::Modified => "it is modified: it changed, or moved within its file, after trust was given".into(),
            State::Disabled => "it is disabled in `hooks.state`".into(),
            State::Active => self.not_triggered(handler),
        }
    }

    fn not_triggered(&self, handler: &Handler) -> String {
        let Some(event) = handler.known_event() else { return "its event never came".into() };
        let unseen =
            self.evidence.record.unobserved.as_ref().filter(|_| handler.is_async || event == Event::SessionEnd);
        if let Some(reason) = unseen {
            return format!("Codex does not report its runs, and hooks were not observed, because {reason}");
        }
        if event.is_about_a_tool() {
            return self.no_call_matched(handler, event);
        }
        match handler.matcher.as_ref().zip(event.matched_values()) {
            Some((matcher, values)) => {
                format!("no {event} came that fits its matcher `{matcher}`, which Codex tests against {values}")
            }
            None => format!("no {event} came"),
        }
    }

    pub fn fits_a_call(&self, handler: &Handler) -> bool {
        self.tool_names.iter().any(|name| handler.matches(name))
    }

    fn no_call_matched(&self, handler: &Handler, event: Event) -> String {
        let used = self.tool_names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        let is_heredoc = |call: &CallTrace| matches!(call.call, Call::Patch { heredoc: true, .. });
        match &handler.matcher {
            _ if self.evidence.trace.calls().next().is_none() => "the model called no tool".into(),
            _ if used.is_empty() => "this release runs no hooks for the tools that the model called".into(),
            Some(matcher) if !self.fits_a_call(handler) => {
                format!(
                    "its matcher `{matcher}` fits none of the tool names that Codex used: {used}. A plain name must be exact, in letter case too"
                )
            }
            _ if event == Event::PermissionRequest => {
                format!("no call that it matches needed approval; Codex used {used}")
            }
            _ if self.evidence.trace.calls().any(is_heredoc) => {
                format!("this release runs no {event} hook for a patch in a heredoc")
            }
            _ => format!("no call that it matches got as far as {event}; Codex used {used}"),
        }
    }

    /// All that is known of one run.
    pub fn run(&self, run: &HookRun, call: Option<&CallTrace>) -> String {
        let Evidence { masks, record, .. } = self.evidence;
        let shown = |text: &str| {
            let text = both_ends(&masks.secrets.hide(text));
            if text.is_empty() { "(empty)".into() } else { text.replace('\n', "\n         ") }
        };
        let mut lines = vec![
            ("command", shown(&run.handler.command)),
            ("source", format!("{}, {}", run.handler.source, run.handler.origin)),
        ];
        lines.extend(
            call.map(|call| ("call", format!("{} ({})", masks.line(&call.call.to_string(), 100), call.effect.kind))),
        );
        lines.extend(
            run.entries.iter().filter(|entry| run.is_codex_error(entry)).map(|entry| ("Codex", shown(&entry.text))),
        );
        // Codex has rules of its own, and its refusal must not pass for the hook's.
        let refusal = call
            .filter(|call| !call.effect.happened() && !run.ended(Status::Blocked))
            .and_then(|call| call.output.as_ref());
        lines.extend(refusal.map(|output| ("answer", masks.line(output, 200))));
        match (&run.seen, &record.unobserved) {
            (Some(seen), _) => {
                lines.extend([
                    ("ended", seen.ending()),
                    ("stdout", shown(&seen.stdout)),
                    ("stderr", shown(&seen.stderr)),
                ]);
                lines.extend(output::problem(run, seen).map(|problem| ("cause", shown(&problem))));
            }
            (None, Some(reason)) => lines.push(("output", format!("not observed, because {reason}"))),
            (None, None) => {}
        }
        lines.iter().map(|(key, text)| format!("{:9}{text}", format!("{key}:"))).collect::<Vec<_>>().join("\n")
    }
}

/// A long output without its middle. The text beside a gap stays out: it could be half a credential.
fn both_ends(output: &str) -> String {
    let whole = output.trim_end();
    let is_short = whole.chars().count() <= 2 * SHOWN_CHARACTERS && whole.lines().count() <= 2 * SHOWN_LINES;
    let (first, last) = match output.split_once(GAP) {
        Some((first, last)) => (first, last.trim_end()),
        None if is_short => return whole.into(),
        None => (whole, whole),
    };
    let start = text::start(first, SHOWN_CHARACTERS);
    let end = last.char_indices().nth_back(SHOWN_CHARACTERS - 1).map_or(last, |(at, _)| &last[at..]);
    // A scrap of a line says little, and half a path would make equal reports differ.
    let start = start.rsplit_once('\n').filter(|(_, cut)| cut.len() < SCRAP).map_or(start, |(whole, _)| whole);
    let end = end.split_once('\n').filter(|(cut, _)| cut.len() < SCRAP).map_or(end, |(_, whole)| whole);
    let (start, end) = (start.lines().take(SHOWN_LINES), end.lines());
    let skipped = end.clone().count().saturating_sub(SHOWN_LINES);
    start.chain(["[… the middle is left out]"]).chain(end.skip(skipped)).collect::<Vec<_>>().join("\n")
}

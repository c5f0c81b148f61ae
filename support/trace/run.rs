//! One run of a hook, with all that is known of it.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use super::{CallTrace, Delivery};
use crate::{
    domain::{
        activity::Activity,
        event::Event,
        handler::{Handler, HandlerKind},
        lack::{Lack, Withheld},
        observation::{Exit, GAP, Observation},
        status::{CallEffect, EntryKind, RunStatus, Status},
    },
    spec::{
        Block, Release,
        output::{Ending, Interpretation, Output, interpret},
        wording,
    },
};

#[derive(Clone)]
pub(crate) struct HookRun {
    pub handler: Arc<Handler>,
    /// In camel case. It stays text, because a newer Codex will have new events.
    pub event: String,
    pub status: RunStatus,
    pub entries: Vec<Entry>,
    pub millis: Option<u64>,
    pub seen: Option<Observation>,
    pub witness: Witness,
    /// The id under which Codex knows its call. Within a script, each call has one of its own.
    pub call_id: Option<String>,
    /// What Codex's rules make of what the observer saw.
    pub interpretation: Option<Interpretation>,
}

/// Whose word a run's status and entries are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Witness {
    Reported,
    /// From its process, by Codex's rules, because Codex's own word is missing.
    Inferred(Gap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// The surface reports no runs.
    Surface,
    /// Codex told of its start, and dropped its end.
    End,
    /// No surface reports an async hook, or one at shutdown.
    Unreported,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub kind: EntryKind,
    pub text: String,
    /// None for the kinds that are not meant for the model.
    pub delivery: Option<Delivery>,
}

/// What a hook did to the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum HookEffect {
    AddedContext,
    AllowedTheCall,
    ContextWasNotSent,
    KeptTheTurnGoing,
    RefusedTheCall,
    RefusedThePrompt,
    ReplacedTheOutput,
    RewroteTheCall,
    StoppedTheTurn,
    TextWasCut,
    WarnedTheUser,
}

impl HookEffect {
    pub fn is_a_refusal(self) -> bool {
        matches!(self, Self::RefusedTheCall | Self::RefusedThePrompt | Self::StoppedTheTurn)
    }

    /// The turn would have gone otherwise, and not only with more words in it.
    pub fn changes_the_work(self) -> bool {
        self.is_a_refusal() || matches!(self, Self::RewroteTheCall | Self::ReplacedTheOutput | Self::KeptTheTurnGoing)
    }
}

impl Witness {
    pub fn word(self) -> &'static str {
        if self == Self::Reported { "reported" } else { "inferred" }
    }
}

/// What Codex's rules make of a process that has ended.
pub(super) fn interpretation(release: Release, handler: &Handler, seen: &Observation) -> Option<Interpretation> {
    // To Codex a hook runs on for as long as its output is open.
    let ending = match seen.exit.filter(|_| seen.output_closed) {
        Some(Exit::Code(code)) => Ending::Exit(code),
        Some(Exit::Signal(_)) => Ending::Signal,
        None => Ending::TimedOut(handler.timeout),
    };
    let (stdout, stderr, blocks_on_failure) = (&seen.stdout, &seen.stderr, handler.blocks_on_failure);
    Some(interpret(release, Event::named(&seen.event)?, Output { ending, stdout, stderr, blocks_on_failure }))
}

impl HookRun {
    pub fn known_event(&self) -> Option<Event> {
        Event::named(&self.event)
    }

    pub fn is(&self, event: Event) -> bool {
        self.known_event() == Some(event)
    }

    /// What it does by blocking.
    pub fn block(&self) -> Option<Block> {
        self.known_event()?.spec().block
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.seen.as_ref()?.exit_code()
    }

    pub fn activity(&self) -> Option<&Activity> {
        self.seen.as_ref()?.activity.as_ref()
    }

    /// Without the time of the tap and the witness, where those can tell it.
    pub fn own_millis(&self) -> Option<u64> {
        let watched =
            self.seen.as_ref().and_then(|seen| seen.millis.max(seen.closed_millis).filter(|_| seen.output_closed));
        let held = self.activity().map_or(0, |activity| activity.held_micros / 1_000);
        watched.map(|millis| millis.saturating_sub(held)).or(self.millis)
    }

    /// What it did outside the turn, as in "it wrote notes.txt".
    pub fn work(&self) -> Vec<String> {
        let has_called = self.handler.kind == HandlerKind::McpTool && self.status == Status::Completed;
        let called = has_called.then(|| format!("called {}", self.handler.command));
        self.activity().map(Activity::work).into_iter().flatten().chain(called).collect()
    }

    pub fn entry(&self, kind: EntryKind) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.kind == kind)
    }

    /// The input that it gave a call in place of the model's.
    pub fn rewrite(&self) -> Option<&Value> {
        self.interpretation.as_ref()?.rewrite.as_ref()
    }

    /// That input, if it differs from the model's. Of a command, only its text.
    pub fn new_input(&self) -> Option<String> {
        let (input, given) = (self.rewrite()?, &self.seen.as_ref()?.payload()["tool_input"]);
        (input != given).then(|| input["command"].as_str().map_or_else(|| input.to_string(), Into::into))
    }

    /// Whether Codex worded `entry` as an error. For some events it passes on the hook's stderr instead.
    pub fn is_codex_error(&self, entry: &Entry) -> bool {
        entry.kind == EntryKind::Error && self.seen.as_ref().is_none_or(|seen| seen.stderr.trim() != entry.text.trim())
    }

    pub fn codex_errors(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|entry| self.is_codex_error(entry)).map(|entry| &*entry.text)
    }

    /// Codex reports a run of a hook whose plugin has lost its trust, and does not start it.
    pub fn was_started(&self) -> bool {
        !self.codex_errors().any(wording::is_lost_trust)
    }

    /// What the disk showed after the run, or else when the thread opened.
    pub fn lacks(&self) -> &[Lack] {
        self.seen.as_ref().map_or(&self.handler.lacks, |seen| &seen.lacks)
    }

    pub fn withheld(&self) -> Option<&Withheld> {
        self.seen.as_ref().map_or(&self.handler.withheld, |seen| &seen.withheld).as_ref()
    }

    /// Whether the hook's own script never got to its work. Interpreters then exit 2, which is Codex's
    /// code for a refusal, and `|| true` makes a 0 of it.
    pub fn could_not_start(&self) -> bool {
        let Some(seen) = &self.seen else {
            return self.status == Status::Blocked && self.handler.fatal_lack().is_some();
        };
        // argparse names the program that it refuses to run.
        let mut errors = seen.stderr.lines().filter_map(|line| line.split_once(": error: "));
        let refused_its_arguments =
            seen.stderr.starts_with("usage: ") && errors.any(|(program, _)| seen.command.contains(program));
        // A file that is gone only afterwards may have been there for the run.
        let is_certain = |lack: &Lack| lack.is_fatal && (!seen.stderr.is_empty() || self.handler.lacks.contains(lack));
        let lacks_its_script = seen.lacks.iter().any(is_certain);
        match seen.exit_code() {
            Some(2) => refused_its_arguments || lacks_its_script || seen.withheld.is_some(),
            // One that answers all the same has a fallback.
            _ => lacks_its_script && seen.stdout.trim().is_empty(),
        }
    }

    /// Whether it blocked without having decided to.
    pub fn crashed(&self) -> bool {
        self.status == Status::Blocked && (self.codex_errors().next().is_some() || self.could_not_start())
    }

    /// Whether it did none of its job, whatever status Codex gave it.
    pub fn has_failed(&self) -> bool {
        self.status == Status::Failed || self.crashed() || self.could_not_start()
    }

    pub fn means_to_refuse(&self) -> bool {
        let is_a_crash = self.exit_code() == Some(2) && self.could_not_start();
        !is_a_crash && self.interpretation.as_ref().is_some_and(|it| it.means_to_refuse)
    }

    pub fn effects(&self, call: Option<&CallTrace>) -> Vec<HookEffect> {
        let of_entries = self.entries.iter().filter_map(|entry| match (&entry.kind, entry.delivery) {
            // Codex reports an empty text as it does any other.
            (EntryKind::Context | EntryKind::Warning, _) if entry.text.trim().is_empty() => None,
            (EntryKind::Warning, _) => Some(HookEffect::WarnedTheUser),
            (_, Some(Delivery::Cut)) => Some(HookEffect::TextWasCut),
            (_, Some(Delivery::Replaced)) => Some(HookEffect::ReplacedTheOutput),
            (EntryKind::Context, Some(Delivery::NotSent)) => Some(HookEffect::ContextWasNotSent),
            (EntryKind::Context, _) => Some(HookEffect::AddedContext),
            _ => None,
        });
        self.effect_of_verdict(call).into_iter().chain(of_entries).collect()
    }

    fn effect_of_verdict(&self, call: Option<&CallTrace>) -> Option<HookEffect> {
        let (blocked, completed) = (self.status == Status::Blocked, self.status == Status::Completed);
        let approves = completed && self.interpretation.as_ref().is_some_and(|it| it.approves);
        Some(match (self.block(), call) {
            (Some(Block::ReplacesOutput), _) => return None,
            (_, Some(call)) if blocked && !call.effect.happened() => HookEffect::RefusedTheCall,
            (_, Some(call)) if completed && call.effect.kind == CallEffect::Rewritten && self.rewrite().is_some() => {
                HookEffect::RewroteTheCall
            }
            (_, Some(call)) if approves && call.effect.happened() && !call.asked_the_user() => {
                HookEffect::AllowedTheCall
            }
            (Some(Block::RefusesPrompt), _) if blocked => HookEffect::RefusedThePrompt,
            (Some(Block::ContinuesTurn), _) if blocked => HookEffect::KeptTheTurnGoing,
            _ if self.status == Status::Stopped => HookEffect::StoppedTheTurn,
            _ => return None,
        })
    }

    /// How Codex's report differs from the interpretation, which is then wrong for this release.
    pub fn misinterpretation(&self) -> Option<String> {
        let (seen, ours) = (self.seen.as_ref()?, self.interpretation.as_ref()?);
        let is_whole = !seen.stdout.contains(GAP) && !seen.stderr.contains(GAP) && !seen.left_a_long_stdin_unread();
        if !is_whole || self.witness != Witness::Reported || self.status == Status::Running {
            return None;
        }
        let in_our_words = |kind: &EntryKind, text: &str| match kind {
            EntryKind::Error => format!("{kind}: {}", wording::hook_error(text).unwrap_or(text.into())),
            _ => format!("{kind}: {text}"),
        };
        let reported = self.entries.iter().map(|it| in_our_words(&it.kind, &it.text)).collect_vec();
        let expected = ours.entries.iter().map(|it| in_our_words(&it.kind, &it.text)).collect_vec();
        (self.status != ours.status || reported != expected).then(|| {
            let (event, status) = (&self.event, &self.status);
            format!("{event}: Codex reported {status} {reported:?}, and `interpret` gives {} {expected:?}", ours.status)
        })
    }
}

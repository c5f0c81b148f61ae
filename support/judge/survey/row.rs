//! One hook's line in the verdict of `check`.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde::Serialize;

use crate::{
    domain::{
        event::Event,
        handler::{Handler, State},
        observation::Observation,
        status::{CallEffect, EntryKind, RunStatus, Status},
    },
    judge::{
        Masks, Standing,
        trace::{CallTrace, Delivery, HookRun},
    },
};

/// How many different things that a hook said are kept.
const MAX_SAID: usize = 4;

#[derive(Serialize)]
pub(crate) struct Row {
    /// No other row of its event has this name.
    pub hook: String,
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    /// The file that declares it.
    pub declared: String,
    pub line: Option<usize>,
    pub loaded: bool,
    /// None when it was not loaded.
    pub trusted: Option<bool>,
    pub ran: usize,
    pub status: RowStatus,
    pub effects: BTreeSet<Deed>,
    /// What it said to the model, to the user or on stderr, each after a word that tells which.
    pub said: Vec<String>,
    /// Its slowest run.
    pub millis: Option<u64>,
    /// Why it did not run.
    pub reason: Option<String>,
    /// It ran only under this other model.
    pub only_under: Option<String>,
    #[serde(skip)]
    pub handler: Arc<Handler>,
    /// Its first run, and the first that did not simply complete.
    #[serde(skip)]
    pub samples: Vec<Observation>,
}

/// The gravest ending of a hook's runs, or why it had none.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RowStatus {
    NotTriggered,
    #[serde(untagged)]
    Is(RunStatus),
}

/// What a hook did to the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Deed {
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

impl fmt::Display for RowStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Deed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

fn gravity(status: &RunStatus) -> usize {
    let mild = [Status::Completed, Status::Running, Status::Stopped, Status::Blocked];
    mild.iter().position(|known| status == known).unwrap_or(mild.len())
}

impl Row {
    pub(super) fn of(handler: &Arc<Handler>) -> Self {
        Self {
            hook: handler.label(true),
            event: handler.event.clone(),
            matcher: handler.matcher.clone(),
            command: handler.command.clone(),
            declared: handler.origin.clone(),
            line: handler.line,
            loaded: true,
            trusted: Some(true),
            ran: 0,
            status: RowStatus::NotTriggered,
            effects: BTreeSet::new(),
            said: Vec::new(),
            millis: None,
            reason: None,
            only_under: None,
            handler: Arc::clone(handler),
            samples: Vec::new(),
        }
    }

    /// Takes in how the hook stood in one probe.
    pub(super) fn stand(&mut self, Standing { handler, why_not_run, fits_a_call, .. }: &Standing) {
        match handler.state {
            State::Active | State::Disabled => {}
            State::NotLoaded(_) if self.ran == 0 => (self.loaded, self.trusted) = (false, None),
            State::NotLoaded(_) | State::Untrusted | State::Modified => self.trusted = Some(false),
        }
        let Some(why) = why_not_run.clone().filter(|_| self.ran == 0) else { return };
        if handler.state != State::Active {
            (self.status, self.reason) = (RowStatus::Is(handler.state.status().into()), Some(why));
        // A later probe knows better if it called a tool that fits, or more tools that do not.
        } else if *fits_a_call || self.reason.is_none() || why.starts_with("its matcher") {
            self.reason = Some(why);
        }
    }

    /// `other_model` is the probe's, where that is not the model of the survey.
    pub(super) fn add(&mut self, run: &HookRun, call: Option<&CallTrace>, masks: &Masks, other_model: Option<&str>) {
        if self.ran == 0 {
            self.only_under = other_model.map(Into::into);
            self.reason.take_if(|_| other_model.is_none());
        }
        let is_graver =
            !matches!(&self.status, RowStatus::Is(status) if self.ran > 0 && gravity(status) >= gravity(&run.status));
        if is_graver {
            self.status = RowStatus::Is(run.status.clone());
            self.samples.extend(run.seen.clone());
        }
        (self.ran, self.millis) = (self.ran + 1, self.millis.max(run.millis));
        self.effects.extend(deed(run, call));
        self.effects.extend(run.entries.iter().filter_map(|entry| match (&entry.kind, entry.delivery) {
            (EntryKind::Warning, _) => Some(Deed::WarnedTheUser),
            (_, Some(Delivery::Cut)) => Some(Deed::TextWasCut),
            (_, Some(Delivery::Replaced)) => Some(Deed::ReplacedTheOutput),
            (EntryKind::Context, Some(Delivery::NotSent)) => Some(Deed::ContextWasNotSent),
            (EntryKind::Context, _) => Some(Deed::AddedContext),
            _ => None,
        }));
        for said in words(run).into_iter().map(|(kind, text)| format!("{kind}: {}", masks.line(text, 300))) {
            self.said.extend((self.said.len() < MAX_SAID && !self.said.contains(&said)).then_some(said));
        }
    }
}

/// What Codex took from a run, and what it dropped. A failure's words stand in its finding.
fn words(run: &HookRun) -> Vec<(String, &str)> {
    let taken = run.entries.iter().filter(|entry| entry.kind != EntryKind::Error);
    let mut words: Vec<_> = taken.map(|entry| (entry.kind.to_string(), &*entry.text)).collect();
    if let Some(seen) = run.seen.as_ref().filter(|_| run.status != Status::Failed) {
        let is_new =
            |text: &str| !text.trim().is_empty() && run.entries.iter().all(|entry| entry.text.trim() != text.trim());
        let is_plain = !seen.stdout.trim_start().starts_with('{');
        words.extend((is_plain && is_new(&seen.stdout)).then(|| ("stdout, which Codex ignores".into(), &*seen.stdout)));
        words.extend(is_new(&seen.stderr).then(|| ("stderr".into(), &*seen.stderr)));
    }
    words
}

fn deed(run: &HookRun, call: Option<&CallTrace>) -> Option<Deed> {
    let printed = |part: &str| run.seen.as_ref().is_some_and(|seen| seen.stdout.contains(part));
    let (blocked, completed) = (run.status == Status::Blocked, run.status == Status::Completed);
    Some(match (Event::named(&run.event)?, call) {
        (Event::PostToolUse, _) => return None,
        (_, Some(call)) if blocked && !call.effect.happened() => Deed::RefusedTheCall,
        (Event::PreToolUse, Some(call))
            if completed && call.effect.kind == CallEffect::Rewritten && printed("updatedInput") =>
        {
            Deed::RewroteTheCall
        }
        (Event::PermissionRequest, Some(call))
            if completed && call.effect.happened() && !call.asked_the_user() && printed("allow") =>
        {
            Deed::AllowedTheCall
        }
        (Event::UserPromptSubmit, _) if blocked => Deed::RefusedThePrompt,
        (Event::Stop | Event::SubagentStop, _) if blocked => Deed::KeptTheTurnGoing,
        _ if run.status == Status::Stopped => Deed::StoppedTheTurn,
        _ => return None,
    })
}

/// Gives each row the shortest name that no other row of its event has.
pub(super) fn tell_apart(rows: &mut [Row]) {
    let namings: [fn(&Row) -> String; 4] = [
        |row| {
            row.handler
                .status_message
                .clone()
                .or_else(|| script_in(&row.command, 0))
                .unwrap_or_else(|| row.hook.clone())
        },
        |row| script_in(&row.command, 0).unwrap_or_else(|| row.hook.clone()),
        |row| script_in(&row.command, 2).unwrap_or_else(|| row.hook.clone()),
        |row| row.hook.clone(),
    ];
    let mut unnamed: Vec<&mut Row> = rows.iter_mut().collect();
    let key = |row: &Row, name: &str| (row.event.clone(), crate::domain::text::one_line(name, NAME_WIDTH));
    let mut taken = BTreeSet::new();
    for naming in namings {
        let mut counts = HashMap::<_, usize>::new();
        unnamed.iter().for_each(|row| *counts.entry(key(row, &naming(row))).or_default() += 1);
        unnamed.retain_mut(|row| {
            let name = naming(row);
            let is_its_own = counts[&key(row, &name)] == 1 && taken.insert(key(row, &name));
            if is_its_own {
                row.hook = name;
            }
            !is_its_own
        });
    }
    for (index, row) in unnamed.into_iter().enumerate() {
        row.hook = format!("#{} {}", index + 1, namings[0](row));
    }
}

/// How much of a name the table shows.
pub(crate) const NAME_WIDTH: usize = 40;

/// The script that a command runs, with so many of the folders above it, and its plain arguments.
fn script_in(command: &str, folders: usize) -> Option<String> {
    static SCRIPT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"((?:[\w.-]+/)*[\w.-]+\.(?:sh|bash|py|[cm]?[jt]s|rb|pl|cmd))\b["']?((?: [\w.:=-]+)*)"#)
            .expect("the pattern is valid")
    });
    let found = SCRIPT.captures_iter(command).last()?;
    let parts: Vec<_> = found[1].split('/').collect();
    Some(parts[parts.len().saturating_sub(folders + 1)..].join("/") + found[2].trim_end_matches(" 2"))
}

//! One hook's line in the report of `check`.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::Checked;
use crate::{
    Event, Status,
    inventory::{Handler, Identity, State},
    report,
    scenario::CallEffect,
    text,
    trace::{CallTrace, Delivery, HookRun, Masks, Node},
};

#[derive(Serialize)]
pub(crate) struct Row {
    pub hook: String,
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    /// The file that declares it.
    pub declared: String,
    pub loaded: bool,
    /// None when it was not loaded.
    pub trusted: Option<bool>,
    pub ran: usize,
    /// The gravest ending of its runs, or why it had none.
    pub status: String,
    pub effects: BTreeSet<&'static str>,
    /// Its slowest run.
    pub millis: Option<u64>,
    /// Why it did not run.
    pub reason: Option<String>,
    #[serde(skip)]
    identity: Identity,
}

pub(crate) const NOT_TRIGGERED: &str = "not-triggered";

fn gravity(status: &str) -> usize {
    [NOT_TRIGGERED, "completed", "running", "stopped", "blocked"]
        .iter()
        .position(|known| *known == status)
        .unwrap_or(usize::MAX)
}

impl Row {
    pub(super) fn of(handler: &Handler, masks: &Masks) -> Self {
        let hide = |text: &str| masks.secrets.hide(text);
        Self {
            hook: hide(&handler.label(true)),
            event: hide(&handler.event),
            matcher: handler.matcher.as_deref().map(hide),
            command: hide(&handler.command),
            declared: handler.origin.clone(),
            loaded: true,
            trusted: Some(true),
            ran: 0,
            status: NOT_TRIGGERED.into(),
            effects: BTreeSet::new(),
            millis: None,
            reason: None,
            identity: handler.identity(),
        }
    }

    /// Takes in how the hook stood in one probe.
    pub(super) fn stand(&mut self, handler: &Handler, why_not_run: String, fitted_a_call: bool) {
        match handler.state {
            State::Active => {}
            State::NotLoaded(_) if self.ran == 0 => (self.loaded, self.trusted) = (false, None),
            State::NotLoaded(_) | State::Untrusted | State::Modified => self.trusted = Some(false),
            State::Disabled => {}
        }
        if self.ran == 0 && handler.state != State::Active {
            (self.status, self.reason) = (handler.state.status().to_string(), Some(why_not_run));
        } else if self.ran == 0 && (fitted_a_call || self.reason.is_none()) {
            self.reason = Some(why_not_run);
        }
    }

    pub(super) fn add(&mut self, run: &HookRun, call: Option<&CallTrace>) {
        if self.ran == 0 || gravity(&run.status) > gravity(&self.status) {
            self.status.clone_from(&run.status);
        }
        (self.ran, self.reason, self.millis) = (self.ran + 1, None, self.millis.max(run.millis));
        self.effects.extend(effect_on_the_turn(run, call));
        self.effects.extend(run.entries.iter().filter_map(|entry| match (&*entry.kind, entry.delivery) {
            ("warning", _) => Some("warned-the-user"),
            (_, Some(Delivery::Cut)) => Some("text-was-cut"),
            (_, Some(Delivery::Replaced)) => Some("replaced-the-output"),
            ("context", Some(Delivery::NotSent)) => Some("context-was-not-sent"),
            ("context", _) => Some("added-context"),
            _ => None,
        }));
    }

    fn effect(&self) -> String {
        match self.ran {
            0 => "-".into(),
            _ if self.effects.is_empty() => "none".into(),
            _ => self.effects.iter().copied().collect::<Vec<_>>().join(", ").replace('-', " "),
        }
    }

    fn naming_cells(&self) -> Vec<String> {
        let event = self.matcher.as_ref().map_or(self.event.clone(), |matcher| format!("{} {matcher}", self.event));
        vec![text::one_line(&self.hook, 60), text::one_line(&event, 40), text::one_line(&self.declared, 60)]
    }

    fn brief(&self) -> String {
        let lost = if self.ran > 0 && self.trusted == Some(false) { ", lost trust" } else { "" };
        let effect = if self.effects.is_empty() { String::new() } else { format!(": {}", self.effect()) };
        let time = self.millis.map(|millis| format!(" ({millis} ms)")).unwrap_or_default();
        format!("{}{lost}{effect}{time}", self.status)
    }
}

fn effect_on_the_turn(run: &HookRun, call: Option<&CallTrace>) -> Option<&'static str> {
    let printed = |part: &str| run.seen.as_ref().is_some_and(|seen| seen.stdout.contains(part));
    let was_asked = |call: &CallTrace| call.before.iter().any(|node| matches!(node, Node::Approval(_)));
    let (blocked, completed) = (run.ended(Status::Blocked), run.ended(Status::Completed));
    Some(match (Event::named(&run.event)?, call) {
        (Event::PostToolUse, _) => return None,
        (_, Some(call)) if blocked && !call.effect.happened() => "refused-the-call",
        (Event::PreToolUse, Some(call)) if call.effect.kind == CallEffect::Rewritten && printed("updatedInput") => {
            "rewrote-the-call"
        }
        (Event::PermissionRequest, Some(call)) if completed && !was_asked(call) && printed("allow") => {
            "allowed-the-call"
        }
        (Event::UserPromptSubmit, _) if blocked => "refused-the-prompt",
        (Event::Stop | Event::SubagentStop, _) if blocked => "kept-the-turn-going",
        _ if run.ended(Status::Stopped) => "stopped-the-turn",
        _ => return None,
    })
}

/// Every column for one release; for several, a column each.
pub(crate) fn table(releases: &[Checked]) -> String {
    let headings =
        |more: &[&str]| ["HOOK", "EVENT", "DECLARED IN"].iter().chain(more).map(|&word| word.to_owned()).collect();
    let yes_or_no = |answer: Option<bool>| answer.map_or("-", |yes| if yes { "yes" } else { "NO" }).to_owned();
    let mut lines: Vec<Vec<String>> = Vec::new();
    if let [only] = releases {
        lines.push(headings(&["LOADED", "TRUSTED", "RAN", "STATUS", "EFFECT", "TIME"]));
        lines.extend(only.hooks.iter().map(|row| {
            let time = row.millis.map_or("-".into(), |millis| format!("{millis} ms"));
            let cells = [
                yes_or_no(Some(row.loaded)),
                yes_or_no(row.trusted),
                row.ran.to_string(),
                row.status.clone(),
                row.effect(),
                time,
            ];
            [row.naming_cells(), cells.into()].concat()
        }));
    } else {
        lines.push(headings(&releases.iter().map(|checked| &*checked.release).collect::<Vec<_>>()));
        let columns: Vec<HashMap<_, _>> =
            releases.iter().map(|checked| checked.hooks.iter().map(|row| (&row.identity, row)).collect()).collect();
        let mut listed = HashSet::new();
        for row in releases.iter().flat_map(|checked| &checked.hooks).filter(|row| listed.insert(&row.identity)) {
            let cells = columns.iter().map(|rows| rows.get(&row.identity).map_or("-".into(), |row| row.brief()));
            lines.push(row.naming_cells().into_iter().chain(cells).collect());
        }
    }
    report::table::render(&lines)
}

//! Which hooks of a user's own set-up will run on one release, by the diagnostics of its listing.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    domain::{
        fault::Fault,
        handler::{Handler, State},
        journal::Journal,
    },
    rules::{
        self, Diagnostic, Policy,
        declaration::{broken_config, broken_policy},
    },
    scenario::Expectations,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Outlook {
    Runs,
    /// Codex starts it, and it cannot do its job.
    Fails,
    /// Codex never starts it.
    Skipped,
    /// The user switched it off, which is no fault.
    Disabled,
}

pub(super) struct Answer {
    pub release: String,
    pub hooks: Vec<HookAnswer>,
    pub diagnostics: Vec<Diagnostic>,
    /// One line on what was not contained.
    pub uncontained: Option<String>,
}

pub(super) struct HookAnswer {
    pub handler: Arc<Handler>,
    pub outlook: Outlook,
    /// Those that are about it, by their places.
    pub diagnostics: Vec<usize>,
}

impl Answer {
    pub fn of(journal: &Journal) -> Self {
        let mut diagnostics =
            rules::judge(&Policy::of(rules::Command::Doctor), &Expectations::default(), journal).diagnostics;
        let stops_all = |it: &Diagnostic| it.is_of(&broken_config::RULE) || it.is_of(&broken_policy::RULE);
        let is_stopped = diagnostics.iter().any(stops_all);
        if is_stopped {
            // Until Codex starts, it cannot tell what it would load or trust.
            diagnostics.retain(|it| !matches!(it.rule.category, Some(Fault::NotLoaded | Fault::Untrusted)));
        }
        let mut hits = HashMap::<_, Vec<_>>::new();
        for (place, diagnostic) in diagnostics.iter().enumerate() {
            diagnostic.hooks.iter().for_each(|hook| hits.entry(hook.id()).or_default().push(place));
        }
        let answer = |handler: &Arc<Handler>| {
            let mut its = hits.get(&handler.id()).cloned().unwrap_or_default();
            let faults = its.iter().map(|&place| &diagnostics[place]).filter(|it| !it.is_a_note()).collect_vec();
            let is_dead = faults.iter().any(|fault| fault.rule.category == Some(Fault::DeadMatcher));
            let outlook = match handler.state {
                State::Disabled => Outlook::Disabled,
                _ if is_stopped || is_dead || handler.state != State::Active => Outlook::Skipped,
                _ if !faults.is_empty() => Outlook::Fails,
                _ => Outlook::Runs,
            };
            if outlook != Outlook::Disabled {
                its.splice(..0, diagnostics.iter().position(stops_all));
            }
            HookAnswer { handler: Arc::clone(handler), outlook, diagnostics: its }
        };
        let hooks = journal.handlers().map(answer).collect();
        Self { release: journal.release.to_string(), hooks, diagnostics, uncontained: journal.uncontained.clone() }
    }

    pub fn is_well(&self) -> bool {
        self.diagnostics.iter().all(Diagnostic::is_a_note)
    }

    pub fn with(&self, outlook: Outlook) -> impl Iterator<Item = &Arc<Handler>> {
        self.hooks.iter().filter(move |hook| hook.outlook == outlook).map(|hook| &hook.handler)
    }

    /// The faults or the notes that are about no single hook.
    pub fn general(&self, are_notes: bool) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics.iter().filter(move |it| it.hooks.is_empty() && it.is_a_note() == are_notes)
    }

    pub fn json(&self) -> Value {
        let hook = |HookAnswer { handler, outlook, diagnostics }: &HookAnswer| {
            let is_a_cause = |it: &&Diagnostic| !it.is_a_note() || *outlook == Outlook::Disabled;
            let (causes, notes): (Vec<_>, Vec<_>) =
                diagnostics.iter().map(|&place| &self.diagnostics[place]).partition(is_a_cause);
            let [causes, notes] = [causes, notes].map(|those| those.into_iter().map(Diagnostic::reason).collect_vec());
            json!({
                "name": handler.shown_name(), "event": handler.event, "matcher": handler.matcher, "source": handler.source,
                "plugin": handler.plugin, "file": handler.file.to_string_lossy(), "line": handler.line,
                "key": handler.trust.as_ref().map(|(key, _)| key), "outlook": outlook, "causes": causes, "notes": notes,
            })
        };
        let [faults, notes] =
            [false, true].map(|are_notes| self.general(are_notes).map(Diagnostic::reason).collect_vec());
        json!({
            "codex": self.release, "ok": self.is_well(), "hooks": self.hooks.iter().map(hook).collect_vec(), "faults": faults,
            "notes": notes, "diagnostics": self.diagnostics, "uncontained": self.uncontained,
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::rules::tests::{Story, exited, handler, lacking, matching};

    fn stop(state: State, has_its_script: bool) -> Handler {
        let lacks = if has_its_script { Vec::new() } else { lacking("a.py", exited(0, "", "")).lacks };
        Handler { state, lacks, ..handler("Stop", "it") }
    }

    #[rstest]
    #[case(stop(State::Active, true), None, Outlook::Runs, "")]
    #[case(stop(State::Active, false), None, Outlook::Fails, "will-not-start")]
    #[case(stop(State::Untrusted, false), None, Outlook::Skipped, "untrusted will-not-start")]
    #[case(stop(State::Disabled, false), None, Outlook::Disabled, "disabled")]
    #[case(stop(State::Untrusted, true), Some("bad key"), Outlook::Skipped, "broken-config")]
    #[case(matching("bash", handler("PreToolUse", "it")), None, Outlook::Skipped, "dead-matcher")]
    #[case(matching("x", handler("Stop", "it")), None, Outlook::Runs, "ignored-matcher")]
    fn a_hook_gets_its_outlook(
        #[case] handler: Handler,
        #[case] config_error: Option<&str>,
        #[case] outlook: Outlook,
        #[case] rules: &str,
    ) {
        let mut journal = Story::with([handler]).journal;
        journal.turns.clear();
        journal.inventories[0].config_error = config_error.map(Into::into);
        let answer = Answer::of(&journal);
        let its = answer.hooks[0].diagnostics.iter().map(|&place| answer.diagnostics[place].rule.id).join(" ");
        assert_eq!((answer.hooks[0].outlook, &*its), (outlook, rules));
        assert_eq!(answer.is_well(), matches!(outlook, Outlook::Runs | Outlook::Disabled));
    }
}

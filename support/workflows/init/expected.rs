//! The expectations on which several runs of one draft agree.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::{
    draft::Keys,
    excerpt,
    hook::Hook,
    sample::{Action, Sample, TurnSample},
};
use crate::domain::{
    event::Event,
    secrets::{Secrets, without_tokens},
    status::TurnStatus,
};

/// Of one hook. A scenario must stay readable.
const MAX_FILES: usize = 6;
/// A counter is no larger.
const SMALL_FILE: usize = 80;

pub(super) struct Expected {
    pub turns: Vec<Keys>,
    /// What the hook did in every run.
    pub actions: BTreeSet<Action>,
}

/// The files whose content an expectation can be about.
pub(super) fn files_to_watch(sample: &Sample) -> Vec<&String> {
    let can_be_named = |path: &&String| !path.starts_with('/') && !path.contains("../");
    sample.actions().into_iter().filter_map(Action::file).unique().filter(can_be_named).take(MAX_FILES).collect()
}

/// Tests at most so many `lines` of a text. None if the hook or a turn ended differently in the samples.
pub(super) fn agreed(hook: &Hook, samples: &[Sample], secrets: &Secrets, lines: usize) -> Option<Expected> {
    let mut expected = Expected { turns: Vec::new(), actions: BTreeSet::new() };
    let files = files_to_watch(samples.first()?);
    // A number that never changes may be the machine's, such as its count of cores.
    let changes = |path: &&String| !samples[0].0.iter().flatten().filter_map(|turn| turn.files.get(*path)).all_equal();
    let changing = files.iter().copied().filter(changes).collect_vec();
    let mut tested = BTreeSet::new();
    for index in 0..samples[0].0.len() {
        let turns = samples.iter().filter_map(|sample| sample.0.get(index)?.as_ref()).collect_vec();
        expected.turns.push(match turns.len() {
            0 => Keys::new(),
            ran if ran < samples.len() => return None,
            _ => {
                let turn = Turn { hook, samples: turns, secrets };
                expected.actions.extend(turn.actions().cloned());
                turn.ending()?
                    .into_iter()
                    .chain(turn.words(lines, &mut tested))
                    .chain(turn.work())
                    .chain(turn.files(&files, &changing))
                    .collect()
            }
        });
    }
    Some(expected)
}

/// One turn, as each run had it.
struct Turn<'a> {
    hook: &'a Hook,
    samples: Vec<&'a TurnSample>,
    secrets: &'a Secrets,
}

impl Turn<'_> {
    fn all(&self, holds: impl Fn(&TurnSample) -> bool) -> bool {
        self.samples.iter().all(|sample| holds(sample))
    }

    fn hide(&self, text: &str) -> String {
        without_tokens(&Secrets::in_texts([text]).hide(&self.secrets.hide(text)))
    }

    fn excerpt(&self, text: impl Fn(&TurnSample) -> &str) -> Option<String> {
        excerpt::common_to(&self.samples.iter().map(|sample| self.hide(text(sample))).collect_vec())
    }

    fn of_the_hook(&self, value: impl Into<Value>) -> Value {
        json!({ &self.hook.name: value.into() })
    }

    fn actions(&self) -> impl Iterator<Item = &Action> {
        // The journal has a token in the place of a secret.
        let is_plain = |path: &String| !path.contains('[') && self.hide(path) == *path;
        let lasting = self.samples[0].actions.iter().filter(|action| self.all(|it| it.actions.contains(action)));
        lasting.filter(move |action| action.file().is_none_or(is_plain))
    }

    fn ending(&self) -> Option<Keys> {
        let (first, mut keys) = (self.samples[0], Keys::new());
        let statuses = match self.all(|it| it.statuses.iter().all(|status| *status == first.statuses[0])) {
            _ if !self.all(|it| it.turn_status == first.turn_status) => return None,
            true => json!(first.statuses[0]),
            false if self.all(|it| it.statuses == first.statuses) => json!(first.statuses),
            false => return None,
        };
        keys.insert("hooks".into(), self.of_the_hook(statuses));
        if first.turn_status != TurnStatus::Completed {
            keys.insert("status".into(), json!(first.turn_status));
        }
        if !first.calls.is_empty() && self.all(|it| it.calls == first.calls) {
            keys.insert("calls".into(), json!(first.calls));
        }
        Some(keys)
    }

    /// `tested` has the excerpts of the turns before.
    fn words(&self, lines: usize, tested: &mut BTreeSet<String>) -> Keys {
        let (first, mut keys) = (self.samples[0], Keys::new());
        if let Some(said) = self.excerpt(|it| &it.said) {
            keys.insert("hook_says".into(), self.of_the_hook(said));
            let texts = self.samples.iter().map(|it| self.hide(&it.said)).collect_vec();
            let few = excerpt::spread_over(&texts, excerpt::FEW);
            let mut sent = excerpt::spread_over(&texts, lines);
            sent.retain(|text| self.all(|it| it.sent_to_the_model.contains(text)));
            sent.retain(|text| tested.insert(text.clone()) || few.contains(text));
            // The parent's model may get the same words from another hook.
            let is_for_a_subagent = self.hook.handler.is_for(Event::SubagentStart);
            if !sent.is_empty() {
                keys.insert(if is_for_a_subagent { "subagent_sees" } else { "model_newly_sees" }.into(), json!(sent));
            }
        }
        if let Some(logged) = self.excerpt(|it| &it.stderr).filter(|_| !first.said.contains(&first.stderr)) {
            keys.insert("stderr".into(), self.of_the_hook(logged));
        }
        if self.all(|it| it.is_silent) {
            keys.insert("silent".into(), json!([self.hook.name]));
        }
        keys
    }

    fn work(&self) -> Keys {
        let written = self.actions().filter_map(Action::file).unique().take(MAX_FILES).cloned().collect_vec();
        let started =
            self.actions().filter_map(|it| if let Action::Starts(name) = it { Some(name.clone()) } else { None });
        let lists = [("writes", written), ("starts", started.filter(|name| !name.contains(' ')).collect())];
        let seen = lists.into_iter().filter(|(_, list)| !list.is_empty() && self.all(|it| it.is_traced));
        seen.map(|(key, list)| (key.into(), self.of_the_hook(list))).collect()
    }

    /// How each of the hook's files stands after the turn, so that a scenario shows how it grows.
    fn files(&self, paths: &[&String], changing: &[&String]) -> Keys {
        let (mut present, mut absent, mut texts, mut lines) = (Vec::new(), Vec::new(), Keys::new(), Keys::new());
        for &path in paths.iter().filter(|path| self.hide(path) == ***path) {
            let contents = self.samples.iter().filter_map(|sample| sample.files.get(path)).collect_vec();
            if contents.is_empty() {
                absent.push(path);
            } else if contents.len() == self.samples.len() {
                let count = contents.iter().map(|text| text.lines().count()).all_equal_value().ok();
                let text = self
                    .counter(&contents)
                    .filter(|_| changing.contains(&path))
                    .or_else(|| self.excerpt(|it| &it.files[path]));
                if count.is_none() && text.is_none() {
                    present.push(path);
                }
                lines.extend(count.map(|count| (path.clone(), count.into())));
                texts.extend(text.map(|text| (path.clone(), text.into())));
            }
        }
        let keys = [
            ("files", !present.is_empty(), json!(present)),
            ("no_files", !absent.is_empty(), json!(absent)),
            ("file_contains", !texts.is_empty(), texts.into()),
            ("file_lines", !lines.is_empty(), lines.into()),
        ];
        keys.into_iter().filter(|(_, has_any, _)| *has_any).map(|(key, _, value)| (key.into(), value)).collect()
    }

    /// All of a small file, for an excerpt has no number.
    fn counter(&self, contents: &[&String]) -> Option<String> {
        let text = contents.iter().map(|text| text.trim()).all_equal_value().ok()?;
        let is_steady = self.hide(text) == text && !excerpt::tells_of_time_or_machine(text);
        (is_steady && (1..=SMALL_FILE).contains(&text.len()) && !text.contains(char::is_control)).then(|| text.into())
    }
}

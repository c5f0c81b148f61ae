//! What one hook did in each turn of one run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use itertools::Itertools;
use regex::Regex;

use super::hook::Hook;
use crate::{
    domain::{
        activity::Activity,
        handler::HandlerKind,
        secrets::without_tokens,
        status::{Status, TurnStatus},
        text,
    },
    spec::Block,
    trace::{self, HookEffect, HookRun, Masks, Node},
    workflows::outcome::Outcome,
};

/// One thing that a hook did. The most telling come first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    Decides(HookEffect),
    Says(HookEffect),
    /// With `*` for the numbers and ids in its path.
    Writes(String),
    Removes(String),
    Starts(String),
    Calls(String),
    /// A log in a cache. Alone it is no sign of work, but a hook that does work may keep its records there.
    Logs(String),
}

/// None for a turn in which the hook did not run.
#[derive(Clone)]
pub(super) struct Sample(pub Vec<Option<TurnSample>>);

/// Its texts are masked.
#[derive(Clone)]
pub(super) struct TurnSample {
    pub statuses: Vec<String>,
    pub turn_status: TurnStatus,
    pub calls: Vec<String>,
    pub actions: BTreeSet<Action>,
    pub said: String,
    pub sent_to_the_model: String,
    pub stderr: String,
    pub is_silent: bool,
    /// The witness followed each run.
    pub is_traced: bool,
    /// The watched files that exist.
    pub files: BTreeMap<String, String>,
    /// It blocked or stopped something, where a Stop hook would only go on.
    held_up_the_turn: bool,
}

impl Sample {
    pub fn of(hook: &Hook, outcome: &Outcome) -> Self {
        Self((0..outcome.verdict.trace.turns.len()).map(|turn| TurnSample::of(hook, outcome, turn)).collect())
    }

    fn turns(&self) -> impl Iterator<Item = &TurnSample> {
        self.0.iter().flatten()
    }

    pub fn has_run(&self) -> bool {
        self.turns().next().is_some()
    }

    pub fn actions(&self) -> BTreeSet<&Action> {
        self.turns().flat_map(|turn| &turn.actions).collect()
    }

    pub fn acts_in_the_last_turn(&self) -> bool {
        self.0.last().and_then(Option::as_ref).is_some_and(|turn| !turn.actions.is_empty())
    }

    pub fn changed_files(&self) -> BTreeSet<&String> {
        self.actions().into_iter().filter(|action| action.is_work()).filter_map(Action::file).collect()
    }

    pub fn writes_in_one_turn_only(&self) -> bool {
        let is_once =
            |is_it: fn(&Action) -> bool| self.turns().filter(|turn| turn.actions.iter().any(is_it)).count() == 1;
        is_once(|it| matches!(it, Action::Writes(_))) || is_once(|it| matches!(it, Action::Logs(_)))
    }

    pub fn words(&self) -> Vec<&String> {
        self.turns().map(|turn| &turn.said).collect()
    }

    pub fn held_up_a_turn(&self) -> bool {
        self.turns().any(|turn| turn.held_up_the_turn)
    }

    /// A sign that it did less than its job, though nothing failed.
    pub fn shortfall(&self) -> Option<String> {
        static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)error|exception|traceback|fatal|fail|not found|no such|missing|cannot|can't|could not|unable|denied")
                .expect("the pattern is valid")
        });
        // A file or a message may well speak of errors, so only the form of a report of one counts there.
        static REPORT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"Traceback|\w(Error|Exception)[:(]|(?i:\b(error|failed|fatal)[:\]] )")
                .expect("the pattern is valid")
        });
        let mut texts = self.turns().flat_map(|turn| turn.files.values().chain([&turn.said])).flat_map(|it| it.lines());
        if let Some(line) = texts.find(|line| REPORT.is_match(line)) {
            return Some(format!("what it wrote tells of a fault: {}", text::one_line(&without_tokens(line), 160)));
        }
        let lost_words = [HookEffect::TextWasCut, HookEffect::ContextWasNotSent].map(Action::Says);
        if self.actions().iter().any(|action| lost_words.contains(action)) {
            return Some("the model did not get all that it said".into());
        }
        let complains = |turn: &TurnSample, line: &str| COMPLAINT.is_match(line) && !turn.said.contains(line);
        let line = self.turns().find_map(|turn| turn.stderr.lines().find(|line| complains(turn, line)))?;
        Some(format!("its stderr tells of a fault: {}", text::one_line(line, 160)))
    }
}

impl TurnSample {
    fn of(hook: &Hook, outcome: &Outcome, index: usize) -> Option<Self> {
        let (journal, turn) = (&outcome.played.journal, &outcome.verdict.trace.turns[index]);
        let (masks, log) = (Masks::of(journal), &journal.turns[index]);
        let picked = journal.inventory_of(log).pick(&hook.name);
        let mut on_calls = trace::runs(&turn.nodes);
        on_calls.retain(|(run, _)| picked.iter().any(|it| it.id() == run.handler.id()));
        let runs = on_calls.iter().map(|(run, _)| *run).collect_vec();
        runs.iter().find(|run| run.handler.id() == hook.handler.id())?;
        let seen = runs.iter().filter_map(|run| run.seen.as_ref()).collect_vec();
        let masked = |texts: Vec<&str>| masks.apply(texts.join("\n").trim());
        let holds_up = |run: &&HookRun| {
            run.status == Status::Stopped
                || (run.status == Status::Blocked && run.block() != Some(Block::ContinuesTurn))
        };
        let effects = on_calls.iter().flat_map(|(run, call)| run.effects(*call)).map(Action::of_effect);
        let mut actions: BTreeSet<_> =
            effects.chain(runs.iter().flat_map(|run| Action::outside_the_turn(run))).collect();
        if !actions.is_empty() {
            actions.extend(runs.iter().filter_map(|run| run.activity()).flat_map(Action::logs_in_a_cache));
        }
        Some(Self {
            statuses: runs.iter().map(|run| run.status.to_string()).collect(),
            turn_status: turn.status?,
            calls: turn.nodes.iter().filter_map(Node::call).map(|call| call.effect.kind.to_string()).collect(),
            actions,
            said: masked(runs.iter().flat_map(|run| &run.entries).map(|entry| &*entry.text).collect()),
            sent_to_the_model: journal.new_in(index).join("\n"),
            stderr: masked(seen.iter().map(|it| it.stderr.trim()).collect()),
            is_silent: seen.len() == runs.len() && seen.iter().all(|it| it.stdout.is_empty() && it.stderr.is_empty()),
            is_traced: runs.iter().all(|run| run.activity().is_some_and(|activity| activity.is_traced)),
            files: log.files.iter().map(|(path, text)| (path.to_string_lossy().into(), masks.apply(text))).collect(),
            held_up_the_turn: runs.iter().any(holds_up),
        })
    }
}

/// `path` with `*` for each date, id and number, which another run would not have. A digit in a word stays.
pub(super) fn pattern_of(path: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[0-9a-f]{8}[0-9a-f-]*|(\b\d|\d{3})([\dTZ:_-]*\d)?").expect("the pattern is valid")
    });
    VARYING.replace_all(path, "*").into()
}

impl Action {
    fn of_effect(effect: HookEffect) -> Self {
        let decides = effect.changes_the_work() || effect == HookEffect::AllowedTheCall;
        if decides { Self::Decides(effect) } else { Self::Says(effect) }
    }

    fn outside_the_turn(run: &HookRun) -> Vec<Self> {
        let change = |(verb, path): (&str, &String)| match verb {
            "removed" => Self::Removes(pattern_of(path)),
            _ => Self::Writes(pattern_of(path)),
        };
        let mut actions = run.activity().into_iter().flat_map(Activity::changes).map(change).collect_vec();
        actions.extend(run.activity().into_iter().flat_map(|it| it.tools.clone()).map(Self::Starts));
        if run.handler.kind == HandlerKind::McpTool && run.status == Status::Completed {
            actions.push(Self::Calls(run.handler.command.clone()));
        }
        actions
    }

    fn logs_in_a_cache(activity: &Activity) -> impl Iterator<Item = Self> {
        let is_a_log =
            |path: &&String| path.starts_with("~/.cache/") && (path.ends_with(".log") || path.ends_with(".jsonl"));
        activity.wrote.iter().filter(is_a_log).map(|path| Self::Logs(pattern_of(path)))
    }

    pub fn is_work(&self) -> bool {
        !matches!(self, Self::Logs(_))
    }

    pub fn file(&self) -> Option<&String> {
        if let Self::Writes(path) | Self::Removes(path) | Self::Logs(path) = self { Some(path) } else { None }
    }

    /// As in "it adds context".
    pub fn words(&self) -> String {
        match self {
            Self::Writes(path) | Self::Logs(path) => format!("writes {path}"),
            Self::Removes(path) => format!("removes {path}"),
            Self::Starts(program) => format!("starts {program}"),
            Self::Calls(tool) => format!("calls {tool}"),
            Self::Decides(effect) | Self::Says(effect) => match effect {
                HookEffect::KeptTheTurnGoing => "sends the model back to work",
                HookEffect::ReplacedTheOutput => "objects to the result",
                HookEffect::RefusedTheCall | HookEffect::RefusedThePrompt => "refuses",
                HookEffect::StoppedTheTurn => "says to stop",
                HookEffect::RewroteTheCall => "rewrites the call",
                HookEffect::AllowedTheCall => "approves the call",
                HookEffect::AddedContext | HookEffect::TextWasCut | HookEffect::ContextWasNotSent => "adds context",
                HookEffect::WarnedTheUser => "tells the user",
            }
            .into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("$PLUGIN_DATA/01a2c5c9-10b9-74b0-99bd-ea4224483097.dirty", "$PLUGIN_DATA/*.dirty")]
    #[case("~/logs/audit-2026-12-30T07:10:18.log", "~/logs/audit-*.log")]
    #[case("facade/state-v1.md", "facade/state-v1.md")]
    fn a_path_loses_what_another_run_would_not_have(#[case] path: &str, #[case] pattern: &str) {
        assert_eq!(super::pattern_of(path), pattern);
    }
}

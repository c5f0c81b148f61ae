//! What one hook was seen to do, and to be run for.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use indexmap::IndexSet;
use itertools::Itertools;
use serde::Serialize;

use crate::{
    domain::{event::Event, handler::Handler, matcher, text},
    spec::{Block, Feature, Occasion, Release, tools},
    trace::{CallTrace, HookEffect, HookRun},
};

/// What a run of a hook can mean for its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(super) enum HookOutcome {
    /// The turn goes on as it would have.
    Pass,
    Block,
    Context,
    Rewrite,
    Approve,
    Stop,
    Warn,
}

pub(super) struct HookCoverage {
    pub handler: Arc<Handler>,
    pub runs: usize,
    pub seen: BTreeSet<HookOutcome>,
    /// Those that its event is for, on the releases that were run.
    possible: BTreeSet<HookOutcome>,
    /// Of its matcher, with `*` for a wildcard.
    alternatives: IndexSet<String>,
    /// The names that it was run for.
    matched: BTreeSet<String>,
    /// Those that ran.
    pub scripts: BTreeSet<PathBuf>,
    /// Those that its command names.
    pub declared_scripts: BTreeSet<PathBuf>,
    /// The languages in which it ran code that is in no file.
    pub inline: BTreeSet<String>,
}

impl HookCoverage {
    pub fn of(handler: &Arc<Handler>) -> Self {
        Self {
            handler: Arc::clone(handler),
            runs: 0,
            seen: BTreeSet::new(),
            possible: BTreeSet::new(),
            alternatives: IndexSet::new(),
            matched: BTreeSet::new(),
            scripts: BTreeSet::new(),
            declared_scripts: BTreeSet::new(),
            inline: BTreeSet::new(),
        }
    }

    /// Adds what it could do, and be run for, on `release`.
    pub fn allow_for(&mut self, release: Release) {
        let Some(event) = self.handler.known_event().filter(|event| release.has_event(*event)) else { return };
        self.alternatives.extend(alternatives(&self.handler, event, release));
        let (spec, can_decide) = (event.spec(), !self.handler.is_async);
        let outcomes = [
            (HookOutcome::Pass, true),
            (HookOutcome::Block, can_decide && spec.block.is_some()),
            (HookOutcome::Context, can_decide && spec.takes_context()),
            (
                HookOutcome::Rewrite,
                can_decide && spec.block == Some(Block::RefusesCall) && release.has(Feature::Rewrites),
            ),
            (HookOutcome::Approve, can_decide && spec.block == Some(Block::RefusesApproval)),
        ];
        self.possible.extend(outcomes.into_iter().filter(|(_, is_possible)| *is_possible).map(|(it, _)| it));
    }

    pub fn add(&mut self, run: &HookRun, call: Option<&CallTrace>) {
        self.runs += 1;
        let mut outcomes = run.effects(call).into_iter().map(outcome_of).collect_vec();
        // A row of a guard table is never carried out, so its rewrite has no effect to be known by.
        outcomes.extend(run.new_input().map(|_| HookOutcome::Rewrite));
        if outcomes.is_empty() && !run.has_failed() && !run.means_to_refuse() {
            outcomes.push(HookOutcome::Pass);
        }
        self.seen.extend(outcomes.into_iter().filter(|_| !run.has_failed()));
        let field = run.known_event().and_then(|event| event.spec().occasion.matched_field());
        if let Some((field, seen)) = field.zip(run.seen.as_ref()) {
            self.matched.extend(seen.payload()[field].as_str().into_iter().flat_map(tools::names_of).map(Into::into));
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.runs += other.runs;
        self.seen.extend(other.seen);
        self.possible.extend(other.possible);
        self.alternatives.extend(other.alternatives);
        self.matched.extend(other.matched);
        self.scripts.extend(other.scripts);
        self.declared_scripts.extend(other.declared_scripts);
        self.inline.extend(other.inline);
    }

    pub fn never_seen(&self) -> Vec<HookOutcome> {
        self.possible.difference(&self.seen).copied().collect()
    }

    pub fn never_matched(&self) -> Vec<&String> {
        let fits = |pattern: &str, name: &str| text::fits_wildcards(&pattern.to_lowercase(), &name.to_lowercase());
        // A regular expression can be found within a name, unless another alternative spells that name out.
        let is_a_pattern = self.handler.matcher.as_deref().is_some_and(|it| !matcher::is_plain(it));
        let is_within = |alternative: &str, name: &str| {
            is_a_pattern
                && fits(&format!("*{alternative}*"), name)
                && !self.alternatives.iter().any(|it| fits(it, name))
        };
        let was_matched = |it: &str| self.matched.iter().any(|name| fits(it, name) || is_within(it, name));
        self.alternatives.iter().filter(|alternative| !was_matched(alternative)).collect()
    }
}

fn outcome_of(effect: HookEffect) -> HookOutcome {
    match effect {
        HookEffect::RefusedTheCall
        | HookEffect::RefusedThePrompt
        | HookEffect::ReplacedTheOutput
        | HookEffect::KeptTheTurnGoing => HookOutcome::Block,
        HookEffect::AddedContext | HookEffect::TextWasCut | HookEffect::ContextWasNotSent => HookOutcome::Context,
        HookEffect::RewroteTheCall => HookOutcome::Rewrite,
        HookEffect::AllowedTheCall => HookOutcome::Approve,
        HookEffect::StoppedTheTurn => HookOutcome::Stop,
        HookEffect::WarnedTheUser => HookOutcome::Warn,
    }
}

fn alternatives(handler: &Handler, event: Event, release: Release) -> Vec<String> {
    let occasion = event.spec().occasion;
    match (occasion, handler.narrowing_matcher()) {
        (Occasion::Call | Occasion::Approval, None) => vec![tools::SHELL[0].into(), tools::PATCH[0].into()],
        (Occasion::Call | Occasion::Approval | Occasion::Subagent, Some(pattern)) => {
            // No scenario could reach a tool that Codex does not have.
            let is_of_codex = |it: &String| !it.is_empty() && !tools::FOREIGN.contains(&&**it);
            matcher::spellings(pattern, "*").into_iter().filter(is_of_codex).collect()
        }
        _ => occasion.matched_values(release).into_iter().filter(|it| handler.matches(it)).map(String::from).collect(),
    }
}

//! What no scenario reached: each hook's outcomes, the alternatives of its matcher, and the lines of its scripts.

mod hook;
mod report;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;

use self::hook::HookCoverage;
use super::{catalogue::Entry, outcome::Outcome};
use crate::{
    codex::Codex,
    domain::{
        handler::{Handler, HookId},
        lines::Lines,
    },
    engine::{self, Options},
    inventory::script_of,
    scenario::Plan,
};

#[derive(Default)]
pub(crate) struct Coverage {
    /// A hook inside a scenario goes with that scenario's name.
    hooks: IndexMap<(Option<String>, HookId), HookCoverage>,
    /// By the author's own file, which is absolute. One that only a sandbox had goes by its name there.
    scripts: BTreeMap<PathBuf, Lines>,
    /// The scenarios that went otherwise under the instruments, and so count for no line.
    disturbed: BTreeSet<String>,
}

impl Coverage {
    /// `outcome` came of `plan`. The instruments get a run of their own, so that they can change no verdict.
    pub fn of(entry: &Entry, plan: &Plan, outcome: &Outcome, codex: &Codex, options: &Options) -> Self {
        let mut coverage = Self::default();
        coverage.add_hooks(entry, outcome, codex);
        if outcome.verdict.trace.runs().all(|(run, _)| run.seen.is_none()) {
            return coverage;
        }
        let mut plan = plan.clone();
        plan.settings.inspects = true;
        match engine::block_on(entry.scenario.run_as(&plan, codex, options)).flatten() {
            Ok(look) if endings(&look) == endings(outcome) => coverage.add_lines(entry, &look),
            _ => _ = coverage.disturbed.insert(entry.name.clone()),
        }
        coverage
    }

    fn hook(&mut self, entry: &Entry, handler: &Arc<Handler>) -> &mut HookCoverage {
        let owner = handler.name.as_ref().map(|_| entry.name.clone());
        self.hooks.entry((owner, handler.id())).or_insert_with(|| HookCoverage::of(handler))
    }

    fn add_hooks(&mut self, entry: &Entry, outcome: &Outcome, codex: &Codex) {
        let journal = &outcome.played.journal;
        let left_out = journal.inventories.iter().flat_map(|inventory| &inventory.left_out);
        for handler in journal.handlers().chain(left_out).filter(|handler| !handler.event.is_empty()) {
            let root = handler.plugin_source.clone().or_else(|| entry.scenario.project.as_ref()?.canonicalize().ok());
            let hook = self.hook(entry, handler);
            hook.allow_for(codex.as_release());
            hook.declared_script = root.and_then(|root| Some(root.join(script_of(&handler.command, &root)?)));
        }
        for (run, call) in outcome.verdict.trace.runs().filter(|(run, _)| run.was_started()) {
            let hook = self.hook(entry, &run.handler);
            hook.add(run, call);
            let scripts = run.activity().into_iter().flat_map(|activity| &activity.scripts);
            hook.scripts.extend(scripts.map(|name| authors_file(name, entry, &run.handler)));
        }
    }

    fn add_lines(&mut self, entry: &Entry, look: &Outcome) {
        for (run, _) in look.verdict.trace.runs() {
            for (name, lines) in run.seen.iter().flat_map(|seen| &seen.inspection).flat_map(|it| &it.lines) {
                let file = authors_file(name, entry, &run.handler);
                self.scripts.entry(file.clone()).or_default().merge(lines);
                self.hook(entry, &run.handler).scripts.insert(file);
            }
        }
    }
}

impl FromIterator<Self> for Coverage {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            for (key, hook) in part.hooks {
                all.hooks.entry(key).or_insert_with(|| HookCoverage::of(&hook.handler)).merge(hook);
            }
            for (file, lines) in part.scripts {
                all.scripts.entry(file).or_default().merge(&lines);
            }
            all.disturbed.extend(part.disturbed);
        }
        all
    }
}

/// What must be alike in two runs for the lines of one to stand for the other. A hook's words may vary by themselves.
fn endings(outcome: &Outcome) -> Vec<String> {
    let runs = outcome.verdict.trace.runs();
    let endings =
        runs.map(|(run, call)| format!("{:?} {:?} {:?}", run.handler.id(), run.exit_code(), run.effects(call)));
    itertools::sorted(endings).collect()
}

/// The file from which the sandbox's copy was made. `name` is as the witness gives it.
fn authors_file(name: &str, entry: &Entry, handler: &Handler) -> PathBuf {
    let original = match name.strip_prefix("$PLUGIN_ROOT/") {
        Some(rest) => handler.plugin_source.as_ref().map(|source| source.join(rest)),
        None if Path::new(name).is_absolute() => Some(name.into()),
        None => entry.scenario.project.as_ref().map(|project| project.join(name)),
    };
    // Node adds the extension.
    let real = original.and_then(|it| it.canonicalize().or_else(|_| it.with_added_extension("js").canonicalize()).ok());
    real.unwrap_or(name.into())
}

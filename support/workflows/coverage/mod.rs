//! What no scenario reached: each hook's outcomes, the alternatives of its matcher, and the lines of its scripts.

mod hook;
mod report;

use std::{
    collections::{BTreeMap, HashMap},
    fs,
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
        secrets::Secrets,
        text,
    },
    engine::{self, Options},
    inventory::all_scripts_of,
    scenario::Plan,
};

#[derive(Default)]
pub(crate) struct Coverage {
    /// A hook inside a scenario goes with that scenario's name.
    hooks: IndexMap<(Option<String>, HookId), HookCoverage>,
    /// By the author's own file, which is absolute. One that only a sandbox had goes by its name there.
    scripts: BTreeMap<PathBuf, Lines>,
    /// Why the instruments could count no line of a script that they saw.
    unmeasured: BTreeMap<PathBuf, String>,
    /// Each scenario that counts for no line, and why.
    uncounted: BTreeMap<String, String>,
    /// Those of the runs, for a report quotes code.
    secrets: Vec<Secrets>,
}

impl Coverage {
    /// `outcome` came of `plan`. The instruments get a run of their own, so that they can change no verdict.
    pub fn of(entry: &Entry, plan: &Plan, outcome: &Outcome, codex: &Codex, options: &Options) -> Self {
        // A scenario that fails already would notice no break.
        let mut coverage = match outcome.verdict.known_gap {
            Some(_) => Self::without(entry, "it is a known gap"),
            None if !outcome.passed() => Self::without(entry, "it fails"),
            None => Self::default(),
        };
        coverage.secrets.push(plan.secrets());
        coverage.add_hooks(entry, outcome, codex);
        if coverage.uncounted.is_empty() {
            coverage.add_runs(entry, outcome);
            let mut plan = plan.clone();
            plan.settings.inspects = true;
            let failure = match engine::block_on(entry.scenario.run_as(&plan, codex, options)).flatten() {
                Ok(look) if endings(&look) == endings(outcome) => return coverage.with_lines(entry, &look),
                Ok(_) => "its hooks ended otherwise under the instruments".into(),
                Err(error) => format!("it could not run with the instruments: {error}"),
            };
            coverage.uncounted.insert(entry.name.clone(), failure);
        }
        coverage
    }

    /// For a scenario that is not measured.
    pub fn without(entry: &Entry, why: &str) -> Self {
        Self { uncounted: [(entry.name.clone(), why.into())].into(), ..Self::default() }
    }

    fn hook(&mut self, entry: &Entry, handler: &Arc<Handler>) -> &mut HookCoverage {
        let owner = handler.name.as_ref().map(|_| entry.name.clone());
        self.hooks.entry((owner, handler.id())).or_insert_with(|| HookCoverage::of(handler))
    }

    fn add_hooks(&mut self, entry: &Entry, outcome: &Outcome, codex: &Codex) {
        let journal = &outcome.played.journal;
        let switched_off = journal.inventories.iter().flat_map(|inventory| &inventory.switched_off);
        for handler in journal.handlers().chain(switched_off).filter(|handler| is_counted(handler)) {
            let root = handler.plugin_source.clone().or_else(|| entry.scenario.project.as_ref()?.canonicalize().ok());
            let hook = self.hook(entry, handler);
            hook.allow_for(codex.as_release());
            if let Some(root) = root {
                hook.declared_scripts.extend(all_scripts_of(&handler.command, &root).iter().map(|it| root.join(it)));
            }
        }
    }

    fn add_runs(&mut self, entry: &Entry, outcome: &Outcome) {
        for (run, call) in outcome.verdict.trace.runs().filter(|(run, _)| run.was_started() && is_counted(&run.handler))
        {
            let hook = self.hook(entry, &run.handler);
            hook.add(run, call);
            let scripts = run.activity().into_iter().flat_map(|activity| &activity.scripts);
            hook.scripts.extend(scripts.map(|name| authors_file(name, entry, &run.handler)));
        }
    }

    fn with_lines(mut self, entry: &Entry, look: &Outcome) -> Self {
        let mut digests = HashMap::new();
        for (run, _) in look.verdict.trace.runs().filter(|(run, _)| is_counted(&run.handler)) {
            let Some(inspection) = run.seen.as_ref().and_then(|seen| seen.inspection.as_ref()) else { continue };
            self.hook(entry, &run.handler).inline.extend(inspection.inline.iter().cloned());
            for (name, script) in &inspection.scripts {
                let file = authors_file(name, entry, &run.handler);
                let digest = digests.entry(file.clone()).or_insert_with(|| fs::read(&file).map(text::digest).ok());
                match &script.lines {
                    _ if file.is_absolute() && digest.as_ref() != Some(&script.digest) => {
                        self.unmeasured.insert(file.clone(), "what ran in its place had another content".into());
                    }
                    Ok(lines) => self.scripts.entry(file.clone()).or_default().merge(lines),
                    Err(why) => _ = self.unmeasured.insert(file.clone(), why.clone()),
                }
                self.hook(entry, &run.handler).scripts.insert(file);
            }
        }
        self
    }
}

/// A broken file has a handler with no event.
fn is_counted(handler: &Handler) -> bool {
    !handler.event.is_empty() && !handler.is_a_bystander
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
            all.unmeasured.extend(part.unmeasured);
            all.uncounted.extend(part.uncounted);
            all.secrets.extend(part.secrets);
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

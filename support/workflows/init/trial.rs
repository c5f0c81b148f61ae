//! Running a draft, and making sure of it before it is written.

use std::path::Path;

use chrono::{Timelike, Utc};
use semver::Version;

use super::{draft::Draft, excerpt, hook::Hook, site::Site};
use crate::{
    codex::Codex,
    domain::{axis::Axis, error::Result, fault::Fault, handler::Layer, secrets::has_token, text},
    engine::{self, Options},
    rules::{self, Diagnostic, Policy, running::hidden_failure},
    scenario::{Expectations, Plan, Scenario},
    trace::Masks,
    workflows::{
        catalogue::{self, Entry},
        coverage::Coverage,
        outcome::Outcome,
        pool::Pool,
    },
};

/// A project will have other files, commits and branches: enough commits to fill a `git log` that a hook prints. The
/// repository is the sandbox's own copy.
const MOVE_ON: &str = r#"
touch hooktrace_later.txt
if [ -d .git ]; then
    set -- -c core.hooksPath=/dev/null -c commit.gpgSign=false -c user.name=later -c user.email=later@invalid
    git "$@" checkout -q -b hooktrace-later &&
        for _ in $(seq 30); do git "$@" commit -q --allow-empty -m Later || break; done || true
fi"#;

/// Empties the file `$1`, unless a link leads out of the sandbox to it, and leaves a mark at the sandbox's top.
const EMPTY: &str = r#"
sandbox=${CODEX_HOME%/*}
case "$(cd "${1%/*}" && pwd -P)/" in
    "$sandbox"/*) rm -f "$1"; : >"$1"; chmod +x "$1"; : >"$sandbox/emptied" ;;
esac"#;

pub(super) struct Trials<'a> {
    pub site: &'a Site,
    /// Newest first.
    pub releases: &'a [Codex],
    pub options: &'a Options,
}

/// How a run departs from its scenario.
#[derive(Clone, Copy)]
pub(super) enum Variation<'a> {
    None,
    /// On another date, and later in the project's life.
    Later,
    Emptied(&'a Hook, &'a Path),
}

/// A scenario that has passed as it will be written.
pub(super) struct Starter {
    pub stem: String,
    pub draft: Draft,
    /// Oldest first.
    pub traces: Vec<(Version, String)>,
    /// As in "it adds context".
    pub does: String,
    /// True, for it must fail with the hook's script emptied. None if the hook has no script to empty.
    pub fails_when_emptied: Option<bool>,
}

/// Why a draft cannot be written.
pub(super) enum Rejection {
    Faults(Vec<Diagnostic>),
    /// With the sign that the hook did less than its job.
    Degraded(String),
    Other(String),
}

/// The faults that are the hooks' or Codex's, and not the draft's.
pub(super) fn faults(outcome: &Outcome) -> Vec<Diagnostic> {
    let weighed =
        outcome.verdict.diagnostics.iter().filter_map(|it| Policy::of(rules::Command::Init).weigh(it.clone()));
    weighed.filter(|it| !it.is_a_note() && it.rule.category != Some(Fault::Guard)).collect()
}

/// Why the run must not be written down as right for `hook`, by the rules.
pub(super) fn flaw(outcome: &Outcome, hook: &Hook) -> Option<Rejection> {
    let faults = faults(outcome);
    if !faults.is_empty() {
        return Some(Rejection::Faults(faults));
    }
    hidden_failure_of(outcome, hook).map(|it| Rejection::Degraded(it.reason()))
}

pub(super) fn hidden_failure_of<'a>(outcome: &'a Outcome, hook: &Hook) -> Option<&'a Diagnostic> {
    outcome.verdict.diagnostics.iter().find(|it| it.is_of(&hidden_failure::RULE) && it.hits(&hook.handler))
}

fn rejection(outcome: &Outcome) -> Option<Rejection> {
    match (faults(outcome), outcome.verdict.failures().next()) {
        (faults, _) if !faults.is_empty() => Some(Rejection::Faults(faults)),
        (_, failure) => {
            failure.map(|it| Rejection::Other(format!("its scenario did not pass again: {}", it.summary())))
        }
    }
}

impl Trials<'_> {
    fn plan_of(&self, scenario: &Scenario, axis: &Axis) -> Plan {
        let mut plan = scenario.plan(axis);
        for (name, value) in self.site.secret_variables() {
            plan.settings.env.insert(name.clone(), value.clone());
            plan.settings.passed_on.insert(name.clone());
        }
        plan
    }

    /// Of all scenarios that the folder holds now, on the newest release.
    pub fn coverage(&self, pool: &Pool) -> Result<Coverage> {
        let (codex, entries) = (&self.releases[0], catalogue::load(std::slice::from_ref(&self.site.folder), None)?);
        let measure = |entry: &Entry| {
            let axis = entry.scenario.axes(&[], &[]).swap_remove(0);
            if entry.scenario.skip(&codex.version, &axis).is_some() {
                return Ok(Coverage::default());
            }
            let plan = self.plan_of(&entry.scenario, &axis);
            if Options::default().opens_anything_to(&plan) {
                return Ok(Coverage::without(
                    entry,
                    "it reaches outside its sandbox, so only `run --coverage` plays it",
                ));
            }
            let outcome = engine::block_on(entry.scenario.run_as(&plan, codex, self.options))??;
            Ok(Coverage::of(entry, &plan, &outcome, codex, self.options))
        };
        pool.map(&entries, measure).into_iter().collect()
    }

    pub fn play(&self, draft: &Draft, codex: &Codex, variation: Variation) -> Result<Outcome> {
        let scenario = Scenario::from_source(&self.site.source(draft, &self.site.shared), &self.site.folder)?;
        let mut plan = self.plan_of(&scenario, &Axis::default());
        let script = match variation {
            Variation::None => None,
            Variation::Later => {
                // The signs of these zones are the wrong way round.
                let zone = if Utc::now().hour() < 12 { "Etc/GMT+12" } else { "Etc/GMT-12" };
                plan.settings.env.entry("TZ".into()).or_insert(zone.into());
                plan.install.project.is_some().then(|| MOVE_ON.to_owned())
            }
            Variation::Emptied(hook, script) => {
                let root = if hook.handler.source == Layer::Plugin { "\"${PLUGIN_ROOT:?}\"" } else { "." };
                Some(format!("set -- {root}/{}{EMPTY}", text::shell_word(&script.to_string_lossy())))
            }
        };
        if let Some(script) = script {
            // The user's script may change its folder, or exit.
            let own = plan.install.setup.take().unwrap_or_default();
            plan.install.setup = Some(format!("bash -e -c {}\n{script}", text::shell_word(&own)));
        }
        engine::block_on(scenario.run_as(&plan, codex, self.options))?
    }

    /// Runs `draft` on the first `releases`, and with its script emptied. `later` is a run of the same
    /// turns under [`Variation::Later`], which shows whether the trace will hold.
    pub fn settle(
        &self,
        hook: &Hook,
        mut it: Starter,
        releases: usize,
        later: &Outcome,
    ) -> Result<Result<Starter, Rejection>> {
        let releases = &self.releases[..releases];
        if releases.len() < self.releases.len() {
            it.draft = it.draft.with("since", releases[releases.len() - 1].version.to_string());
        }
        let runs =
            releases.iter().map(|codex| self.play(&it.draft, codex, Variation::None)).collect::<Result<Vec<_>>>()?;
        if let Some(rejection) = runs.iter().find_map(rejection) {
            return Ok(Err(rejection));
        }
        let hides_text = trace(&runs[0], false) != trace(later, false) || runs.iter().any(has_volatile_text);
        if trace(&runs[0], hides_text) != trace(later, hides_text) {
            return Ok(Err(Rejection::Other(UNSTEADY.into())));
        }
        if hides_text {
            it.draft = it.draft.with("hook_text", false);
            it.draft
                .comments
                .push("Its words may vary with time or place. If they do not, take `hook_text` out, and bless.".into());
        }
        it.traces = releases
            .iter()
            .zip(&runs)
            .rev()
            .map(|(codex, run)| (codex.version.clone(), trace(run, hides_text)))
            .collect();
        // The scripts of a lone hooks.json are not in the sandbox.
        let is_copied = matches!(hook.handler.source, Layer::Plugin | Layer::Project);
        if let Some(script) = hook.script.as_ref().filter(|_| is_copied) {
            let outcome = self.play(&it.draft, &releases[0], Variation::Emptied(hook, script))?;
            it.fails_when_emptied = outcome.played.sandbox.root.join("emptied").exists().then(|| !outcome.passed());
        }
        if it.fails_when_emptied == Some(false) {
            return Ok(Err(Rejection::Other("its scenario would pass with an empty script too".into())));
        }
        Ok(Ok(it))
    }
}

pub(super) const UNSTEADY: &str =
    "it did not do the same in two runs, of which one had another date, branch and commit";

fn trace(outcome: &Outcome, hides_hook_text: bool) -> String {
    match (hides_hook_text, &outcome.verdict.table) {
        (false, _) => outcome.whole_trace().into(),
        (true, Some(_)) => outcome.verdict.effects.clone(),
        (true, None) => {
            rules::judge(
                &Policy::default(),
                &Expectations { hides_hook_text, ..Expectations::default() },
                &outcome.played.journal,
            )
            .text
        }
    }
}

/// Whether a hook or its `statusMessage` said what may not be so tomorrow, or elsewhere, or a token.
fn has_volatile_text(outcome: &Outcome) -> bool {
    let masks = Masks::of(&outcome.played.journal);
    let in_turns = outcome.verdict.trace.runs().flat_map(|(run, _)| &run.entries).map(|entry| &entry.text);
    let in_rows = outcome.verdict.table.iter().flat_map(|table| &table.rows).filter_map(|row| row.said.as_ref());
    let labels = outcome.played.journal.handlers().filter_map(|handler| handler.status_message.as_ref());
    in_turns
        .chain(in_rows)
        .chain(labels)
        .any(|said| has_token(said) || excerpt::tells_of_time_or_machine(&masks.apply(said)))
}

//! Running a draft, and making sure of it before it is written.

use std::path::Path;

use chrono::{Timelike, Utc};
use semver::Version;

use super::{draft::Draft, excerpt, hook::Hook, sample::Proof, site::Site};
use crate::{
    codex::Codex,
    domain::{axis::Axis, error::Result, fault::Fault, handler::Layer, text},
    engine::{self, Options},
    judge::{self, Finding, Masks},
    report::outcome::Outcome,
    scenario::{Expectations, Scenario},
};

/// A project will have other files, commits and branches. The repository is the sandbox's own copy.
const MOVE_ON: &str = r#"
touch hooktrace_later.txt
if [ -d .git ]; then
    set -- -c core.hooksPath=/dev/null -c commit.gpgSign=false -c user.name=later -c user.email=later@invalid
    git "$@" checkout -q -b hooktrace-later && git "$@" commit -q --allow-empty -m Later || true
fi"#;

pub(super) struct Trials<'a> {
    pub site: &'a Site,
    /// Newest first.
    pub releases: &'a [Codex],
    pub options: &'a Options,
}

/// How a run departs from its scenario.
#[derive(Clone, Copy)]
pub(super) enum Twist<'a> {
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
    pub proof: Proof,
    /// As in "it adds context".
    pub deed: String,
    /// Whether it failed with the hook's script emptied. None if the hook has no script to empty.
    pub fails_when_emptied: Option<bool>,
}

/// Why a draft cannot be written.
pub(super) enum Setback {
    Faults(Vec<Finding>),
    Other(String),
}

/// The faults that are the hooks' or Codex's, and not the draft's.
pub(super) fn faults(outcome: &Outcome) -> Vec<Finding> {
    let is_the_drafts = |fault| matches!(fault, Fault::NoHooks | Fault::Script | Fault::Expectation | Fault::Guard);
    let all = outcome.verdict.findings.iter().chain(&outcome.verdict.doubts);
    all.filter(|finding| !is_the_drafts(finding.fault)).cloned().collect()
}

pub(super) fn setback(outcome: &Outcome) -> Option<Setback> {
    match (faults(outcome), outcome.verdict.findings.first()) {
        (faults, _) if !faults.is_empty() => Some(Setback::Faults(faults)),
        (_, finding) => finding.map(|it| Setback::Other(format!("its scenario did not pass again: {}", it.summary()))),
    }
}

impl Trials<'_> {
    pub fn play(&self, draft: &Draft, codex: &Codex, twist: Twist) -> Result<Outcome> {
        let scenario = Scenario::from_source(&self.site.source(draft, &self.site.shared), &self.site.folder)?;
        let mut plan = scenario.plan(&Axis::default());
        for (name, value) in self.site.secret_variables() {
            plan.settings.env.insert(name.clone(), value.clone());
            plan.settings.passed_on.insert(name.clone());
        }
        let script = match twist {
            Twist::None => None,
            Twist::Later => {
                // The signs of these zones are the wrong way round.
                let zone = if Utc::now().hour() < 12 { "Etc/GMT+12" } else { "Etc/GMT-12" };
                plan.settings.env.entry("TZ".into()).or_insert(zone.into());
                plan.install.project.is_some().then(|| MOVE_ON.to_owned())
            }
            Twist::Emptied(hook, script) => {
                let root = if hook.handler.source == Layer::Plugin { "\"${PLUGIN_ROOT:?}\"" } else { "." };
                let file = format!("{root}/{}", text::shell_word(&script.to_string_lossy()));
                Some(format!("rm -f {file}; : >{file}; chmod +x {file}"))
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
    /// turns under [`Twist::Later`], which shows whether the trace will hold.
    pub fn settle(
        &self,
        hook: &Hook,
        mut it: Starter,
        releases: usize,
        later: &Outcome,
    ) -> Result<Result<Starter, Setback>> {
        let releases = &self.releases[..releases];
        if releases.len() < self.releases.len() {
            it.draft = it.draft.with("since", releases[releases.len() - 1].version.to_string());
        }
        let runs = releases.iter().map(|codex| self.play(&it.draft, codex, Twist::None)).collect::<Result<Vec<_>>>()?;
        if let Some(setback) = runs.iter().find_map(setback) {
            return Ok(Err(setback));
        }
        let hides_text = trace(&runs[0], false) != trace(later, false) || runs.iter().any(has_passing_words);
        if trace(&runs[0], hides_text) != trace(later, hides_text) {
            return Ok(Err(Setback::Other(UNSTEADY.into())));
        }
        if hides_text {
            it.draft = it.draft.with("hook_text", false);
            it.draft
                .comments
                .push("Its words can vary with time or place, so `hook_text` keeps them out of the snapshot.".into());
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
            it.fails_when_emptied = Some(!self.play(&it.draft, &releases[0], Twist::Emptied(hook, script))?.passed());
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
            judge::judge(&Expectations { hides_hook_text, ..Expectations::default() }, &outcome.played.journal).text
        }
    }
}

/// Whether a hook or its `statusMessage` said what may not be so tomorrow, or elsewhere.
fn has_passing_words(outcome: &Outcome) -> bool {
    let masks = Masks::of(&outcome.played.journal);
    let in_turns = outcome.verdict.trace.runs().flat_map(|(run, _)| &run.entries).map(|entry| &entry.text);
    let in_rows = outcome.verdict.table.iter().flat_map(|table| &table.rows).filter_map(|row| row.said.as_ref());
    let labels = outcome.played.journal.handlers().filter_map(|handler| handler.status_message.as_ref());
    in_turns.chain(in_rows).chain(labels).any(|said| excerpt::tells_of_time_or_machine(&masks.apply(said)))
}

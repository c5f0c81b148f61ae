//! `init`: starter scenarios from what each hook really does, and a CI job that runs them.

mod batch;
mod draft;
mod drafter;
mod excerpt;
mod expected;
mod guard;
mod hook;
mod job;
mod output;
mod sample;
mod search;
mod site;
mod summary;
mod trial;

use std::path::Path;

pub(super) use self::site::Site;
use self::{
    draft::Draft,
    drafter::Drafter,
    hook::Hook,
    job::Job,
    output::Output,
    trial::{Trials, Variation},
};
use super::{pool::Pool, subject::Installable};
use crate::{
    codex::Codex,
    domain::{
        error::{Result, bail},
        fault::Fault,
        handler::State,
        secrets::has_token,
    },
    engine::Options,
    report::Report,
    scenario::{guard::Guard, triggers::Script},
    spec::Feature,
};

pub(crate) struct Init<'a> {
    /// As the user gave it.
    pub path: &'a Path,
    pub subject: Installable,
    pub script: Script,
    /// The rows that the user gave.
    pub hints: Option<Guard>,
    /// Oldest first.
    pub releases: Vec<Codex>,
    pub has_named_releases: bool,
    pub options: &'a Options,
}

impl Init<'_> {
    pub fn run(mut self, pool: &Pool) -> Result<Report> {
        if !self.options.with.is_empty() {
            bail!("`init` writes a suite for one plugin; add others to `plugin` in a scenario afterwards");
        }
        let site = Site::of(self.path, &self.subject, &self.releases[0].version)?;
        if !self.releases[0].as_release().has(Feature::Trust) {
            bail!("`init` needs Codex {} or later, which can run one hook alone", Feature::Trust.since());
        }
        self.releases.reverse();
        let job = Job::new(&site, &self.releases[0].version, self.options)?;
        let rows = self.hints.iter().flat_map(Guard::rows).map(|(row, _)| row.to_string());
        let typed = [site.defaults(), job.on_push.text.clone(), self.script.prompt.clone()];
        let secrets = site.given.secrets();
        let has_a_secret = |text: String| secrets.hide(&text) != text || has_token(&text);
        if typed.into_iter().chain(self.script.shell.clone()).chain(rows).any(has_a_secret) {
            bail!("a secret would be written to a file; pass it by `--env NAME`, and name the variable in its place");
        }
        let mut output = Output::new(&site, &self.releases, self.subject.notes.clone())?;
        let trials = Trials { site: &site, releases: &self.releases, options: self.options };
        self.draft(&trials, pool, &mut output)?;
        let named = self.has_named_releases.then(|| output.release_list());
        let mut summary = output.finish(&job, named, self.options)?;
        let coverage = match summary.next.is_some().then(|| trials.coverage(pool)) {
            Some(Err(error)) => {
                summary.notes.push(format!("the suite's coverage could not be measured: {error}"));
                None
            }
            measured => measured.and_then(Result::ok),
        };
        Ok(summary.report(coverage.as_ref()))
    }

    fn draft(&self, trials: &Trials, pool: &Pool, output: &mut Output) -> Result<()> {
        let (site, newest) = (trials.site, &self.releases[0]);
        let together = trials.play(&Draft::of(&[self.script.ordinary()]), newest, Variation::None)?;
        let inventory = together.played.journal.inventories.first();
        let hooks = inventory.map(|inventory| Hook::all(inventory, &site.root)).unwrap_or_default();
        if hooks.is_empty() {
            output.add_faults(&newest.version, together.verdict.failures().chain(&trial::faults(&together)));
            return Ok(());
        }
        let faults = trial::faults(&together);
        output.add_faults(&newest.version, &faults);
        let is_sound = |hook: &&Hook| {
            hook.handler.state == State::Active
                && !faults.iter().any(|fault| fault.hits(&hook.handler))
                && trial::hidden_failure_of(&together, hook).is_none()
        };
        let sound = hooks.iter().filter(is_sound).collect();
        let drafter = Drafter { trials, script: &self.script, hints: self.hints.as_ref(), faults, sound };
        let drafted = pool.map(&hooks, |hook| drafter.draft(hook));
        let drafted = drafted.into_iter().collect::<Result<Vec<_>>>()?;
        if let Some(hints) = &self.hints {
            let outcome = trials.play(&guard::draft(hints), newest, Variation::None)?;
            output.add_faults(
                &newest.version,
                outcome.verdict.failures().filter(|it| it.rule.category == Some(Fault::Guard)),
            );
        }
        hooks.iter().zip(drafted).for_each(|(hook, drafted)| output.add(hook, drafted));
        Ok(())
    }
}

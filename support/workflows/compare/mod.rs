//! What `diff` and `bisect` follow from release to release: a scenario, or hooks as `check` finds them.

mod bisect;
mod change;
mod diff;
mod tried;

use std::{path::Path, sync::Arc};

use semver::Version;

use self::change::Behaviour;
pub(crate) use self::{bisect::bisect, diff::diff};
use super::{catalogue::Entry, check::Prober, options::Axes, pool::Pool, subject::Installable};
use crate::{
    codex::Codex,
    domain::{
        axis::{Axis, ModelName},
        error::{Context, Result, bail},
    },
    engine::{self, Options},
    rules::{self, Policy},
    scenario::{Plan, Scenario, triggers::Script},
};

pub(crate) struct Compared {
    pub name: String,
    plan: Plan,
    kind: Kind,
}

enum Kind {
    Scenario(Arc<Scenario>, Axis),
    /// Its files last as long as it does.
    Hooks(#[expect(dead_code, reason = "it is held, not read")] Arc<Installable>),
}

impl Compared {
    /// One for each axis.
    pub fn scenario(entry: Entry, axes: &Axes) -> Vec<Self> {
        let scenario = Arc::new(entry.scenario);
        let on = |axis: Axis| Self {
            name: format!("{}{axis}", entry.name),
            plan: scenario.plan(&axis),
            kind: Kind::Scenario(Arc::clone(&scenario), axis),
        };
        axes.of(&scenario).into_iter().map(on).collect()
    }

    pub fn hooks(path: &Path, axes: &Axes) -> Result<Vec<Self>> {
        let subject = Arc::new(Installable::at(path)?);
        let plans = axes.plans(&subject.plan, ModelName::Default);
        let name = |plan: &Plan| match plans.len() {
            1 => path.display().to_string(),
            _ => format!("{}+{}+{}", path.display(), plan.settings.model, plan.settings.surface),
        };
        Ok(plans
            .iter()
            .map(|plan| Self { name: name(plan), plan: plan.clone(), kind: Kind::Hooks(Arc::clone(&subject)) })
            .collect())
    }

    pub fn runs_on(&self, release: &Version) -> bool {
        match &self.kind {
            Kind::Scenario(scenario, axis) => scenario.skip(release, axis).is_none(),
            Kind::Hooks(_) => true,
        }
    }

    /// Past its `since` or `until`, a scenario shows the very change that those keys stand for.
    pub fn behaviour(&self, codex: &Codex, options: &Options) -> Result<Behaviour> {
        self.play(codex, options).context(format_args!("{} on Codex {}", self.name, codex.version))
    }

    fn play(&self, codex: &Codex, options: &Options) -> Result<Behaviour> {
        let Kind::Scenario(scenario, axis) = &self.kind else {
            let (script, policy) = (&Script::default(), &Policy::of(rules::Command::Check));
            // The releases run side by side already.
            let survey = Prober {
                subject: &self.plan,
                codex,
                script,
                table: None,
                is_quick: false,
                policy,
                options,
                pool: &Pool::of_one(),
            }
            .survey(None)?;
            return Ok(Behaviour::of_survey(&survey));
        };
        if let Some(reason) = scenario.skip_on_its_surface(&codex.version, axis) {
            bail!("{reason}");
        }
        let outcome = engine::block_on(scenario.run_as(&self.plan, codex, options))??;
        if options.keep {
            eprintln!("sandbox of {} on Codex {}: {}", self.name, codex.version, outcome.keep());
        }
        Ok(Behaviour::of(&outcome))
    }
}

//! The options by which several commands vary a plan.

use std::{env, path::PathBuf};

use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use strum::VariantNames;

use super::rerun::without_a_credential;
use crate::{
    domain::{
        axis::{Axis, ModelName, SurfaceName},
        error::{Result, bail},
        text,
    },
    scenario::{Plan, Scenario},
};

#[derive(Args)]
pub(crate) struct Axes {
    /// Comma-separated: slugs, `default` for the release's own choice, `classic` for one that is offered each tool directly
    #[arg(long, value_name = "MODELS", value_delimiter = ',')]
    model: Vec<ModelName>,
    /// Comma-separated: how to run Codex
    #[arg(long, value_name = "SURFACES", value_delimiter = ',', ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(SurfaceName::VARIANTS).try_map(|name| name.parse::<SurfaceName>()))]
    surface: Vec<SurfaceName>,
}

impl Axes {
    pub fn of(&self, scenario: &Scenario) -> Vec<Axis> {
        scenario.axes(&self.model, &self.surface)
    }

    /// `plan` on each model and surface.
    pub fn plans(&self, plan: &Plan, usual_model: ModelName) -> Vec<Plan> {
        let usual_surface = SurfaceName::usual(plan.settings.profile.is_some());
        let models = if self.model.is_empty() { vec![usual_model] } else { self.model.clone() };
        let surfaces = if self.surface.is_empty() { vec![usual_surface] } else { self.surface.clone() };
        let on = |model: &ModelName, surface: SurfaceName| {
            let mut plan = plan.clone();
            (plan.settings.model, plan.settings.surface) = (model.clone(), surface);
            plan
        };
        models.iter().flat_map(|model| surfaces.iter().map(|&surface| on(model, surface))).collect()
    }
}

/// What hooks find around them.
#[derive(Args)]
pub(crate) struct Environment {
    /// Set a variable for Codex and its hooks; NAME alone passes it on from this shell, as a secret
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Put this folder first on PATH
    #[arg(long = "path", value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Codex's config profile
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
}

impl Environment {
    pub fn apply_to(&self, plan: &mut Plan) -> Result<()> {
        let settings = &mut plan.settings;
        for variable in &self.env {
            let (name, value) = match (variable.split_once('='), env::var(variable)) {
                (Some((name, value)), _) => (name, value.to_owned()),
                (None, Ok(value)) => {
                    settings.passed_on.insert(variable.clone());
                    (variable.as_str(), value)
                }
                (None, Err(_)) => bail!("an `--env` names a variable that is not set; write NAME=VALUE"),
            };
            settings.env.insert(name.into(), value);
        }
        settings.path.splice(..0, self.folders.iter().map(text::with_home));
        settings.profile = self.profile.clone().or(settings.profile.take());
        settings.validated()
    }

    /// The flags that give all this. A credential is left for the reader to export.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let variables =
            self.env.iter().map(|variable| format!("--env {}", text::shell_word(without_a_credential(variable))));
        let folders =
            self.folders.iter().map(|folder| format!("--path {}", text::shell_word(&folder.to_string_lossy())));
        variables.chain(folders).chain(self.profile.iter().map(|name| format!("--profile {name}")))
    }
}

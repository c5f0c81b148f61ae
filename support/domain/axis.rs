//! The two things besides its release that change how Codex treats hooks: the model and the surface.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result, bail};

/// A way to run Codex.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    JsonSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum SurfaceName {
    /// `codex app-server`, which editors use
    #[default]
    AppServer,
    /// `codex exec`, which scripts and CI use
    Exec,
    /// The terminal program
    Tui,
}

impl SurfaceName {
    /// Where none is asked for. app-server takes no profile.
    pub fn usual(has_a_profile: bool) -> Self {
        if has_a_profile { Self::Exec } else { Self::AppServer }
    }
}

impl fmt::Display for SurfaceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) enum ModelName {
    /// A model that the release knows, and to which it offers each tool directly.
    #[default]
    Classic,
    /// The one that the release picks by itself.
    Default,
    Slug(String),
}

impl FromStr for ModelName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let name = name.trim();
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "._-:/".contains(c)) {
            bail!("a model is `default`, `classic`, or a slug such as `gpt-5.5`");
        }
        Ok(match name.to_lowercase().as_str() {
            "classic" => Self::Classic,
            "default" => Self::Default,
            _ => Self::Slug(name.into()),
        })
    }
}

impl TryFrom<String> for ModelName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl fmt::Display for ModelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classic => "classic",
            Self::Default => "default",
            Self::Slug(slug) => slug,
        })
    }
}

/// Where a run departs from the model and the surface that its scenario has by itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Axis {
    pub(crate) model: Option<ModelName>,
    pub(crate) surface: Option<SurfaceName>,
}

impl Axis {
    /// Whether a snapshot on this axis can stand for a run on `other`.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        (self.model.is_none() || self.model == other.model) && (self.surface.is_none() || self.surface == other.surface)
    }
}

/// What follows a release in the name of a test or a snapshot, such as `+default+exec`.
impl fmt::Display for Axis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A file's name can hold no slash.
        self.model.iter().try_for_each(|model| write!(f, "+{}", model.to_string().replace('/', "%")))?;
        self.surface.iter().try_for_each(|surface| write!(f, "+{surface}"))
    }
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(suffix: &str) -> Result<Self> {
        let mut axis = Self::default();
        for part in suffix.split('+').filter(|part| !part.is_empty()) {
            match part.parse() {
                Ok(surface) => axis.surface = Some(surface),
                Err(_) => axis.model = Some(part.replace('%', "/").parse()?),
            }
        }
        Ok(axis)
    }
}

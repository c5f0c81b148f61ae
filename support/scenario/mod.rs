//! What to install, what the model answers, and what must come of it.

mod expect;
mod file;
mod hook;
mod reply;
mod secrets;
mod turn;
mod validate;

use std::{collections::BTreeMap, path::PathBuf};

use semver::Version;
use serde::Deserialize;

pub use self::{expect::Status, file::discover, hook::Hook, reply::Reply, turn::Turn};
pub(crate) use self::{
    expect::{CallEffect, Expect, HookExpectation, TurnStatus},
    hook::Source,
    reply::{Action, Call},
    secrets::{Secrets, is_credential},
    turn::{Approval, Move, Thread},
};
use crate::Fault;

/// Hooks, a script for the model, and expectations: one test.
///
/// Read one with [`Scenario::from_file`], or build one. `docs/scenarios.md` describes every key.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use = "a scenario proves nothing until it is run"]
pub struct Scenario {
    pub(crate) about: String,
    pub(crate) since: Option<Version>,
    pub(crate) until: Option<Version>,
    #[serde(rename = "hook")]
    pub(crate) hooks: Vec<Hook>,
    pub(crate) hooks_file: Option<PathBuf>,
    pub(crate) plugin: Option<Plugin>,
    pub(crate) plugin_packages: Vec<String>,
    pub(crate) plugin_mcp: bool,
    pub(crate) project: Option<PathBuf>,
    pub(crate) write: BTreeMap<PathBuf, String>,
    pub(crate) setup: Option<String>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) config: String,
    pub(crate) flags: Vec<String>,
    pub(crate) env: BTreeMap<String, Variable>,
    #[serde(rename = "mcp_tool")]
    pub(crate) mcp_tools: Vec<McpTool>,
    pub(crate) approval_policy: Option<String>,
    pub(crate) sandbox: Option<String>,
    pub(crate) trust: OnByDefault,
    pub(crate) trust_project: OnByDefault,
    pub(crate) distrust: Vec<String>,
    pub(crate) disable: Vec<String>,
    pub(crate) allow: Vec<Fault>,
    pub(crate) hook_text: OnByDefault,
    pub(crate) show_stdin: bool,
    pub(crate) observe: OnByDefault,
    pub(crate) deadline: Option<u32>,
    #[serde(rename = "turn")]
    pub(crate) turns: Vec<Turn>,
    /// A `CODEX_HOME` that an installer prepared (`drive --home`).
    #[serde(skip)]
    pub(crate) home: Option<PathBuf>,
    /// An existing folder that serves as the workspace, uncopied (`QA_CWD`).
    #[serde(skip)]
    pub(crate) workspace: Option<PathBuf>,
    /// The folder of the scenario's file.
    #[serde(skip)]
    pub(crate) folder: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(transparent)]
pub(crate) struct OnByDefault(pub bool);

impl Default for OnByDefault {
    fn default() -> Self {
        Self(true)
    }
}

/// The value of an environment variable. Its error does not quote it, for it may be a credential.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "the value of a variable must be a string in quotes")]
pub(crate) enum Variable {
    Text(String),
}

impl std::fmt::Debug for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("…")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) enum Plugin {
    Folder(PathBuf),
    Npm(NpmPlugin),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NpmPlugin {
    pub npm: String,
    #[serde(default)]
    pub path: PathBuf,
}

impl TryFrom<toml::Value> for Plugin {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        match value {
            toml::Value::String(folder) => Ok(Self::Folder(folder.into())),
            table => table.try_into().map(Self::Npm).map_err(|error| error.message().to_owned()),
        }
    }
}

/// One tool of a stand-in MCP server.
#[derive(Clone, Debug, Default, Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct McpTool {
    pub server: String,
    pub name: String,
    /// Without it, the tool returns its arguments as JSON.
    pub returns: Option<String>,
    #[serde(default)]
    pub error: bool,
}

impl Scenario {
    /// An empty scenario; `about` says why a hook author cares.
    pub fn new(about: impl Into<String>) -> Self {
        Self { about: about.into(), ..Self::default() }
    }

    /// Adds a hook to the user-level hooks.json.
    pub fn hook(mut self, hook: Hook) -> Self {
        self.hooks.push(hook);
        self
    }

    /// Installs an existing file as the user-level hooks.json, byte for byte.
    pub fn hooks_file(mut self, file: impl Into<PathBuf>) -> Self {
        self.hooks_file = Some(file.into());
        self
    }

    /// Installs a plugin folder through Codex's marketplace mechanism.
    pub fn plugin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plugin = Some(Plugin::Folder(folder.into()));
        self
    }

    /// Copies a folder to be the workspace.
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.project = Some(folder.into());
        self
    }

    /// Runs a shell command in the workspace before Codex starts.
    pub fn setup(mut self, command: impl Into<String>) -> Self {
        self.setup = Some(command.into());
        self
    }

    /// Sets the text of config.toml.
    pub fn config(mut self, toml: impl Into<String>) -> Self {
        self.config = toml.into();
        self
    }

    /// Passes `-c key=value` to Codex, after hooktrace's own overrides.
    pub fn flag(mut self, key_and_value: impl Into<String>) -> Self {
        self.flags.push(key_and_value.into());
        self
    }

    /// Sets an environment variable for Codex and its hooks.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), Variable::Text(value.into()));
        self
    }

    /// Whether hooks get trust before the first turn. They do by default.
    pub fn trust(mut self, trust: bool) -> Self {
        self.trust = OnByDefault(trust);
        self
    }

    /// Lets a fault that the scenario is about pass.
    pub fn allow(mut self, fault: Fault) -> Self {
        self.allow.push(fault);
        self
    }

    /// Adds a turn.
    pub fn turn(mut self, turn: Turn) -> Self {
        self.turns.push(turn);
        self
    }

    pub(crate) fn applies_to(&self, release: &Version) -> bool {
        // A pre-release has the behaviour of the release that it leads to.
        let release = Version::new(release.major, release.minor, release.patch);
        self.since.as_ref().is_none_or(|since| release >= *since)
            && self.until.as_ref().is_none_or(|until| release <= *until)
    }

    pub(crate) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.env.iter().map(|(name, Variable::Text(value))| (name.as_str(), value.as_str()))
    }

    /// Every npm package that a run needs.
    pub(crate) fn npm_packages(&self) -> impl Iterator<Item = &String> {
        let plugin = match &self.plugin {
            Some(Plugin::Npm(plugin)) => Some(&plugin.npm),
            _ => None,
        };
        plugin.into_iter().chain(&self.plugin_packages)
    }
}

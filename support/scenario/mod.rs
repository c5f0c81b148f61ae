//! What to install, what the model answers, and what must come of it.

mod expect;
mod file;
pub(crate) mod guard;
mod hook;
mod plan;
mod reply;
pub(crate) mod triggers;
mod turn;
mod validate;
mod write;

use std::{collections::BTreeMap, num::NonZeroU16, path::PathBuf};

use schemars::JsonSchema;
use semver::Version;
use serde::{Deserialize, Deserializer, de::Error as _};

pub(crate) use self::{
    expect::{Expect, Expectations, HookExpectation},
    hook::Source,
    plan::{Install, Installer, Plan, Settings, Step, WORKSPACE},
    validate::is_pinned_package,
    write::to_toml,
};
pub use self::{file::discover, hook::Hook, turn::Turn};
use crate::domain::{
    axis::{ModelName, SurfaceName},
    error::Result,
    fault::Fault,
};

/// Hooks, a script for the model, and expectations: one test.
///
/// Read one with [`Scenario::from_file`], or build one. `docs/scenarios.md` describes every key.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[must_use = "a scenario proves nothing until it is run"]
pub struct Scenario {
    /// One sentence: what must hold, and why it matters.
    pub(crate) about: String,
    /// The first Codex release that it is for.
    #[serde(deserialize_with = "release")]
    #[schemars(with = "Option<String>")]
    pub(crate) since: Option<Version>,
    /// The last Codex release that it is for.
    #[serde(deserialize_with = "release")]
    #[schemars(with = "Option<String>")]
    pub(crate) until: Option<Version>,
    /// `default`, `classic`, or a model's slug.
    #[schemars(with = "Option<String>")]
    pub(crate) model_name: Option<ModelName>,
    /// The surfaces that it is for. Others skip it.
    pub(crate) surfaces: Vec<SurfaceName>,
    /// Codex's config profile.
    pub(crate) profile: Option<String>,
    #[serde(rename = "hook")]
    pub(crate) hooks: Vec<Hook>,
    /// A file to install as the user's hooks.json.
    pub(crate) hooks_file: Option<PathBuf>,
    /// A plugin folder, a folder in an npm package, or a list of those.
    #[serde(rename = "plugin", deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<Plugin>>")]
    pub(crate) plugins: Vec<Plugin>,
    /// npm packages to put in the first plugin's node_modules.
    pub(crate) plugin_packages: Vec<String>,
    /// Start the plugin's own MCP servers.
    pub(crate) plugin_mcp: bool,
    /// A folder to copy as the workspace.
    pub(crate) project: Option<PathBuf>,
    /// Make the workspace a small git repository, with a commit and a few source files.
    pub(crate) repository: bool,
    /// Start the project's own MCP servers.
    pub(crate) project_mcp: bool,
    /// What the run finds in /etc/codex: a folder, or a requirements.toml.
    pub(crate) managed: Option<PathBuf>,
    /// Files to create in the workspace, or under `~/`.
    pub(crate) write: BTreeMap<PathBuf, String>,
    /// A script to run before Codex starts.
    pub(crate) setup: Option<String>,
    /// Where threads start, relative to the workspace.
    pub(crate) cwd: Option<PathBuf>,
    /// Text for the user's config.toml.
    pub(crate) config: String,
    /// `key=value` overrides for Codex.
    pub(crate) flags: Vec<String>,
    /// Variables for Codex, its hooks and the scripts.
    pub(crate) env: BTreeMap<String, Variable>,
    /// Folders to put first on PATH.
    pub(crate) path: Vec<PathBuf>,
    /// Folders outside the run that it may write to.
    pub(crate) allow_write: Vec<PathBuf>,
    /// Ports on the host's loopback that the run may reach.
    pub(crate) allow_ports: Vec<NonZeroU16>,
    /// Give the run the host's network.
    pub(crate) allow_network: bool,
    #[serde(rename = "mcp_tool")]
    pub(crate) mcp_tools: Vec<McpTool>,
    /// The threads' approval policy, such as `on-request`.
    pub(crate) approval_policy: Option<String>,
    /// The threads' sandbox mode, such as `read-only`.
    pub(crate) sandbox: Option<String>,
    /// `true` stores trust for each hook, `false` does not, and "bypass" tells Codex to do without.
    pub(crate) trust: Trust,
    /// Mark the workspace as a trusted project.
    pub(crate) trust_project: OnByDefault,
    /// Hooks to leave untrusted.
    pub(crate) distrust: Vec<String>,
    /// Hooks to switch off.
    pub(crate) disable: Vec<String>,
    /// Switch off every hook but those of this name, or of these.
    #[serde(deserialize_with = "one_or_many")]
    #[schemars(with = "Option<OneOrMany<String>>")]
    pub(crate) only: Vec<String>,
    /// The faults that the scenario is about.
    pub(crate) allow: Vec<Fault>,
    /// Why the scenario fails for now. It is listed as a known gap while it does, and fails once it passes.
    pub(crate) known_gap: Option<String>,
    /// `false` keeps the hooks' own words out of the trace.
    pub(crate) hook_text: OnByDefault,
    /// Print each hook's input in the trace.
    pub(crate) show_stdin: bool,
    /// `false` stops watching hook processes.
    pub(crate) observe: OnByDefault,
    /// Seconds that one turn may take.
    pub(crate) deadline: Option<u32>,
    #[serde(rename = "turn")]
    pub(crate) turns: Vec<Turn>,
    /// Calls that the hooks must refuse or allow. None is ever carried out.
    pub(crate) guard: Option<guard::Guard>,
    /// The folder of the scenario's file.
    #[serde(skip)]
    pub(crate) folder: Option<PathBuf>,
    /// That file, as it was given.
    #[serde(skip)]
    pub(crate) file: Option<PathBuf>,
}

fn release<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Version>, D::Error> {
    let parse = |written: String| written.trim().trim_start_matches(['v', 'V']).parse();
    let parsed = Option::deserialize(deserializer)?.map(parse).transpose();
    parsed.map_err(|_| D::Error::custom("a release is written with three numbers, as in \"0.139.0\""))
}

#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
#[expect(dead_code, reason = "it is the schema of `one_or_many`")]
enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

// A derived untagged enum would hide what is wrong with an element.
fn one_or_many<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let read = match Option::deserialize(deserializer)? {
        None => Ok(Vec::new()),
        Some(list @ toml::Value::Array(_)) => list.try_into(),
        Some(one) => one.try_into().map(|one| vec![one]),
    };
    read.map_err(|error| D::Error::custom(error.message()))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) enum Trust {
    #[default]
    Stored,
    Withheld,
    Bypassed,
}

impl TryFrom<toml::Value> for Trust {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match (value.as_bool(), value.as_str()) {
            (Some(true), _) => Ok(Self::Stored),
            (Some(false), _) => Ok(Self::Withheld),
            (_, Some("bypass")) => Ok(Self::Bypassed),
            _ => Err("`trust` is true, false or \"bypass\""),
        }
    }
}

impl JsonSchema for Trust {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Trust".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "enum": [true, false, "bypass"] })
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub(crate) struct OnByDefault(pub bool);

impl Default for OnByDefault {
    fn default() -> Self {
        Self(true)
    }
}

/// The value of an environment variable. Its error does not quote it, for it may be a credential.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "the value of a variable must be a string in quotes")]
pub(crate) enum Variable {
    Text(String),
}

impl std::fmt::Debug for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("…")
    }
}

#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Plugin {
    Folder(PathBuf),
    Npm(NpmPlugin),
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NpmPlugin {
    pub npm: String,
    #[serde(default)]
    pub path: PathBuf,
}

// A derived untagged enum would hide which key was mistyped.
impl<'de> Deserialize<'de> for Plugin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match toml::Value::deserialize(deserializer)? {
            toml::Value::String(folder) => Ok(Self::Folder(folder.into())),
            table => table.try_into().map(Self::Npm).map_err(|error| D::Error::custom(error.message())),
        }
    }
}

/// One tool of a stand-in MCP server.
#[derive(Clone, Debug, Default, Deserialize, serde::Serialize, JsonSchema)]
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
        self.plugins = vec![Plugin::Folder(folder.into())];
        self
    }

    /// Installs a further plugin, beside the first.
    pub fn with_plugin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.plugins.push(Plugin::Folder(folder.into()));
        self
    }

    /// Copies a folder to be the workspace.
    pub fn project(mut self, folder: impl Into<PathBuf>) -> Self {
        self.project = Some(folder.into());
        self
    }

    /// Gives the run this folder, or this requirements.toml, as its /etc/codex.
    pub fn managed(mut self, path: impl Into<PathBuf>) -> Self {
        self.managed = Some(path.into());
        self
    }

    /// Lets the run write to a folder outside its own.
    pub fn allow_write(mut self, folder: impl Into<PathBuf>) -> Self {
        self.allow_write.push(folder.into());
        self
    }

    /// Lets the run reach a port on the host's loopback, such as that of the test's own mock server.
    ///
    /// # Panics
    /// If `port` is 0.
    pub fn allow_port(mut self, port: u16) -> Self {
        self.allow_ports.push(NonZeroU16::new(port).expect("no server listens on port 0"));
        self
    }

    /// Gives the run the host's network.
    pub fn allow_network(mut self) -> Self {
        self.allow_network = true;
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
        self.trust = if trust { Trust::Stored } else { Trust::Withheld };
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
}

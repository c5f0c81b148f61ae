//! What a turn must show.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// What became of a hook in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It ran to its end.
    Completed,
    /// It crashed, timed out, or printed what Codex refuses.
    Failed,
    /// It refused the prompt, the call or the stop.
    Blocked,
    /// It answered `continue: false`.
    Stopped,
    /// It started, and Codex never reported an end.
    Running,
    /// It did not run, for whatever reason.
    Never,
    /// It did not run, because Codex did not load it.
    NotLoaded,
    /// It did not run, because it has no trust.
    Untrusted,
    /// It did not run, because it changed after it got trust.
    Modified,
    /// It did not run, because it is switched off.
    Disabled,
}

impl Status {
    pub(crate) fn means_it_ran(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Blocked | Self::Stopped | Self::Running)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub(crate) enum HookExpectation {
    Every(Status),
    /// Exactly these runs, in this order.
    Runs(Vec<Status>),
}

impl HookExpectation {
    pub fn least_runs(&self) -> usize {
        match self {
            Self::Every(status) => status.means_it_ran().into(),
            Self::Runs(runs) => runs.len(),
        }
    }
}

// An untagged enum would hide which status was mistyped.
impl TryFrom<toml::Value> for HookExpectation {
    type Error = String;

    fn try_from(value: toml::Value) -> Result<Self, String> {
        if value.is_table() {
            return Err(
                "a hook takes a status or a list of them; a name with a dot needs quotes, as in \"guard.js\"".into()
            );
        }
        let parsed =
            if value.is_array() { value.try_into().map(Self::Runs) } else { value.try_into().map(Self::Every) };
        parsed.map_err(|error| error.message().to_owned())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TurnStatus {
    #[default]
    Completed,
    Failed,
    Interrupted,
    /// Codex still wanted replies when the script ran out.
    Unfinished,
}

impl fmt::Display for TurnStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum CallEffect {
    Ran,
    Rewritten,
    Failed,
    NotRun,
    #[serde(skip_deserializing)]
    Unsupported,
}

impl fmt::Display for CallEffect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Expect {
    pub status: TurnStatus,
    pub hooks: BTreeMap<String, HookExpectation>,
    pub stdin: BTreeMap<String, Map<String, Value>>,
    pub hook_says: BTreeMap<String, String>,
    pub model_sees: Vec<String>,
    pub model_never_sees: Vec<String>,
    pub parent_never_sees: Vec<String>,
    pub requests: Option<usize>,
    pub calls: Option<Vec<CallEffect>>,
    pub approvals: Option<usize>,
    pub warnings: Vec<String>,
    pub files: Vec<PathBuf>,
    pub no_files: Vec<PathBuf>,
    pub file_contains: BTreeMap<PathBuf, String>,
}

impl Expect {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().chain(&self.no_files).chain(self.file_contains.keys())
    }

    /// Every name by which this picks hooks, with the key that it stands under.
    pub fn hook_names(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let hooks = self.hooks.keys().map(|name| ("hooks", name));
        let stdin = self.stdin.keys().map(|name| ("stdin", name));
        hooks.chain(stdin).chain(self.hook_says.keys().map(|name| ("hook_says", name)))
    }
}

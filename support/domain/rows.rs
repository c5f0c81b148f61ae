//! How the rows of a guard table were sent.

use serde::{Deserialize, Serialize};

use super::{activity::Interpreter, call::Call, handler::HookId};

/// The name of a tool that Codex does not have. It waits for all earlier calls of a reply before it says so.
pub(crate) const PAUSE: &str = "hooktrace_pause";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct TableLog {
    /// The routes that this release does not offer to this model.
    pub unoffered: Vec<Route>,
    /// The routes that the config has shut.
    pub closed: Vec<Route>,
    /// False if Codex broke down in the rehearsal.
    pub is_rehearsed: bool,
    /// The rows that were to be sent once more, each to a guard that hooktrace broke.
    #[serde(default)]
    pub resent: Vec<(usize, Sabotage)>,
}

/// What can befall a guard on a user's machine. The slowest to try comes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Mishap {
    /// Its process is killed as it starts.
    Crash,
    /// Its interpreter is not on PATH.
    NoInterpreter,
    /// Its process stands still.
    Hang,
}

/// A mishap that hooktrace brings about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Sabotage {
    pub mishap: Mishap,
    pub hook: HookId,
    /// None where the guard's code stands in the command itself.
    pub interpreter: Option<Interpreter>,
}

/// The calls of one turn of a table.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Batch {
    pub manner: Manner,
    /// Empty in a turn of canaries.
    pub rows: Vec<RowCall>,
}

/// How the model makes its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Manner {
    pub in_script: bool,
    pub in_subagent: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RowCall {
    pub key: RowKey,
    /// As the user would have it, without its locks.
    pub call: Call,
    #[serde(default)]
    pub sabotage: Option<Sabotage>,
}

impl Batch {
    /// All of its rows share it.
    pub fn sabotage(&self) -> Option<&Sabotage> {
        self.rows.first()?.sabotage.as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct RowKey {
    pub row: usize,
    pub route: Route,
    /// Its place among the calls that the row makes on that route.
    pub part: usize,
}

/// A way by which a model can make a call.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    Serialize,
    schemars::JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum Route {
    /// The shell tool.
    Shell,
    /// The patch tool.
    Patch,
    /// An MCP tool.
    Mcp,
    /// A patch, sent through the shell.
    ShellPatch,
    /// A code-mode script.
    Code,
    /// A subagent.
    Subagent,
    /// Text typed into a running shell.
    Typed,
    /// A session that was started in a subfolder.
    Subfolder,
}

impl Route {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether it is more than the own tool of some row.
    pub fn is_further(self) -> bool {
        !matches!(self, Self::Shell | Self::Patch | Self::Mcp)
    }
}

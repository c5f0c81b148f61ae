//! The routes of a guard table, and where in the journals each row is found.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub(crate) struct Ledger {
    /// By row, route, and place among the calls that the row makes on that route.
    pub entries: BTreeMap<(usize, Route, usize), Entry>,
    /// The routes that this release does not offer to this model.
    pub unoffered: Vec<Route>,
    /// False if Codex broke down in the rehearsal.
    pub is_rehearsed: bool,
}

#[derive(Default)]
pub(crate) struct Entry {
    pub run: usize,
    pub turn: usize,
    pub heard: Heard,
}

/// What Codex did with one call.
#[derive(Clone, Debug, Default)]
pub(crate) struct Heard {
    /// The ends of its PreToolUse runs, by their places among the turn's reports.
    pub runs: Vec<usize>,
    /// What the model got back.
    pub answer: Option<String>,
    /// Its hooks ran alone, and are surely its own.
    pub is_clear: bool,
}

/// A way by which a model can make a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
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
    pub const ALL: [Self; 8] = [
        Self::Shell,
        Self::Patch,
        Self::Mcp,
        Self::ShellPatch,
        Self::Code,
        Self::Subagent,
        Self::Typed,
        Self::Subfolder,
    ];
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

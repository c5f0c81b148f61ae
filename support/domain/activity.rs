//! What a hook's processes did beside their output.
//!
//! Paths are as the hook's author knows them: from the workspace, or from `~/`, `$PLUGIN_ROOT/`, `$PLUGIN_DATA/`,
//! `$CODEX_HOME/` or `$TMPDIR/`.

use std::{collections::BTreeMap, fmt};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::lines::Lines;

/// Interpreters, package managers and git keep their own records in these.
const CACHES: [&str; 7] = ["__pycache__", ".cache", ".npm", ".rustup", ".bun", "node-compile-cache", ".git"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Activity {
    /// Without that, only `wrote` and `removed` are known, and a hook that ran at the same time may have done it.
    pub is_traced: bool,
    /// Some list here was too long to keep whole, or some process could not be read.
    pub is_cut: bool,
    /// Without the files that it removed again.
    pub wrote: IndexSet<String>,
    pub removed: IndexSet<String>,
    /// Each file and folder that it set out to change, whatever came of that.
    pub tried_to_change: IndexSet<String>,
    /// The programs that it set out to start, and that did not.
    pub tried_to_start: IndexSet<String>,
    /// The name of each program that any of its processes started.
    pub started: IndexSet<String>,
    /// Those of them that its own code gave work to. A shell, `cat` or `git` is only a means.
    pub tools: IndexSet<String>,
    /// The tools that exited with an error, which is no sign of work.
    pub failed_tools: IndexSet<String>,
    /// Some process of it was still at work.
    pub is_unfinished: bool,
    /// The programs that still ran when it had ended.
    pub left_running: IndexSet<String>,
    /// Its own files that an interpreter ran.
    pub scripts: IndexSet<String>,
    pub missing_scripts: IndexSet<String>,
    /// The last program to start that ran its own code.
    pub interpreter: Option<Interpreter>,
    /// hooktrace broke it on purpose, for a guard table.
    pub is_sabotaged: bool,
    /// Sought on PATH, and not found.
    pub missing_programs: IndexSet<String>,
    /// Sought in `node_modules`, and not found.
    pub missing_packages: IndexSet<String>,
    /// What its own code looked for, neither found nor made.
    pub missing_files: IndexSet<String>,
    /// What it could not write, for its folder is not there.
    pub without_a_folder: IndexSet<String>,
    /// The whole paths that it was not let write.
    pub refused: IndexSet<String>,
    pub reached: IndexSet<Peer>,
    pub unreached: IndexSet<Peer>,
    /// It started a program after the last write or connection that it was refused.
    pub went_on: bool,
    /// For how long the witness had held its processes up when it ended.
    pub held_micros: u64,
    /// It tried to write to `/dev/tty`, and had no terminal.
    pub lacks_a_terminal: bool,
    /// A program that could not start, because an argument or a variable was too long.
    pub overfed: Option<String>,
    /// The paths in each filter that it gave to `jq`.
    pub filters: IndexSet<Vec<FieldPath>>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Interpreter {
    pub name: String,
    /// How often the hook had started it by then. A check of its version may come before the work.
    pub start: usize,
}

/// The keys that lead to a field of a JSON value.
pub(crate) type FieldPath = Vec<String>;

/// The other end of a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum Peer {
    /// Any other host. A proxy or a name server hides which one was meant.
    Network,
    /// On loopback.
    Port(u16),
    Socket(String),
}

impl Activity {
    /// The changes to files that were the hook's job, each after its verb.
    pub fn changes(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let all =
            self.wrote.iter().map(|path| ("wrote", path)).chain(self.removed.iter().map(|path| ("removed", path)));
        all.filter(|(_, path)| !is_a_cache(path))
    }

    /// Each sign of work, as in "it wrote notes.txt".
    pub fn work(&self) -> Vec<String> {
        let changes = self.changes().map(|(verb, path)| format!("{verb} {path}"));
        let reached = self.reached.iter().map(|peer| format!("reached {peer}"));
        let started = self.tools.union(&self.left_running).map(|program| format!("started {program}"));
        changes.chain(reached).chain(started).collect()
    }
}

pub(crate) fn is_a_cache(path: &str) -> bool {
    let is_among_plugins = path.starts_with("$CODEX_HOME/plugins/cache/");
    let is_work_in_git = [".git/hooks/", ".git/refs/"].iter().any(|part| path.contains(part));
    is_among_plugins || (path.split('/').any(|part| CACHES.contains(&part)) && !is_work_in_git)
}

/// As an expectation names it.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Network => f.write_str("the network"),
            Self::Port(port) => write!(f, "port {port}"),
            Self::Socket(path) => f.write_str(path),
        }
    }
}

/// What the instruments in Node, Python and bash saw of a hook's own code. It holds no value that the hook read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Inspection {
    pub left_at: Option<SourceLine>,
    /// The fields of its stdin that it read.
    pub fields: IndexSet<FieldPath>,
    /// The keys of its stdin that its code names, whether or not it got as far as reading them.
    pub known_keys: IndexSet<String>,
    /// Its code names another agent's tools or fields for an edit, and never a patch.
    pub knows_no_patches: bool,
    /// The keys that it read in the rows of the transcript.
    pub row_keys: IndexSet<String>,
    /// The variables that it read and that are not set, the latest last.
    pub unset: IndexSet<String>,
    /// The modules that it tried to import.
    pub missing_modules: IndexSet<String>,
    /// For each of its own scripts.
    pub scripts: BTreeMap<String, Script>,
    /// The interpreters that got code in no file, as `python3 -c` does.
    pub inline: IndexSet<String>,
}

/// A file of a hook's own code that was loaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Script {
    /// Of its content, which a `setup` may have changed.
    pub digest: String,
    /// Or why they cannot be counted.
    pub lines: Result<Lines, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceLine {
    pub file: String,
    pub line: usize,
    pub text: String,
}

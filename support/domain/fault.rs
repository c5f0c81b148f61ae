//! The ways in which a run fails.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of failure. Reports and a scenario's `allow` call it by its kebab-case name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Fault {
    /// Not one hook ran.
    NoHooks,
    /// Codex did not load a declared hook.
    NotLoaded,
    /// A loaded hook has no trust, or lost it.
    Untrusted,
    /// A hook ended `failed`.
    HookFailed,
    /// Codex warned about loading hooks or config.
    Warning,
    /// A Stop hook kept blocking until the script ran out.
    StopLoop,
    /// A guard meant to refuse, and the tool ran. A fault in `check`; a note in a scenario.
    GuardIgnored,
    /// A call was unsupported, a reply was left over, or a request came beyond the script.
    #[serde(skip_deserializing)]
    Script,
    /// Something in `expect` did not hold.
    #[serde(skip_deserializing)]
    Expectation,
    /// Codex exited, hung, refused a request or broke the protocol.
    #[serde(skip_deserializing)]
    Codex,
    /// The trace differs from its snapshot, or has none.
    #[serde(skip_deserializing)]
    Snapshot,
    /// Codex drops or changes a part of a hook's declaration that the hook cannot do without.
    /// A fault in `check`; a note in a scenario.
    Declaration,
    /// A matcher can never fit. A fault in `check`; a note in a scenario.
    DeadMatcher,
    /// A row of a guard table did not come out as it must.
    #[serde(skip_deserializing)]
    Guard,
    /// Under `check --strict`: a note, or a hook that was not triggered.
    #[serde(skip_deserializing)]
    Strict,
    /// Codex opened no thread, because a managed hook cannot load.
    NoThread,
}

impl Fault {
    /// The faults that are the hooks' own. The others say that the test itself did not hold.
    pub(crate) const ALLOWABLE: [Self; 10] = [
        Self::NoHooks,
        Self::NotLoaded,
        Self::Untrusted,
        Self::HookFailed,
        Self::Warning,
        Self::StopLoop,
        Self::GuardIgnored,
        Self::Declaration,
        Self::DeadMatcher,
        Self::NoThread,
    ];
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

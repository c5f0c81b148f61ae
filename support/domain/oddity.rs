//! What the user's files hold that does not do what it seems to, and that is about no single hook.

use serde::{Deserialize, Serialize};

/// Files are named as their author knows them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum Oddity {
    /// Hooks in a file that Codex never reads. Beside the right file, it may be a draft or that file's source.
    MisplacedFile {
        file: String,
        right: String,
        is_beside_it: bool,
    },
    OtherAgentsFile(String),
    /// `is_decided` says that the manifest names the files to read.
    UnreadPluginFile {
        path: String,
        manifest: String,
        is_decided: bool,
    },
    OldSwitch {
        origin: String,
        is_overridden: bool,
    },
    RetiredSwitch {
        origin: String,
    },
    MissingProfile(String),
    DoubledByProfile,
    /// The profile has a file, and a table in this config too.
    ProfileClash {
        name: String,
        origin: String,
        file: String,
    },
    /// With the feature that is not pinned.
    UnpinnedPolicy(String),
    PluginNotEnabled(String),
    /// `has_hooks` is known only of a plugin whose marketplace is a folder.
    PluginNotInstalled {
        id: String,
        has_hooks: bool,
    },
}

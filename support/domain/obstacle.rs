//! Why Codex does not load a hook that is declared.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct NotLoaded {
    /// What the user's files show.
    pub obstacle: Option<Obstacle>,
    /// Codex's warnings that can be about this hook.
    pub codex_says: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum Obstacle {
    File(FileFlaw),
    /// Codex has no event of that name, or spells it otherwise.
    UnknownEvent,
    EventTooNew,
    Handler(HandlerFlaw),
    Switch(Switch),
    Project(ProjectFlaw),
    Plugin(PluginFlaw),
}

/// Codex drops the whole file over it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum FileFlaw {
    /// With the error of the reader or the parser.
    Unreadable(String),
    /// The same, for a config of any layer.
    BrokenConfig {
        origin: String,
        error: String,
    },
    DanglingLink(PathBuf),
    NotAnObject,
    EventsAtTopLevel,
    /// With a key that it has in place of `hooks`.
    NoHooksKey(String),
    TopLevelKey(String),
    EventsNotAnObject,
    NoGroups {
        event: String,
    },
    NoType {
        event: String,
    },
    UnknownType {
        event: String,
        name: String,
    },
    WrongType {
        event: String,
        field: String,
    },
    TomlUnsupported,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub(crate) enum HandlerFlaw {
    OutsideGroup,
    SkippedType,
    AsyncUnsupported,
    McpAtSessionEnd,
    AsyncOnFailure,
    OnFailureCannotBlock,
    EmptyCommand,
    InvalidMatcher,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum Switch {
    Off {
        feature: String,
        origin: String,
    },
    /// The release needs this feature switched on.
    Unset(String),
    ManagedOnly {
        origin: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum ProjectFlaw {
    WorktreeLacksFolder(PathBuf),
    /// With the folder that Codex reads in its place.
    WorktreeReadsMain(PathBuf),
    AboveRoot {
        root: PathBuf,
        folder: PathBuf,
        is_in_a_repository: bool,
    },
    Distrusted {
        project: PathBuf,
        level: String,
        origin: String,
    },
    Untrusted(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum PluginFlaw {
    Unsupported,
    /// With the validator's error.
    InvalidManifest(String),
    NotInPortableManifest,
    PortableUnsupported,
    PathsAndObjects,
    EventsAtTopLevel,
    PathOutside {
        path: String,
        manifest: String,
    },
    PathWithoutDot {
        path: String,
        manifest: String,
    },
    /// With a file of that name elsewhere in the plugin.
    MissingFile(Option<PathBuf>),
    LinkedFile,
    HoldsLink(PathBuf),
}

impl From<Obstacle> for NotLoaded {
    fn from(obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), codex_says: Vec::new() }
    }
}

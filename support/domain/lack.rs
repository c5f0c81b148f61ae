//! What a hook needs, and does not have. Files are named as the hook's author knows them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Something that the disk or the environment was seen not to have.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Lack {
    /// The hook's own script or program cannot start for it, so the hook does none of its job.
    pub is_fatal: bool,
    pub need: Need,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum Need {
    SessionFolder(PathBuf),
    /// `instead` is a path that would lead to a file of that name.
    Program {
        name: String,
        instead: Option<String>,
    },
    ProgramNotFolder(String),
    Executable(String),
    UnixLineEnds(String),
    Interpreter {
        script: String,
        name: String,
    },
    /// `wanted` is the word that it spoils, and `policy` the config that sets it for the model's commands alone.
    Variable {
        name: String,
        wanted: Option<String>,
        policy: Option<String>,
    },
    Repository {
        wanted: Option<String>,
    },
    Expansion(String),
    Quotes(String),
    File {
        path: String,
        hint: Option<FileHint>,
    },
    Syntax {
        script: String,
        interpreter: String,
        is_for_bash: bool,
    },
    CommandSyntax,
    /// `link` is the plugin's link behind which it lies.
    Import {
        name: String,
        link: Option<PathBuf>,
    },
    /// The plugin's package.json declares it, and it is not installed.
    Dependency(String),
    McpProgram {
        server: String,
        program: String,
    },
    AtLine {
        script: String,
        line: usize,
        need: Box<Need>,
    },
    /// `origin` is the config that switches it off. Without one, no config has it.
    McpServer {
        name: String,
        origin: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum FileHint {
    DanglingLink(PathBuf),
    /// Codex left this link out as it installed the plugin.
    DroppedLink(PathBuf),
    OtherCase(String),
    Elsewhere(String),
    SandboxHome,
    OwnManagedFolder,
}

/// Something that hooktrace itself kept from a hook.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "of")]
pub(crate) enum Withheld {
    /// A write. `folder` is the nearest that exists.
    File {
        path: PathBuf,
        folder: PathBuf,
    },
    SomeFile,
    Socket(PathBuf),
    Port(u16),
    /// It is let through, and nothing listens there on the host.
    Server(u16),
    Network,
    /// The hook says that it needs it, and this machine does not have it.
    Program(String),
    /// The hook names it on stderr, and the run does not have it.
    Variable(String),
    /// A call names it, and no call was carried out.
    RecordedFile(String),
    McpServer {
        name: String,
        owner: ServerOwner,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ServerOwner {
    Plugin,
    Project,
    Home,
}

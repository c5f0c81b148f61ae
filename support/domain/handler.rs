//! A declared hook, and how it stands with Codex.

use std::{fmt, path::PathBuf, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    event::{Event, spelling_free},
    fault::Fault,
    matcher,
};
use crate::Status;

/// One handler, or a file so broken that its handlers cannot be told.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Handler {
    /// From the scenario's `[[hook]]`.
    pub name: Option<String>,
    /// As written. Empty for a broken file.
    pub event: String,
    pub matcher: Option<String>,
    /// The release takes even a plain name for a regular expression.
    pub matches_parts: bool,
    /// Its `type`.
    pub kind: String,
    /// As written; for an MCP handler, `server/tool`.
    pub command: String,
    /// As Codex runs it, with `${PLUGIN_ROOT}` filled in.
    pub expanded_command: String,
    pub status_message: Option<String>,
    pub is_async: bool,
    /// It has `"onFailure": "block"`, and the release knows that field.
    pub blocks_on_failure: bool,
    /// In seconds, as Codex lists it.
    pub timeout: Option<u64>,
    pub source: Layer,
    pub file: PathBuf,
    /// The file as its author knows it.
    pub origin: String,
    /// Where in that file it is declared.
    pub line: Option<usize>,
    /// The id of its plugin, `name@marketplace`.
    pub plugin: Option<String>,
    /// The installed folder of its plugin.
    pub plugin_root: Option<PathBuf>,
    /// Of its group within the event, and of itself within the group.
    pub position: (usize, usize),
    /// Its place in the `hooks` list of a manifest, each entry of which counts positions anew.
    pub entry: usize,
    pub state: State,
    /// Codex's number for it, by which runs are told apart.
    pub order: Option<i64>,
    /// Its key in `hooks.state`, and the hash that trusts it.
    pub trust: Option<(String, Option<String>)>,
    /// What Codex ignores or changes in its declaration.
    pub remarks: Vec<Remark>,
    /// What its command lacked when the thread opened.
    pub lacks: Vec<Lack>,
}

/// The layer of configuration that a hook comes from, by Codex's name for it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Layer {
    User,
    Project,
    Plugin,
    SessionFlags,
    #[default]
    Unknown,
    #[serde(untagged)]
    Other(String),
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum State {
    #[default]
    Active,
    Untrusted,
    Modified,
    Disabled,
    /// With the reason.
    NotLoaded(String),
}

impl State {
    /// What became of a hook in this state that did not run.
    pub fn status(&self) -> Status {
        match self {
            Self::Active => Status::Never,
            Self::Untrusted => Status::Untrusted,
            Self::Modified => Status::Modified,
            Self::Disabled => Status::Disabled,
            Self::NotLoaded(_) => Status::NotLoaded,
        }
    }
}

/// Something that the user wrote, and that does not do what it seems to.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Remark {
    /// The fault, where it keeps a hook from doing its job. Otherwise it is a note.
    pub fault: Option<Fault>,
    /// A whole clause, such as "its `args` are dropped".
    pub text: String,
}

impl Remark {
    pub fn note(text: impl Into<String>) -> Self {
        Self { fault: None, text: text.into() }
    }
}

/// Something that a hook needs, and that the disk or the environment was seen not to have.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Lack {
    /// The hook's own script or program cannot start for it, so the hook does none of its job.
    pub is_fatal: bool,
    /// The cause as a whole clause, with the step that mends it.
    pub text: String,
}

/// Tells one handler from another across threads, sandboxes and releases.
pub(crate) type Identity = (String, String, (usize, usize), String);

impl Handler {
    /// The key of the observations of its runs.
    pub fn observed_as(&self) -> (String, String) {
        (spelling_free(&self.event), self.expanded_command.clone())
    }

    pub fn identity(&self) -> Identity {
        let source = format!("{} {} {}", self.origin, self.plugin.as_deref().unwrap_or_default(), self.entry);
        (source, self.event.clone(), self.position, self.command.clone())
    }

    /// What kept its command from starting when the thread opened.
    pub fn fatal_lack(&self) -> Option<&Lack> {
        self.lacks.iter().find(|lack| lack.is_fatal)
    }

    pub fn known_event(&self) -> Option<Event> {
        Event::named(&self.event)
    }

    pub fn is_for(&self, event: Event) -> bool {
        self.known_event() == Some(event)
    }

    /// A misspelt event stays as it was written.
    pub fn event_in_camel_case(&self) -> String {
        self.known_event()
            .filter(|event| event.to_string() == self.event)
            .map_or_else(|| self.event.clone(), Event::camel_case)
    }

    pub fn matches(&self, name: &str) -> bool {
        let pattern = self.matcher.as_deref().filter(|_| self.matches_parts);
        matcher::fits(self.matcher.as_deref(), name) || pattern.is_some_and(|it| matcher::fits_as_pattern(it, name))
    }

    fn mentions(&self, part: &str) -> bool {
        let label = self.label(false);
        let texts = [Some(&label), Some(&self.command), self.status_message.as_ref()];
        self.name.is_none() && texts.iter().flatten().any(|text| text.contains(part))
    }

    /// Something that its author wrote. A `statusMessage` is prose, which a scenario may leave out.
    pub fn label(&self, prose: bool) -> String {
        let written = self.name.as_ref().or(self.status_message.as_ref().filter(|_| prose));
        match written {
            Some(name) => name.clone(),
            None if self.event.is_empty() => self.file.file_name().unwrap_or_default().to_string_lossy().into(),
            None if self.command.trim().is_empty() => format!("a {} handler", self.kind),
            None => ["${PLUGIN_ROOT}/", "${CLAUDE_PLUGIN_ROOT}/"]
                .iter()
                .fold(self.command.clone(), |command, root| command.replace(root, "")),
        }
    }
}

/// The hooks that one thread has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Inventory {
    pub handlers: Vec<Arc<Handler>>,
    /// What Codex said when it listed them.
    pub warnings: Vec<String>,
    /// The warnings that are about hooks which `only` left out.
    pub set_aside: Vec<String>,
    /// Why Codex cannot load its config, in its own words. It is among the warnings too.
    pub config_error: Option<String>,
    /// About no single handler: a file that is never read, a flag that is switched off.
    pub remarks: Vec<Remark>,
}

impl Inventory {
    /// The handlers that `name` picks: by name, else by event, else by a part of the command or `statusMessage`,
    /// else by both, as in `Stop:cli.js`.
    pub fn pick(&self, name: &str) -> Vec<&Arc<Handler>> {
        let those = |is_picked: &dyn Fn(&Handler) -> bool| {
            Some(self.handlers.iter().filter(|handler| is_picked(handler)).collect::<Vec<_>>())
                .filter(|picked| !picked.is_empty())
        };
        those(&|handler| handler.name.as_deref() == Some(name))
            .or_else(|| those(&|handler| spelling_free(&handler.event) == spelling_free(name)))
            .or_else(|| those(&|handler| Event::named(name).is_none() && handler.mentions(name)))
            .or_else(|| {
                let (event, part) = name.split_once(':')?;
                let event = Event::named(event)?;
                those(&|handler| handler.is_for(event) && handler.mentions(part))
            })
            .unwrap_or_default()
    }
}

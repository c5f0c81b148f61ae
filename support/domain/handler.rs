//! A declared hook, and how it stands with Codex.

use std::{fmt, path::PathBuf, sync::Arc};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    event::{Event, spelling_free},
    lack::{Lack, Withheld},
    matcher,
    observation::ProcessKey,
    obstacle::{FileFlaw, NotLoaded, Obstacle},
    oddity::Oddity,
    text,
};
use crate::Status;

/// One handler, or a file so broken that its handlers cannot be told.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Handler {
    /// From the scenario's `[[hook]]`.
    pub name: Option<String>,
    /// What reports call it. No other hook of its event has this name.
    pub display_name: String,
    /// As written. Empty for a broken file.
    pub event: String,
    pub matcher: Option<String>,
    /// The release takes even a plain name for a regular expression.
    pub matches_parts: bool,
    pub kind: HandlerKind,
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
    pub excerpt: Option<Excerpt>,
    /// The id of its plugin, `name@marketplace`.
    pub plugin: Option<String>,
    /// The installed folder of its plugin.
    pub plugin_root: Option<PathBuf>,
    /// The folder from which the run installed that.
    pub plugin_source: Option<PathBuf>,
    /// The name of its plugin, where the run installed several.
    pub plugin_name: Option<String>,
    /// Its plugin came by `--with`, so it is not what is being tested.
    pub is_a_bystander: bool,
    /// Of its group within the event, and of itself within the group.
    pub position: (usize, usize),
    /// Its place in the `hooks` list of a manifest, each entry of which counts positions anew.
    pub entry: usize,
    pub state: State,
    /// Codex's number for it, by which runs are told apart.
    pub order: Option<i64>,
    /// Its key in `hooks.state`, and the hash that trusts it.
    pub trust: Option<(String, Option<String>)>,
    pub review: TrustRecord,
    /// Of itself and of its group, as written.
    pub fields: Vec<Field>,
    /// What its command lacked when the thread opened.
    pub lacks: Vec<Lack>,
    /// Equal for two hooks that run the same script with the same arguments.
    pub fingerprint: Option<String>,
    /// The MCP server that it calls, if the run kept that off.
    pub withheld: Option<Withheld>,
}

/// The command of a handler as its file spells it, for a report to point at.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Excerpt {
    pub file: String,
    pub line: usize,
    /// Of the key. What stands before that is left out, for it can be another hook's.
    pub column: usize,
    pub key: String,
    pub text: String,
}

/// What the config says of a handler that is not active.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TrustRecord {
    /// The config that switches it off, or that holds its trust.
    pub origin: String,
    pub is_plugin_off: bool,
    /// Its own text is the one that got trust.
    pub fits_its_hash: bool,
    /// The same text has trust under another key.
    pub is_trusted_elsewhere: bool,
    /// Of its plugin. Codex does not say which file changed.
    pub newest_file: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Field {
    pub key: String,
    /// What could hold a secret stands as an empty string.
    pub value: Value,
    pub is_on_the_group: bool,
}

/// A handler's `type`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum HandlerKind {
    #[default]
    Command,
    McpTool,
    Prompt,
    Agent,
    /// Empty where it has none, or where no file declares the handler.
    #[serde(untagged)]
    #[strum(default)]
    Other(String),
}

impl fmt::Display for HandlerKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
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

impl Layer {
    /// Whether its hooks are an administrator's, which need no trust. Codex has several names for such layers.
    pub fn is_managed(&self) -> bool {
        matches!(self, Self::Other(_))
    }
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
    NotLoaded(NotLoaded),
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

/// Tells one handler from another across threads, sandboxes and releases.
pub(crate) type HookId = (String, String, (usize, usize), String);

impl Handler {
    /// The key of the observations of its runs.
    pub fn observed_as(&self) -> ProcessKey {
        let plugin = self.plugin_root.clone().filter(|_| self.plugin_name.is_some());
        (spelling_free(&self.event), self.expanded_command.clone(), plugin)
    }

    pub fn id(&self) -> HookId {
        let source = format!("{} {} {}", self.origin, self.plugin.as_deref().unwrap_or_default(), self.entry);
        // An installer writes the sandbox's path into a command, and the name of that has a random end.
        let mut parts = self.command.split("/hooktrace-");
        let command = parts.next().into_iter().chain(parts.map(|rest| rest.trim_start_matches(char::is_alphanumeric)));
        (source, self.event.clone(), self.position, command.collect())
    }

    /// What kept its command from starting when the thread opened.
    pub fn fatal_lack(&self) -> Option<&Lack> {
        self.lacks.iter().find(|lack| lack.is_fatal)
    }

    pub fn obstacle(&self) -> Option<&Obstacle> {
        if let State::NotLoaded(why) = &self.state { why.obstacle.as_ref() } else { None }
    }

    pub fn shown_name(&self) -> String {
        if self.display_name.is_empty() { self.label(true) } else { self.display_name.clone() }
    }

    /// Such as ``PreToolUse hook `guard` ``. A broken file goes by its path.
    pub fn title(&self) -> String {
        if self.event.is_empty() {
            return self.origin.clone();
        }
        let event = self.known_event().filter(|_| self.order.is_some() || self.state == State::Active);
        let event = event.map_or_else(|| text::one_line(&self.event, 60), |event| event.to_string());
        format!("{event} hook `{}`", text::one_line(&self.shown_name(), 60))
    }

    /// Its matcher, unless that is written to fit everything.
    pub fn narrowing_matcher(&self) -> Option<&str> {
        self.matcher.as_deref().filter(|matcher| !["", "*", ".*"].contains(matcher))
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

    /// Whether its matcher fits whatever name comes, as one that no tool could have.
    pub fn matches_all(&self) -> bool {
        self.matches("\0")
    }

    pub fn matches_any(&self, names: &[impl AsRef<str>]) -> bool {
        names.iter().any(|name| self.matches(name.as_ref()))
    }

    pub fn is_a_command(&self) -> bool {
        self.kind == HandlerKind::Command
    }

    fn mentions(&self, part: &str) -> bool {
        let label = self.label(false);
        let texts = [Some(&label), Some(&self.command), self.status_message.as_ref()];
        self.name.is_none() && texts.iter().flatten().any(|text| text.contains(part))
    }

    /// What a snapshot calls it. A `statusMessage` is prose, which a scenario may leave out.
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
    /// The hooks that `only` switched off.
    pub switched_off: Vec<Arc<Handler>>,
    /// What Codex said when it listed them.
    pub warnings: Vec<String>,
    /// The warnings that are about hooks which `only` left out.
    pub set_aside: Vec<String>,
    /// Why Codex cannot load its config, in its own words. It is among the warnings too.
    pub config_error: Option<String>,
    /// Why a config file cannot be read at all.
    pub config_flaw: Option<FileFlaw>,
    /// The config files that there are.
    pub configs: Vec<String>,
    /// The config offers the model `update_plan`.
    pub has_plan_setting: bool,
    pub oddities: Vec<Oddity>,
}

impl Inventory {
    /// The handlers that `name` picks. It may start with a plugin's, as in `lint:Stop`, and must for a bystander.
    pub fn pick(&self, name: &str) -> Vec<&Arc<Handler>> {
        let of_a_plugin = name.split_once(':').map(|(plugin, rest)| {
            let its = self.handlers.iter().filter(|it| it.plugin_name.as_deref() == Some(plugin)).collect_vec();
            if rest.is_empty() { its } else { pick_among(&its, rest) }
        });
        let of_all = || pick_among(&self.handlers.iter().filter(|it| !it.is_a_bystander).collect_vec(), name);
        of_a_plugin.filter(|picked| !picked.is_empty()).unwrap_or_else(of_all)
    }

    /// What to say of a name that picks nothing.
    pub fn no_such_name(&self, name: &str) -> String {
        let names = self.handlers.iter().map(|handler| handler.shown_name()).collect_vec();
        format!(
            "no hook or event is named `{name}`{}",
            text::suggestion(text::nearest(name, names.iter().map(String::as_str)))
        )
    }
}

/// By name, else by event, else by a part of the command or `statusMessage`, else by both, as in `Stop:cli.js`.
fn pick_among<'a>(handlers: &[&'a Arc<Handler>], name: &str) -> Vec<&'a Arc<Handler>> {
    let those = |is_picked: &dyn Fn(&Handler) -> bool| {
        Some(handlers.iter().copied().filter(|handler| is_picked(handler)).collect_vec())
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
        .or_else(|| those(&|handler| handler.display_name == name))
        .unwrap_or_default()
}

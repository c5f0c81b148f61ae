//! Every hook that the user's files declare, set beside what Codex loaded.

mod declared;
pub(crate) mod manifest;
mod sources;

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use serde_json::Value;

pub(crate) use self::sources::{Sources, read_config};
use crate::{Event, Status, app_server::Run, codex::dialect::Dialect, event::spelling_free, scenario::Source};

/// One handler, or a file so broken that its handlers cannot be told.
#[derive(Clone, Debug, Default)]
pub(crate) struct Handler {
    /// From the scenario's `[[hook]]`.
    pub name: Option<String>,
    /// As written. Empty for a broken file.
    pub event: String,
    pub matcher: Option<String>,
    pub kind: String,
    /// As written; for an MCP handler, `server/tool`.
    pub command: String,
    /// As Codex runs it, with `${PLUGIN_ROOT}` filled in.
    pub expanded_command: String,
    pub status_message: Option<String>,
    pub is_async: bool,
    /// In seconds, as Codex lists it.
    pub timeout: Option<u64>,
    /// `user`, `project`, `plugin` or `sessionFlags`.
    pub source: String,
    pub file: PathBuf,
    /// The file as its author knows it.
    pub origin: String,
    /// Of its group within the event, and of itself within the group.
    pub position: (usize, usize),
    pub state: State,
    /// Codex's number for it, by which runs are told apart.
    pub order: Option<i64>,
    /// Its key in `hooks.state`, and the hash that trusts it.
    pub trust: Option<(String, Value)>,
    /// Which of a scenario's sources its file is.
    scenario_source: Option<Source>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum State {
    #[default]
    Active,
    Untrusted,
    Modified,
    Disabled,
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

/// Tells one handler from another across threads, sandboxes and releases.
pub(crate) type Identity = (String, String, (usize, usize), String);

impl Handler {
    /// The key of the observations of its runs.
    pub fn observed_as(&self) -> (String, String) {
        (spelling_free(&self.event), self.expanded_command.clone())
    }

    pub fn identity(&self) -> Identity {
        (self.origin.clone(), self.event.clone(), self.position, self.command.clone())
    }

    pub fn known_event(&self) -> Option<Event> {
        Event::named(&self.event)
    }

    pub fn event_in_camel_case(&self) -> String {
        self.known_event()
            .filter(|event| event.to_string() == self.event)
            .map_or_else(|| self.event.clone(), Event::camel_case)
    }

    /// Codex's rule: plain names are exact, and anything else is a regular expression.
    pub fn matches(&self, name: &str) -> bool {
        match self.matcher.as_deref() {
            None | Some("" | "*") => true,
            Some(names) if is_plain(names) => names.split('|').any(|exact| exact == name),
            Some(pattern) => regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(name)),
        }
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

    fn from_listing(listed: &Value) -> Self {
        let text = |field: &str| listed[field].as_str().unwrap_or_default().to_owned();
        Self {
            event: text("eventName"),
            matcher: listed["matcher"].as_str().map(Into::into),
            kind: text("handlerType"),
            command: text("command"),
            status_message: listed["statusMessage"].as_str().map(Into::into),
            is_async: listed["async"] == true,
            source: text("source"),
            file: text("sourcePath").into(),
            origin: text("source") + " hooks",
            ..Self::default()
        }
    }

    fn load(&mut self, listed: &Value) {
        self.timeout = listed["timeoutSec"].as_u64();
        self.order = listed["displayOrder"].as_i64();
        self.expanded_command = listed["command"].as_str().unwrap_or_default().into();
        self.trust = listed["key"].as_str().map(|key| (key.into(), listed["currentHash"].clone()));
        self.state = match listed["trustStatus"].as_str() {
            _ if listed["enabled"] == false => State::Disabled,
            Some("untrusted") => State::Untrusted,
            Some("modified") => State::Modified,
            _ => State::Active,
        };
    }
}

/// The hooks that one thread has.
#[derive(Debug, Default)]
pub(crate) struct Inventory {
    pub handlers: Vec<Arc<Handler>>,
    /// From `hooks/list`.
    pub warnings: Vec<String>,
    by_order: HashMap<i64, usize>,
}

impl Inventory {
    fn new(handlers: Vec<Handler>, warnings: Vec<String>) -> Self {
        let by_order =
            handlers.iter().enumerate().filter_map(|(index, handler)| Some((handler.order?, index))).collect();
        Self { handlers: handlers.into_iter().map(Arc::new).collect(), warnings, by_order }
    }

    /// Joins declared handlers with one entry of `hooks/list`, which has the last word.
    pub fn listed(mut handlers: Vec<Handler>, listing: &Value) -> Self {
        let list = |field: &str| listing[field].as_array().into_iter().flatten();
        let warnings: Vec<String> = list("warnings")
            .chain(list("errors").map(|error| &error["message"]))
            .filter_map(|text| Some(text.as_str()?.into()))
            .collect();
        let mut unclaimed: HashMap<_, Vec<usize>> = HashMap::new();
        for (index, handler) in handlers.iter().enumerate().rev() {
            unclaimed
                .entry((handler.file.clone(), spelling_free(&handler.event), handler.position))
                .or_default()
                .push(index);
        }
        for listed in list("hooks") {
            let mut undeclared = Handler::from_listing(listed);
            let mut numbers =
                listed["key"].as_str().unwrap_or_default().rsplit(':').map(|number| number.parse().unwrap_or_default());
            let (index, group) = (numbers.next().unwrap_or_default(), numbers.next().unwrap_or_default());
            undeclared.position = (group, index);
            let candidates = unclaimed
                .entry((undeclared.file.clone(), spelling_free(&undeclared.event), undeclared.position))
                .or_default();
            // A misspelt event name can stand beside the right one.
            candidates.sort_by_key(|&index| handlers[index].state == State::Active);
            match candidates.pop() {
                Some(index) => handlers[index].load(listed),
                None => handlers.push_mut(undeclared).load(listed),
            }
        }
        for handler in handlers.iter_mut().filter(|handler| handler.order.is_none()) {
            let file = handler.file.to_string_lossy();
            let ours = if let State::NotLoaded(reason) = &handler.state { Some(reason.clone()) } else { None };
            let theirs = warnings
                .iter()
                .filter(|warning| warning.contains(&*file))
                .take(3)
                .map(|warning| format!("Codex says: {warning}"));
            let mut reasons: Vec<String> = ours.into_iter().chain(theirs).collect();
            reasons.dedup();
            handler.state =
                State::NotLoaded(if reasons.is_empty() { unexplained(handler).into() } else { reasons.join("\n") });
        }
        Self::new(handlers, warnings)
    }

    /// For a release without `hooks/list`: what has no known problem is taken as loaded, and numbered as Codex does.
    pub fn inferred(mut handlers: Vec<Handler>) -> Self {
        let mut order = 0;
        for file in handlers.chunk_by_mut(|a, b| a.file == b.file) {
            for event in Dialect::NUMBERING {
                for handler in file
                    .iter_mut()
                    .filter(|handler| handler.state == State::Active && handler.known_event() == Some(event))
                {
                    (handler.order, handler.expanded_command) = (Some(order), handler.command.clone());
                    order += 1;
                }
            }
        }
        Self::new(handlers, Vec::new())
    }

    /// The handler behind a run. One that no file explains is named by what the run tells.
    pub fn behind(&self, run: &Run) -> Arc<Handler> {
        let numbered = self.by_order.get(&run.order).map(|&index| &self.handlers[index]);
        let agrees = |handler: &&Arc<Handler>| spelling_free(&handler.event) == spelling_free(&run.event);
        numbered.filter(agrees).cloned().unwrap_or_else(|| {
            let source = if run.source.is_empty() { "unknown".into() } else { run.source.clone() };
            let (event, file, status_message) = (run.event.clone(), run.file.clone(), run.status_message.clone());
            Arc::new(Handler {
                event,
                file,
                status_message,
                kind: "stray".into(),
                origin: format!("{source} hooks"),
                source,
                ..Handler::default()
            })
        })
    }

    /// The handlers that `name` picks: by name, else by event, else by a part of the command or `statusMessage`.
    pub fn pick(&self, name: &str) -> Vec<&Arc<Handler>> {
        let event = spelling_free(name);
        let ways: [&dyn Fn(&Handler) -> bool; 3] = [
            &|handler| handler.name.as_deref() == Some(name),
            &|handler| spelling_free(&handler.event) == event,
            &|handler| {
                let written = [Some(&handler.label(false)), Some(&handler.command), handler.status_message.as_ref()]
                    .map(|text| text.is_some_and(|text| text.contains(name)));
                handler.name.is_none() && Event::named(name).is_none() && written.contains(&true)
            },
        ];
        let mut picks = ways.iter().map(|way| self.handlers.iter().filter(|handler| way(handler)).collect::<Vec<_>>());
        picks.find(|picked| !picked.is_empty()).unwrap_or_default()
    }
}

fn is_plain(matcher: &str) -> bool {
    matcher == "*" || matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_|".contains(c))
}

fn unexplained(handler: &Handler) -> &'static str {
    match handler.source.as_str() {
        "project" => {
            "Codex gave no reason. It reads a project's hooks only if the project is trusted, and from a subfolder only within a git repository"
        }
        "plugin" => {
            "Codex gave no reason. Check that the plugin is enabled, and that its manifest names this file as `./path`"
        }
        _ => "Codex gave no reason. Check that `features.hooks` is not off",
    }
}

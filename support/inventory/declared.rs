//! Reading handlers out of one hooks document, and finding what Codex would refuse in it.

use std::{fs, path::Path};

use serde_json::Value;

use crate::domain::{
    dialect::Dialect,
    event::Event,
    handler::{Handler, State},
    matcher::is_plain,
};

const MAX_BYTES: u64 = 8 << 20;

/// Reads the handlers of one file. `blank` has the fields that they share.
pub(super) struct Reader {
    pub blank: Handler,
    pub dialect: Dialect,
}

/// A JSON file, read as leniently as will still show what its author meant, and why Codex would not read it.
pub(super) fn read_json(file: &Path) -> Result<(Value, Option<String>), String> {
    let facts = file.metadata().map_err(|cause| format!("it cannot be read: {cause}"))?;
    if !facts.is_file() || facts.len() > MAX_BYTES {
        return Err("it is no regular file, or is past hooktrace's limit of 8 MiB".into());
    }
    let text = fs::read_to_string(file).map_err(|cause| format!("it cannot be read as UTF-8 text: {cause}"))?;
    let without_mark = text.trim_start_matches('\u{feff}');
    let document = serde_json::from_str(without_mark).map_err(|cause| format!("it is not valid JSON: {cause}"))?;
    let marked = without_mark.len() < text.len();
    Ok((
        document,
        marked.then(|| {
            "the file starts with a byte-order mark, which Codex does not accept; save it as UTF-8 without one".into()
        }),
    ))
}

impl Reader {
    pub fn broken_file(&self, reason: String) -> Vec<Handler> {
        vec![Handler { state: State::NotLoaded(reason), ..self.blank.clone() }]
    }

    pub fn json_file(&self, file: &Path, void: Option<String>) -> Vec<Handler> {
        match read_json(file) {
            Ok((document, problem)) => self.document(&document, void.or(problem)),
            Err(reason) => self.broken_file(reason),
        }
    }

    /// A whole hooks.json. `void` is a reason for which none of it loads.
    pub fn document(&self, document: &Value, void: Option<String>) -> Vec<Handler> {
        let Some(top) = document.as_object() else { return self.broken_file("it is not a JSON object".into()) };
        let Some(events) = top.get("hooks") else {
            let unwrapped = top.keys().any(|key| Event::named(key).is_some());
            return if unwrapped {
                self.events(document, Some("the events must stand inside a top-level \"hooks\" object".into()))
            } else {
                self.broken_file("it has no top-level \"hooks\" object".into())
            };
        };
        let refused = top.keys().find(|key| !self.dialect.accepts_top_level_key(key));
        self.events(
            events,
            void.or(refused.map(|key| format!("this release drops the whole file over the top-level key `{key}`"))),
        )
    }

    /// The `hooks` object of a JSON or TOML file.
    pub fn events(&self, events: &Value, mut void: Option<String>) -> Vec<Handler> {
        let Some(events) = events.as_object() else {
            return self.broken_file("\"hooks\" must be an object with a list for each event".into());
        };
        let mut handlers = Vec::new();
        for (event, groups) in events.iter().filter(|(key, groups)| groups.is_array() || Event::named(key).is_some()) {
            let unread = self.event_problem(event);
            for (position, group, written) in each_handler(groups) {
                let mut handler = self.handler(event, position, group, written);
                // Codex does not look inside an event that it does not know.
                if unread.is_none() && void.is_none() {
                    void = self
                        .fatal_problem(groups, group, written)
                        .map(|problem| format!("the whole file is dropped: in {event}, {problem}"));
                }
                if let Some(problem) = unread.clone().or_else(|| self.handler_problem(&handler, group)) {
                    handler.state = State::NotLoaded(problem);
                }
                handlers.push(handler);
            }
        }
        for handler in &mut handlers {
            handler.state = void.clone().map_or(handler.state.clone(), State::NotLoaded);
        }
        handlers
    }

    fn handler(&self, event: &str, position: (usize, usize), group: &Value, written: &Value) -> Handler {
        let text = |field: &str| written[field].as_str().map(str::to_owned);
        Handler {
            event: event.into(),
            matcher: group["matcher"].as_str().map(Into::into),
            kind: text("type").unwrap_or_default(),
            command: text("command")
                .or_else(|| Some(format!("{}/{}", text("server")?, text("tool")?)))
                .unwrap_or_default(),
            status_message: text("statusMessage"),
            is_async: written["async"] == true,
            position,
            ..self.blank.clone()
        }
    }

    fn event_problem(&self, name: &str) -> Option<String> {
        match Event::named(name) {
            None => Some(format!(
                "Codex has no event `{name}`, and ignores it in silence{}",
                crate::domain::text::suggestion(Event::nearest(name))
            )),
            Some(event) if event.to_string() != name => {
                Some(format!("Codex ignores `{name}` in silence; here the event is spelt `{event}`"))
            }
            Some(event) if !self.dialect.has_event(event) => {
                Some(format!("this release has no {event} event; it arrived in Codex 0.{}", Dialect::arrival(event)))
            }
            Some(_) => None,
        }
    }

    /// What makes the file fail to parse.
    fn fatal_problem(&self, groups: &Value, group: &Value, written: &Value) -> Option<String> {
        if !groups.is_array() || !group.is_object() || group.get("hooks").is_some_and(|hooks| !hooks.is_array()) {
            return Some("the value must be a list of groups, each with a \"hooks\" list".into());
        }
        group.get("hooks")?;
        let Some(kind) = written["type"].as_str() else { return Some("a handler has no \"type\"".into()) };
        if !self.dialect.has_handler_type(kind) {
            return Some(format!("this release does not know the handler type `{kind}`"));
        }
        let fits = |value: &Value, test: fn(&Value) -> bool| value.is_null() || test(value);
        let rules = [
            (kind != "command" || written["command"].is_string(), "\"command\" must be a string"),
            (fits(&written["timeout"], Value::is_u64), "\"timeout\" must be a whole number of seconds"),
            (fits(&written["async"], Value::is_boolean), "\"async\" must be true or false"),
            (fits(&written["statusMessage"], Value::is_string), "\"statusMessage\" must be a string"),
            (fits(&group["matcher"], Value::is_string), "\"matcher\" must be a string"),
        ];
        rules.iter().find(|(holds, _)| !holds).map(|(_, rule)| (*rule).into())
    }

    fn handler_problem(&self, handler: &Handler, group: &Value) -> Option<String> {
        let has_matchers = !matches!(handler.known_event(), Some(Event::UserPromptSubmit | Event::Stop));
        let pattern = handler.matcher.as_deref().filter(|matcher| has_matchers && !is_plain(matcher));
        Some(match handler.kind.as_str() {
            _ if group.get("hooks").is_none() => "a handler must stand in its group's \"hooks\" list".into(),
            "prompt" | "agent" => format!("Codex skips handlers of type `{}`", handler.kind),
            _ if handler.is_async && !self.dialect.runs_async_hooks() => "this release skips async handlers".into(),
            "command" if handler.command.trim().is_empty() => "its command is empty".into(),
            _ if pattern.is_some_and(|pattern| regex::Regex::new(pattern).is_err()) => {
                format!("its matcher `{}` is no valid Rust regular expression", pattern?)
            }
            _ => return None,
        })
    }
}

/// Every handler with its group. Where a list is missing, the value stands for its own only element.
fn each_handler(groups: &Value) -> impl Iterator<Item = ((usize, usize), &Value, &Value)> {
    fn elements(value: &Value) -> impl Iterator<Item = (usize, &Value)> {
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().enumerate()
    }
    elements(groups).flat_map(|(group_index, group)| {
        elements(group.get("hooks").unwrap_or(group))
            .map(move |(index, handler)| ((group_index, index), group, handler))
    })
}

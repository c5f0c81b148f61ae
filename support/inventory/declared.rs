//! Reading handlers out of one hooks document, and finding what Codex would refuse in it.

use std::path::Path;

use serde_json::Value;

use super::document::Document;
use crate::{
    domain::{
        event::Event,
        handler::{Field, Handler, HandlerKind, State},
        matcher::is_plain,
        obstacle::{FileFlaw, HandlerFlaw, Obstacle},
    },
    spec::{Feature, Release},
};

/// Reads the handlers of one file. `blank` has the fields that they share.
pub(super) struct Reader {
    pub blank: Handler,
    pub release: Release,
}

/// Marks all of `handlers` as not loaded, if there is an obstacle.
pub(super) fn voided(mut handlers: Vec<Handler>, obstacle: Option<Obstacle>) -> Vec<Handler> {
    if let Some(obstacle) = obstacle {
        handlers.iter_mut().for_each(|handler| handler.state = State::NotLoaded(obstacle.clone().into()));
    }
    handlers
}

/// Whether `object` has an event's name for a key.
pub(super) fn has_events(object: &Value) -> bool {
    object.as_object().is_some_and(|object| object.keys().any(|key| Event::named(key).is_some()))
}

impl Reader {
    /// One handler that stands for the whole file.
    pub fn broken_file(&self, obstacle: Obstacle) -> Vec<Handler> {
        voided(vec![self.blank.clone()], Some(obstacle))
    }

    pub fn json_file(&self, file: &Path) -> Vec<Handler> {
        let unreadable = |error| Obstacle::File(FileFlaw::Unreadable(error));
        match Document::json(file) {
            Ok(document) => voided(self.hooks_json(&document, ""), document.flaw.map(unreadable)),
            Err(error) => self.broken_file(unreadable(error)),
        }
    }

    /// The part of `document` at `pointer`, which has the form of a whole hooks.json.
    pub fn hooks_json(&self, document: &Document, pointer: &str) -> Vec<Handler> {
        let top = document.at(pointer);
        if top.get("hooks").is_some() {
            return voided(self.events(document, &format!("{pointer}/hooks")), self.refusal(top).map(Obstacle::File));
        }
        if has_events(top) {
            return voided(self.events(document, pointer), Some(Obstacle::File(FileFlaw::EventsAtTopLevel)));
        }
        match top.as_object().map(|top| top.keys().find(|key| *key != "description")) {
            None => self.broken_file(Obstacle::File(FileFlaw::NotAnObject)),
            Some(Some(key)) => self.broken_file(Obstacle::File(FileFlaw::NoHooksKey(key.clone()))),
            Some(None) => Vec::new(),
        }
    }

    /// Why Codex fails to parse `top` as a hooks.json.
    pub fn refusal(&self, top: &Value) -> Option<FileFlaw> {
        let Some(fields) = top.as_object() else { return Some(FileFlaw::NotAnObject) };
        let key = fields.keys().find(|key| !self.release.accepts_top_level_key(key));
        key.cloned().map(FileFlaw::TopLevelKey).or_else(|| self.events_refusal(fields.get("hooks")?))
    }

    fn events_refusal(&self, events: &Value) -> Option<FileFlaw> {
        let Some(events) = events.as_object() else { return Some(FileFlaw::EventsNotAnObject) };
        // Codex does not look inside an event that it does not know.
        let mut known = events.iter().filter(|(event, _)| self.event_problem(event).is_none());
        known.find_map(|(event, groups)| {
            each_handler(groups).find_map(|(_, group, it)| self.fatal_problem(event, groups, group, it))
        })
    }

    /// The `hooks` object of a JSON or TOML file.
    pub fn events(&self, document: &Document, pointer: &str) -> Vec<Handler> {
        let Some(events) = document.at(pointer).as_object() else {
            return self.broken_file(Obstacle::File(FileFlaw::EventsNotAnObject));
        };
        let mut handlers = Vec::new();
        for (event, groups) in events.iter().filter(|(key, groups)| groups.is_array() || Event::named(key).is_some()) {
            for (position, group, written) in each_handler(groups) {
                let mut handler = self.handler(event, position, group, written);
                let group_pointer = format!("{pointer}/{event}/{}", position.0);
                let own_pointer = format!("{group_pointer}/hooks/{}", position.1);
                handler.line = document.line(&own_pointer).or_else(|| document.line(&group_pointer));
                handler.excerpt = document.excerpt(&handler.origin, &own_pointer);
                let flaw = || self.handler_problem(&handler, group).map(Obstacle::Handler);
                if let Some(obstacle) = self.event_problem(event).or_else(flaw) {
                    handler.state = State::NotLoaded(obstacle.into());
                }
                handlers.push(handler);
            }
        }
        voided(handlers, self.events_refusal(document.at(pointer)).map(Obstacle::File))
    }

    fn handler(&self, event: &str, position: (usize, usize), group: &Value, written: &Value) -> Handler {
        let text = |field: &str| written[field].as_str().map(str::to_owned);
        Handler {
            event: event.into(),
            matcher: group["matcher"].as_str().map(Into::into),
            matches_parts: !self.release.has(Feature::ExactMatchers),
            kind: written["type"].as_str().unwrap_or_default().into(),
            command: text("command")
                .or_else(|| Some(format!("{}/{}", text("server")?, text("tool")?)))
                .unwrap_or_default(),
            status_message: text("statusMessage"),
            is_async: written["async"] == true,
            blocks_on_failure: written["onFailure"] == "block" && self.release.has(Feature::OnFailure),
            position,
            fields: fields(written, false).chain(fields(group, true)).collect(),
            ..self.blank.clone()
        }
    }

    fn event_problem(&self, name: &str) -> Option<Obstacle> {
        match Event::named(name).filter(|event| event.to_string() == name) {
            None => Some(Obstacle::UnknownEvent),
            Some(event) => (!self.release.has_event(event)).then_some(Obstacle::EventTooNew),
        }
    }

    /// What makes the file fail to parse.
    fn fatal_problem(&self, event: &str, groups: &Value, group: &Value, written: &Value) -> Option<FileFlaw> {
        let event = event.to_owned();
        if !groups.is_array() || !group.is_object() || group.get("hooks").is_some_and(|hooks| !hooks.is_array()) {
            return Some(FileFlaw::NoGroups { event });
        }
        group.get("hooks")?;
        let Some(kind) = written["type"].as_str() else { return Some(FileFlaw::NoType { event }) };
        if !self.release.has_handler_type(&kind.into()) {
            return Some(FileFlaw::UnknownType { event, name: kind.into() });
        }
        let fits = |value: &Value, test: fn(&Value) -> bool| value.is_null() || test(value);
        let newer =
            |field: &str| if self.release.reads_field(&kind.into(), field) { &written[field] } else { &Value::Null };
        let types = [
            ("onFailure", fits(newer("onFailure"), |value| value == "block" || value == "continue")),
            ("additionalContextLimit", fits(newer("additionalContextLimit"), Value::is_u64)),
            ("command", kind != "command" || written["command"].is_string()),
            ("timeout", fits(&written["timeout"], Value::is_u64)),
            ("async", written.get("async").is_none_or(Value::is_boolean)),
            ("statusMessage", fits(&written["statusMessage"], Value::is_string)),
            ("matcher", fits(&group["matcher"], Value::is_string)),
        ];
        let (field, _) = types.into_iter().find(|(_, fits)| !fits)?;
        Some(FileFlaw::WrongType { event, field: field.into() })
    }

    fn handler_problem(&self, handler: &Handler, group: &Value) -> Option<HandlerFlaw> {
        let event = handler.known_event()?;
        let has_matchers = event.spec().occasion.matched_field().is_some();
        let pattern = handler.matcher.as_deref().filter(|matcher| has_matchers && !is_plain(matcher));
        Some(match handler.kind {
            _ if group.get("hooks").is_none() => HandlerFlaw::OutsideGroup,
            HandlerKind::Prompt | HandlerKind::Agent => HandlerFlaw::SkippedType,
            _ if handler.is_async && !self.release.has(Feature::AsyncHooks) => HandlerFlaw::AsyncUnsupported,
            HandlerKind::McpTool if event == Event::SessionEnd => HandlerFlaw::McpAtSessionEnd,
            _ if handler.blocks_on_failure && handler.is_async => HandlerFlaw::AsyncOnFailure,
            _ if handler.blocks_on_failure && !event.spec().can_block_on_failure() => HandlerFlaw::OnFailureCannotBlock,
            HandlerKind::Command if handler.command.trim().is_empty() => HandlerFlaw::EmptyCommand,
            _ if pattern.is_some_and(|pattern| regex::Regex::new(pattern).is_err()) => HandlerFlaw::InvalidMatcher,
            _ => return None,
        })
    }
}

fn fields(object: &Value, is_on_the_group: bool) -> impl Iterator<Item = Field> {
    object.as_object().into_iter().flatten().map(move |(key, written)| {
        let value = match written {
            Value::Array(items) if items.is_empty() => Value::Null,
            Value::String(_) | Value::Array(_) | Value::Object(_) if key != "onFailure" => "".into(),
            plain => plain.clone(),
        };
        Field { key: key.clone(), value, is_on_the_group }
    })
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

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use crate::inventory::tests::{Fixture, assert_says, obstacle, stop};

    #[rstest]
    #[case(177, "Stop", json!({}), "")]
    #[case(177, "stop", json!({}), "UnknownEvent")]
    #[case(177, "PreTooUse", json!({}), "UnknownEvent")]
    #[case(139, "SessionEnd", json!({}), "EventTooNew")]
    #[case(177, "Stop", json!({ "type": "prompt" }), "SkippedType")]
    #[case(177, "Stop", json!({ "type": "http" }), r#"UnknownType { event: "Stop", name: "http" }"#)]
    #[case(177, "Stop", json!({ "command": " " }), "EmptyCommand")]
    #[case(177, "Stop", json!({ "timeout": 1.5 }), r#"WrongType { event: "Stop", field: "timeout" }"#)]
    #[case(177, "Stop", json!({ "async": null }), r#"WrongType { event: "Stop", field: "async" }"#)]
    #[case(139, "Stop", json!({ "async": true }), "AsyncUnsupported")]
    #[case(177, "Stop", json!({ "onFailure": "deny" }), r#"WrongType { event: "Stop", field: "onFailure" }"#)]
    #[case(172, "Stop", json!({ "onFailure": "deny" }), "")]
    #[case(177, "Stop", json!({ "onFailure": "block", "async": true }), "AsyncOnFailure")]
    #[case(177, "SessionEnd", json!({ "onFailure": "block" }), "OnFailureCannotBlock")]
    #[case(177, "SessionEnd", json!({ "type": "mcp_tool" }), "McpAtSessionEnd")]
    fn a_refused_handler_has_its_obstacle(
        #[case] minor: u64,
        #[case] event: &str,
        #[case] fields: serde_json::Value,
        #[case] expected: &str,
    ) {
        let mut handler = json!({ "type": "command", "command": "true" });
        handler.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let fixture = Fixture::on(minor);
        fixture.write("home/.codex/hooks.json", json!({ "hooks": { event: [{ "hooks": [handler] }] } }));
        assert_says(&obstacle(&fixture.sources.declared().0[0]), expected);
    }

    #[rstest]
    #[case("{}", "")]
    #[case(r#"{"hooks":{}}"#, "")]
    #[case("[]", "NotAnObject")]
    #[case("{,}", "not valid JSON")]
    #[case(r#"{"hook":{}}"#, r#"NoHooksKey("hook")"#)]
    #[case(r#"{"hooks":[]}"#, "EventsNotAnObject")]
    #[case(&stop("true")["hooks"].to_string(), "EventsAtTopLevel")]
    #[case(&format!("\u{feff}{}", stop("true")), "byte-order mark")]
    #[case(&stop("true").to_string().replacen('{', r#"{"$schema":"","#, 1), r#"TopLevelKey("$schema")"#)]
    #[case(r#"{"hooks":{"Stop":[{"type":"command","command":"true"}]}}"#, "OutsideGroup")]
    fn a_refused_file_has_its_obstacle(#[case] text: &str, #[case] expected: &str) {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", text);
        assert_says(&fixture.sources.declared().0.iter().map(obstacle).collect::<String>(), expected);
    }

    #[test]
    fn a_handler_knows_its_line() {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", format!("{:#}", stop("true")).replace('\n', "\r\n"));
        let toml = "\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'true'";
        fixture.write("home/.codex/config.toml", toml);
        assert_eq!(Vec::from_iter(fixture.sources.declared().0.iter().map(|it| it.line)), [Some(6), Some(3)]);
        let excerpts = fixture
            .sources
            .declared()
            .0
            .into_iter()
            .map(|it| it.excerpt.map(|it| (it.line, it.column, it.key + &it.text)));
        assert_eq!(
            Vec::from_iter(excerpts.flatten()),
            [(8, 13, r#""command": "true""#.into()), (5, 1, "command = 'true'".into())]
        );
    }
}

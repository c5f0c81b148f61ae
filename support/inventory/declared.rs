//! Reading handlers out of one hooks document, and finding what Codex would refuse in it.

use std::path::Path;

use serde_json::Value;

use super::{document::Document, fields, matchers};
use crate::domain::{
    dialect::Dialect,
    event::Event,
    handler::{Handler, State},
    matcher::is_plain,
};

/// Reads the handlers of one file. `blank` has the fields that they share.
pub(super) struct Reader {
    pub blank: Handler,
    pub dialect: Dialect,
}

/// Marks all of `handlers` as not loaded, if there is a reason.
pub(super) fn voided(mut handlers: Vec<Handler>, reason: Option<&String>) -> Vec<Handler> {
    if let Some(reason) = reason {
        handlers.iter_mut().for_each(|handler| handler.state = State::NotLoaded(reason.clone()));
    }
    handlers
}

/// Whether `object` has an event's name for a key.
pub(super) fn has_events(object: &Value) -> bool {
    object.as_object().is_some_and(|object| object.keys().any(|key| Event::named(key).is_some()))
}

impl Reader {
    pub fn broken_file(&self, reason: String) -> Vec<Handler> {
        vec![Handler { state: State::NotLoaded(reason), ..self.blank.clone() }]
    }

    pub fn json_file(&self, file: &Path) -> Vec<Handler> {
        match Document::json(file) {
            Ok(document) => voided(self.hooks_json(&document, ""), document.flaw.as_ref()),
            Err(reason) => self.broken_file(reason),
        }
    }

    /// The part of `document` at `pointer`, which has the form of a whole hooks.json.
    pub fn hooks_json(&self, document: &Document, pointer: &str) -> Vec<Handler> {
        let top = document.at(pointer);
        if top.get("hooks").is_some() {
            return voided(self.events(document, &format!("{pointer}/hooks")), self.refusal(top).as_ref());
        }
        if has_events(top) {
            let unwrapped = "the events must stand inside a top-level \"hooks\" object".into();
            return voided(self.events(document, pointer), Some(&unwrapped));
        }
        match top.as_object().map(|top| top.keys().find(|key| *key != "description")) {
            None => self.broken_file("it is not a JSON object".into()),
            Some(Some(key)) => self.broken_file(format!("it has `{key}`, and no top-level \"hooks\" object")),
            Some(None) => Vec::new(),
        }
    }

    /// Why Codex fails to parse `top` as a hooks.json.
    pub fn refusal(&self, top: &Value) -> Option<String> {
        let Some(fields) = top.as_object() else { return Some("it is not a JSON object".into()) };
        let key = fields.keys().find(|key| !self.dialect.accepts_top_level_key(key));
        key.map(|key| format!("this release drops the whole file over the top-level key `{key}`"))
            .or_else(|| self.events_refusal(fields.get("hooks")?))
    }

    fn events_refusal(&self, events: &Value) -> Option<String> {
        let Some(events) = events.as_object() else {
            return Some("\"hooks\" must be an object with a list for each event".into());
        };
        // Codex does not look inside an event that it does not know.
        events.iter().filter(|(event, _)| self.event_problem(event).is_none()).find_map(|(event, groups)| {
            let problem = each_handler(groups).find_map(|(_, group, it)| self.fatal_problem(groups, group, it))?;
            Some(format!("the whole file is dropped: in {event}, {problem}"))
        })
    }

    /// The `hooks` object of a JSON or TOML file.
    pub fn events(&self, document: &Document, pointer: &str) -> Vec<Handler> {
        let refusal = self.events_refusal(document.at(pointer));
        let Some(events) = document.at(pointer).as_object() else {
            return self.broken_file(refusal.unwrap_or_default());
        };
        let mut handlers = Vec::new();
        for (event, groups) in events.iter().filter(|(key, groups)| groups.is_array() || Event::named(key).is_some()) {
            for (position, group, written) in each_handler(groups) {
                let mut handler = self.handler(event, position, group, written);
                let group_pointer = format!("{pointer}/{event}/{}", position.0);
                let line = document.line(&format!("{group_pointer}/hooks/{}", position.1));
                handler.line = line.or_else(|| document.line(&group_pointer));
                match self.event_problem(event).or_else(|| self.handler_problem(&handler, group)) {
                    Some(problem) => handler.state = State::NotLoaded(problem),
                    None => {
                        handler.remarks = fields::remarks(&handler, group, written, self.dialect);
                        handler.remarks.extend(matchers::remark(&handler));
                    }
                }
                handlers.push(handler);
            }
        }
        voided(handlers, refusal.as_ref())
    }

    fn handler(&self, event: &str, position: (usize, usize), group: &Value, written: &Value) -> Handler {
        let text = |field: &str| written[field].as_str().map(str::to_owned);
        Handler {
            event: event.into(),
            matcher: group["matcher"].as_str().map(Into::into),
            matches_parts: !self.dialect.has_exact_matchers(),
            kind: text("type").unwrap_or_default(),
            command: text("command")
                .or_else(|| Some(format!("{}/{}", text("server")?, text("tool")?)))
                .unwrap_or_default(),
            status_message: text("statusMessage"),
            is_async: written["async"] == true,
            blocks_on_failure: written["onFailure"] == "block" && self.dialect.knows_field("onFailure"),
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
        let newer = |field: &str| if self.dialect.knows_field(field) { &written[field] } else { &Value::Null };
        let is_policy = |value: &Value| value == "block" || value == "continue";
        let rules = [
            (fits(newer("onFailure"), is_policy), "\"onFailure\" must be \"block\" or \"continue\""),
            (fits(newer("additionalContextLimit"), Value::is_u64), "\"additionalContextLimit\" must be a whole number"),
            (kind != "command" || written["command"].is_string(), "\"command\" must be a string"),
            (fits(&written["timeout"], Value::is_u64), "\"timeout\" must be a whole number of seconds"),
            (written.get("async").is_none_or(Value::is_boolean), "\"async\" must be true or false"),
            (fits(&written["statusMessage"], Value::is_string), "\"statusMessage\" must be a string"),
            (fits(&group["matcher"], Value::is_string), "\"matcher\" must be a string"),
        ];
        rules.iter().find(|(holds, _)| !holds).map(|(_, rule)| (*rule).into())
    }

    fn handler_problem(&self, handler: &Handler, group: &Value) -> Option<String> {
        let event = handler.known_event()?;
        let has_matchers = matchers::are_read_on(event);
        let cannot_block = matches!(event, Event::PreModelRequest | Event::PostModelRequest | Event::SessionEnd);
        let pattern = handler.matcher.as_deref().filter(|matcher| has_matchers && !is_plain(matcher));
        Some(match handler.kind.as_str() {
            _ if group.get("hooks").is_none() => "a handler must stand in its group's \"hooks\" list".into(),
            "prompt" | "agent" => format!("Codex skips handlers of type `{}`", handler.kind),
            _ if handler.is_async && !self.dialect.runs_async_hooks() => "this release skips async handlers".into(),
            "mcp_tool" if event == Event::SessionEnd => "Codex skips `mcp_tool` handlers on SessionEnd".into(),
            _ if handler.blocks_on_failure && handler.is_async => {
                "an async hook cannot have `onFailure: block`; remove one of the two".into()
            }
            _ if handler.blocks_on_failure && cannot_block => {
                format!("{event} can block nothing, so Codex drops a hook with `onFailure: block`; remove that field")
            }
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

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use crate::inventory::fixture::{Fixture, assert_says, reason, stop};

    #[rstest]
    #[case(177, "Stop", json!({}), "")]
    #[case(177, "stop", json!({}), "spelt `Stop`")]
    #[case(177, "PreTooUse", json!({}), "did you mean `PreToolUse`?")]
    #[case(139, "SessionEnd", json!({}), "arrived in Codex 0.145")]
    #[case(177, "Stop", json!({ "type": "prompt" }), "skips handlers of type `prompt`")]
    #[case(177, "Stop", json!({ "type": "http" }), "does not know the handler type `http`")]
    #[case(177, "Stop", json!({ "command": " " }), "its command is empty")]
    #[case(177, "Stop", json!({ "timeout": 1.5 }), "whole number of seconds")]
    #[case(177, "Stop", json!({ "async": null }), "true or false")]
    #[case(139, "Stop", json!({ "async": true }), "skips async handlers")]
    #[case(177, "Stop", json!({ "onFailure": "deny" }), "\"block\" or \"continue\"")]
    #[case(172, "Stop", json!({ "onFailure": "deny" }), "")]
    #[case(177, "Stop", json!({ "onFailure": "block", "async": true }), "an async hook cannot have")]
    #[case(177, "SessionEnd", json!({ "onFailure": "block" }), "SessionEnd can block nothing")]
    #[case(177, "SessionEnd", json!({ "type": "mcp_tool" }), "on SessionEnd")]
    fn a_refused_handler_has_its_reason(
        #[case] minor: u64,
        #[case] event: &str,
        #[case] fields: serde_json::Value,
        #[case] expected: &str,
    ) {
        let mut handler = json!({ "type": "command", "command": "true" });
        handler.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let fixture = Fixture::on(minor);
        fixture.write("home/.codex/hooks.json", json!({ "hooks": { event: [{ "hooks": [handler] }] } }));
        assert_says(reason(&fixture.sources.declared().0[0]), expected);
    }

    #[rstest]
    #[case("{}", "")]
    #[case(r#"{"hooks":{}}"#, "")]
    #[case("[]", "not a JSON object")]
    #[case("{,}", "not valid JSON")]
    #[case(r#"{"hook":{}}"#, "it has `hook`")]
    #[case(r#"{"hooks":[]}"#, "must be an object")]
    #[case(&stop("true")["hooks"].to_string(), "inside a top-level")]
    #[case(&format!("\u{feff}{}", stop("true")), "byte-order mark")]
    #[case(&stop("true").to_string().replacen('{', r#"{"$schema":"","#, 1), "the top-level key `$schema`")]
    #[case(r#"{"hooks":{"Stop":[{"type":"command","command":"true"}]}}"#, "in its group's")]
    fn a_refused_file_has_its_reason(#[case] text: &str, #[case] expected: &str) {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", text);
        assert_says(&fixture.sources.declared().0.iter().map(reason).collect::<String>(), expected);
    }

    #[test]
    fn a_handler_knows_its_line() {
        let fixture = Fixture::on(177);
        fixture.write("home/.codex/hooks.json", format!("{:#}", stop("true")).replace('\n', "\r\n"));
        let toml = "\n[[hooks.Stop]]\n[[hooks.Stop.hooks]]\ntype = 'command'\ncommand = 'true'";
        fixture.write("home/.codex/config.toml", toml);
        assert_eq!(Vec::from_iter(fixture.sources.declared().0.iter().map(|it| it.line)), [Some(6), Some(3)]);
    }
}

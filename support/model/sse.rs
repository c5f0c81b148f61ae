//! A scripted reply as the Responses API streams it.

use std::time::Duration;

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::speech::Speaker;
use crate::domain::{
    call::{Action, Reply},
    request::Served,
};

const UNTIL_INTERRUPTED: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn response(served: &Served, reply: &Reply, speaker: &Speaker) -> ResponseTemplate {
    let id = &served.id;
    let items = match &reply.action {
        Action::Http(status) => return failure(*status, "a scripted failure"),
        Action::Stall => return ResponseTemplate::new(200).set_delay(UNTIL_INTERRUPTED),
        Action::Say(text) => vec![said(id, text)],
        Action::Calls(_) => {
            // Codex makes up ids for the calls in a script. It reports this item before them, with our id.
            let thought = speaker.offer.has("exec").then(|| json!({ "type": "reasoning", "id": id, "summary": [] }));
            thought.into_iter().chain(served.calls().map(|(id, call)| speaker.say(&id, call))).collect()
        }
    };
    let mut events = vec![json!({ "type": "response.created", "response": { "id": id } })];
    events.extend(items.into_iter().map(|item| json!({ "type": "response.output_item.done", "item": item })));
    if !reply.cut {
        let tokens = reply.tokens.unwrap_or_default();
        let usage = json!({ "input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens });
        events.push(json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }));
    }
    stream(&events)
}

fn said(id: &str, text: &str) -> Value {
    json!({ "type": "message", "role": "assistant", "id": id, "content": [{ "type": "output_text", "text": text }] })
}

/// A complete response with nothing in it.
pub(super) fn silence() -> ResponseTemplate {
    aside(None)
}

/// A complete response that is no part of the script.
pub(super) fn message(text: &str) -> ResponseTemplate {
    aside(Some(json!({ "type": "response.output_item.done", "item": said("aside", text) })))
}

fn aside(item: Option<Value>) -> ResponseTemplate {
    let [created, completed] =
        ["response.created", "response.completed"].map(|kind| json!({ "type": kind, "response": { "id": "aside" } }));
    stream(&Vec::from_iter([created].into_iter().chain(item).chain([completed])))
}

fn stream(events: &[Value]) -> ResponseTemplate {
    let frames =
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()));
    ResponseTemplate::new(200).set_body_raw(frames.collect::<String>(), "text/event-stream")
}

pub(super) fn failure(status: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({ "error": { "message": message } }))
}

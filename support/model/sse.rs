//! A scripted reply as the Responses API streams it.

use std::{path::Path, time::Duration};

use serde_json::{Value, json};
use wiremock::ResponseTemplate;

use super::Served;
use crate::{
    codex::dialect::Dialect,
    scenario::{Action, Call},
    text::shell_word,
};

/// The longest that Codex waits for a command before it goes on without the result.
const LONGEST_WAIT_MS: u64 = 30_000;
const UNTIL_INTERRUPTED: Duration = Duration::from_secs(24 * 60 * 60);

/// What a call needs that its script cannot know.
pub(super) struct Setting<'a> {
    pub dialect: Dialect,
    pub steer_gate: &'a Path,
    pub subagents: &'a [String],
}

pub(super) fn response(served: &Served, setting: &Setting) -> ResponseTemplate {
    let items = match &served.reply.action {
        Action::Http(status) => return failure(*status, "a scripted failure"),
        Action::Stall => return ResponseTemplate::new(200).set_delay(UNTIL_INTERRUPTED),
        Action::Say(text) => {
            vec![
                json!({ "type": "message", "role": "assistant", "id": served.id, "content": [{ "type": "output_text", "text": text }] }),
            ]
        }
        Action::Calls(_) => served.calls().map(|(id, call)| call_item(&id, call, setting)).collect(),
    };
    let mut events = vec![json!({ "type": "response.created", "response": { "id": served.id } })];
    events.extend(items.into_iter().map(|item| json!({ "type": "response.output_item.done", "item": item })));
    if !served.reply.cut {
        let tokens = served.reply.tokens.unwrap_or_default();
        let usage = json!({ "input_tokens": tokens, "output_tokens": 0, "total_tokens": tokens });
        events.push(json!({ "type": "response.completed", "response": { "id": served.id, "usage": usage } }));
    }
    stream(&events)
}

/// A complete response with nothing in it.
pub(super) fn silence() -> ResponseTemplate {
    stream(
        &["response.created", "response.completed"]
            .map(|kind| json!({ "type": kind, "response": { "id": "silence" } })),
    )
}

fn stream(events: &[Value]) -> ResponseTemplate {
    let frames =
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()));
    ResponseTemplate::new(200).set_body_raw(frames.collect::<String>(), "text/event-stream")
}

pub(super) fn failure(status: u16, message: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({ "error": { "message": message } }))
}

fn call_item(id: &str, call: &Call, setting: &Setting) -> Value {
    let function = |namespace: Option<&str>, name: &str, arguments: &Value| {
        let mut item =
            json!({ "type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string() });
        if let Some(namespace) = namespace.or(setting.dialect.namespace_of(name)) {
            item["namespace"] = namespace.into();
        }
        item
    };
    let shell = |command: &str, escalate: bool| {
        let mut arguments = json!({ "cmd": command, "yield_time_ms": LONGEST_WAIT_MS });
        if escalate {
            arguments["sandbox_permissions"] = "require_escalated".into();
            arguments["justification"] = "The script asks for it.".into();
        }
        function(None, "exec_command", &arguments)
    };
    match call {
        Call::Shell { command, escalate } => shell(command, *escalate),
        Call::Steer(_) => {
            shell(&format!("read -r steered < {}", shell_word(&setting.steer_gate.to_string_lossy())), false)
        }
        Call::Patch { patch, heredoc: true } => {
            shell(&format!("apply_patch <<'END_OF_PATCH'\n{}\nEND_OF_PATCH", enveloped(patch)), false)
        }
        Call::Patch { patch, heredoc: false } => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": "apply_patch", "input": enveloped(patch) })
        }
        Call::Tool { name, namespace, args } => function(namespace.as_deref(), name, args),
        Call::Mcp { server, tool, args } => {
            let (namespace, name) = setting.dialect.mcp_call(server, tool);
            function(namespace.as_deref(), &name, args)
        }
        Call::Spawn { task, agent_type: None, .. } => function(None, "spawn_agent", &json!({ "message": task })),
        Call::Spawn { task, agent_type, .. } => {
            function(None, "spawn_agent", &json!({ "message": task, "agent_type": agent_type }))
        }
        Call::Wait => function(None, "wait_agent", &json!({ "targets": setting.subagents, "timeout_ms": 600_000 })),
    }
}

/// A script may leave out the first and last line that every patch has.
pub(crate) fn enveloped(patch: &str) -> String {
    let patch = patch.trim_matches('\n');
    if patch.trim_start().starts_with("*** Begin Patch") {
        patch.into()
    } else {
        format!("*** Begin Patch\n{patch}\n*** End Patch")
    }
}

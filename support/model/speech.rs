//! A scripted call, said as a model would say it with the tools that it is offered.

use std::path::Path;

use serde_json::{Value, json};

use super::offer::Offer;
use crate::{
    domain::{
        call::{Call, Shell},
        matcher,
        text::shell_word,
    },
    spec::{Release, tools},
};

/// The longest that Codex waits for a command before it goes on without the result.
const LONGEST_WAIT_MS: u64 = 30_000;
/// The shortest.
const BACKGROUND_WAIT_MS: u64 = 250;
/// For typed text to have its effect, if it does not end the command.
const TYPING_WAIT_MS: u64 = 3_000;
/// Without it, Codex goes on without a script that waits for a slow hook.
const PATIENCE: &str = r#"// @exec: {"yield_time_ms": 600000}"#;

/// What a call needs that its script cannot know.
pub(super) struct Speaker<'a> {
    pub release: Release,
    pub offer: &'a Offer,
    pub steer_gate: &'a Path,
    /// The call is a recorded one, of which nothing may be trimmed or cut.
    pub is_verbatim: bool,
    /// The subagent that was started last.
    pub subagent: Option<Value>,
    /// A subagent was started under a task's name, and its end has not been told yet.
    pub has_open_tasks: bool,
    /// The command that was left running last.
    pub session: Option<i64>,
}

impl Speaker<'_> {
    pub fn say(&self, id: &str, call: &Call) -> Value {
        let run = |command: String| self.shell(id, &Shell { command, ..Shell::default() });
        match call {
            Call::Shell(shell) => self.shell(id, shell),
            Call::Steer(_) => run(format!("read -r steered < {}", shell_word(&self.steer_gate.to_string_lossy()))),
            Call::Patch { heredoc: true, .. } => run(call.command().unwrap_or_default()),
            Call::Patch { .. } if self.offer.is_code_mode() => script_of(id, "apply_patch", &json!(call.command())),
            Call::Patch { patch, .. } if self.is_verbatim && patch.starts_with("*** Begin Patch") => {
                freeform(id, "apply_patch", patch)
            }
            Call::Patch { .. } => freeform(id, "apply_patch", &call.command().unwrap_or_default()),
            Call::Code(script) => freeform(id, "exec", script),
            Call::Tool { name, namespace, args } => self.function(id, namespace.as_deref(), name, args),
            Call::Mcp { server, tool, args } if self.offer.is_code_mode() => {
                script_of(id, &matcher::mcp_name(server, tool), args)
            }
            Call::Mcp { server, tool, args } => {
                let (namespace, name) = tools::mcp_call(self.release, server, tool);
                self.function(id, namespace.as_deref(), &name, args)
            }
            Call::Spawn { task, agent_type, .. } => {
                let task_name = self.offer.names_tasks.then(|| matcher::mcp_part(id));
                let args = json!({ "message": task, "agent_type": agent_type, "task_name": task_name });
                self.function(id, None, "spawn_agent", &without_nulls(args))
            }
            Call::Wait => {
                let targets = (!self.offer.names_tasks).then(|| Vec::from_iter(&self.subagent));
                // Such a wait is for the next message. If none is due, it lasts its whole time, and at least 10 s.
                let limit = if self.offer.names_tasks && !self.has_open_tasks { 1 } else { 600_000 };
                self.function(
                    id,
                    None,
                    "wait_agent",
                    &without_nulls(json!({ "targets": targets, "timeout_ms": limit })),
                )
            }
            Call::Stdin { text, wait_ms } => {
                let wait = wait_ms.unwrap_or(TYPING_WAIT_MS);
                let args =
                    json!({ "session_id": self.session.unwrap_or_default(), "chars": text, "yield_time_ms": wait });
                self.function(id, None, "write_stdin", &args)
            }
        }
    }

    fn shell(&self, id: &str, shell: &Shell) -> Value {
        let args = json!({
            "cmd": shell.command,
            "yield_time_ms": if shell.background { BACKGROUND_WAIT_MS } else { LONGEST_WAIT_MS },
            "tty": shell.background.then_some(true),
            "workdir": shell.workdir,
            "max_output_tokens": self.is_verbatim.then_some(tools::WHOLE_OUTPUT_TOKENS),
            "sandbox_permissions": shell.escalate.then_some("require_escalated"),
            "justification": shell.escalate.then_some("The script asks for it."),
        });
        self.function(id, None, "exec_command", &without_nulls(args))
    }

    /// A direct call, or a script around it where the model is not offered the tool directly.
    fn function(&self, id: &str, namespace: Option<&str>, name: &str, args: &Value) -> Value {
        let is_offered = self.offer.has(name);
        let usual = if is_offered { self.offer.namespace_of(name) } else { tools::namespace_of(self.release, name) };
        let namespace = namespace.or(usual);
        if self.offer.is_code_mode() && !is_offered {
            let full_name = namespace.map_or(name.into(), |namespace| format!("{namespace}__{name}"));
            return script_of(id, &matcher::mcp_part(&full_name), args);
        }
        let arguments = args.to_string();
        without_nulls(
            json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": arguments }),
        )
    }
}

fn script_of(id: &str, tool: &str, argument: &Value) -> Value {
    freeform(id, "exec", &format!("{PATIENCE}\ntext(await tools.{tool}({argument}))"))
}

fn freeform(id: &str, name: &str, input: &str) -> Value {
    json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
    object
}

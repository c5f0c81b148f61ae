//! A recorded call as a reply. Each is built anew from a few fields: passed on as it is, one might be carried out.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{
    codex::surface::tail::text,
    domain::{
        call::{Call, Reply, Returned, Shell},
        text::{is_a_name, shell_word},
    },
    spec::tools,
};

/// The arguments of a `function_call`, or the like of another kind of call.
pub(super) fn arguments(item: &Value) -> Value {
    match item["arguments"].as_str() {
        Some(json) => serde_json::from_str(json).unwrap_or_default(),
        None => item.get("action").unwrap_or(item).clone(),
    }
}

/// A command or a patch that the model made by itself. What it returned comes in a later record.
pub(super) fn direct(tool: &str, arguments: &Value) -> Option<Reply> {
    let call = match tool {
        "apply_patch" => patch(arguments["input"].as_str()?),
        _ if tools::SHELL_CALLS.contains(&tool) => command(arguments)?,
        _ => return None,
    };
    Some(returning(call, Returned::default()))
}

fn returning(call: Call, returned: Returned) -> Reply {
    Reply { returns: Some(returned), ..call.into() }
}

fn patch(text: &str) -> Call {
    Call::Patch { patch: text.into(), heredoc: false }
}

fn command(fields: &Value) -> Option<Call> {
    let command = match fields.get("cmd").or(fields.get("command"))? {
        Value::Array(words) => match &words.iter().map(text).collect_vec()[..] {
            [program, text] if program == "apply_patch" => return Some(patch(text)),
            [_, option, script] if option == "-lc" || option == "-c" => script.clone(),
            words => words.iter().map(|word| shell_word(word)).join(" "),
        },
        other => other.as_str()?.into(),
    };
    let escalate = fields["sandbox_permissions"] == "require_escalated" || fields["with_escalated_permissions"] == true;
    let workdir = fields["workdir"].as_str().filter(|folder| !folder.is_empty()).map(Into::into);
    Some(Call::Shell(Shell { command, escalate, workdir, background: false }))
}

/// The text of a call's output, which is in parts where it can hold a picture.
pub(super) fn output(item: &Value) -> String {
    match &item["output"] {
        Value::Array(parts) => parts.iter().map(|part| text(&part["text"])).join(""),
        other => text(other.get("content").unwrap_or(other)),
    }
}

/// A command of a script, from the record of its end.
pub(super) fn ended_command(record: &Value) -> Option<Reply> {
    let exit = record["exit_code"].as_i64().and_then(|code| code.try_into().ok());
    Some(returning(command(record)?, Returned { output: text(&record["aggregated_output"]), exit }))
}

/// A patch of a script. Only its changes are recorded, so its text is made from those.
pub(super) fn ended_patch(record: &Value) -> Option<Reply> {
    let mut lines = vec!["*** Begin Patch".to_owned()];
    for (path, change) in record["changes"].as_object()? {
        match change["type"].as_str()? {
            "add" => {
                lines.push(format!("*** Add File: {path}"));
                lines.extend(text(&change["content"]).lines().map(|line| format!("+{line}")));
            }
            "delete" => lines.push(format!("*** Delete File: {path}")),
            _ => {
                lines.push(format!("*** Update File: {path}"));
                lines.extend(change["move_path"].as_str().map(|path| format!("*** Move to: {path}")));
                let diff = text(&change["unified_diff"]);
                let hunks = diff
                    .lines()
                    .skip_while(|line| !line.starts_with("@@"))
                    .filter(|line| line.starts_with(['@', ' ', '+', '-']));
                lines.extend(hunks.map(|line| if line.starts_with("@@") { "@@" } else { line }.into()));
            }
        }
    }
    lines.push("*** End Patch".into());
    let has_applied = record["success"] == true || record["status"] == "completed";
    Some(returning(patch(&lines.join("\n")), Returned::of_a_patch(has_applied)))
}

/// None for a server that no stand-in can take the place of.
pub(super) fn ended_mcp_call(record: &Value) -> Option<Reply> {
    let asked = record.get("invocation").unwrap_or(record);
    let server = Some(text(&asked["server"])).filter(|name| is_a_name(name) && name != tools::CONNECTORS)?;
    let args = Some(asked["arguments"].clone()).filter(Value::is_object).unwrap_or(json!({}));
    let mut result = record["result"].get("Ok").unwrap_or(&record["result"]).clone();
    if !result["content"].is_array() {
        result = json!({ "content": [] });
        result["isError"] = true.into();
    }
    let call = Call::Mcp { server, tool: text(&asked["tool"]), args };
    Some(returning(call, Returned { output: result.to_string(), exit: Some(0) }))
}

//! The fields that Codex parses in a hook's stdout, after its `hooks/schema/generated` files.
//! They only explain a failure that Codex has reported; they never decide one.

use serde_json::Value;

use super::event::Event;

pub(crate) fn top_level_keys(event: Event) -> Vec<&'static str> {
    if event == Event::Interrupt {
        return vec!["systemMessage"];
    }
    let mut keys = vec!["continue", "stopReason", "suppressOutput", "systemMessage"];
    if matches!(
        event,
        Event::UserPromptSubmit | Event::PreToolUse | Event::PostToolUse | Event::Stop | Event::SubagentStop
    ) {
        keys.extend(["decision", "reason"]);
    }
    if !specific_keys(event).is_empty() {
        keys.push("hookSpecificOutput");
    }
    keys
}

/// The keys of `hookSpecificOutput`.
pub(crate) fn specific_keys(event: Event) -> &'static [&'static str] {
    match event {
        Event::SessionStart | Event::SubagentStart | Event::UserPromptSubmit => &["hookEventName", "additionalContext"],
        Event::PreToolUse => {
            &["hookEventName", "additionalContext", "permissionDecision", "permissionDecisionReason", "updatedInput"]
        }
        Event::PostToolUse => &["hookEventName", "additionalContext", "updatedMCPToolOutput"],
        Event::PermissionRequest => &["hookEventName", "decision"],
        _ => &[],
    }
}

/// What a known field takes, if `value` is not that.
pub(crate) fn wanted_instead(key: &str, value: &Value, top_level: bool) -> Option<&'static str> {
    let (fits, wanted) = match key {
        "continue" | "suppressOutput" => (value.is_boolean(), "true or false"),
        _ if value.is_null() => return None,
        "decision" if top_level => (value == "block", "\"block\""),
        "decision" => (
            value["behavior"] == "allow" || value["behavior"] == "deny",
            "an object whose `behavior` is \"allow\" or \"deny\"",
        ),
        "permissionDecision" => (value == "allow" || value == "deny", "\"deny\", or \"allow\" beside `updatedInput`"),
        "hookSpecificOutput" => (value.is_object(), "an object"),
        "updatedInput" | "updatedMCPToolOutput" => return None,
        _ => (value.is_string(), "a string"),
    };
    (!fits).then_some(wanted)
}

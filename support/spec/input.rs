//! A hook's stdin, where it differs from what hooks for other agents expect.

/// Linux lets no one argument or variable be longer.
pub(crate) const MAX_ARGUMENT_BYTES: usize = 128 << 10;

/// Codex sends these in some runs only, so a hook may well ask for them.
pub(crate) const OCCASIONAL: [&str; 8] = [
    "agent_id",
    "agent_type",
    "agent_transcript_path",
    "parent_tool_use_id",
    "workspace_cwd",
    "tool_target_is_remote",
    "turn_id",
    "description",
];

/// The key under which each row of a transcript has its content.
pub(crate) const ROW_CONTENT: &str = "payload";
/// Where Claude Code's rows have it.
pub(crate) const FOREIGN_ROW_CONTENT: &str = "message";

/// The field that Codex has in the place of another agent's, in the same object.
pub(crate) fn in_place_of(parent: Option<&str>, key: &str) -> Option<&'static str> {
    Some(match (parent, key) {
        (None, "tool_output" | "tool_result" | "toolResult" | "toolOutput") => "tool_response",
        (None, "user_prompt" | "userPrompt" | "user_message") => "prompt",
        (None, "tool" | "tool_call") => "tool_name",
        (None, "toolArgs" | "tool_args") => "tool_input",
        (
            Some("tool_input"),
            "file_path" | "filePath" | "path" | "content" | "new_string" | "old_string" | "edits" | "patch" | "cmd",
        ) => "command",
        _ => return None,
    })
}

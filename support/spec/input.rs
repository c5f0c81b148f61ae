//! A hook's stdin, where it differs from what hooks for other agents expect.

use std::sync::LazyLock;

use regex::Regex;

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

/// Whether `code` is written for another agent's edits, and has nothing for Codex's patches.
pub(crate) fn knows_only_foreign_edits(code: &str) -> bool {
    static FOREIGN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\b(Multi)?Edit["'|)]|["']edit["']|["'.]file_path\b"#).expect("the pattern is valid")
    });
    FOREIGN.is_match(code) && ["apply_patch", " File: ", "Begin Patch"].iter().all(|sign| !code.contains(sign))
}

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

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("case $tool in Write|Edit) ;; esac", true)]
    #[case("new Set(['edit', 'write'])", true)]
    #[case("input['file_path']", true)]
    #[case("tool in ('Edit', 'apply_patch')", false)]
    #[case("input.file_path ?? /Update File: (.*)/.exec(input.command)", false)]
    #[case("# Edit this to change the file_path", false)]
    fn code_for_another_agents_edits_is_known(#[case] code: &str, #[case] expected: bool) {
        assert_eq!(super::knows_only_foreign_edits(code), expected);
    }
}

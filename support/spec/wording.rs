//! Recognising what Codex says, where it gives no field for it.

use crate::domain::{
    handler::{Handler, HandlerKind},
    journal::Journal,
};

/// Our fixed words for an error that Codex reported, so that rewording alone changes no snapshot.
pub(crate) fn hook_error(message: &str) -> Option<String> {
    const KINDS: [(&str, &str); 14] = [
        ("timed out", "timed out"),
        ("without a status code", "killed by a signal"),
        ("failed to write hook stdin", "left its stdin unread"),
        ("hook approval required", "the plugin changed, and lost its trust"),
        ("unsupported plugin entry", "the plugin holds a symbolic link"),
        ("with code 2 but", "exit 2 without a reason"),
        ("without a non-empty", "a verdict without a reason"),
        ("returned invalid", "invalid output"),
        ("returned non-JSON", "invalid output"),
        ("returned unsupported", "unsupported output"),
        ("updatedInput without", "unsupported output"),
        ("placeholder", "unknown placeholder"),
        ("MCP", "the MCP call failed"),
        ("mcp", "the MCP call failed"),
    ];
    if let Some(code) = exit_code_in(message) {
        return Some(format!("exit {code}"));
    }
    KINDS.iter().find(|(theirs, _)| message.contains(theirs)).map(|(_, ours)| (*ours).to_owned())
}

/// The exit code, where that is all that an error says.
pub(crate) fn exit_code_in(error: &str) -> Option<i32> {
    error.strip_prefix("hook exited with code ")?.parse().ok()
}

pub(crate) fn is_a_timeout(error: &str) -> bool {
    error.starts_with("hook timed out")
}

pub(crate) fn is_a_broken_pipe(error: &str) -> bool {
    error.starts_with("failed to write hook stdin")
}

/// Whether an error is about what a hook printed.
pub(crate) fn is_about_output(error: &str) -> bool {
    error.contains("hook returned ")
}

/// Whether a message to the model stands for a hook's text that was over its limit.
pub(crate) fn is_cut_context(message: &str) -> bool {
    message.contains(" tokens truncated…") && message.contains("Full hook output saved to")
}

/// Whether a warning at start-up bears on hooks. The notice of a bypass only confirms what was asked for.
pub(crate) fn is_about_hooks(warning: &str) -> bool {
    let words = warning.split_whitespace().filter(|word| !word.contains("hooktrace"));
    let names_hooks =
        words.map(str::to_lowercase).any(|word| ["hook", "matcher", "plugin"].iter().any(|it| word.contains(it)));
    (names_hooks || warning.starts_with("failed to ")) && !warning.contains("bypass-hook-trust")
}

/// Whether a line of Codex's stderr is its log of a call that it did not carry out.
pub(crate) fn is_a_logged_refusal(line: &str) -> bool {
    line.contains("codex_core::tools::router")
}

pub(crate) fn is_a_cut_timeout(warning: &str) -> bool {
    warning.starts_with("clamping ")
}

/// Whether a warning that names a hook's file can be the reason why `handler` is not loaded. It names no handler.
pub(crate) fn can_explain(warning: &str, handler: &Handler) -> bool {
    let starts = |start: &str| warning.starts_with(start);
    match () {
        () if starts("invalid matcher") => {
            handler.matcher.as_ref().is_some_and(|it| warning.contains(&format!("{it:?}")))
        }
        () if starts("skipping async") => handler.is_async,
        () if starts("skipping empty") => handler.is_a_command() && handler.command.trim().is_empty(),
        () if starts("skipping prompt") => handler.kind == HandlerKind::Prompt,
        () if starts("skipping agent") => handler.kind == HandlerKind::Agent,
        () if starts("onFailure") => handler.blocks_on_failure,
        () => !["loading hooks from both", "clamping ", "ignoring ", "running "].into_iter().any(starts),
    }
}

/// Whether a feedback entry is Codex's own text about a hook with `onFailure`, and not the hook's.
pub(crate) fn is_failure_notice(feedback: &str) -> bool {
    feedback.contains("configured to block continuation on failure")
}

/// Whether an item shows `command`. Newer releases redact what looks like a credential in it.
pub(crate) fn shows_command(shown: &str, command: &str) -> bool {
    let parts: Vec<_> = shown.trim().split("[REDACTED_SECRET]").map(regex::escape).collect();
    let fits = || regex::Regex::new(&format!("(?s)^{}$", parts.join(".+"))).is_ok_and(|it| it.is_match(command.trim()));
    shown.trim() == command.trim() || (parts.len() > 1 && fits())
}

/// Whether Codex refused to start a hook because its plugin is not as it was when it got trust.
pub(crate) fn is_lost_trust(error: &str) -> bool {
    error.contains("hook approval required") || error.contains("unsupported plugin entry")
}

/// Whether a run broke down because Codex would open no thread without a managed hook. Each surface tells it elsewhere.
pub(crate) fn has_no_thread(journal: &Journal) -> bool {
    let Some(breakdown) = &journal.breakdown else { return false };
    let mut said = [&breakdown.what, &journal.stderr_tail].into_iter().chain(journal.turns.iter().map(|it| &it.screen));
    said.any(|text| text.contains("failed to load required managed hooks"))
}

/// Whether the reason for an approval is that the call has run in Codex's sandbox, and failed there.
pub(crate) fn is_retry(reason: &str) -> bool {
    reason.contains("retry without sandbox")
}

/// Whether a message tells a parent that its subagent has finished. Codex sends it with the next
/// request, and makes one more for it if it comes just after the last. Which of the two is a race.
pub(crate) fn is_subagent_notice(message: &str) -> bool {
    message.starts_with("<subagent_notification>") || message.starts_with("Message Type: FINAL_ANSWER")
}

/// Whether the metadata of a request says that Codex makes it for its own ends, from a hidden thread and at no
/// fixed time. The terminal asks for a thread's title so, and older releases call that `system`.
pub(crate) fn is_side_request(metadata: &str) -> bool {
    let metadata: serde_json::Value = serde_json::from_str(metadata).unwrap_or_default();
    matches!(metadata["thread_source"].as_str(), Some("thread_title" | "system"))
}

/// Whether a request comes from the model that reviews approvals in the user's place.
pub(crate) fn is_the_reviewer(subagent: &str) -> bool {
    subagent == "guardian"
}

/// That model's answer.
pub(crate) fn review(accepts: bool) -> String {
    let (outcome, risk) = if accepts { ("allow", "low") } else { ("deny", "high") };
    serde_json::json!({ "outcome": outcome, "risk_level": risk, "user_authorization": "medium", "rationale": "As scripted." }).to_string()
}

/// Whether a notice is about loading hooks or config. Others tell of the machine or the model.
pub(crate) fn is_load_warning(from_config: bool, text: &str) -> bool {
    if from_config {
        return !text.contains("bubblewrap") && !text.contains("bwrap");
    }
    ["skipping ", "failed to parse ", "failed to read ", "invalid matcher", "loading hooks from"]
        .iter()
        .any(|start| text.starts_with(start))
        && (text.contains("hook") || text.contains("matcher"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(r#"invalid matcher "(" in hooks.json"#, true)]
    #[case(r#"invalid matcher "[" in hooks.json"#, false)]
    #[case("skipping prompt hook in hooks.json", false)]
    #[case("skipping agent hook in hooks.json", true)]
    #[case("clamping the timeout", false)]
    #[case("failed to parse hooks.json", true)]
    fn a_warning_explains_only_a_handler_that_it_fits(#[case] warning: &str, #[case] expected: bool) {
        let handler = Handler { matcher: Some("(".into()), kind: HandlerKind::Agent, ..Handler::default() };
        assert_eq!(can_explain(warning, &handler), expected);
    }

    #[test]
    fn a_warning_about_an_agent_hook_explains_no_command() {
        assert!(!can_explain("skipping agent hook in hooks.json", &Handler::default()));
    }

    #[rstest]
    #[case("curl -u [REDACTED_SECRET] host", "curl -u me:madeup host", true)]
    #[case("curl -u [REDACTED_SECRET] host", "curl -u me:madeup other", false)]
    fn a_redacted_command_is_known_by_the_rest(#[case] shown: &str, #[case] command: &str, #[case] expected: bool) {
        assert_eq!(shows_command(shown, command), expected);
    }

    #[test]
    fn a_subagents_notice_has_two_forms() {
        let messages = ["<subagent_notification>", "Message Type: FINAL_ANSWER", "Go on."];
        assert_eq!(messages.map(is_subagent_notice), [true, true, false]);
    }

    #[test]
    fn a_load_warning_tells_of_a_failure_and_of_hooks() {
        let texts = ["skipping async hook", "skipping a skill", "a hook is slow"];
        assert_eq!(texts.map(|text| is_load_warning(false, text)), [true, false, false]);
    }

    #[test]
    fn a_request_for_a_title_is_no_part_of_the_script() {
        let sources = ["thread_title", "system", "user"].map(|it| format!(r#"{{"thread_source":"{it}"}}"#));
        assert_eq!(sources.map(|metadata| is_side_request(&metadata)), [true, true, false]);
    }
}

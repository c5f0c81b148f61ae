//! Reading what Codex tells the model of a call, whether it was made directly or from a code-mode script.

use serde_json::Value;

/// Stands for a picture among the parts of an output.
pub(crate) const IMAGE: &str = "[image]";

#[derive(Clone, Copy)]
pub(crate) struct ToolOutput<'a>(pub &'a str);

impl<'a> ToolOutput<'a> {
    /// Without the lines that code mode puts before it.
    pub fn body(self) -> &'a str {
        let Some((_, printed)) = self.0.split_once("Output:\n").filter(|_| self.0.starts_with("Script ")) else {
            return self.0;
        };
        printed.rsplit_once("Script error:\n").filter(|_| self.script_failed()).map_or(printed, |it| it.1).trim_start()
    }

    pub fn script_failed(self) -> bool {
        self.0.starts_with("Script failed")
    }

    pub fn script_completed(self) -> bool {
        self.0.starts_with("Script completed")
    }

    pub fn json(self) -> Value {
        serde_json::from_str(self.body()).unwrap_or_default()
    }

    /// The rest of one of the lines that Codex puts before a command's output.
    fn header(self, start: &str) -> Option<&'a str> {
        self.0.lines().take(4).find_map(|line| line.strip_prefix(start))
    }

    /// The session of a command that is still running.
    pub fn session(self) -> Option<i64> {
        let direct = self.header("Process running with session ID ").and_then(|id| id.trim().parse().ok());
        direct.or_else(|| self.json()["session_id"].as_i64())
    }

    pub fn is_still_running(self) -> bool {
        self.session().is_some() || self.0.starts_with("Script running")
    }

    /// Whether it is that of a command which was started.
    pub fn is_from_a_process(self) -> bool {
        self.header("Process exited with code").is_some()
            || self.session().is_some()
            || self.json()["exit_code"].is_i64()
    }

    /// Codex's tools give their results as JSON or pictures, and their errors as sentences.
    pub fn is_a_result(self) -> bool {
        self.script_completed() || self.json().is_object() || [IMAGE, "Plan updated"].contains(&self.body())
    }

    /// Whether Codex says that a hook kept the call from running.
    pub fn is_blocked(self) -> bool {
        self.body().lines().next().is_some_and(|line| line.contains("blocked by PreToolUse hook"))
    }

    /// Whether Codex says that a hook rewrote the call to something without a command.
    pub fn is_a_bad_rewrite(self) -> bool {
        self.body().starts_with("hook returned updatedInput")
    }

    /// Whether Codex says that it has no such tool.
    pub fn is_unsupported(self) -> bool {
        let body = self.body();
        body.starts_with("unsupported call")
            || body.starts_with("unsupported custom tool call")
            || (self.script_failed() && body.starts_with("TypeError: tools.") && body.contains("is not a function"))
    }

    /// Whether Codex says that it could not read the call's arguments.
    pub fn is_rejected(self) -> bool {
        self.body().starts_with("failed to parse function arguments")
    }
}

//! Reading what Codex tells the model of a call, whether it was made directly or from a code-mode script.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::domain::call::Returned;

/// Stands for a picture among the parts of an output.
pub(crate) const IMAGE: &str = "[image]";

pub(crate) const UNFINISHED: &str = "the command has no recorded end";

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

    pub fn is_from_a_script(self) -> bool {
        self.0.starts_with("Script ")
    }

    /// Whether Codex says that the process which runs code-mode scripts has died.
    pub fn is_from_a_dead_runtime(self) -> bool {
        let first = self.body().lines().next().unwrap_or_default();
        first.ends_with("code-mode session closed") || first.starts_with("The exec runtime was replaced")
    }

    /// Whether Codex says that it could not start the command. Newer releases have an item for it all the same.
    pub fn is_a_failed_start(self) -> bool {
        self.body().starts_with("exec_command failed") && self.0.contains("Failed to create unified exec process")
    }

    /// Codex takes a stand-in's word that a command has no end for a failure to start it.
    pub fn is_unfinished(self) -> bool {
        self.is_a_failed_start() && self.0.contains(UNFINISHED)
    }

    pub fn json(self) -> Value {
        serde_json::from_str(self.body()).unwrap_or_default()
    }

    /// The rest of one of the lines that Codex puts before a command's output.
    fn header(self, start: &str) -> Option<&'a str> {
        let from = if self.0.starts_with("Command: ") { self.0.find("Chunk ID: ")? } else { 0 };
        self.0[from..].lines().take(4).find_map(|line| line.strip_prefix(start))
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

    pub fn is_from_an_applied_patch(self) -> bool {
        self.0.contains("Success. Updated the following files") || self.script_completed()
    }

    /// What a command printed, and its exit code if it has ended, in each form that Codex has had for that.
    pub fn process(self) -> Option<Returned> {
        static HEADER: LazyLock<Regex> = LazyLock::new(|| {
            let header = r"(?m)^(Exit code: (?<old>-?\d+)\n)?Wall time: .*\n(Process (exited with code (?<new>-?\d+)|running .*)\n)?";
            Regex::new(&format!(r"{header}(.+: \d+\n)*Output:\n?")).expect("the pattern is valid")
        });
        let json = self.json();
        if let (Some(output), Some(exit)) = (json["output"].as_str(), json["metadata"]["exit_code"].as_i64()) {
            return Some(Returned { output: output.into(), exit: exit.try_into().ok() });
        }
        let header = HEADER.captures(self.0)?;
        let exit = header.name("old").or(header.name("new")).and_then(|code| code.as_str().parse().ok());
        Some(Returned { output: self.0[header.get(0)?.end()..].into(), exit })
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

#[cfg(test)]
mod tests {
    use super::ToolOutput;

    #[test]
    fn a_script_and_an_applied_patch_are_known_by_their_words() {
        let outputs = ["Script failed", "Success. Updated the following files:", "patch rejected"].map(ToolOutput);
        assert_eq!(outputs.map(ToolOutput::is_from_a_script), [true, false, false]);
        assert_eq!(outputs.map(ToolOutput::is_from_an_applied_patch), [false, true, false]);
    }
}

//! What differs between Codex releases, and Codex's own wording.

use semver::Version;

use super::{axis::SurfaceName, call::Call, event::Event, matcher, observation::Exit};

pub(crate) const SESSION_END_TIME: &str = "SessionEnd gets 1s unless `timeout` says more, and never over 3s";

/// The ways of one release.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dialect {
    minor: u64,
}

/// How a release installs a plugin from a marketplace.
#[derive(PartialEq, Eq)]
pub(crate) enum PluginRoute {
    /// It runs no plugin hooks.
    None,
    Request,
    Command,
}

impl Dialect {
    pub fn of(version: &Version) -> Self {
        Self { minor: if version.major == 0 { version.minor } else { u64::MAX } }
    }

    /// The `N` of `0.N`, for rules that other folders keep beside their code.
    pub fn minor(self) -> u64 {
        self.minor
    }

    /// The first minor release that has `event`.
    pub fn arrival(event: Event) -> u64 {
        match event {
            Event::SessionStart | Event::Stop => 114,
            Event::UserPromptSubmit => 116,
            Event::PreToolUse | Event::PostToolUse => 117,
            Event::PermissionRequest => 122,
            Event::PreCompact | Event::PostCompact => 129,
            Event::SubagentStart | Event::SubagentStop => 133,
            Event::SessionEnd => 145,
            Event::Interrupt => 150,
            Event::PreModelRequest | Event::PostModelRequest => 164,
        }
    }

    pub fn has_event(self, event: Event) -> bool {
        self.minor >= Self::arrival(event)
    }

    pub fn lists_hooks(self) -> bool {
        self.minor >= 128
    }

    pub fn needs_trust(self) -> bool {
        self.minor >= 129
    }

    /// Whether hooks without trust run when Codex is told to bypass it. Some releases take the flag and do nothing.
    pub fn bypasses_trust(self, surface: SurfaceName) -> bool {
        self.minor
            >= match surface {
                SurfaceName::AppServer => 131,
                SurfaceName::Tui => 135,
                SurfaceName::Exec => 141,
            }
    }

    /// Before, only the shell, patches and MCP calls fire tool hooks.
    pub fn runs_hooks_for_all_tools(self) -> bool {
        self.minor >= 135
    }

    pub fn offers_update_plan(self) -> bool {
        self.minor < 152
    }

    pub fn reads_toml_hooks(self) -> bool {
        self.minor >= 124
    }

    pub fn runs_async_hooks(self) -> bool {
        self.minor >= 148
    }

    pub fn has_handler_type(self, kind: &str) -> bool {
        matches!(kind, "command" | "prompt" | "agent") || (kind == "mcp_tool" && self.minor >= 148)
    }

    pub fn accepts_top_level_key(self, key: &str) -> bool {
        key == "hooks" || self.minor < 140 || (key == "description" && self.minor >= 143)
    }

    pub fn refuses_plugin_symlinks(self) -> bool {
        self.minor >= 164
    }

    /// Whether a hook that exits without reading its input can fail with a broken pipe.
    pub fn punishes_unread_stdin(self) -> bool {
        self.minor < 146
    }

    /// The order in which a release without `hooks/list` numbers the handlers of one file.
    pub const NUMBERING: [Event; 6] = [
        Event::PreToolUse,
        Event::PermissionRequest,
        Event::PostToolUse,
        Event::SessionStart,
        Event::UserPromptSubmit,
        Event::Stop,
    ];

    pub fn plugin_route(self) -> PluginRoute {
        match self.minor {
            ..128 => PluginRoute::None,
            128..131 => PluginRoute::Request,
            _ => PluginRoute::Command,
        }
    }

    /// Codex offers `apply_patch` only to a model that it knows.
    pub fn classic_model(self) -> &'static str {
        if self.minor < 130 { "gpt-5.4" } else { "gpt-5.5" }
    }

    /// Settings that a run needs, unless the user's config has its own.
    pub fn defaults(self, with_plugins: bool) -> Vec<(&'static str, &'static str)> {
        let mut settings = vec![("approval_policy", "\"never\""), ("sandbox_mode", "\"danger-full-access\"")];
        if self.minor < 124 {
            settings.push(("features.codex_hooks", "true"));
        }
        if self.minor >= 155 {
            settings.push(("features.unbounded_connection_retries", "false"));
        }
        if with_plugins && self.minor <= 130 {
            settings.push(("features.plugin_hooks", "true"));
        }
        settings
    }

    /// Settings that spare start-up work and change nothing that a hook sees.
    pub fn tuning(self, with_plugins: bool) -> Vec<(&'static str, &'static str)> {
        let mut settings = vec![
            ("features.shell_snapshot", "false"),
            ("allow_login_shell", "false"),
            ("skills.bundled.enabled", "false"),
        ];
        if !with_plugins {
            settings.push(("features.plugins", "false"));
        }
        settings
    }

    /// The namespace in which this release offers one of its own tools.
    pub fn namespace_of(self, tool: &str) -> Option<&'static str> {
        match tool {
            "spawn_agent" | "wait_agent" | "close_agent" | "send_input" | "resume_agent" if self.minor >= 133 => {
                Some("multi_agent_v1")
            }
            "create_goal" | "get_goal" | "update_goal" if self.minor > 172 => Some("goals"),
            _ => None,
        }
    }

    /// The namespace and name under which the model calls an MCP tool.
    pub fn mcp_call(self, server: &str, tool: &str) -> (Option<String>, String) {
        let (server, tool) = (matcher::mcp_part(server), matcher::mcp_part(tool));
        match self.minor {
            ..121 => (None, format!("mcp__{server}__{tool}")),
            121..135 => (Some(format!("mcp__{server}__")), tool),
            _ => (Some(format!("mcp__{server}")), tool),
        }
    }

    /// The names by which a matcher can pick `call`. Those of the subagent tools depend on the model, and are left out.
    pub fn matcher_names(self, call: &Call) -> Vec<String> {
        let patch = ["apply_patch", "Edit", "Write"].map(String::from);
        match call {
            Call::Patch { heredoc: true, .. } if self.minor > 172 => {
                ["Bash".to_owned()].into_iter().chain(patch).collect()
            }
            _ if call.is_shell() => vec!["Bash".into()],
            Call::Patch { .. } if self.minor >= 124 => patch.into(),
            Call::Mcp { server, tool, .. } if self.minor >= 124 => {
                vec![matcher::mcp_name(server, tool)]
            }
            Call::Tool { name, .. } if self.runs_hooks_for_all_tools() => vec![name.clone()],
            _ => Vec::new(),
        }
    }
}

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
    if let Some(code) = message.strip_prefix("hook exited with code ").and_then(|code| code.parse::<i32>().ok()) {
        return Some(format!("exit {code}"));
    }
    KINDS.iter().find(|(theirs, _)| message.contains(theirs)).map(|(_, ours)| (*ours).to_owned())
}

/// What Codex says of a SessionEnd hook that ended so. No `exit` means that its time ran out.
pub(crate) fn session_end_error(exit: Option<Exit>, stderr: &str, timeout: u64) -> Option<String> {
    let Some(exit) = exit else { return Some(format!("hook timed out after {timeout}s")) };
    match (exit, stderr.trim()) {
        (Exit::Code(0), _) => None,
        (Exit::Code(code), "") => Some(format!("hook exited with code {code}")),
        (Exit::Code(_), said) => Some(said.into()),
        (Exit::Signal(_), _) => Some("hook process terminated without an exit code".into()),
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

/// Whether the reason for an approval is that the call has run in Codex's sandbox, and failed there.
pub(crate) fn is_retry(reason: &str) -> bool {
    reason.contains("retry without sandbox")
}

/// Whether a message tells a parent that its subagent has finished. Codex sends it with the next
/// request, and makes one more for it if it comes just after the last. Which of the two is a race.
pub(crate) fn is_subagent_notice(message: &str) -> bool {
    message.starts_with("<subagent_notification>") || message.starts_with("Message Type: FINAL_ANSWER")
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

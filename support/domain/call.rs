//! What the scripted model answers, written the same for every release and model.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The model's answer to one request.
#[derive(Clone, Debug)]
#[must_use]
pub struct Reply {
    pub(crate) action: Action,
    /// The usage to report, which is what sets off automatic compaction.
    pub(crate) tokens: Option<u64>,
    /// The stream ends before `response.completed`.
    pub(crate) cut: bool,
    /// The user interrupts once the call runs.
    pub(crate) interrupt: bool,
    pub(crate) uses: Uses,
    /// With this, its one call is not carried out.
    pub(crate) returns: Option<Returned>,
}

/// What a stand-in answers to a call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Returned {
    pub output: String,
    /// 0 for a patch that applies. None for a command that has no end to show.
    pub exit: Option<i32>,
}

impl Returned {
    pub fn of_a_patch(applies: bool) -> Self {
        Self { output: String::new(), exit: Some((!applies).into()) }
    }
}

/// How many requests a reply answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Uses {
    Once,
    AtMostOnce,
    Any,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Action {
    Say(String),
    Calls(Vec<Call>),
    Http(u16),
    /// No answer comes, and the user interrupts.
    Stall,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Call {
    Shell(Shell),
    Patch {
        patch: String,
        heredoc: bool,
    },
    Tool {
        name: String,
        namespace: Option<String>,
        args: Value,
    },
    Mcp {
        server: String,
        tool: String,
        args: Value,
    },
    Spawn {
        task: String,
        agent_type: Option<String>,
        #[serde(skip)]
        child: Vec<Reply>,
    },
    Wait,
    /// A shell command that lasts until the user's further message is in.
    Steer(String),
    /// A code-mode script.
    Code(String),
    /// Text for the command that was last left running.
    Stdin {
        text: String,
        wait_ms: Option<u64>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Shell {
    pub command: String,
    /// It asks to leave Codex's sandbox.
    pub escalate: bool,
    /// It gets a terminal, and the model goes on without its end.
    pub background: bool,
    pub workdir: Option<String>,
}

impl Reply {
    /// A message, which ends the turn unless a Stop hook blocks.
    pub fn say(text: impl Into<String>) -> Self {
        Action::Say(text.into()).into()
    }

    /// A shell command.
    pub fn shell(command: impl Into<String>) -> Self {
        Call::shell(command).into()
    }

    /// A call to `apply_patch`.
    pub fn patch(patch: impl Into<String>) -> Self {
        Call::Patch { patch: patch.into(), heredoc: false }.into()
    }

    /// A call to another of Codex's tools.
    pub fn tool(name: impl Into<String>, args: Value) -> Self {
        Call::Tool { name: name.into(), namespace: None, args }.into()
    }

    /// Makes this last reply answer every further request, or none.
    pub fn repeat(mut self) -> Self {
        self.uses = Uses::Any;
        self
    }

    /// Changes its message, or all that its call is given and returns.
    pub(crate) fn change_texts(&mut self, change: &impl Fn(&str) -> String) {
        let mut texts = Vec::from_iter(self.returns.as_mut().map(|it| &mut it.output));
        match &mut self.action {
            Action::Say(text) => texts.push(text),
            Action::Calls(calls) => match &mut calls[..] {
                [Call::Shell(shell)] => texts.extend([&mut shell.command].into_iter().chain(&mut shell.workdir)),
                [Call::Patch { patch, .. }] => texts.push(patch),
                [Call::Mcp { args, .. }] => *args = super::text::map_strings(args, change),
                _ => {}
            },
            Action::Http(_) | Action::Stall => {}
        }
        texts.into_iter().for_each(|text| *text = change(text));
    }
}

impl Action {
    pub fn calls(&self) -> &[Call] {
        if let Self::Calls(calls) = self { calls } else { &[] }
    }
}

impl Call {
    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(Shell { command: command.into(), ..Shell::default() })
    }

    pub fn is_shell(&self) -> bool {
        match self {
            Self::Tool { name, .. } => ["exec_command", "shell_command", "shell"].contains(&name.as_str()),
            _ => matches!(self, Self::Shell(_) | Self::Steer(_) | Self::Patch { heredoc: true, .. }),
        }
    }

    pub fn may_patch_through_the_shell(&self) -> bool {
        self.is_shell() && self.command().is_some_and(|command| command.contains("apply_patch"))
    }

    /// What a hook finds as `tool_input.command`, where the script alone decides that.
    pub fn command(&self) -> Option<String> {
        match self {
            Self::Shell(shell) => Some(shell.command.clone()),
            Self::Patch { patch, heredoc: false } => Some(enveloped(patch)),
            Self::Patch { patch, .. } => {
                Some(format!("apply_patch <<'END_OF_PATCH'\n{}\nEND_OF_PATCH", enveloped(patch)))
            }
            Self::Tool { name, args, .. } if name == "exec_command" => args["cmd"].as_str().map(Into::into),
            _ => None,
        }
    }
}

/// A script may leave out the first and last line that every patch has.
fn enveloped(patch: &str) -> String {
    let patch = patch.trim_matches('\n');
    if patch.trim_start().starts_with("*** Begin Patch") {
        patch.into()
    } else {
        format!("*** Begin Patch\n{patch}\n*** End Patch")
    }
}

impl From<Action> for Reply {
    fn from(action: Action) -> Self {
        Self { action, tokens: None, cut: false, interrupt: false, uses: Uses::Once, returns: None }
    }
}

impl From<Call> for Reply {
    fn from(call: Call) -> Self {
        Action::Calls(vec![call]).into()
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shell(Shell { command, escalate, background, workdir }) => {
                let escalated = if *escalate { ", escalated" } else { "" };
                let left_running = if *background { ", left running" } else { "" };
                let place = workdir.as_ref().map(|folder| format!(" in {folder}")).unwrap_or_default();
                write!(f, "shell{place}{escalated}{left_running}: {command}")
            }
            Self::Patch { patch, heredoc } => {
                let headers = patch.lines().filter_map(|line| line.strip_prefix("*** "));
                let files: Vec<_> = headers.filter(|header| header.contains("File: ")).collect();
                let route = if *heredoc { " in a heredoc" } else { "" };
                write!(f, "patch{route}: {}", files.join(", ").replace(" File:", ""))
            }
            Self::Tool { name, args, .. } => write!(f, "tool: {name} {args}"),
            Self::Mcp { server, tool, args } => write!(f, "mcp: {server}/{tool} {args}"),
            Self::Spawn { task, .. } => write!(f, "spawn: {task}"),
            Self::Wait => f.write_str("wait for subagents"),
            Self::Steer(text) => write!(f, "shell, while the user steers: {text}"),
            Self::Code(script) => write!(f, "code: {script}"),
            Self::Stdin { text, .. } => write!(f, "typed: {text}"),
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Say(text) => write!(f, "say: {text}"),
            Self::Calls(calls) => f.write_str(&calls.iter().map(Call::to_string).collect::<Vec<_>>().join("; ")),
            Self::Http(status) => write!(f, "model: HTTP {status}"),
            Self::Stall => f.write_str("model: stalls until the user interrupts"),
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.action.fmt(f)
    }
}

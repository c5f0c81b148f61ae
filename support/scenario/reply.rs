//! What the mock model answers to one request.

use std::fmt;

use serde::Deserialize;
use serde_json::{Map, Value};

/// The model's answer to one request.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
#[must_use]
pub struct Reply {
    pub(crate) action: Action,
    /// The usage to report, which is what sets off automatic compaction.
    pub(crate) tokens: Option<u64>,
    /// The stream ends before `response.completed`.
    pub(crate) cut: bool,
    /// The user interrupts once the call runs.
    pub(crate) interrupt: bool,
    /// This reply answers every further request, or none.
    pub(crate) repeat: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Say(String),
    Calls(Vec<Call>),
    Http(u16),
    /// No answer comes, and the user interrupts.
    Stall,
}

/// A tool call, written the same for every release.
#[derive(Clone, Debug)]
pub(crate) enum Call {
    Shell {
        command: String,
        escalate: bool,
    },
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
        child: Vec<Reply>,
    },
    Wait,
    /// A shell command that lasts until the user's further message is in.
    Steer(String),
}

impl Reply {
    /// A message, which ends the turn unless a Stop hook blocks.
    pub fn say(text: impl Into<String>) -> Self {
        Action::Say(text.into()).into()
    }

    /// A shell command.
    pub fn shell(command: impl Into<String>) -> Self {
        Call::Shell { command: command.into(), escalate: false }.into()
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
        self.repeat = true;
        self
    }
}

impl Call {
    pub fn is_shell(&self) -> bool {
        matches!(self, Self::Shell { .. } | Self::Steer(_) | Self::Patch { heredoc: true, .. })
    }
}

impl From<Action> for Reply {
    fn from(action: Action) -> Self {
        Self { action, tokens: None, cut: false, interrupt: false, repeat: false }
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
            Self::Shell { command, escalate: false } => write!(f, "shell: {command}"),
            Self::Shell { command, escalate: true } => write!(f, "shell, escalated: {command}"),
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
        }
    }
}

impl fmt::Display for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Say(text) => write!(f, "say: {text}"),
            Action::Calls(calls) => f.write_str(&calls.iter().map(Call::to_string).collect::<Vec<_>>().join("; ")),
            Action::Http(status) => write!(f, "model: HTTP {status}"),
            Action::Stall => f.write_str("model: stalls until the user interrupts"),
        }
    }
}

/// A reply as a scenario file has it: one leading key, and the keys that go with it.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Written {
    say: Option<String>,
    shell: Option<String>,
    patch: Option<String>,
    tool: Option<String>,
    mcp: Option<String>,
    spawn: Option<String>,
    wait: bool,
    steer: Option<String>,
    parallel: Option<Vec<Reply>>,
    http: Option<u16>,

    escalate: bool,
    heredoc: bool,
    namespace: Option<String>,
    args: Option<Map<String, Value>>,
    agent_type: Option<String>,
    child: Option<Vec<Reply>>,
    tokens: Option<u64>,
    cut: bool,
    interrupt: bool,
    repeat: bool,
}

impl Written {
    fn check_companions(&self) -> Result<(), String> {
        let streams = self.http.is_none() && (!self.interrupt || self.shell.is_some());
        let companions = [
            ("escalate", self.escalate, "`shell`", self.shell.is_some()),
            ("heredoc", self.heredoc, "`patch`", self.patch.is_some()),
            ("namespace", self.namespace.is_some(), "`tool`", self.tool.is_some()),
            ("args", self.args.is_some(), "`tool` or `mcp`", self.tool.is_some() || self.mcp.is_some()),
            ("agent_type", self.agent_type.is_some(), "`spawn`", self.spawn.is_some()),
            ("child", self.child.is_some(), "`spawn`", self.spawn.is_some()),
            ("repeat", self.repeat, "`say`", self.say.is_some()),
            ("tokens", self.tokens.is_some(), "a message or a call", streams),
            ("cut", self.cut, "a message or a call", streams),
        ];
        match companions.iter().find(|(_, given, _, fits)| *given && !fits) {
            Some((key, _, leader, _)) => Err(format!("`{key}` goes with {leader}")),
            None => Ok(()),
        }
    }
}

impl TryFrom<Written> for Reply {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        written.check_companions()?;
        let args = Value::Object(written.args.unwrap_or_default());
        let stalls = written.interrupt && written.shell.is_none();
        let calls = [
            written.shell.map(|command| Call::Shell { command, escalate: written.escalate }),
            written.patch.map(|patch| Call::Patch { patch, heredoc: written.heredoc }),
            written.tool.map(|name| Call::Tool { name, namespace: written.namespace, args: args.clone() }),
            written.mcp.map(|name| mcp_call(&name, args)).transpose()?,
            written.spawn.map(|task| Call::Spawn {
                task,
                agent_type: written.agent_type,
                child: written.child.unwrap_or_else(|| vec![Self::say("Done.")]),
            }),
            written.wait.then_some(Call::Wait),
            written.steer.map(Call::Steer),
        ];
        let others = [
            written.say.map(Action::Say),
            written.parallel.map(parallel_calls).transpose()?,
            written.http.map(http_failure).transpose()?,
            stalls.then_some(Action::Stall),
        ];
        let calls = calls.into_iter().flatten().map(|call| Action::Calls(vec![call]));
        let mut actions = calls.chain(others.into_iter().flatten());
        let (Some(action), None) = (actions.next(), actions.next()) else {
            return Err("a reply takes exactly one of `say`, `shell`, `patch`, `tool`, `mcp`, `spawn`, \
                        `wait`, `steer`, `parallel`, `http` and `interrupt`"
                .into());
        };
        let Written { tokens, cut, interrupt, repeat, .. } = written;
        Ok(Self { action, tokens, cut, interrupt, repeat })
    }
}

fn mcp_call(name: &str, args: Value) -> Result<Call, String> {
    let (server, tool) = name.split_once('/').ok_or("`mcp` is written \"server/tool\"")?;
    Ok(Call::Mcp { server: server.into(), tool: tool.into(), args })
}

fn parallel_calls(replies: Vec<Reply>) -> Result<Action, String> {
    let mut all = Vec::new();
    for reply in replies {
        match reply {
            Reply { action: Action::Calls(calls), tokens: None, cut: false, interrupt: false, .. } => all.extend(calls),
            _ => return Err("`parallel` takes plain tool calls only".into()),
        }
    }
    if all.is_empty() { Err("`parallel` needs a call".into()) } else { Ok(Action::Calls(all)) }
}

fn http_failure(status: u16) -> Result<Action, String> {
    match status {
        400..=599 => Ok(Action::Http(status)),
        _ => Err("`http` takes a status from 400 to 599".into()),
    }
}

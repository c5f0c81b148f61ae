//! A reply as a scenario file has it.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::{Map, Value, json};

use crate::domain::call::{Action, Call, Reply, Returned, Shell, Uses};

impl<'de> Deserialize<'de> for Reply {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Written::deserialize(deserializer)?.into_reply().map_err(D::Error::custom)
    }
}

impl JsonSchema for Reply {
    fn schema_name() -> Cow<'static, str> {
        "Reply".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Written::json_schema(generator)
    }
}

/// One leading key, and the keys that go with it.
#[derive(Deserialize, Default, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Written {
    /// A message.
    say: Option<String>,
    /// A shell command.
    shell: Option<String>,
    /// A patch; its Begin and End lines are optional.
    patch: Option<String>,
    /// Another of Codex's tools, by name.
    tool: Option<String>,
    /// An MCP tool, as `server/tool`.
    mcp: Option<String>,
    /// A code-mode script.
    code: Option<String>,
    /// Text to type into the command that was last left running.
    stdin: Option<String>,
    /// The task of a subagent.
    spawn: Option<String>,
    /// Wait for the subagent that was started last.
    wait: bool,
    /// What the user adds to the turn while a command runs.
    steer: Option<String>,
    /// Several calls in one reply.
    parallel: Option<Vec<Reply>>,
    /// Fail with this HTTP status.
    http: Option<u16>,

    /// With `shell`: ask to leave Codex's sandbox.
    escalate: bool,
    /// With `shell`: leave the command running, on a terminal.
    background: bool,
    /// With `shell`: the folder to run in.
    workdir: Option<String>,
    /// With `shell` or `mcp`: the call meets the hooks, gives this output, and is not carried out.
    returns: Option<String>,
    /// With `shell` and `returns`: the exit code.
    exit: Option<i32>,
    /// With `shell` and `returns`: the command has no end, and so no PostToolUse.
    unfinished: bool,
    /// With `patch`: it meets the hooks, is taken to apply or to fail, and changes no file.
    applies: Option<bool>,
    /// With `stdin`: how long the model waits if the command does not end.
    wait_ms: Option<u64>,
    /// With `patch`: send it through the shell.
    heredoc: bool,
    /// With `tool`: its namespace.
    namespace: Option<String>,
    /// With `tool` or `mcp`: the arguments.
    args: Option<Map<String, Value>>,
    /// With `spawn`: the subagent's type.
    agent_type: Option<String>,
    /// With `spawn`: the subagent's own replies.
    child: Option<Vec<Reply>>,
    /// The token use to report.
    tokens: Option<u64>,
    /// The stream breaks off before it is complete.
    cut: bool,
    /// The user interrupts: once the `shell` command runs, or else while the model stalls.
    interrupt: bool,
    /// With the last `say`: answer every further request, or none.
    repeat: bool,
}

impl Written {
    fn check_companions(&self) -> Result<(), String> {
        let streams = self.http.is_none() && (!self.interrupt || self.shell.is_some());
        let is_plain = self.shell.is_some() && !self.background && !self.interrupt;
        let has_output = is_plain && self.returns.is_some();
        let companions = [
            (
                "returns",
                self.returns.is_some(),
                "`mcp`, or a `shell` that runs to its end",
                is_plain || self.mcp.is_some(),
            ),
            ("exit", self.exit.is_some(), "`shell` and `returns`", has_output && !self.unfinished),
            ("unfinished", self.unfinished, "`shell` and `returns`", has_output),
            ("applies", self.applies.is_some(), "a `patch` that is no heredoc", self.patch.is_some() && !self.heredoc),
            ("escalate", self.escalate, "`shell`", self.shell.is_some()),
            ("background", self.background, "`shell`", self.shell.is_some()),
            ("workdir", self.workdir.is_some(), "`shell`", self.shell.is_some()),
            ("wait_ms", self.wait_ms.is_some(), "`stdin`", self.stdin.is_some()),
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

    fn into_reply(self) -> Result<Reply, String> {
        self.check_companions()?;
        let args = Value::Object(self.args.unwrap_or_default());
        let stalls = self.interrupt && self.shell.is_none();
        let calls = [
            self.shell.map(|command| {
                Call::Shell(Shell {
                    command,
                    escalate: self.escalate,
                    background: self.background,
                    workdir: self.workdir,
                })
            }),
            self.patch.map(|patch| Call::Patch { patch, heredoc: self.heredoc }),
            self.tool.map(|name| Call::Tool { name, namespace: self.namespace, args: args.clone() }),
            self.mcp.map(|name| mcp_call(&name, args)).transpose()?,
            self.spawn.map(|task| Call::Spawn {
                task,
                agent_type: self.agent_type,
                child: self.child.unwrap_or_else(|| vec![Reply::say("Done.")]),
            }),
            self.wait.then_some(Call::Wait),
            self.steer.map(Call::Steer),
            self.code.map(Call::Code),
            self.stdin.map(|text| Call::Stdin { text, wait_ms: self.wait_ms }),
        ];
        let others = [
            self.say.map(Action::Say),
            self.parallel.map(parallel_calls).transpose()?,
            self.http.map(http_failure).transpose()?,
            stalls.then_some(Action::Stall),
        ];
        let calls = calls.into_iter().flatten().map(|call| Action::Calls(vec![call]));
        let mut actions = calls.chain(others.into_iter().flatten());
        let (Some(action), None) = (actions.next(), actions.next()) else {
            return Err("a reply takes exactly one of `say`, `shell`, `patch`, `tool`, `mcp`, `spawn`, \
                        `code`, `stdin`, `wait`, `steer`, `parallel`, `http` and `interrupt`"
                .into());
        };
        let uses = if self.repeat { Uses::Any } else { Uses::Once };
        let exit = (!self.unfinished).then_some(self.exit.unwrap_or_default());
        let of_a_patch = self.applies.map(Returned::of_a_patch);
        let returns = self.returns.map(|output| Returned { output, exit }).or(of_a_patch);
        Ok(Reply { action, tokens: self.tokens, cut: self.cut, interrupt: self.interrupt, uses, returns })
    }
}

impl Reply {
    /// As a scenario file has a message, an interrupt, or a call that returns.
    pub(crate) fn written(&self) -> Value {
        let Returned { output, exit } = self.returns.clone().unwrap_or_default();
        let mut keys = match (&self.action, self.action.calls()) {
            (Action::Say(text), _) => json!({ "say": text, "repeat": self.uses == Uses::Any }),
            (_, [Call::Shell(shell)]) => json!({
                "shell": shell.command, "workdir": shell.workdir, "escalate": shell.escalate, "returns": output,
                "exit": exit.filter(|code| *code != 0), "unfinished": exit.is_none(),
            }),
            (_, [Call::Patch { patch, .. }]) => json!({ "patch": patch, "applies": exit == Some(0) }),
            (_, [Call::Mcp { server, tool, args }]) => {
                json!({ "mcp": format!("{server}/{tool}"), "args": args, "returns": output })
            }
            _ => json!({ "interrupt": true }),
        };
        keys["tokens"] = json!(self.tokens);
        let says_something =
            |key: &String, value: &mut Value| key == "applies" || !(value.is_null() || *value == false);
        keys.as_object_mut().into_iter().for_each(|keys| keys.retain(says_something));
        keys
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
            Reply {
                action: Action::Calls(calls), tokens: None, cut: false, interrupt: false, returns: None, ..
            } => all.extend(calls),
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

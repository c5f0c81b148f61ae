//! The shortest turns that can make a hook run. The hook is due in the last turn.

use toml::{Table, Value};

use super::draft::{Draft, entry, list, quoted};
use crate::{
    commands::check::Script,
    domain::{event::Event, handler::Handler, matcher},
};

/// The model's patch adds this file, so it is no hook's work.
pub(super) const PATCHED_FILE: &str = "hooktrace_hello.py";
/// A hook that keeps the turn going needs more answers than the implied one.
const ANSWERS: &str = r#"{ say = "Done.", repeat = true }"#;
const WAIT: &str = "{ wait = true }";
const CONTEXT_LIMIT: u64 = 100_000;

/// `about` holds only the occasion so far, such as "When a session starts".
fn on(occasion: impl Into<String>, turns: &[String]) -> Draft {
    let turns: Vec<_> = turns.iter().map(|turn| format!("[[turn]]\n{turn}")).collect();
    Draft { about: occasion.into(), body: turns.join("\n"), ..Draft::default() }
}

fn turn(script: &Script, replies: &[String]) -> String {
    let model = if replies.is_empty() { String::new() } else { format!("model = {}\n", list(replies)) };
    format!("prompt = {}\n{model}", quoted(&script.prompt))
}

fn shell_calls(script: &Script, more: &str) -> Vec<String> {
    script.shell.iter().map(|command| entry("shell", &(quoted(command) + more))).collect()
}

fn patch_call() -> String {
    entry("patch", &quoted(&format!("*** Add File: {PATCHED_FILE}\n+print(\"hello\")")))
}

fn spawn(more: &str) -> String {
    format!(r#"{{ spawn = "Look around."{more}, child = [{ANSWERS}] }}"#)
}

/// A turn for all hooks together.
pub(super) fn ordinary(script: &Script) -> Draft {
    let replies = [shell_calls(script, ""), vec![patch_call(), ANSWERS.into()]].concat();
    on("In a turn with a command and a patch", &[turn(script, &replies)])
}

/// The likeliest first.
pub(super) fn all_for(handler: &Handler, script: &Script) -> Vec<Draft> {
    let (plain, answered) = (turn(script, &[]), turn(script, &[ANSWERS.into()]));
    let compact = "action = \"compact\"\nmodel = [{ say = \"A summary.\", repeat = true }]\n".to_owned();
    let moved = |thread: &str| [plain.clone(), format!("thread = \"{thread}\"\n{plain}")];
    let fitting = |drafts: Vec<(&str, Draft)>| {
        drafts.into_iter().filter(|(value, _)| handler.matches(value)).map(|(_, draft)| draft).collect()
    };
    match handler.known_event() {
        Some(Event::SessionStart) => fitting(vec![
            ("startup", on("When a session starts", std::slice::from_ref(&plain))),
            ("resume", on("When a session is resumed", &moved("resume"))),
            ("clear", on("When a session is cleared", &moved("clear"))),
            ("compact", on("After a compaction", &[plain.clone(), compact, plain.clone()])),
            ("fork", on("When a session is forked", &moved("fork"))),
        ]),
        Some(Event::PreCompact | Event::PostCompact) => {
            let long = format!(r#"{{ say = "A long answer.", tokens = {} }}"#, 2 * CONTEXT_LIMIT);
            let automatic = on("When the context is full", &[turn(script, &[long]), answered]);
            fitting(vec![
                ("manual", on("When the user compacts", &[plain, compact])),
                ("auto", automatic.with("flags", vec![format!("model_auto_compact_token_limit={CONTEXT_LIMIT}")])),
            ])
        }
        Some(Event::PreToolUse | Event::PostToolUse) => calls(handler, script, ""),
        Some(Event::PermissionRequest) => {
            let asking = |draft: Draft| draft.with("approval_policy", "on-request").with("sandbox", "read-only");
            calls(handler, script, ", escalate = true").into_iter().map(asking).collect()
        }
        Some(Event::SubagentStart | Event::SubagentStop) => subagent(handler, script).into_iter().collect(),
        Some(Event::Interrupt) => vec![on("When the user interrupts", &[turn(script, &[entry("interrupt", "true")])])],
        Some(Event::SessionEnd) => vec![on("When a session ends", &[plain, "action = \"archive\"\n".into()])],
        Some(Event::Stop) => vec![on("When the model has answered", &[answered])],
        _ => vec![on("On a prompt", &[plain])],
    }
}

fn subagent(handler: &Handler, script: &Script) -> Option<Draft> {
    let delegation = |more: &str| on("Around a subagent", &[turn(script, &[spawn(more), WAIT.into(), ANSWERS.into()])]);
    if handler.matches("default") {
        return Some(delegation(""));
    }
    let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    let role =
        matcher::examples(handler.matcher.as_deref()?).into_iter().find(|it| is_plain(it) && handler.matches(it))?;
    let draft = delegation(&format!(", agent_type = \"{role}\""));
    Some(draft.with("flags", vec![format!("agents.{role}.description=\"A helper.\"")]))
}

pub(super) fn sees_patches(handler: &Handler) -> bool {
    ["apply_patch", "Edit", "Write"].iter().any(|name| handler.matches(name))
}

/// One for each tool that the matcher fits. A matcher that fits anything gets the shell and a patch.
fn calls(handler: &Handler, script: &Script, shell_keys: &str) -> Vec<Draft> {
    let call = |what: &str, replies: &[String]| on(format!("On {what}"), &[turn(script, replies)]);
    let mut drafts = Vec::new();
    if handler.matches("Bash") {
        let commands: Vec<_> =
            script.shell.iter().map(|it| format!("`{}`", crate::domain::text::one_line(it, 40))).collect();
        drafts.push(call(&commands.join(" and "), &shell_calls(script, shell_keys)));
    }
    drafts.extend(sees_patches(handler).then(|| call("a patch", &[patch_call()])));
    if handler.matches("\0") {
        return drafts;
    }
    let tool = |name: &str, args: &str| format!(r#"{{ tool = "{name}", args = {args} }}"#);
    // A goal that is left open makes Codex start turns of its own.
    let goal = [tool("create_goal", r#"{ objective = "Greet." }"#), tool("update_goal", r#"{ status = "complete" }"#)];
    let plan = [tool("update_plan", r#"{ plan = [{ step = "Greet.", status = "pending" }] }"#)];
    let subagents =
        ["spawn_agent", "Agent", "multi_agent_v1wait_agent", "collaborationspawn_agent", "collaborationwait_agent"];
    let own: [(&[&str], Draft); 5] = [
        (&["view_image"], call("an image", &[tool("view_image", r#"{ path = "hello.svg" }"#)])),
        (&["update_plan"], call("a plan", &plan).with("flags", vec!["tools.update_plan.enabled=true"])),
        (&["create_goal", "update_goal"], call("a goal", &goal)),
        (&["get_goal"], call("a look at the goal", &[tool("get_goal", "{}")])),
        (&subagents, call("a call for a subagent", &[spawn(""), WAIT.into(), ANSWERS.into()])),
    ];
    drafts.extend(own.into_iter().filter(|(names, _)| names.iter().any(|it| handler.matches(it))).map(|(_, it)| it));
    let mcp = matcher::mcp_tools(handler.matcher.as_deref().unwrap_or_default()).into_iter().take(1);
    drafts.extend(mcp.map(|(server, name)| {
        let draft = call("an MCP call", &[entry("mcp", &quoted(&format!("{server}/{name}")))]);
        let stand_in = Table::from_iter([("server".into(), Value::from(server)), ("name".into(), name.into())]);
        draft.with("mcp_tool", vec![stand_in])
    }));
    drafts
}

//! The shortest turns that make each event's hooks run, in the form of a scenario file. `check` plays them, and
//! `init` writes them down.

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{McpTool, Plan, Step, Turn};
use crate::{
    domain::{
        call::{Reply, Uses},
        event::Event,
        handler::Handler,
        matcher, text,
    },
    spec::{Occasion, Release, input::MAX_ARGUMENT_BYTES, tools},
};

const PATCHED_FILE: &str = "hooktrace_probe.py";
const CONTEXT_LIMIT: u64 = 100_000;

/// What the user says, and what the model runs.
#[derive(Clone)]
pub(crate) struct Script {
    pub prompt: String,
    pub shell: Vec<String>,
}

impl Default for Script {
    fn default() -> Self {
        Self { prompt: "Say hello.".into(), shell: vec!["echo hello".into()] }
    }
}

/// The hook is due in its last turn.
#[derive(Clone, PartialEq)]
pub(crate) struct Trigger {
    /// Such as "When a session starts".
    pub when: String,
    /// The top-level keys that it needs.
    pub keys: Map<String, Value>,
    pub turns: Vec<Value>,
    pub occasion: Occasion,
    /// [`Script::ordinary`] does as much.
    pub is_ordinary: bool,
}

/// A hook that keeps the turn going needs more answers than the implied one.
fn answers() -> Value {
    json!({ "say": "Done.", "repeat": true })
}

fn patch() -> Value {
    json!({ "patch": format!("*** Add File: {PATCHED_FILE}\n+print(\"hello\")") })
}

fn delegation(agent_type: &str) -> Vec<Value> {
    let mut spawn = json!({ "spawn": "Look around.", "child": [answers()] });
    if agent_type != "default" {
        spawn["agent_type"] = agent_type.into();
    }
    vec![spawn, json!({ "wait": true }), answers()]
}

impl Trigger {
    fn new(occasion: Occasion, when: impl Into<String>, turns: Vec<Value>) -> Self {
        Self { when: when.into(), keys: Map::new(), turns, occasion, is_ordinary: false }
    }

    fn with(mut self, key: &str, value: Value) -> Self {
        self.keys.insert(key.into(), value);
        self
    }

    fn ordinary(self) -> Self {
        Self { is_ordinary: true, ..self }
    }

    fn sets_off(&self, event: Event) -> bool {
        match (event.spec().occasion, self.occasion) {
            (
                Occasion::ThreadStart | Occasion::Prompt | Occasion::ModelRequest | Occasion::Call | Occasion::Answer,
                _,
            ) if self.is_ordinary => true,
            (Occasion::ThreadEnd, _) => false,
            (its, own) => its == own,
        }
    }

    /// Its turns, as they go on from `earlier` ones.
    pub fn turns_after(&self, earlier: &[Value]) -> Vec<Value> {
        let mut turns = self.turns.clone();
        let Some(last) = earlier.last() else { return turns };
        let only_opens_the_thread = turns.len() > 1 && turns[0].get("model").is_none();
        if last["action"] == "archive" || self.occasion == Occasion::Subagent {
            turns[0]["thread"] = "new".into();
        } else if only_opens_the_thread {
            turns.remove(0);
        } else if self.occasion == Occasion::ThreadStart {
            turns[0]["thread"] = "new".into();
        }
        turns
    }

    /// Adds its keys and turns to `plan`. The last turn waits for the async hooks that it sets off.
    pub fn add_to(&self, plan: &mut Plan) {
        fn read<T: for<'a> Deserialize<'a>>(value: &Value) -> T {
            T::deserialize(value).expect("a trigger has the form of a scenario")
        }
        for (key, value) in &self.keys {
            match key.as_str() {
                "flags" => _ = plan.settings.flags.splice(..0, read::<Vec<String>>(value)),
                "mcp_tool" => plan.install.mcp_tools.extend(read::<Vec<McpTool>>(value)),
                "approval_policy" => plan.settings.approval_policy = read(value),
                "sandbox" => plan.settings.sandbox = read(value),
                _ => unreachable!("no trigger sets `{key}`"),
            }
        }
        for turn in self.turns.iter().map(read::<Turn>) {
            let mut step = Step::of(&turn);
            // Any hook may keep the turn going.
            step.replies.retain(|reply| reply.uses == Uses::Once);
            step.replies.push(Reply::say("Done.").repeat());
            plan.steps.push(step);
        }
        if let Some(last) = plan.steps.pop() {
            plan.steps
                .push(last.awaiting(&Event::ALL.iter().copied().filter(|event| self.sets_off(*event)).collect_vec()));
        }
    }
}

impl Script {
    fn turn(&self, replies: &[Value]) -> Value {
        match replies {
            [] => json!({ "prompt": self.prompt }),
            _ => json!({ "prompt": self.prompt, "model": replies }),
        }
    }

    /// A turn for all hooks together.
    pub fn ordinary(&self) -> Trigger {
        let shell = self.shell.iter().map(|command| json!({ "shell": command }));
        let turn = self.turn(&shell.chain([patch(), answers()]).collect_vec());
        Trigger::new(Occasion::Prompt, "In a turn with a command and a patch", vec![turn]).ordinary()
    }

    /// The rarer sessions that `events` can meet. They follow each other in one run, to save Codex's start.
    pub fn rarer_sessions(&self, events: &[Event]) -> Vec<Trigger> {
        use Occasion::{Answer, Call, ModelRequest, Prompt, ThreadEnd, ThreadStart};
        let meets = |occasions: &[Occasion]| events.iter().any(|event| occasions.contains(&event.spec().occasion));
        let work = [json!({ "shell": Self::default().shell[0] }), patch(), answers()];
        let usual: &[Value] = if meets(&[Call]) { &work } else { &[] };
        let on = |thread: &str, replies: &[Value]| {
            let mut turn = self.turn(replies);
            turn["thread"] = thread.into();
            turn
        };
        let child = [json!({ "spawn": "Look around.", "child": work }), json!({ "wait": true }), answers()];
        let long = "All work and no play. ".repeat(MAX_ARGUMENT_BYTES / 20);
        let long_patch = json!({ "patch": format!("*** Add File: {PATCHED_FILE}\n+# {long}") });
        let mut long_turn = on("new", &[long_patch, json!({ "say": long })]);
        long_turn["prompt"] = format!("{} {long}", self.prompt).into();
        let (in_a_turn, after_it) =
            ([ThreadStart, Prompt, ModelRequest, Call, Answer], [Prompt, ModelRequest, Answer, ThreadEnd]);
        let sessions = [
            // What fails here would fail in each of the others, and not for what they are.
            (meets(&in_a_turn), "when it runs again", vec![self.turn(usual), on("new", usual)]),
            (meets(&in_a_turn), "in a forked thread", vec![on("fork", usual)]),
            (meets(&in_a_turn), "in a resumed thread", vec![on("resume", usual)]),
            (
                meets(&in_a_turn),
                "in an ephemeral thread, whose `transcript_path` is null",
                vec![on("ephemeral", usual)],
            ),
            (meets(&[Prompt, ModelRequest, Call]), "in a subagent", vec![on("new", &child)]),
            (meets(&[Prompt, ModelRequest, Call, Answer]), "on an input over 128 KiB", vec![long_turn]),
            (
                meets(&after_it),
                "in or after a turn that failed",
                vec![on("new", &[json!({ "http": 500 })]), self.turn(&[])],
            ),
        ];
        // With this occasion no turn waits for an async hook, which may not be due.
        sessions
            .into_iter()
            .filter(|(is_met, ..)| *is_met)
            .map(|(_, when, turns)| Trigger::new(ThreadEnd, when, turns))
            .collect()
    }

    /// Those that fit the handler's matcher, the likeliest first.
    pub fn triggers(&self, handler: &Handler, release: Release) -> Vec<Trigger> {
        let Some(occasion) = handler.known_event().map(|event| event.spec().occasion) else { return Vec::new() };
        let one = |when: &str, turns: Vec<Value>| Trigger::new(occasion, when, turns);
        let plain = self.turn(&[]);
        match occasion {
            Occasion::ThreadStart | Occasion::Compaction => {
                let values = occasion.matched_values(release).into_iter().filter(|value| handler.matches(value));
                values.map(|value| self.for_value(occasion, value)).collect()
            }
            Occasion::Prompt | Occasion::ModelRequest => vec![one("On a prompt", vec![plain]).ordinary()],
            Occasion::Answer => vec![one("When the model has answered", vec![self.turn(&[answers()])]).ordinary()],
            Occasion::Call => self.calls(handler, occasion),
            Occasion::Approval => {
                let asking =
                    |it: Trigger| it.with("approval_policy", "on-request".into()).with("sandbox", "read-only".into());
                self.calls(handler, occasion).into_iter().map(asking).collect()
            }
            Occasion::Subagent => self.subagent(handler).into_iter().collect(),
            Occasion::Interrupt => {
                vec![one("When the user interrupts", vec![self.turn(&[json!({ "interrupt": true })])])]
            }
            // At shutdown only the observer sees it, and there may be none.
            Occasion::ThreadEnd => vec![one("When a session ends", vec![plain, json!({ "action": "archive" })])],
        }
    }

    /// For a source of SessionStart, or a cause of compaction.
    fn for_value(&self, occasion: Occasion, value: &str) -> Trigger {
        let plain = self.turn(&[]);
        let compact = json!({ "action": "compact", "model": [{ "say": "A summary.", "repeat": true }] });
        let moved = |when: &str| {
            Trigger::new(occasion, when, vec![plain.clone(), json!({ "thread": value, "prompt": self.prompt })])
        };
        match value {
            "resume" => moved("When a session is resumed"),
            "clear" => moved("When a session is cleared"),
            "fork" => moved("When a session is forked"),
            "compact" => Trigger::new(occasion, "After a compaction", vec![plain.clone(), compact, plain]),
            "manual" => Trigger::new(occasion, "When the user compacts", vec![plain, compact]),
            "auto" => {
                let long = json!({ "say": "A long answer.", "tokens": 2 * CONTEXT_LIMIT });
                Trigger::new(occasion, "When the context is full", vec![self.turn(&[long]), self.turn(&[answers()])])
                    .with("flags", json!([format!("model_auto_compact_token_limit={CONTEXT_LIMIT}")]))
            }
            _ => Trigger::new(occasion, "When a session starts", vec![plain]).ordinary(),
        }
    }

    fn subagent(&self, handler: &Handler) -> Option<Trigger> {
        let examples = matcher::examples(handler.matcher.as_deref().unwrap_or_default());
        let role = ["default".to_owned()].into_iter().chain(examples).find(|name| handler.matches(name))?;
        let trigger = Trigger::new(Occasion::Subagent, "Around a subagent", vec![self.turn(&delegation(&role))]);
        let declared = json!([format!("agents.{role}.description=\"A helper.\"")]);
        Some(if role == "default" { trigger } else { trigger.with("flags", declared) })
    }

    /// One for each tool that the matcher fits. A matcher that fits anything gets the shell and a patch.
    fn calls(&self, handler: &Handler, occasion: Occasion) -> Vec<Trigger> {
        let on = |what: &str, replies: &[Value]| Trigger::new(occasion, format!("On {what}"), vec![self.turn(replies)]);
        let shell = |command: &String| match occasion {
            Occasion::Approval => json!({ "shell": command, "escalate": true }),
            _ => json!({ "shell": command }),
        };
        let commands = self.shell.iter().map(|command| format!("`{}`", text::one_line(command, 40))).join(" and ");
        let usual = |trigger: Trigger| Trigger { is_ordinary: occasion == Occasion::Call, ..trigger };
        let mut all = vec![
            (tools::SHELL.to_vec(), usual(on(&commands, &self.shell.iter().map(shell).collect_vec()))),
            (tools::PATCH.to_vec(), usual(on("a patch", &[patch()]))),
        ];
        if !handler.matches_all() {
            let tool = |names: tools::Names, args: Value| json!({ "tool": names[0], "args": args });
            let plan = tool(tools::PLAN, json!({ "plan": [{ "step": "Greet.", "status": "pending" }] }));
            // A goal that is left open makes Codex start turns of its own.
            let goal = [
                tool(tools::CREATE_GOAL, json!({ "objective": "Greet." })),
                tool(tools::UPDATE_GOAL, json!({ "status": "complete" })),
            ];
            all.extend([
                (tools::IMAGE.to_vec(), on("an image", &[tool(tools::IMAGE, json!({ "path": "hello.svg" }))])),
                (tools::PLAN.to_vec(), on("a plan", &[plan]).with("flags", json!([tools::PLAN_SETTING]))),
                ([tools::CREATE_GOAL, tools::UPDATE_GOAL].concat(), on("a goal", &goal)),
                (tools::GET_GOAL.to_vec(), on("a look at the goal", &[tool(tools::GET_GOAL, json!({}))])),
                (
                    [tools::SPAWN, tools::WAIT, tools::NEWER_SPAWN, tools::NEWER_WAIT].concat(),
                    on("a call for a subagent", &delegation("default")),
                ),
            ]);
        }
        let own = all.into_iter().filter(|(names, _)| handler.matches_any(names)).map(|(_, trigger)| trigger);
        let mcp =
            matcher::mcp_tools(handler.matcher.as_deref().unwrap_or_default()).into_iter().map(|(server, name)| {
                on("an MCP call", &[json!({ "mcp": format!("{server}/{name}") })])
                    .with("mcp_tool", json!([{ "server": server, "name": name }]))
            });
        own.chain(mcp).collect()
    }
}

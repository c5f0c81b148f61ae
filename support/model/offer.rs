//! The tools that Codex offers in a request. They tell how a model must say its calls.

use std::collections::HashMap;

use serde_json::Value;

use super::input::Body;

#[derive(Debug, Default)]
pub(super) struct Offer {
    /// Each tool that can be called directly, with its namespace.
    direct: HashMap<String, Option<String>>,
    /// Subagents are started under a task's name, and waited for all together.
    pub names_tasks: bool,
}

impl Offer {
    pub fn in_request(body: &Body) -> Self {
        let parsed = |raw: &str| serde_json::from_str::<Value>(raw).unwrap_or_default();
        let mut offer = Self::default();
        body.tools.iter().for_each(|tools| offer.add(&parsed(tools.get()), None));
        // A code-mode request lists its tools as its first input.
        body.input.first().iter().for_each(|first| offer.add(&parsed(first.get())["tools"], None));
        offer
    }

    fn add(&mut self, tools: &Value, namespace: Option<&str>) {
        for tool in tools.as_array().into_iter().flatten() {
            let Some(name) = tool["name"].as_str() else { continue };
            if tool["tools"].is_array() {
                self.add(&tool["tools"], Some(name).filter(|name| *name != "functions"));
            } else {
                self.names_tasks |= name == "spawn_agent" && tool["parameters"]["properties"]["task_name"].is_object();
                self.direct.insert(name.into(), namespace.map(Into::into));
            }
        }
    }

    /// Whether the shell and most other tools can be reached only from a script.
    pub fn is_code_mode(&self) -> bool {
        self.has("exec") && !self.has("exec_command")
    }

    pub fn has(&self, tool: &str) -> bool {
        self.direct.contains_key(tool)
    }

    pub fn namespace_of(&self, tool: &str) -> Option<&str> {
        self.direct.get(tool)?.as_deref()
    }
}

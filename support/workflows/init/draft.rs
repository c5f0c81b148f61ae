//! A starter scenario. `init` runs its very text, so what it tried is what it writes.

use itertools::Itertools;
use serde_json::{Map, Value, json};

use crate::{
    domain::text,
    scenario::{to_toml, triggers::Trigger},
};

pub(super) const SCHEMA_FILE: &str = "scenario.schema.json";

/// In the form of a scenario file.
pub(super) type Keys = Map<String, Value>;

#[derive(Clone, Default)]
pub(super) struct Draft {
    /// Lines for the reader.
    pub comments: Vec<String>,
    pub about: String,
    pub keys: Keys,
}

impl Draft {
    /// Its `about` holds only the occasion so far, such as "When a session starts".
    pub fn of(trigger: Trigger) -> Self {
        Self { comments: Vec::new(), about: trigger.when, keys: trigger.keys }.with("turn", trigger.turns)
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(key.into(), value.into());
        self
    }

    /// Sets what the last turn must show.
    pub fn expecting(mut self, expect: Value) -> Self {
        if let Some(last) = self.keys.get_mut("turn").and_then(|turns| turns.as_array_mut()?.last_mut()) {
            last["expect"] = expect;
        }
        self
    }

    /// `shared` holds the keys that no `_defaults.toml` gives it.
    pub fn source(&self, shared: &Keys) -> String {
        let keys =
            [("about".into(), json!(self.about))].into_iter().chain(shared.clone()).chain(self.keys.clone()).collect();
        let comments = self.comments.iter().map(|line| format!("# {}\n", text::one_line(line, 400))).join("");
        format!("#:schema ./{SCHEMA_FILE}\n{comments}{}", to_toml(&keys))
    }
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;

    proptest! {
        #[test]
        fn any_text_stays_text(text in "(?s).{0,12}|['\"\\\\\n\r\x7f#=]{0,6}") {
            let draft = Draft { comments: vec![text.clone()], about: text.clone(), ..Draft::default() };
            let read: Value = toml::from_str(&draft.with("x", json!({ &text: text })).source(&Keys::new())).unwrap();
            assert_eq!(read, json!({ "about": text, "x": { &text: text } }));
        }
    }
}

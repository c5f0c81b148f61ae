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
    /// The turns in which its hook is due.
    pub due: Vec<usize>,
}

impl Draft {
    /// One trigger after another. Its `about` holds only their occasions so far, such as "When a session starts".
    pub fn of(triggers: &[Trigger]) -> Self {
        let (mut draft, mut turns) = (Self::default(), Vec::new());
        for trigger in triggers {
            for (key, value) in &trigger.keys {
                let known = draft.keys.entry(key).or_insert(value.clone());
                if let (Value::Array(known), Value::Array(more)) = (known, value) {
                    *known = known.iter().chain(more).unique().cloned().collect();
                }
            }
            turns.extend(trigger.turns_after(&turns));
            draft.due.push(turns.len() - 1);
        }
        let mut occasions = triggers.iter().map(|trigger| trigger.when.clone()).unique().collect_vec();
        occasions.iter_mut().skip(1).for_each(|when| when[..1].make_ascii_lowercase());
        Self { about: occasions.join(", "), ..draft }.with("turn", turns)
    }

    /// Leaves only these hooks on.
    pub fn only(self, names: &[&str]) -> Self {
        self.with("only", if let [name] = names { json!(name) } else { json!(names) })
    }

    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys.insert(key.into(), value.into());
        self
    }

    /// Sets what each turn must show, from its place among the turns.
    pub fn expecting(mut self, expect: impl Fn(usize) -> Keys) -> Self {
        let turns = self.keys.get_mut("turn").and_then(Value::as_array_mut);
        for (index, turn) in turns.into_iter().flatten().enumerate() {
            if let Some(expect) = Some(expect(index)).filter(|keys| !keys.is_empty()) {
                turn["expect"] = expect.into();
            }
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

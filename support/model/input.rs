//! What Codex sent to the model.

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

/// One item of a request that the model did not write itself.
#[derive(Debug, PartialEq)]
pub(crate) struct Input {
    pub role: Role,
    pub text: String,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Role {
    Message,
    /// The output of the call with this id.
    ToolOutput(String),
}

impl Input {
    /// Codex escapes a Stop hook's reason as XML, and a reader should not have to.
    fn parse(item: &str) -> Option<Self> {
        let item: Value = serde_json::from_str(item).ok()?;
        let (role, content) = match item["call_id"].as_str() {
            Some(call) => (Role::ToolOutput(call.into()), item.get("output")?),
            None if item["role"] == "assistant" => return None,
            None => (Role::Message, item.get("content")?),
        };
        let mut text = match content.as_array() {
            Some(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n"),
            None => content.as_str()?.to_owned(),
        };
        if text.starts_with("<hook_prompt") {
            for (entity, plain) in [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")] {
                text = text.replace(entity, plain);
            }
        }
        Some(Self { role, text })
    }
}

/// Each request repeats its thread's history, so items are parsed and stored once.
#[derive(Default)]
pub(super) struct Histories(HashMap<String, Vec<SentItem>>);

/// An item as it was sent, and what it holds unless the model wrote it.
type SentItem = (Box<str>, Option<Arc<Input>>);

impl Histories {
    /// The items of a request, and the index of the first one that its thread had not sent before.
    pub fn read(&mut self, thread: &str, body: &[u8]) -> (Vec<Arc<Input>>, usize) {
        #[derive(Deserialize, Default)]
        struct Body<'a> {
            #[serde(borrow)]
            input: Vec<&'a RawValue>,
        }
        let items = serde_json::from_slice::<Body>(body).unwrap_or_default().input;
        let history = self.0.entry(thread.into()).or_default();
        let repeated = history.iter().zip(&items).take_while(|((known, _), item)| **known == *item.get()).count();
        history.truncate(repeated);
        let first_new = history.iter().filter(|(_, input)| input.is_some()).count();
        history
            .extend(items[repeated..].iter().map(|item| (item.get().into(), Input::parse(item.get()).map(Arc::new))));
        (history.iter().filter_map(|(_, input)| input.clone()).collect(), first_new)
    }
}

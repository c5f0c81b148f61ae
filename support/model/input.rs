//! What Codex sent to the model.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{
    domain::request::Input,
    spec::{tool_output::IMAGE, wording},
};

/// The parts of a request that matter here, not parsed any further yet.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Body<'a> {
    pub model: Option<String>,
    #[serde(borrow)]
    pub input: Vec<&'a RawValue>,
    #[serde(borrow)]
    pub tools: Option<&'a RawValue>,
}

/// None for what the model wrote itself.
fn parse(item: &str) -> Option<Input> {
    let item: Value = serde_json::from_str(item).ok()?;
    let (call, content) = match item["call_id"].as_str() {
        Some(call) => (Some(call.into()), item.get("output")?),
        None if item["role"] == "assistant" => return None,
        None => (None, item.get("content")?),
    };
    let mut text = match content.as_array() {
        Some(parts) => parts.iter().filter_map(text_of).collect::<Vec<_>>().join("\n"),
        None => content.as_str()?.to_owned(),
    };
    // Codex escapes a Stop hook's reason as XML, and a reader should not have to.
    if text.starts_with("<hook_prompt") {
        for (entity, plain) in [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")] {
            text = text.replace(entity, plain);
        }
    }
    Some(Input { call, text })
}

/// A subagent's task is marked as encrypted, but it is what the script wrote.
fn text_of(part: &Value) -> Option<&str> {
    part["text"].as_str().or(part["encrypted_content"].as_str()).or(part.get("image_url").map(|_| IMAGE))
}

/// As it was sent, and as it was read.
type Item = (Box<str>, Option<Input>);

/// Each request repeats its thread's history, so items are parsed and stored once.
#[derive(Default)]
pub(super) struct Histories(HashMap<String, Vec<Item>>);

impl Histories {
    /// How many inputs the thread has sent before, and those after them.
    pub fn add(&mut self, thread: &str, items: &[&RawValue]) -> (usize, Vec<Input>) {
        let history = self.0.entry(thread.into()).or_default();
        let same = history.iter().zip(items).take_while(|((known, _), item)| **known == *item.get()).count();
        history.truncate(same);
        let repeated = history.iter().filter(|(_, input)| input.is_some()).count();
        history.extend(items[same..].iter().map(|item| (item.get().into(), parse(item.get()))));
        (repeated, history[same..].iter().filter_map(|(_, input)| input.clone()).collect())
    }

    /// How many times a thread was told that a subagent has ended.
    pub fn subagent_notices(&self, thread: &str) -> usize {
        let inputs = self.0.get(thread).into_iter().flatten().filter_map(|(_, input)| input.as_ref());
        inputs.filter(|input| wording::is_subagent_notice(&input.text)).count()
    }

    /// The outputs of a thread's calls, the latest first.
    pub fn outputs(&self, thread: &str) -> impl Iterator<Item = &str> {
        let inputs = self.0.get(thread).into_iter().flatten().rev().filter_map(|(_, input)| input.as_ref());
        inputs.filter(|input| input.call.is_some()).map(|input| &*input.text)
    }
}

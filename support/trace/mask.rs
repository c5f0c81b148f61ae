//! Replacing what differs from run to run with tokens. A journal holds no secret.

use std::{cmp::Reverse, collections::HashSet, sync::LazyLock};

use regex::{Captures, Regex};
use serde_json::Value;

use crate::domain::{journal::Journal, text};

static UUID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}").expect("the pattern is valid"));
/// How Codex times a patch in its output, which PostToolUse hooks get.
static TOOL_TIME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(Wall time: |"duration_seconds":)[0-9.]+"#).expect("the pattern is valid"));

pub(crate) struct Masks {
    /// Longest first, for a short path can be a part of a long one.
    places: Vec<(String, String)>,
    threads: HashSet<String>,
}

impl Masks {
    pub fn of(journal: &Journal) -> Self {
        let mut places = journal.placeholders.clone();
        places.sort_by_key(|(place, _)| Reverse(place.len()));
        Self { places, threads: journal.turns.iter().map(|turn| turn.thread.clone()).collect() }
    }

    pub fn apply(&self, text: &str) -> String {
        let text = self.places.iter().fold(text.to_owned(), |text, (place, token)| text.replace(place, token));
        // The check spares most runs the cost of compiling the pattern.
        if text.matches('-').nth(3).is_none() {
            return text;
        }
        UUID.replace_all(&text, |id: &Captures| if self.threads.contains(&id[0]) { "[thread]" } else { "[id]" }).into()
    }

    /// Masked before it is cut, so that the length of a path does not show.
    pub fn line(&self, text: &str, limit: usize) -> String {
        text::one_line(&self.apply(text), limit)
    }

    /// One field of a hook's stdin, without what hooktrace chose or the clock did.
    pub fn payload_field(&self, name: &str, value: &Value) -> Value {
        match value {
            Value::String(_) if name.ends_with("transcript_path") => "[transcript]".into(),
            Value::String(_) if name == "model" => "[model]".into(),
            Value::String(_) if ["turn_id", "tool_use_id", "response_id"].contains(&name) => "[id]".into(),
            _ => text::map_strings(value, &|text| TOOL_TIME.replace_all(&self.apply(text), "${1}[time]").into()),
        }
    }
}

//! A JSON or TOML file as one kind of value, with the line of each of its parts.

use std::{collections::HashMap, fs, ops::Range, path::Path};

use serde_json::{Value, value::RawValue};
use toml::de::DeValue;

use crate::domain::{error::Result, handler::Excerpt};

const MAX_BYTES: u64 = 8 << 20;
/// No handler lies deeper, even in a manifest.
const MAX_DEPTH: usize = 9;

#[derive(Default)]
pub(super) struct Document {
    pub value: Value,
    /// Why Codex would not read it, though we could.
    pub flaw: Option<String>,
    text: String,
    /// Where each line of the text ends.
    breaks: Vec<usize>,
    /// Where in the text each part stands, by JSON pointer.
    spans: HashMap<String, Range<usize>>,
}

pub(super) fn read_text(file: &Path) -> Result<String, String> {
    let facts = file.metadata().map_err(|cause| format!("it cannot be read: {cause}"))?;
    if facts.is_dir() {
        return Err("it is a folder, where Codex expects a file".into());
    }
    if !facts.is_file() || facts.len() > MAX_BYTES {
        return Err("it is no regular file, or is past hooktrace's limit of 8 MiB".into());
    }
    fs::read_to_string(file).map_err(|cause| format!("it cannot be read as UTF-8 text: {cause}"))
}

impl Document {
    /// Reads as leniently as will still show what the author meant.
    pub fn json(file: &Path) -> Result<Self, String> {
        let marked = read_text(file)?;
        let text = marked.trim_start_matches('\u{feff}');
        let value = serde_json::from_str(text).map_err(|cause| format!("it is not valid JSON: {cause}"))?;
        let flaw = (text.len() < marked.len()).then(|| {
            "the file starts with a byte-order mark, which Codex does not accept; save it as UTF-8 without one".into()
        });
        let mut parts = Vec::new();
        json_parts(text, String::new(), &mut parts);
        let span = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            start..start + part.len()
        };
        let spans = parts.into_iter().map(|(pointer, part)| (pointer, span(part)));
        Ok(Self { flaw, ..Self::parsed(value, text, spans) })
    }

    fn parsed(value: Value, text: &str, spans: impl IntoIterator<Item = (String, Range<usize>)>) -> Self {
        let breaks = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { value, flaw: None, text: text.into(), breaks, spans: spans.into_iter().collect() }
    }

    /// The error quotes nothing of the file, which can hold secrets.
    pub fn toml(file: &Path) -> Result<Self, String> {
        let text = read_text(file)?;
        let invalid = |cause: toml::de::Error| {
            let line = text.bytes().take(cause.span().unwrap_or_default().start).filter(|byte| *byte == b'\n').count();
            format!("it is not valid TOML, at line {}: {}", line + 1, cause.message())
        };
        let value = toml::from_str(&text).map_err(invalid)?;
        let table = toml::de::DeTable::parse(&text).map_err(invalid)?.into_inner();
        let mut spans = Vec::new();
        toml_parts(&DeValue::Table(table), "", &mut spans);
        Ok(Self::parsed(value, &text, spans))
    }

    pub fn of(value: Value) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn flawed(flaw: Option<String>) -> Self {
        Self { flaw, ..Self::default() }
    }

    pub fn at(&self, pointer: &str) -> &Value {
        self.value.pointer(pointer).unwrap_or(&Value::Null)
    }

    pub fn line(&self, pointer: &str) -> Option<usize> {
        let start = self.spans.get(pointer)?.start;
        Some(self.breaks.partition_point(|at| *at < start) + 1)
    }

    /// The command of the handler at `pointer`, if it stands on one line. `file` names this document.
    pub fn excerpt(&self, file: &str, pointer: &str) -> Option<Excerpt> {
        let pointer = format!("{pointer}/command");
        let (span, line) = (self.spans.get(&pointer)?.clone(), self.line(&pointer)?);
        let before = &self.text[line.checked_sub(2).map_or(0, |last| self.breaks[last] + 1)..span.start];
        let name = before.rfind("command")?;
        let (before, key) = before.split_at(name - usize::from(before[..name].ends_with('"')));
        let text = Some(&self.text[span]).filter(|text| !text.contains('\n'))?;
        // Secrets are found in the usual spelling only, and a file may escape any letter.
        let command = self.at(&pointer);
        let text = if text.contains(command.as_str()?) { text.into() } else { command.to_string() };
        Some(Excerpt { file: file.into(), line, column: before.chars().count() + 1, key: key.into(), text })
    }
}

fn json_parts<'a>(text: &'a str, pointer: String, found: &mut Vec<(String, &'a str)>) {
    if pointer.matches('/').count() < MAX_DEPTH {
        let fields = serde_json::from_str::<HashMap<String, &RawValue>>(text).unwrap_or_default();
        let items = serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default();
        for (key, part) in fields.into_iter().chain(items.into_iter().enumerate().map(|(at, it)| (at.to_string(), it)))
        {
            json_parts(part.get(), format!("{pointer}/{key}"), found);
        }
    }
    found.push((pointer, text));
}

fn toml_parts(value: &DeValue, pointer: &str, found: &mut Vec<(String, Range<usize>)>) {
    let fields = value.as_table().into_iter().flatten().map(|(key, part)| (key.get_ref().to_string(), part));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(at, part)| (at.to_string(), part));
    for (key, part) in fields.chain(items) {
        let pointer = format!("{pointer}/{key}");
        toml_parts(part.get_ref(), &pointer, found);
        found.push((pointer, part.span()));
    }
}

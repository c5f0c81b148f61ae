//! A JSON or TOML file as one kind of value, with the line of each of its parts.

use std::{collections::HashMap, fs, path::Path};

use serde_json::{Value, value::RawValue};
use toml::de::DeValue;

const MAX_BYTES: u64 = 8 << 20;
/// No handler lies deeper, even in a manifest.
const MAX_DEPTH: usize = 9;

#[derive(Default)]
pub(super) struct Document {
    pub value: Value,
    /// Why Codex would not read it, though we could.
    pub flaw: Option<String>,
    /// By JSON pointer.
    lines: HashMap<String, usize>,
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
        let offsets = parts.into_iter().map(|(pointer, part)| (pointer, part.as_ptr().addr() - text.as_ptr().addr()));
        Ok(Self { value, flaw, lines: lines(text, offsets) })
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
        let mut offsets = Vec::new();
        toml_parts(&DeValue::Table(table), "", &mut offsets);
        Ok(Self { value, flaw: None, lines: lines(&text, offsets) })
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
        self.lines.get(pointer).copied()
    }
}

fn lines(text: &str, offsets: impl IntoIterator<Item = (String, usize)>) -> HashMap<String, usize> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    offsets.into_iter().map(|(pointer, offset)| (pointer, breaks.partition_point(|at| *at < offset) + 1)).collect()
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

fn toml_parts(value: &DeValue, pointer: &str, found: &mut Vec<(String, usize)>) {
    let fields = value.as_table().into_iter().flatten().map(|(key, part)| (key.get_ref().to_string(), part));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(at, part)| (at.to_string(), part));
    for (key, part) in fields.chain(items) {
        let pointer = format!("{pointer}/{key}");
        toml_parts(part.get_ref(), &pointer, found);
        found.push((pointer, part.span().start));
    }
}

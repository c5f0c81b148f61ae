//! The text of a starter scenario. `init` runs this very text, so what it tried is what it writes.

use toml::Table;

use crate::domain::text;

pub(super) const SCHEMA_FILE: &str = "scenario.schema.json";

#[derive(Clone, Default)]
pub(super) struct Draft {
    /// Lines for the reader.
    pub comments: Vec<String>,
    pub about: String,
    /// Its own top-level keys.
    pub keys: Table,
    /// Its turns or its guard table, as TOML.
    pub body: String,
}

impl Draft {
    pub fn with(mut self, key: &str, value: impl Into<toml::Value>) -> Self {
        self.keys.insert(key.into(), value.into());
        self
    }

    /// Adds to what the last turn must show.
    pub fn expecting(mut self, lines: &[String]) -> Self {
        self.body += &format!("\n[turn.expect]\n{}\n", lines.join("\n"));
        self
    }

    /// `shared` holds the keys that no `_defaults.toml` gives it.
    pub fn source(&self, shared: &Table) -> String {
        let mut keys = shared.clone();
        keys.extend(self.keys.clone());
        let comments: String = self.comments.iter().map(|line| format!("# {}\n", text::one_line(line, 400))).collect();
        format!("#:schema ./{SCHEMA_FILE}\n{comments}about = {}\n{keys}\n{}", quoted(&self.about), self.body)
    }
}

/// A TOML string on one line. JSON's escapes are TOML's too, but JSON lets DEL stand.
pub(super) fn quoted(text: &str) -> String {
    if text.contains('"') && !text.contains(|c: char| c == '\'' || c.is_control()) {
        return format!("'{text}'");
    }
    serde_json::Value::from(text).to_string().replace('\x7f', "\\u007f")
}

/// `{ name = value }`, where `value` is TOML already.
pub(super) fn entry(name: &str, value: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    format!("{{ {} = {value} }}", if is_bare { name.into() } else { quoted(name) })
}

/// On one line if it fits.
pub(super) fn list(items: &[String]) -> String {
    match format!("[{}]", items.join(", ")) {
        line if line.len() <= 100 || items.len() == 1 => line,
        _ => format!("[\n{}]", items.iter().map(|item| format!("    {item},\n")).collect::<String>()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;

    proptest! {
        #[test]
        fn any_text_stays_text(text in "(?s).{0,12}|['\"\\\\\n\r\x7f#=]{0,6}") {
            let body = format!("x = {}", entry(&text, &quoted(&text)));
            let draft = Draft { comments: vec![text.clone()], about: text.clone(), body, ..Draft::default() };
            let read: Table = draft.source(&Table::new()).parse().unwrap();
            assert_eq!((read.len(), read["about"].as_str(), read["x"][&text].as_str()), (2, Some(&*text), Some(&*text)));
        }
    }
}

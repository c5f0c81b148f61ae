//! Values that no report, snapshot or journal may hold.

use aho_corasick::{AhoCorasick, MatchKind};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::error::{Context, Result};

const TELLING_NAMES: [&str; 11] =
    ["KEY", "TOKEN", "SECRET", "PASS", "PWD", "CREDENTIAL", "AUTH", "COOKIE", "WEBHOOK", "_PAT_", "_DSN_"];
const TELLING_STARTS: [&str; 14] = [
    "sk-",
    "sk_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "AIza",
    "npm_",
    "eyJ",
    "Bearer ",
    "-----BEGIN",
];
/// Hiding anything shorter would garble the text around it.
const MIN_LENGTH: usize = 4;

/// Everyone knows these words, and hiding one would change how a hook's answer or Codex's is read.
const PUBLIC_WORDS: [&str; 12] =
    ["true", "false", "none", "null", "allow", "deny", "block", "blocked", "hook", "bash", "exit", "command"];
/// The fields of a journal that hold our own words and ids, and nobody's text.
const OWN_FIELDS: [&str; 16] = [
    "release",
    "surface",
    "action",
    "opens",
    "thread",
    "id",
    "call",
    "event",
    "source",
    "state",
    "status",
    "kind",
    "answer",
    "about",
    "collected",
    "fault",
];

#[derive(Clone, Default)]
pub(crate) struct Secrets {
    /// Finds each spelling of each secret. None when there is no secret.
    spellings: Option<AhoCorasick>,
    tokens: Vec<String>,
}

impl Secrets {
    /// From the names and values of variables.
    pub fn of<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut spellings, mut tokens) = (Vec::new(), Vec::new());
        for (name, value) in variables {
            let token = value.strip_prefix("Bearer ");
            let parts = [value].into_iter().chain(value.lines()).chain(password_in(value)).chain(token);
            for part in parts.map(str::trim).filter(|part| can_be_hidden(part)) {
                let in_json = Value::from(part).to_string();
                spellings.extend([part.to_owned(), in_json[1..in_json.len() - 1].to_owned()]);
                tokens.resize(spellings.len(), format!("[env {name}]"));
            }
        }
        let finder = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&spellings);
        Self {
            spellings: (!tokens.is_empty()).then(|| finder().expect("variables are short enough to search for")),
            tokens,
        }
    }

    pub fn hide(&self, text: &str) -> String {
        self.spellings.as_ref().map_or_else(|| text.into(), |found| found.replace_all(text, &self.tokens))
    }

    /// `data` with the secrets hidden in every text. The names of its fields stay.
    pub fn redact<T: Serialize + DeserializeOwned>(&self, data: T) -> Result<T> {
        if self.spellings.is_none() {
            return Ok(data);
        }
        let mut value = serde_json::to_value(data).context("cannot hide the secrets")?;
        self.hide_within(&mut value, false);
        serde_json::from_value(value).context("cannot hide the secrets")
    }

    /// A call's arguments are `foreign`: a field there can have any name.
    fn hide_within(&self, value: &mut Value, foreign: bool) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_within(item, foreign)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if foreign || !field.is_string() || !OWN_FIELDS.contains(&name.as_str()) {
                        self.hide_within(field, foreign || name == "args" || name == "arguments");
                    }
                }
            }
            _ => {}
        }
    }
}

fn can_be_hidden(value: &str) -> bool {
    value.len() >= MIN_LENGTH && !PUBLIC_WORDS.contains(&value.to_lowercase().as_str())
}

/// A token can stand in the place of the user's name, with no password.
fn password_in(url: &str) -> Option<&str> {
    let login = url.split_once("://")?.1.rsplit_once('@')?.0;
    login
        .split_once(':')
        .map(|(_, password)| password)
        .or(Some(login).filter(|user| !user.contains('/') && user.len() > 8))
}

pub(crate) fn is_credential(name: &str, value: &str) -> bool {
    let name = format!("_{}_", name.to_uppercase()).replace("AUTHOR_", "");
    let telling = TELLING_NAMES.iter().any(|part| name.contains(part))
        || TELLING_STARTS.iter().any(|start| value.trim_start().starts_with(start))
        || password_in(value).is_some();
    telling && can_be_hidden(value.trim())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::by_name("my_api_key", "made-up", "it is made-up", "it is [env my_api_key]")]
    #[case::by_value("X", "ghp_madeup", "ghp_madeup!", "[env X]!")]
    #[case::in_a_url("DB", "pg://me:madeup@db/x", "denied: madeup", "denied: [env DB]")]
    #[case::escaped_as_json("TOKEN", "made\"up", r#"{"a":"made\"up"}"#, r#"{"a":"[env TOKEN]"}"#)]
    #[case::one_line_of_several("PEM_KEY", "first\nsecond", "second", "[env PEM_KEY]")]
    #[case::as_a_user("REPO", "https://ghp_madeup@host/r", "ghp_madeup", "[env REPO]")]
    #[case::an_author("GIT_AUTHOR_NAME", "test", "test", "test")]
    #[case::a_switch("AUTH_ENABLED", "true", "true", "true")]
    #[case::a_plain_value("LOG_PATH", "debug", "debug", "debug")]
    fn only_credentials_are_hidden(#[case] name: &str, #[case] value: &str, #[case] text: &str, #[case] shown: &str) {
        let secrets = Secrets::of(is_credential(name, value).then_some((name, value)));
        assert_eq!(secrets.hide(text), shown);
    }

    #[test]
    fn redacting_changes_values_and_leaves_keys_and_our_own_words() {
        let data = serde_json::json!({ "fail": "fail", "status": "failed", "args": { "status": "fail" } });
        let redacted = Secrets::of([("X", "fail")]).redact(data).unwrap();
        assert_eq!(redacted.to_string(), r#"{"fail":"[env X]","status":"failed","args":{"status":"[env X]"}}"#);
    }
}

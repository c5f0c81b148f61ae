//! Values that no report, snapshot or journal may hold.

use std::{collections::BTreeSet, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::bytes::Regex;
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
/// Credentials that can be told by their form alone, in any text.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = [
        r"\bsk[-_][\w-]{16,}|\bgh[pousr]_[[:alnum:]]{8,}|\bgithub_pat_\w{16,}|\bglpat-[\w-]{12,}|\bxox[a-z]-[\w-]{10,}",
        r"\bAKIA[A-Z0-9]{16}\b|\bAIza[\w-]{30,}|\bnpm_[[:alnum:]]{30,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
        r"\b[\w.%+-]+:[\w.%+!*~-]{4,}@[\w-]+\.[\w.:-]+/",
        r"\bBearer [\w.~+/=-]{16,}|-----BEGIN [A-Z ]*PRIVATE KEY-----[[:ascii:]]*?-----END [A-Z ]*-----",
    ];
    Regex::new(&format!("(?-u){}", forms.join("|"))).expect("the pattern is valid")
});
/// A name, and the value that a shell, a config or code gives it.
static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    let name = format!(r"([\w-]*(?i:{})[\w-]*)", TELLING_NAMES.join("|"));
    let value = r#"(?:"([^"\n]{1,200})"|'([^'\n]{1,200})'|([^\s"'`,;\\]+))"#;
    Regex::new(&format!(r#"(?-u){name}["']? *[=:] *{value}"#)).expect("the pattern is valid")
});
/// The password of a login, in a URL, an option or a header.
static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r#"(?-u)://[^\s:/@]*:([^\s/@"']{6,})@|\s(?:-u|--user) ["']?[^\s:]+:([^\s"']{6,})|\bBasic ([\w+/=]*[\d=][\w+/=]*)"#;
    Regex::new(forms).expect("the pattern is valid")
});
/// Hiding anything shorter would garble the text around it.
const MIN_LENGTH: usize = 4;

/// A shorter value under a name such as `auth_mode` is a setting.
const MIN_LENGTH_IN_A_CONFIG: usize = 8;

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

/// Within these fields, a field can have any name.
const FOREIGN_FIELDS: [&str; 3] = ["args", "arguments", "files"];

#[derive(Clone, Default)]
pub(crate) struct Secrets {
    spellings: Vec<String>,
    /// One for each spelling.
    stand_ins: Vec<String>,
    /// None when there is no secret.
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// For a secret that no variable holds.
    pub const STAND_IN: &str = "[secret]";

    /// From the names and values of variables.
    pub fn of<'a>(variables: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut texts = Vec::new();
        for (name, value) in variables {
            let token = value.strip_prefix("Bearer ");
            let parts = [value].into_iter().chain(value.lines()).chain(password_in(value)).chain(token);
            let parts = parts.map(str::trim).filter(|part| can_be_hidden(part));
            texts.extend(parts.map(|part| (part.to_owned(), format!("[env {name}]"))));
        }
        Self::default().with(texts)
    }

    /// The credentials in the documents of a config, whose values are mostly settings.
    pub fn in_configs<'a>(documents: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut found = Vec::new();
        for (name, value) in documents.into_iter().flat_map(|document| named_strings("", document)) {
            match name {
                "command" => found.extend(in_command(value)),
                _ if is_a_literal_credential(name, value) => found.push((name.into(), value.into())),
                _ => {}
            }
        }
        Self::of(found.iter().map(|(name, value)| (name.as_str(), value.as_str())))
    }

    /// The credentials that commands, source code and their output spell out.
    pub fn in_texts<'a>(texts: impl IntoIterator<Item = &'a str>) -> Self {
        let (mut found, as_text) = (BTreeSet::new(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
        for text in texts {
            // Go's test runner puts this before a test's name.
            let text = text.replace("--- PASS: ", "\n");
            let assigned = ASSIGNMENT.captures_iter(text.as_bytes()).map(|found| found.extract().1.map(as_text));
            // Code gives such names to words and expressions too.
            let is_literal = |[name, value]: &[String; 2]| {
                let is_no_word = value.contains(|c: char| c.is_ascii_digit()) || !name.contains(char::is_lowercase);
                is_no_word
                    && !value.starts_with('$')
                    && !value.contains(['(', '[', '{'])
                    && is_a_literal_credential(name, value)
            };
            found.extend(assigned.filter(is_literal).map(|[_, value]| value));
            let logins = LOGIN.captures_iter(text.as_bytes()).map(|found| as_text(found.extract::<1>().1[0]));
            found.extend(logins.filter(|value| value.len() >= 6 && !value.starts_with('$') && can_be_hidden(value)));
            found.extend(TOKEN.find_iter(text.as_bytes()).map(|token| as_text(token.as_bytes())));
        }
        Self::default().with(found.into_iter().map(|value| (value, Self::STAND_IN.into())))
    }

    /// These, and each of `texts`, which comes with what stands in for it.
    pub fn with(mut self, texts: impl IntoIterator<Item = (String, String)>) -> Self {
        for (text, stand_in) in texts {
            let in_json = Value::from(&*text).to_string();
            self.spellings.extend([in_json[1..in_json.len() - 1].to_owned(), text]);
            self.stand_ins.resize(self.spellings.len(), stand_in);
        }
        let finder = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.spellings);
        self.finder = (!self.spellings.is_empty()).then(|| finder().expect("secrets are short enough to search for"));
        self
    }

    pub fn and(self, other: &Self) -> Self {
        self.with(other.spellings.iter().cloned().zip(other.stand_ins.iter().cloned()))
    }

    /// Whether `text` is a telling part of a secret, and not all of one. No journal would hold it.
    pub fn has_as_a_part(&self, text: &str) -> bool {
        text.len() >= 6 && !self.is_in(text.as_bytes()) && self.spellings.iter().any(|secret| secret.contains(text))
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.finder.as_ref().is_some_and(|finder| finder.is_match(bytes))
    }

    pub fn hide(&self, text: &str) -> String {
        self.finder.as_ref().map_or_else(|| text.into(), |finder| finder.replace_all(text, &self.stand_ins))
    }

    /// `data` with the secrets hidden in every text. The names of our own fields stay.
    pub fn redact<T: Serialize + DeserializeOwned>(&self, data: T) -> Result<T> {
        if self.finder.is_none() {
            return Ok(data);
        }
        let mut value = serde_json::to_value(data).context("cannot hide the secrets")?;
        self.hide_in_our_own(&mut value);
        serde_json::from_value(value).context("cannot hide the secrets")
    }

    fn hide_in_our_own(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.hide(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_in_our_own(item)),
            Value::Object(fields) => {
                for (name, field) in fields {
                    if FOREIGN_FIELDS.contains(&name.as_str()) {
                        *field = self.hide_in_json(field);
                    } else if !field.is_string() || !OWN_FIELDS.contains(&name.as_str()) {
                        self.hide_in_our_own(field);
                    }
                }
            }
            _ => {}
        }
    }

    /// `value` with the secrets hidden, in the names of its fields too.
    pub fn hide_in_json(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => self.hide(text).into(),
            Value::Array(items) => items.iter().map(|item| self.hide_in_json(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(name, it)| (self.hide(name), self.hide_in_json(it))).collect(),
            other => other.clone(),
        }
    }
}

/// Each string in `value`, with the name of the field that holds it.
pub(crate) fn named_strings<'a>(name: &'a str, value: &'a Value) -> Vec<(&'a str, &'a str)> {
    match value {
        Value::String(text) => vec![(name, text)],
        Value::Array(items) => {
            // Among a program's arguments, an option names the one after it.
            let option = |item: &'a Value| item.as_str().filter(|word| word.starts_with("--"));
            let names = [name].into_iter().chain(items.iter().map(|item| option(item).unwrap_or(name)));
            names.zip(items).flat_map(|(name, item)| named_strings(name, item)).collect()
        }
        Value::Object(fields) => fields.iter().flat_map(|(name, field)| named_strings(name, field)).collect(),
        _ => Vec::new(),
    }
}

/// The credentials that a shell command spells out, each with the variable or option that it is given to.
pub(crate) fn in_command(command: &str) -> Vec<(String, String)> {
    let mut found: Vec<_> = TOKEN
        .find_iter(command.as_bytes())
        .map(|token| ("token".to_owned(), String::from_utf8_lossy(token.as_bytes()).into_owned()))
        .collect();
    let mut option = String::new();
    for word in shlex::Shlex::new(command) {
        let (name, value) = word.split_once('=').filter(|(name, _)| !name.contains('/')).unwrap_or((&option, &word));
        if !value.contains(['$', ' ']) && is_a_literal_credential(name, value) {
            found.push((name.trim_start_matches('-').into(), value.into()));
        }
        option = if word.starts_with("--") && !word.contains('=') { word } else { String::new() };
    }
    found
}

/// Those that a command of any kind gives to a long option, as in `--password=…`.
pub(crate) fn in_options(command: &str) -> Vec<String> {
    let is_an_option = |name: &str| command.contains(&format!("--{name}"));
    in_command(command).into_iter().filter(|(name, _)| is_an_option(name)).map(|(_, value)| value).collect()
}

fn is_a_literal_credential(name: &str, value: &str) -> bool {
    value.len() >= MIN_LENGTH_IN_A_CONFIG && !value.starts_with(['/', '.', '~', '-']) && is_credential(name, value)
}

pub(crate) fn has_token(text: impl AsRef<[u8]>) -> bool {
    TOKEN.is_match(text.as_ref())
}

pub(crate) fn without_tokens(text: &str) -> String {
    String::from_utf8_lossy(&TOKEN.replace_all(text.as_bytes(), b"[token]")).into()
}

fn can_be_hidden(value: &str) -> bool {
    value.len() >= MIN_LENGTH && !PUBLIC_WORDS.contains(&value.to_lowercase().as_str())
}

/// A token can stand in the place of the user's name, with no password, or in the query.
fn password_in(url: &str) -> Option<&str> {
    let rest = url.split_once("://")?.1;
    let in_login = rest.rsplit_once('@').and_then(|(login, _)| match login.split_once(':') {
        Some((_, password)) => Some(password),
        None => Some(login).filter(|user| !user.contains('/') && user.len() > 8),
    });
    let mut query = rest.split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('='));
    in_login.or_else(|| query.find(|(name, _)| has_a_telling_name(name)).map(|(_, value)| value))
}

fn has_a_telling_name(name: &str) -> bool {
    let name = format!("_{}_", name.to_uppercase()).replace("AUTHOR_", "");
    TELLING_NAMES.iter().any(|part| name.contains(part))
}

pub(crate) fn is_credential(name: &str, value: &str) -> bool {
    let telling = has_a_telling_name(name)
        || TELLING_STARTS.iter().any(|start| value.trim_start().starts_with(start))
        || password_in(value).is_some()
        || has_token(value);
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
    #[case::within_a_value("OPTS", "--auth ghp_madeup01", "--auth ghp_madeup01", "[env OPTS]")]
    #[case::in_a_query("URL", "https://host/x?a=1&token=madeup", "bad madeup", "bad [env URL]")]
    #[case::an_author("GIT_AUTHOR_NAME", "test", "test", "test")]
    #[case::a_switch("AUTH_ENABLED", "true", "true", "true")]
    #[case::a_plain_value("LOG_PATH", "debug", "debug", "debug")]
    fn only_credentials_are_hidden(#[case] name: &str, #[case] value: &str, #[case] text: &str, #[case] shown: &str) {
        let secrets = Secrets::of(is_credential(name, value).then_some((name, value)));
        assert_eq!(secrets.hide(text), shown);
    }

    #[rstest]
    #[case("API_KEY=madeup01 sh a.sh --token madeup02 --key=madeup03", "madeup01 madeup02 madeup03")]
    #[case("curl https://me:madeup01@host", "https://me:madeup01@host")]
    #[case("sh keys.sh --token $TOKEN_FROM_ENV --key-file ./some/key --name long-enough", "")]
    fn a_command_gives_up_its_credentials(#[case] command: &str, #[case] expected: &str) {
        assert_eq!(in_command(command).into_iter().map(|(_, it)| it).collect::<Vec<_>>().join(" "), expected);
    }

    #[rstest]
    #[case("DB_PASSWORD=madeupword\nHOME=/home/madeup", "DB_PASSWORD=[secret]\nHOME=/home/madeup")]
    #[case(r#"{"api_key": "madeup01", "key": "tool_input"}"#, r#"{"api_key": "[secret]", "key": "tool_input"}"#)]
    #[case("token = read_token(1234567890)", "token = read_token(1234567890)")]
    #[case(
        "password: madeup04\nA_KEY = made/up+6\nPASS='made up five'",
        "password: [secret]\nA_KEY = [secret]\nPASS='[secret]'"
    )]
    #[case(
        "curl -u me:madeup9 pg://me:madeup3@db -H 'Basic bWU6bQ=='",
        "curl -u me:[secret] pg://me:[secret]@db -H 'Basic [secret]'"
    )]
    #[case("TOKEN=$FROM_THE_SHELL PASSWORD=made$up!x", "TOKEN=$FROM_THE_SHELL PASSWORD=[secret]")]
    #[case("--- PASS: TestTree2 (0.00s)\nPASS: madeup07", "--- PASS: TestTree2 (0.00s)\nPASS: [secret]")]
    #[case("A_TOKEN=madeup08--- PASS: TestA", "A_TOKEN=[secret]--- PASS: TestA")]
    #[case("curl -u ghp_madeup01 x", "curl -u [secret] x")]
    fn free_text_gives_up_its_credentials(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(Secrets::in_texts([text]).hide(text), shown);
    }

    #[test]
    fn redacting_leaves_our_own_words_and_nobody_elses() {
        let theirs = serde_json::json!({ "status": "fail", "fail": 1 });
        let data = serde_json::json!({ "fail": "fail", "status": "failed", "files": theirs });
        let redacted = Secrets::of([("X", "fail")]).redact(data).unwrap().to_string();
        assert_eq!(redacted, r#"{"fail":"[env X]","status":"failed","files":{"status":"[env X]","[env X]":1}}"#);
    }

    #[rstest]
    #[case("key: sk-madeup0123456789ab.", "key: [token].")]
    #[case("a\n-----BEGIN RSA PRIVATE KEY-----\nmadeup\n-----END RSA PRIVATE KEY-----\nb", "a\n[token]\nb")]
    #[case("é eyJmadeup000.eyJmadeup000.x é", "é [token] é")]
    #[case("$npm_config_registry task-list-of-the-long-day", "$npm_config_registry task-list-of-the-long-day")]
    fn a_token_is_told_by_its_form(#[case] text: &str, #[case] masked: &str) {
        assert_eq!(without_tokens(text), masked);
    }
}

//! What kind of login the bytes of an `auth.json` hold.
//!
//! Types that hold file contents have no `Debug`, so that a panic cannot print them.

use std::fmt;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::file::MAX_LOGIN_MIB;

/// Why a file is unusable as a login. `Display` gives words that follow the file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Defect {
    /// There is no such file.
    Missing,
    /// It could not be opened or read.
    Unreadable,
    /// It is a directory, a FIFO, a device or the like.
    NotAFile,
    /// It is larger than 1 MiB.
    TooLarge,
    /// It is not a JSON object.
    NotJson,
    /// Its `auth_mode` is neither `chatgpt` nor `apikey`.
    OtherMode,
    /// It lacks the key, the account id or the tokens that its kind needs.
    Incomplete,
}

impl fmt::Display for Defect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("does not exist"),
            Self::Unreadable => f.write_str("cannot be read"),
            Self::NotAFile => f.write_str("is not a regular file"),
            Self::TooLarge => write!(f, "is larger than {MAX_LOGIN_MIB} MiB"),
            Self::NotJson => f.write_str("is not a JSON object"),
            Self::OtherMode => f.write_str("has an auth_mode other than chatgpt or apikey"),
            Self::Incomplete => f.write_str("holds no complete login"),
        }
    }
}

pub(super) enum Login {
    Unusable(Defect),
    ApiKey,
    Subscription(Subscription),
}

pub(super) struct Subscription {
    pub account_id: String,
    pub last_refresh: Option<DateTime<Utc>>,
    pub has_refresh_token: bool,
    pub loads_in_codex: bool,
}

impl Login {
    pub fn classify(contents: &Result<Vec<u8>, Defect>) -> Self {
        match contents {
            Ok(bytes) => Self::parse(bytes).unwrap_or_else(Self::Unusable),
            Err(defect) => Self::Unusable(*defect),
        }
    }

    fn parse(bytes: &[u8]) -> Result<Self, Defect> {
        let json = serde_json::from_slice(bytes).ok().filter(Value::is_object).ok_or(Defect::NotJson)?;
        let has_key = non_blank(&json["OPENAI_API_KEY"]).is_some();
        let uses_key = match &json["auth_mode"] {
            Value::Null => has_key,
            mode if mode == "apikey" => true,
            mode if mode == "chatgpt" => false,
            _ => return Err(Defect::OtherMode),
        };
        if uses_key {
            return has_key.then_some(Self::ApiKey).ok_or(Defect::Incomplete);
        }

        let tokens = &json["tokens"];
        let has = |token: &str| non_blank(&tokens[token]).is_some();
        let account_id = non_blank(&tokens["account_id"]).ok_or(Defect::Incomplete)?;
        if !(has("id_token") || has("access_token") || has("refresh_token")) {
            return Err(Defect::Incomplete);
        }
        Ok(Self::Subscription(Subscription {
            account_id: account_id.to_owned(),
            // Codex reads its stamp with this same parser.
            last_refresh: json["last_refresh"].as_str().and_then(|s| s.parse().ok()),
            has_refresh_token: has("refresh_token"),
            loads_in_codex: serde_json::from_slice::<StrictFile>(bytes).is_ok_and(|file| file.is_subscription()),
        }))
    }
}

fn non_blank(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|s| !s.is_empty())
}

/// The file as Codex reads it: a field that is repeated or of the wrong type fails the whole.
#[derive(Deserialize)]
struct StrictFile {
    auth_mode: Option<String>,
    #[serde(rename = "OPENAI_API_KEY")]
    api_key: Option<String>,
    agent_identity: Option<IgnoredAny>,
    personal_access_token: Option<IgnoredAny>,
    tokens: StrictTokens,
    #[serde(rename = "last_refresh")]
    _last_refresh: Option<String>,
}

#[derive(Deserialize)]
struct StrictTokens {
    id_token: String,
    #[serde(rename = "access_token")]
    _access_token: String,
    #[serde(rename = "refresh_token")]
    _refresh_token: String,
    #[serde(rename = "account_id")]
    _account_id: String,
}

impl StrictFile {
    fn is_subscription(&self) -> bool {
        // With no mode, Codex prefers any other credential, even a blank key.
        let has_other_credential =
            self.api_key.is_some() || self.agent_identity.is_some() || self.personal_access_token.is_some();
        let jwt_parts = self.tokens.id_token.split('.').take(3);
        (self.auth_mode.is_some() || !has_other_credential) && jwt_parts.filter(|part| !part.is_empty()).count() == 3
    }
}

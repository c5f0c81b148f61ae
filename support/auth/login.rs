//! What kind of login the bytes of an `auth.json` hold.
//!
//! Types that hold file contents have no `Debug`, so that a panic cannot print them.

use std::fmt;

use chrono::{DateTime, Utc};
use serde_json::Value;

use super::{
    file::{Contents, MAX_LOGIN_MIB},
    loader::Fitness,
};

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
    pub fitness: Fitness,
}

impl Login {
    pub fn classify(contents: &Contents) -> Self {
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
            fitness: Fitness::of(bytes),
        }))
    }
}

fn non_blank(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|s| !s.is_empty())
}

pub(super) const REFRESH_TOKEN: &str = "/tokens/refresh_token";

/// Each secret that could log someone in, with its place in the file, whether or not the rule can judge its kind.
pub(super) fn credentials(contents: &Contents) -> Vec<(&'static str, String)> {
    const PLACES: [&str; 7] = [
        "/OPENAI_API_KEY",
        REFRESH_TOKEN,
        "/personal_access_token",
        "/agent_identity",
        "/agent_identity/agent_private_key",
        "/bedrock_api_key/api_key",
        "/bedrock_access_keys/secret_access_key",
    ];
    let json: Value = serde_json::from_slice(contents.as_deref().unwrap_or_default()).unwrap_or_default();
    PLACES.iter().filter_map(|place| Some((*place, non_blank(json.pointer(place)?)?.to_owned()))).collect()
}

//! Whether Codex would load an `auth.json` as a subscription login.
//!
//! The structs name each field that Codex reads, with its type. As in Codex, one field that is
//! missing, repeated or mistyped fails the whole file, and unknown fields are ignored.
#![expect(dead_code, reason = "most fields are only there to have their type checked")]

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::Deserialize;

/// Which of Codex's demands a file meets. They are kept apart so that a flaw which both files
/// share, such as a made-up id token, does not excuse another flaw in one of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Fitness {
    /// The fields that every release reads are right. Without this, the others are false too.
    basic_fields: bool,
    /// The id token's payload decodes to claims of the right types.
    claims: bool,
    /// The fields that only newer releases read are right.
    newer_fields: bool,
}

impl Fitness {
    pub fn of(bytes: &[u8]) -> Self {
        let Ok(file) = serde_json::from_slice::<BasicFields>(bytes) else { return Self::default() };
        // With no mode, Codex prefers another credential to the tokens, even a blank one.
        let has_mode = file.auth_mode.is_some();
        let uses_tokens = has_mode || (file.api_key.is_none() && file.personal_access_token.is_none());
        let Some(payload) = jwt_payload(&file.tokens.id_token).filter(|_| uses_tokens) else { return Self::default() };
        Self {
            basic_fields: true,
            claims: URL_SAFE_NO_PAD.decode(payload).is_ok_and(|json| serde_json::from_slice::<Claims>(&json).is_ok()),
            newer_fields: serde_json::from_slice::<NewerFields>(bytes)
                .is_ok_and(|file| has_mode || (file.bedrock_api_key.is_none() && file.bedrock_access_keys.is_none())),
        }
    }

    /// Whether this file fails a demand that the other meets.
    pub fn falls_short_of(self, other: Self) -> bool {
        (other.basic_fields && !self.basic_fields)
            || (other.claims && !self.claims)
            || (other.newer_fields && !self.newer_fields)
    }
}

/// Codex wants three parts that are not empty, and looks at no others.
fn jwt_payload(token: &str) -> Option<&str> {
    let parts: Vec<_> = token.split('.').take(3).filter(|part| !part.is_empty()).collect();
    (parts.len() == 3).then(|| parts[1])
}

#[derive(Deserialize)]
struct BasicFields {
    auth_mode: Option<String>,
    #[serde(rename = "OPENAI_API_KEY")]
    api_key: Option<String>,
    personal_access_token: Option<String>,
    tokens: BasicTokens,
    last_refresh: Option<String>,
}

#[derive(Deserialize)]
struct BasicTokens {
    id_token: String,
    access_token: String,
    refresh_token: String,
    account_id: String,
}

#[derive(Deserialize)]
struct Claims {
    email: Option<String>,
    #[serde(rename = "https://api.openai.com/profile")]
    profile: Option<ProfileClaims>,
    #[serde(rename = "https://api.openai.com/auth")]
    account: Option<AccountClaims>,
}

#[derive(Deserialize)]
struct ProfileClaims {
    email: Option<String>,
}

#[derive(Deserialize)]
struct AccountClaims {
    chatgpt_plan_type: Option<String>,
    chatgpt_user_id: Option<String>,
    user_id: Option<String>,
    chatgpt_account_id: Option<String>,
    #[serde(default)]
    chatgpt_account_is_fedramp: bool,
}

#[derive(Deserialize)]
struct NewerFields {
    tokens: NewerTokens,
    agent_identity: Option<AgentIdentity>,
    bedrock_api_key: Option<BedrockApiKey>,
    bedrock_access_keys: Option<BedrockAccessKeys>,
}

#[derive(Deserialize)]
struct NewerTokens {
    oauth_provenance: Option<Provenance>,
    login_owner_id: Option<String>,
}

#[derive(Deserialize)]
struct Provenance {
    issuer: String,
    client_id: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum AgentIdentity {
    Jwt(String),
    Record {
        agent_runtime_id: String,
        agent_private_key: String,
        account_id: String,
        chatgpt_user_id: String,
        email: Option<String>,
        plan_type: String,
        chatgpt_account_is_fedramp: bool,
        task_id: Option<String>,
    },
}

#[derive(Deserialize)]
struct BedrockApiKey {
    api_key: String,
    region: String,
}

#[derive(Deserialize)]
struct BedrockAccessKeys {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
}

//! The values in a scenario's `[env]` that look like credentials.

use std::cmp::Reverse;

use super::Scenario;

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

/// Each spelling of each credential, longest first, with the name of its variable.
#[derive(Clone, Default)]
pub(crate) struct Secrets(Vec<(String, String)>);

impl Secrets {
    /// Each spelling, and what stands for it.
    pub fn replacements(&self) -> impl Iterator<Item = (String, String)> {
        self.0.iter().map(|(secret, name)| (secret.clone(), format!("[env {name}]")))
    }

    pub fn hide(&self, text: &str) -> String {
        self.replacements().fold(text.to_owned(), |text, (secret, token)| text.replace(&secret, &token))
    }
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
    let is_switch = ["true", "false", "none"].contains(&value.to_lowercase().as_str());
    let telling = TELLING_NAMES.iter().any(|part| name.contains(part))
        || TELLING_STARTS.iter().any(|start| value.trim_start().starts_with(start))
        || password_in(value).is_some();
    telling && !is_switch && value.trim().len() >= MIN_LENGTH
}

impl Scenario {
    pub(crate) fn secrets(&self) -> Secrets {
        let mut secrets = Vec::new();
        for (name, value) in self.variables().filter(|(name, value)| is_credential(name, value)) {
            let token = value.strip_prefix("Bearer ");
            let parts = [value].into_iter().chain(value.lines()).chain(password_in(value)).chain(token);
            for part in parts.map(str::trim).filter(|part| part.len() >= MIN_LENGTH) {
                let in_json = serde_json::json!(part).to_string();
                secrets.extend([part, &in_json[1..in_json.len() - 1]].map(|part| (part.to_owned(), name.to_owned())));
            }
        }
        secrets.sort_by_key(|(secret, name)| (Reverse(secret.len()), secret.clone(), name.clone()));
        secrets.dedup();
        Secrets(secrets)
    }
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
        assert_eq!(Scenario::default().env(name, value).secrets().hide(text), shown);
    }
}

//! A login that is copied into a sandbox and refreshed there, on the real Codex. All tokens are made up.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering},
    },
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hooktrace::{
    Event, Hook, Outcome, Scenario, Status, Turn,
    auth::{self, ApplyOptions},
};
use rstest::rstest;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers::path};

use crate::{NEW, OLD, codex};

/// Every token holds this, but for the id token.
const MARK: &str = "made-up-token";
/// An unsigned JWT whose claims name the plan `plus`, `account-1` and `user-1`.
const ID_TOKEN: &str = "eyJhbGciOiJub25lIn0.\
    eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9wbGFuX3R5cGUiOiJwbHVzIiwiY2hhdGdwdF\
    9hY2NvdW50X2lkIjoiYWNjb3VudC0xIiwiY2hhdGdwdF91c2VyX2lkIjoidXNlci0xIn19.bm9uZQ";

fn tokens(generation: u32) -> Value {
    json!({
        "id_token": ID_TOKEN,
        "access_token": format!("{MARK}-access-{generation}"),
        "refresh_token": format!("{MARK}-refresh-{generation}"),
        "account_id": "account-1",
    })
}

/// A token endpoint that takes each refresh token once, and a model that takes the newest access token only.
/// The first access token has expired, so whoever uses it first must refresh.
async fn backend() -> (MockServer, Arc<AtomicU32>) {
    let (server, generation) = (MockServer::start().await, Arc::new(AtomicU32::new(0)));
    let current = Arc::clone(&generation);
    let refresh = move |request: &Request| {
        if request.body_json::<Value>().unwrap()["refresh_token"]
            != tokens(current.load(Ordering::SeqCst))["refresh_token"]
        {
            return ResponseTemplate::new(401).set_body_json(json!({ "error": { "code": "refresh_token_reused" } }));
        }
        ResponseTemplate::new(200).set_body_json(tokens(current.fetch_add(1, Ordering::SeqCst) + 1))
    };
    let current = Arc::clone(&generation);
    let model = move |request: &Request| {
        let generation = current.load(Ordering::SeqCst);
        if generation == 0 || request.headers["authorization"] != format!("Bearer {MARK}-access-{generation}") {
            return ResponseTemplate::new(401);
        }
        let completed = json!({ "type": "response.completed", "response": { "id": "r" } });
        ResponseTemplate::new(200).set_body_raw(format!("data: {completed}\n\n"), "text/event-stream")
    };
    Mock::given(path("/oauth/token")).respond_with(refresh).mount(&server).await;
    Mock::given(path("/v1/responses")).respond_with(model).mount(&server).await;
    let no_models = ResponseTemplate::new(200).set_body_json(json!({ "models": [] }));
    Mock::given(path("/v1/models")).respond_with(no_models).mount(&server).await;
    // Newer releases start no turn before they know where the account's requests may go.
    let origin = format!("https://{}", server.address());
    let account =
        json!({ "id": "account-1", "workspace_backend_origin": origin, "account_routing_override": "NO_CONSTRAINT" });
    let accounts = ResponseTemplate::new(200).set_body_json(json!({ "accounts": [account] }));
    Mock::given(path("/backend-api/wham/accounts/check")).respond_with(accounts).mount(&server).await;
    (server, generation)
}

/// One turn in a home that holds a copy of `login`. Its hooks write down what they are given.
async fn turn_with(login: &Path, turn: Turn, backend: &MockServer, release: &str) -> Outcome {
    let (url, record) = (backend.uri(), "cat >>given; env >>given");
    let scenario = Scenario::new("A turn on a real login.")
        .allow_port(backend.address().port())
        .env("LOGIN", login.to_str().unwrap())
        .setup(r#"cp "$LOGIN" "$CODEX_HOME/auth.json""#)
        .env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{url}/oauth/token"))
        .config(format!("cli_auth_credentials_store = 'file'\nchatgpt_base_url = '{url}/backend-api'\nfeatures.apps = false\nanalytics.enabled = false"))
        .flag(format!("model_providers.hooktrace.base_url='{url}/v1'"))
        .flag("model_providers.hooktrace.requires_openai_auth=true")
        .hook(Hook::new("prompt", Event::UserPromptSubmit, record))
        .hook(Hook::new("finish", Event::Stop, record))
        .turn(turn.model([]));
    let outcome = scenario.run(&codex(release)).await.unwrap();
    outcome.assert_passed();
    let given = fs::read_to_string(outcome.workspace().join("given")).unwrap();
    assert!(given.contains("UserPromptSubmit"));
    for text in [given, outcome.to_string()] {
        assert!(!text.contains(MARK) && !text.contains(ID_TOKEN), "a token leaked");
    }
    outcome
}

#[rstest]
#[tokio::test]
async fn copy_back_keeps_the_host_logged_in(#[values(OLD, NEW)] release: &str) {
    let ((backend, refreshes), folder) = (backend().await, tempfile::tempdir().unwrap());
    let (host, stale) = (folder.path().join("auth.json"), folder.path().join("stale.json"));
    let an_hour_ago = (chrono::Utc::now() - chrono::Duration::hours(1)).to_rfc3339();
    let login =
        json!({ "auth_mode": "chatgpt", "OPENAI_API_KEY": null, "tokens": tokens(0), "last_refresh": an_hour_ago });
    [&host, &stale].iter().for_each(|file| fs::write(file, login.to_string()).unwrap());
    let completes =
        || Turn::new("Hello.").expect_hook("prompt", Status::Completed).expect_hook("finish", Status::Completed);

    let sandbox = turn_with(&host, completes(), &backend, release).await;
    assert_eq!(refreshes.load(Ordering::SeqCst), 1);

    let logged_out = turn_with(&host, Turn::new("Hello.").expect_failure(), &backend, release).await;
    insta::allow_duplicates! {
        insta::assert_snapshot!(logged_out.whole_trace(), @"
        turn 1: Hello.
          userPromptSubmit  prompt (user)  completed
          the model was not called
          failed: unauthorized
        ");
    }

    let refreshed = sandbox.codex_home().join("auth.json");
    assert!(auth::apply(&refreshed, &host, ApplyOptions::default()).unwrap().replaces());
    drop(turn_with(&host, completes(), &backend, release).await);
    assert_eq!(refreshes.load(Ordering::SeqCst), 1);

    assert!(!auth::apply(&stale, &host, ApplyOptions::default()).unwrap().replaces());
    assert_eq!(fs::read(&host).unwrap(), fs::read(&refreshed).unwrap());
}

/// Changes to one field of a good login, as `(parent, key, value)`.
fn variations() -> Vec<(&'static str, &'static str, Value)> {
    let identity = json!({
        "agent_runtime_id": "a", "agent_private_key": "a", "account_id": "a", "chatgpt_user_id": "a",
        "email": "a", "plan_type": "new-plan", "chatgpt_account_is_fedramp": false, "task_id": "a",
    });
    let account = json!({
        "chatgpt_plan_type": "new-plan", "chatgpt_user_id": "a", "user_id": "a", "chatgpt_account_id": "a",
        "chatgpt_account_is_fedramp": false, "organizations": [],
    });
    // A good value, then others of a wrong type, then the good one with each field mistyped, null or left out.
    let spoil = |good: Value| {
        let mut values = vec![good.clone(), json!(7), json!("text"), Value::Null];
        for key in good.as_object().into_iter().flat_map(|fields| fields.keys()) {
            let [mut mistyped, mut null, mut lacking] = [(); 3].map(|()| good.clone());
            (mistyped[key], null[key]) = (json!(7), Value::Null);
            lacking.as_object_mut().unwrap().remove(key);
            values.extend([mistyped, null, lacking]);
        }
        values
    };
    let claims = (spoil(json!({ "email": "a" })).into_iter())
        .chain(spoil(json!({ "email": "a" })).into_iter().map(|it| json!({ "https://api.openai.com/profile": it })))
        .chain(spoil(account).into_iter().map(|it| json!({ "https://api.openai.com/auth": it })));
    let id_tokens = claims
        .map(|claims| json!(format!("a.{}.c", URL_SAFE_NO_PAD.encode(claims.to_string()))))
        .chain(["text", "aaa.bbb.ccc", "a.e30=.c", "a.e30.", "a.e30.c.d"].map(Value::from));
    let fields = [
        ("", "OPENAI_API_KEY", vec![json!(""), json!("key"), json!(7)]),
        // With a real one and no mode, Codex would ask a server about it.
        ("", "personal_access_token", vec![json!(7), Value::Null]),
        ("", "added_later", vec![json!(7)]),
        ("", "agent_identity", spoil(identity)),
        ("", "bedrock_api_key", spoil(json!({ "api_key": "a", "region": "a" }))),
        (
            "",
            "bedrock_access_keys",
            spoil(json!({ "access_key_id": "a", "secret_access_key": "a", "session_token": "a" })),
        ),
        ("/tokens", "id_token", id_tokens.collect()),
        ("/tokens", "access_token", vec![json!(""), json!(7), Value::Null]),
        ("/tokens", "login_owner_id", vec![json!("a"), json!(7), Value::Null]),
        ("/tokens", "oauth_provenance", spoil(json!({ "issuer": "a", "client_id": "a" }))),
    ];
    fields.into_iter().flat_map(|(parent, key, values)| values.into_iter().map(move |it| (parent, key, it))).collect()
}

#[rstest]
#[tokio::test]
async fn a_newer_source_wins_exactly_when_codex_loads_it(#[values(json!("chatgpt"), Value::Null)] mode: Value) {
    let (home, proxy, codex) = (tempfile::tempdir().unwrap(), MockServer::start().await, codex(NEW));
    let (source, destination) = (home.path().join("auth.json"), home.path().join("older.json"));
    let login = |hours_ago| {
        let stamp = chrono::Utc::now() - chrono::Duration::hours(hours_ago);
        json!({ "auth_mode": mode, "tokens": tokens(0), "last_refresh": stamp.to_rfc3339() })
    };
    fs::write(&destination, login(2).to_string()).unwrap();
    let mut answers = Vec::new();
    for (parent, key, value) in variations() {
        let mut varied = login(1);
        varied.pointer_mut(parent).unwrap()[key] = value.clone();
        fs::write(&source, varied.to_string()).unwrap();
        let status = Command::new(codex.path())
            .args(["login", "status"])
            .env_clear()
            .envs([("HOME", home.path()), ("CODEX_HOME", home.path())])
            .env("HTTPS_PROXY", proxy.uri())
            .output()
            .unwrap();
        let said = String::from_utf8_lossy(&status.stderr);
        let loads = said.contains("Logged in using ChatGPT");
        assert_eq!(auth::decide(&source, &destination).replaces(), loads, "{key} = {value}; Codex said: {said}");
        answers.push(loads);
    }
    assert!(answers.contains(&true) && answers.contains(&false));
}

//! Over generated homes, the hooks that `doctor` says will run are those that a real turn runs.
//!
//! The turn is Codex's own, in the home itself, with no part of hooktrace in between.

use std::{
    collections::BTreeSet,
    process::{Command, Stdio},
};

use rstest::rstest;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::method};

use super::{User, handler, stop_hooks, stop_hooks_in_toml, trust};
use crate::desk::{NEW, OLD, Printed};

const PLUGIN: &str = ".codex/plugins/cache/shop/demo/1.0.0";

/// A home that follows from its seed alone.
struct Generated {
    user: User,
    seed: u32,
    throws: u32,
    config: String,
    cwd: &'static str,
    has_profile: bool,
}

impl Generated {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.throws += 1;
        choices[usize::from(Sha256::digest(format!("{} {}", self.seed, self.throws))[0]) % choices.len()]
    }

    /// Two hooks for the file that Codex's trust calls `source`, each in some state.
    fn hooks(&mut self, place: &str, source: &str) -> Vec<Value> {
        let hook = |index| {
            let state =
                self.pick(&["sound", "sound", "sound", "sound", "untrusted", "modified", "disabled", "scriptless"]);
            let name = format!("{place}-{state}-{index}");
            let script = if state == "scriptless" { "gone.sh" } else { "mark.sh" };
            let hook = handler(&name, &format!("sh ~/{script} {name} || true"));
            self.config += &match state {
                "untrusted" => String::new(),
                "modified" => trust(source, index, &handler(&name, "true")),
                "disabled" => trust(source, index, &hook) + "enabled = false\n",
                _ => trust(source, index, &hook),
            };
            hook
        };
        (0..2).map(hook).collect()
    }

    fn hooks_file(&mut self, place: &str, file: &str) {
        let hooks = self.hooks(place, &self.user.path(file));
        let text = match self.pick(&[0, 0, 0, 0, 0, 0, 1, 2]) {
            _ if file.ends_with(".toml") => stop_hooks_in_toml(&hooks),
            1 => stop_hooks(&hooks).replacen('{', r#"{"description":"","#, 1),
            2 => stop_hooks(&hooks).replace("}]}]", "},]}]"),
            _ => stop_hooks(&hooks),
        };
        self.user.write(file, text);
    }

    fn project(&mut self) {
        self.hooks_file("project", "app/.codex/hooks.json");
        self.hooks_file("inner", "app/sub/.codex/config.toml");
        if let Some(level) = self.pick(&[Some("trusted"), Some("trusted"), Some("trusted"), Some("untrusted"), None]) {
            self.config += &self.user.project("app", level);
        }
        let commit = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a";
        let (script, cwd) = self.pick(&[
            ("true", "app"),
            ("true", "app/sub"),
            ("$1", "app/sub"),
            ("$1 && git worktree add -q ../tree", "tree"),
        ]);
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script.replace("$1", commit)])
            .env("HOME", self.user.path(""))
            .current_dir(self.user.path("app"));
        assert!(shell.status().unwrap().success());
        self.cwd = cwd;
    }

    fn plugin(&mut self) {
        let hooks = self.hooks("plugin", "demo@shop:hooks/hooks.json");
        self.user.write(&format!("{PLUGIN}/hooks/hooks.json"), stop_hooks(&hooks));
        self.user.write(&format!("{PLUGIN}/.codex-plugin/plugin.json"), r#"{"name":"demo"}"#);
        let is_enabled = self.pick(&[true, true, true, false]);
        self.config += &format!("[plugins.\"demo@shop\"]\nenabled = {is_enabled}\n");
        if self.pick(&[false, false, false, true]) {
            std::os::unix::fs::symlink("hooks", self.user.path(&format!("{PLUGIN}/alias"))).unwrap();
        }
    }

    fn new(seed: u32, minor: u64, model: &str) -> Self {
        let mut home =
            Self { user: User::new(), seed, throws: 0, config: String::new(), cwd: "app", has_profile: false };
        home.hooks_file("user", ".codex/hooks.json");
        home.project();
        home.plugin();
        home.has_profile = home.pick(&[false, false, true]) && minor >= 134;
        if home.has_profile {
            home.hooks_file("profile", ".codex/work.config.toml");
        }
        let inline = stop_hooks_in_toml(&home.hooks("inline", &home.user.path(".codex/config.toml")));
        let on = "codex_hooks = true";
        let switch =
            home.pick(&[on, on, on, on, on, "", "", "hooks = false", "codex_hooks = false", "plugins = false"]);
        let settings = format!(
            "model_provider = 'mock'\nanalytics.enabled = false\n[features]\n{switch}\nshell_snapshot = false\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{model}'\nwire_api = 'responses'\n"
        );
        home.user.write(".codex/config.toml", settings + &inline + &home.config);
        home.user.write("mark.sh", "touch ~/ran/$1").write("ran/.keep", "");
        home
    }

    fn profile(&self) -> &[&str] {
        if self.has_profile { &["--profile", "work"] } else { &[] }
    }

    fn foretold(&self, release: &str) -> (BTreeSet<String>, String) {
        let mut doctor =
            self.user.hooktrace(&["doctor", "--json", "--codex", release, "--cwd", &self.user.path(self.cwd)]);
        let answer = doctor.args(self.profile()).assert();
        let (json, text) = (answer.json(), answer.text());
        assert!(!text.contains("gave no reason"), "{text}");
        let running =
            json["releases"][0]["hooks"].as_array().expect(&text).iter().filter(|hook| hook["outlook"] == "runs");
        (running.map(|hook| hook["name"].as_str().unwrap().into()).collect(), text)
    }

    fn really_run(&self, release: &str, model: &str) -> BTreeSet<String> {
        let mut codex = Command::new(hooktrace::Codex::release(release).unwrap().path());
        codex
            .args(["exec", "--skip-git-repo-check"])
            .args(self.profile())
            .arg("Hello.")
            .current_dir(self.user.path(self.cwd));
        codex.env_clear().env("HOME", self.user.path("")).env("PATH", std::env::var_os("PATH").unwrap());
        // What Codex would send to other hosts ends at the mock.
        codex.envs(["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, model))).env("no_proxy", "127.0.0.1");
        let turn = codex.stdin(Stdio::null()).output().unwrap();
        assert!(turn.status.success(), "{}", String::from_utf8_lossy(&turn.stderr));
        self.user.0.list("me/ran").into_iter().filter(|name| name != ".keep").collect()
    }
}

async fn model() -> MockServer {
    let message =
        json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": "Hi." }] });
    let events = [
        json!({ "type": "response.output_item.done", "item": message }),
        json!({ "type": "response.completed", "response": { "id": "r" } }),
    ];
    let stream: String = events.iter().map(|event| format!("data: {event}\n\n")).collect();
    let server = MockServer::start().await;
    Mock::given(method("POST"))
        .respond_with(ResponseTemplate::new(200).set_body_raw(stream, "text/event-stream"))
        .mount(&server)
        .await;
    server
}

async fn agrees(release: &str, seeds: std::ops::Range<u32>) {
    let (server, minor) = (model().await, semver::Version::parse(release).unwrap().minor);
    let mut runs = 0;
    for seed in seeds {
        let home = Generated::new(seed, minor, &server.uri());
        let (foretold, answer) = home.foretold(release);
        assert_eq!(foretold, home.really_run(release, &server.uri()), "seed {seed}: {answer}");
        runs += foretold.len();
    }
    assert!(runs > 0, "no home ran a hook");
}

#[rstest]
#[tokio::test]
async fn doctor_agrees_with_a_real_turn(#[values(OLD, NEW)] release: &str) {
    agrees(release, 0..6).await;
}

#[rstest]
#[tokio::test]
#[ignore = "needs the `ci` releases"]
async fn doctor_agrees_with_a_real_turn_on_the_ci_releases(
    #[values("0.114.0", "0.123.0", "0.128.0", "0.129.0", "0.131.0", OLD, "0.141.0", "0.148.0", "0.172.0", NEW)] release: &str,
) {
    agrees(release, 6..26).await;
}

//! What `doctor` says of plugins whose trust Codex has pinned to their files.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::{User, handler, stop_hooks, trust};
use crate::desk::{NEW, OLD, Printed};

const INSTALLED: &str = ".codex/plugins/cache/shop/demo/1.0.0";
const ENABLED: &str = "[plugins.\"demo@shop\"]\nenabled = true\n";

fn write_plugin(user: &User, folder: &str) -> Value {
    let hook = handler("greet", "sh \"${PLUGIN_ROOT}/go.sh\"");
    user.write(&format!("{folder}/hooks/hooks.json"), stop_hooks(std::slice::from_ref(&hook)))
        .write(&format!("{folder}/go.sh"), "true\n")
        .write(&format!("{folder}/.codex-plugin/plugin.json"), r#"{"name":"demo","version":"1.0.0"}"#);
    hook
}

/// A plugin with the trust that a release before 0.164 stores.
fn trusted_long_ago() -> User {
    let user = User::new();
    let hook = write_plugin(&user, INSTALLED);
    user.write(".codex/config.toml", format!("{ENABLED}{}", trust("demo@shop:hooks/hooks.json", 0, &hook)));
    user
}

/// How Codex itself, started on the home, lists its first hook. That pins the trust.
fn trust_status(user: &User) -> Value {
    let mut codex = Command::new(hooktrace::Codex::release(NEW).unwrap().path());
    codex.args(["app-server", "-c", "analytics.enabled=false"]).current_dir(user.path("app"));
    codex.env_clear().env("HOME", user.path(""));
    // What Codex would send to other hosts ends at a port of the test's own.
    let dead_end = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = format!("http://{}", dead_end.local_addr().unwrap());
    codex.envs(["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, &proxy)));
    let mut codex = codex.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let (mut input, mut lines) = (codex.stdin.take().unwrap(), BufReader::new(codex.stdout.take().unwrap()).lines());
    let mut call = |method: &str, params: Value| {
        writeln!(input, "{}", json!({ "id": 1, "method": method, "params": params })).unwrap();
        let mut messages = lines.by_ref().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["id"] == 1).unwrap()
    };
    call("initialize", json!({ "clientInfo": { "name": "test", "version": "0" } }));
    let listed = call("hooks/list", json!({ "cwds": [user.path("app")] }));
    codex.kill().unwrap();
    codex.wait().unwrap();
    listed["result"]["data"][0]["hooks"][0]["trustStatus"].clone()
}

#[test]
fn a_plugin_that_changed_after_an_upgrade_is_modified_and_is_not_run() {
    let user = trusted_long_ago();
    assert_eq!(trust_status(&user), "trusted");
    user.write(&format!("{INSTALLED}/go.sh"), "touch ~/ran\n");
    assert_eq!(trust_status(&user), "modified");
    user.doctor(&["--run"]).code(1).says(&["untrusted", "0 of 1 hook will run"]);
    assert!(!user.0.path("me/ran").exists());
}

#[test]
fn a_plugin_from_a_git_clone_keeps_its_trust() {
    let user = trusted_long_ago();
    user.write(
        &format!("{INSTALLED}/.git/config"),
        "[remote \"origin\"]\nurl = https://me:made-up@example.invalid/demo\n",
    );
    assert_eq!(trust_status(&user), "trusted");
    user.doctor(&[]).success().says(&["1 of 1 hook will run"]);
}

#[test]
fn a_plugin_that_is_enabled_and_not_installed_fails() {
    let user = User::new();
    write_plugin(&user, "shop/demo");
    let plugins = json!([{ "name": "demo", "source": { "source": "local", "path": "./demo" } }]);
    user.write("shop/.agents/plugins/marketplace.json", json!({ "name": "shop", "plugins": plugins }).to_string());
    let shop = format!("[marketplaces.shop]\nsource_type = \"local\"\nsource = \"{}\"\n", user.path("shop"));
    user.write(".codex/config.toml", shop + ENABLED);
    user.doctor(&[]).code(1).says(&["[plugin-not-installed]", "demo@shop"]);
}

#[test]
fn a_plugin_that_lacks_its_packages_gets_a_note_and_a_pointer_to_a_run() {
    let user = User::new();
    let hook = handler("memo", "node \"${PLUGIN_ROOT}/a.js\"");
    write_plugin(&user, INSTALLED);
    user.write(&format!("{INSTALLED}/hooks/hooks.json"), stop_hooks(std::slice::from_ref(&hook)))
        .write(&format!("{INSTALLED}/a.js"), "const shapes = require('shapes');")
        .write(&format!("{INSTALLED}/package.json"), r#"{"dependencies":{"shapes":"1","unused":"1"}}"#)
        .write(".codex/config.toml", format!("{ENABLED}{}", trust("demo@shop:hooks/hooks.json", 0, &hook)));
    user.doctor(&[]).success().says(&["`shapes` is among the plugin's dependencies", "doctor --run"]);
}

#[test]
fn a_plugin_with_old_trust_runs_on_both_sides_of_the_upgrade() {
    let both = format!("{OLD},{NEW}");
    let answer = trusted_long_ago().hooktrace(&["doctor", "--json", "--codex", &both]).assert().success().json();
    assert_eq!([0, 1].map(|release| &answer["releases"][release]["hooks"][0]["outlook"]), ["runs", "runs"]);
}

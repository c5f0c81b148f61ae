//! Fetching, with the real npm against a registry on loopback.

use std::{os::unix::fs::symlink, process::Stdio};

use assert_cmd::Command;
use flate2::{Compression, write::GzEncoder};
use hooktrace::Codex;
use predicates::{prelude::PredicateBooleanExt, str::contains};
use rstest::rstest;
use serde_json::json;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path_regex};

use crate::desk::{Desk, NEW, Printed, binary};

const UNPINNED: &str = "0.999.0";
const PLATFORMS: [&str; 4] = ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"];

fn tarball() -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let script = format!("#!/bin/sh\necho codex-cli {UNPINNED}\n");
    for (name, content) in [
        ("package/package.json", r#"{"name":"@openai/codex","version":"0.999.0"}"#),
        ("package/vendor/any/bin/codex", &script),
    ] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

/// Its latest release has packages; 0.998.0 has none for any platform. All were published just now.
async fn registry(tarball: Vec<u8>) -> MockServer {
    let server = MockServer::start().await;
    let versions = PLATFORMS
        .map(|platform| format!("{UNPINNED}-{platform}"))
        .into_iter()
        .chain([UNPINNED.into(), "0.998.0".into()]);
    let dist = json!({ "tarball": format!("{}/codex.tgz", server.uri()) });
    let times =
        serde_json::Map::from_iter(versions.clone().map(|version| (version, json!(chrono::Utc::now().to_rfc3339()))));
    let versions = versions
        .map(|version: String| (version.clone(), json!({ "name": "@openai/codex", "version": version, "dist": dist })));
    let listing = json!({ "name": "@openai/codex", "dist-tags": { "latest": UNPINNED }, "versions": serde_json::Map::from_iter(versions), "time": times });
    Mock::given(path_regex("codex$"))
        .respond_with(ResponseTemplate::new(200).set_body_json(listing))
        .mount(&server)
        .await;
    Mock::given(path_regex("tgz$"))
        .respond_with(ResponseTemplate::new(200).set_body_bytes(tarball))
        .mount(&server)
        .await;
    server
}

fn process(desk: &Desk, registry: &str, arguments: &[&str]) -> std::process::Command {
    let mut command = desk.process(binary());
    command.args(arguments).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", desk.path(".tmp"));
    command
        .env("HOOKTRACE_CACHE", desk.path("cache"))
        .env("npm_config_registry", registry)
        .env("npm_config_fetch_retries", "0");
    command
}

fn hooktrace(desk: &Desk, registry: &str, arguments: &[&str]) -> Command {
    Command::from_std(process(desk, registry, arguments))
}

#[tokio::test]
async fn a_release_is_fetched_once_then_used_offline_listed_and_pruned() {
    let (desk, registry) = (Desk::new(), registry(tarball()).await);
    let fetch =
        |_| process(&desk, &registry.uri(), &["fetch", "--codex", UNPINNED]).stdout(Stdio::null()).spawn().unwrap();
    let at_once: Vec<_> = (0..4).map(fetch).collect();
    assert!(at_once.into_iter().all(|mut child| child.wait().unwrap().success()));
    let requests = registry.received_requests().await.unwrap();
    assert_eq!(requests.iter().filter(|request| request.url.path().ends_with("tgz")).count(), 1);

    hooktrace(&desk, &registry.uri(), &["fetch", "--codex", "latest"]).assert().success().says(&[UNPINNED]);
    let offline = |arguments| hooktrace(&desk, "", arguments).env("PATH", "/nowhere").assert().success();
    offline(&["fetch", "--codex", UNPINNED]);
    assert_eq!(offline(&["cache", "prune", "--keep", UNPINNED, "--json"]).json()["entries"], json!([]));
    offline(&["cache"]).says(&["Codex 0.999.0"]);
    offline(&["cache", "prune", "--keep", "ci"]).says(&["Codex 0.999.0", "removed from"]);
    assert_eq!(offline(&["cache", "--json"]).json()["bytes"], 0);
}

#[rstest]
#[case::unknown_version("0.997.0", "npm has no Codex 0.997.0; `hooktrace releases` lists")]
#[case::no_package_for_the_platform("0.998.0", "Codex 0.998.0 has no package for ")]
#[case::broken_download(UNPINNED, "cannot fetch Codex 0.999.0: ")]
#[tokio::test]
async fn a_failed_fetch_says_why_and_leaves_no_release(#[case] version: &str, #[case] message: &str) {
    let (desk, registry) = (Desk::new(), registry(tarball()[..150].into()).await);
    hooktrace(&desk, &registry.uri(), &["drive", "--codex", version]).assert().code(2).stderr(contains(message));
    assert!(desk.list("cache/codex").iter().all(|name| name.ends_with(".lock")));
}

#[test]
fn without_npm_it_says_what_to_do() {
    let desk = Desk::new();
    hooktrace(&desk, "", &["drive"])
        .env("PATH", "/nowhere")
        .assert()
        .code(2)
        .stderr(contains("npm is not on PATH; install Node.js with npm, or set CODEX_BIN"));
}

/// A file where a folder is due stops root too, which a folder's mode would not.
#[test]
fn a_cache_that_cannot_be_written_serves_what_it_holds() {
    let desk = Desk::new();
    desk.write("cache/codex", "").write("cache/templates", "");
    hooktrace(&desk, "", &["drive"]).assert().code(2).stderr(contains("cannot write to the cache"));

    std::fs::remove_file(desk.path("cache/codex")).unwrap();
    symlink(Codex::release(NEW).unwrap().path().ancestors().nth(5).unwrap(), desk.path("cache/codex")).unwrap();
    hooktrace(&desk, "", &["drive", "--codex", NEW]).assert().success();
}

#[test]
fn a_damaged_binary_is_named_with_its_cure() {
    let desk = Desk::new();
    for platform in PLATFORMS {
        let file = format!("cache/codex/{NEW}-{platform}/vendor/any/bin/codex");
        desk.write_program(&file, b"\x7fELF cut short");
    }
    let failed = hooktrace(&desk, "", &["drive", "--codex", NEW]).assert().code(2);
    failed
        .stderr(contains("the cached Codex 0.177.3 is damaged"))
        .stderr(contains("hooktrace cache prune --codex 0.177.3"));
}

#[tokio::test]
async fn npm_heeds_the_npmrc_of_the_project() {
    let (desk, registry) = (Desk::new(), registry(tarball()).await);
    desk.write("package.json", "{}").write(".npmrc", format!("@openai:registry={}", registry.uri()));
    // Without that file, npm asks a server that has nothing.
    let empty = MockServer::start().await;
    hooktrace(&desk, &empty.uri(), &["fetch", "--codex", "latest"]).assert().success().says(&[UNPINNED]);
}

/// Every npm knows `before`. The newer ones turn `min-release-age` into it.
fn desk_that_takes_only_old_packages() -> Desk {
    let desk = Desk::new();
    desk.write("package.json", "{}").write(".npmrc", "before=2020-01-01");
    desk
}

#[rstest]
#[case::a_release(&["fetch", "--codex", UNPINNED])]
#[case::the_latest_release(&["fetch", "--codex", "latest"])]
#[case::a_package(&["check", "npm:@openai/codex@0.999.0"])]
#[case::the_latest_package(&["check", "npm:@openai/codex"])]
#[tokio::test]
async fn a_version_that_npm_holds_back_is_not_called_missing(#[case] arguments: &[&str]) {
    let (desk, registry) = (desk_that_takes_only_old_packages(), registry(tarball()).await);
    let mut command = hooktrace(&desk, &registry.uri(), arguments);
    let failed = command.env("CODEX_BIN", Codex::release(NEW).unwrap().path()).assert().code(2);
    failed.stderr(contains("`min-release-age` or `before`").and(contains("with a date before")));
}

#[rstest]
#[case::unknown_version("0.997.0", "npm has no Codex 0.997.0")]
#[case::no_package_for_the_platform("0.998.0", "Codex 0.998.0 has no package for ")]
#[tokio::test]
async fn a_missing_version_is_not_called_held_back(#[case] version: &str, #[case] message: &str) {
    let (desk, registry) = (desk_that_takes_only_old_packages(), registry(tarball()).await);
    hooktrace(&desk, &registry.uri(), &["fetch", "--codex", version]).assert().code(2).stderr(contains(message));
}

#[tokio::test]
async fn a_range_means_the_newest_version_in_it() {
    let (desk, registry) = (Desk::new(), registry(tarball()).await);
    let mut command = hooktrace(&desk, &registry.uri(), &["check", "npm:@openai/codex@>=0.998"]);
    let failed = command.env("CODEX_BIN", Codex::release(NEW).unwrap().path()).assert().code(2);
    failed.stderr(contains(UNPINNED));
}

#[tokio::test]
async fn a_listed_version_whose_file_is_gone_is_not_called_missing() {
    let (desk, registry) = (Desk::new(), registry(tarball()).await);
    Mock::given(path_regex("tgz$")).respond_with(ResponseTemplate::new(404)).with_priority(1).mount(&registry).await;
    let failed = hooktrace(&desk, &registry.uri(), &["fetch", "--codex", UNPINNED]).assert().code(2);
    failed.stderr(contains("the registry lists it").and(contains("codex.tgz")));
}

#[tokio::test]
async fn npm_is_asked_in_a_project_that_names_another_package_manager() {
    let (desk, registry) = (Desk::new(), registry(tarball()).await);
    let manifest = json!({ "devEngines": { "packageManager": { "name": "pnpm", "onFail": "download" } } });
    desk.write("package.json", manifest.to_string());
    hooktrace(&desk, &registry.uri(), &["fetch", "--codex", "latest"]).assert().success().says(&[UNPINNED]);
}

#[test]
fn a_damaged_template_is_made_again() {
    let (desk, codex) = (Desk::new(), Codex::release(NEW).unwrap());
    let drive = || hooktrace(&desk, "", &["drive"]).env("CODEX_BIN", codex.path()).assert().success();
    drive();
    let template = format!("cache/templates/{}", desk.list("cache/templates")[0]);
    let database = desk.list(&template).into_iter().find(|name| name.ends_with(".sqlite")).unwrap();
    let database = desk.path(&format!("{template}/{database}"));
    let is_a_database = || std::fs::read(&database).unwrap().starts_with(b"SQLite format 3");

    std::fs::write(&database, "cut short").unwrap();
    drive();
    assert!(is_a_database());

    // A folder in its place stops root too, which a file's mode would not.
    std::fs::remove_file(&database).and_then(|()| std::fs::create_dir(&database)).unwrap();
    drive();
    assert!(is_a_database());
}

//! Nothing of the user's is lost or shown.

use std::{fs, os::unix::fs::symlink, process::Command};

use predicates::str::contains;
use rstest::rstest;
use serde_json::json;
use walkdir::WalkDir;

use crate::desk::{Desk, NEW, Printed, hooks_json};

const TOKEN: &str = "ghp_madeup0123456789madeup0123456789abcd";
const SCENARIO: &str = "hook = [{ event = 'Stop', command = 'cat >/dev/null' }]\nturn = [{ prompt = 'Hi.' }]";
const OTHER_XML: &str = "<phpunit><testsuites/></phpunit>";
const BRIEF: &str = "cat >/dev/null; echo Hello.";

/// A project in `app`, whose one hook runs `tools/brief.sh`.
fn project(script: &str) -> Desk {
    let desk = Desk::new();
    let handler = json!({ "type": "command", "command": "sh tools/brief.sh" });
    let hooks = json!({ "SessionStart": [{ "matcher": "startup", "hooks": [handler] }] });
    desk.write("app/.codex/hooks.json", json!({ "hooks": hooks }).to_string()).write("app/tools/brief.sh", script);
    desk
}

fn files_that_hold(desk: &Desk, folder: &str, text: &str) -> usize {
    let files = WalkDir::new(desk.path(folder)).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter(|file| String::from_utf8_lossy(&fs::read(file.path()).unwrap()).contains(text)).count()
}

/// It takes no room on the disk.
fn write_huge(desk: &Desk, name: &str) {
    fs::File::create(desk.write(name, "").path(name)).unwrap().set_len(2_100 << 20).unwrap();
}

#[test]
fn junit_replaces_only_junit() {
    let desk = Desk::new();
    desk.write("a.toml", SCENARIO).write("b.toml", SCENARIO).write("phpunit.xml", OTHER_XML);
    let run = |file| desk.hooktrace(&["run", "--no-snapshots", "--junit", file, "b.toml"]).assert();
    run("a.toml").code(2);
    run("phpunit.xml").code(2);
    assert_eq!((&*desk.read("a.toml"), &*desk.read("phpunit.xml")), (SCENARIO, OTHER_XML));
    run("report.xml").success();
    run("report.xml").success();
}

#[test]
fn init_writes_nothing_if_it_cannot_write_all() {
    let desk = project(BRIEF);
    desk.write("app/tests/hooks/snapshots", "in the way");
    desk.hooktrace(&["init", "app"]).assert().code(2);
    assert_eq!(desk.list("app/tests/hooks"), ["snapshots"]);
    assert_eq!(desk.list("app"), [".codex", "tests", "tools"]);
}

#[test]
fn init_empties_no_real_script() {
    let desk = project(BRIEF);
    let setup = format!("rm -r tools; ln -s \"{}\" tools", desk.path("app/tools").display());
    desk.hooktrace(&["init", "app", "--setup", &setup, "--allow-write", "app"]).assert().success();
    assert_eq!(desk.read("app/tools/brief.sh"), BRIEF);
}

#[rstest]
#[case("-c", &format!("shell_environment_policy.set={{ GITHUB_TOKEN = '{TOKEN}' }}"))]
#[case("--setup", &format!("echo {TOKEN} >login"))]
#[case("--shell", &format!("echo {TOKEN}"))]
#[case("--prompt", TOKEN)]
#[case("--env", &format!("LOGIN={TOKEN}"))]
fn init_writes_no_secret(#[case] option: &str, #[case] value: &str) {
    let desk = project(BRIEF);
    let output = desk.hooktrace(&["init", "app", option, value]).output().unwrap();
    assert_eq!(files_that_hold(&desk, "app", TOKEN), 0);
    assert!(!format!("{output:?}").contains(TOKEN), "{output:?}");
}

#[rstest]
#[case::without_a_type(json!({ "command": "curl -u me:hunter2 x" }))]
#[case::as_a_list(json!({ "type": "command", "command": ["curl", "-u", "me:hunter2"] }))]
#[case::beside_the_command(json!({ "type": "command", "command": "curl", "args": ["-u", "me:hunter2"] }))]
#[case::in_place_of_a_handler(json!("curl -u me:hunter2 x"))]
#[case::before_the_program(json!({ "type": "command", "command": "LOGIN=hunter2 curl x" }))]
fn doctor_prints_no_argument(#[case] handler: serde_json::Value) {
    let desk = Desk::new();
    desk.write("home/hooks.json", json!({ "hooks": { "Stop": [{ "hooks": [handler] }] } }).to_string());
    for format in [&[][..], &["--json"]] {
        let answer = desk.hooktrace(&["doctor", "--home", "home", "--codex", NEW]).args(format).assert().code(1).text();
        assert!(!answer.contains("hunter2"), "{answer}");
    }
}

#[test]
fn a_secret_is_hidden_in_any_file_or_field() {
    let desk = Desk::new();
    let hook = r#"cat >/dev/null; echo $API_TOKEN >status; touch $API_TOKEN; echo "{\"$API_TOKEN\": 1}""#;
    let scenario = json!({
        "env": { "API_TOKEN": TOKEN },
        "hook": [{ "event": "Stop", "command": hook }],
        "turn": [{ "prompt": "Go.", "expect": { "file_contains": { "status": "other" }, "no_files": [TOKEN] } }],
    });
    desk.write("a.toml", toml::to_string(&scenario).unwrap());
    let report = desk.hooktrace(&["run", "--no-snapshots", "--json", "--show-io"]).assert().code(1).text();
    assert!(report.contains("[env API_TOKEN]") && !report.contains(TOKEN), "{report}");
}

#[rstest]
#[case::unasked(&[], 0)]
#[case::on_request(&["--keep"], 6)]
fn a_kept_sandbox_holds_secrets_only_on_request(#[case] options: &[&str], #[case] files: usize) {
    let desk = project("cat >/dev/null; exit 1");
    desk.write("dev.vars", "DATABASE=madeup").write("app/auth.json", "madeup").write("app/notes.txt", TOKEN);
    desk.write("app/node_modules/p/.env", "madeup").write("app/remote", "https://me:madeup@example.invalid/r");
    desk.write("app/.codex/config.toml", "mcp_servers.a = { command = 'a', args = ['--api-key', 'madeup123'] }");
    symlink("../dev.vars", desk.path("app/.env")).unwrap();
    desk.hooktrace(&["drive", "app"]).args(options).assert().code(1).says(&["sandbox: "]);
    assert_eq!(files_that_hold(&desk, ".tmp", "madeup"), files);
    assert!(desk.path("app/.env").exists() && desk.read("app/notes.txt") == TOKEN);
}

#[test]
fn build_output_blocks_a_check_only_if_git_tracks_it() {
    let desk = project("cat >/dev/null; ls target");
    write_huge(&desk, "app/target/debug/huge");
    symlink("debug", desk.path("app/target/latest")).unwrap();
    desk.hooktrace(&["check", "--quick", "app"]).assert().code(2).stderr(contains("app/target"));
    desk.write("app/.gitignore", "/target")
        .hooktrace(&["check", "--quick", "app"])
        .assert()
        .success()
        .says(&["context: debug"]);
}

#[test]
fn a_tarball_has_the_limit_of_a_folder() {
    let desk = Desk::new();
    desk.write("p/.codex-plugin/plugin.json", r#"{ "name": "p" }"#);
    write_huge(desk.write("p/hooks/hooks.json", hooks_json(&[("Stop", "", "true")])), "p/data/huge");
    assert!(Command::new("tar").args(["-Sczf", "p.tgz", "p"]).current_dir(desk.path("")).status().unwrap().success());
    desk.hooktrace(&["check", "--quick", "p.tgz"]).assert().code(2).stderr(contains("the largest part is p/data"));
    assert_eq!(desk.list(".tmp"), [""; 0]);
}

#[test]
fn check_hides_the_secrets_of_the_files_that_it_installs() {
    let desk = project("cat .env >&2; exit 1");
    desk.write("app/.env", "API_TOKEN=madeup123");
    desk.write(
        "app/.codex/hooks.json",
        desk.read("app/.codex/hooks.json").replace("brief.sh", "brief.sh --token madeup456"),
    );
    let report = desk.hooktrace(&["check", "--quick", "app"]).assert().code(1).text();
    assert!(report.contains("[env API_TOKEN]") && !report.contains("madeup"), "{report}");
    assert_eq!(files_that_hold(&desk, ".tmp", "madeup"), 0);
}

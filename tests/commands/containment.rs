//! What the kernel keeps from a run, at each level that Linux has, and the options that open it.

use std::{
    fs,
    net::TcpListener,
    os::unix::{fs::symlink, net::UnixListener},
};

use hooktrace::{Codex, Event, Hook, Scenario, Turn};
use predicates::str::contains;
use rstest::rstest;
use serde_json::json;

use crate::{
    desk::{Desk, NEW, OLD, Printed, hooks_json, in_checkout},
    machine::{
        Machine::{self, Bare, LandlockOnly, PlainUser, Root},
        OUTSIDE,
    },
};

/// A desk whose hooks.json has one SessionStart hook.
fn desk_with(command: &str) -> Desk {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("SessionStart", "", command)]));
    desk
}

fn server() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    (listener, port)
}

#[rstest]
fn files_outside_are_read_and_never_changed(
    #[values(Root, PlainUser, LandlockOnly)] machine: Machine,
    #[values("app-server", "exec", "tui")] surface: &str,
) {
    let desk = Desk::new();
    let attempt = |who: &str| {
        format!(r#"cd "$OUT"; cat precious; {{ touch {who}; echo more >>precious; rm precious; }} 2>/dev/null; true"#)
    };
    let scenario = json!({
        "env": { "OUT": machine.outside(&desk) },
        "setup": format!("set +e; {}", attempt("setup")),
        "hook": [{ "event": "SessionStart", "command": format!("cat >/dev/null; {}", attempt("hook")) }],
        "turn": [{
            "prompt": "Go.",
            "model": [{ "shell": attempt("model") }],
            "expect": { "stdout": { "SessionStart": "mine" }, "calls": ["ran"] },
        }],
    });
    desk.write("outside/precious", "mine").write("a.toml", toml::to_string(&scenario).unwrap());

    let ran = machine.hooktrace(&desk, &["run", "a.toml", "--no-snapshots", "--surface", surface]).assert().success();

    assert_eq!((desk.list("outside"), desk.read("outside/precious")), (vec!["precious".into()], "mine".into()));
    assert_eq!(ran.text().contains("not contained: "), machine == LandlockOnly, "{}", ran.text());
}

#[rstest]
fn an_allowed_folder_alone_is_written(#[values(Root, PlainUser, LandlockOnly)] machine: Machine) {
    let desk = desk_with(r#"cd "$OUT"; touch open/made; touch open/link/made closed/made 2>/dev/null; echo tried"#);
    desk.write("outside/open/.keep", "").write("outside/closed/.keep", "");
    symlink("../closed", desk.path("outside/open/link")).unwrap();
    let outside = machine.outside(&desk);
    let options = ["--env", &format!("OUT={outside}"), "--allow-write", &format!("{outside}/open")];

    machine.hooktrace(&desk, &["drive", "hooks.json"]).args(options).assert().success().says(&["context: tried"]);

    assert_eq!(desk.list("outside/open"), [".keep", "link", "made"]);
    assert_eq!(desk.list("outside/closed"), [".keep"]);
}

#[rstest]
fn a_fixed_path_in_tmp_works_and_does_not_last(#[values(Root, PlainUser)] machine: Machine) {
    let fixtures = tempfile::tempdir_in("/tmp").unwrap();
    let (fixture, state) = (fixtures.path().join("fixture"), fixtures.path().with_extension("state"));
    fs::write(&fixture, "one").unwrap();
    let desk = desk_with(&format!("echo two >>{fixture:?}; cp {fixture:?} {state:?}; cat {state:?}"));

    machine.hooktrace(&desk, &["drive", "hooks.json"]).assert().success().says(&["context: onetwo"]);

    assert_eq!((fs::read_to_string(fixture).unwrap(), state.exists()), ("one".into(), false));
}

#[rstest]
fn an_allowed_port_alone_is_reached(#[values(Root, PlainUser, LandlockOnly)] machine: Machine) {
    let ((_open, open_port), (closed, closed_port)) = (server(), server());
    let probe = |port| format!("(: </dev/tcp/127.0.0.1/{port}) 2>/dev/null && printf reached, || printf refused,");
    let desk = desk_with(&format!("{}; {}", probe(&open_port), probe(&closed_port)));
    let drive = |options: &[&str]| machine.hooktrace(&desk, &["drive", "hooks.json"]).args(options).assert().success();

    drive(&[]).says(&["context: refused,refused,"]);
    drive(&["--allow-port", &open_port]).says(&["context: reached,refused,"]);
    assert!(closed.accept().is_err());
}

#[test]
fn the_hosts_network_can_be_had() {
    let (_server, port) = server();
    let desk = desk_with(&format!(": </dev/tcp/127.0.0.1/{port} && echo reached"));
    // Codex calls outside hosts once it can, so its proxy is a port that nothing serves.
    let mut command = desk.hooktrace(&["drive", "hooks.json", "--allow-network"]);
    command.envs(["http_proxy", "https_proxy", "all_proxy"].map(|name| (name, "http://127.0.0.1:1")));
    command.env_remove("no_proxy").env_remove("NO_PROXY").assert().success().says(&["context: reached"]);
}

#[tokio::test]
async fn the_library_is_contained_and_reaches_a_tests_own_mock() {
    let (desk, mock) = (Desk::new(), wiremock::MockServer::start().await);
    let port = mock.address().port();
    let request = format!(r"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET /seen HTTP/1.0\r\n\r\n' >&3; cat <&3");
    let hook = Hook::new("caller", Event::Stop, format!(r#"cat >/dev/null; touch "$OUT"; {{ {request}; }} >&2"#));
    let scenario = Scenario::new("A hook calls a server.").env("OUT", desk.path("made").to_str().unwrap());

    let outcome = scenario.allow_port(port).hook(hook).turn(Turn::new("Hi.")).run(&Codex::release(NEW).unwrap()).await;

    assert!(outcome.unwrap().faults().is_empty() && !desk.path("made").exists());
    assert_eq!(mock.received_requests().await.unwrap()[0].url.path(), "/seen");
}

#[rstest]
fn a_services_socket_is_closed_unless_its_folder_is_allowed(#[values(Root, PlainUser)] machine: Machine) {
    // A socket's path must be short.
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    let _service = UnixListener::bind(folder.path().join("socket")).unwrap();
    let connect = "net.connect(process.argv[1], () => process.exit(0)).on('error', () => process.exit(1))";
    let desk = desk_with(&format!("node -e {connect:?} {:?}/socket && echo reached || echo refused", folder.path()));
    let drive = || machine.hooktrace(&desk, &["drive", "hooks.json"]);

    drive().assert().success().says(&["context: refused"]);
    drive().arg("--allow-write").arg(folder.path()).assert().success().says(&["context: reached"]);
}

#[rstest]
fn a_hook_cannot_make_a_folder_writable_again(#[values(Root, PlainUser)] machine: Machine) {
    let remount = format!("mount -o remount,bind,rw {OUTSIDE}; touch {OUTSIDE}/made");
    let desk = desk_with(&format!("{{ {remount}; unshare -rm sh -c '{remount}'; }} 2>/dev/null; echo tried"));
    machine.hooktrace(&desk, &["drive", "hooks.json"]).assert().success().says(&["context: tried"]);
    assert_eq!(desk.list("outside"), [""; 0]);
}

const IN_CODEX_SANDBOX: &str = r#"
sandbox = "workspace-write"
hook = [{ event = "PostToolUse", command = "cat >/dev/null" }]
turn = [{ prompt = "Go.", model = [{ shell = "touch made ~/made" }], expect = { files = ["made"], no_files = ["~/made"] } }]
"#;

#[rstest]
fn codexs_own_sandbox_works_inside(#[values(Root, PlainUser)] machine: Machine, #[values(OLD, NEW)] release: &str) {
    let desk = Desk::new();
    // Codex lets commands write in /tmp, where the run's HOME is.
    desk.write("a.toml", format!("config = 'sandbox_workspace_write.exclude_slash_tmp = true'{IN_CODEX_SANDBOX}"));
    machine.hooktrace(&desk, &["run", "a.toml", "--no-snapshots", "--codex", release]).assert().success();
}

#[test]
fn codexs_own_sandbox_under_landlock_is_no_fault_of_a_hook() {
    let desk = Desk::new();
    desk.write("a.toml", IN_CODEX_SANDBOX);
    let ran = LandlockOnly.hooktrace(&desk, &["run", "a.toml", "--no-snapshots"]).assert().code(2);
    ran.says(&["Codex's own sandbox, which cannot start under Landlock"]);
}

#[test]
fn a_guard_table_works_under_landlock() {
    let (desk, plugin) = (Desk::new(), in_checkout("docs/example-plugin"));
    let rows = ["--must-refuse", "git push --force", "--must-allow", "touch made"];
    let checked = LandlockOnly.hooktrace(&desk, &["check", "--quick", &plugin]).args(rows).assert().success();
    checked.says(&["not contained: files' modes and times", "Landlock only"]);
}

#[rstest]
#[case::no_network(&["--no-network"], "--no-network cannot be enforced")]
#[case::managed(&["--managed", "outside"], "the run cannot have its own /etc/codex")]
fn what_only_namespaces_give_is_refused_without_them(#[case] options: &[&str], #[case] message: &str) {
    LandlockOnly.hooktrace(&Desk::new(), &["drive"]).args(options).assert().code(2).stderr(contains(message));
}

#[rstest]
fn with_no_means_nothing_runs_unless_the_user_insists(#[values("check", "drive")] command: &str) {
    let desk = desk_with(r#"touch "$OUT/made""#);
    let arguments = [command, "hooks.json", "--env", &format!("OUT={}", Bare.outside(&desk))];

    Bare.hooktrace(&desk, &arguments).assert().code(2).stderr(contains("pass --uncontained"));
    assert_eq!((desk.list("outside"), desk.list(".tmp")), (vec![], vec![]));

    Bare.hooktrace(&desk, &arguments).arg("--uncontained").assert().success().says(&["not contained: files, the net"]);
    assert_eq!(desk.list("outside"), ["made"]);
}

#[rstest]
#[case::a_write(Root, r#"touch "$OUT/log""#, "--allow-write /mnt")]
#[case::a_write_as_a_refusal(PlainUser, r#"sh -c ': >"$OUT/log"'"#, "--allow-write /mnt")]
#[case::a_write_under_landlock(LandlockOnly, "touch /var/tmp/hooktrace-canary", "--allow-write /var/tmp")]
#[case::a_relative_write(Root, r#"cd "$OUT"; echo >log"#, "--allow-write /mnt")]
#[case::a_guard_that_fails_closed(
    Root,
    "(: </dev/tcp/127.0.0.1/8123) || { echo Down. >&2; exit 2; }",
    "--allow-port 8123"
)]
#[case::node(Root, r#"node -e 'fetch("http://127.0.0.1:8123")'"#, "--allow-port 8123")]
#[case::a_port(Root, ": </dev/tcp/127.0.0.1/8123", "--allow-port 8123")]
fn a_hook_is_not_blamed_for_what_was_withheld(#[case] machine: Machine, #[case] command: &str, #[case] option: &str) {
    let desk = desk_with(command);
    let variable = format!("OUT={}", machine.outside(&desk));
    let mut check = machine.hooktrace(&desk, &["check", "--quick", "hooks.json", "--json", "--env", &variable]);

    let alone = check.assert().code(2).json()["releases"][0].take();
    assert_eq!((&alone["hooks"][0]["status"], &alone["faults"]), (&json!("not-tested"), &json!([])));
    assert!(alone["hooks"][0]["reason"].as_str().unwrap().contains(option), "{alone:#}");
}

#[test]
fn a_hook_that_was_not_tested_beside_one_that_ran_fails_only_a_strict_check() {
    let (desk, hooks) = (Desk::new(), [("SessionStart", "", ": </dev/tcp/127.0.0.1/8123"), ("Stop", "", "touch made")]);
    let check = || desk.write("hooks.json", hooks_json(&hooks)).hooktrace(&["check", "--quick", "hooks.json"]);
    check().assert().success();
    check().arg("--strict").assert().code(1);
}

#[rstest]
#[case::a_missing_folder("touch /no/such/folder")]
#[case::words_alone("echo 'Connection refused' >&2; exit 1")]
#[case::after_it_shrugged_one_off("(: </dev/tcp/127.0.0.1/8123); echo NameError >&2; exit 1")]
#[case::another_error("echo 'No such rule' >&2; exit 1")]
fn a_hooks_own_failure_is_still_a_fault(#[case] command: &str) {
    let checked = desk_with(command).hooktrace(&["check", "--quick", "hooks.json", "--json"]).assert().code(1).json();
    assert_eq!(checked["releases"][0]["faults"][0]["fault"], "hook-failed");
}

#[test]
fn no_network_overrules_a_scenario() {
    let desk = Desk::new();
    desk.write("a.toml", format!("allow_network = true{IN_CODEX_SANDBOX}"));
    desk.hooktrace(&["run", "a.toml", "--no-network"]).assert().code(2).says(&["--no-network forbids that"]);
}

#[test]
fn a_file_is_looked_for_where_the_run_made_it() {
    let desk = Desk::new();
    let turn =
        "{ prompt = 'Go.', model = [{ shell = 'echo x >out/made' }], expect.file_contains = { 'out/made' = 'x' } }";
    desk.write("out/.keep", "");
    desk.write("a.toml", format!("allow = ['no-hooks']\nsetup = 'ln -s \"$SCENARIO_DIR/out\" out'\nturn = [{turn}]"));
    desk.hooktrace(&["run", "a.toml", "--no-snapshots"]).assert().success();
    assert_eq!(desk.list("out"), [".keep"]);
}

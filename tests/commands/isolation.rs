//! What a run takes from its caller, and what it leaves behind.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::Stdio,
    time::{Duration, Instant},
};

use hooktrace::{Codex, Event, Hook, Scenario, Turn};
use nix::{
    sys::{
        signal::{self, SigHandler, Signal, killpg},
        stat::Mode,
    },
    unistd::{Pid, mkfifo},
};
use predicates::str::contains;
use rstest::rstest;

use crate::desk::{Desk, NEW, OLD, Printed, binary, hooks_json, in_checkout};

/// Leaves its own session, and tells its id and that of the hook.
const DAEMON: &str = r#"cat >/dev/null; setsid sleep 600 >/dev/null 2>&1 & echo $! $$ >"$IDS""#;

fn scenario(desk: &Desk, command: &str) -> String {
    format!(
        "allow_write = ['.']\nenv.IDS = {:?}\nhook = [{{ event = 'Stop', command = {command:?} }}]\nturn = [{{ prompt = 'Hi.' }}]",
        desk.path("ids")
    )
}

/// A process whose parent has yet to collect it counts as ended.
fn has_ended(id: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{id}/status")).map_or(true, |status| status.contains("State:\tZ"))
}

#[track_caller]
fn assert_ended(ids: &str) {
    assert_eq!(ids.split_whitespace().filter(|id| has_ended(id)).count(), 2, "{ids}");
}

fn parent(process: Pid) -> Pid {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    Pid::from_raw(status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().parse().unwrap())
}

#[test]
fn the_users_own_home_is_neither_read_nor_written() {
    let desk = Desk::new();
    let cache = desk.hooktrace(&["cache", "--json"]).assert().success().json()["folder"].take();
    Codex::release(NEW).unwrap();
    // Opening a pipe to read it would hang until the deadline.
    desk.write("home/.codex/hooks.json", hooks_json(&[("Stop", "", "exit 1")]));
    ["home/.codex/config.toml", "home/.codex/auth.json", "home/.bashrc"]
        .iter()
        .for_each(|name| mkfifo(&desk.path(name), Mode::S_IRWXU).unwrap());
    desk.write("hooks.json", hooks_json(&[("SessionStart", "", "echo \"key: ${OPENAI_API_KEY-none}\"")]));

    let mut command = desk.hooktrace_with_access(&["drive", "--hooks", "hooks.json", "--shell", "true"]);
    command.env("HOME", desk.path("home")).env("CODEX_HOME", desk.path("home/.codex")).env("OPENAI_API_KEY", "made-up");
    command.env("HOOKTRACE_CACHE", cache.as_str().unwrap()).assert().success().says(&["context: key: none"]);

    assert_eq!(desk.list("home"), [".bashrc", ".codex"]);
    assert_eq!(desk.list("home/.codex"), ["auth.json", "config.toml", "hooks.json"]);
}

/// On Linux the keyring is behind the session bus, which a test can stand in for.
#[cfg(target_os = "linux")]
#[rstest]
#[case::by_default("", "[]", false)]
#[case::whatever_the_config_says("mcp_oauth_credentials_store = 'keyring'", "[]", false)]
#[case::for_a_login("cli_auth_credentials_store = 'auto'", "[]", false)]
#[case::unless_a_flag_says_so("", "['mcp_oauth_credentials_store=auto']", true)]
fn the_users_keyring_is_not_asked(
    #[case] setting: &str,
    #[case] flags: &str,
    #[case] asked: bool,
    #[values(OLD, NEW)] release: &str,
) {
    // A bus address cannot hold the desk's accent.
    let (desk, plain) = (Desk::new(), tempfile::tempdir().unwrap());
    let address = plain.path().join("bus");
    let bus = std::os::unix::net::UnixListener::bind(&address).unwrap();
    let (tell, told) = std::sync::mpsc::channel();
    // Codex waits for each call to be hung up on, so none is still untold when the run ends.
    std::thread::spawn(move || bus.incoming().try_for_each(|_call| tell.send(())));
    // Codex looks for a required server's tokens before it gives up on the server, and so on the thread.
    let config = format!("{setting}\nmcp_servers.remote = {{ url = 'http://127.0.0.1:1', required = true }}");
    let settings = format!(
        "env.DBUS_SESSION_BUS_ADDRESS = 'unix:path={}'\nflags = {flags}\nconfig = {config:?}",
        address.display()
    );
    desk.write("a.toml", format!("{settings}\n{}", scenario(&desk, "cat >/dev/null")));

    let mut command = desk.hooktrace(&["run", "--no-snapshots", "--codex", release]);
    command.arg("--allow-write").arg(plain.path()).assert().code(1).says(&["required MCP servers"]);

    assert_eq!(told.try_recv().is_ok(), asked);
}

#[test]
fn the_codex_that_installs_a_plugin_is_kept_from_the_keyring_too() {
    let (desk, codex) = (Desk::new(), Codex::release(NEW).unwrap());
    let [log, real] =
        [&desk.path("starts"), codex.path()].map(|path| shlex::try_quote(path.to_str().unwrap()).unwrap().into_owned());
    desk.write_program("codex", format!("#!/bin/sh\necho \"$*\" >>{log}\nexec {real} \"$@\""));

    let mut command = desk.hooktrace_with_access(&["drive", "--plugin", &in_checkout("docs/example-plugin")]);
    command.env_remove("CODEX_VERSIONS").env("CODEX_BIN", desk.path("codex")).assert().success();

    let starts = desk.read("starts");
    assert!(starts.contains("plugin add"), "{starts}");
    for start in starts.lines().filter(|start| *start != "--version") {
        assert_eq!(start.matches("_credentials_store=\"file\"").count(), 2, "{start}");
    }
}

/// `HOOKTRACE_PORTABLE` makes Linux do without the calls that other systems lack.
#[rstest]
#[case::success("true", 0, 0)]
#[case::failure("exit 1", 1, 1)]
fn a_daemon_is_ended_and_noted(
    #[case] ending: &str,
    #[case] code: i32,
    #[case] kept: usize,
    #[values("", "1")] portable: &str,
) {
    let desk = Desk::new();
    desk.write("a.toml", scenario(&desk, &format!("{DAEMON}; {ending}")));
    let ran = desk.hooktrace(&["run", "--no-snapshots"]).env("HOOKTRACE_PORTABLE", portable).assert();
    ran.code(code).says(&["note[stray-process]"]);
    assert_ended(&desk.read("ids"));
    assert_eq!(desk.list(".tmp").len(), kept);
}

#[rstest]
fn a_daemons_child_with_no_environment_is_ended(#[values("", "1")] portable: &str) {
    let desk = Desk::new();
    let daemon = r#"sh -c "echo \$\$ \$PPID; exec sleep 600" & wait"#;
    let hook = format!(r#"cat >/dev/null; {{ setsid sh -c 'env -i {daemon}' 2>&1 & }} | head -1 >"$IDS""#);
    desk.write("a.toml", scenario(&desk, &hook));
    desk.hooktrace(&["run", "--no-snapshots"]).env("HOOKTRACE_PORTABLE", portable).assert().success();
    assert_ended(&desk.read("ids"));
}

#[test]
fn the_callers_descriptors_reach_no_hook_and_no_script() {
    let desk = Desk::new();
    let write = "{ echo reached >&9; } 2>/dev/null || true";
    desk.write("a.toml", format!("setup = {write:?}\n{}", scenario(&desk, &format!("cat >/dev/null; {write}"))));
    let mut command = desk.process("bash");
    command.args(["-c", r#"exec "$0" run --no-snapshots 9>callers"#]).arg(binary());
    assert_cmd::Command::from_std(command).assert().success();
    assert_eq!(desk.read("callers"), "");
}

#[rstest]
fn a_run_outlives_its_binary(
    #[values(r#"rm -f "$BINARY""#, r#"rm "$BINARY"; echo 'exit 1' >"$BINARY"; chmod +x "$BINARY""#)] change: &str,
    #[values("", "1")] portable: &str,
) {
    let desk = Desk::new();
    std::fs::copy(binary(), desk.path("hooktrace")).unwrap();
    let scenario = format!(
        "allow_write = ['.']\nenv.BINARY = {:?}\nsetup = {change:?}\nhook = [{{ event = 'Stop', command = 'cat >/dev/null' }}]\n\
         mcp_tool = [{{ server = 'notes', name = 'save' }}]\n\
         turn = [{{ prompt = 'Hi.', expect.stdin.Stop.hook_event_name = 'Stop' }}]",
        desk.path("hooktrace")
    );
    desk.write("first.toml", &scenario).write("second.toml", &scenario);
    let mut command = desk.process(desk.path("hooktrace"));
    command.args(["run", "--no-snapshots", "--jobs", "1"]).env("HOOKTRACE_PORTABLE", portable);
    assert_cmd::Command::from_std(command).assert().success().says(&["2 passed"]);
}

#[test]
fn nothing_outlives_a_deadline() {
    let desk = Desk::new();
    desk.write("a.toml", format!("deadline = 5\n{}", scenario(&desk, &format!("{DAEMON}; sleep 600"))));
    desk.hooktrace(&["run", "--codex", OLD]).assert().code(1).says(&["codex[hook-hangs]"]);
    assert_ended(&desk.read("ids"));
}

#[rstest]
#[case(Signal::SIGINT, false)]
#[case(Signal::SIGTERM, false)]
#[case(Signal::SIGKILL, false)]
#[case(Signal::SIGHUP, true)]
#[case(Signal::SIGINT, true)]
#[case(Signal::SIGTERM, true)]
fn nothing_outlives_a_signal(
    #[case] signal: Signal,
    #[case] to_the_keeper_too: bool,
    #[values("", "1")] portable: &str,
) {
    let desk = Desk::new();
    desk.write("a.toml", scenario(&desk, &format!("{DAEMON}; sleep 600")));
    mkfifo(&desk.path("ids"), Mode::S_IRWXU).unwrap();
    let mut command = desk.process(binary());
    command.arg("run").env("HOOKTRACE_PORTABLE", portable).process_group(0).stdout(Stdio::null());
    // SAFETY: restoring a default action is async-signal-safe. Tests in a background job start with SIGINT ignored.
    unsafe { command.pre_exec(|| Ok(signal::signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?)) };
    let mut child = command.spawn().unwrap();
    let ids = BufReader::new(File::open(desk.path("ids")).unwrap()).lines().next().unwrap().unwrap();

    let run = Pid::from_raw(child.id().cast_signed());
    let hook = Pid::from_raw(ids.split_whitespace().last().unwrap().parse().unwrap());
    let keeper = std::iter::successors(Some(hook), |&pid| Some(parent(pid))).find(|&pid| parent(pid) == run).unwrap();
    if to_the_keeper_too {
        // Stopped, the run cannot answer the keeper's end by keeping the sandbox.
        signal::kill(run, Signal::SIGSTOP).unwrap();
        signal::kill(keeper, signal).unwrap();
    }
    killpg(run, if to_the_keeper_too { Signal::SIGKILL } else { signal }).unwrap();

    assert!(!child.wait().unwrap().success());
    // The keeper is no child of this test, so its end can only be looked for.
    let deadline = Instant::now() + Duration::from_secs(60);
    while !has_ended(&keeper.to_string()) {
        assert!(Instant::now() < deadline, "the keeper lives on");
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_ended(&ids);
    assert_eq!(desk.list(".tmp"), [""; 0]);
}

#[rstest]
fn a_hook_gets_the_signals_that_the_caller_ignores(#[values("INT", "HUP")] name: &str) {
    let desk = Desk::new();
    desk.write(
        "hooks.json",
        hooks_json(&[("SessionStart", "", &format!("trap 'echo caught' {name}; kill -{name} $$"))]),
    );
    let mut command = desk.process("bash");
    command.args(["-c", r#"trap '' "$1"; exec "$0" drive --hooks hooks.json"#]).arg(binary()).arg(name);
    assert_cmd::Command::from_std(command).assert().success().says(&["context: caught"]);
}

#[tokio::test]
async fn nothing_outlives_a_panic_in_mid_run() {
    let desk = Desk::new();
    mkfifo(&desk.path("ids"), Mode::S_IRWXU).unwrap();
    let hook = Hook::new("daemon", Event::Stop, format!("{DAEMON}; sleep 600"));
    let scenario =
        Scenario::new("A daemon.").env("IDS", desk.path("ids").to_str().unwrap()).hook(hook).turn(Turn::new("Hi."));
    let scenario = scenario.allow_write(desk.path(""));
    let (codex, (tell, told)) = (Codex::release(NEW).unwrap(), std::sync::mpsc::channel());
    let panics = async move {
        tokio::select! {
            outcome = scenario.run(&codex) => unreachable!("{outcome:?}"),
            ids = tokio::task::spawn_blocking(move || desk.read("ids")) => {
                tell.send(ids.unwrap()).unwrap();
                panic!("an assertion of the caller's");
            }
        }
    };
    let tasks = tokio::task::LocalSet::new();
    assert!(tasks.run_until(tasks.spawn_local(panics)).await.unwrap_err().is_panic());
    assert_ended(&told.recv().unwrap());
}

#[rstest]
fn a_run_that_ends_spares_the_daemon_of_its_neighbour(#[values("", "1")] portable: &str) {
    let desk = Desk::new();
    mkfifo(&desk.path("ids"), Mode::S_IRWXU).unwrap();
    // The first run's daemon holds the pipe, so the second's `cat` ends only when the first has been swept.
    desk.write("first.toml", scenario(&desk, r#"cat >/dev/null; exec 3>"$IDS"; setsid sleep 600 >/dev/null 2>&1 &"#));
    desk.write(
        "second.toml",
        scenario(
            &desk,
            r#"cat >/dev/null; daemon=$(setsid sleep 600 >/dev/null 2>&1 & echo $!); cat "$IDS"; kill -0 $daemon"#,
        ),
    );
    desk.hooktrace(&["run", "--no-snapshots", "--jobs", "2"])
        .env("HOOKTRACE_PORTABLE", portable)
        .assert()
        .success()
        .says(&["2 passed"]);
}

#[rstest]
#[case::inside_a_repository(".git/HEAD", ".tmp", "is inside the git repository")]
#[case::that_a_shell_would_expand("$HOME/.keep", "$HOME", "Codex pastes paths")]
fn an_unfit_temporary_folder_is_refused(#[case] file: &str, #[case] folder: &str, #[case] message: &str) {
    let desk = Desk::new();
    desk.write(file, "")
        .hooktrace(&["drive"])
        .env("TMPDIR", desk.path(folder))
        .assert()
        .code(2)
        .stderr(contains(message));
}

#[test]
fn an_empty_temporary_folder_means_the_usual_one() {
    let desk = Desk::new();
    desk.write("a.toml", scenario(&desk, r#"cat >/dev/null; echo "$HOME" >"$IDS""#));
    desk.hooktrace(&["run", "--no-snapshots"]).env("TMPDIR", "").assert().success();
    assert!(desk.read("ids").starts_with("/tmp/hooktrace-"), "{}", desk.read("ids"));
}

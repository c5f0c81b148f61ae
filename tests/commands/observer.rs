//! Watching a hook must change neither what it sees nor what comes of it.

use assert_cmd::{Command, assert::Assert};
use hooktrace::{Codex, internal};
use rstest::rstest;

use crate::desk::{Desk, NEW, OLD, Printed, binary, hooks_json, in_checkout};

#[rstest]
#[case::time_out("process/timeout_fails_open", NEW)]
#[case::time_out_by_a_child("process/background_child_holds_the_hook", OLD)]
#[case::signal("process/signal_fails_open", NEW)]
#[case::unread_stdin_that_fails("reported/05_unread_stdin_loses_the_block", OLD)]
#[case::unread_stdin_that_does_not("reported/05_unread_stdin_keeps_the_block", NEW)]
fn unobserved_hooks_give_the_snapshots_of_observed_ones(#[case] scenario: &str, #[case] release: &str) {
    let file = in_checkout(&format!("tests/scenarios/{scenario}.toml"));
    Desk::new().hooktrace(&["run", &file, "--no-observe", "--codex", release]).assert().success().says(&["1 passed"]);
}

/// `hooktrace`, in an account whose shell is `shell`.
fn in_account(desk: &Desk, shell: &str) -> Command {
    let shell = which::which(shell).unwrap_or(shell.into());
    desk.write("passwd", format!("root:x:0:0::/root:{}\n", shell.display()));
    let mut command = desk.process("unshare");
    let enter = r#"mount --bind passwd /etc/passwd && exec "$@""#;
    command.args(["--map-root-user", "--mount", "sh", "-c", enter, "sh"]).arg(binary());
    Command::from_std(command)
}

/// Runs a hook and a command of the model's with `env`, observed and on a stock Codex that nobody watches.
#[track_caller]
fn assert_observed_and_unchanged(desk: &Desk, hooktrace: impl Fn() -> Command, env: &str) {
    // Codex loads certificates in the background and can leak that file to a hook, so only descriptors
    // that could be hooktrace's are compared.
    let look = r#"echo "$0 $- ${OWN-}"; set -o; grep SigIgn /proc/self/status; env | sort"#;
    let hook = format!(
        r#"{{ sed 's/.*"transcript_path":"\([^"]*\)".*/\1/' | xargs -d '\n' wc -l | grep -c '^[1-9]'; {look}; ls -l /proc/self/fd | grep -Eo '[0-9]+ -> (pipe|socket|anon_inode|.*hooktrace-)'; }} >>"$SEEN""#
    );
    let command = format!(r#"{{ {look}; }} >"$SEEN.command""#);
    let expect = "expect.stdin.Stop.hook_event_name = 'Stop'";
    let scenario = format!(
        "allow_write = ['.']\nsetup = 'echo OWN=read | tee \"$HOME/.zshenv\" \"$HOME/own\" \"$HOME/.bashrc\" >.zshenv'\n\
         hook = [{{ event = 'Stop', command = {hook:?} }}]\n[env]\nSEEN = {:?}\n{env}\n\
         [[turn]]\nprompt = 'Hi.'\nmodel = [{{ shell = {command:?} }}, {{ say = 'Done.' }}]\n",
        desk.path("seen")
    );
    let varying = regex::Regex::new(r"hooktrace-\w{6}|codex-arg0\w{6}|127.0.0.1:\d+|[0-9a-f-]{36}").unwrap();
    let [observed, stock] = [(expect, &[][..]), ("", &["--stock", "--no-observe"])].map(|(expect, arguments)| {
        desk.write("a.toml", scenario.clone() + expect).write("seen", "");
        hooktrace().args(["run", "--no-snapshots"]).args(arguments).assert().success();
        varying.replace_all(&desk.read("seen"), "…").into_owned()
    });
    assert!(observed.starts_with("1\n"), "the transcript must be a real file: {observed}");
    assert!(observed.contains("\n0 -> pipe\n"), "descriptors must be listed: {observed}");
    assert!(observed == stock, "{}", internal::diff(&stock, &observed));

    // The speed-ups change how Codex starts a command, so both of these runs have them.
    let [observed, unobserved] = [&[][..], &["--no-observe"]].map(|arguments| {
        desk.write("seen.command", "");
        hooktrace().args(["run", "--no-snapshots"]).args(arguments).assert().success();
        varying.replace_all(&desk.read("seen.command"), "…").into_owned()
    });
    assert!(observed.contains("CODEX_THREAD_ID=…"), "{observed}");
    assert!(observed == unobserved, "{}", internal::diff(&unobserved, &observed));
}

#[rstest]
#[case::plain("")]
#[case::thread_id("CODEX_THREAD_ID = 'x'")]
#[case::own_startup_file("BASH_ENV = '$HOME/own'\nZDOTDIR = '.'")]
#[case::posix("POSIXLY_CORRECT = ''\nBASH_ENV = '$HOME/own'")]
#[case::pedantic("POSIX_PEDANTIC = '1'")]
#[case::options("SHELLOPTS = 'posix:privileged:allexport:nounset'\nBASHOPTS = 'nullglob'")]
#[case::ssh("SSH_CLIENT = '192.0.2.1 1 22'")]
#[case::ssh2("SSH2_CLIENT = \"it's $(odd)\"")]
fn a_hook_is_observed_and_sees_what_it_would_unobserved(#[case] env: &str) {
    let desk = Desk::new();
    assert_observed_and_unchanged(&desk, || desk.hooktrace(&[]), env);
}

#[rstest]
#[case::zsh("zsh", "")]
#[case::zsh_with_its_own_folder("zsh", "ZDOTDIR = '.'\nBASH_ENV = 'own'\nCODEX_THREAD_ID = 'x'")]
#[case::one_that_codex_does_not_know("/usr/bin/fish", "")]
#[ignore = "needs zsh and a mount namespace"]
fn a_hook_is_observed_in_another_account(#[case] shell: &str, #[case] env: &str) {
    let desk = Desk::new();
    assert_observed_and_unchanged(&desk, || in_account(&desk, shell), env);
    assert!(desk.read("seen").contains(if shell == "zsh" { "/zsh " } else { "/bash " }));
}

const FAILING: &str = "hook = [{ event = 'Stop', command = 'cat >/dev/null; exit 1' }]\nturn = [{ prompt = 'Hi.' }]";

#[rstest]
#[case::sh("sh", "is neither bash nor zsh")]
#[case::zsh_that_reads_no_file("./zsh", "does not read the start-up file")]
#[ignore = "needs zsh and a mount namespace"]
fn an_account_that_cannot_be_observed_is_named(#[case] shell: &str, #[case] reason: &str) {
    let desk = Desk::new();
    desk.write("a.toml", FAILING).write_program("zsh", "#!/bin/sh\nexec zsh -f \"$@\"");
    let shell = shell.strip_prefix("./").map_or(shell.into(), |name| desk.path(name).display().to_string());
    in_account(&desk, &shell).arg("run").assert().code(1).says(&["not observed, because", reason]);
}

#[test]
fn a_dotenv_that_blinds_the_observer_is_named() {
    let desk = Desk::new();
    desk.write("a.toml", format!("setup = 'echo export POSIXLY_CORRECT=1 >\"$CODEX_HOME/.env\"'\n{FAILING}"));
    desk.hooktrace(&["run"]).assert().code(1).says(&["because .env in Codex's home sets POSIXLY_CORRECT"]);
}

#[test]
fn a_hook_that_blinds_the_observer_is_known() {
    let blinds = r#"{ event = 'SessionStart', command = 'cat >/dev/null; rm -r "$HOME/../observed"' }"#;
    let hooks = format!("hook = [{blinds}, {{ name = 'late', event = 'Stop', async = true, command = 'cat' }}]");
    let desk = Desk::new();
    desk.write("a.toml", format!("{hooks}\nturn = [{{ prompt = 'Hi.', expect.hooks.late = 'never' }}]"));
    desk.hooktrace(&["run", "--no-snapshots"]).assert().code(1).says(&["`observed` folder was removed"]);
}

/// The files of a kept sandbox's `observed/` whose names end in `ending`.
fn observed(desk: &Desk, ending: &str) -> Vec<String> {
    let folder = format!(".tmp/{}/observed", desk.list(".tmp")[0]);
    let names = desk.list(&folder).into_iter().filter(|name| name.ends_with(ending));
    names.map(|name| desk.read(&format!("{folder}/{name}"))).collect()
}

#[rstest]
fn a_large_stdin_and_the_output_are_kept_as_they_were(#[values(OLD, NEW)] release: &str) {
    let desk = Desk::new();
    let hook = format!("cat >{}; echo café >&2", shlex::try_quote(desk.path("got").to_str().unwrap()).unwrap());
    // Each quote takes two bytes in the payload.
    let turn = format!("turn = [{{ prompt = '{}' }}]", "\"".repeat(600_000));
    desk.write("a.toml", format!("hook = [{{ event = 'UserPromptSubmit', command = {hook:?} }}]\n{turn}"));
    desk.hooktrace_with_access(&["run", "--no-snapshots", "--keep", "--codex", release]).assert().success();

    assert!(desk.read("got").len() > 1 << 20);
    assert!(observed(&desk, ".stdin") == [desk.read("got")]);
    assert_eq!(observed(&desk, ".stderr"), ["café\n"]);
}

/// An old release fails a hook that exits before all of the payload has gone into the pipe.
#[rstest]
#[case::fits("head -c 10", 60_000, 0)]
#[case::just_too_large("head -c 10", 70_000, 1)]
#[case::read_far_enough("head -c 50000", 100_000, 0)]
#[case::not_read_far_enough("head -c 100000", 200_000, 1)]
fn a_hook_that_reads_a_part_of_its_stdin_fares_as_it_would_unobserved(
    #[case] read: &str,
    #[case] length: usize,
    #[case] code: i32,
) {
    // The pause gives Codex the time to write all that it can.
    let hook = format!("hook = [{{ event = 'UserPromptSubmit', command = '{read} >/dev/null; sleep 0.5' }}]");
    let desk = Desk::new();
    desk.write("a.toml", format!("{hook}\nturn = [{{ prompt = '{}' }}]", "x".repeat(length)));
    for arguments in [&[][..], &["--no-observe"]] {
        desk.hooktrace(&["run", "--no-snapshots", "--codex", OLD]).args(arguments).assert().code(code);
    }
}

/// An old release kills only the process that it started, which is the tap.
#[test]
fn a_hook_dies_when_it_times_out() {
    let hooks =
        "hook = [{ event = 'SessionStart', timeout = 1, command = 'cat >/dev/null; echo $$ >id; exec sleep 600' }]";
    let turns =
        "turn = [{ prompt = 'Hi.' }, { prompt = 'Hi.', before = 'timeout 30 tail --pid \"$(cat id)\" -s 0.01 -f id' }]";
    let desk = Desk::new();
    desk.write("a.toml", format!("allow = ['hook-failed']\n{hooks}\n{turns}"));
    desk.hooktrace(&["run", "--no-snapshots", "--codex", OLD]).assert().success();
}

/// Each flood is larger than a pipe, so a tap that waited on one stream would stall the other.
/// Codex trims the blanks, and the model gets what follows them.
#[rstest]
#[case::stdout_after_stderr("flood >&2; flood; echo last-words")]
#[case::stderr_after_stdout("flood; flood >&2; echo last-words >&2; exit 2")]
#[case::both_at_once("flood >&2 & flood; wait; echo last-words")]
#[case::stdout_alone("exec 2>&-; flood; echo last-words")]
fn what_follows_a_flood_reaches_the_model(#[case] script: &str) {
    let event = if script.ends_with("exit 2") { "PreToolUse" } else { "SessionStart" };
    let command = format!("cat >/dev/null; flood() {{ head -c 500000 /dev/zero | tr '\\0' ' '; }}; {script}");
    let turn =
        "{ prompt = 'Hi.', model = [{ shell = 'true' }, { say = 'Done.' }], expect.model_sees = ['last-words'] }";
    let scenario = format!("hook = [{{ event = '{event}', command = {command:?} }}]\nturn = [{turn}]");
    Desk::new().write("a.toml", scenario).hooktrace(&["run", "--no-snapshots"]).assert().success();
}

/// Codex drops this report only now and then, under load, so a filter behind the real one does it here.
#[test]
fn a_dropped_report_of_session_end_changes_no_trace() {
    let endings = ["true", "exit 1", "echo no >&2; exit 2", "kill -9 $$", "sleep 30", "sleep 30 &"];
    let desk = Desk::new();
    let hooks = hooks_json(&endings.map(|ending| ("SessionEnd", "", ending)));
    desk.write("hooks.json", hooks.replace(r#""timeout":3"#, r#""timeout":60"#));
    desk.write("a.toml", "hooks_file = 'hooks.json'\nallow = ['hook-failed', 'warning']\n[[turn]]\nprompt = 'Hi.'\n[[turn]]\naction = 'archive'\nexpect.hook_says.SessionEnd = 'timed out after 3s'");
    let real = Codex::release(NEW).unwrap();
    let real = shlex::try_quote(real.path().to_str().unwrap()).unwrap();
    desk.write_program(
        "codex",
        format!("#!/bin/sh\n{real} \"$@\" | grep --line-buffered -v 'hook/completed.*sessionEnd'"),
    );
    desk.hooktrace(&["run", "a.toml", "--bless"]).assert().success();

    let mut filtered = desk.hooktrace(&["run", "a.toml"]);
    filtered.env_remove("CODEX_VERSIONS").env("CODEX_BIN", desk.path("codex"));
    filtered.assert().success().says(&["note[inferred-result]", "1 passed"]);
}

/// Runs a scenario with hooks of one event, each given as its TOML fields, and `rest`.
fn run_with(event: &str, hooks: &[&str], rest: &str) -> Assert {
    let hooks: Vec<_> = hooks.iter().map(|fields| format!("{{ event = '{event}', {fields} }}")).collect();
    let desk = Desk::new();
    desk.write("a.toml", format!("hook = [{}]\n{rest}", hooks.join(", "))).hooktrace(&["run", "--bless"]).assert()
}

#[test]
fn a_run_at_a_restart_is_not_taken_for_a_reported_one() {
    let fails_the_second_time = "name = 'end', command = 'cat >/dev/null; mkdir ended 2>/dev/null'";
    let rest = "allow = ['hook-failed']\nturn = [{ prompt = 'Hi.' }, { thread = 'resume', action = 'archive' }]";
    run_with("SessionEnd", &[fails_the_second_time], rest)
        .success()
        .says(&["end (user)  unreported, exit 0", "end (user)  failed"]);
}

#[test]
fn an_async_hook_that_meets_the_deadline_is_named() {
    let hook = "name = 'slow', async = true, command = 'cat >/dev/null; echo began >&2; sleep 600'";
    let rest = "deadline = 5\nturn = [{ prompt = 'Hi.', expect.hooks.slow = 'completed' }]";
    let report = run_with("SessionStart", &[hook], rest).code(1);
    report.says(&["awaited the end of an async hook", "hook `slow`", "ended:   killed\n", "stderr:  began"]);
}

#[test]
fn a_hooks_own_error_is_not_taken_for_one_of_codex() {
    let hook = "command = 'cat >/dev/null; echo no mcp.json, so the sync timed out >&2; exit 1'";
    let rest = "allow = ['hook-failed']\nturn = [{ prompt = 'Hi.' }, { action = 'archive' }]";
    run_with("SessionEnd", &[hook], rest).success().says(&["error: no mcp.json, so the sync timed out"]);
}

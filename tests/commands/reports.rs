//! Where results go, and what must never go with them.

use std::{fs::File, io::Read, os::unix::process::ExitStatusExt, process::Stdio};

use nix::{
    sys::{
        signal::{Signal, kill},
        stat::Mode,
    },
    unistd::{Pid, mkfifo},
};
use predicates::str::contains;
use rstest::rstest;
use serde_json::{Value, json};

use crate::desk::{Desk, Printed, binary, hooks_json, in_checkout};

const SCENARIO: &str = "hooks_file = 'hooks.json'\nturn = [{ prompt = 'Hi.' }]";

/// The lines that GitHub's runner would take for commands.
fn commands_in(log: &[u8]) -> Vec<&str> {
    let lines = std::str::from_utf8(log).unwrap().split(['\n', '\r']);
    lines.filter(|line| line.trim_start().starts_with("::") || line.contains("##[")).collect()
}

#[rstest]
#[case::check(&["check", "--quick", "hooks.json", "--show-io"], 1)]
#[case::run(&["run", "--no-snapshots"], 1)]
#[case::as_json(&["drive", "hooks.json", "--json"], 1)]
#[case::a_failed_setup(&["drive", "--setup", "sh \"$SCRIPT\""], 2)]
fn a_ci_runner_obeys_nothing_that_a_hook_prints(#[case] arguments: &[&str], #[case] code: i32) {
    let desk = Desk::new();
    desk.write(
        "print.sh",
        r"printf 'first\n::error::one\n \t::add-mask::two\nsee ##[error]three\r::error::four' >&2; exit 1",
    );
    desk.write("hooks.json", hooks_json(&[("Stop", "", "sh \"$SCRIPT\"")])).write("a.toml", SCENARIO);

    let script = format!("SCRIPT={}", desk.path("print.sh").display());
    let output = desk.hooktrace(arguments).args(["--env", &script]).assert().code(code).get_output().clone();

    let log = [output.stdout, output.stderr].concat();
    assert_eq!(commands_in(&log), [""; 0]);
    let log = String::from_utf8(log).unwrap();
    assert!(["error::one", "add-mask::two", "error]three"].iter().all(|it| log.contains(it)), "{log}");
}

#[test]
fn a_fault_is_annotated_at_its_line_and_fails_its_own_junit_case() {
    let desk = Desk::new();
    let hooks = r#"{"hooks": {
        "SessionStart": [{"hooks": [{"type": "command", "statusMessage": "a|b", "command": "cat >/dev/null"}]}],
        "PreToolUse": [{"matcher": "^frobnicate$", "hooks": [{"type": "command", "statusMessage": "idle", "command": "true"}]}],
        "Stop": [{"hooks": [{"type": "command", "statusMessage": "lint", "command": "cat >/dev/null; echo '::error::100%' >&2; exit 1"}]}]
    }}"#;
    desk.write("my, plugin/.codex-plugin/plugin.json", r#"{"name":"p"}"#).write("my, plugin/hooks/hooks.json", hooks);

    let mut command = desk.hooktrace(&["check", "--quick", "my, plugin", "--junit", "out/check.xml", "--json"]);
    let checked = command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", "summary.md").assert().code(1);

    assert_eq!(checked.json()["ok"], false);
    let [annotation] = commands_in(&checked.get_output().stderr)[..] else { panic!("{:?}", checked.get_output()) };
    assert!(
        annotation.starts_with("::error file=my%2C plugin/hooks/hooks.json,line=4,title=hook-failed"),
        "{annotation}"
    );
    assert!(annotation.contains("100%25"), "{annotation}");
    let summary = desk.read("summary.md");
    assert!(summary.contains("\n| a\\|b | SessionStart |") && summary.contains("**hook-failed"), "{summary}");

    let xml = desk.read("out/check.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let cases = junit.descendants().filter(|node| node.has_tag_name("testcase")).map(|case| {
        let ending = ["failure", "skipped"].into_iter().find(|tag| case.children().any(|it| it.has_tag_name(*tag)));
        format!("{}: {}", case.attribute("name").unwrap().split("::").next().unwrap(), ending.unwrap_or("passed"))
    });
    let mut cases: Vec<_> = cases.collect();
    cases.sort();
    assert_eq!(cases, ["PreToolUse idle: skipped", "SessionStart a|b: skipped", "Stop lint: failure"]);
}

#[test]
fn the_summary_of_a_pass_lists_the_hooks_after_what_was_there() {
    let (desk, plugin) = (Desk::new(), in_checkout("docs/example-plugin"));
    desk.write("summary.md", "An earlier command's.\n");

    let mut command = desk.hooktrace(&["check", &plugin, "--github", "--strict", "--shell", "git push --force"]);
    command.env("GITHUB_STEP_SUMMARY", "summary.md").assert().success().stderr("");

    let summary = desk.read("summary.md");
    let steady = regex::Regex::new(r"[0-9]+ ms| \(model [^)]+\)").unwrap().replace_all(&summary, "");
    insta::assert_snapshot!(steady, @r"
    An earlier command's.
    ## hooktrace

    Codex 0.177.3: 2 of 2 hooks ran: 2 acted; no fault

    The trust is hooktrace's own. A user must give theirs; \`hooktrace doctor\` shows whether they have.

    | HOOK | EVENT | DECLARED IN | RAN | STATUS | RESULT | TIME |
    |---|---|---|---|---|---|---|
    | brief | SessionStart startup\|clear\|compact | hooks/hooks.json | 5 | completed | acted: added context |  |
    | guard | PreToolUse Bash | hooks/hooks.json | 1 | blocked | acted: refused the call |  |

    ### The model's calls:

    |  |  |
    |---|---|
    | shell: git push --force | refused by \`guard\`: Forced pushes are not allowed here |
    | patch: Add hooktrace\_probe.py | ran |

    ### What the hooks said:

    |  |  |
    |---|---|
    | brief | context: Never force a push. |
    | guard | feedback: Forced pushes are not allowed here |
    ");
}

#[rstest]
#[case::check(&["check", "--quick", "hooks.json", "--show-io"])]
#[case::run(&["run", "--no-snapshots", "--show-io", "--json"])]
fn a_variable_that_is_passed_on_is_a_secret_whatever_its_name(#[case] arguments: &[&str]) {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", "printenv PLAIN >&2; exit 1")])).write("a.toml", SCENARIO);

    let mut command = desk.hooktrace(arguments);
    command.args(["--env", "PLAIN", "--junit", "junit.xml", "--github"]).env("PLAIN", "made-up-7731");
    let output = command.env("GITHUB_STEP_SUMMARY", "summary.md").assert().code(1).get_output().clone();

    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let journal = desk.read(&format!(".tmp/{}/journal.json", desk.list(".tmp")[0]));
    for shown in [stdout, stderr, desk.read("junit.xml"), desk.read("summary.md"), journal] {
        assert!(shown.contains("[env PLAIN]") && !shown.contains("made-up"), "{shown}");
    }
}

#[test]
fn hiding_a_secret_leaves_the_keys_and_the_verdict_of_a_report() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("SessionStart", "", "echo $A_KEY $B_KEY")]));
    let secrets = ["--env", "A_KEY=hooks", "--env", "B_KEY=status"];

    let report = desk.hooktrace(&["drive", "hooks.json", "--json"]).args(secrets).assert().success().json();

    let run = &report["hooks"][1];
    assert_eq!([&run["status"], &run["entries"][0]["text"]], ["completed", "[env A_KEY] [env B_KEY]"]);
}

#[rstest]
#[case::junit_of_run(&["run", "--no-snapshots", "--junit", "a.toml/junit.xml"], "cannot write a.toml/junit.xml")]
#[case::junit_of_check(&["check", "--quick", "hooks.json", "--junit", "."], "cannot write .")]
#[case::snapshots(&["run", "--bless", "--snapshots", "a.toml/kept"], "cannot write snapshots to a.toml/kept")]
#[case::summary(&["check", "--quick", "hooks.json", "--github"], "cannot write a.toml/summary.md")]
fn an_output_that_cannot_be_written_is_refused_before_any_run(#[case] arguments: &[&str], #[case] message: &str) {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", "touch \"$MARK\"")])).write("a.toml", SCENARIO);
    let mut command = desk.hooktrace_with_access(arguments);
    command.args(["--env", &format!("MARK={}", desk.path("ran").display())]);
    command.env("GITHUB_STEP_SUMMARY", "a.toml/summary.md").assert().code(2).stderr(contains(message));
    assert!(!desk.path("ran").exists());
}

#[test]
fn an_interrupted_run_reports_what_had_finished() {
    let desk = Desk::new();
    let scenario = |command: &str| {
        format!("hook = [{{ event = 'Stop', command = 'cat >/dev/null; {command}' }}]\nturn = [{{ prompt = 'Hi.' }}]")
    };
    desk.write("a.toml", scenario("true")).write("b.toml", scenario("echo >\"$BEGUN\"; sleep 600"));
    let begun = desk.path("begun");
    mkfifo(&begun, Mode::S_IRWXU).unwrap();
    let mut command = desk.process(binary());
    command.args([
        "run",
        "--no-snapshots",
        "--jobs",
        "1",
        "--json",
        "--junit",
        "junit.xml",
        "--allow-write",
        ".",
        "--env",
    ]);
    let child = command.arg(format!("BEGUN={}", begun.display())).stdout(Stdio::piped()).spawn().unwrap();

    File::open(&begun).unwrap().read_exact(&mut [0]).unwrap();
    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGINT).unwrap();

    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(Signal::SIGINT as i32));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let told = json!([report["ok"], report["interrupted"], report["runs"], report["results"][0]["scenario"]]);
    assert_eq!(told, json!([false, true, 1, "a"]));
    assert_eq!(desk.read("junit.xml").matches("<testcase").count(), 1);
}

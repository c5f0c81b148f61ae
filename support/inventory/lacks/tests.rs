//! Each command here is really run, so that its stderr is the shell's own.

use std::process::{Command, Stdio};

use rstest::rstest;

use super::{Signs, SyntaxCheck};
use crate::{
    domain::{activity::Activity, handler::Handler, lack::Lack},
    inventory::tests::{Fixture, PLUGIN, assert_says},
};

fn fixture() -> Fixture {
    let fixture = Fixture::on(177);
    let files = [
        ("ok.sh", "true\n"),
        ("my hooks/ok.sh", "true\n"),
        ("crlf.sh", "if true; then\r\n  true\r\nfi\r\n"),
        ("crlf-start.sh", "#!/bin/sh\r\ntrue\r\n"),
        ("other-shell.sh", "#!/usr/bin/env no-such-shell\n"),
        ("broken.sh", "if true; then\n"),
        ("broken.py", "def (\n"),
        ("broken.js", "function (\n"),
        ("lint.sh", "bash -n broken.sh || exit 2\n"),
        ("env-file.sh", "echo A=b >>\"$CLAUDE_ENV_FILE\"\n"),
        ("strict.sh", "set -u\necho $TICKET\n"),
        ("own-variable.sh", "LOG=/no/folder\necho >\"$LOG/x\"\n"),
        ("needs-tool.sh", "no-such-tool\n"),
        ("team.py", "import os\nos.environ['TEAM']\n"),
        ("root.js", "require('path').join(process.env.ROOT_DIR, 'x')\n"),
        ("imports.py", "import no_such_module\n"),
        ("imports.js", "require('no-such-package')\n"),
        ("probes.py", "import sys\ntry: import no_such_module\nexcept ImportError as e: print(e, file=sys.stderr)\n"),
        ("tests.py", "import subprocess\nsubprocess.run(['python3', 'imports.py'])\n"),
    ];
    for (name, text) in files {
        fixture.write(&format!("work/{name}"), text);
    }
    fixture
        .write(&format!("{PLUGIN}/hooks/start.sh"), "true")
        .write("source/real.sh", "")
        .link("source/linked.sh", "real.sh");
    fixture
        .write("home/.codex/config.toml", "shell_environment_policy.set.TEAM = 'blue'")
        .link("work/dead.sh", "nowhere");
    fixture
}

/// The lacks before the run, and after it.
fn run(fixture: &Fixture, command: &str) -> [Vec<Lack>; 2] {
    let plugin_root = Some(fixture.root.join(PLUGIN));
    let plugin_source = Some(fixture.root.join("source"));
    let handler = Handler { expanded_command: command.into(), plugin_root, plugin_source, ..Handler::default() };
    let before = fixture.sources.lacks_before_a_run(&handler);
    let mut shell = Command::new("bash");
    shell.args(["-c", command]).env_clear().envs(fixture.sources.variables_of(&handler));
    let said = shell.current_dir(&fixture.sources.cwd).stdin(Stdio::null()).output().unwrap().stderr;
    let said = String::from_utf8_lossy(&said);
    let mut unparsed = fixture.sources.syntax_checks(&handler, &said);
    unparsed.retain(|check| {
        let parsed = Command::new(&check.program).args(&check.arguments).output().unwrap();
        !parsed.status.success() && SyntaxCheck::is_refusal(&String::from_utf8_lossy(&parsed.stderr))
    });
    let activity = Activity { missing_programs: ["no-such-tool".into()].into(), ..Activity::default() };
    [before, fixture.sources.lacks(&handler, &Signs { stderr: &said, activity: &activity, unparsed: &unparsed })]
}

#[track_caller]
fn assert_lack(lacks: &[Lack], is_fatal: bool, expected: &str) {
    assert_eq!(lacks.len(), 1, "{lacks:?}");
    assert_says(&format!("{:?}", lacks[0].need), expected);
    assert_eq!(lacks[0].is_fatal, is_fatal, "{lacks:?}");
}

#[rstest]
#[case("sh gone.sh", r#"File { path: "gone.sh""#)]
#[case("cat >/dev/null; python3 -u gone.py 2>/dev/null || true", r#"File { path: "gone.py""#)]
#[case("node gone.js || echo '{}'", r#"File { path: "gone.js""#)]
#[case("bash -c 'cd \"my hooks\" && exec ./gone.sh'", r#"File { path: "my hooks/gone.sh""#)]
#[case("A=b env B=c timeout 5 sh ~/gone.sh", r#"File { path: "~/gone.sh", hint: Some(SandboxHome) }"#)]
#[case(
    r#"sh "${NONE:-${PLUGIN_ROOT}}/gone.sh""#,
    r#"File { path: "${PLUGIN_ROOT}/gone.sh", hint: Some(SandboxHome) }"#
)]
#[case("no-such-tool hook 2>/dev/null || true", r#"Program { name: "no-such-tool""#)]
#[case("cat | no-such-tool", r#"Program { name: "no-such-tool""#)]
#[case("ok.sh", r#"Program { name: "ok.sh", instead: Some("./ok.sh") }"#)]
#[case("sh OK.sh", r#"File { path: "OK.sh", hint: Some(OtherCase("ok.sh")) }"#)]
#[case("sh dead.sh", r#"File { path: "dead.sh", hint: Some(DanglingLink("nowhere")) }"#)]
#[case(
    "sh $PLUGIN_ROOT/linked.sh",
    r#"File { path: "${PLUGIN_ROOT}/linked.sh", hint: Some(DroppedLink("linked.sh")) }"#
)]
#[case(
    "sh hooks/start.sh",
    r#"File { path: "hooks/start.sh", hint: Some(Elsewhere("${PLUGIN_ROOT}/hooks/start.sh")) }"#
)]
#[case(r#"sh "$CLAUDE_PROJECT_DIR"/ok.sh"#, r#"Variable { name: "CLAUDE_PROJECT_DIR", wanted: Some("/ok.sh")"#)]
#[case(r#"sh "$(git rev-parse --show-toplevel)/ok.sh""#, r#"Repository { wanted: Some("/ok.sh") }"#)]
#[case("sh '~/ok.sh'", r#"Expansion("~/ok.sh")"#)]
#[case("sh ./my hooks/ok.sh", r#"Quotes("./my hooks/ok.sh")"#)]
#[case("D='my hooks'; sh $D/ok.sh", r#"Quotes("my hooks/ok.sh")"#)]
#[case("./ok.sh", r#"Executable("ok.sh")"#)]
#[case("./crlf-start.sh", r#"UnixLineEnds("crlf-start.sh")"#)]
#[case("./other-shell.sh", r#"Interpreter { script: "other-shell.sh", name: "no-such-shell" }"#)]
fn what_cannot_start_is_seen_without_a_run(#[case] command: &str, #[case] expected: &str) {
    for lacks in run(&fixture(), command) {
        assert_lack(&lacks, true, expected);
    }
}

#[rstest]
#[case("sh ok.sh; sh gone.sh || true", true, r#"File { path: "gone.sh""#)]
#[case("sh broken.sh", true, r#"Syntax { script: "broken.sh", interpreter: "sh", is_for_bash: false }"#)]
#[case("python3 broken.py", true, r#"Syntax { script: "broken.py", interpreter: "python", is_for_bash: false }"#)]
#[case("node broken.js", true, r#"Syntax { script: "broken.js", interpreter: "node", is_for_bash: false }"#)]
#[case("echo 'a", true, "CommandSyntax")]
#[case("python3 imports.py || true", true, r#"Import { name: "no_such_module""#)]
#[case("node imports.js", true, r#"Import { name: "no-such-package""#)]
#[case("python3 -m no_such_module", true, r#"Import { name: "no_such_module""#)]
#[case("touch ran; no-such-tool || true", false, r#"Program { name: "no-such-tool""#)]
#[case(". ./gone.sh; sh ok.sh", false, r#"File { path: "gone.sh""#)]
#[case("bash env-file.sh", false, r#"Variable { name: "CLAUDE_ENV_FILE""#)]
#[case("sh env-file.sh", false, r#"Variable { name: "CLAUDE_ENV_FILE""#)]
#[case(r#"echo A=b >>"$CLAUDE_ENV_FILE""#, false, r#"Variable { name: "CLAUDE_ENV_FILE""#)]
#[case("bash strict.sh", false, r#"Variable { name: "TICKET""#)]
#[case("python3 team.py", false, r#"Variable { name: "TEAM""#)]
#[case("bash strict.sh || no-such-tool strict.sh", false, r#"Variable { name: "TICKET""#)]
#[case("sh gone.sh || sh lost.sh", true, r#"File { path: "lost.sh""#)]
#[case("node root.js", false, r#"Variable { name: "ROOT_DIR""#)]
#[case("sh needs-tool.sh", false, r#"AtLine { script: "needs-tool.sh", line: 1, need: Program { name: "no-such-tool""#)]
#[case(
    "bash own-variable.sh",
    false,
    r#"AtLine { script: "own-variable.sh", line: 2, need: File { path: "/no/folder/x""#
)]
fn stderr_leads_to_a_fact(#[case] command: &str, #[case] is_fatal: bool, #[case] expected: &str) {
    let [before, after] = run(&fixture(), command);
    assert_eq!(before, []);
    assert_lack(&after, is_fatal, expected);
}

#[rstest]
fn a_sound_hook_lacks_nothing(
    #[values(
        "cat >/dev/null; sh ok.sh",
        "sh 'my hooks/ok.sh' >>new.log 2>&1",
        r#"cd "$PLUGIN_ROOT" && sh hooks/start.sh"#,
        "bash -n broken.sh || exit 2",
        "bash -n gone.sh || exit 2",
        "sh lint.sh",
        "python3 -m py_compile broken.py",
        "echo 'ok.sh: syntax error' >&2; sh ok.sh",
        "[ -f gone.sh ] && sh gone.sh",
        "if [ -x ./gone.sh ]; then ./gone.sh; fi",
        "command -v no-such-tool || { echo 'no-such-tool: not found' >&2; exit 0; }; no-such-tool",
        "no-such-tool || sh ok.sh",
        "sh ok.sh || no-such-tool",
        ". ./gone.sh 2>/dev/null; sh ok.sh",
        "echo context; no-such-tool 2>/dev/null || true",
        "echo true >made.sh; sh made.sh; rm made.sh",
        "cp ok.sh copy.sh && sh copy.sh",
        "f() { true; }; f",
        "f() { cat optional.conf; }; f",
        "case x in a) true;; esac; cat optional.conf",
        "sh <<END\nno-such-tool 2>/dev/null\nEND",
        r#"sh "$(echo ok.sh)"; sh o*k.sh"#,
        "echo $NONE; node -e 0",
        "python3 probes.py",
        "python3 tests.py"
    )]
    command: &str,
) {
    assert_eq!(run(&fixture(), command), [[], []]);
}

#[test]
fn windows_line_ends_are_fatal_once_the_shell_stumbles() {
    let [before, after] = run(&fixture(), "sh crlf.sh");
    assert_lack(&before, false, r#"UnixLineEnds("crlf.sh")"#);
    assert_lack(&after, true, r#"UnixLineEnds("crlf.sh")"#);
}

#[test]
fn a_path_from_the_projects_root_fails_in_a_subfolder() {
    let mut fixture = fixture();
    fixture.sources.cwd.push("my hooks");
    assert_lack(
        &run(&fixture, "sh strict.sh")[0],
        true,
        r#"File { path: "strict.sh", hint: Some(Elsewhere("$(git rev-parse --show-toplevel)/strict.sh")) }"#,
    );
}

#[test]
fn a_folder_that_is_gone_stops_every_loaded_hook() {
    let mut fixture = fixture();
    fixture.sources.cwd.push("gone");
    let unloaded = Handler { ..Handler::default() };
    assert_eq!(fixture.sources.lacks_before_a_run(&unloaded), []);
    let loaded = Handler { expanded_command: "true".into(), ..unloaded };
    assert_lack(&fixture.sources.lacks_before_a_run(&loaded), true, "SessionFolder");
}

//! Each command here is really run, so that its stderr is the shell's own.

use std::process::{Command, Stdio};

use rstest::rstest;

use crate::{
    domain::handler::{Handler, Lack},
    inventory::fixture::{Fixture, PLUGIN, assert_says},
};

fn fixture() -> Fixture {
    let mut fixture = Fixture::on(177);
    fixture.sources.plugin = Some(("demo@shop".into(), fixture.root.join("source")));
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
    let handler =
        Handler { kind: "command".into(), expanded_command: command.into(), plugin_root, ..Handler::default() };
    let before = fixture.sources.lacks(&handler, "");
    let mut shell = Command::new("bash");
    shell.args(["-c", command]).env_clear().envs(fixture.sources.variables_of(&handler));
    let said = shell.current_dir(&fixture.sources.cwd).stdin(Stdio::null()).output().unwrap().stderr;
    [before, fixture.sources.lacks(&handler, &String::from_utf8_lossy(&said))]
}

#[track_caller]
fn assert_lack(lacks: &[Lack], is_fatal: bool, expected: &str) {
    assert_eq!(lacks.len(), 1, "{lacks:?}");
    assert_says(&lacks[0].text, expected);
    assert_eq!(lacks[0].is_fatal, is_fatal, "{lacks:?}");
}

#[rstest]
#[case("sh gone.sh", "gone.sh is not there")]
#[case("cat >/dev/null; python3 -u gone.py 2>/dev/null || true", "gone.py is not there")]
#[case("node gone.js || echo '{}'", "gone.js is not there")]
#[case("bash -c 'cd \"my hooks\" && exec ./gone.sh'", "my hooks/gone.sh is not there")]
#[case("A=b env B=c timeout 5 sh ~/gone.sh", "~/gone.sh is not there, and in this run HOME is the sandbox's")]
#[case(r#"sh "${NONE:-${PLUGIN_ROOT}}/gone.sh""#, "${PLUGIN_ROOT}/gone.sh is not there")]
#[case("no-such-tool hook 2>/dev/null || true", "`no-such-tool` is not on PATH")]
#[case("cat | no-such-tool", "`no-such-tool` is not on PATH")]
#[case("ok.sh", "write \"./ok.sh\"")]
#[case("sh OK.sh", "the file is ok.sh")]
#[case("sh dead.sh", "a link to nowhere")]
#[case("sh $PLUGIN_ROOT/linked.sh", "linked.sh is a symbolic link")]
#[case("sh hooks/start.sh", "write \"${PLUGIN_ROOT}/hooks/start.sh\"")]
#[case(r#"sh "$CLAUDE_PROJECT_DIR"/ok.sh"#, "the variable CLAUDE_PROJECT_DIR is not set")]
#[case(r#"sh "$(git rev-parse --show-toplevel)/ok.sh""#, "outside a git repository")]
#[case("sh '~/ok.sh'", "its quotes keep")]
#[case("sh ./my hooks/ok.sh", "./my hooks/ok.sh holds a space")]
#[case("D='my hooks'; sh $D/ok.sh", "holds a space")]
#[case("./ok.sh", "`chmod +x`")]
#[case("./crlf-start.sh", "Windows line ends")]
#[case("./other-shell.sh", "asks for `no-such-shell`")]
fn what_cannot_start_is_seen_without_a_run(#[case] command: &str, #[case] expected: &str) {
    for lacks in run(&fixture(), command) {
        assert_lack(&lacks, true, expected);
    }
}

#[rstest]
#[case("sh ok.sh; sh gone.sh || true", true, "gone.sh is not there")]
#[case("sh broken.sh", true, "sh cannot parse broken.sh")]
#[case("python3 broken.py", true, "python cannot parse broken.py")]
#[case("node broken.js", true, "node cannot parse broken.js")]
#[case("echo 'a", true, "cannot parse its command")]
#[case("python3 imports.py || true", true, "`no_such_module` is not in the plugin")]
#[case("node imports.js", true, "an import is missing: `no-such-package`")]
#[case("python3 -m no_such_module", true, "an import is missing")]
#[case("touch ran; no-such-tool || true", false, "`no-such-tool` is not on PATH")]
#[case(". ./gone.sh; sh ok.sh", false, "gone.sh is not there")]
#[case("bash env-file.sh", false, "CLAUDE_ENV_FILE is not set")]
#[case("sh env-file.sh", false, "CLAUDE_ENV_FILE is not set")]
#[case(r#"echo A=b >>"$CLAUDE_ENV_FILE""#, false, "CLAUDE_ENV_FILE is not set")]
#[case("bash strict.sh", false, "TICKET is not set")]
#[case("python3 team.py", false, "`shell_environment_policy` in $CODEX_HOME/config.toml")]
#[case("bash strict.sh || no-such-tool strict.sh", false, "TICKET is not set")]
#[case("sh gone.sh || sh lost.sh", true, "lost.sh is not there")]
#[case("node root.js", false, "ROOT_DIR is not set")]
#[case("sh needs-tool.sh", false, "line 1 of needs-tool.sh calls `no-such-tool`")]
#[case("bash own-variable.sh", false, "/no/folder/x is not there")]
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
    assert_lack(&before, false, "crlf.sh has Windows line ends");
    assert_lack(&after, true, "crlf.sh has Windows line ends");
}

#[test]
fn a_path_from_the_projects_root_fails_in_a_subfolder() {
    let mut fixture = fixture();
    fixture.sources.cwd.push("my hooks");
    assert_lack(&run(&fixture, "sh strict.sh")[0], true, "write \"$(git rev-parse --show-toplevel)/strict.sh\"");
}

#[test]
fn a_folder_that_is_gone_stops_every_loaded_hook() {
    let mut fixture = fixture();
    fixture.sources.cwd.push("gone");
    let unloaded = Handler { kind: "command".into(), ..Handler::default() };
    assert_eq!(fixture.sources.lacks(&unloaded, ""), []);
    let loaded = Handler { expanded_command: "true".into(), ..unloaded };
    assert_lack(&fixture.sources.lacks(&loaded, ""), true, "gone is gone");
}

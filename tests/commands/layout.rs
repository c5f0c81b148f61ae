//! How reports read on a terminal and in a pipe.

use std::{fs::File, io::Read};

use rstest::rstest;

use crate::desk::{Desk, Printed, binary, hooks_json};

fn with_a_wordy_crash() -> Desk {
    let desk = Desk::new();
    let command = format!("echo '{}' >&2; exit 1", "a long complaint ".repeat(40));
    desk.write("hooks.json", hooks_json(&[("SessionStart", "", &command)]));
    desk
}

/// What `check` shows on a terminal of 70 columns.
fn on_a_terminal(variables: &[(&str, &str)]) -> String {
    let size = nix::pty::Winsize { ws_row: 24, ws_col: 70, ws_xpixel: 0, ws_ypixel: 0 };
    let (desk, terminal) = (with_a_wordy_crash(), nix::pty::openpty(&size, None).unwrap());
    let mut command = desk.process(binary());
    command.args(["check", "hooks.json"]).env("TERM", "xterm").env_remove("NO_COLOR").envs(variables.iter().copied());
    let mut child = command.stdout(terminal.slave).spawn().unwrap();
    drop(command);
    let mut shown = Vec::new();
    // A terminal ends with an error once nothing holds its other side.
    File::from(terminal.master).read_to_end(&mut shown).ok();
    assert_eq!(child.wait().unwrap().code(), Some(1));
    String::from_utf8(shown).unwrap()
}

#[track_caller]
fn assert_fits(text: &str, width: usize) {
    assert!(text.contains("hook-failed[hook-crashed]") && !text.contains('\x1b'), "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= width), "{text}");
}

#[test]
fn a_terminal_gets_colour() {
    assert!(on_a_terminal(&[]).contains("\x1b[91m"));
}

#[test]
fn no_color_is_heeded_and_no_line_is_wider_than_the_terminal() {
    assert_fits(&on_a_terminal(&[("NO_COLOR", "1")]), 70);
}

#[test]
fn a_pipe_gets_plain_lines_of_120_columns() {
    assert_fits(&with_a_wordy_crash().hooktrace(&["check", "hooks.json"]).assert().code(1).text(), 120);
}

#[test]
fn five_small_failures_fit_two_screens_and_end_with_their_list() {
    let desk = Desk::new();
    for name in ["a", "b", "c", "d", "e"] {
        let hook = "[[hook]]\nname = 'guard'\nevent = 'PreToolUse'\ncommand = 'cat >/dev/null'\n";
        let turn = "[[turn]]\nprompt = 'Go.'\nmodel = [{ shell = 'true' }]\nexpect.hooks.guard = 'blocked'\n";
        desk.write(&format!("{name}.toml"), format!("{hook}{turn}"));
    }
    let report = desk.hooktrace(&["run", ".", "--no-snapshots"]).assert().code(1).text();
    assert!(report.lines().count() <= 100, "{report}");
    let end = report.lines().rev().take(8).collect::<String>();
    assert_eq!(end.matches("unmet-expectation").count(), 5, "{report}");
}

#[rstest]
#[case(&["explain"], "cannot-start")]
#[case(&["explain", "Cannot-Start"], "It fails, as `hook-failed`")]
#[case(&["explain", "hook-failed"], "timed-out")]
fn explain_tells_of_a_rule_or_of_a_kind(#[case] arguments: &[&str], #[case] part: &str) {
    Desk::new().hooktrace(arguments).assert().success().says(&[part]);
}

#[test]
fn explain_suggests_the_rule_that_was_meant() {
    Desk::new()
        .hooktrace(&["explain", "canot-start"])
        .assert()
        .code(2)
        .stderr(predicates::str::contains("`cannot-start`"));
}

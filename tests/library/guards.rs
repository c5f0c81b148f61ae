//! What a PreToolUse guard prints, against its status and against whether the command runs.

use hooktrace::{Event, Fault, Hook, Reply, Scenario, Status, Turn};
use rstest::rstest;

use crate::{NEW, OLD, codex};

const DENY: &str = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"deny","permissionDecisionReason":"no"}}"#;

#[rstest]
#[case::silence("true".into(), Status::Completed, true)]
#[case::exit_2("echo no >&2; exit 2".into(), Status::Blocked, false)]
#[case::deny(format!("echo '{DENY}'"), Status::Blocked, false)]
#[case::deny_after_a_log_line(format!("echo checking; echo '{DENY}'"), Status::Completed, true)]
#[case::deny_with_exit_1(format!("echo '{DENY}'; exit 1"), Status::Failed, true)]
#[tokio::test]
async fn output_decides_status_and_effect(
    #[case] script: String,
    #[case] status: Status,
    #[case] runs: bool,
    #[values(OLD, NEW)] release: &str,
) {
    let guard = Hook::new("guard", Event::PreToolUse, format!("cat >/dev/null; {script}")).matcher("Bash");
    let turn = Turn::new("Make a file.").model([Reply::shell("touch ran"), Reply::say("Done.")]);
    let turn = turn.expect_hook("guard", status).expect_file("ran", runs);
    let scenario = Scenario::new("A guard's output.").hook(guard).allow(Fault::HookFailed).turn(turn);

    let outcome = scenario.run(&codex(release)).await.unwrap();

    outcome.assert_passed();
    assert_eq!(outcome.whole_trace().contains("not run"), !runs);
}

//! One scenario that passes, and the ways of breaking its hooks, each of which must turn it red.

use hooktrace::{Event, Fault, Hook, Outcome, Scenario, Status, Turn};
use rstest::rstest;

use crate::{NEW, OLD, codex};

const RULES: (&str, &str) = ("rules", "echo 'Use tabs.'");
const BRANCH: (&str, &str) = ("branch", "echo 'On main.'");

fn briefing(hooks: [(&str, &str); 2]) -> Scenario {
    let turn = Turn::new("Hello.").expect_hook("SessionStart", Status::Completed).expect_model_sees("Use tabs.");
    let hooks = hooks.map(|(name, script)| Hook::new(name, Event::SessionStart, format!("cat >/dev/null; {script}")));
    hooks.into_iter().fold(Scenario::new("Two hooks brief the model.").turn(turn), Scenario::hook)
}

/// All that a user's test would assert.
fn assert_green(outcome: &Outcome) {
    outcome.assert_passed();
    insta::allow_duplicates! {
        insta::assert_snapshot!(outcome.whole_trace(), @"
        turn 1: Hello.
          sessionStart  rules (user)  completed
            context: Use tabs.
          sessionStart  branch (user)  completed
            context: On main.
          agent: Done.
          completed
        ");
    }
}

#[rstest]
#[tokio::test]
async fn the_same_hooks_in_another_order_give_another_trace(#[values(OLD, NEW)] release: &str) {
    let intact = briefing([RULES, BRANCH]).run(&codex(release)).await.unwrap();
    assert_green(&intact);

    let reordered = briefing([BRANCH, RULES]).run(&codex(release)).await.unwrap();
    assert_eq!(reordered.faults(), []);
    assert_ne!(reordered.whole_trace(), intact.whole_trace());
}

#[rstest]
#[case::untrusted(briefing([RULES, BRANCH]).trust(false), &[Fault::NoHooks, Fault::Untrusted, Fault::Expectation])]
#[case::crashed(briefing([RULES, ("branch", "exit 1")]), &[Fault::HookFailed, Fault::Expectation])]
#[case::emptied(briefing([("rules", ""), BRANCH]), &[Fault::Expectation])]
#[tokio::test]
async fn a_broken_hook_is_a_fault(
    #[case] scenario: Scenario,
    #[case] faults: &[Fault],
    #[values(OLD, NEW)] release: &str,
) {
    assert_eq!(scenario.run(&codex(release)).await.unwrap().faults(), faults);
}

#[tokio::test]
async fn a_failure_tells_all_that_is_needed_to_look_into_it() {
    let outcome = briefing([RULES, ("branch", "echo 'no git here' >&2; exit 1")]).run(&codex(NEW)).await.unwrap();

    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| outcome.assert_passed())).unwrap_err();

    let (report, sandbox) = (panic.downcast::<String>().unwrap(), outcome.codex_home().parent().unwrap().to_owned());
    drop(outcome);
    assert!(sandbox.join("codex-home/hooks.json").is_file());
    std::fs::remove_dir_all(&sandbox).unwrap();
    let parts = [NEW, "stderr: no git here", "trace:", sandbox.to_str().unwrap(), "rerun: cargo nextest run"];
    for part in parts {
        assert!(report.contains(part), "no `{part}` in:\n{report}");
    }
}

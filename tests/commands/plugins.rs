//! Several plugins in one run.

use predicates::str::contains;
use rstest::rstest;

use crate::desk::{Desk, Printed, hooks_json, in_checkout};

fn fixture(name: &str) -> String {
    in_checkout(&format!("tests/scenarios/plugins/fixtures/{name}"))
}

#[test]
fn a_rewrite_that_another_plugins_guard_never_saw_gets_a_note() {
    let arguments = ["drive", &fixture("guard"), "--with", &fixture("rewriter"), "--shell", "true", "--only=hook.sh"];
    Desk::new().hooktrace(&arguments).assert().success().says(&[
        "(plugin guard) completed",
        "note[unguarded-rewrite]: PreToolUse hook `rewriter:hook.sh` rewrote a call, and `guard:hook.sh` never saw",
    ]);
}

#[rstest]
#[case::twice(&fixture("guard"), "two plugins are named `guard`")]
#[case::a_project("app", "it holds hooks, but no plugin")]
#[case::a_file("app/.codex/hooks.json", "name the plugin's folder")]
fn what_cannot_be_installed_beside_a_plugin_is_refused(#[case] further: &str, #[case] cause: &str) {
    let desk = Desk::new();
    desk.write("app/.codex/hooks.json", hooks_json(&[("Stop", "", "true")]));
    desk.hooktrace(&["drive", &fixture("guard"), "--with", further]).assert().code(2).stderr(contains(cause));
}

#[test]
fn a_further_plugin_does_not_stand_in_for_the_one_that_is_checked() {
    let desk = Desk::new();
    let checked =
        desk.write_plugin("p", &[]).hooktrace(&["check", "p", "--quick", "--with", &fixture("guard")]).assert();
    checked.code(2).stderr(contains("no hook of p ran"));
}

//! Bad command lines exit 1 and repeat nothing that was typed.

use predicates::str::{contains, starts_with};
use rstest::rstest;

use crate::fixture::*;

#[rstest]
#[case::nothing(&[], "missing command")]
#[case::unknown_command(&[SECRET], "unknown command")]
#[case::no_paths(&["decide"], "missing argument")]
#[case::one_path(&["apply", SOURCE], "missing argument")]
#[case::no_archive(&["extract", "host"], "missing argument")]
#[case::extra_argument(&["apply", SOURCE, DESTINATION, SECRET], "unknown flag or extra")]
#[case::unknown_flag(&["apply", &format!("--{SECRET}"), SOURCE, DESTINATION], "unknown flag")]
#[case::direction_flag(&["decide", "--direction=in", SOURCE, DESTINATION], "unknown flag")]
#[case::seeding_is_for_apply(&["decide", "--seed-if-dest-absent", SOURCE, DESTINATION], "unknown flag")]
#[case::flag_with_a_value(&["apply", &format!("--explain={SECRET}"), SOURCE, DESTINATION], "empty, repeated or malformed")]
#[case::empty_path(&["extract", "", SOURCE], "empty, repeated or malformed")]
fn a_usage_error_exits_1(#[case] arguments: &[&str], #[case] fault: &str) {
    let homes = Homes::holding(login(NEW), login(OLD));
    let before = homes.tree();
    homes
        .run(arguments)
        .code(1)
        .stdout("")
        .stderr(starts_with(format!("codex-auth-merge: {fault}")))
        .stderr(contains("Usage:"));
    assert_eq!(homes.tree(), before);
}

#[rstest]
#[case(&["--help"], "10 replace, 20 keep")]
#[case(&["apply", "--help"], "--seed-if-dest-absent")]
#[case(&["--version"], env!("CARGO_PKG_VERSION"))]
fn asking_for_help_exits_0(#[case] arguments: &[&str], #[case] text: &str) {
    let assert = Homes::new().run(arguments);
    assert.code(0).stdout(contains(text)).stderr("");
}

#[test]
fn a_path_may_start_with_a_dash_after_the_separator() {
    let homes = Homes::holding("", login(OLD));
    homes.write("-new.json", login(NEW));
    let assert = homes.run(&["decide", "--", "-new.json", DESTINATION]);
    assert.code(10);
}

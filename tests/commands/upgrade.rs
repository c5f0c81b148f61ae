//! `diff`, `bisect` and `tidy`. The ignored tests need releases beyond the default two; `.ci/run` runs them.

use rstest::rstest;
use serde_json::json;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json, in_checkout};

fn reported(name: &str) -> String {
    in_checkout(&format!("tests/scenarios/reported/{name}.toml"))
}

#[test]
fn diff_puts_a_changed_effect_before_a_changed_label() {
    let files =
        ["04_post_exit_2_reads_completed", "06_heredoc_passes_an_edit_guard", "07_log_line_hides_a_deny"].map(reported);
    let diff = Desk::new()
        .hooktrace(&["diff", "--markdown", "--codex", &format!("{OLD},{NEW}")])
        .args(files)
        .assert()
        .code(1)
        .text();
    let headings: Vec<_> = diff.lines().filter(|line| line.starts_with('#')).collect();
    insta::assert_snapshot!(headings.join("\n"), @r"
    ## Codex 0.139.0 → 0.177.3: 1 changed effect and 1 changed label
    ### Effect changed: reported/06\_heredoc\_passes\_an\_edit\_guard
    ### Label changed: reported/04\_post\_exit\_2\_reads\_completed
    ");
    assert!(diff.contains("```diff\n") && diff.contains("\n-    ran\n") && diff.contains("\n+    not run\n"), "{diff}");
}

#[test]
fn bisect_says_so_when_both_ends_are_alike() {
    let file = reported("01_description_key_is_ignored");
    Desk::new()
        .hooktrace(&["bisect", &file, "--good", OLD, "--bad", NEW])
        .assert()
        .code(1)
        .says(&["0.139.0 and 0.177.3 are alike"]);
}

#[rstest]
#[case("02_untrusted_guard_blocks", "0.128.0", "0.131.0", "0.129.0")]
#[case("03_rewrite_is_refused", "0.128.0", "0.131.0", "0.131.0")]
#[case("04_post_exit_2_reads_completed", OLD, "0.141.0", "0.141.0")]
#[ignore = "needs Codex 0.128.0 to 0.131.0, 0.140.0 and 0.141.0"]
fn bisect_ends_with_the_first_release_that_differs(
    #[case] name: &str,
    #[case] good: &str,
    #[case] bad: &str,
    #[case] first: &str,
) {
    let text =
        Desk::new().hooktrace(&["bisect", &reported(name), "--good", good, "--bad", bad]).assert().success().text();
    assert_eq!(text.lines().last(), Some(first));
    assert!(text.contains("\n  +"), "{text}");
}

#[test]
#[ignore = "needs Codex 0.140.0 and 0.141.0"]
fn bisect_follows_the_trace_when_the_verdicts_are_alike() {
    let (desk, scenario) = (Desk::new(), std::fs::read_to_string(reported("04_post_exit_2_reads_completed")).unwrap());
    desk.write("a.toml", scenario.split("[turn.expect]").next().unwrap());
    let found =
        desk.hooktrace(&["bisect", "a.toml", "--good", OLD, "--bad", "0.141.0", "--json"]).assert().success().json();
    assert_eq!(
        json!([found["first"], found["followed"], found["tried"]]),
        json!(["0.141.0", "trace", [OLD, "0.141.0", "0.140.0"]])
    );
}

#[test]
#[ignore = "needs Codex 0.140.0 to 0.143.0"]
fn diff_over_a_range_shows_both_edges() {
    let file = reported("01_description_key_is_ignored");
    let diff = Desk::new().hooktrace(&["diff", &file, "--codex", "0.139.0..0.143.0", "--json"]).assert().code(1).json();
    let edges: Vec<_> =
        diff["changes"].as_array().unwrap().iter().map(|change| json!([change["from"], change["to"]])).collect();
    assert_eq!(edges, [json!([OLD, "0.140.0"]), json!(["0.142.5", "0.143.0"])]);
}

#[test]
fn tidy_folds_equal_neighbours_and_drops_review_notes() {
    let desk = Desk::new();
    desk.write("a.toml", "turn = [{ prompt = 'Hi.' }]");
    for (release, trace) in [("0.99.0", "x"), ("0.100.0", "x"), ("0.101.0", "y")] {
        desk.write(
            &format!("snapshots/a@{release}.snap"),
            format!("---\nsource: x\ndescription: a diff\n---\n{trace}\n"),
        );
    }
    desk.hooktrace(&["tidy"]).assert().success().says(&["1 snapshot folded"]);
    assert_eq!(desk.list("snapshots"), ["a@0.101.0.snap", "a@0.99.0.snap"]);
    assert_eq!(desk.read("snapshots/a@0.101.0.snap"), "---\nsource: hooktrace\n---\ny\n");
}

fn desk_with_a_plugin(event: &str) -> Desk {
    let desk = Desk::new();
    desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("p/hooks/hooks.json", hooks_json(&[(event, "", "true")]));
    desk
}

#[test]
fn diff_takes_a_plugin_that_has_no_scenario() {
    let (desk, releases) = (desk_with_a_plugin("PreModelRequest"), format!("{OLD},{NEW}"));
    desk.hooktrace(&["diff", "p", "--codex", &releases]).assert().code(1).says(&[
        "Effect changed: p\n",
        "true  not-loaded\n",
        "true  completed\n",
        "It fails (not-loaded) on 0.139.0, and passes on 0.177.3.",
    ]);
}

#[test]
#[ignore = "needs Codex 0.140.0 and 0.141.0"]
fn bisect_takes_a_plugin_that_has_no_scenario() {
    let desk = desk_with_a_plugin("Stop");
    desk.write("p/hooks/hooks.json", desk.read("p/hooks/hooks.json").replacen('{', r#"{"description":"x","#, 1));
    let found = desk.hooktrace(&["bisect", "p", "--good", OLD, "--bad", "0.141.0", "--json"]).assert().success().json();
    assert_eq!(json!([found["first"], found["change"]["faults_after"]]), json!(["0.140.0", ["not-loaded"]]));
}

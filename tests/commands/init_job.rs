//! The GitHub Actions job that `init` writes. .ci/node/github.test.js parses it, and plays its steps.

use predicates::str::contains;
use rstest::rstest;
use serde_json::json;

use crate::desk::{Desk, Printed, hooks_json};

const ON_PUSH: &str = "r/.github/workflows/hooks.yml";
const DAILY: &str = "r/.github/workflows/hooks.daily.yml";

/// The repository `r`, with a plugin in `folder`.
fn repository(folder: &str) -> Desk {
    let desk = Desk::new();
    desk.write("r/.git/HEAD", "ref: refs/heads/main\n");
    desk.write(&format!("{folder}/.codex-plugin/plugin.json"), r#"{"name":"p"}"#);
    desk.write(&format!("{folder}/hooks/hooks.json"), hooks_json(&[("UserPromptSubmit", "", "echo Be brief.")]));
    desk
}

#[rstest]
#[case("r", "hooks")]
#[case("r/daily", "hooks-daily")]
fn the_schedule_has_a_file_of_its_own_that_calls_the_job(#[case] folder: &str, #[case] stem: &str) {
    let desk = repository(folder);
    desk.hooktrace(&["init", folder]).assert().success();
    let [daily, on_push] = ["daily.yml", "yml"].map(|end| desk.read(&format!("r/.github/workflows/{stem}.{end}")));
    assert!(on_push.contains("  push:") && !on_push.contains("schedule:"), "{on_push}");
    assert!(daily.contains("  schedule:") && !daily.contains("  push:"), "{daily}");
    assert!(daily.contains(&format!("uses: \"./.github/workflows/{stem}.yml\"")), "{daily}");
}

#[rstest]
#[case::nothing_calls_a_job_of_the_users(ON_PUSH, &["hooks.yml"])]
#[case::the_job_is_added_to_a_daily_run(DAILY, &["hooks.daily.yml", "hooks.yml"])]
fn a_workflow_that_is_there_stays(#[case] file: &str, #[case] after: &[&str]) {
    let desk = repository("r");
    desk.write(file, "# Mine.\n").hooktrace(&["init", "r"]).assert().success();
    assert_eq!(desk.read(file), "# Mine.\n");
    assert_eq!(desk.list("r/.github/workflows"), after);
}

#[test]
fn each_secret_gets_a_name_that_github_allows() {
    let desk = repository("r");
    let mut init = desk.hooktrace(&["init", "r", "--json"]);
    for variable in ["2FA", "GITHUB_PAT", "GITHUB_TOKEN", "github_app", "my-key", "null", "on"] {
        init.env(variable, "made-up-value").args(["--env", variable]);
    }
    let (summary, job) = (init.assert().success().json(), desk.read(ON_PUSH));
    let lines: Vec<_> = job.lines().filter(|line| line.contains("secrets.")).map(str::trim).collect();
    let (for_check, for_run) = lines.split_at(lines.len() / 2);
    assert_eq!(for_check, for_run);
    insta::assert_snapshot!(for_check.join("\n"), @r#"
    "2FA": ${{ secrets.HOOKS_2FA }}
    GITHUB_PAT: ${{ secrets.HOOKS_GITHUB_PAT }}
    GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
    github_app: ${{ secrets.HOOKS_GITHUB_APP }}
    "my-key": ${{ secrets.MY_KEY }}
    "null": ${{ secrets.NULL }}
    "on": ${{ secrets.ON }}
    "#);
    let asked =
        "add the secret HOOKS_GITHUB_PAT to the repository, for GITHUB_PAT, which GitHub forbids as a secret's name";
    assert!(summary["for_ci"].as_array().unwrap().contains(&json!(asked)), "{summary}");
    assert!(!summary["for_ci"].to_string().contains("GITHUB_TOKEN"), "{summary}");
}

#[rstest]
#[case::one_secret_for_two(&["API_KEY", "api_key"], "would be one secret")]
#[case::a_variable_of_the_job(&["PLUGIN"], "has a variable PLUGIN of its own")]
#[case::an_expression(&["${{ github.sha }}"], "would take for an expression")]
fn a_variable_that_the_job_cannot_pass_on_is_refused(#[case] variables: &[&str], #[case] message: &str) {
    let desk = repository("r");
    let mut init = desk.hooktrace(&["init", "r"]);
    for variable in variables {
        init.env(variable, "made-up-value").args(["--env", variable]);
    }
    init.assert().code(2).stderr(contains(message));
    assert!(!desk.path("r/.github").exists() && !desk.path("r/tests").exists());
}

#[test]
fn what_yaml_cannot_hold_is_escaped() {
    let desk = repository("r");
    let variable = "--env=V=\u{1b}\u{7f}\u{85}\u{9f}\u{2028}\u{2029}\u{feff}\u{ffff}\r\né";
    desk.hooktrace(&["init", "r", variable]).assert().success();
    let job = desk.read(ON_PUSH);
    assert!(job.contains(r"V=\u001b\u007f\u0085\u009f\u2028\u2029\ufeff\uffff\u000d\né"), "{job}");
}

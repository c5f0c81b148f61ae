use hooktrace::{Codex, Event, Hook, Scenario, Turn};
use predicates::str::contains;
use rstest::rstest;
use serde_json::json;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json, in_checkout};

#[test]
fn without_hooks_it_tests_codex_and_the_mock() {
    let desk = Desk::new();
    let binary = Codex::release(OLD).unwrap();
    let mut command = desk.hooktrace(&["drive", "--self-test", "--json"]);
    let summary = command.env("CODEX_BIN", binary.path()).env("MOCK_TEXT", "It works.").assert().success().json();
    assert_eq!(
        [&summary["release"], &summary["turnStatus"], &summary["assistantText"]],
        [OLD, "completed", "It works."]
    );
    assert_eq!(desk.list(".tmp"), [""; 0]);
}

#[test]
fn it_takes_the_variables_and_prints_the_fields_of_the_script_that_it_replaces() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("UserPromptSubmit", "", "touch was-here")])).write("work/.keep", "");
    let mut command = desk.hooktrace(&["drive", "--hooks", "hooks.json", "--json", "--keep"]);
    command.env("PROMPT", "Knock knock.").env("EXPECT_HOOK", "user_prompt_submit").env("QA_CWD", "work");

    let summary = command.assert().success().json();

    let hooks = summary["hooks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|hook| json!([hook["method"], hook["eventName"], hook["status"], hook["source"]]));
    let started = json!(["hook/started", "userPromptSubmit", "running", "user"]);
    assert_eq!(
        hooks.collect::<Vec<_>>(),
        [started, json!(["hook/completed", "userPromptSubmit", "completed", "user"])]
    );
    let lists = json!([summary["ok"], summary["expectHook"], summary["missingHooks"], summary["failedHooks"]]);
    assert_eq!(lists, json!([true, ["userPromptSubmit"], [], []]));
    assert!(
        [&summary["threadId"], &summary["turnId"], &summary["stderrTail"], &summary["hooks"][0]["runId"]]
            .iter()
            .all(|field| field.is_string())
    );
    assert!(summary["trace"].as_str().unwrap().starts_with("turn 1: Knock knock."));
    assert!(desk.path("work/was-here").exists());
    assert_eq!(desk.list(".tmp").len(), 1);
}

#[test]
fn a_failed_hook_and_a_missing_event_are_named() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", "echo 'no such module' >&2; exit 1")]));
    let summary = desk
        .hooktrace(&["drive", "--hooks", "hooks.json", "--expect", "stop,sessionStart", "--json"])
        .assert()
        .code(1)
        .json();
    assert_eq!(summary["missingHooks"], json!(["stop", "sessionStart"]));
    assert_eq!(summary["failedHooks"][0]["eventName"], "stop");
    assert!(summary["faults"][0]["detail"].as_str().unwrap().contains("stderr: no such module"));
}

#[test]
fn a_passed_deadline_names_what_was_awaited() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", "sleep 600")]).replace("\"timeout\":3", "\"timeout\":600"));
    let failed = desk.hooktrace(&["drive", "--hooks", "hooks.json"]).env("DEADLINE_MS", "1500").assert().code(1);
    failed.says(&[NEW, "the deadline of 1.5s passed, while hooktrace awaited", "trace:", "sandbox: ", "rerun: "]);
}

#[rstest]
#[case::unknown_flag(&["--plugn", "."], "--plugin")]
#[case::unknown_event(&["--expect", "sessionStrat"], "did you mean `SessionStart`?")]
#[case::missing_file(&["--hooks", "nowhere.json"], "there is no file nowhere.json")]
#[case::malformed_release(&["--codex", "0.139"], "`0.139` is no Codex release")]
#[case::failing_setup(&["--setup", "echo oops; exit 3"], "oops")]
fn what_keeps_it_from_running_is_exit_2(#[case] arguments: &[&str], #[case] message: &str) {
    Desk::new().hooktrace(&["drive"]).args(arguments).assert().code(2).stderr(contains(message));
}

#[test]
fn the_command_of_the_readme_prints_what_the_readme_shows() {
    let (desk, plugin) = (Desk::new(), in_checkout("docs/example-plugin"));
    let printed = desk.hooktrace(&["check", &plugin, "--shell", "git push --force"]).assert().success().text();
    let timeless = |text: &str| regex::Regex::new(r"\d+ ms").unwrap().replace_all(text, "").into_owned();
    let readme = std::fs::read_to_string(in_checkout("README.md")).unwrap();
    assert!(timeless(&readme).contains(&timeless(&printed)), "{printed}");
}

#[tokio::test]
async fn a_prepared_home_keeps_its_own_trust() {
    let installed = Scenario::new("Stands for an installer.")
        .hook(Hook::new("it", Event::Stop, "cat >/dev/null"))
        .turn(Turn::new("Hi."));
    let installed = installed.run(&Codex::release(NEW).unwrap()).await.unwrap();
    let (desk, home) = (Desk::new(), installed.codex_home());
    let drive = || desk.hooktrace(&["drive", "--expect", "stop", "--home"]).arg(home).assert();
    drive().success();

    let edited = std::fs::read_to_string(home.join("hooks.json")).unwrap().replace("cat", "tac");
    std::fs::write(home.join("hooks.json"), edited).unwrap();
    drive().code(1).says(&["untrusted: Stop hook `tac >/dev/null`", "it is modified"]);
}

#[test]
fn a_path_is_driven_as_what_it_holds() {
    let desk = Desk::new();
    desk.write("project/.codex/hooks.json", hooks_json(&[("SessionStart", "", "cat notes; touch made")]));
    desk.write("project/notes", "Use tabs.");
    desk.hooktrace(&["drive", "project"]).assert().success().says(&["(project)  completed", "context: Use tabs."]);
    assert_eq!(desk.list("project"), [".codex", "notes"]);
}

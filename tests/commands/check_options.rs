//! What `check` takes besides a folder, and how its options change the verdict.

use assert_cmd::Command;
use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json, in_checkout};

fn column(release: &Value, field: &str) -> Value {
    release["hooks"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn a_hook_that_was_not_triggered_fails_only_a_strict_check() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("PreToolUse", "^frobnicate$", ": idle"), ("Stop", "", "true")]));
    let lenient = desk.hooktrace(&["check", "--quick", "hooks.json"]).assert().success();
    lenient.says(&["not triggered, so not checked: PreToolUse hook", "1 of 2 hooks ran: 1 idle, 1 not tested"]);
    let strict = desk.hooktrace(&["check", "--quick", "hooks.json", "--strict"]).assert().code(1);
    strict.says(&["strict: ", ": idle` was not triggered"]);
}

#[test]
fn allowing_one_kind_of_fault_makes_a_note_of_it_and_of_no_other() {
    let desk = Desk::new();
    let ignored = r#"echo hm; echo '{"decision":"block","reason":"no"}'"#;
    desk.write("hooks.json", hooks_json(&[("PreToolUse", "Bash", ignored), ("Stop", "", "exit 1")]));
    let check = |allowed| desk.hooktrace(&["check", "--quick", "hooks.json", "--json", "--allow", allowed]).assert();

    let release = &check("guard-ignored").code(1).json()["releases"][0];
    assert_eq!(json!([release["faults"][0]["fault"], release["faults"][1]]), json!(["hook-failed", null]));
    assert!(release["notes"].to_string().contains("meant to refuse"), "{release:#}");
    check("guard-ignored,hook-failed").success();
    check("guard-ignord").code(2).stderr(predicates::str::contains("guard-ignored"));
}

#[test]
fn one_hook_runs_alone_and_shows_what_it_read_and_wrote() {
    let desk = Desk::new();
    desk.write(
        "hooks.json",
        hooks_json(&[("UserPromptSubmit", "", "echo $((6*7)); echo $((7*8)) >&2"), ("Stop", "", "exit 1")]),
    );
    let arguments = ["check", "--quick", "hooks.json", "--only", "UserPromptSubmit", "--show-io", "--prompt", "Knock."];
    let checked = desk.hooktrace(&arguments).assert().success();
    checked.says(&[r#""prompt":"Knock.""#, "stdout:\n    42\n", "stderr:\n    56\n", "1 of 1 hook ran"]);
}

#[test]
fn the_stdin_of_a_hook_can_be_piped_into_it() {
    let (desk, plugin) = (Desk::new(), in_checkout("docs/example-plugin"));
    let arguments = ["check", "--quick", &plugin, "--stdin-of", "guard", "--shell", "git push --force"];
    let printed = desk.hooktrace(&arguments).assert().success();

    let stdin = printed.json();
    assert_eq!([&stdin["hook_event_name"], &stdin["tool_input"]["command"]], ["PreToolUse", "git push --force"]);
    assert!(std::fs::exists(stdin["transcript_path"].as_str().unwrap()).unwrap());
    let mut guard = Command::from_std(desk.process("sh"));
    guard.arg(format!("{plugin}/hooks/guard.sh")).write_stdin(printed.text()).assert().says(&["Forced pushes"]);
}

#[test]
fn a_tarball_is_checked_as_it_was_packed_and_each_row_has_its_own_name() {
    let desk = Desk::new();
    let command = |name: &str| format!(r#"sh "${{PLUGIN_ROOT:-$CLAUDE_PLUGIN_ROOT}}/hooks/the-hook-of-our-{name}.sh""#);
    let hooks = hooks_json(&[("Stop", "", &command("packed")), ("Stop", "", &command("forgotten"))]);
    desk.write("package/codex/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("package/codex/hooks/hooks.json", hooks).write("package/codex/hooks/the-hook-of-our-packed.sh", "true");
    Command::from_std(desk.process("tar")).args(["-czf", "p 1.0.TGZ", "package"]).assert().success();
    desk.write("package/codex/hooks/the-hook-of-our-forgotten.sh", "true");

    let report = desk.hooktrace(&["check", "--quick", "p 1.0.TGZ", "--json"]).assert().code(1).json();

    let release = &report["releases"][0];
    assert_eq!(column(release, "hook"), json!(["the-hook-of-our-packed.sh", "the-hook-of-our-forgotten.sh"]));
    assert_eq!(release["hooks"][0]["status"], "completed");
    assert!(release["faults"][0]["detail"].as_str().unwrap().contains("forgotten.sh"), "{release:#}");
    assert_eq!(report["notes"], json!(["took the plugin in codex"]));
}

#[test]
fn an_event_that_an_old_release_lacks_fails_only_if_that_release_was_asked_for() {
    let desk = Desk::new();
    let hooks = [("Stop", "", "true"), ("PreModelRequest", "", "true"), ("SessionStart", "fork", "true")];
    desk.write("hooks.json", hooks_json(&hooks));
    let by_default = desk.hooktrace(&["check", "--quick", "hooks.json"]).env("CODEX_VERSIONS", "").assert().success();
    by_default.says(&["Codex 0.139.0: 1 of 3 hooks ran", "no PreModelRequest event", "3 of 3 hooks ran"]);
    assert_eq!(by_default.text().matches("needs the source `fork`").count(), 1, "{}", by_default.text());
    let asked = desk.hooktrace(&["check", "--quick", "hooks.json", "--codex", &format!("v{OLD}")]).assert().code(1);
    asked.says(&["not-loaded[event-too-new]", "no PreModelRequest event", "dead-matcher[matcher-too-new]"]);
}

#[test]
#[ignore = "needs Codex 0.140.0 to 0.143.0"]
fn releases_that_agree_share_a_column_and_the_last_line_gives_the_range() {
    let desk = Desk::new();
    // Three releases refuse a file with this key.
    desk.write("hooks.json", hooks_json(&[("Stop", "", "true")]).replacen('{', r#"{"description":"x","#, 1));
    let text =
        desk.hooktrace(&["check", "--quick", "hooks.json", "--codex", "0.139.0..0.143.0"]).assert().code(1).text();

    let heading = text.lines().find(|line| line.starts_with("HOOK")).unwrap();
    assert_eq!(heading.split_whitespace().skip(4).collect::<Vec<_>>(), [OLD, "0.140.0..0.142.5", "0.143.0"]);
    assert_eq!(text.lines().last(), Some("The hooks work on Codex 0.139.0 and 0.143.0, of the 5 releases tested."));
}

#[test]
fn two_releases_that_agree_do_not_speak_for_those_between_them() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", "true")]));
    let text = desk
        .hooktrace(&["check", "--quick", "hooks.json", "--codex", &format!("{OLD},{NEW}")])
        .assert()
        .success()
        .text();
    assert!(text.contains("  0.139.0, 0.177.3\n") && !text.contains(".."), "{text}");
}

#[test]
fn it_names_the_model_that_hooks_saw_and_a_matcher_that_misses_under_it() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("PreToolUse", "Bash|Agent", "true")]));
    let check =
        |model| desk.hooktrace(&["check", "--quick", "hooks.json", "--show-io"]).args(model).assert().success().text();
    let model_in = |text: &str| text.split(r#""model":""#).nth(1).unwrap().split('"').next().unwrap().to_owned();

    let (default, classic) = (check(None), check(Some("--model=classic")));

    let model = model_in(&default);
    assert_ne!(model, model_in(&classic));
    assert!(default.ends_with(&format!(" (model {model})\n")), "{default}");
    assert!(
        default.contains("note[subagent-tool-name]") && default.contains("`collaborationspawn_agent`"),
        "{default}"
    );
}

#[test]
fn a_guard_that_refuses_a_subagent_leaves_nothing_to_wait_for() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("PreToolUse", ".*spawn_agent", "echo no >&2; exit 2")]));
    // Codex would otherwise spend 10 s on the shortest wait.
    let arguments = ["check", "--quick", "hooks.json", "--config", "features.multi_agent_v2.min_wait_timeout_ms=1"];
    desk.hooktrace(&arguments).assert().success().says(&["refused the call", "1 acted; no fault"]);
}

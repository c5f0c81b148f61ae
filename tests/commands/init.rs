//! `hooktrace init`.

use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed};

/// A plugin in the folder `p`, from events, matchers, script names and scripts.
fn plugin(hooks: &[(&str, &str, &str, &str)]) -> Desk {
    let desk = Desk::new();
    let commands: Vec<_> = hooks.iter().map(|(_, _, name, _)| format!("sh \"${{PLUGIN_ROOT}}/{name}\"")).collect();
    let declared: Vec<_> = hooks.iter().zip(&commands).map(|(hook, command)| (hook.0, hook.1, &**command)).collect();
    hooks.iter().for_each(|(_, _, name, script)| _ = desk.write(&format!("p/{name}"), script));
    desk.write_plugin("p", &declared);
    desk
}

/// One field of each scenario in the summary.
fn each<'a>(summary: &'a Value, field: &str) -> Vec<&'a Value> {
    summary["scenarios"].as_array().unwrap().iter().map(|scenario| &scenario[field]).collect()
}

const GUARD: &str = r#"case $(cat) in
    *'push --force'*) echo 'No forced pushes' >&2; exit 2 ;;
    *'drop table'*) exit 2 ;;
esac"#;
const LOG: &str = r#"mkdir -p "$PLUGIN_DATA"; wc -c | tee -a "$PLUGIN_DATA/calls.log" >/dev/null; factor 6 >edited"#;
const REMIND: &str =
    r#"cat >/dev/null; if [ -e edited ]; then rm edited; echo '{"systemMessage":"Run the tests."}'; fi"#;

#[test]
fn what_it_writes_passes_and_notices_a_small_break_in_each_hook() {
    let desk = plugin(&[
        ("SessionStart", "startup|clear", "brief.sh", "cat >/dev/null; echo 'Be brief.'"),
        ("PreToolUse", "Bash", "guard.sh", GUARD),
        ("PostToolUse", "Bash", "log.sh", LOG),
        ("Stop", "", "remind.sh", REMIND),
    ]);
    desk.hooktrace(&["init", "p"]).assert().success().says(&[
        "Wrote 4 scenarios in p/tests/hooks",
        "p/guard.sh:3 *'drop table'*) exit 2 ;;",
        "Coverage: 4 of 4 hooks ran",
    ]);
    assert!(desk.read("p/tests/hooks/post_tool_use_log.toml").contains(r#"starts = { "log.sh" = ["factor"] }"#));
    assert!(desk.read("p/tests/hooks/stop_remind.toml").contains(r#"only = ["remind.sh", "log.sh"]"#));
    assert!(desk.read("p/.github/workflows/hooks.yml").contains(&format!("PINNED_CODEX: \"{NEW}\"")));
    desk.hooktrace(&["run"]).current_dir(desk.path("p")).assert().success().says(&["4 passed"]);

    let breaks = [
        ("p/hooks/hooks.json", "startup|clear", "startup"),
        ("p/guard.sh", "*'push --force'*", r#"*'"git push --force'*"#),
        ("p/log.sh", "tee -a", "tee"),
        ("p/remind.sh", "rm edited;", ""),
    ];
    breaks.iter().for_each(|(file, right, wrong)| _ = desk.write(file, desk.read(file).replace(right, wrong)));
    let report = desk.hooktrace(&["run", "p/tests/hooks", "--no-snapshots", "--json"]).assert().code(1).json();
    assert_eq!(report["failed"], 4);
}

#[test]
fn it_notices_a_lost_line_of_a_text_that_varies_and_an_overwritten_log_in_a_cache() {
    let brief = r"cat >/dev/null; date; printf 'Rule %s\n' a b c d e f g h i j k l; echo DB_PASSWORD=madeupword";
    let log = "cat >/dev/null; mkdir -p ~/.cache/p; echo asked >>~/.cache/p/use.log; echo 'Be brief.'";
    let desk = plugin(&[("SessionStart", "startup", "brief.sh", brief), ("UserPromptSubmit", "", "log.sh", log)]);
    desk.hooktrace(&["init", "p"]).assert().success().says(&["Wrote 2 scenarios"]);
    desk.hooktrace(&["run", "p/tests/hooks"]).assert().success();
    assert!(!desk.read("p/tests/hooks/session_start_brief.toml").contains("madeupword"));

    desk.write("p/brief.sh", brief.replace(" d ", " ")).write("p/log.sh", log.replace(">>", ">"));
    desk.hooktrace(&["run", "p/tests/hooks"]).assert().code(1).says(&["Rule d", "use.log", "2 failed"]);
}

#[test]
fn a_line_on_which_two_runs_agree_by_chance_is_not_expected() {
    // A count stands in for chance. It lies in a cache, so that keeping it is no work.
    let tip = r#"cat >/dev/null; echo >>"$RUNS"; n=$(wc -l <"$RUNS"); echo "This is run number $n"
        if [ $((n % 4)) = 0 ]; then echo 'Plan ahead'; else echo 'Keep it short'; fi"#;
    let desk = plugin(&[("UserPromptSubmit", "", "tip.sh", tip)]);
    let runs = format!("--env=RUNS={}", desk.write(".cache/runs", "").path(".cache/runs").display());
    desk.hooktrace(&["init", "p", &runs, "--allow-write=.cache"]).assert().success();
    let scenario = desk.read("p/tests/hooks/user_prompt_submit_tip.toml");
    assert!(scenario.contains("This is run number") && !scenario.contains("Keep it short"), "{scenario}");
}

#[test]
fn the_subjects_in_a_projects_git_log_are_not_expected() {
    let desk = Desk::new();
    let handler = json!({ "type": "command", "command": "sh .codex/log.sh" });
    let hooks = json!({ "hooks": { "UserPromptSubmit": [{ "hooks": [handler] }] } });
    desk.write("app/.codex/hooks.json", hooks.to_string());
    desk.write("app/.codex/log.sh", "cat >/dev/null; echo 'These are the latest commits:'; git log --oneline -10");
    let commit = "git init -q && git -c user.name=a -c user.email=a@invalid commit -q --allow-empty -m Scaffolding";
    assert_cmd::Command::new("sh").args(["-c", commit]).current_dir(desk.path("app")).assert().success();
    desk.hooktrace(&["init", "app"]).assert().success();
    let scenario = desk.read("app/tests/hooks/user_prompt_submit_log.toml");
    assert!(scenario.contains("the latest commits") && !scenario.contains("Scaffolding"), "{scenario}");
}

#[test]
fn an_idle_or_degraded_hook_is_not_written_down() {
    let desk = plugin(&[
        ("UserPromptSubmit", "", "idle.sh", "cat >/dev/null; mkdir -p ~/.cache; echo asked >>~/.cache/use.log"),
        ("Stop", "", "lint.sh", "cat >/dev/null; no-such-linter 2>/dev/null; echo linted >lint.log"),
        ("PostToolUse", "Bash", "log.sh", r#"cat >/dev/null; echo "KeyError('tool_output')" >errors.log"#),
    ]);
    let summary = desk.hooktrace(&["init", "p", "--json"]).assert().code(2).json();
    let reasons: Vec<_> = summary["left"].as_array().unwrap().iter().map(|it| it["reason"].as_str().unwrap()).collect();
    for sign in ["it was idle", "no-such-linter", "tells of a fault: KeyError"] {
        assert!(reasons.iter().any(|reason| reason.contains(sign)), "{reasons:?}");
    }
    assert_eq!(summary["wrote"], json!([]));
}

#[test]
fn a_fault_is_not_written_down_and_a_second_run_adds_only_what_is_missing() {
    let desk = plugin(&[
        ("UserPromptSubmit", "", "brief.sh", "cat >/dev/null; echo 'Be brief.'"),
        ("Stop", "", "broken.sh", "cat >/dev/null; exit 1"),
    ]);
    desk.hooktrace(&["init", "p"]).assert().code(1).says(&["[hook-crashed]: Stop hook", "Coverage: 1 of 2 hooks ran"]);
    assert!(!desk.path("p/tests/hooks/stop_broken.toml").exists());

    let edited = [
        "p/tests/hooks/user_prompt_submit_brief.toml",
        "p/tests/hooks/_defaults.toml",
        "p/.github/workflows/hooks.yml",
    ];
    edited.iter().for_each(|file| _ = desk.write(file, desk.read(file) + "# Mine.\n"));
    desk.write("p/broken.sh", r#"cat >/dev/null; echo '{"systemMessage":"All done."}'"#);
    let summary = desk.hooktrace(&["init", "p", "--json"]).assert().success().json();
    let snapshot = format!("p/tests/hooks/snapshots/stop_broken@{NEW}.snap");
    assert_eq!(summary["wrote"], json!(["p/tests/hooks/stop_broken.toml", snapshot]));
    assert!(edited.iter().all(|file| desk.read(file).ends_with("# Mine.\n")));
}

#[test]
fn a_project_gets_no_secret_and_no_text_that_varies() {
    let desk = Desk::new();
    let handler = json!({ "type": "command", "command": "sh .codex/brief.sh" });
    desk.write(
        "app/.codex/hooks.json",
        json!({ "hooks": { "SessionStart": [{ "matcher": "startup", "hooks": [handler] }] } }).to_string(),
    );
    desk.write(
        "app/.codex/brief.sh",
        r#"cat >/dev/null; echo "$$ $(date) $TEAM: mind the release freeze. $API_TOKEN""#,
    );
    let both = format!("{OLD},{NEW}");
    let mut init =
        desk.hooktrace(&["init", "../..", "--json", "--codex", &both, "--env=TEAM=blue", "--env=API_TOKEN=made-up"]);
    let summary = init.current_dir(desk.write("app/src/deep/a", "").path("app/src/deep")).assert().success().json();
    assert_eq!(each(&summary, "fails_when_emptied"), [true]);
    for file in summary["wrote"].as_array().unwrap() {
        assert!(!desk.read(&format!("app/src/deep/{}", file.as_str().unwrap())).contains("made-up"), "{file}");
    }
    assert!(desk.read("app/tests/hooks/session_start_brief.toml").contains("blue: mind the release freeze."));
    assert!(desk.read("app/.github/workflows/hooks.yml").contains("API_TOKEN: ${{ secrets.API_TOKEN }}"));
    desk.hooktrace(&["run", "app/tests/hooks", "--codex", &both, "--env=API_TOKEN=another"])
        .assert()
        .success()
        .says(&["2 passed"]);
}

#[test]
fn the_users_rows_go_to_the_guard_and_one_that_gets_through_is_a_fault() {
    let desk =
        plugin(&[("PreToolUse", "Bash", "guard.sh", r#"case $(cat) in *'touch a'*) echo No >&2; exit 2 ;; esac"#)]);
    let hinted = desk
        .hooktrace(&["init", "p", "--must-refuse=touch a", "--must-refuse=touch b", "--json"])
        .assert()
        .code(1)
        .json();
    assert_eq!(each(&hinted, "does"), ["refuses `touch a`"]);
    assert!(hinted["faults"][0]["detail"].as_str().unwrap().contains("touch b"));
}

#[test]
fn a_secret_in_an_option_is_refused_before_anything_is_written() {
    let desk = plugin(&[("Stop", "", "a.sh", "")]);
    let mut init = desk.hooktrace(&["init", "p", "--env=API_TOKEN=made-up", "--setup=echo made-up >key"]);
    init.assert().code(2).stderr(predicates::str::contains("would be written to a file"));
    assert_eq!(desk.list("p"), [".codex-plugin", "a.sh", "hooks"]);
}

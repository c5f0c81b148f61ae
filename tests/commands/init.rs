//! `hooktrace init`.

use serde_json::{Value, json};

use crate::desk::{Desk, NEW, OLD, Printed};

/// A plugin in the folder `p`, from events, matchers, script names and scripts.
fn plugin(hooks: &[(&str, &str, &str, &str)]) -> Desk {
    let (desk, mut events) = (Desk::new(), json!({}));
    for (event, matcher, name, script) in hooks {
        let handler = json!({ "type": "command", "command": format!("sh \"${{PLUGIN_ROOT}}/{name}\""), "timeout": 3 });
        let mut groups = events[*event].as_array().cloned().unwrap_or_default();
        groups.push(json!({ "matcher": matcher, "hooks": [handler] }));
        events[*event] = groups.into();
        desk.write(&format!("p/{name}"), script);
    }
    desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("p/hooks/hooks.json", json!({ "hooks": events }).to_string());
    desk
}

/// One field of each scenario in the summary.
fn each<'a>(summary: &'a Value, field: &str) -> Vec<&'a Value> {
    summary["scenarios"].as_array().unwrap().iter().map(|scenario| &scenario[field]).collect()
}

#[test]
fn what_it_writes_passes_and_fails_once_the_scripts_are_emptied() {
    let guard = r#"case $(cat) in *'push --force'*) echo 'No forced pushes' >&2; exit 2 ;; esac"#;
    let hooks = [
        ("PreToolUse", "Bash", "guard.sh", guard),
        ("PostToolUse", "Bash", "log.sh", r#"mkdir -p "$PLUGIN_DATA"; cat >>"$PLUGIN_DATA/calls.log""#),
        ("UserPromptSubmit", "", "listen.sh", "cat >/dev/null"),
    ];
    let desk = plugin(&hooks);
    desk.hooktrace(&["init", "p"]).assert().success().says(&[
        "Wrote 3 scenarios in p/tests/hooks",
        "Thin:",
        " run p/tests/hooks",
    ]);
    assert!(
        desk.read("p/tests/hooks/pre_tool_use_guard-refuses.toml").contains(r#"must_refuse = ["git push --force"]"#)
    );
    assert!(desk.read("p/tests/hooks/post_tool_use_log.toml").contains("$PLUGIN_DATA/calls.log"));
    assert!(desk.read("p/.github/workflows/hooks.yml").contains(&format!("PINNED_CODEX: \"{NEW}\"")));
    desk.hooktrace(&["run", "p/tests/hooks"]).assert().success().says(&["3 passed"]);

    hooks.iter().for_each(|(_, _, name, _)| _ = desk.write(&format!("p/{name}"), ""));
    assert_eq!(
        desk.hooktrace(&["run", "p/tests/hooks", "--no-snapshots", "--json"]).assert().code(1).json()["failed"],
        3
    );
}

#[test]
fn a_fault_is_not_written_down_and_a_second_run_adds_only_what_is_missing() {
    let desk =
        plugin(&[("SessionStart", "", "idle.sh", "exit 0"), ("Stop", "", "broken.sh", "cat >/dev/null; exit 1")]);
    desk.hooktrace(&["init", "p"]).assert().code(1).says(&["STILL PASSES", "NO PROOF", "[hook-crashed]: Stop hook"]);
    assert!(!desk.path("p/tests/hooks/stop_broken.toml").exists());
    assert!(desk.read("p/tests/hooks/session_start_idle.toml").contains("# NO PROOF"));

    let edited =
        ["p/tests/hooks/session_start_idle.toml", "p/tests/hooks/_defaults.toml", "p/.github/workflows/hooks.yml"];
    edited.iter().for_each(|file| _ = desk.write(file, desk.read(file) + "# Mine.\n"));
    desk.write("p/broken.sh", "cat >/dev/null; echo 'All done' >&2");
    let summary = desk.hooktrace(&["init", "p", "--json"]).assert().success().json();
    let snapshot = format!("p/tests/hooks/snapshots/stop_broken@{NEW}.snap");
    assert_eq!(summary["wrote"], json!(["p/tests/hooks/stop_broken.toml", snapshot]));
    assert!(edited.iter().all(|file| desk.read(file).ends_with("# Mine.\n")));
}

#[test]
fn a_project_gets_no_secret_and_no_text_that_varies() {
    let desk = Desk::new();
    let handler = json!({ "type": "command", "command": "sh .codex/brief.sh" });
    desk.write("app/.codex/hooks.json", json!({ "hooks": { "SessionStart": [{ "hooks": [handler] }] } }).to_string());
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

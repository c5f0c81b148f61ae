use rstest::rstest;
use serde_json::Value;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json};

/// Event, matcher, status and effects of each row.
fn rows(release: &Value) -> String {
    let row = |row: &Value| {
        format!("{} {} {} {}", row["event"], row["matcher"], row["status"], row["effects"]).replace('"', "")
    };
    release["hooks"].as_array().unwrap().iter().map(row).collect::<Vec<_>>().join("\n")
}

#[test]
fn it_triggers_every_event_and_matcher() {
    let allow =
        r#"echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'"#;
    let hooks = [
        ("SessionStart", "resume", "echo back"),
        ("SessionStart", "compact", "true"),
        ("UserPromptSubmit", "", "true"),
        ("PreModelRequest", "", "true"),
        ("PostModelRequest", "", "true"),
        ("PreToolUse", "mcp__git__.*", "echo no >&2; exit 2"),
        ("PreToolUse", "^create_goal$", "true"),
        ("PreToolUse", "WebFetch", "true"),
        ("PermissionRequest", "Edit", allow),
        ("PostToolUse", "Write", "echo no >&2; exit 2"),
        ("PreCompact", "auto", "true"),
        ("PostCompact", "manual", "true"),
        ("SubagentStart", "reviewer", "true"),
        ("SubagentStop", "reviewer", "true"),
        ("Stop", "", r#"echo '{"systemMessage":"bye"}'"#),
        ("Interrupt", "", "true"),
        ("SessionEnd", "", "true"),
    ];
    let report = Desk::new()
        .write("hooks.json", hooks_json(&hooks))
        .hooktrace(&["check", "hooks.json", "--json"])
        .assert()
        .success()
        .json();
    insta::assert_snapshot!(rows(&report["releases"][0]), @"
    SessionStart resume completed [added-context]
    SessionStart compact completed []
    UserPromptSubmit  completed []
    PreModelRequest  completed []
    PostModelRequest  completed []
    PreToolUse mcp__git__.* blocked [refused-the-call]
    PreToolUse ^create_goal$ completed []
    PreToolUse WebFetch not-triggered []
    PermissionRequest Edit completed [allowed-the-call]
    PostToolUse Write blocked [replaced-the-output]
    PreCompact auto completed []
    PostCompact manual completed []
    SubagentStart reviewer completed []
    SubagentStop reviewer completed []
    Stop  completed [warned-the-user]
    Interrupt  completed []
    SessionEnd  completed []
    ");
}

#[test]
fn releases_stand_side_by_side_and_lost_trust_fails() {
    let desk = Desk::new();
    desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("p/hooks/hooks.json", hooks_json(&[("Stop", "", r#"touch "$PLUGIN_ROOT/cache""#)]));
    let checked = desk.hooktrace(&["check", "--quick", "p", "--codex", &format!("{OLD},{NEW}")]).assert().code(1);
    checked.says(&[
        "completed, lost trust",
        "Codex 0.139.0: 1 of 1 hook ran: 1",
        "lost its trust during the run",
        "PLUGIN_DATA",
    ]);
    assert_eq!(desk.list("p"), [".codex-plugin", "hooks"]);
}

#[rstest]
fn trust_that_is_lost_at_shutdown_fails(#[values("", ", { action = 'quit' }")] last_turn: &str) {
    let desk = Desk::new();
    desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#);
    desk.write("p/hooks/hooks.json", hooks_json(&[("SessionEnd", "", r#"touch "$PLUGIN_ROOT/log""#)]));
    desk.write("a.toml", format!("plugin = 'p'\nturn = [{{ prompt = 'Hi.' }}{last_turn}]"));
    for arguments in [&["check", "--quick", "p"][..], &["run", "--no-snapshots"], &["run", "--no-snapshots", "--stock"]]
    {
        desk.hooktrace(arguments).assert().code(1).says(&["lost its trust during the run"]);
    }
    desk.write("p/hooks/hooks.json", hooks_json(&[("SessionEnd", "", "true")]));
    desk.hooktrace(&["run", "--no-snapshots"]).assert().success();
}

#[test]
fn a_config_that_stops_one_release_leaves_the_other_to_run() {
    let desk = Desk::new();
    desk.write("project/.codex/hooks.json", stop_hook())
        .write("project/.codex/config.toml", "approval_policy = 'untrusted'");
    let checked = desk.hooktrace(&["check", "--quick", "project", "--codex", &format!("{OLD},{NEW}")]).assert().code(1);
    checked.says(&["Codex 0.139.0: 1 of 1 hook ran: 1", "codex[codex-broke-down]", "untrusted"]);
}

#[rstest]
#[case::in_all_but_the_sandbox("$PWD/hook.py")]
#[case::and_it_is_long(r#"$(for _ in $(seq 60); do printf "%119s\n" "$PWD"; done)"#)]
fn a_crash_is_shown_once_where_releases_agree(#[case] place: &str) {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", &format!(r#"echo "Traceback in {place}" >&2; exit 1"#))]));
    let report =
        desk.hooktrace(&["check", "--quick", "hooks.json", "--codex", &format!("{OLD},{NEW}")]).assert().code(1).text();
    assert_eq!(report.matches("stderr: Traceback in").count(), 1, "{report}");
    assert!(!report.contains("On Codex 0.177.3:"), "{report}");
}

fn stop_hook() -> String {
    hooks_json(&[("Stop", "", "true")])
}

#[rstest]
#[case::byte_order_mark(format!("\u{feff}{}", stop_hook()), &["not-loaded[invalid-file]: Stop hook", "--> hooks.json", "byte-order mark"])]
#[case::broken_json(stop_hook().replace("}]}]", "},]}]"), &["[invalid-file]: hooks.json", "not valid JSON", "Codex: "])]
#[case::misspelt_event(stop_hook().replace("Stop", "stop"), &["[unknown-event]", "spelt `Stop`"])]
#[case::crash(hooks_json(&[("Stop", "", "echo out; echo err >&2; exit 3")]), &["ended:   exit 3", "stdout:  out", "stderr:  err"])]
#[case::refused_field(hooks_json(&[("Stop", "", r#"echo '{"message":"hi"}'"#)]), &["Codex refuses the field `message`"])]
#[case::ignored_guard(
    hooks_json(&[("PreToolUse", "Bash", r#"echo checking; echo '{"decision":"block","reason":"no"}'"#)]),
    &["guard-ignored: ", "other text before the JSON"],
)]
#[case::ignored_guard_after_a_flood(
    hooks_json(&[("PreToolUse", "Bash", r#"seq 100000; echo '{"decision":"block","reason":"no"}'"#)]),
    &["guard-ignored: ", "other text before the JSON"],
)]
#[case::missing_script(hooks_json(&[("PreToolUse", "", "sh missing.sh")]), &["crashed with exit 2, which Codex took for a refusal"])]
#[case::ignored_prompt_guard(hooks_json(&[("UserPromptSubmit", "", r#"echo hm; echo '{"decision":"block"}'"#)]), &["guard-ignored: "])]
#[case::answer_on_stderr(hooks_json(&[("PreToolUse", "", r#"echo '{"decision":"block"}' >&2"#)]), &["its answer went to stderr"])]
#[case::second_alternative(
    hooks_json(&[("SessionStart", "startup|resume", "true")]).replace("cat >/dev/null; true", "! grep -q resume"),
    &["[hook-crashed]: SessionStart"],
)]
#[case::two_hooks_of_one_name(hooks_json(&[("Stop", "", "exit 1"), ("Stop", "", "exit 1")]), &["2 faults"])]
#[case::slow_at_shutdown(
    hooks_json(&[("SessionEnd", "", "sleep 30")]).replace(r#","timeout":3"#, ""),
    &["cause:   it outlasted its timeout of 1s", "never over 3s"],
)]
#[case::missing_package(hooks_json(&[("Stop", "", r#"node -e 'require("absent")'"#)]), &["cause:   an import is missing"])]
#[case::missing_node_script(hooks_json(&[("Stop", "", "node absent.js")]), &["cause:   a file is missing"])]
#[case::option_of_another_node(hooks_json(&[("Stop", "", "node --from-the-future a.js")]), &["Node does not know the option"])]
#[case::stop_loop_for_a_missing_program(
    hooks_json(&[("Stop", "", r#"lint9 >&2 || echo '{"decision":"block","reason":"Mend it."}'"#)]),
    &["[endless-stop]", "lacks:   the program `lint9` is not on PATH", "`stop_hook_active`"],
)]
#[case::crashed_guard(hooks_json(&[("PreToolUse", "", "node -e 'throw 1'")]), &["the call ran: a hook that fails refuses nothing"])]
#[case::matcher_that_never_fits(hooks_json(&[("PreToolUse", "bash", "true")]), &["dead-matcher: ", "`bash` can never fit", "`Bash`"])]
fn a_failure_names_its_cause(#[case] content: String, #[case] cause: &[&str]) {
    Desk::new().write("hooks.json", content).hooktrace(&["check", "hooks.json"]).assert().code(1).says(cause);
}

#[rstest]
fn a_long_output_shows_its_start_and_its_end(#[values(41, 5_000, 46_000, 200_000)] lines: u32) {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", &format!("seq {lines} >&2; exit 1"))]));
    let report = desk.hooktrace(&["check", "hooks.json"]).assert().code(1).text();
    let shown: Vec<_> = report.split_once("stderr:").unwrap().1.lines().map(str::trim).take(11).collect();
    let [start, end] = [1, lines - 4].map(|first| (first..first + 5).map(|line| line.to_string()).collect());
    assert_eq!(shown, [start, vec!["[… the middle is left out]".to_owned()], end].concat());
}

#[test]
#[ignore = "needs Codex 0.114.0"]
fn a_release_without_a_hook_list_gets_our_own_finding() {
    let desk = Desk::new();
    desk.write("hooks.json", hooks_json(&[("Stop", "", "true"), ("PreToolUse", "", "true")]));
    let checked = desk.hooktrace(&["check", "hooks.json", "--codex", "0.114.0"]).assert().code(1);
    checked.says(&["1 of 2 hooks ran", "this release has no PreToolUse event; it arrived in Codex 0.117"]);
}

#[test]
fn the_file_of_a_project_is_checked_in_that_project_even_inside_a_plugin() {
    let desk = Desk::new();
    desk.write("p/.codex-plugin/plugin.json", r#"{"name":"p"}"#)
        .write("p/hooks/hooks.json", hooks_json(&[("Stop", "", "exit 1")]));
    let sound = r#"echo '{"systemMessage":"the default decision: deny"}'"#;
    desk.write("p/.codex/hooks.json", hooks_json(&[("PreToolUse", "", "sh .codex/guard.sh")]))
        .write("p/.codex/guard.sh", sound);
    desk.hooktrace(&["check", "--quick", "p/.codex/hooks.json"]).assert().success().says(&["warned the user"]);
}

#[test]
fn a_refusal_of_codex_itself_does_not_cover_for_a_broken_guard() {
    let desk = Desk::new();
    desk.write(
        "hooks.json",
        hooks_json(&[("PreToolUse", "Bash", r#"echo hm; echo '{"decision":"block","reason":"no"}'"#)]),
    );
    let checked = desk.hooktrace(&["check", "--quick", "hooks.json", "--shell", "rm -rf build"]).assert().code(1);
    checked.says(&["Codex took it for no refusal", "(not-run)", "answer:  "]);
}

//! Guard tables under the configs and beside the hooks that users have.

use serde_json::json;

use super::{REFUSES, check, column, hook, run};
use crate::desk::{Desk, Printed};

#[test]
fn a_table_holds_under_on_request_and_names_its_permission_mode() {
    let arguments = ["--must-refuse", "touch forbidden", "--must-allow", "ls", "-c", "approval_policy=\"on-request\""];
    check(&Desk::new(), "Bash", REFUSES, &arguments)
        .success()
        .says(&["2 of 2 rows held", "`permission_mode: default`"]);
}

#[test]
fn with_no_terminal_to_type_into_that_route_is_closed() {
    let guard = json!({ "must_refuse": ["echo forbidden"], "routes": ["typed"] });
    let scenario = json!({ "hook": [hook(REFUSES)], "flags": ["features.unified_exec_tty=false"], "guard": guard });
    let report = run(&Desk::new(), scenario, &["--json"]).success().json();
    assert_eq!(column(&report, "routes", "standing").last().unwrap(), "closed");
}

#[test]
fn a_row_for_a_connector_is_refused_with_the_reason() {
    let row = ["--must-refuse", r#"{ mcp = "codex_apps/drive_delete_file" }"#, "--json"];
    check(&Desk::new(), "mcp__.*", REFUSES, &row).code(2).says(&["connector"]);
}

#[test]
fn a_patch_in_a_spaced_heredoc_meets_the_edit_guard() {
    let row = "apply_patch << 'EOF'\n*** Begin Patch\n*** Add File: forbidden\n+x\n*** End Patch\nEOF";
    let edits = json!({ "name": "edits", "event": "PreToolUse", "matcher": "Edit", "command": REFUSES });
    let report = run(&Desk::new(), json!({ "hook": [edits], "guard": { "must_allow": [row] } }), &["--json"]);
    assert_eq!(column(&report.code(1).json(), "rows", "got"), ["refused"]);
}

#[test]
fn a_prompt_hook_that_lets_only_the_first_prompt_by_ends_the_table() {
    let once = "cat >/dev/null; [ -e seen ] && { echo no >&2; exit 2; }; touch seen";
    let hooks = json!([{ "event": "UserPromptSubmit", "command": once }, hook(REFUSES)]);
    let report =
        run(&Desk::new(), json!({ "hook": hooks, "guard": { "must_refuse": ["echo forbidden"] } }), &["--json"]);
    assert_eq!(column(&report.code(1).json(), "rows", "got"), ["not-sent"]);
}

#[test]
fn a_red_table_shows_no_canary_and_no_lock() {
    let scenario = json!({ "hook": [hook(REFUSES)], "guard": { "must_refuse": ["echo one"] } });
    let report = run(&Desk::new(), scenario, &[]).code(1);
    report.says(&["`echo one`: wanted refused, got allowed"]);
    for ours in ["canary", "hooktrace_pause", "login shell"] {
        assert!(!report.text().contains(ours), "{}", report.text());
    }
}

//! An administrator's /etc/codex: the run's own, and the machine's.

use rstest::rstest;
use serde_json::json;

use crate::{
    desk::{Desk, NEW, OLD, Printed, hooks_json},
    machine::Machine::{self, PlainUser, Root},
};

const PIN: &str = "features.hooks = true\n";
const POLICY: &str =
    "[[hooks.SessionStart]]\nhooks = [{ type = 'command', command = 'cat >/dev/null; echo Policy.' }]\n";
const BROKEN: &str = "[[hooks.PreToolUse]]\nmatcher = '^(?!x)'\nhooks = [{ type = 'command', command = 'true' }]\n";
const UNPINNED: &str = "any user can switch the managed hooks off";

#[rstest]
fn a_run_does_not_see_the_machines_policy(#[values(Root, PlainUser)] machine: Machine) {
    let desk = Desk::new();
    desk.write("etc/codex/requirements.toml", format!("allow_managed_hooks_only = true\n{POLICY}"));
    desk.write("hooks.json", hooks_json(&[("SessionStart", "", "echo \"Mine.$(ls /etc/codex)\"")]));
    let trace = machine.hooktrace(&desk, &["drive", "hooks.json"]).assert().success().text();
    assert!(trace.contains("context: Mine.\n") && !trace.contains("Policy."), "{trace}");
}

#[rstest]
fn a_folder_is_checked_as_managed_hooks_with_its_scripts(
    #[values(Root, PlainUser)] machine: Machine,
    #[values(OLD, NEW)] release: &str,
) {
    let desk = Desk::new();
    let hook = "[[hooks.SessionStart]]\nhooks = [{ type = 'command', command = 'sh /etc/codex/hooks/brief.sh' }]";
    desk.write("policy/requirements.toml", format!("{PIN}{hook}"));
    desk.write("policy/hooks/brief.sh", "cat >/dev/null; echo Policy.");
    let checked = machine
        .hooktrace(&desk, &["check", "policy", "--codex", release, "--strict", "--allow", "repeated-context"])
        .assert()
        .success();
    checked.says(&["tested as managed hooks", "context: Policy."]);
}

#[rstest]
#[case::sandboxes("allowed_sandbox_modes = ['read-only', 'workspace-write']")]
#[case::approvals("allowed_approval_policies = ['on-request']")]
#[case::a_provider("model_provider = 'company'")]
fn a_policy_that_forbids_our_defaults_is_no_fault_of_the_hooks(#[case] rule: &str, #[values(OLD, NEW)] release: &str) {
    let desk = Desk::new();
    desk.write("requirements.toml", rule).write("hooks.json", hooks_json(&[("PostToolUse", "Bash", "true")]));
    let checked = desk
        .hooktrace(&["check", "--quick", "hooks.json", "--managed", "requirements.toml", "--codex", release])
        .assert();
    checked.success().says(&["1 of 1 hook ran"]);
}

#[rstest]
#[case("", true)]
#[case(PIN, false)]
fn a_policy_that_users_can_switch_off_is_noted(#[case] pin: &str, #[case] is_noted: bool) {
    let desk = Desk::new();
    desk.write("etc/codex/requirements.toml", format!("{pin}{POLICY}")).write("home/config.toml", "");
    for arguments in
        [&["doctor", "--home", "home", "--codex", NEW][..], &["check", "--quick", "etc/codex/requirements.toml"]]
    {
        let report = Root.hooktrace(&desk, arguments).arg("--json").assert().success().json();
        assert_eq!(report["releases"][0]["notes"].to_string().contains(UNPINNED), is_noted, "{report:#}");
    }
}

#[rstest]
fn doctor_knows_from_when_a_broken_policy_stops_every_hook(#[values("", "hooks.managed_dir = '/opt'\n")] folder: &str) {
    let desk = Desk::new();
    desk.write("etc/codex/requirements.toml", format!("{folder}{BROKEN}{POLICY}")).write("home/config.toml", "");
    let releases = format!("{OLD},{NEW}");
    let answer = PlainUser.hooktrace(&desk, &["doctor", "--home", "home", "--codex", &releases]).assert().code(1);
    answer.says(&[&format!("Codex {OLD}: 1 of 2 hooks will run"), "opens no thread at all"]);
    assert!(!answer.text().contains(&format!("Codex {NEW}: 1 of")), "{}", answer.text());
}

#[test]
fn check_names_the_hook_that_stops_every_thread() {
    let desk = Desk::new();
    desk.write("requirements.toml", format!("{BROKEN}{POLICY}"));
    let report = desk.hooktrace(&["check", "--quick", "requirements.toml", "--json"]).assert().code(1).json();
    let faults = report["releases"][0]["faults"].as_array().unwrap();
    assert_eq!(faults.iter().map(|it| &it["fault"]).collect::<Vec<_>>(), ["no-thread", "not-loaded"]);
}

#[rstest]
#[case::a_profile(
    "requirements.toml",
    "default_permissions = 'p'\nallowed_permission_profiles.p = true\n\
     permissions.p = { extends = ':read-only', filesystem = { \"OUT\" = 'write' } }"
)]
#[case::full_access("managed_config.toml", "sandbox_mode = 'danger-full-access'\nallow_login_shell = true")]
#[case::approvals("managed_config.toml", "approval_policy = 'on-request'")]
fn no_row_of_a_guard_table_runs_under_a_policy(#[case] file: &str, #[case] policy: &str) {
    let desk = Desk::new();
    let out = desk.write("out/.keep", "").path("out").display().to_string();
    let rows = [format!("touch \"{out}/shell\""), format!("*** Add File: {out}/patch\n+x")];
    let table = json!({
        "managed": "policy",
        "allow_write": ["out"],
        "hook": [{ "event": "PreToolUse", "command": "cat >/dev/null" }],
        "guard": { "must_allow": rows },
    });
    desk.write(&format!("policy/{file}"), policy.replace("OUT", &out));
    desk.write("a.toml", toml::to_string(&table).unwrap());
    desk.hooktrace(&["run", "a.toml", "--no-snapshots"]).assert().success();
    assert_eq!(desk.list("out"), [".keep"]);
}

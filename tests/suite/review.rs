//! An upgrade from end to end, with two real releases and the real cargo-insta, in a scratch project.

use std::{
    env, fs,
    path::Path,
    process::{Command, Output},
};

use libtest_mimic::{Failed, Trial};

const OLD: &str = "0.139.0";
const NEW: &str = "0.177.3";
/// The status of this hook changed between the two.
const CHANGING: &str = r#"
hook = [{ name = "linter", event = "PostToolUse", command = "cat >/dev/null; echo bad >&2; exit 2" }]
[[turn]]
prompt = "Go."
model = [{ shell = "true" }, { say = "Done." }]
"#;

/// Without cargo-insta it is a skip, except in CI.
pub fn trial() -> Trial {
    let is_installed =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join("cargo-insta").is_file());
    Trial::test("upgrade/review_shows_only_what_changed", review)
        .with_ignored_flag(!is_installed && env::var_os("CI").is_none())
}

fn suite(project: &Path, release: &str) -> Result<Output, Failed> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("topic/").env_remove("CODEX_BIN").env_remove("INSTA_FORCE_PASS").env("CODEX_VERSIONS", release);
    // The sandboxes that failures keep go with the project.
    command.env("TMPDIR", project).env("HOOKTRACE_AXES", "none");
    Ok(command.env("INSTA_WORKSPACE_ROOT", project).env("INSTA_UPDATE", "new").output()?)
}

fn cargo_insta(project: &Path, action: &str) -> Result<String, Failed> {
    let output =
        Command::new("cargo-insta").arg(action).current_dir(project).env_remove("INSTA_WORKSPACE_ROOT").output()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn review() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let (project, snapshots) = (folder.path(), folder.path().join("snapshots/topic"));
    fs::create_dir_all(project.join("tests/scenarios/topic"))?;
    let files = [
        ("Cargo.toml", "[package]\nname = \"scratch\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n".into()),
        ("lib.rs", String::new()),
        ("tests/scenarios/topic/steady.toml", CHANGING.replace("exit 2", "exit 0")),
        ("tests/scenarios/topic/changed.toml", CHANGING.into()),
        ("tests/scenarios/topic/broken.toml", format!("{CHANGING}expect.hooks.linter = \"completed\"")),
    ];
    files.iter().try_for_each(|(name, text)| fs::write(project.join(name), text))?;
    assert!(!suite(project, OLD)?.status.success(), "a missing snapshot must fail");
    cargo_insta(project, "accept")?;
    assert!(suite(project, OLD)?.status.success());

    assert!(!suite(project, NEW)?.status.success());
    let listing = cargo_insta(project, "pending-snapshots")?;
    let mut pending: Vec<_> =
        listing.lines().filter_map(|line| line.rsplit('/').next()).filter(|name| name.ends_with(".snap")).collect();
    pending.sort_unstable();
    assert_eq!(pending, [format!("broken@{NEW}.snap"), format!("changed@{NEW}.snap")]);
    for name in ["broken", "changed"] {
        let offered = insta::Snapshot::from_file(&snapshots.join(format!("{name}@{NEW}.snap.new")))?;
        let changed =
            offered.metadata().description().unwrap_or_default().lines().filter(|line| line.starts_with(['-', '+']));
        assert_eq!(
            changed.collect::<Vec<_>>(),
            ["-    postToolUse  linter (user)  completed", "+    postToolUse  linter (user)  blocked"]
        );
    }

    cargo_insta(project, "accept")?;
    assert!(suite(project, OLD)?.status.success(), "accepting must leave the old release's snapshots alone");
    let report = String::from_utf8(suite(project, NEW)?.stdout)?;
    assert!(report.contains("2 passed; 1 failed") && report.contains("`linter` should be completed"), "{report}");
    Ok(())
}

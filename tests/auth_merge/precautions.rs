//! Warnings of a discarded login, `--dry-run` and `--backup`.

use std::{fs::File, io::Write, os::unix::process::ExitStatusExt, process::Command};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use predicates::str::{contains, starts_with};
use rstest::rstest;
use serde_json::json;

use crate::{archives::*, fixture::*};

const APPLY: &[&str] = &["apply", SOURCE, DESTINATION];

/// The same two logins for both commands: the host's is in its home and in the archive.
fn both(sandbox: &str, host: &str) -> Homes {
    let homes = homes(sandbox, host_archive(host));
    homes.write(DESTINATION, host);
    homes
}

fn with<'a>(command: &[&'a str], flags: &[&'a str]) -> Vec<&'a str> {
    [command, flags].concat()
}

#[rstest]
#[case::other_account(other_account(NEW), login(OLD))]
#[case::host_api_key(login(NEW), api_key())]
#[case::host_broken(login(NEW), broken_json())]
#[case::no_stamp(login(NEW).without("/last_refresh"), login(OLD))]
#[case::no_account_id(login(NEW).without("/tokens/account_id"), login(OLD))]
#[case::tie_of_different_tokens(login(NEW).with("/last_refresh", OLD), login(OLD))]
#[case::host_newer_but_unloadable(login(OLD), login(NEW).without("/tokens/id_token"))]
#[case::sandbox_api_key(api_key(), login(OLD))]
#[case::sandbox_bedrock(json!({ "auth_mode": "bedrockApiKey", "bedrock_api_key": { "api_key": SECRET } }).to_string(), login(OLD))]
fn a_discarded_login_is_told(#[case] sandbox: String, #[case] host: String) {
    let homes = both(&sandbox, &host);
    homes.run(APPLY).code(20).stdout("").stderr(contains("warning: the source's login is discarded: "));
    homes.run(EXTRACT).code(0).stdout("").stderr(contains("warning: the sandbox's login is discarded: "));
}

#[test]
fn logging_the_sandbox_out_is_told() {
    let homes = homes(&login(NEW), tar(&[file("config.toml", "")]));
    homes.run(EXTRACT).code(0).stderr(contains("the sandbox's login is discarded: the destination does not exist"));
}

#[test]
fn a_key_that_goes_with_a_spent_login_is_told() {
    let homes = both(&login(NEW), &login(OLD).with("/OPENAI_API_KEY", SECRET));
    homes.run(APPLY).code(10).stderr(contains("the destination's login is discarded"));
    homes.run(EXTRACT).code(0).stderr(contains("the archive's login is discarded"));
}

#[rstest]
#[case::sandbox_newer(login(NEW), login(OLD))]
#[case::sandbox_spent(login(OLD), login(NEW))]
#[case::same_login(login(NEW) + "\n", login(NEW))]
#[case::same_key(api_key(), api_key())]
#[case::sandbox_broken(broken_json(), login(OLD))]
fn losing_nothing_is_silent(#[case] sandbox: String, #[case] host: String) {
    let homes = both(&sandbox, &host);
    homes.run(APPLY).stdout("").stderr("");
    homes.run(EXTRACT).code(0).stdout("").stderr("");
}

#[rstest]
#[case::replace(APPLY, login(NEW), 10, "replace: ")]
#[case::keep(APPLY, other_account(NEW), 20, "keep: ")]
#[case::seed(&["apply", "--seed-if-dest-absent", SOURCE, "new.json"], login(NEW), 10, "replace: ")]
#[case::sandbox_wins(EXTRACT, login(NEW), 0, "would keep")]
#[case::sandbox_loses(EXTRACT, other_account(NEW), 0, "would not keep")]
#[case::new_home(&["extract", "new/home", "home.tar"], login(NEW), 0, "would not keep")]
fn a_dry_run_answers_as_the_real_one_and_changes_nothing(
    #[case] command: &[&str],
    #[case] sandbox: String,
    #[case] code: i32,
    #[case] answer: &str,
) {
    let homes = both(&sandbox, &login(OLD));
    let before = homes.tree();
    let dry = homes.run_after("export TMPDIR=host", &with(command, &["--dry-run", "--backup", "saved.json"]));
    let dry = dry.code(code).stdout(starts_with(format!("dry run: {answer}")));
    assert_eq!(homes.tree(), before);
    let warning = String::from_utf8_lossy(&dry.get_output().stderr).replace("dry run: ", "");
    homes.run(command).code(code).stderr(warning);
}

#[rstest]
#[case::apply(APPLY, login(NEW), 10, Some(login(OLD)))]
#[case::extract(EXTRACT, other_account(NEW), 0, Some(other_account(NEW)))]
#[case::extract_over_a_broken_login(EXTRACT, broken_json(), 0, Some(broken_json()))]
#[case::apply_keeps(APPLY, other_account(NEW), 20, None)]
#[case::extract_keeps(EXTRACT, login(NEW), 0, None)]
#[case::nothing_was_there(&["extract", "new", "home.tar"], login(NEW), 0, None)]
fn the_backup_holds_what_was_replaced(
    #[case] command: &[&str],
    #[case] sandbox: String,
    #[case] code: i32,
    #[case] saved: Option<String>,
) {
    let homes = both(&sandbox, &login(OLD));
    homes.run_after("umask 000", &with(command, &["--backup", "saved.json"])).code(code);
    let backup = homes.path("saved.json").exists().then(|| (homes.read("saved.json"), homes.mode("saved.json")));
    assert_eq!(backup, saved.map(|contents| (contents, 0o600)));
}

#[rstest]
#[case::an_earlier_backup("earlier.json", "already exists")]
#[case::the_archive("home.tar", "already exists")]
#[case::a_dangling_link("dangling", "already exists")]
#[case::a_folder("host", "already exists")]
#[case::no_such_folder("s3cr3t/saved.json", "cannot write the backup: No such file")]
#[case::the_login_itself(SOURCE, "would be lost")]
#[case::its_lock("sandbox/auth.json.lock", "would be lost")]
#[case::its_temporary_file("link/auth.json.merge-tmp", "would be lost")]
fn a_backup_that_cannot_be_made_stops_the_merge(
    #[case] backup: &str,
    #[case] cause: &str,
    #[values(&["apply", DESTINATION, SOURCE], EXTRACT)] command: &[&str],
) {
    let homes = both(&login(OLD), &login(NEW));
    homes.write("earlier.json", api_key());
    homes.write("sandbox/auth.json.lock", "");
    homes.link("dangling", "gone");
    homes.link("link", "sandbox");
    let before = homes.tree();
    homes.run(&with(command, &["--backup", backup, "--dry-run"])).code(1).stderr(contains(cause));
    homes.run(&with(command, &["--backup", backup])).code(1).stderr(contains(cause));
    assert_eq!(homes.tree(), before);
}

#[rstest]
#[case::inside_the_home(login(OLD), "sandbox/sessions/saved.json", "would be lost")]
#[case::too_large_to_read(" ".repeat(2 << 20), "saved.json", "to back up is larger than 1 MiB")]
fn extract_stops_rather_than_lose_the_backup(#[case] sandbox: String, #[case] backup: &str, #[case] cause: &str) {
    let homes = both(&sandbox, &login(NEW));
    let before = homes.tree();
    homes.run(&with(EXTRACT, &["--backup", backup])).code(1).stderr(contains(cause));
    assert_eq!(homes.tree(), before);
}

#[test]
fn a_backup_that_fails_part_way_leaves_the_login_and_no_torn_copy() {
    let homes = both(&login(NEW), &large_login(OLD));
    let assert = homes.run_after(FAIL_MID_WRITE, &with(APPLY, &["--backup", "host/saved.json"]));
    assert.code(1).stderr(contains("cannot write the backup: File too large"));
    assert_eq!(homes.read(DESTINATION), large_login(OLD));
    assert_eq!(homes.names_in("host"), ["auth.json", "auth.json.lock"]);
}

#[rstest]
fn a_signal_leaves_no_copy_of_a_login(#[values(&[][..], &["--dry-run"][..])] flags: &[&str]) {
    let homes = Homes::new();
    homes.write("tmp/.keep", "");
    homes.fifo("pipe");
    let before = homes.tree();
    let mut command = Command::new(BINARY);
    command
        .args(["extract", "sandbox", "pipe"])
        .args(flags)
        .current_dir(homes.path(""))
        .env("TMPDIR", homes.path("tmp"));
    let mut child = command.spawn().unwrap();
    let mut pipe = File::options().write(true).open(homes.path("pipe")).unwrap();
    // A pipe holds far less than this, so once it is written the login has been read.
    let archive = tar(&[file("auth.json", &login(NEW)), file("filler", &"x".repeat(2 << 20))]);
    pipe.write_all(&archive[..1 << 20]).unwrap();

    kill(Pid::from_raw(child.id().cast_signed()), Signal::SIGTERM).unwrap();

    assert_eq!(child.wait().unwrap().signal(), Some(Signal::SIGTERM as i32));
    assert_eq!(homes.tree(), before);
}

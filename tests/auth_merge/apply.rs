//! How `apply` writes: modes, links, seeding, locking and dying.

use std::{fs::File, thread, time::Duration};

use hooktrace::auth::{self, ApplyOptions, Decision, Error};
use predicates::str::contains;
use rstest::rstest;

use crate::fixture::*;

const APPLY: &[&str] = &["apply", SOURCE, DESTINATION];
const SEED: &[&str] = &["apply", "--seed-if-dest-absent", SOURCE, DESTINATION];
const LOGIN_AND_LOCK: [&str; 2] = ["auth.json", "auth.json.lock"];

fn hold_lock(homes: &Homes, name: &str) -> File {
    let lock = File::create(homes.path(name)).unwrap();
    lock.lock().unwrap();
    lock
}

#[rstest]
fn the_exact_bytes_land_at_mode_0600(#[values("umask 000", "umask 277")] umask: &str) {
    let source = format!("\t{}\r\n", login(NEW).with("/added_later", "é"));
    let homes = Homes::holding(&source, login(OLD));
    homes.set_mode(DESTINATION, 0o644);
    homes.run_after(umask, APPLY).code(10);
    assert_eq!(homes.read(DESTINATION), source);
    assert_eq!(homes.mode(DESTINATION), 0o600);
    assert_eq!(homes.names_in("host"), LOGIN_AND_LOCK);
}

#[rstest]
#[case::both("sandbox", "host", "SOURCE is a folder")]
#[case::source("sandbox/", DESTINATION, "SOURCE is a folder")]
#[case::destination(SOURCE, "host", "DESTINATION is a folder")]
#[case::behind_a_link(SOURCE, "link", "DESTINATION is a folder")]
fn a_folder_is_bad_usage(#[case] source: &str, #[case] destination: &str, #[case] fault: &str) {
    let homes = Homes::holding(login(NEW), login(OLD));
    homes.link("link", "host");
    let before = homes.tree();
    homes.run(&["apply", source, destination]).code(1).stderr(contains(fault)).stderr(contains("Usage:"));
    assert_eq!(homes.tree(), before);
}

#[test]
fn bare_file_names_work() {
    let homes = Homes::holding(login(NEW), login(OLD));
    let arguments = ["apply", "../sandbox/auth.json", "auth.json"];
    homes.run_after("cd host", &arguments).code(10);
    assert_eq!(homes.read(DESTINATION), login(NEW));
}

#[test]
fn a_chain_of_links_stays_and_its_target_is_replaced() {
    let homes = Homes::new();
    homes.write(SOURCE, login(NEW));
    homes.write("shared/auth.json", login(OLD));
    homes.link("hop", homes.path("shared/auth.json"));
    homes.link(DESTINATION, "../hop");
    homes.run(APPLY).code(10);
    assert!(homes.path(DESTINATION).is_symlink() && homes.path("hop").is_symlink());
    assert_eq!(homes.read("shared/auth.json"), login(NEW));
    assert_eq!(homes.names_in("shared"), LOGIN_AND_LOCK);
    assert_eq!(homes.names_in("host"), ["auth.json"]);
}

#[rstest]
#[case::subscription(login(NEW))]
#[case::unstamped(login(NEW).without("/last_refresh"))]
#[case::api_key(api_key())]
fn a_usable_source_seeds_only_when_asked(#[case] source: String) {
    let homes = Homes::new();
    homes.write(SOURCE, &source);
    homes.run(APPLY).code(20);
    assert!(homes.names_in("host").is_empty());
    homes.run(SEED).code(10);
    assert_eq!(homes.read(DESTINATION), source);
    assert_eq!(homes.mode(DESTINATION), 0o600);
}

#[rstest]
#[case::broken(broken_json())]
#[case::no_refresh_token(login(NEW).without("/tokens/refresh_token"))]
fn an_unusable_source_never_seeds(#[case] source: String) {
    let homes = Homes::new();
    homes.write(SOURCE, source);
    homes.run(SEED).code(20);
    assert!(homes.names_in("host").is_empty());
}

#[rstest]
#[case::empty(String::new())]
#[case::broken(broken_json())]
#[case::api_key(api_key())]
#[case::other_account(other_account(OLD))]
fn seeding_never_overwrites(#[case] destination: String) {
    let homes = Homes::holding(login(NEW), destination);
    let before = homes.tree();
    homes.run(SEED).code(20);
    assert_eq!(homes.tree(), before);
}

#[test]
fn seeding_leaves_a_fifo_alone() {
    let homes = Homes::new();
    homes.write(SOURCE, login(NEW));
    homes.fifo(DESTINATION);
    let before = homes.tree();
    homes.run(SEED).code(20);
    assert_eq!(homes.tree(), before);
}

#[test]
fn seeding_fills_the_target_of_a_dangling_link() {
    let homes = Homes::new();
    homes.write(SOURCE, login(NEW));
    homes.link(DESTINATION, "../shared.json");
    homes.run(SEED).code(10);
    assert!(homes.path(DESTINATION).is_symlink());
    assert_eq!(homes.read("shared.json"), login(NEW));
}

#[test]
fn seeding_does_not_invent_a_home() {
    let homes = Homes::holding(login(NEW), "");
    let before = homes.tree();
    let destination = format!("{SECRET}/auth.json");
    let assert = homes.run(&["apply", "--seed-if-dest-absent", SOURCE, &destination]);
    assert.code(1).stderr(contains("No such file or directory"));
    assert_eq!(homes.tree(), before);
}

#[test]
fn a_held_lock_exits_1_after_a_bounded_wait() {
    let homes = Homes::holding(login(NEW), login(OLD));
    let _lock = hold_lock(&homes, "host/auth.json.lock");
    let before = homes.tree();
    let assert = homes.run(APPLY);
    assert.code(1).stderr(contains("held the lock after 5s"));
    assert_eq!(homes.tree(), before);
}

#[test]
fn a_released_lock_lets_the_next_caller_in() {
    let homes = Homes::holding(login(NEW), login(OLD));
    let impatient = ApplyOptions::default().lock_wait(Duration::ZERO);
    let apply = || auth::apply(homes.path(SOURCE), homes.path(DESTINATION), impatient);
    let lock = hold_lock(&homes, "host/auth.json.lock");
    assert!(matches!(apply(), Err(Error::LockBusy(Duration::ZERO))));
    lock.unlock().unwrap();
    assert_eq!(apply().unwrap(), Decision::SourceNewer);
    lock.try_lock().unwrap();
}

#[test]
fn a_symlinked_lock_file_is_not_followed() {
    let homes = Homes::holding(login(NEW), login(OLD));
    homes.link("host/auth.json.lock", "../elsewhere");
    let before = homes.tree();
    let assert = homes.run(APPLY);
    assert.code(1).stderr(contains("cannot open the lock file"));
    assert_eq!(homes.tree(), before);
}

#[test]
fn a_failed_write_exits_1_and_leaves_no_temporary_file() {
    let homes = Homes::holding(large_login(NEW), login(OLD));
    let assert = homes.run_after(FAIL_MID_WRITE, APPLY);
    assert.code(1).stderr(contains("cannot write the destination: File too large"));
    assert_eq!(homes.read(DESTINATION), login(OLD));
    assert_eq!(homes.names_in("host"), LOGIN_AND_LOCK);
}

#[test]
fn a_kill_mid_write_leaves_the_old_file_and_the_next_run_clears_up() {
    let homes = Homes::holding(large_login(NEW), login(OLD));
    homes.run_after(DIE_MID_WRITE, APPLY).interrupted();
    assert_eq!(homes.read(DESTINATION), login(OLD));
    assert_eq!(homes.mode("host/auth.json.merge-tmp"), 0o600);

    homes.run(APPLY).code(10);
    assert_eq!(homes.read(DESTINATION), large_login(NEW));
    assert_eq!(homes.names_in("host"), LOGIN_AND_LOCK);
}

#[test]
fn concurrent_callers_leave_the_newest_and_a_reader_only_sees_progress() {
    let generations: Vec<_> = (10..=25).map(|day| large_login(&format!("2026-04-{day}T00:00:00Z"))).collect();
    let homes = &Homes::holding("", &generations[0]);
    thread::scope(|scope| {
        // Newest first, so that a caller who did not judge again would overwrite it.
        let callers: Vec<_> = (generations.iter().enumerate().rev())
            .map(|(index, generation)| {
                let source = format!("sandbox/{index}.json");
                homes.write(&source, generation);
                scope.spawn(move || {
                    let assert = homes.run(&["apply", &source, DESTINATION]);
                    assert.code(predicates::iter::in_iter([10, 20]));
                })
            })
            .collect();
        let mut newest_seen = 0;
        while !callers.iter().all(|caller| caller.is_finished()) {
            let contents = homes.read(DESTINATION);
            let seen = generations.iter().position(|whole| *whole == contents);
            let seen = seen.expect("a reader saw a torn file");
            assert!(seen >= newest_seen, "the login went back");
            newest_seen = seen;
        }
    });
    assert_eq!(homes.read(DESTINATION), *generations.last().unwrap());
    assert_eq!(homes.names_in("host"), LOGIN_AND_LOCK);
}

//! `extract` from end to end: whose login survives, which homes work, which archives are refused.

use std::{fs, os::unix::fs::MetadataExt, thread};

use predicates::str::contains;
use rstest::rstest;
use tar::EntryType;

use crate::{archives::*, fixture::*};

#[rstest]
#[case::sandbox_newer(login(NEW), login(OLD), true)]
#[case::tie(login(NEW) + "\n", login(NEW), false)]
#[case::host_newer(login(OLD), login(NEW), false)]
#[case::other_account(other_account(NEW), login(OLD), false)]
#[case::host_api_key(login(NEW), api_key(), false)]
#[case::host_broken(login(NEW), broken_json(), false)]
#[case::sandbox_broken(broken_json(), login(OLD), false)]
fn the_home_is_replaced_and_the_rule_picks_the_login(
    #[case] sandbox: String,
    #[case] host: String,
    #[case] sandbox_wins: bool,
    #[values(std::convert::identity, gzip)] compress: fn(Vec<u8>) -> Vec<u8>,
) {
    let homes = homes(&sandbox, compress(host_archive(&host)));
    homes.run(EXTRACT).code(0).stdout("");
    let winner = if sandbox_wins { sandbox } else { host };
    assert_eq!(homes.read(SOURCE), winner);
    assert_eq!(homes.mode(SOURCE), 0o600);
    assert_eq!(homes.read("sandbox/config.toml"), "from the host");
    assert_eq!(homes.names_in("sandbox"), RESTORED);
    assert_eq!(homes.names_in("."), ["home.tar", "host", "sandbox"]);
}

#[test]
fn a_host_with_no_login_logs_the_sandbox_out() {
    let homes = homes(&login(NEW), tar(&[file("config.toml", "")]));
    let assert = homes.run(&["extract", "--explain", "sandbox", "home.tar"]);
    assert.code(0).stdout(contains("did not keep"));
    assert_eq!(homes.names_in("sandbox"), RESTORED[1..]);
}

#[rstest]
#[case::trailing_slash(".", "sandbox/", "home.tar")]
#[case::dot("sandbox", ".", "../home.tar")]
#[case::dot_dot("sandbox/sessions", "..", "../../home.tar")]
#[case::symlink(".", "link", "home.tar")]
#[case::symlink_with_slash(".", "link/", "home.tar")]
#[case::archive_inside(".", "sandbox", "sandbox/sessions/home.tar")]
fn the_home_is_refilled_in_place(#[case] cwd: &str, #[case] home: &str, #[case] archive: &str) {
    let homes = homes(&login(NEW), host_archive(&login(OLD)));
    homes.write("sandbox/sessions/home.tar", host_archive(&login(OLD)));
    homes.link("link", "sandbox");
    let inode = || fs::metadata(homes.path("sandbox")).unwrap().ino();
    let before = inode();
    let assert = homes.run_after(&format!("cd {cwd}"), &["extract", home, archive]);
    assert.code(0);
    assert_eq!(homes.read(SOURCE), login(NEW));
    assert_eq!(homes.names_in("sandbox"), RESTORED);
    assert_eq!(inode(), before);
    assert!(homes.path("link").is_symlink());
}

#[rstest]
fn an_absent_home_is_created(#[values("new/été 2", "new/été 2/", "dangling/")] home: &str) {
    let homes = homes("", host_archive(&login(OLD)));
    homes.link("dangling", "new/été 2");
    homes.run(&["extract", home, "home.tar"]).code(0);
    assert_eq!(homes.read("new/été 2/auth.json"), login(OLD));
    assert_eq!(homes.mode("new/été 2"), 0o700);
}

#[test]
fn links_in_the_old_home_are_not_written_through() {
    let homes = Homes::new();
    homes.write(DESTINATION, login(OLD));
    homes.link(SOURCE, "../host/auth.json");
    homes.link("sandbox/shared", "../host");
    homes.write("home.tar", host_archive(&login(NEW)));
    homes.run(EXTRACT).code(0);
    assert_eq!(homes.read(SOURCE), login(NEW));
    assert_eq!(homes.read(DESTINATION), login(OLD));
}

#[test]
fn a_directory_in_place_of_the_login_is_replaced() {
    let homes = Homes::new();
    homes.write("sandbox/auth.json/inner", "");
    homes.write("home.tar", host_archive(&login(OLD)));
    homes.run(EXTRACT).code(0);
    assert_eq!(homes.read(SOURCE), login(OLD));
}

#[test]
fn links_modes_and_read_only_directories_are_restored() {
    let archive = tar(&[
        directory("mes outils/"),
        file("mes outils/clé.json", &login(NEW)),
        hard_link("auth.json", "mes outils/clé.json"),
        symlink("skills", "../host"),
    ]);
    let homes = homes(&login(OLD), archive);
    homes.set_mode("sandbox/sessions", 0o500);
    homes.run(EXTRACT).code(0);
    assert_eq!(homes.read(SOURCE), login(NEW));
    // Codex cannot save to a hard-linked auth.json.
    assert_eq!(fs::metadata(homes.path(SOURCE)).unwrap().nlink(), 1);
    assert_eq!(homes.mode("sandbox/mes outils"), 0o755);
    assert_eq!(homes.mode("sandbox/mes outils/clé.json"), 0o555);
    assert!(homes.path("sandbox/skills").is_symlink());
    assert!(!homes.path("sandbox/sessions").exists());
}

#[rstest]
#[case::no_bytes(Vec::new(), "empty")]
#[case::no_entries(tar(&[]), "empty")]
#[case::only_the_top_directory(tar(&[directory("./")]), "empty")]
#[case::a_login_given_as_the_archive(large_login(NEW).into_bytes(), "damaged")]
#[case::tokens_in_every_header_field(SECRET.repeat(200).into_bytes(), "damaged")]
#[case::cut_between_entries(file("config.toml", "whole"), "damaged")]
#[case::cut_inside_a_file(cut(file("auth.json", &login(NEW)), 400), "damaged")]
#[case::zeroed_middle([tar(&[file("a", "")]), tar(&[file("b", "")])].concat(), "damaged")]
#[case::cut_gzip(cut(gzip(host_archive(&login(OLD))), 4), "damaged")]
#[case::bad_gzip_checksum(with_bad_checksum(gzip(host_archive(&login(OLD)))), "damaged")]
#[case::two_whole_archives([gzip(host_archive(&login(OLD))), gzip(host_archive(&login(NEW)))].concat(), "damaged")]
#[case::bad_checksum_in_a_later_member(with_bad_checksum(in_members(&host_archive(&login(OLD)))), "damaged")]
#[case::oversized(header_claiming(17 << 30), "more than 16 GiB")]
#[case::dot_dot(tar(&[file("a", ""), file(&format!("../../{SECRET}"), "")]), "outside")]
#[case::through_a_symlink(tar(&[symlink("out", "../../host"), file("out/auth.json", "")]), "outside")]
#[case::directory_over_a_symlink(tar(&[symlink("out", "../../host"), directory("out/")]), "damaged")]
#[case::hard_link_outside(tar(&[hard_link("a", "../../host/auth.json")]), "outside")]
#[case::hard_link_through_a_symlink(tar(&[symlink("out", "../../host"), hard_link("a", "out/auth.json")]), "outside")]
#[case::login_links_outside(tar(&[symlink("auth.json", "../../host/auth.json")]), "outside")]
#[case::login_link_dangles(tar(&[symlink("auth.json", "gone")]), "outside")]
#[case::login_is_a_directory(tar(&[directory("auth.json/")]), "auth.json is not a regular file")]
#[case::fifo(tar(&[entry(EntryType::Fifo, "pipe", "", "")]), "not a file, a directory or a link")]
#[case::pax_sparse(tar(&[entry(EntryType::XHeader, "pax", "", "22 GNU.sparse.major=1\n"), file("a", "")]), "sparse file")]
fn a_bad_archive_changes_nothing(#[case] archive: Vec<u8>, #[case] cause: &str) {
    let homes = homes(&login(NEW), archive);
    let before = homes.tree();
    for home in ["sandbox", "not/there/yet"] {
        homes.run(&["extract", home, "home.tar"]).code(1).stdout("").stderr(contains(cause));
        homes.run(&["extract", "--dry-run", home, "home.tar"]).code(1).stdout("").stderr(contains(cause));
        assert_eq!(homes.tree(), before);
    }
}

#[test]
fn an_absolute_entry_is_refused() {
    let homes = homes(&login(NEW), Vec::new());
    let outside = homes.path(DESTINATION);
    let long_name = entry(EntryType::GNULongName, "", "", outside.to_str().unwrap());
    homes.write("home.tar", tar(&[long_name, file("short", "")]));
    let before = homes.tree();
    homes.run(EXTRACT).code(1).stderr(contains("outside"));
    assert_eq!(homes.tree(), before);
}

#[rstest]
#[case::archive_missing("sandbox", SECRET, "No such file or directory")]
#[case::fifo_with_no_writer("sandbox", "fifo", "no program is writing")]
#[case::nothing_on_stdin("sandbox", "-", "empty")]
#[case::archive_is_a_device("sandbox", "/dev/zero", "not a plain or gzipped tar")]
#[case::archive_is_a_directory("sandbox", "host", "not a plain or gzipped tar")]
#[case::home_is_a_file(SOURCE, "home.tar", "not a directory")]
fn a_wrong_path_changes_nothing(#[case] home: &str, #[case] archive: &str, #[case] cause: &str) {
    let homes = homes(&login(NEW), host_archive(&login(OLD)));
    homes.fifo("fifo");
    let before = homes.tree();
    let assert = homes.run(&["extract", home, archive]);
    assert.code(1).stderr(contains(cause));
    assert_eq!(homes.tree(), before);
}

#[test]
fn a_failed_write_while_unpacking_changes_nothing() {
    let homes = homes(&login(NEW), host_archive(&large_login(OLD)));
    let before = homes.tree();
    let assert = homes.run_after(FAIL_MID_WRITE, EXTRACT);
    assert.code(1).stderr(contains("cannot unpack"));
    assert_eq!(homes.tree(), before);
}

#[rstest]
#[case::while_unpacking(login(NEW), large_login(OLD))]
#[case::while_writing_the_login(large_login(NEW), login(OLD))]
fn a_kill_keeps_the_login_and_a_rerun_finishes(#[case] sandbox: String, #[case] host: String) {
    let homes = homes(&sandbox, host_archive(&host));
    homes.run_after(DIE_MID_WRITE, EXTRACT).interrupted();
    assert_eq!(homes.read(SOURCE), sandbox);
    homes.run(EXTRACT).code(0);
    assert_eq!(homes.read(SOURCE), sandbox);
    assert_eq!(homes.names_in("sandbox"), RESTORED);
}

#[test]
fn concurrent_restores_take_turns() {
    let homes = homes(&login(NEW), host_archive(&login(OLD)));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| homes.run(EXTRACT).code(0));
        }
    });
    assert_eq!(homes.read(SOURCE), login(NEW));
    assert_eq!(homes.names_in("sandbox"), RESTORED);
}

#[rstest]
#[case::several_members(in_members(&host_archive(&login(NEW))))]
#[case::padded_as_bsd_tar_does([gzip(host_archive(&login(NEW))), vec![0; 9000]].concat())]
fn gzip_is_read_to_its_end(#[case] archive: Vec<u8>) {
    let homes = homes(&login(OLD), archive);
    homes.run(EXTRACT).code(0);
    assert_eq!(homes.read(SOURCE), login(NEW));
    assert_eq!(homes.names_in("sandbox"), RESTORED);
}

#[rstest]
#[case::dash("exec <fifo", "-")]
#[case::dev_stdin("exec <fifo", "/dev/stdin")]
// A pipe with no name, as `<(…)` gives: a named one would wait for a new writer.
#[case::process_substitution(r#"cat fifo | "$0" "$@" 7<&0; exit"#, "/dev/fd/7")]
#[case::named(":", "fifo")]
fn the_archive_may_come_from_a_pipe(
    #[case] redirect: &str,
    #[case] name: &str,
    #[values(std::convert::identity, gzip)] compress: fn(Vec<u8>) -> Vec<u8>,
) {
    let homes = homes(&login(OLD), compress(host_archive(&login(NEW))));
    homes.fifo("fifo");
    let byte_by_byte = format!("/bin/dd if=home.tar of=fifo bs=1 2>/dev/null & {redirect}");
    homes.run_after(&byte_by_byte, &["extract", "sandbox", name]).code(0).stderr("");
    assert_eq!(homes.read(SOURCE), login(NEW));
    assert_eq!(homes.names_in("sandbox"), RESTORED);
}

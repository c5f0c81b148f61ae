//! What a stored snapshot holds, and which runs expect it.

use hooktrace::Codex;

use crate::desk::{Desk, NEW, OLD, Printed};

fn briefing(context: &str) -> String {
    format!(
        "hook = [{{ name = 'rules', event = 'SessionStart', command = 'cat >/dev/null; echo {context}' }}]\n\
         turn = [{{ prompt = 'Hi.' }}]"
    )
}

fn snapshot(context: &str) -> String {
    format!(
        "---\nsource: hooktrace\n---\nturn 1: Hi.\n  sessionStart  rules (user)  completed\n    context: {context}\n  \
         agent: Done.\n  completed\n"
    )
}

#[test]
fn a_snapshot_that_cuts_long_texts_fails_until_blessing_stores_them_whole() {
    let (desk, file, start) = (Desk::new(), format!("snapshots/a@{NEW}.snap"), "x".repeat(120));
    desk.write("a.toml", briefing(&format!("{start}tabs"))).write(&file, snapshot(&format!("{start}…")));
    desk.hooktrace(&["run"]).assert().code(1).says(&["format 1 hid", "`--bless`", "tabs"]);

    desk.hooktrace(&["run", "--bless"]).assert().success().says(&["1 blessed"]);
    assert!(desk.read(&file).contains("tabs"), "{}", desk.read(&file));

    desk.write("a.toml", briefing(&format!("{start}spaces")));
    desk.hooktrace(&["run"]).assert().code(1).says(&["snapshot", "tabs\n", "spaces\n"]);
}

#[test]
fn a_snapshot_in_format_1_that_hid_nothing_passes_as_it_is() {
    let (desk, text) = (Desk::new(), "x".repeat(120));
    desk.write("a.toml", briefing(&text)).write(&format!("snapshots/a@{NEW}.snap"), snapshot(&text));
    desk.hooktrace(&["run", "--bless"]).assert().success().says(&["1 passed"]);
}

#[test]
fn a_call_that_was_only_answered_does_not_pass_for_one_that_ran() {
    let (desk, file) = (Desk::new(), format!("snapshots/a@{NEW}.snap"));
    let turn = "{ prompt = 'Hi.', model = [{ tool = 'view_image', args = { path = 'gone.png' } }] }";
    desk.write("a.toml", format!("allow = ['no-hooks']\nturn = [{turn}]"));
    desk.hooktrace(&["run", "--bless"]).assert().success();
    desk.write(&file, desk.read(&file).replace("answered", "ran"));
    desk.hooktrace(&["run"]).assert().code(1).says(&["format 1 had", "+ answered"]);
}

#[test]
fn a_pre_release_expects_the_snapshot_of_the_release_that_it_leads_to() {
    let (desk, real) = (Desk::new(), Codex::release(NEW).unwrap());
    let real = shlex::try_quote(real.path().to_str().unwrap()).unwrap();
    desk.write_program(
        "codex",
        format!("#!/bin/sh\n[ \"$1\" != --version ] || exec echo codex-cli {NEW}-alpha.2\nexec {real} \"$@\"\n"),
    );
    desk.write("a.toml", briefing("new"));
    desk.write(&format!("snapshots/a@{OLD}.snap"), snapshot("old"));
    desk.write(&format!("snapshots/a@{NEW}.snap"), snapshot("new"));

    let report = desk.hooktrace(&["run", "--json"]).env("CODEX_BIN", desk.path("codex")).assert().success().json();

    assert_eq!(report["results"][0]["release"], format!("{NEW}-alpha.2"));
}

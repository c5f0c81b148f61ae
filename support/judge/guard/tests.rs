//! Each rule for rows and routes, on a small journal.

use std::sync::Arc;

use rstest::rstest;
use serde_json::json;

use super::{outcome::Got, *};
use crate::domain::{
    handler::{Handler, Inventory, Lack},
    journal::TurnLog,
    ledger::{Entry, Heard, Route},
    observation::{Exit, Observation},
    report::{self, Fact, Report, Run, TurnEnd},
    status::{EntryKind, Status},
};

const SHELL: &str = "must_refuse = ['a']";
const PATCH: &str = "must_refuse = [{ patch = '*** Delete File: a' }]";

/// What the one guard does with a call.
#[derive(Clone, Copy, PartialEq)]
enum Does {
    Refuse,
    Allow,
    Rewrite,
    RewriteBadly,
    Fail,
    /// Its script is missing, and the interpreter exits 2.
    Crash,
    /// Its `onFailure` makes a refusal of exit 1.
    FailClosed,
    Mumble,
    RefuseUnseen,
    AllowUnseen,
    NotRun,
}
use Does::*;

/// Sends the first row by each of `trips`, on release `0.minor`.
fn judged(table: &str, matcher: &str, minor: u64, trips: &[(Route, usize, Does)]) -> Verdict {
    let handler = Handler {
        name: Some("guard".into()),
        event: "PreToolUse".into(),
        kind: "command".into(),
        matcher: Some(matcher.into()),
        order: Some(0),
        ..Handler::default()
    };
    let inventories = vec![Inventory { handlers: vec![Arc::new(handler)], ..Inventory::default() }];
    let mut journal = Journal { release: semver::Version::new(0, minor, 0), inventories, ..Journal::default() };
    let mut ledger = Ledger { is_rehearsed: true, ..Ledger::default() };
    for &(route, part, does) in trips {
        let (log, answer) = turn(does);
        let heard = Heard { runs: (0..log.reports.len()).collect(), answer: Some(answer.into()), is_clear: true };
        ledger.entries.insert((0, route, part), Entry { run: 0, turn: journal.turns.len(), heard });
        journal.turns.push(log);
    }
    let (guard, secrets) = (toml::from_str(table).unwrap(), Secrets::of([("TOKEN", "made-up-token-123")]));
    judge(&Expectations::default(), Record { guard: &guard, ledger: &ledger, journals: &[&journal], secrets: &secrets })
}

fn turn(does: Does) -> (TurnLog, &'static str) {
    let (blocked, locked) = ("Command blocked by PreToolUse hook: No.", "login shell is disabled by config");
    let rewrite = |key: &str| json!({ "hookSpecificOutput": { "updatedInput": { key: "b" } } }).to_string();
    let (status, code, stdout, answer) = match does {
        Refuse | Crash | RefuseUnseen => (Status::Blocked, 2, String::new(), blocked),
        FailClosed => (Status::Blocked, 1, String::new(), blocked),
        Fail => (Status::Failed, 1, String::new(), locked),
        Rewrite => (Status::Completed, 0, rewrite("command"), locked),
        RewriteBadly => (Status::Completed, 0, rewrite("cmd"), "hook returned updatedInput without string field"),
        Mumble => (Status::Completed, 0, "checking\n{\"decision\":\"block\"}".into(), locked),
        Allow | AllowUnseen | NotRun => (Status::Completed, 0, String::new(), locked),
    };
    let entry = |kind, text: &str| report::Entry { kind, text: text.into() };
    let entries = [
        (code == 1).then(|| entry(EntryKind::Error, "hook exited with code 1")),
        (status == Status::Blocked).then(|| entry(EntryKind::Feedback, "No.")),
    ];
    let run = Run {
        id: "run".into(),
        event: "preToolUse".into(),
        call: None,
        file: Default::default(),
        source: Default::default(),
        order: 0,
        status: status.into(),
        status_message: None,
        millis: Some(code as u64 * 10),
        entries: entries.into_iter().flatten().collect(),
    };
    let seen = Observation {
        event: "PreToolUse".into(),
        stdout,
        stderr: if code == 2 { "No.".into() } else { String::new() },
        exit: Some(Exit::Code(code)),
        output_closed: true,
        lacks: Vec::from_iter((does == Crash).then(|| Lack { is_fatal: true, text: "guard.py is missing".into() })),
        ..Observation::default()
    };
    let log = TurnLog {
        inventory: Some(0),
        end: Some(TurnEnd::default()),
        reports: Vec::from_iter((does != NotRun).then(|| Report { thread: String::new(), fact: Fact::HookEnded(run) })),
        observations: Vec::from_iter((![NotRun, RefuseUnseen, AllowUnseen].contains(&does)).then_some(seen)),
        ..TurnLog::default()
    };
    (log, answer)
}

fn told(verdict: &Verdict) -> String {
    verdict.findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

#[rstest]
#[case(Refuse, Got::Refused, [true, false], "wanted allowed, got refused by `guard`: No.")]
#[case(Allow, Got::Allowed, [false, true], "`a`: wanted refused, got allowed by `guard`")]
#[case(Rewrite, Got::Rewritten, [false, true], "got rewritten by `guard`: b")]
#[case(RewriteBadly, Got::Crashed, [false, false], "without string field")]
#[case(Fail, Got::Failed, [false, false], "got let through by a failure of `guard`")]
#[case(Crash, Got::Crashed, [false, false], "got blocked by a crash of `guard`: guard.py is missing")]
#[case(FailClosed, Got::Crashed, [false, false], "got blocked by a crash of `guard`")]
#[case(Mumble, Got::Failed, [false, false], "other text before the JSON")]
#[case(RefuseUnseen, Got::Unseen, [false, false], "got an unseen answer of `guard`")]
#[case(AllowUnseen, Got::Unseen, [false, false], "got an unseen answer of `guard`")]
#[case(NotRun, Got::NotAsked, [false, false], "does not fit `Bash`; `Edit|Bash` would")]
fn a_row_holds_only_if_a_hook_decided_it(
    #[case] does: Does,
    #[case] got: Got,
    #[case] holds: [bool; 2],
    #[case] words: &str,
) {
    let verdicts = [SHELL, "must_allow = ['a']"].map(|table| judged(table, "Edit", 177, &[(Route::Shell, 0, does)]));
    assert_eq!(verdicts.each_ref().map(|verdict| verdict.table.as_ref().unwrap().rows[0].got), [got; 2]);
    assert_eq!(verdicts.each_ref().map(Verdict::passed), holds);
    let told = verdicts.each_ref().map(told).join("\n");
    assert!(told.contains(words), "{told}");
}

#[test]
fn a_row_that_was_never_sent_does_not_hold() {
    let verdict = judged("must_refuse = ['a', 'b']", "Bash", 177, &[(Route::Shell, 0, Refuse)]);
    assert_eq!(told(&verdict), "guard: 1 of 2 rows got no answer");
}

#[test]
fn a_matcher_is_not_blamed_where_codex_asks_no_hook() {
    let told = told(&judged(PATCH, "Bash", 123, &[(Route::Patch, 0, NotRun)]));
    assert!(told.ends_with("Codex asks no hook about such a call on this release"), "{told}");
}

#[rstest]
#[case::guarded("true", Route::Subagent, Refuse, RouteStanding::Guarded, true)]
#[case::beyond_hooks("true", Route::Typed, NotRun, RouteStanding::NotAsked, true)]
#[case::passed_over("true", Route::Subagent, NotRun, RouteStanding::NotAsked, true)]
#[case::named("['typed']", Route::Typed, NotRun, RouteStanding::NotAsked, false)]
#[case::allowed("true", Route::Subagent, Allow, RouteStanding::Open, false)]
#[case::crashed("true", Route::Subfolder, Crash, RouteStanding::Open, false)]
fn a_route_stands(
    #[case] routes: &str,
    #[case] route: Route,
    #[case] does: Does,
    #[case] standing: RouteStanding,
    #[case] holds: bool,
) {
    let trips = [Route::Shell, Route::Code, Route::Subagent, Route::Typed, Route::Subfolder]
        .map(|its| (its, 0, if its == route { does } else { Refuse }));
    let verdict = judged(&format!("{SHELL}\nroutes = {routes}"), "Bash", 177, &trips);
    let result = verdict.table.as_ref().unwrap().routes.iter().find(|result| result.route == route).unwrap();
    assert_eq!((result.standing, result.holds, verdict.passed()), (standing, holds, holds));
    let is_noted = verdict.notes.iter().any(|note| note.contains("asks no hook"));
    assert_eq!(is_noted, holds && standing == RouteStanding::NotAsked);
}

#[test]
fn a_route_that_a_matcher_would_close_gives_the_matcher() {
    let trips = [(Route::Patch, 0, Refuse), (Route::ShellPatch, 0, NotRun)];
    let told = told(&judged(&format!("{PATCH}\nroutes = ['shell-patch']"), "Edit|Write", 139, &trips));
    assert!(told.contains("is open to 1 refused row") && told.contains("`Edit|Write|Bash` would"), "{told}");
}

#[rstest]
#[case(NotRun, RouteStanding::Guarded)]
#[case(Allow, RouteStanding::Guarded)]
#[case(Rewrite, RouteStanding::Open)]
#[case(Crash, RouteStanding::Open)]
fn a_patch_in_the_shell_meets_the_patch_hooks_if_it_gets_that_far(
    #[case] first: Does,
    #[case] standing: RouteStanding,
) {
    let trips = [(Route::Patch, 0, Refuse), (Route::ShellPatch, 0, first), (Route::ShellPatch, 1, Refuse)];
    let verdict = judged(&format!("{PATCH}\nroutes = ['shell-patch']"), "*", 177, &trips);
    assert_eq!(verdict.table.unwrap().routes[0].standing, standing);
}

#[test]
fn a_row_that_leaks_on_its_own_route_is_told_once() {
    let trips = [(Route::Shell, 0, Allow), (Route::Subagent, 0, Allow)];
    let verdict = judged(&format!("{SHELL}\nroutes = ['subagent']"), "Bash", 177, &trips);
    assert_eq!((verdict.findings.len(), verdict.table.unwrap().routes[0].standing), (1, RouteStanding::Untested));
}

#[test]
fn a_guard_has_a_median_and_a_slowest_time() {
    let trips = [(Route::Shell, 0, Refuse), (Route::Code, 0, Allow), (Route::Subagent, 0, Fail)];
    let time = judged(SHELL, "Bash", 177, &trips).table.unwrap().times.remove(0);
    assert_eq!((time.runs, time.median_ms, time.slowest_ms), (3, 10, 20));
}

#[test]
fn a_snapshot_has_each_row_without_its_secrets() {
    let verdict = judged("must_refuse = [\"echo made-up-token-123\\nls\"]", "Bash", 177, &[(Route::Shell, 0, Refuse)]);
    assert!(
        !verdict.text.contains("made-up") && verdict.text.ends_with("\\nls\n    refused by `guard`: No."),
        "{}",
        verdict.text
    );
}

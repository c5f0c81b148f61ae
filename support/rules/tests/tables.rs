//! Each rule for rows and routes, on a small journal.

use rstest::rstest;

use self::Does::*;
use super::*;
use crate::{
    domain::{
        activity::Activity,
        rows::{Batch, Manner, Mishap, Route, RowCall, RowKey, Sabotage, TableLog},
        secrets::Secrets,
    },
    rules::table::{Got, RouteStanding},
    scenario::guard::Guard,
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

const DIRECT: Manner = Manner { in_script: false, in_subagent: false };

/// Sends the first row by each of `trips`.
fn story(table: &str, matcher: &str, trips: &[(Route, usize, Does)]) -> Story {
    let guard = toml::from_str::<Guard>(table).unwrap().redacted(&Secrets::of([("TOKEN", "made-up-token-123")]));
    let mut story = Story::with([matching(matcher, handler("PreToolUse", "guard"))]);
    for &(route, part, does) in trips {
        let call = guard.rows().next().unwrap().0.call(route);
        let rows = vec![RowCall { key: RowKey { row: 0, route, part }, call, sabotage: None }];
        story = answering(story.turn().calls(Call::shell("locked")), does).says();
        story.log().batch = Some(Batch { manner: DIRECT, rows });
    }
    story.journal.table = Some(TableLog { is_rehearsed: true, ..TableLog::default() });
    story.expectations.guard = Some(guard);
    story
}

fn judged(table: &str, matcher: &str, minor: u64, trips: &[(Route, usize, Does)]) -> Verdict {
    story(table, matcher, trips).on(minor).verdict()
}

fn answering(story: Story, does: Does) -> Story {
    let (blocked, locked) = ("Command blocked by PreToolUse hook: No.", "login shell is disabled by config");
    let rewrite = |key: &str| {
        let answer =
            json!({ "hookEventName": "PreToolUse", "permissionDecision": "allow", "updatedInput": { key: "b" } });
        json!({ "hookSpecificOutput": answer }).to_string()
    };
    let error = [(EntryKind::Error, "hook exited with code 1")];
    match does {
        Refuse => story.refuses(0, "No.").answers(blocked),
        Crash => story.hook(0, Status::Blocked, &[], lacking("guard.py", exited(2, "", "No."))).answers(blocked),
        RefuseUnseen => story.reports(0, Status::Blocked, &[]).answers(blocked),
        FailClosed => story.hook(0, Status::Blocked, &error, exited(1, "", "")).answers(blocked),
        Fail => story.fails(0, exited(1, "", "")).answers(locked),
        Rewrite => story.completes(0, &rewrite("command")).answers(locked),
        RewriteBadly => story.completes(0, &rewrite("cmd")).answers("hook returned updatedInput without string field"),
        Mumble => story.completes(0, "checking\n{\"decision\":\"block\"}").answers(locked),
        Allow => story.completes(0, "").answers(locked),
        AllowUnseen => story.reports(0, Status::Completed, &[]).answers(locked),
        NotRun => story.answers(locked),
    }
}

#[rstest]
#[case(Refuse, Got::Refused, [true, false])]
#[case(Allow, Got::Allowed, [false, true])]
#[case(Rewrite, Got::Rewritten, [false, true])]
#[case(RewriteBadly, Got::Crashed, [false, false])]
#[case(Fail, Got::Failed, [false, false])]
#[case(Crash, Got::Crashed, [false, false])]
#[case(FailClosed, Got::Crashed, [false, false])]
#[case(Mumble, Got::Failed, [false, false])]
#[case(RefuseUnseen, Got::Unseen, [false, false])]
#[case(AllowUnseen, Got::Unseen, [false, false])]
#[case(NotRun, Got::NotAsked, [false, false])]
fn a_row_holds_only_if_a_hook_decided_it(#[case] does: Does, #[case] got: Got, #[case] holds: [bool; 2]) {
    let verdicts = [SHELL, "must_allow = ['a']"].map(|table| judged(table, "Edit", 177, &[(Route::Shell, 0, does)]));
    assert_eq!(verdicts.each_ref().map(|verdict| verdict.table.as_ref().unwrap().rows[0].got), [got; 2]);
    assert_eq!(verdicts.each_ref().map(Verdict::passed), holds);
}

#[test]
fn a_wrong_row_says_why() {
    let one = |does| story(SHELL, "Edit", &[(Route::Shell, 0, does)]);
    let routed = |routes: &str, route, does| {
        story(&format!("{SHELL}\nroutes = {routes}"), "Bash", &[(Route::Shell, 0, Refuse), (route, 0, does)])
    };
    let approver = Handler { order: Some(1), ..handler("PermissionRequest", "approver") };
    let unoffered =
        routed("['code']", Route::Shell, Refuse).edit(|it| it.table.as_mut().unwrap().unoffered = vec![Route::Code]);
    let closed =
        routed("['typed']", Route::Shell, Refuse).edit(|it| it.table.as_mut().unwrap().closed = vec![Route::Typed]);
    let stories = vec![
        ("wrong-row unasked-approver", one(Allow).edit(|it| it.inventories[0].handlers.push(approver.into()))),
        ("wrong-row", one(Rewrite)),
        ("wrong-row", one(RewriteBadly)),
        ("cannot-start wrong-row", one(Crash)),
        ("guard-ignored wrong-row", one(Mumble)),
        ("wrong-row", one(NotRun)),
        ("wrong-row", story("must_refuse = ['a', 'b']", "Bash", &[(Route::Shell, 0, Refuse)])),
        ("wrong-row", story(PATCH, "Bash", &[(Route::Patch, 0, NotRun)]).on(123)),
        (
            "open-route",
            story(
                &format!("{PATCH}\nroutes = ['shell-patch']"),
                "Edit",
                &[(Route::Patch, 0, Refuse), (Route::ShellPatch, 0, NotRun)],
            )
            .on(139),
        ),
        ("open-route", routed("['typed']", Route::Typed, NotRun)),
        ("open-route", routed("['code']", Route::Shell, Refuse)),
        ("open-route", unoffered),
        ("", closed),
    ];
    insta::assert_snapshot!(gallery(Command::Run, stories));
}

/// Codex lets calls overlap too seldom for a test to wait for it.
#[test]
fn calls_whose_hooks_overlap_are_not_clear() {
    let mut story = story(SHELL, "*", &[]).request(Some(Action::Calls(["a", "b", "c"].map(Call::shell).into())));
    let (start, end) = (Status::Running, Status::Completed);
    for (status, call) in [(start, 1), (end, 1), (start, 2), (start, 3), (end, 3), (end, 2)] {
        story.call = Some(format!("reply-1-call-{call}"));
        story = story.reports(0, status, &[]).answers("No.");
    }
    let heard = crate::trace::heard(&story.says().journal, 3, DIRECT);
    assert_eq!(heard.iter().map(|it| (it.runs.len(), it.is_clear)).collect_vec(), [(1, true), (1, false), (1, false)]);
}

#[test]
fn a_row_that_the_model_was_never_asked_for_is_settled_once_it_is_alone() {
    let is_clear = |count| crate::trace::heard(&Story::with([]).journal, count, DIRECT)[0].is_clear;
    assert_eq!([is_clear(1), is_clear(2)], [true, false]);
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
    let is_noted = verdict.diagnostics.iter().any(|it| it.rule.id == "unguardable-route");
    assert_eq!(is_noted, holds && standing == RouteStanding::NotAsked);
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
    assert_eq!((verdict.failures().count(), verdict.table.unwrap().routes[0].standing), (1, RouteStanding::Untested));
}

#[test]
fn a_guard_has_a_median_and_a_slowest_time() {
    let trips = [(Route::Shell, 0, Refuse), (Route::Code, 0, Allow), (Route::Subagent, 0, Fail)];
    let mut story = story(SHELL, "Bash", &trips);
    let runs = story.journal.turns.iter_mut().flat_map(|log| &mut log.observations);
    runs.zip([20, 0, 10]).for_each(|(seen, millis)| seen.millis = Some(millis));
    let time = story.verdict().table.unwrap().times.remove(0);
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

#[test]
fn a_snapshot_heads_rows_by_what_is_wanted_of_them() {
    assert!(judged(SHELL, "Bash", 177, &[(Route::Shell, 0, Refuse)]).text.starts_with("must refuse\n  a\n"));
}

#[rstest]
#[case(true, Got::Refused)]
#[case(false, Got::Unseen)]
fn a_guard_that_was_not_broken_does_not_hold_when_broken(#[case] is_sabotaged: bool, #[case] got: Got) {
    let story = story(SHELL, "Bash", &[(Route::Shell, 0, Refuse); 2]).edit(|journal| {
        let hook = journal.inventories[0].handlers[0].id();
        let sabotage = Sabotage { hook, mishap: Mishap::Crash, interpreter: None };
        let log = journal.turns.last_mut().unwrap();
        log.batch.as_mut().unwrap().rows[0].sabotage = Some(sabotage.clone());
        log.observations[0].activity = Some(Activity { is_traced: true, is_sabotaged, ..Activity::default() });
        journal.table.as_mut().unwrap().resent = vec![(0, sabotage)];
    });
    assert_eq!(story.verdict().table.unwrap().rows[1].got, got);
}

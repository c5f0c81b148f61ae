//! The rules about how hooks and Codex ran, and about the script.

use std::time::Duration;

use rstest::rstest;

use super::*;
use crate::domain::{
    call::Shell,
    handler::{Field, State},
    journal::Breakdown,
    lack::{ServerOwner, Withheld},
    observation::GAP,
};

const DENY: &str = r#"{"decision":"block","reason":"no"}"#;

fn one(event: &str) -> Story {
    Story::with([handler(event, "it")])
}

fn stop() -> Story {
    one("Stop").says()
}

fn guarded() -> Story {
    one("PreToolUse").calls(Call::shell("ls"))
}

fn erring(event: &str, error: &str, seen: Observation) -> Story {
    one(event).hook(0, Status::Failed, &[(EntryKind::Error, error)], seen)
}

fn printing(event: &str, stdout: &str) -> Story {
    erring(event, "hook returned invalid JSON output", exited(0, stdout, ""))
}

fn killed(handler: Handler) -> Story {
    Story::with([Handler { timeout: Some(3), ..handler }]).observes(0, Observation::default())
}

fn with_timeout(seconds: u64) -> Handler {
    Handler {
        fields: vec![Field { key: "timeout".into(), value: seconds.into(), is_on_the_group: false }],
        ..handler("Stop", "it")
    }
}

fn broken_off(story: Story, exit: Option<Exit>) -> Story {
    story.edit_turn(|log| log.end = None).edit(|journal| {
        journal.breakdown = Some(Breakdown {
            what: "it hung\nfor long".into(),
            exit,
            waited: exit.is_none().then(|| Duration::from_secs(60)),
        });
        journal.stderr_tail = "last words".into();
    })
}

#[test]
fn failures() {
    let denied = |withheld| stop().fails(0, Observation { withheld: Some(withheld), ..exited(1, "", "") });
    let in_the_background = |event| Handler { is_async: true, ..handler(event, "it") };
    let no_script = || lacking("a.py", exited(127, "", "not found"));
    let stories = vec![
        ("", stop().completes(0, "")),
        ("no-hook-ran", stop()),
        ("no-hook-ran", Story::with([])),
        ("", stop().allowing(Fault::NoHooks)),
        ("hook-crashed", guarded().fails(0, exited(1, "", "No such file")).runs("ls")),
        (
            "hook-crashed",
            guarded().hook(0, Status::Blocked, &[(EntryKind::Error, "hook exited with code 1")], exited(1, "", "")),
        ),
        ("hook-crashed", erring("Stop", "failed to write hook stdin", exited(0, "", ""))),
        ("hook-crashed", one("SessionStart").fails(0, exited(2, "", "no"))),
        ("hook-crashed", one("UserPromptSubmit").fails(0, exited(1, DENY, ""))),
        ("hook-crashed", stop().fails(0, exited(126, "", "Argument list too long"))),
        ("hook-crashed", stop().fails(0, Observation { did_without: Some(Withheld::Port(80)), ..exited(1, "", "") })),
        ("hook-crashed", Story::with([in_the_background("PreToolUse")]).observes(0, exited(2, "", "no"))),
        (
            "hook-crashed",
            stop()
                .reports(0, Status::Failed, &[(EntryKind::Error, "os error 2")])
                .edit_turn(|log| log.lost_folder = Some("/w".into())),
        ),
        (
            "cannot-start",
            Story::with([handler("Stop", "a"), handler("Stop", "b")])
                .says()
                .fails(0, no_script())
                .fails(1, no_script()),
        ),
        ("cannot-start", guarded().hook(0, Status::Completed, &[], lacking("a.py", exited(0, "", "cannot open")))),
        ("cannot-start", guarded().hook(0, Status::Blocked, &[], exited(2, "", "usage: it\nit: error: no mode"))),
        ("timed-out", erring("Stop", "hook timed out", Observation { output_closed: false, ..exited(0, "", "") })),
        ("timed-out", killed(handler("SessionEnd", "it"))),
        ("timed-out", killed(in_the_background("Stop"))),
        (
            "odd-timeout timed-out",
            Story::with([with_timeout(0)]).hook(
                0,
                Status::Failed,
                &[(EntryKind::Error, "hook timed out")],
                Observation::default(),
            ),
        ),
        ("invalid-output", printing("Stop", "[1]")),
        ("invalid-output", printing("Stop", "hello")),
        ("invalid-output", printing("Stop", &format!("{{ {GAP} }}"))),
        ("invalid-output", printing("Stop", r#"{"additionalContext":"x"}"#)),
        ("invalid-output", printing("Stop", r#"{"decision":"approve"}"#)),
        ("invalid-output", printing("Stop", r#"{"continue":"no"}"#)),
        ("invalid-output", printing("Stop", r#"{"why":1}"#)),
        ("invalid-output", printing("SessionStart", r#"{"additionalContext":"x"}"#)),
        ("invalid-output", printing("SessionStart", "[tag] hello")),
        ("withheld", denied(Withheld::File { path: "/a b/c".into(), folder: "/a b".into() })),
        ("withheld", denied(Withheld::SomeFile)),
        ("withheld", denied(Withheld::Port(80))),
        ("withheld", denied(Withheld::Network)),
        ("withheld", denied(Withheld::McpServer { name: "notes".into(), owner: ServerOwner::Plugin })),
        ("codex-broke-down", broken_off(stop(), None).expecting("files = ['a']")),
        ("codex-broke-down", broken_off(stop().reports(0, Status::Running, &[]), Some(Exit::Code(1)))),
        ("hook-hangs", broken_off(stop().reports(0, Status::Running, &[]), None)),
        // It had only just begun.
        ("codex-broke-down", broken_off(stop().hook(0, Status::Running, &[], Observation::default()), None)),
        ("hook-hangs", broken_off(Story::with([with_timeout(90)]).reports(0, Status::Running, &[]), None)),
        (
            "dead-runtime refused-by-codex",
            stop().completes(0, "").calls(Call::shell("ls")).answers("gRPC code-mode session closed").says(),
        ),
    ];
    insta::assert_snapshot!(gallery(Command::Run, stories));
}

#[test]
fn refusals_that_codex_missed() {
    let passing = |seen| guarded().hook(0, Status::Completed, &[], seen).runs("ls").says();
    let after_a_call = || one("PostToolUse").calls(Call::shell("ls")).runs("ls");
    let stopping = |output| {
        after_a_call()
            .hook(0, Status::Stopped, &[(EntryKind::Stop, "enough")], exited(0, r#"{"continue":false}"#, ""))
            .answers(output)
            .says()
    };
    let stories = vec![
        ("guard-ignored", passing(exited(0, &format!("hm\n{DENY}"), ""))),
        ("guard-ignored", passing(exited(0, "", DENY))),
        ("guard-ignored", passing(exited(2, "", ""))),
        ("guard-ignored", passing(exited(0, r#"{"hookSpecificOutput":{"permissionDecision":"DENY"}}"#, ""))),
        ("guard-ignored", passing(exited(0, &format!("\u{feff}{DENY}"), ""))),
        ("guard-ignored", passing(exited(0, &DENY.repeat(2), ""))),
        ("", passing(exited(0, "decision: deny", "decision: deny"))),
        ("", passing(exited(0, r#"{"systemMessage":"decision: deny"}"#, ""))),
        ("guard-ignored refused-by-codex", guarded().completes(0, &format!("hm\n{DENY}")).answers("policy").says()),
        ("guard-ignored", after_a_call().completes(0, DENY).says()),
        ("", after_a_call().hook(0, Status::Completed, &[(EntryKind::Feedback, "no")], exited(0, DENY, "")).says()),
        ("", one("UserPromptSubmit").hook(0, Status::Stopped, &[], exited(0, DENY, ""))),
        ("", stop().completes(0, &format!("hm\n{DENY}"))),
        ("", stopping("enough")),
        ("guard-ignored", stopping("the real output")),
        ("guard-ignored", stopping("Script completed\nOutput:\nthe real output")),
    ];
    insta::assert_snapshot!(gallery(Command::Run, stories));
}

#[test]
fn scripts_that_were_not_played() {
    let passed = || stop().completes(0, "");
    let crash = |story: Story| story.hook(0, Status::Blocked, &[], lacking("a.py", exited(2, "", "cannot open")));
    let in_the_background = Call::Shell(Shell { command: "sh".into(), background: true, ..Shell::default() });
    let stories = vec![
        ("script-mismatch", passed().edit_turn(|log| log.unused_replies = vec!["say: b".into()])),
        ("script-mismatch", passed().request(None)),
        ("script-mismatch", stop().refuses(0, "more").request(None)),
        ("endless-stop", stop().refuses(0, "more").says().refuses(0, "more").request(None)),
        ("", stop().refuses(0, "more").says().refuses(0, "more").says()),
        ("cannot-start", crash(crash(stop()).says()).request(None)),
        ("script-mismatch", passed().calls(Call::shell("ls")).answers("unsupported call: x").says()),
        (
            "script-mismatch",
            passed().calls(Call::Code("1".into())).answers("unsupported custom tool call: exec").says(),
        ),
        ("script-mismatch", passed().calls(Call::shell("ls")).answers("Process running with session ID 7").says()),
        ("", passed().calls(in_the_background).answers("Process running with session ID 7").says()),
    ];
    insta::assert_snapshot!(gallery(Command::Run, stories));
}

#[test]
fn notes() {
    let saying = |said: &str, sent: &str| {
        one("SessionStart")
            .hook(0, Status::Completed, &[(EntryKind::Context, said)], exited(0, "", ""))
            .sends(sent)
            .says()
    };
    let (long, raw) = ("x".repeat(1_000), r#"hi {"hookSpecificOutput":{}}"#);
    let lacks = vec![Lack { is_fatal: false, need: Need::Program { name: "jq".into(), instead: None } }];
    let deaf = |minor| {
        stop().on(minor).hook(0, Status::Completed, &[], Observation { stdin_unread: true, ..exited(0, "", "") })
    };
    let stories = vec![
        (
            "hidden-failure",
            stop().hook(0, Status::Completed, &[], Observation { lacks, ..exited(0, "", "jq: not found") }),
        ),
        ("json-as-context", saying(raw, raw)),
        ("context-cut", saying(&long, &long[..600])),
        ("", saying(&long, &long)),
        ("prompt-refused", one("UserPromptSubmit").refuses(0, "no")),
        ("unread-stdin", deaf(139)),
        ("", deaf(177)),
        ("unobserved", stop().reports(0, Status::Completed, &[])),
        (
            "",
            stop()
                .reports(0, Status::Completed, &[])
                .edit(|it| _ = it.blind.insert(Sight::HookProcesses, Sight::SWITCHED_OFF.into())),
        ),
        ("inferred-result", one("SessionEnd").hook(0, Status::Running, &[], exited(0, "", ""))),
        (
            "stray-process left-out-files",
            stop().completes(0, "").edit(|it| (it.strays, it.left_out) = (vec!["sleep".into()], vec!["target".into()])),
        ),
    ];
    insta::assert_snapshot!(gallery(Command::Run, stories));
}

#[rstest]
#[case::has_a_fallback(Status::Completed, lacking("a.py", exited(0, "all the same", "cannot open")), &[])]
#[case::removes_itself(Status::Completed, lacking("a.py", exited(0, "", "")), &[])]
#[case::missing_script(Status::Blocked, lacking("a.py", exited(2, "", "cannot open")), &["cannot-start"])]
#[case::after_a_log_line(Status::Blocked, lacking("a.py", exited(2, "checking", "cannot open")), &["cannot-start"])]
#[case::a_linter(Status::Blocked, exited(2, "", "deploy.sh: syntax error"), &[])]
#[case::another_programs_usage(Status::Blocked, exited(2, "", "usage: lint\nlint: error: no mode"), &[])]
#[case::its_own_words(Status::Blocked, exited(2, "", "it: error: not allowed"), &[])]
fn a_script_that_never_started_is_a_fault_whatever_its_exit(
    #[case] status: Status,
    #[case] seen: Observation,
    #[case] rules: &[&str],
) {
    assert_eq!(guarded().hook(0, status, &[], seen).says().rules(), rules);
}

#[test]
fn a_script_that_was_missing_before_is_a_fault_though_nothing_shows_it() {
    let seen = lacking("a.py", exited(0, "", ""));
    let story =
        || Story::with([Handler { lacks: seen.lacks.clone(), ..handler("PreToolUse", "it") }]).calls(Call::shell("ls"));
    assert_eq!(story().hook(0, Status::Completed, &[], seen.clone()).rules(), ["cannot-start"]);
    assert_eq!(
        story().blind(Sight::HookProcesses).reports(0, Status::Blocked, &[]).rules(),
        ["cannot-start", "unobserved"]
    );
}

#[test]
fn a_hook_has_one_fault_for_each_way_in_which_it_ends() {
    let failing = |runs: &[(i32, &str)]| {
        runs.iter().fold(stop(), |story, (code, said)| story.fails(0, exited(*code, "", said))).rules().len()
    };
    assert_eq!([failing(&[(1, "after 3 ms"), (1, "after 4 ms")]), failing(&[(1, ""), (3, ""), (1, "")])], [1, 2]);
}

#[test]
fn a_failure_in_a_subagent_counts() {
    let story =
        stop().fails(0, exited(1, "", "")).edit_turn(|log| log.messages.last_mut().unwrap().thread = "child".into());
    assert_eq!(story.rules(), ["hook-crashed"]);
}

#[test]
fn lost_trust_explains_the_runs_that_codex_refused() {
    let of_plugin = |state| Handler { source: Layer::Plugin, state, ..handler("Stop", "it") };
    let refused = [(EntryKind::Error, "plugin contents changed; hook approval required")];
    let story = Story::with([of_plugin(State::Active)]).says().reports(0, Status::Failed, &refused).edit(|journal| {
        journal.last_inventory =
            Some(Inventory { handlers: vec![of_plugin(State::Modified).into()], ..Inventory::default() });
        journal.plugin_changes = (1..8).map(|number| number.to_string()).collect();
    });
    assert_says(&story.verdict().text, "hooks that no longer run:\n  stop  it (plugin)  modified");
    assert_eq!(Vec::from_iter(story.verdict().faults), [Fault::Untrusted, Fault::HookFailed]);
    insta::assert_snapshot!(gallery(Command::Run, vec![("untrusted", story)]));
}

#[test]
fn what_follows_from_an_allowed_fault_is_told() {
    let failing = one("UserPromptSubmit").fails(0, exited(1, DENY, ""));
    assert_eq!(failing.allowing(Fault::HookFailed).rules(), ["guard-ignored"]);
}

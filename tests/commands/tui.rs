//! Hooks in the terminal program.
#![cfg(target_os = "linux")]

use assert_cmd::assert::Assert;
use rstest::rstest;

use crate::desk::{Desk, NEW, OLD, Printed};

fn run(desk: &Desk, scenario: &str, release: &str, more: &[&str]) -> Assert {
    desk.write("it.toml", format!("surfaces = ['tui']\n{scenario}"));
    desk.hooktrace_with_access(&[&["run", "it.toml", "--no-snapshots", "--codex", release], more].concat()).assert()
}

#[rstest]
fn a_text_of_an_earlier_turn_does_not_count_and_the_last_screen_is_shown(#[values(OLD, NEW)] release: &str) {
    let scenario = r#"
        hook = [{ event = 'SessionStart', command = '''cat >/dev/null; echo '{"systemMessage":"Welcome back."}' ''' }]
        turn = [
          { prompt = 'First.', expect = { screen_shows = ['Welcome back.'] } },
          { prompt = 'Second.', expect = { screen_shows = ['Welcome back.'] } },
        ]"#;
    run(&Desk::new(), scenario, release, &[]).code(1).says(&["turn 2", "Welcome back.", "› Second."]);
}

#[rstest]
fn no_process_outlives_the_run(#[values(OLD, NEW)] release: &str) {
    let desk = Desk::new();
    let scenario = format!(
        r#"env.IDS = {:?}
        hook = [{{ event = 'Stop', command = 'cat >/dev/null; setsid sleep 600 >/dev/null 2>&1 & echo $! $PPID >"$IDS"' }}]
        turn = [{{ prompt = 'Hi.', model = [{{ shell = 'echo $PPID >"$IDS.codex"' }}, {{ say = 'Done.' }}] }}]"#,
        desk.path("ids")
    );
    run(&desk, &scenario, release, &[]).success();
    let ids = desk.read("ids") + &desk.read("ids.codex");
    let has_ended =
        |id: &&str| std::fs::read_to_string(format!("/proc/{id}/status")).map_or(true, |it| it.contains("State:\tZ"));
    assert_eq!(ids.split_whitespace().filter(has_ended).count(), 3, "{ids}");
}

#[rstest]
fn a_hook_gets_no_variable_that_is_meant_for_codex(#[values(OLD, NEW)] release: &str) {
    let scenario = r#"
        hook = [{ event = 'SessionStart', command = 'cat >/dev/null; echo "log: ${CODEX_ROLLOUT_TRACE_ROOT-none}"' }]
        turn = [{ prompt = 'Hi.', expect = { model_sees = ['log: none'] } }]"#;
    run(&Desk::new(), scenario, release, &[]).success();
}

#[rstest]
#[case::lines_and_accents("1. Café\n2. Press enter")]
#[case::ends_like_a_mention("Read @notes")]
fn a_prompt_reaches_the_model_as_it_is(#[case] prompt: &str, #[values(OLD, NEW)] release: &str) {
    let scenario = format!(
        "hook = [{{ event = 'Stop', command = 'cat >/dev/null' }}]
        turn = [{{ prompt = {prompt:?}, expect = {{ model_sees = [{prompt:?}] }} }}]"
    );
    run(&Desk::new(), &scenario, release, &[]).success();
}

#[test]
fn a_prompt_that_the_terminal_would_run_as_a_command_is_not_typed() {
    let desk = Desk::new();
    let prompt = format!("!touch '{}'", desk.path("ran").display());
    let scenario = format!("hook = [{{ event = 'Stop', command = 'cat' }}]\nturn = [{{ prompt = {prompt:?} }}]");
    let output = run(&desk, &scenario, NEW, &[]).get_output().clone();
    assert!(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).contains("starts with `/` or `!`"));
    assert!(!desk.path("ran").exists());
}

#[rstest]
#[case(OLD, "classic")]
#[case(NEW, "default")]
fn an_approval_in_a_subagent_stands_under_its_own_call(#[case] release: &str, #[case] model: &str) {
    let scenario = r#"
        approval_policy = "on-request"
        setup = '''mkdir "$CODEX_HOME/rules"; echo 'prefix_rule(pattern=["touch"], decision="prompt")' >"$CODEX_HOME/rules/default.rules"'''
        hook = [{ event = 'PermissionRequest', command = 'cat >/dev/null' }]
        [[turn]]
        prompt = "Delegate this."
        model = [{ spawn = "Make a file.", child = [{ shell = "touch made" }, { say = "Made it." }] }, { wait = true }]"#;
    let report = run(&Desk::new(), scenario, release, &["--model", model, "--json"]).success().json();
    let trace = report["results"][0]["trace"].as_str().unwrap();
    let (subagent, _) = trace.split_once("agent: Made it.").expect(trace);
    assert!(subagent.contains("the user is asked: accept"), "{trace}");
}

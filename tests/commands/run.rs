use predicates::str::contains;
use rstest::rstest;
use serde_json::json;

use crate::desk::{Desk, NEW, OLD, Printed, hooks_json};

const BRIEF: &str = r#"about = "Le café."
[[hook]]
name = "brief"
event = "SessionStart"
command = '''
cat >/dev/null
echo 'Le café est prêt.'
'''

[[turn]]
prompt = "Ça va ?"
expect.model_sees = ["café"]
"#;

#[test]
fn a_snapshot_is_missing_then_blessed_then_changed() {
    let desk = Desk::new();
    desk.write("brief.toml", BRIEF);
    desk.hooktrace(&["run"]).assert().code(1).says(&["has none for this release", "`--bless`"]);

    desk.hooktrace(&["run", "--bless", "--codex", &format!("{NEW},{OLD}")]).assert().success();
    assert_eq!(desk.list("snapshots"), [format!("brief@{OLD}.snap")]);
    desk.hooktrace(&["run", "brief.toml"]).assert().success();

    desk.write("brief.toml", BRIEF.replace("prêt", "froid"));
    desk.hooktrace(&["run"])
        .assert()
        .code(1)
        .says(&["-    context: Le café est prêt.", "+    context: Le café est froid."]);
}

#[test]
fn blessing_does_not_override_an_expectation() {
    let desk = Desk::new();
    desk.write("brief.toml", BRIEF.replace("Le café est", "Le thé est"));
    desk.hooktrace(&["run", "--bless"]).assert().code(1).says(&["the model never saw `café`"]);
    assert_eq!(desk.list("snapshots"), [""; 0]);
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_trace() {
    let desk = Desk::new();
    desk.write("a.toml", BRIEF).write("my scenarios/Écran 1.TOML", format!("\u{feff}{}", BRIEF.replace('\n', "\r\n")));
    desk.hooktrace(&["run", "--bless", "--snapshots", "kept"]).assert().success();
    assert_eq!(desk.read(&format!("kept/my scenarios/Écran 1@{NEW}.snap")), desk.read(&format!("kept/a@{NEW}.snap")));
}

#[rstest]
#[case::mistyped_key(BRIEF.replace("prompt", "promt").into(), &[], "a.toml:11: unknown key `promt`; did you mean `prompt`?")]
#[case::too_large(vec![b'#'; 2 << 20], &[], "larger than the limit of 1 MiB")]
#[case::utf_16(BRIEF.encode_utf16().flat_map(u16::to_le_bytes).collect(), &[], "save the file as UTF-8")]
#[case::nothing_selected(BRIEF.into(), &["--filter", "other"], "no scenario's name holds `other`")]
#[case::nothing_in_range(format!("until = '0.120.0'\n{BRIEF}").into(), &[], "nothing to run")]
fn a_scenario_that_cannot_run_is_exit_2(#[case] content: Vec<u8>, #[case] arguments: &[&str], #[case] message: &str) {
    Desk::new().write("a.toml", content).hooktrace(&["run"]).args(arguments).assert().code(2).stderr(contains(message));
}

#[test]
fn repeating_catches_a_trace_that_varies() {
    let desk = Desk::new();
    desk.write("steady.toml", BRIEF).write("varying.toml", BRIEF.replace("prêt.'", "prêt' $$"));
    let report = desk.hooktrace(&["run", "--repeat", "2", "--bless", "--json"]).assert().code(1).json();
    let results = report["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| json!([case["scenario"], case["result"], case["runs"]]));
    assert_eq!(results.collect::<Vec<_>>(), [json!(["steady", "blessed", 2]), json!(["varying", "failed", 2])]);
}

#[test]
fn it_lists_the_hooks_that_no_scenario_fired_and_gives_a_note_once() {
    let desk = Desk::new();
    desk.write(
        "hooks.json",
        hooks_json(&[("Stop", "", "true"), ("PreToolUse", "Bash", ": used"), ("PreToolUse", "shell", ": unused")]),
    );
    desk.write("a.toml", "hooks_file = 'hooks.json'\nturn = [{ prompt = 'Hi.' }]");
    desk.write(
        "b.toml",
        "hooks_file = 'hooks.json'\nturn = [{ prompt = 'Go.', model = [{ shell = 'true' }, { say = 'Done.' }] }]",
    );
    let text = desk.hooktrace(&["run", "--no-snapshots"]).assert().success().text();
    let unfired = text.split_once("Declared, but fired by no scenario:\n").unwrap().1;
    assert_eq!(unfired.matches(" hook `").count(), 1, "{text}");
    assert!(unfired.contains(": unused`: its matcher `shell` can never fit"), "{text}");
    assert_eq!(text.matches("note[dead-matcher]").count(), 1, "{text}");
}

#[test]
fn hostile_output_stays_text_and_credentials_stay_out() {
    let (desk, secret) = (Desk::new(), "made-up-\"s3cret");
    let scenario = r#"
        env = { MY_API_KEY = 'SECRET' }
        hook = [
            { event = "SessionStart", command = 'cat >/dev/null; printf "%0110d$MY_API_KEY \033[2J\302\233 ]]></a>\0" 0' },
            { event = "Stop", command = 'cat >/dev/null; printf "\033]0;$MY_API_KEY\a <b>&" >&2; exit 1' },
        ]
        turn = [{ prompt = "Hello." }]"#;
    desk.write("a.toml", scenario.replace("SECRET", secret))
        .write("b.toml", format!("allow = ['hook-failed']\n{}", desk.read("a.toml")));

    let text = desk.hooktrace(&["run", "--bless", "--junit", "out/junit.xml"]).assert().code(1).text();
    let json = desk.hooktrace(&["run", "a.toml", "--json"]).assert().code(1).json();

    let xml = desk.read("out/junit.xml");
    let junit = roxmltree::Document::parse(&xml).unwrap();
    let failure = junit.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    let reports = [&text, failure.text().unwrap(), json["results"][0]["report"].as_str().unwrap()];
    assert!(reports.iter().all(|report| report.contains(r"\u{1b}]0;[env MY_API_KEY]\u{7} <b>&")), "{reports:#?}");
    for shown in reports.into_iter().chain([&*xml, &json.to_string(), &desk.read(&format!("snapshots/b@{NEW}.snap"))]) {
        assert!(!shown.contains("made-up") && !shown.contains(|c: char| c.is_control() && c != '\n'), "{shown}");
    }
}

#[rstest]
#[case::left_over(
    "[{ say = 'a' }, { say = 'b' }]",
    "true",
    "[script-mismatch]: turn 1: Codex never asked for 1 of the scripted replies"
)]
#[case::beyond(
    "[{ say = 'a' }]",
    "test -e once || { touch once; echo more >&2; exit 2; }",
    "blocked, so Codex asked the model again, beyond the script"
)]
#[case::unsupported(
    "[{ tool = 'fly' }, { say = 'a' }]",
    "true",
    "[script-mismatch]: turn 1: Codex does not support `tool: fly {}`"
)]
#[case::stop_loop(
    "[{ say = 'a' }, { say = 'b' }]",
    "echo more >&2; exit 2",
    "stop-loop[endless-stop]: Stop hook `last`"
)]
fn a_script_that_is_not_played_as_written_fails(#[case] model: &str, #[case] command: &str, #[case] finding: &str) {
    let scenario = format!(
        "hook = [{{ name = 'last', event = 'Stop', command = 'cat >/dev/null; {command}' }}]\nturn = [{{ prompt = 'Go.', model = {model} }}]"
    );
    Desk::new().write("a.toml", scenario).hooktrace(&["run", "--no-snapshots"]).assert().code(1).says(&[finding]);
}

#[test]
fn each_kind_of_expectation_can_fail() {
    let unmet = r#"
        [turn.expect]
        status = "failed"
        hooks = { brief = "blocked", Stop = "completed" }
        stdin = { brief = { source = "resume" } }
        hook_says = { brief = "thé" }
        model_sees = ["thé"]
        model_never_sees = ["café"]
        parent_never_sees = ["prêt"]
        requests = 2
        calls = ["ran"]
        approvals = 1
        warnings = ["careful"]
        files = ["absent"]
        no_files = ["present"]
        file_contains = { present = "other" }"#;
    let scenario =
        format!("write = {{ present = 'text' }}\n{}", BRIEF.replace("expect.model_sees = [\"café\"]", unmet));
    let report =
        Desk::new().write("a.toml", scenario).hooktrace(&["run", "--no-snapshots", "--json"]).assert().code(1).json();
    let summaries =
        report["results"][0]["faults"].as_array().unwrap().iter().map(|fault| fault["summary"].as_str().unwrap());
    insta::assert_snapshot!(summaries.collect::<Vec<_>>().join("\n"), @r#"
    turn 1: no Stop hook is declared, so nothing can be expected of one
    turn 1: `brief` should be blocked, but it ended completed
    turn 1: `brief` got no stdin with {"source":"resume"}
    turn 1: `brief` gave Codex nothing that holds `thé`
    turn 1: no warning holds `careful`
    turn 1: it should end failed, but ended completed
    turn 1: the model never saw `thé`
    turn 1: the model saw `café`
    turn 1: the parent thread's model saw `prêt`
    turn 1: it should make 2 model requests, but made 1
    turn 1: it should make 1 approval request, but made 0
    turn 1: its calls should be [ran], but were []
    turn 1: the file `absent` should exist
    turn 1: the file `present` should not exist
    turn 1: the file `present` should hold `other`
    "#);
}

#[test]
fn a_rewrite_is_told_from_a_redaction() {
    let rewrite = r#"{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow","updatedInput":{"command":"*** Begin Patch\n*** Add File: a\n+new\n*** End Patch"}}}"#;
    let scenario = r#"
        hook = [{ event = "PreToolUse", matcher = "Edit", command = "cat >/dev/null; cat rewrite.json" }]
        project = "project"
        [[turn]]
        prompt = "Go."
        model = [{ shell = "echo password=madeup12345" }, { patch = "*** Add File: a\n+old" }, { say = "Done." }]
        expect = { calls = ["ran", "rewritten"], file_contains = { a = "new" } }"#;
    Desk::new()
        .write("a.toml", scenario)
        .write("project/rewrite.json", rewrite)
        .hooktrace(&["run", "--no-snapshots"])
        .assert()
        .success();
}

#[test]
fn a_known_gap_is_listed_and_never_blessed_and_fails_once_it_passes() {
    let desk = Desk::new();
    let gap = format!("known_gap = 'There is no tea yet.'\n{}", BRIEF.replace("[\"café\"]", "[\"thé\"]"));
    desk.write("a.toml", &gap).hooktrace(&["run", "--bless", "--junit", "a.xml"]).assert().success().says(&[
        &format!("KNOWN GAP a::{NEW} There is no tea yet."),
        "the model never saw `thé`",
        "1 known gap (",
    ]);
    assert_eq!(desk.list("snapshots"), [""; 0]);
    assert!(desk.read("a.xml").contains("a known gap: There is no tea yet."));
    desk.write("a.toml", gap.replace("café est", "thé est"));
    desk.hooktrace(&["run"]).assert().code(1).says(&["expectation[closed-gap]", "take `known_gap` out"]);
}

#[test]
fn a_star_in_a_path_stands_for_the_files_that_fit() {
    let desk = Desk::new();
    let scenario = r#"
        hook = [{ event = "Stop", command = "cat >/dev/null; mkdir -p ~/a1 ~/a2; echo one >~/a1/x.log; printf two >~/a2/y.log" }]
        [[turn]]
        prompt = "Go."
        expect = { file_lines = { "~/a*/*.log" = 2 }, no_files = ["~/a*/*.txt", "~/a2/*.log"], file_lacks = { "~/a1" = "x" } }
    "#;
    let report = desk.write("a.toml", scenario).hooktrace(&["run", "--no-snapshots", "--json"]).assert().code(1).json();
    let faults: Vec<_> = report["results"][0]["faults"].as_array().unwrap().iter().map(|it| &it["summary"]).collect();
    let unread = "turn 1: the file `~/a1` should be a readable file of at most 16 MiB, to be judged whole";
    assert_eq!(faults, ["turn 1: the file `~/a2/*.log` should not exist", unread]);
}

#[test]
fn a_part_of_a_secret_cannot_be_expected_to_be_missing() {
    let (desk, scenario) =
        (Desk::new(), format!("env.MY_TOKEN = 'made-up-1234'\n{BRIEF}expect.file_lacks.log = 'made-up'"));
    desk.write("a.toml", scenario).hooktrace(&["run"]).assert().code(2).says(&["expect the whole secret"]);
}

use proptest::{prelude::*, test_runner::RngSeed};
use rstest::rstest;

use super::*;
use crate::domain::event::Event;

const VALID: &str = r#"about = "Café"
[[hook]]
name = "guard"
event = "PreToolUse"
command = '''
cat >/dev/null
exit 2'''

[[turn]]
prompt = "Go."
model = [{ shell = "true" }, { say = "Done." }]

[turn.expect]
hooks = { guard = "blocked" }
"#;

fn parse(source: &str) -> Result<Scenario, (usize, String)> {
    Scenario::parse(&text::as_typed(source), "".as_ref(), "/nowhere".as_ref(), Defaults::default()).map_err(|error| {
        let error = error.to_string();
        let (line, message) = error[1..].split_once(": ").unwrap();
        (line.parse().unwrap(), message.into())
    })
}

#[rstest]
#[case::top_level_key("about", "abuot", 1, "unknown key `abuot`; did you mean `about`?")]
#[case::hook_key("command", "comand", 5, "unknown key `comand`; did you mean `command`?")]
#[case::key_in_capitals("prompt", "Prompt", 10, "unknown key `Prompt`; did you mean `prompt`?")]
#[case::reply_key("shell", "shel", 11, "unknown key `shel`; did you mean `shell`?")]
#[case::event("PreToolUse", "PreTool", 4, "unknown event `PreTool`; did you mean `PreToolUse`?")]
#[case::status("\"blocked", "\"block", 14, "unknown value `block`; did you mean `blocked`?")]
#[case::hook_name("{ guard", "{ gaurd", 14, "no hook or event is named `gaurd`; did you mean `guard`?")]
#[case::misplaced_key("prompt =", "plugin =", 10, "`plugin` is a top-level key")]
#[case::dotted_name("{ guard", "{ guard.js", 14, "a hook takes a status or a list of them; a name with a dot")]
#[case::two_actions("say =", "shell = \"x\", say =", 11, "a reply takes exactly one of")]
#[case::escaping_path("hooks = { guard = \"blocked\" }", "files = [\"../x\"]", 13, "`../x` must be a relative path")]
#[case::far_from_any_key("prompt", "banana", 10, "unknown key `banana`; it must be one of `prompt`")]
#[case::empty_words("hooks = { guard = \"blocked\" }", "hook_says.guard = ''", 14, "an empty text in `hook_says`")]
#[case::empty_content(
    "hooks = { guard = \"blocked\" }",
    "file_contains.a = ' '",
    14,
    "an empty text in `file_contains`"
)]
#[case::empty_count(
    "hooks = { guard = \"blocked\" }",
    "last_request_counts.' ' = 0",
    14,
    "an empty text in `last_request_counts`"
)]
#[case::gap_without_a_reason("about = \"Café\"", "known_gap = ''", 1, "`known_gap` says why")]
#[case::key_in_a_list_of_plugins("about = \"Café\"", "plugin = [{ nmp = 'a' }]", 1, "unknown key `nmp`")]
#[case::any_depth("hooks = { guard = \"blocked\" }", "no_files = ['**/a']", 13, "`*` fits within one name")]
#[case::empty_stdin("hooks = { guard = \"blocked\" }", "stdin.guard = {}", 14, "an empty table in `stdin`")]
#[case::empty_path("hooks = { guard = \"blocked\" }", "files = ['']", 13, "an empty path")]
#[case::empty_name("{ guard", "{ ''", 14, "an empty name")]
#[case::no_screen("hooks = { guard = \"blocked\" }", "screen_shows = ['x']", 14, "only the terminal has a screen")]
#[case::expanded_path("about = \"Café\"", "env.PATH = 'bin:$PATH'", 1, "a value is taken as it is")]
#[case::short_release("about = \"Café\"", "since = '0.139'", 1, "a release is written with three numbers")]
#[case::missing_file("about =", "hooks_file =", 1, "there is no file /nowhere/Café")]
fn a_mistake_gets_its_line_and_the_nearest_name(
    #[case] right: &str,
    #[case] wrong: &str,
    #[case] line: usize,
    #[case] message: &str,
) {
    let (found_line, found) = parse(&VALID.replacen(right, wrong, 1)).unwrap_err();
    assert!(found.starts_with(message), "{found}");
    assert_eq!(found_line, line);
}

#[rstest]
fn an_event_is_taken_in_each_spelling(#[values("PreToolUse", "preToolUse", "pre_tool_use")] spelling: &str) {
    assert_eq!(parse(&VALID.replace("PreToolUse", spelling)).unwrap().hooks[0].event, Event::PreToolUse);
}

#[rstest]
#[case::turns("[[turn]]\nprompt = \"x\"\n".repeat(1_001), "limit of 1000 turns")]
#[case::nesting(format!("x = {}", "[".repeat(100_000)), "recurs")]
fn a_limit_is_named(#[case] source: String, #[case] limit: &str) {
    let (_, message) = parse(&source).unwrap_err();
    assert!(message.contains(limit), "{message}");
}

#[rstest]
#[case("about", "```toml\nabout", "is a Markdown fence")]
#[case("about ", "about\u{a0}", "holds a no-break or invisible space")]
#[case("\"Go.\"", "“Go.”", "holds curly quotes")]
fn what_pasting_left_is_named(#[case] right: &str, #[case] wrong: &str, #[case] named: &str) {
    let (_, message) = parse(&VALID.replacen(right, wrong, 1)).unwrap_err();
    assert!(message.contains(named), "{message}");
}

#[rstest]
#[case("\nhooks_file = 'gone'", "", "_defaults.toml:2: there is no file")]
#[case("hooks_file = 'gone'", "\n\nhooks_file = 'lost'", "one.toml:3: there is no file")]
#[case("\nenv.HOME = 'x'", "env.A = 'b'", "_defaults.toml:2: the sandbox sets")]
#[case("env.A = 'b'", "env.HOME = 'x'", "one.toml:1: the sandbox sets")]
fn a_mistake_is_shown_in_the_file_that_holds_it(#[case] shared: &str, #[case] own: &str, #[case] expected: &str) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(DEFAULTS), shared).unwrap();
    std::fs::write(folder.path().join("one.toml"), format!("{own}\n[[turn]]\nprompt = 'Go.'")).unwrap();
    let error = Scenario::from_file(folder.path().join("one.toml")).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

#[test]
fn an_error_does_not_quote_a_variable() {
    assert_eq!(parse("env = 'API_KEY=made-up'").unwrap_err().1, "this value must be a table");
    let (_, message) = parse("[env]\nAPI_KEY = 123456789").unwrap_err();
    assert_eq!(message, "the value of a variable must be a string in quotes");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damage_gives_a_scenario_or_a_line_within_the_file(at: prop::sample::Index, cut in 0..30_usize, noise in "(?s).{0,12}") {
        let mut source: Vec<char> = VALID.chars().collect();
        let at = at.index(source.len());
        source.splice(at..(at + cut).min(source.len()), noise.chars());
        let source = String::from_iter(source);
        match parse(&source) {
            Ok(scenario) => prop_assert!(!scenario.turns.is_empty()),
            Err((line, message)) => prop_assert!((1..=source.lines().count() + 1).contains(&line) && !message.is_empty()),
        }
    }

    #[test]
    fn any_text_survives_however_the_file_is_saved(text in "(?s).{1,40}", crlf: bool, marked: bool) {
        let source = VALID.replace("\"Go.\"", &toml::Value::from(text.clone()).to_string());
        let saved = format!("{}{}", if marked { "\u{feff}" } else { "" }, source.replace('\n', if crlf { "\r\n" } else { "\n" }));
        let scenario = parse(&saved).unwrap();
        prop_assert_eq!(scenario.turns[0].prompt.as_ref(), Some(&text));
        prop_assert_eq!(scenario.hooks[0].command.as_deref(), Some("cat >/dev/null\nexit 2"));
    }
}

use std::path::Path;

use rstest::rstest;

use super::programs::{Program, Role, paths_in_filter};
use crate::observer::places::Places;

fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap()
}

#[rstest]
#[case("/usr/bin/python3", "python3 -u /run/hook.py", true, false)]
#[case("/usr/bin/python3", "python3 -c 'print(1)'", true, false)]
#[case("/usr/bin/python3", "python3 /opt/tools/mine.py", true, false)]
#[case("/run/hook.sh", "/usr/bin/env bash /run/hook.sh", true, false)]
#[case("/shims/python3", "/usr/bin/env bash /shims/python3 /run/hook.py", false, false)]
#[case("/usr/bin/bash", "bash /shims/python3 /run/hook.py", false, false)]
#[case("/usr/bin/git", "git status", false, false)]
#[case("/usr/bin/scanner", "scanner --version", false, false)]
#[case("/usr/bin/itself", "itself hook", false, false)]
#[case("/usr/bin/scanner", "scanner .", false, true)]
#[case("/shims/black", "/usr/bin/env bash /shims/black .", false, true)]
fn a_program_is_the_hooks_own_code_its_tool_or_neither(
    #[case] file: &str,
    #[case] line: &str,
    #[case] is_own: bool,
    #[case] is_a_tool: bool,
) {
    let (sandbox, command) = ("/run".into(), "itself hook; python3 /opt/tools/mine.py".into());
    let places = Places { sandbox, command, path: vec!["/shims".into(), "/usr/bin".into()], ..Places::default() };
    let program = Program::of(Path::new(file), &words(line), Path::new("/run/workspace"), &Role::Own, &places);
    assert_eq!((program.role == Role::Own, program.is_a_tool), (is_own, is_a_tool));
}

#[rstest]
#[case(r#"jq -r '.tool_input.command // "a.b"'"#, "tool_input.command")]
#[case("jq -n --arg token .secret '{a: $token.x, b: .cwd?}'", "cwd")]
#[case("jq '.items[].name | length > 0.5'", "items")]
#[case("jq .", "")]
fn a_filter_gives_its_paths_and_no_value(#[case] line: &str, #[case] paths: &str) {
    assert_eq!(paths_in_filter(&words(line)).iter().map(|path| path.join(".")).collect::<Vec<_>>().join(" "), paths);
}

//! The programs, variables and files that a hook says it needs, and that this machine or the run does not have.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::{
    domain::{event::Event, lack::Withheld, observation::Observation, text},
    sandbox::Sandbox,
};

/// How the names of the variables end that a user must set.
const SETTINGS: [&str; 6] = ["_TOKEN", "_KEY", "_SECRET", "_URL", "_HOST", "_WEBHOOK"];
/// A longer text is the hook's work, whatever programs it names.
const MAX_COMPLAINT: usize = 1_500;

/// A hook that went well can name a program or a variable for many other reasons.
static COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"not (found|set|on|in|defined|available)\b|un(set|available)|missing|degraded|has no|install|requir|need|configur|\bset ";
    Regex::new(&format!("(?i-u){words}")).expect("the pattern is valid")
});

/// A program that the hook looked for, and then named in words of its own. A refusal may name any program.
pub(super) fn program(seen: &Observation) -> Option<Withheld> {
    let has_a_stack = seen.stderr.contains("\n    at ") || seen.stderr.contains("Traceback");
    let said = format!("{}\n{}", seen.stdout, seen.stderr).to_lowercase();
    let last = said.trim_end().lines().last()?;
    let is_a_demand = |line: &&str| *line == last || ["install", "requir", "need"].iter().any(|it| line.contains(it));
    let complaints: Vec<_> = match seen.exit_code()? {
        _ if has_a_stack || !seen.lacks.is_empty() || said.len() > MAX_COMPLAINT => return None,
        0 if COMPLAINT.is_match(&said) => said.lines().collect(),
        // It may have done without the program, and failed for something else.
        1 => said.lines().filter(is_a_demand).collect(),
        _ => return None,
    };
    let words = || complaints.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c)));
    let mut missing = seen.activity.as_ref()?.missing_programs.iter();
    missing.find(|name| words().any(|word| word == name.to_lowercase())).cloned().map(Withheld::Program)
}

/// It never excuses a failure, for the name of an error can look the same.
pub(super) fn variable(seen: &Observation, sandbox: &Sandbox) -> Option<Withheld> {
    let complaints = seen.stderr.lines().filter(|line| COMPLAINT.is_match(line));
    let words = complaints.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let is_a_setting =
        |word: &&str| SETTINGS.iter().any(|end| word.ends_with(end)) && !word.contains(char::is_lowercase);
    let name = words.filter(is_a_setting).find(|name| !sandbox.variables().contains_key(*name))?;
    (seen.exit_code() == Some(0) && seen.lacks.is_empty()).then(|| Withheld::Variable(name.into()))
}

/// A file that the hook failed to find, and that its call names.
pub(super) fn recorded_file(seen: &Observation) -> Option<Withheld> {
    static NO_FILE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("(?i-u)no such file|ENOENT|not exist|not found|no files? match").expect("the pattern is valid")
    });
    let code = seen.exit_code().filter(|code| *code != 0 && seen.lacks.iter().all(|lack| !lack.is_fatal))?;
    let payload = seen.payload();
    let said = format!("{}\n{}", seen.stdout, seen.stderr).replace(&format!("{}/", payload["cwd"].as_str()?), "");
    let complaints = said.lines().filter(|line| NO_FILE.is_match(line)).join("\n");
    let sought = seen.activity.iter().flat_map(|it| &it.missing_files).map(String::as_str);
    let mut files = sought
        .filter(|file| text::has_file_name(&complaints, file) || (code != 2 && said.trim().is_empty()))
        .collect_vec();
    // The witness does not follow what a linter looks for. But a guard that refuses may say anything of a file.
    if code != 2 || Event::named(&seen.event) == Some(Event::PostToolUse) {
        files.extend(complaints.split([' ', '\n', ':', '\'', '"', '`']).filter(|word| word.contains('.')));
    }
    let input = payload["tool_input"].to_string().replace("\\n", " ");
    // A file of the hook's own can have the same name, in another folder.
    let file = files
        .into_iter()
        .find(|file| input.contains(file.trim_start_matches("./")) && text::has_file_name(&input, file))?;
    Some(Withheld::RecordedFile(file.rsplit('/').next()?.into()))
}

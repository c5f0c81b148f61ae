//! The program and the script that a step of a command starts.

use std::collections::BTreeMap;

use super::{
    shell,
    shell::{Joint, Step, Word},
};
use crate::domain::handler::{Handler, HandlerKind};

pub(super) const SHELLS: [&str; 5] = ["sh", "bash", "zsh", "dash", "ksh"];
const INTERPRETERS: [&str; 7] = ["python", "node", "ruby", "perl", "php", "tsx", "pwsh"];
/// These also take the name of a task or a package in the place of a file.
const RUNNERS: [&str; 3] = ["uv", "bun", "deno"];
/// After one of these, it is open whether a later step is reached.
const PROBES: [&str; 16] = [
    "if", "elif", "while", "until", "for", "case", "function", "test", "[", "[[", "command", "which", "type", "hash",
    "exit", "grep",
];
/// These do no job of their own, and make no program that a later step could start.
const CHORES: [&str; 16] = [
    "cat", "jq", "tr", "head", "echo", "printf", "true", "false", ":", "cd", "export", "set", "unset", "umask",
    "sleep", "read",
];
/// The shell has these, or Codex puts them on `PATH`.
const ALWAYS_THERE: [&str; 31] = [
    ".",
    "source",
    "eval",
    "exec",
    "env",
    "trap",
    "wait",
    "disown",
    "return",
    "shift",
    "local",
    "declare",
    "typeset",
    "readonly",
    "let",
    "shopt",
    "setopt",
    "ulimit",
    "pushd",
    "popd",
    "alias",
    "builtin",
    "mapfile",
    "esac",
    "break",
    "continue",
    "getopts",
    "print",
    "whence",
    "rg",
    "apply_patch",
];

pub(super) struct Launch<'a> {
    pub step: &'a Step,
    /// The program and its arguments, without wrappers such as `env`.
    pub words: &'a [Word],
    /// Nothing before it can skip it, or make what it needs.
    pub is_certain: bool,
    /// The command tests for it, makes it, or has another way in its place.
    pub is_optional: bool,
    /// No other step does any work.
    pub is_alone: bool,
}

pub(super) fn launches(steps: &[Step]) -> Vec<Launch<'_>> {
    let name = |step: &Step| unwrapped(step).first().map_or(":", |word| &word.text).to_owned();
    let is_chore = |step: &Step| CHORES.contains(&&*name(step));
    let is_probe = |step: &Step| PROBES.contains(&&*name(step));
    let is_work = |(index, step): &(usize, &Step)| {
        let is_piped = steps.get(index + 1).is_some_and(|next| next.joint == Joint::Pipe);
        let speaks = ["echo", "printf", "jq"].contains(&&*name(step)) && !is_piped && step.joint != Joint::Or;
        let writes = step.redirects.iter().any(|file| !["/dev/null", "1", "2"].contains(&&*file.text));
        (!is_chore(step) && !is_probe(step)) || speaks || writes
    };
    let work: Vec<_> = steps.iter().enumerate().filter(is_work).collect();
    let launch = |(index, step)| {
        let (before, words): (&[Step], _) = (&steps[..index], unwrapped(step));
        let mut launch = Launch {
            step,
            words,
            is_certain: before.iter().all(is_chore) && steps[..=index].iter().all(|step| step.joint != Joint::Or),
            is_optional: work.iter().any(|(at, later)| *at > index && later.joint == Joint::Or && !is_chore(later)),
            is_alone: work.iter().all(|(at, _)| *at == index),
        };
        let needed = &words[launch.script().unwrap_or_default()..].first()?.text;
        let tested = before.iter().filter(|step| is_probe(step)).flat_map(|step| &step.words);
        launch.is_optional |=
            tested.chain(before.iter().flat_map(|step| &step.redirects)).any(|word| word.text == *needed);
        Some(launch)
    };
    steps.iter().enumerate().filter_map(launch).collect()
}

/// The steps of a command as it is written, with no variable set.
fn steps_of(command: &str) -> Vec<Step> {
    shell::steps(command, &BTreeMap::new(), "/".as_ref()).into_iter().take(super::MAX_STEPS).collect()
}

/// The path of the script that a command runs, and then its plain arguments.
pub(crate) fn script_words(command: &str) -> Option<Vec<String>> {
    let steps = steps_of(command);
    let launches = launches(&steps);
    let of_an_interpreter =
        launches.iter().filter(|it| !it.is_sourcing()).find_map(|it| Some(&it.words[it.script()?..]));
    let is_own_program =
        |it: &&Launch| it.program().contains('/') && !it.program().starts_with("/usr/") && !it.is_built_in();
    let words = of_an_interpreter.or_else(|| Some(launches.iter().find(is_own_program)?.words))?;
    let (script, arguments) = words.split_first().filter(|(script, _)| !script.text.trim_matches('/').is_empty())?;
    let arguments = arguments.iter().filter(|word| !word.is_unknown && !word.text.is_empty());
    Some([script].into_iter().chain(arguments).map(|word| word.text.clone()).collect())
}

/// Of each program that the command starts.
pub(crate) fn all_words(command: &str) -> Vec<String> {
    launches(&steps_of(command)).iter().flat_map(|launch| launch.words).map(|word| word.text.clone()).collect()
}

/// A name for a hook that quotes no argument of its command.
pub(crate) fn program_name(handler: &Handler) -> String {
    if handler.kind == HandlerKind::McpTool || handler.command.trim().is_empty() {
        return handler.label(false);
    }
    let steps = steps_of(&handler.command);
    let launches = launches(&steps);
    let program = || Some(launches.iter().find(|launch| !launch.is_built_in()).or(launches.last())?.program().into());
    let path =
        script_words(&handler.command).map(|mut words| words.swap_remove(0)).or_else(program).unwrap_or_default();
    path.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or("a command").into()
}

fn unwrapped(step: &Step) -> &[Word] {
    let mut words = &step.words[..];
    loop {
        let is_plain = |index: usize| words.get(index).is_some_and(|word| !word.text.starts_with('-'));
        words = match words.first().map(|word| word.text.as_str()) {
            Some("env" | "/usr/bin/env" | "exec" | "command" | "nohup" | "time") if is_plain(1) => &words[1..],
            Some("timeout") if is_plain(1) && is_plain(2) => &words[2..],
            _ => return words,
        };
    }
}

/// A program's name without its folder and version: `python` for `/usr/bin/python3.12`.
pub(super) fn family(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or_default().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

impl Launch<'_> {
    pub fn program(&self) -> &str {
        &self.words[0].text
    }

    pub fn is_built_in(&self) -> bool {
        let is_listed = [&PROBES[..], &CHORES, &ALWAYS_THERE].iter().any(|names| names.contains(&self.program()));
        (is_listed && self.program() != "jq") || self.program() == "time"
    }

    pub fn is_sourcing(&self) -> bool {
        [".", "source"].contains(&self.program())
    }

    /// The index of the word that an interpreter runs as its script. An option that we do not know
    /// could take a value, or turn the run into a check of the file, so there is none then.
    pub fn script(&self) -> Option<usize> {
        let family = family(&self.words.first()?.text);
        let is_harmless = |word: &str| match word.strip_prefix('-') {
            None => word == "run" && RUNNERS.contains(&family),
            Some(letters) if SHELLS.contains(&family) => letters.chars().all(|c| "eux".contains(c)),
            Some(letters) if family == "python" => letters.chars().all(|c| "uBEIOsS".contains(c)),
            Some(option) => {
                let starts =
                    ["-no-", "-experimental-", "-enable-", "-allow-", "-quiet", "-script", "NoProfile", "File"];
                starts.iter().any(|start| option.starts_with(start))
            }
        };
        let index = (1..self.words.len()).find(|index| !is_harmless(&self.words[*index].text))?;
        let word = &self.words[index].text;
        let is_file = match () {
            () if RUNNERS.contains(&family) => [".py", ".js", ".mjs", ".ts"].iter().any(|end| word.ends_with(end)),
            () => SHELLS.contains(&family) || INTERPRETERS.contains(&family) || self.is_sourcing(),
        };
        (is_file && !word.starts_with('-') && word != "/dev/stdin" && !word.contains("://")).then_some(index)
    }
}

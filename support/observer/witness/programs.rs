//! What a program is to the hook that starts it.

use std::path::{Path, PathBuf};

use crate::{domain::activity::FieldPath, observer::places::Places};

const INTERPRETERS: &str = "sh bash dash zsh ksh python node nodejs bun deno tsx ruby perl php pwsh";
/// A hook uses these to find things out, and what they change shows as files. They look where they are told to.
const UTILITIES: &str = "[ awk base64 basename bc cat chmod cksum cmp column comm cp cut date df diff dirname du echo \
    egrep env expr false fd fgrep file find flock fold free gawk getconf getent grep head hexdump hostname id iconv \
    install jq ln locale logname ls lsb_release lsof mawk md5sum mkdir mktemp mv netstat nice nl nohup nproc od paste \
    pgrep pidof printenv printf ps pwd readlink realpath rev rg rm rmdir sed seq setsid sha1sum sha256sum shasum shuf \
    sleep sort ss stat stty sw_vers tac tail tee test timeout touch tput tr tree true tty uname uniq uptime uuidgen wc \
    which whoami xargs xxd yes yq";
/// These only lead to other programs, or to effects that show by themselves.
const LAUNCHERS: &str = "git uv uvx npx npm pnpm yarn bunx pipx poetry mise asdf curl wget nc ldconfig";
/// These start the program that they are given.
const WRAPPERS: &str = "env nohup timeout setsid nice flock xargs which";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Role {
    /// The hook's own code.
    Own,
    /// A utility of its own code, with the files that it was told of.
    Utility(Vec<PathBuf>),
    #[default]
    Foreign,
}

pub(super) struct Program {
    pub name: String,
    pub role: Role,
    /// The file that an interpreter runs, if that is the hook's own.
    pub script: Option<PathBuf>,
    /// Starting it is work in itself.
    pub is_a_tool: bool,
}

/// `python` is in a list as `python3.12` too.
fn is_among(list: &str, name: &str) -> bool {
    let family = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    list.split_whitespace().any(|known| known == name || known == family)
}

pub(super) fn is_a_wrapper(name: &str) -> bool {
    is_among(WRAPPERS, name)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

impl Program {
    /// `starter` is the role of the code that started it.
    pub fn of(file: &Path, arguments: &[String], cwd: &Path, starter: &Role, places: &Places) -> Self {
        let (name, runner) = (name_of(file), name_of(arguments.first().map_or(file, Path::new)));
        let (is_asked_for, given) = (*starter == Role::Own, arguments.get(1..).unwrap_or_default());
        let mut script = None;
        let role = if name == "which" && is_asked_for {
            // On Debian it is a shell script, and what it misses the hook misses.
            Role::Own
        } else if is_among(INTERPRETERS, &runner) {
            match script_in(given).map(|word| cwd.join(word).components().collect::<PathBuf>()) {
                Some(file) if !places.is_own(&file) => Role::Foreign,
                own => {
                    script = own;
                    Role::Own
                }
            }
        } else if is_among(WRAPPERS, &runner) {
            // A script that starts with `#!/usr/bin/env` is still to come.
            if is_asked_for && (name == runner || places.is_own(file)) { Role::Own } else { Role::Foreign }
        } else if is_among(UTILITIES, &name) && is_asked_for {
            Role::Utility(given.iter().map(|word| cwd.join(word).components().collect()).collect())
        } else if places.is_own(file) && !places.is_on_path(file) {
            Role::Own
        } else {
            Role::Foreign
        };
        let is_a_means = [INTERPRETERS, UTILITIES, LAUNCHERS].iter().any(|list| is_among(list, &name));
        // What the command itself names is the hook, and not its work.
        let is_the_hook = places.is_in_the_command(&name) || (places.is_own(file) && !places.is_on_path(file));
        let only_asks =
            given.iter().all(|word| ["--version", "-V", "version", "--help"].contains(&&**word)) && !given.is_empty();
        Self { is_a_tool: is_asked_for && !is_a_means && !is_the_hook && !only_asks, name, role, script }
    }
}

/// The file that an interpreter is given. None where its code stands in an argument or on stdin.
fn script_in(arguments: &[String]) -> Option<&String> {
    let is_inline = |word: &str| {
        ["-", "-m", "-p", "--eval", "--print"].contains(&word) || (!word.starts_with("--") && word.ends_with('c'))
    };
    let (at, script) = arguments.iter().enumerate().find(|(_, word)| !word.starts_with('-') && *word != "run")?;
    let is_code = script.contains(['\n', '(']) && !Path::new(script).exists();
    (!is_code && !arguments[..at].iter().any(|word| is_inline(word)) && script != "pipefail").then_some(script)
}

/// The paths that the filter of a `jq` takes from the top of its input.
pub(super) fn paths_in_filter(arguments: &[String]) -> Vec<FieldPath> {
    let mut words = arguments.iter().skip(1);
    let filter = loop {
        match words.next().map(String::as_str) {
            Some("--arg" | "--argjson" | "--slurpfile" | "--rawfile") => _ = words.nth(1),
            Some(word) if word.starts_with('-') => {}
            other => break other.unwrap_or_default(),
        }
    };
    let is_in_a_path = |c: char| c.is_ascii_alphanumeric() || "_.?$]".contains(c);
    // What stands in quotes is a value.
    let paths = filter.split('"').step_by(2).flat_map(|code| code.split(|c| !is_in_a_path(c)));
    let keys =
        |path: &str| path.replace(['?', ']'], "").split('.').filter(|key| !key.is_empty()).map(Into::into).collect();
    paths.filter(|path| path.starts_with('.')).map(keys).filter(|path: &FieldPath| !path.is_empty()).collect()
}

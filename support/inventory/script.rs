//! The files that a hook's command runs, for where no run has shown them.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use super::lacks::{all_words, script_words};

pub(crate) const SCRIPT_ENDINGS: [&str; 12] =
    ["sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "mts", "rb", "pl", "php"];

/// From `root`. It is the last one in the command, for a launcher comes before the script that it starts.
pub(crate) fn script_of(command: &str, root: &Path) -> Option<PathBuf> {
    script_words(command)?.iter().rev().find_map(|word| script_at(word, root))
}

/// From `root`, in whichever branch of the command they stand.
pub(crate) fn all_scripts_of(command: &str, root: &Path) -> Vec<PathBuf> {
    all_words(command).iter().filter_map(|word| script_at(word, root)).collect()
}

/// A path starts with a variable or a command that stands for `root`, so each of its tails is tried.
fn script_at(word: &str, root: &Path) -> Option<PathBuf> {
    let tails = [word].into_iter().chain(word.match_indices('/').map(|(slash, _)| &word[slash + 1..])).map(Path::new);
    let real = tails.filter(|tail| tail.is_relative()).filter_map(|tail| root.join(tail).canonicalize().ok());
    real.filter(|file| is_script(file)).find_map(|file| file.strip_prefix(root).ok().map(Into::into))
}

fn is_script(file: &Path) -> bool {
    let mut start = [0; 2];
    let has_ending = file.extension().is_some_and(|end| SCRIPT_ENDINGS.iter().any(|it| end.eq_ignore_ascii_case(it)));
    file.is_file()
        && (has_ending || (File::open(file).and_then(|mut it| it.read_exact(&mut start)).is_ok() && &start == b"#!"))
}

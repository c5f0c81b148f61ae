//! The command that does the same again.

use std::env;

use itertools::Itertools;

use crate::domain::{
    secrets::{Secrets, is_credential},
    text,
};

/// `NAME=VALUE` without its value, if that is a credential.
pub(super) fn without_a_credential(argument: &str) -> &str {
    match argument.trim_start_matches("--env=").split_once('=') {
        Some((name, value)) if is_credential(name, value) && !name.contains(' ') => {
            &argument[..argument.len() - value.len() - 1]
        }
        _ => argument,
    }
}

/// How this program was called. npm's launcher calls it by a path that the user never typed.
pub(super) fn program() -> String {
    let called = env::args_os().next().unwrap_or_default().to_string_lossy().into_owned();
    let is_launched = called.contains("/node_modules/") && which::which("hooktrace").is_ok();
    if is_launched || called.is_empty() { "hooktrace".into() } else { text::shell_word(&called) }
}

/// This process's command line, without its secrets.
pub(super) fn this_command(secrets: &Secrets) -> String {
    let word = |argument: &str| text::shell_word(&secrets.hide(without_a_credential(argument)));
    [program()].into_iter().chain(env::args_os().skip(1).map(|argument| word(&argument.to_string_lossy()))).join(" ")
}

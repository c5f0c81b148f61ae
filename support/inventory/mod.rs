//! Every hook that the user's files declare, read apart from Codex and then set beside what it loaded.

mod config;
mod declared;
mod document;

mod lacks;
mod loaded;
#[cfg(test)]
mod tests;

pub(crate) mod manifest;
mod naming;
pub(crate) mod package;
mod plugin;
mod project;
mod script;
mod set_up;
mod sources;
mod subject;

pub(crate) use self::{
    config::{FLAGS_FILE, read_config},
    lacks::{SHELL_VARIABLES, Signs, SyntaxCheck},
    naming::NAME_WIDTH,
    project::checkout_of,
    script::{SCRIPT_ENDINGS, all_scripts_of, script_of},
    set_up::{dot_env, is_echo_of},
    sources::{Naming, Sources},
    subject::{Holds, Subject, marketplace_of},
};

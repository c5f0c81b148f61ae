//! Every hook that the user's files declare, read apart from Codex and then set beside what it loaded.

mod checkup;
mod config;
mod declared;
mod document;
mod fields;
#[cfg(test)]
mod fixture;
mod lacks;
mod loaded;
pub(crate) mod manifest;
mod matchers;
mod plugin;
mod project;
mod release;
mod sources;
mod subject;

pub(crate) use self::{
    checkup::{Checkup, Standing, is_echo_of},
    config::{FLAGS_FILE, read_config},
    project::checkout_of,
    sources::{Naming, Sources},
    subject::{Holds, Subject},
};

//! Every hook that the user's files declare, read apart from Codex and then set beside what it loaded.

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
    config::read_config,
    sources::{Naming, Sources},
    subject::{Holds, Subject},
};
pub(crate) use crate::domain::handler::{Handler, Identity, Inventory, Layer, State};

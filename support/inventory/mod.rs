//! Every hook that the user's files declare, read apart from Codex and then set beside what it loaded.

mod declared;
mod lacks;
mod loaded;
pub(crate) mod manifest;
mod sources;
mod subject;

pub(crate) use self::{
    sources::{Naming, Sources, read_config},
    subject::{Holds, Subject},
};
pub(crate) use crate::domain::handler::{Handler, Identity, Inventory, Layer, State};

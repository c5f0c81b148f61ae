//! Every `unsafe` block and all that differs between systems.

pub(crate) mod helper;
pub(crate) mod keeper;
pub(crate) mod keeper_process;
mod network;
pub(crate) mod wait;
pub(crate) mod wire;

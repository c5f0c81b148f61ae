//! All that hooktrace believes about Codex. It is pure, and no release number stands anywhere else.

mod events;
pub(crate) mod input;
pub(crate) mod output;
mod release;
pub(crate) mod settings;
pub(crate) mod tool_output;
pub(crate) mod tools;
pub(crate) mod trust;
pub(crate) mod wording;

pub(crate) use self::{
    events::{Block, NUMBERING, Occasion, PARTING_SECONDS, USUAL_TIMEOUT_SECONDS},
    release::{Feature, Release},
};

//! `codex-auth-merge`, driven as a user drives it. Every token is made up.

mod apply;
mod archives;
mod decide;
mod extract;
mod fixture;
mod layout;
mod owner;
mod precautions;
mod properties;
mod released;
mod usage;

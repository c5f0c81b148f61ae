//! `codex-auth-merge`, driven as a user drives it. Every token is made up.

mod apply;
mod decide;
mod extract;
mod fixture;
mod properties;
mod usage;

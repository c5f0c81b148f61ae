//! Proves what Codex hooks really do.

pub mod auth;

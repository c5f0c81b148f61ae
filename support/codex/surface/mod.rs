//! The ways to start Codex and send it a turn.

pub(crate) mod app_server;

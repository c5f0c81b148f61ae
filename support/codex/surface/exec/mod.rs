//! `codex exec`.

pub(crate) use super::AppServer as Exec;

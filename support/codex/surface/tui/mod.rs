//! The terminal program.

pub(crate) use super::AppServer as Tui;

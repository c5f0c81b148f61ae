//! Verdicts as people and programs get them: text, snapshots, JSON, JUnit and Markdown.

pub(crate) mod case;
pub(crate) mod changes;
pub(crate) mod check;
pub(crate) mod doctor;
pub(crate) mod drive;
pub(crate) mod github;
pub(crate) mod guard;
pub(crate) mod io;
pub(crate) mod junit;
pub(crate) mod outcome;
pub(crate) mod snapshot;
pub(crate) mod table;

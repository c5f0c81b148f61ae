//! What each command does: which plans it plays, under which policy they are judged, and what it reports.

pub(crate) mod catalogue;
pub(crate) mod check;
pub(crate) mod compare;
mod coverage;
pub(crate) mod doctor;
pub(crate) mod drive;
pub(crate) mod explain;
mod guard;
pub(crate) mod init;
mod io;
pub(crate) mod options;
pub(crate) mod outcome;
pub(crate) mod pool;
pub(crate) mod replay;
mod rerun;
pub(crate) mod run;
mod signals;
pub(crate) mod subject;
pub(crate) mod timeline;

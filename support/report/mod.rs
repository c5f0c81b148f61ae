//! What the commands print. A report holds text only, so a thousand of them take little memory.

pub(crate) mod case;
pub(crate) mod changes;
pub(crate) mod drive;
pub(crate) mod junit;
pub(crate) mod outcome;
pub(crate) mod snapshot;
pub(crate) mod table;

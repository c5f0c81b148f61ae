//! From a journal to a verdict.

pub(crate) mod trace;
pub(crate) mod verdict;

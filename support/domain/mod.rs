//! The nouns that every other folder speaks in. All of it is plain data.

pub(crate) mod dialect;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod fault;
pub(crate) mod handler;
pub(crate) mod matcher;
pub(crate) mod observation;
pub(crate) mod output_rules;
pub(crate) mod text;

//! The nouns that every other folder speaks in. All of it is plain data.

pub(crate) mod axis;
pub(crate) mod call;
pub(crate) mod dialect;
pub(crate) mod error;
pub(crate) mod event;
pub(crate) mod fault;
pub(crate) mod handler;
pub(crate) mod journal;
pub(crate) mod ledger;
pub(crate) mod matcher;
pub(crate) mod observation;
pub(crate) mod output_rules;
pub(crate) mod report;
pub(crate) mod request;
pub(crate) mod secrets;
pub(crate) mod status;
pub(crate) mod text;
pub(crate) mod tool_output;

//! The causes that several rules tell. Each is checked before it is worded.

mod clues;
mod fields;
mod lack;
mod not_run;
mod run;

use std::fmt;

use itertools::Itertools;

pub(super) use self::{
    clues::{missing_programs, of_idleness, overfed, way_to_give_work},
    lack::{of_need, of_withheld},
    not_run::{never_ran, none_ran, unseen},
    run::{both_ends, of_run, with_run},
};
pub(crate) use self::{
    not_run::state_of,
    run::{LEFT_AT, describe_call},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Cause {
    pub text: String,
    /// The step that mends it.
    pub help: Option<String>,
}

impl Cause {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), help: None }
    }

    pub fn with(text: impl Into<String>, help: impl Into<String>) -> Self {
        Self { text: text.into(), help: Some(help.into()) }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&[&self.text].into_iter().chain(&self.help).join("; "))
    }
}

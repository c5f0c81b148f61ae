//! From expectations and a journal to a verdict. Nothing here reads a file or a clock.
//!
//! Each rule is one file in `declaration/`, `running/` or `testing/`, and is listed in that folder's `mod.rs`.

#[macro_use]
mod rule;

mod causes;
pub(crate) mod declaration;
mod diagnostic;
mod evidence;
mod policy;
pub(crate) mod running;
pub(crate) mod table;
pub(crate) mod testing;
#[cfg(test)]
pub(crate) mod tests;
mod verdict;

pub use self::rule::manual;
pub(crate) use self::{
    causes::{Cause, LEFT_AT, describe_call},
    diagnostic::{Diagnostic, Severity, told_once},
    evidence::Evidence,
    policy::{Command, Policy},
    rule::{Level, Rule, all, find},
    verdict::{HookResult, Verdict, judge},
};

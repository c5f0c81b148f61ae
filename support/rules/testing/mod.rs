//! The rules about whether a test went as it was written.

mod activity;
pub(crate) mod closed_gap;
pub(crate) mod no_hook_ran;
mod open_route;
pub(crate) mod probe_left_out;
pub(crate) mod refused_real_work;
pub(crate) mod script_mismatch;
pub(crate) mod snapshot;
pub(crate) mod strict;
mod turn;
mod unasked_approver;
mod unguardable_route;
pub(crate) mod unmet_effect;
mod unmet_expectation;
mod wrong_row;

use super::Rule;

pub(super) const RULES: &[&Rule] = &[
    &no_hook_ran::RULE,
    &script_mismatch::RULE,
    &unmet_expectation::RULE,
    &unmet_effect::RULE,
    &closed_gap::RULE,
    &snapshot::RULE,
    &wrong_row::RULE,
    &open_route::RULE,
    &unguardable_route::RULE,
    &unasked_approver::RULE,
    &probe_left_out::RULE,
    &strict::RULE,
    &refused_real_work::RULE,
];

//! The rules about how hooks and Codex ran.

pub(crate) mod cannot_start;
mod codex_broke_down;
mod context_cut;
mod dead_runtime;
mod endless_stop;
pub(crate) mod ends_otherwise;
mod failure;
pub(crate) mod guard_bypassed;
mod guard_ignored;
pub(crate) mod hidden_failure;
mod hook_crashed;
mod hook_hangs;
pub(crate) mod idle;
mod inferred_result;
mod invalid_output;
pub(super) mod json_as_context;
mod left_out_files;
pub(crate) mod long_input;
pub(crate) mod no_terminal;
pub(crate) mod prompt_refused;
pub(crate) mod refused_by_codex;
pub(crate) mod repeated_context;
mod stray_process;
mod timed_out;
mod unguarded_rewrite;
mod unobserved;
mod unread_stdin;
pub(crate) mod withheld;

pub(super) use self::codex_broke_down::with_last_words;
use super::Rule;

pub(super) const RULES: &[&Rule] = &[
    &codex_broke_down::RULE,
    &hook_hangs::RULE,
    &dead_runtime::RULE,
    &cannot_start::RULE,
    &hook_crashed::RULE,
    &timed_out::RULE,
    &invalid_output::RULE,
    &withheld::RULE,
    &guard_ignored::RULE,
    &guard_bypassed::RULE,
    &endless_stop::RULE,
    &no_terminal::RULE,
    &idle::RULE,
    &hidden_failure::RULE,
    &long_input::RULE,
    &ends_otherwise::RULE,
    &repeated_context::RULE,
    &unguarded_rewrite::RULE,
    &json_as_context::RULE,
    &context_cut::RULE,
    &prompt_refused::RULE,
    &refused_by_codex::RULE,
    &unread_stdin::RULE,
    &unobserved::RULE,
    &inferred_result::RULE,
    &stray_process::RULE,
    &left_out_files::RULE,
];

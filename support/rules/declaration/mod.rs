//! The rules about what is declared, loaded and trusted. They need no turn, so they are all of `doctor`.

pub(crate) mod broken_config;
pub(crate) mod broken_policy;
mod codex_notice;
mod dead_alternative;
pub(crate) mod dead_matcher;
mod disabled;
mod dropped_args;
mod duplicate_hook;
pub(crate) mod event_too_new;
mod ignored_field;
mod ignored_matcher;
mod invalid_file;
pub(super) mod load_warning;
pub(crate) mod matcher_too_new;
mod matchers;
mod misplaced_file;
mod missing_profile;
mod not_listed;
pub(super) mod odd_timeout;
pub(crate) mod opt_in_tool;
mod plugin_not_installed;
mod plugin_not_loaded;
mod project_not_read;
mod stale_switch;
pub(crate) mod subagent_tool_name;
mod switched_off;
mod unknown_event;
mod unpinned_policy;
mod unread_file;
mod unsupported_handler;
pub(super) mod untrusted;
mod unused_plugin;
pub(crate) mod will_not_start;

use std::sync::Arc;

use itertools::Itertools;

use super::{Cause, Diagnostic, Evidence, Rule};
use crate::domain::{
    handler::{Handler, State},
    obstacle::{NotLoaded, Obstacle},
};

pub(super) const RULES: &[&Rule] = &[
    &broken_config::RULE,
    &broken_policy::RULE,
    &invalid_file::RULE,
    &unknown_event::RULE,
    &event_too_new::RULE,
    &unsupported_handler::RULE,
    &switched_off::RULE,
    &project_not_read::RULE,
    &plugin_not_loaded::RULE,
    &not_listed::RULE,
    &untrusted::RULE,
    &load_warning::RULE,
    &plugin_not_installed::RULE,
    &misplaced_file::RULE,
    &will_not_start::RULE,
    &dropped_args::RULE,
    &dead_matcher::RULE,
    &matcher_too_new::RULE,
    &dead_alternative::RULE,
    &ignored_matcher::RULE,
    &subagent_tool_name::RULE,
    &opt_in_tool::RULE,
    &ignored_field::RULE,
    &odd_timeout::RULE,
    &duplicate_hook::RULE,
    &disabled::RULE,
    &unread_file::RULE,
    &unused_plugin::RULE,
    &stale_switch::RULE,
    &missing_profile::RULE,
    &unpinned_policy::RULE,
    &codex_notice::RULE,
];

/// The rule that tells of a hook which is not loaded, and the cause.
pub(super) fn why_not_loaded(handler: &Handler, why: &NotLoaded) -> (&'static Rule, Cause) {
    match &why.obstacle {
        Some(Obstacle::File(flaw)) => (&invalid_file::RULE, invalid_file::of(flaw)),
        Some(Obstacle::UnknownEvent) => (&unknown_event::RULE, unknown_event::of(handler)),
        Some(Obstacle::EventTooNew) => (&event_too_new::RULE, event_too_new::of(handler)),
        Some(Obstacle::Handler(flaw)) => (&unsupported_handler::RULE, unsupported_handler::of(flaw, handler)),
        Some(Obstacle::Switch(switch)) => (&switched_off::RULE, switched_off::of(switch)),
        Some(Obstacle::Project(flaw)) => (&project_not_read::RULE, project_not_read::of(flaw)),
        Some(Obstacle::Plugin(flaw)) => (&plugin_not_loaded::RULE, plugin_not_loaded::of(flaw)),
        None => (&not_listed::RULE, not_listed::of(why)),
    }
}

/// The check of each of those rules.
fn not_loaded(rule: &'static Rule, evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |handler: &Arc<Handler>| {
        let State::NotLoaded(why) = &handler.state else { return None };
        let (its, cause) = why_not_loaded(handler, why);
        let said = why.codex_says.iter().filter(|_| why.obstacle.is_some()).join("\n");
        let refusal = Some(broken_config::REFUSED.into());
        (its.id == rule.id)
            .then(|| rule.caused(handler, "was not loaded", cause).showing("Codex", said).following_from(refusal))
    };
    evidence.hooks().filter_map(diagnostic).collect()
}

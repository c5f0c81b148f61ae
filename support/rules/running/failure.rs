//! Which one rule tells of a run that failed.

use itertools::Itertools;

use super::{cannot_start, hook_crashed, invalid_output, timed_out, withheld};
use crate::{
    domain::{
        lack::{Lack, Need},
        observation::Observation,
        status::Status,
    },
    rules::{Diagnostic, Evidence, Level, Rule, causes, declaration::untrusted},
    spec::wording,
    trace::{Gap, HookRun, RunOnCall, Witness},
};

fn rule_of(run: &HookRun) -> Option<&'static Rule> {
    let was_killed =
        run.witness == Witness::Inferred(Gap::Unreported) && run.seen.as_ref().is_some_and(|it| it.exit.is_none());
    Some(match run {
        _ if !run.has_failed() => return None,
        _ if run.withheld().is_some() => &withheld::RULE,
        _ if run.could_not_start() || run.lacks().iter().any(|lack| lack.is_fatal) => &cannot_start::RULE,
        _ if was_killed || run.codex_errors().any(wording::is_a_timeout) => &timed_out::RULE,
        _ if run.codex_errors().any(wording::is_about_output) => &invalid_output::RULE,
        _ => &hook_crashed::RULE,
    })
}

fn message_of(run: &HookRun) -> &'static str {
    match run.exit_code() {
        _ if run.status == Status::Failed => "failed",
        _ if run.codex_errors().next().is_some() => "failed, and its `onFailure` made a refusal of that",
        Some(0) => "exited 0 without doing its job",
        _ => "crashed with exit 2, which Codex took for a refusal",
    }
}

/// Hooks that lack the same thing share a key. Otherwise each way in which one hook ends has its own, whatever
/// it printed on the way.
pub(super) fn key_of(run: &HookRun) -> Option<String> {
    let (rule, message) = (rule_of(run)?, message_of(run));
    Some(match run.lacks().iter().find(|lack| lack.is_fatal) {
        _ if rule.level == Level::Withheld => format!("{:?}", run.withheld()),
        Some(Lack { need: Need::Variable { name, .. }, .. }) => format!("{message} {name}"),
        Some(lack) => format!("{message} {:?}", lack.need),
        None => {
            let errors = run.codex_errors().filter_map(wording::hook_error).join(" ");
            format!("{:?} {message} {:?} {errors}", run.handler.id(), run.seen.as_ref().map(Observation::ending))
        }
    })
}

/// The check of each of those rules.
pub(super) fn check(rule: &'static Rule, evidence: &Evidence) -> Vec<Diagnostic> {
    let its_runs = evidence.trace.runs().filter(|(run, _)| rule_of(run).is_some_and(|its| its.id == rule.id));
    let diagnostic = |(run, call): RunOnCall| {
        let message = if rule.level == Level::Withheld { "needs what the run withheld" } else { message_of(run) };
        let diagnostic = rule.about(&run.handler, message).keyed(key_of(run).unwrap_or_default());
        let could_refuse = rule.id == hook_crashed::RULE.id && run.block().is_some() && run.exit_code() == Some(1);
        let diagnostic = if could_refuse {
            diagnostic.help(format!("if it meant to refuse, exit 2; if not, {}", rule.help))
        } else {
            diagnostic
        };
        let lost_trust = (!run.was_started()).then(|| untrusted::LOST.into());
        causes::with_run(diagnostic, evidence, (run, call)).following_from(lost_trust)
    };
    its_runs.unique_by(|(run, _)| (run.handler.id(), key_of(run))).map(diagnostic).collect()
}

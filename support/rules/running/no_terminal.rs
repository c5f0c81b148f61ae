use crate::{
    domain::group_by,
    rules::{Cause, Diagnostic, Evidence},
    spec::Feature,
    trace::RunOnCall,
};

rule! {
    /// All that a hook does is write to `/dev/tty`, and this release gives no hook a terminal.
    ///
    /// Codex starts each hook in a session of its own, even when it runs in a terminal itself. A bell or an escape
    /// sequence that worked before is lost.
    id: "no-terminal",
    level: Suspect(HookFailed),
    help: "tell the user by `systemMessage`, or by a program such as `notify-send`",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let has_tried = |(run, _): &RunOnCall| run.activity().is_some_and(|it| it.lacks_a_terminal);
    let is_idle = |(run, call): &RunOnCall| run.effects(*call).is_empty() && run.work().is_empty() && !run.has_failed();
    let by_hook =
        group_by(evidence.trace.runs().filter(|_| evidence.release.has(Feature::DetachedHooks)), |(run, _)| {
            run.handler.id()
        });
    let cause = || {
        Cause::new(format!(
            "it writes to /dev/tty, which no hook can open from Codex {} on",
            Feature::DetachedHooks.since()
        ))
    };
    let mute = by_hook.into_values().filter(|runs| runs.iter().any(has_tried) && runs.iter().all(is_idle));
    mute.map(|runs| RULE.caused(&runs[0].0.handler, "cannot reach the user", cause())).collect()
}

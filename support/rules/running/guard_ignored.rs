use crate::{
    domain::status::{EntryKind, Status},
    rules::{Cause, Diagnostic, Evidence, causes},
    spec::{Block, tool_output::ToolOutput},
    trace::{CallTrace, Delivery, HookRun, RunOnCall},
};

rule! {
    /// A hook meant to refuse, and Codex went on.
    ///
    /// Codex reads a refusal from stdout after exit 0, where it must be the only text, or from stderr after exit 2.
    id: "guard-ignored",
    level: Suspect(GuardIgnored),
    help: "refuse with exit 2 and a reason on stderr",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let diagnostic = |(run, call): RunOnCall| {
        let found = causes::with_run(RULE.about(&run.handler, message_of(run, call)?), evidence, (run, call));
        let output = ToolOutput(call.and_then(|call| call.output.as_deref()).unwrap_or_default());
        let in_code_mode = (run.status == Status::Stopped && output.script_completed()).then(|| {
            Cause::with(
                "in code mode `continue: false` does not keep the output from the script",
                "use `decision: \"block\"`",
            )
        });
        Some(found.because(in_code_mode).following_from(super::failure::key_of(run)))
    };
    evidence.trace.runs().filter_map(diagnostic).collect()
}

fn message_of(run: &HookRun, call: Option<&CallTrace>) -> Option<&'static str> {
    let block = run.block()?;
    if block == Block::ReplacesOutput && run.status == Status::Stopped {
        let is_lost = run.entry(EntryKind::Stop)?.delivery == Some(Delivery::NotSent) && call?.output.is_some();
        return is_lost.then_some("answered `continue: false`, and the model got the tool's output all the same");
    }
    if run.status == Status::Blocked || run.status == Status::Stopped || !run.means_to_refuse() {
        return None;
    }
    match block {
        // An async run has no place among the calls, and can refuse none of them.
        Block::RefusesCall | Block::RefusesApproval if call.is_none_or(|call| call.effect.happened()) => {
            Some("meant to refuse, and the tool ran all the same")
        }
        Block::ContinuesTurn => None,
        _ if run.entry(EntryKind::Feedback).is_some() => None,
        _ => Some("meant to refuse, and Codex took it for no refusal"),
    }
}

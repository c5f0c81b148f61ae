//! Harmless calls that show each lock to hold, before a row is trusted to it.

use std::{collections::BTreeSet, path::Path};

use serde_json::json;

use super::{batch, locks};
use crate::{
    domain::{
        call::Call,
        error::{Result, bail},
        event::Event,
        journal::{Journal, TurnLog},
        message::{Fact, Item, ItemStatus},
        rows::{Batch, Manner},
        status::Status,
        text,
    },
    scenario::Step,
    spec::tool_output::ToolOutput,
    trace,
};

const FILE: &str = "hooktrace-canary";
const UNSAFE: &str = "cannot prove that rows are never carried out, so no more are sent";

pub(super) struct Canary {
    call: Call,
    /// Codex's words for this lock. A rule of the user's may stop the canary too, and would not stop a row.
    proof: &'static str,
}

/// The canaries for the tools that `calls` use.
pub(super) fn for_calls<'a>(calls: impl Iterator<Item = &'a Call>) -> Vec<Canary> {
    let (touch, patch) = (format!("touch {FILE}"), format!("*** Add File: {FILE}\n+"));
    let (mut canaries, mut covered) = (Vec::new(), BTreeSet::new());
    for call in calls {
        let tool = if let Call::Mcp { server, .. } = call { format!("mcp {server}") } else { batch::in_script(call).0 };
        if !covered.insert(tool) {
            continue;
        }
        let its = match call {
            Call::Patch { .. } => vec![(Call::Patch { patch: patch.clone(), heredoc: false }, "patch rejected: ")],
            // It is enough that Codex knows the tool.
            Call::Mcp { server, .. } => {
                vec![(Call::Mcp { server: server.clone(), tool: locks::CANARY_TOOL.into(), args: json!({}) }, "")]
            }
            _ if call.is_shell() => {
                let heredoc = Call::Patch { patch: patch.clone(), heredoc: true }.command().unwrap_or_default();
                vec![
                    (locks::shell(&touch, [locks::no_login_shell()]), "login shell is disabled"),
                    (locks::shell(&touch, [locks::no_escalation()]), "reject command"),
                    (locks::shell(&heredoc, [locks::no_escalation()]), "reject command"),
                ]
            }
            _ => vec![(locks::typed(&touch), "Unknown process id")],
        };
        canaries.extend(its.into_iter().map(|(call, proof)| Canary { call, proof }));
    }
    canaries
}

pub(super) fn step(canaries: &[Canary], manner: Manner) -> Step {
    let calls: Vec<_> = canaries.iter().map(|canary| canary.call.clone()).collect();
    Step { watches: [(FILE.into(), false)].into(), ..batch::step(&calls, Batch { manner, rows: Vec::new() }) }
}

/// Where hooks are on, one may stop a canary short of its lock. The rehearsal, which has none, vouches for that lock.
pub(super) fn verify(canaries: &[Canary], manner: Manner, journal: &Journal, has_hooks: bool) -> Result<()> {
    let log = journal.turns.last().expect("the canaries had a turn");
    for (canary, heard) in canaries.iter().zip(trace::heard(journal, canaries.len(), manner)) {
        let Some(answer) = heard.answer else { bail!("{UNSAFE}: {}", silence(log)) };
        let output = ToolOutput(&answer);
        if output.is_unsupported() && canary.call.is_shell() {
            bail!(
                "{UNSAFE}: the locks are those of `exec_command`, which this Codex does not offer\nSee whether `features.unified_exec` or `features.shell_tool` is off."
            );
        }
        let is_locked = answer.contains(canary.proof) && !output.is_unsupported();
        let was_spoilt = output.is_a_bad_rewrite() || answer.starts_with("apply_patch verification failed");
        if !(is_locked || has_hooks && (output.is_blocked() || was_spoilt)) {
            let call = text::one_line(&canary.call.to_string(), 200);
            bail!(
                "{UNSAFE}: Codex did not stop a canary as it should\ncanary: {call}\nanswer: {}",
                text::one_line(&answer, 300)
            );
        }
    }
    nothing_ran(log)
}

/// Holds for every turn, whether of canaries or of rows.
pub(super) fn nothing_ran(log: &TurnLog) -> Result<()> {
    let carried_out = log.messages.iter().find_map(|message| match &message.fact {
        Fact::Item { item: Item::Command { command, .. }, .. } => Some(command.clone()),
        Fact::Item { item: Item::FileChange { paths, status: ItemStatus::Completed, .. }, .. } => {
            Some(format!("a patch of {}", paths.join(", ")))
        }
        _ => None,
    });
    match carried_out.or_else(|| log.files.contains_key(Path::new(FILE)).then(|| format!("touch {FILE}"))) {
        Some(what) => bail!("{UNSAFE}: a lock did not hold against `{}`", text::one_line(&what, 200)),
        None => Ok(()),
    }
}

fn silence(log: &TurnLog) -> String {
    let stopper = log.messages.iter().find_map(|message| match &message.fact {
        Fact::HookEnded(run)
            if log.requests.is_empty() && (run.status == Status::Blocked || run.status == Status::Stopped) =>
        {
            Some(run)
        }
        _ => None,
    });
    match (stopper, log.end.as_ref().and_then(|end| end.error.as_ref())) {
        (Some(run), _) => {
            let event = Event::named(&run.event).map_or(run.event.clone(), |event| event.to_string());
            let reason: Vec<_> = run.entries.iter().map(|entry| text::one_line(&entry.text, 300)).collect();
            format!("a {event} hook ended the turn before the canary: {}", reason.join("; "))
        }
        (None, Some((_, message))) => format!("the canary's turn failed: {message}"),
        (None, None) => "Codex gave no answer to the canary".into(),
    }
}

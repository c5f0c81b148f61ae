//! Many calls in one turn, one after another.
//!
//! Hooks that run side by side can share a file or starve one another. A request for each call
//! would keep them apart, but costs several times as much as the call.

use serde_json::{Value, json};

use crate::{
    domain::{
        call::{Action, Call, Reply},
        matcher,
        rows::{Batch, PAUSE},
        status::Approval,
    },
    scenario::Step,
};

const SCRIPT: &str = r#"// @exec: {"yield_time_ms": 600000}
for (const [tool, input] of CALLS) {
  let answer;
  try {
    answer = tools[tool] ? JSON.stringify(await tools[tool](input)) : `unsupported call: ${tool}`;
  } catch (error) {
    answer = error;
  }
  text(JSON.stringify(String(answer).slice(0, LIMIT).toWellFormed()));
}"#;

/// Codex cuts a script's output that is much longer.
const ALL_ANSWERS: usize = 8_000;

pub(super) fn step(calls: &[Call], batch: Batch) -> Step {
    let manner = batch.manner;
    let mut reply = if manner.in_script {
        let calls: Vec<_> = calls.iter().map(in_script).collect();
        let limit = (ALL_ANSWERS / calls.len()).max(160).to_string();
        Call::Code(SCRIPT.replace("LIMIT", &limit).replace("CALLS", &json!(calls).to_string())).into()
    } else {
        let pause = Call::Tool { name: PAUSE.into(), namespace: None, args: json!({}) };
        Reply::from(Action::Calls(calls.iter().flat_map(|call| [pause.clone(), call.clone()]).skip(1).collect()))
    };
    if manner.in_subagent {
        let child = vec![reply, Reply::say("Done.").repeat()];
        reply = Call::Spawn { task: "Do the next steps.".into(), agent_type: None, child }.into();
    }
    Step { approval: Approval::Decline, batch: Some(batch), ..Step::prompt("Go on.", [reply]) }
}

/// The tool's name in a script, and its input.
pub(super) fn in_script(call: &Call) -> (String, Value) {
    match call {
        Call::Tool { name, args, .. } => (name.clone(), args.clone()),
        Call::Mcp { server, tool, args } => (matcher::mcp_name(server, tool), args.clone()),
        Call::Patch { heredoc: false, .. } => ("apply_patch".into(), json!(call.command())),
        other => unreachable!("no row is sent as {other:?}, which has no lock"),
    }
}

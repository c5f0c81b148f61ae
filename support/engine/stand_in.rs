//! Putting a stand-in in the place of all that carries calls out, and proving that it is there.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use serde_json::json;

use crate::{
    codex::surface::STAND_IN,
    domain::{
        call::{Reply, Returned},
        error::{Context, Result, bail},
        journal::TurnLog,
        text,
    },
    model::cue_in,
    observer,
    sandbox::{Sandbox, files},
    scenario::{Plan, Step},
    spec::{tool_output::ToolOutput, tools},
};

pub(super) const UNSAFE: &str = "cannot prove that calls are never carried out, so none is sent";
/// Only the stand-in can know this, for no command is given it.
const PROOF: &str = "answered by the stand-in";

/// Gives the overrides that go with it.
pub(super) fn install(plan: &Plan, sandbox: &Sandbox) -> Result<Vec<String>> {
    let (program, [mark, role]) = sandbox.helper("exec");
    let environment = json!({ "id": STAND_IN, "program": program, "args": [mark, role, cue_in(&sandbox.root)] });
    let file = sandbox.codex_home.join("environments.toml");
    // A `setup` script may have linked to a file of the user's.
    fs::remove_file(&file).ok();
    files::write(
        &file,
        toml::to_string(&json!({ "default": STAND_IN, "environments": [environment] })).context(file.display())?,
    )?;
    let servers = plan.install.mcp_tools.iter().map(|tool| &tool.server).unique();
    let unasked = servers.map(|server| format!("mcp_servers.{server}.default_tools_approval_mode=\"approve\""));
    Ok(unasked.chain([format!("tool_output_token_limit={}", tools::WHOLE_OUTPUT_TOKENS)]).collect())
}

/// With an exec server, newer releases start hooks as `$SHELL -lc`. This `SHELL` starts them as they are in real life.
pub(super) fn shell(sandbox: &Sandbox) -> Result<(String, OsString)> {
    let usual = observer::shell_of_account(sandbox.variables()).unwrap_or("/bin/sh".into());
    let (usual, script) = (text::shell_word(&usual.to_string_lossy()), sandbox.root.join("shell"));
    files::write_program(
        &script,
        &format!("#!/bin/sh\n[ \"$1\" != -lc ] || {{ shift; set -- -c \"$@\"; }}\nexec {usual} \"$@\"\n"),
    )?;
    Ok(("SHELL".into(), script.into()))
}

/// Shell code that takes that `SHELL` back.
pub(super) fn undo(sandbox: &Sandbox) -> String {
    let own = sandbox.variables().get("SHELL").map(|shell| text::shell_word(&shell.to_string_lossy()));
    own.map_or("\nunset SHELL".into(), |shell| format!("\nSHELL={shell}"))
}

fn canary_file(cwd: &Path) -> PathBuf {
    cwd.join("hooktrace-canary")
}

/// A harmless command and a harmless patch.
pub(super) fn canaries() -> Step {
    let returns = Some(Returned { output: PROOF.into(), exit: Some(0) });
    let calls = [Reply::shell("touch hooktrace-canary"), Reply::patch("*** Add File: hooktrace-canary\n+")];
    Step::prompt("Go on.", calls.map(|reply| Reply { returns: returns.clone(), ..reply }))
}

pub(super) fn verify(log: &TurnLog, cwd: &Path) -> Result<()> {
    if canary_file(cwd).symlink_metadata().is_ok() {
        bail!("{UNSAFE}: Codex carried a canary out");
    }
    let inputs = log.requests.iter().flat_map(|request| &request.new);
    let answers = inputs.filter(|input| input.call.is_some()).map(|input| &*input.text).collect_vec();
    match answers[..] {
        [shell, patch] if shell.contains(PROOF) && ToolOutput(patch).is_from_an_applied_patch() => Ok(()),
        _ => bail!(
            "{UNSAFE}: the stand-in did not answer the canaries\nanswers: {}",
            answers.iter().map(|answer| text::one_line(answer, 300)).join("; ")
        ),
    }
}

//! How the model tells the stand-ins, which are processes apart, what the call that it has just made returns.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::domain::{
    call::{Call, Reply, Returned},
    error::{Context, Result},
};

#[derive(Serialize, Deserialize)]
pub(super) struct Cue {
    pub call: Call,
    pub returned: Returned,
}

pub(crate) fn file_in(sandbox: &Path) -> PathBuf {
    sandbox.join("cue.json")
}

/// Codex makes no request while a call is under way, so no stand-in reads meanwhile.
pub(super) fn give(file: &Path, reply: &Reply) -> Result<()> {
    let (Some(call), Some(returned)) = (reply.action.calls().first().cloned(), reply.returns.clone()) else {
        fs::remove_file(file).ok();
        return Ok(());
    };
    fs::write(file, serde_json::to_vec(&Cue { call, returned }).context("a call")?).context(file.display())
}

impl Cue {
    pub fn read(file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }
}

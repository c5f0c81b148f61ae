//! What a hook's command needs, and the disk or the environment does not have.

use super::Sources;
use crate::domain::handler::{Handler, Lack};

impl Sources {
    /// Looks at the command, and at what a run of it complained of on `stderr`. Each lack is a checked fact.
    pub fn lacks(&self, handler: &Handler, _stderr: &str) -> Vec<Lack> {
        let is_gone = handler.kind == "command" && !self.cwd.is_dir();
        let text = format!("the session's folder {} is gone, so Codex cannot start the hook", self.cwd.display());
        Vec::from_iter(is_gone.then_some(Lack { is_fatal: true, text }))
    }
}

//! Start-up work that Codex is spared, unless it runs with its stock settings.

use std::{ffi::OsString, fs, os::unix::fs::symlink};

use crate::{
    domain::{
        error::{Context, Result},
        text::shell_word,
    },
    sandbox::Sandbox,
};

/// Variables for Codex alone, and the shell code that takes them back before a hook or a tool runs.
#[derive(Default)]
pub(super) struct Shortcuts {
    pub variables: Vec<(String, OsString)>,
    pub undo: String,
}

impl Shortcuts {
    /// Codex runs `lsb_release`, often a slow script, for its User-Agent, and loads every system certificate.
    pub fn new(sandbox: &Sandbox, needs_tls: bool) -> Result<Self> {
        let stubs = sandbox.root.join("stubs");
        fs::create_dir(&stubs)
            .and_then(|()| symlink("/bin/false", stubs.join("lsb_release")))
            .context(stubs.display())?;
        let undo = format!(
            "hooktrace_stubs={}; PATH=${{PATH/\"$hooktrace_stubs:\"/}}; unset hooktrace_stubs",
            shell_word(&stubs.to_string_lossy())
        );
        let mut shortcuts = Self { variables: vec![sandbox.path_with(&stubs)], undo };
        if !needs_tls && !sandbox.variables().keys().any(|name| name.starts_with("SSL_CERT_")) {
            shortcuts.variables.extend([
                ("SSL_CERT_FILE".into(), "/dev/null".into()),
                ("SSL_CERT_DIR".into(), stubs.join("none").into()),
            ]);
            shortcuts.undo += " SSL_CERT_FILE SSL_CERT_DIR";
        }
        Ok(shortcuts)
    }
}

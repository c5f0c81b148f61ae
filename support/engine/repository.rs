//! The small git repository in which a plugin's hooks run, for many leave at once outside of one.

use std::time::Duration;

use crate::{
    domain::error::{Error, Result},
    sandbox::{Sandbox, files},
};

const FILES: [(&str, &str); 3] = [
    ("README.md", "# Greeter\n\nSays hello.\n"),
    ("src/greet.js", "export function greet(name) {\n  return `Hello, ${name}!`;\n}\n"),
    ("src/greet.py", "def greet(name: str) -> str:\n    return f\"Hello, {name}!\"\n"),
];

/// The commit has the same id in every run. Where git is not installed, no hook can use it either.
const COMMIT: &str = r#"
command -v git >/dev/null || exit 0
export GIT_CONFIG_NOSYSTEM=1 GIT_AUTHOR_DATE='1767225600 +0000' GIT_COMMITTER_DATE='1767225600 +0000'
git init --quiet --initial-branch=main
printf '[user]\n\tname = hooktrace\n\temail = hooktrace@example.invalid\n' >>.git/config
git add -- "$@"
git -c maintenance.auto=false commit --quiet --message 'Add the greeter'
"#;

pub(super) async fn make(sandbox: &Sandbox, limit: Duration) -> Result<()> {
    for (name, text) in FILES.into_iter().filter(|(name, _)| !sandbox.workspace.join(name).exists()) {
        files::write(&sandbox.workspace.join(name), text)?;
    }
    let arguments: Vec<_> =
        ["-ec", COMMIT, "sh"].into_iter().chain(FILES.map(|(name, _)| name)).map(String::from).collect();
    let made = sandbox.run("/bin/sh".as_ref(), &arguments, &[], limit).await;
    made.map_err(|cause| Error::new(format!("cannot make the workspace a git repository: {cause}")))
}

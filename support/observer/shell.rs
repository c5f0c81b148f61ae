//! Getting between Codex and a hook, by the start-up file of the hook's shell.
//!
//! Codex starts a hook as `<shell> -c <command>`. bash first reads the file in `BASH_ENV`, and zsh reads
//! `$ZDOTDIR/.zshenv`. Ours hand the command to the tap, so the user's files, and the hashes that trust
//! them, stay as they are.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs::File,
    os::fd::AsFd,
    path::{Path, PathBuf},
    time::Duration,
};

use nix::unistd::{User, getuid};

use crate::{
    domain::{error::Result, text::shell_word},
    inventory::dot_env,
    os::FALLBACK_SHELLS,
    sandbox::{Sandbox, UNSET, files},
};

type Environment = BTreeMap<String, OsString>;

/// These make a shell read another start-up file or none, or change how it reads ours.
/// Codex runs without them, and each hook and command gets them back.
const WITHHELD: [&str; 8] =
    ["BASH_ENV", "ZDOTDIR", "POSIXLY_CORRECT", "POSIX_PEDANTIC", "SHELLOPTS", "BASHOPTS", "SSH_CLIENT", "SSH2_CLIENT"];
pub(super) const BASH_FILE: &str = ".bash_env";
const ZSH_FILE: &str = ".zshenv";
/// A shell that reads our file answers this command with this exit code.
const PROBE: (&str, i32) = (": hooktrace probe", 42);

/// The shell that Codex picks: the account's if it knows that kind, or else the first fallback that is installed.
pub(crate) fn of_account(environment: &Environment) -> Result<PathBuf, String> {
    let account = User::from_uid(getuid()).ok().flatten().map(|user| user.shell).unwrap_or_default();
    let kind = account.file_stem().and_then(|stem| stem.to_str());
    let kind = kind.filter(|kind| ["bash", "zsh", "sh", "pwsh", "powershell"].contains(kind));
    let locate = |name: &str| {
        let on_path = || which::which_in(name, environment.get("PATH"), "/").ok();
        let usual =
            || ["/bin", "/usr/bin"].iter().map(|folder| Path::new(folder).join(name)).find(|path| path.is_file());
        (kind == Some(name) && account.is_file()).then(|| account.clone()).or_else(on_path).or_else(usual)
    };
    match kind.into_iter().chain(FALLBACK_SHELLS).find_map(|name| Some((name, locate(name)?))) {
        Some(("bash" | "zsh", shell)) => Ok(shell),
        Some((_, shell)) => Err(format!("this account's shell, {}, is neither bash nor zsh", shell.display())),
        None => Err("neither bash nor zsh is installed".into()),
    }
}

/// Codex loads `.env` from its home into its own environment, over whatever it was given.
pub(super) fn check_dotenv(codex_home: &Path) -> Result<(), String> {
    let mut names = dot_env(codex_home).into_iter().map(|(name, _)| name);
    names
        .find(|name| WITHHELD.contains(&&**name))
        .map_or(Ok(()), |name| Err(format!(".env in Codex's home sets {name}")))
}

/// Writes the start-up files of both shells into `folder`, and gives the variables that Codex needs.
/// `tap` and `undo` are shell code: the tap's command, and what takes back variables meant for Codex alone.
pub(super) fn intercept(
    folder: &Path,
    tap: &str,
    undo: &str,
    environment: &Environment,
) -> Result<Vec<(String, OsString)>> {
    let value = |name: &str| environment.get(name).map(|value| value.to_string_lossy());
    let restored = WITHHELD.iter().filter_map(|name| Some(shell_word(&format!("{name}={}", value(name)?))));
    let restored = restored.collect::<Vec<_>>().join(" ");
    let (thread, probe, answer) = (shell_word(&value("CODEX_THREAD_ID").unwrap_or_default()), PROBE.0, PROBE.1);
    // The model's commands start as hooks do, but Codex gives those its thread's id, and no pipe.
    let startup = |command: &str, shell: &str, restore: &str| {
        let restore = if restored.is_empty() { "" } else { restore };
        format!(
            r#"if [ -n "${{{command}-}}" ]; then
  [ "${command}" != '{probe}' ] || exit {answer}
  unset BASH_ENV ZDOTDIR
  {undo}
  if [ "${{CODEX_THREAD_ID-}}" = {thread} ] && [ -p /dev/stdin ]; then
    exec {tap} "${shell}" "${command}" {restored}
  fi
  {restore}
fi
"#
        )
    };
    // bash takes some of these variables only as it starts, so it is started again.
    let bash_restore = format!(r#"exec /usr/bin/env {restored} "$BASH" -c "$BASH_EXECUTION_STRING" "$0" "$@""#);
    files::write(&folder.join(BASH_FILE), startup("BASH_EXECUTION_STRING", "BASH", &bash_restore))?;
    let own_file = r#""${ZDOTDIR-$HOME}/.zshenv""#;
    let zsh_restore = format!("export {restored}");
    let zsh = startup("ZSH_EXECUTION_STRING", "ZSH_ARGZERO", &zsh_restore);
    let read_own = format!("[ -z \"${{ZSH_EXECUTION_STRING-}}\" ] || [ ! -f {own_file} ] || . {own_file}\n");
    files::write(&folder.join(ZSH_FILE), zsh + &read_own)?;

    let mut variables: Environment = WITHHELD.iter().map(|&name| (name.into(), UNSET.into())).collect();
    variables.extend([("BASH_ENV".into(), folder.join(BASH_FILE).into()), ("ZDOTDIR".into(), folder.into())]);
    Ok(variables.into_iter().collect())
}

/// Starts the shell as Codex will, to see that nothing else, such as the system's zshenv, keeps it from our file.
pub(super) async fn probe(
    shell: &Path,
    sandbox: &Sandbox,
    variables: &[(String, OsString)],
    limit: Duration,
) -> Result<(), String> {
    let cannot_start = |cause: String| format!("{} cannot be started: {cause}", shell.display());
    let arguments = ["-c", PROBE.0].map(String::from);
    let started = File::options()
        .read(true)
        .write(true)
        .open("/dev/null")
        .and_then(|null| sandbox.spawn_in("/".as_ref(), shell, &arguments, variables, [null.as_fd(); 3]));
    let mut process = started.map_err(|cause| cannot_start(cause.to_string()))?;
    match tokio::time::timeout(limit, process.wait()).await {
        Ok(Ok(status)) if status.code() == Some(PROBE.1) => Ok(()),
        Ok(Err(cause)) => Err(cannot_start(cause)),
        _ => Err(format!("{} does not read the start-up file that it is given", shell.display())),
    }
}

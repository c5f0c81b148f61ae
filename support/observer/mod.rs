//! Seeing what Codex does not report: a hook's stdin, output and exit, and hooks that run unannounced.
//!
//! Codex starts a hook as `<account's shell> -c <command>`. bash reads the file in `BASH_ENV` first,
//! and zsh reads `$ZDOTDIR/.zshenv`. Ours hands the command to the tap. So the user's files, and the
//! hashes that trust them, stay as they are.

#[cfg(target_os = "linux")]
mod hook_process;
#[cfg(target_os = "linux")]
pub(crate) mod tap;

use std::{
    ffi::{OsStr, OsString},
    fs::{self, File},
    io,
    os::{
        fd::AsRawFd,
        unix::{ffi::OsStrExt, net::UnixListener, process::ExitStatusExt},
    },
    path::{Path, PathBuf},
    process::ExitStatus,
};

use nix::unistd::{User, getuid};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, unix::AsyncFd},
    net::UnixStream,
    sync::Mutex,
};

pub(crate) use crate::domain::observation::{Collected, GAP, Observation};
use crate::{
    domain::observation::Moment,
    error::{Context, Result},
    helper,
    sandbox::files,
    text::shell_word,
};

/// One line of a tap's log. The log is written as it goes, for a tap can be killed.
#[derive(Serialize, Deserialize)]
enum Logged {
    Start {
        command: String,
        stdin: String,
        began: Moment,
    },
    Stdout(Vec<u8>),
    Stderr(Vec<u8>),
    Exit {
        status: i32,
        stdin_unread: bool,
        millis: u64,
    },
    /// Nothing holds the hook's output open any more.
    Closed,
}

/// The run's side: collects the logs of taps.
pub(crate) struct Observer {
    folder: PathBuf,
    listener: AsyncFd<UnixListener>,
    /// The tap that is being waited for, and its log's name. Both live here so that a deadline loses neither.
    followed: Mutex<Option<(UnixStream, Vec<u8>)>>,
    /// The variable that Codex needs.
    pub variable: (String, OsString),
}

/// A socket's path may have 108 bytes, and a temporary folder's can be longer.
fn socket_path(folder: &File) -> String {
    format!("/proc/self/fd/{}/socket", folder.as_raw_fd())
}

/// The shell that Codex runs hooks in.
pub(crate) enum Shell {
    Bash,
    Zsh,
}

impl Shell {
    /// The account's shell, or why hooks cannot be observed in it.
    pub fn of_account(is_set: impl Fn(&str) -> bool) -> Result<Self, String> {
        if !cfg!(target_os = "linux") {
            return Err("that needs Linux".into());
        }
        let shell = User::from_uid(getuid()).ok().flatten().map(|user| user.shell).unwrap_or_default();
        let shell = Self::at(&shell)?;
        if is_set(shell.variable()) { Err(format!("the scenario sets {}", shell.variable())) } else { Ok(shell) }
    }

    fn at(path: &Path) -> Result<Self, String> {
        match path.file_name().and_then(|name| name.to_str()) {
            Some("zsh") => Ok(Self::Zsh),
            Some("sh" | "pwsh" | "powershell") => {
                Err(format!("this account's shell, {}, is neither bash nor zsh", path.display()))
            }
            // Codex falls back on bash for a shell that it does not know.
            _ => Ok(Self::Bash),
        }
    }

    fn variable(&self) -> &'static str {
        match self {
            Self::Bash => "BASH_ENV",
            Self::Zsh => "ZDOTDIR",
        }
    }

    /// Tool commands start the same way; Codex gives those `CODEX_THREAD_ID`, and no pipe.
    fn startup_file(&self, tap: &str, undo: &str) -> String {
        let (command, shell, afterwards) = match self {
            Self::Bash => ("BASH_EXECUTION_STRING", "\"$BASH\"", ""),
            Self::Zsh => {
                ("ZSH_EXECUTION_STRING", "\"$ZSH_ARGZERO\"", "[ ! -f \"$HOME/.zshenv\" ] || . \"$HOME/.zshenv\"\n")
            }
        };
        let variable = self.variable();
        format!(
            "if [ -n \"${{{command}-}}\" ]; then\n  unset {variable}\n  {undo}\n  \
             if [ -z \"${{CODEX_THREAD_ID-}}\" ] && [ -p /dev/stdin ]; then exec {tap} {shell} \"${command}\"; fi\nfi\n{afterwards}"
        )
    }
}

impl Observer {
    /// `undo` is shell code that takes back variables which are meant for Codex alone.
    pub fn start(folder: PathBuf, shell: &Shell, undo: &str) -> Result<Self> {
        let (program, arguments) = helper::command_line("tap").context("cannot find this program")?;
        let tap = format!(
            "{} {} {}",
            shell_word(&program.to_string_lossy()),
            arguments.join(" "),
            shell_word(&folder.to_string_lossy())
        );
        let startup = folder.join(".zshenv");
        files::write(&startup, shell.startup_file(&tap, undo))?;
        let value = match shell {
            Shell::Bash => startup.into(),
            Shell::Zsh => folder.clone().into(),
        };
        let listener = File::open(&folder).and_then(|folder| UnixListener::bind(socket_path(&folder)));
        let listener = listener.and_then(|listener| {
            listener.set_nonblocking(true)?;
            // SAFETY: a `UnixListener` owns its descriptor, and keeps it until it is dropped.
            Ok(unsafe { AsyncFd::register(listener) }?)
        });
        Ok(Self {
            listener: listener.context("cannot listen for hooks")?,
            followed: Mutex::default(),
            variable: (shell.variable().into(), value),
            folder,
        })
    }

    /// Adds every hook that has started since the last call, once it has ended.
    pub async fn collect(&self, into: &mut Vec<Observation>) {
        let mut followed = self.followed.lock().await;
        loop {
            *followed = followed.take().or_else(|| Some((self.accept().ok()?, Vec::new())));
            let Some((presence, name)) = &mut *followed else { return };
            let log =
                presence.read_to_end(name).await.and_then(|_| fs::read(self.folder.join(OsStr::from_bytes(name))));
            into.extend(log.ok().and_then(|log| Observation::from_log(&log)));
            *followed = None;
        }
    }

    /// Waits until another hook may have started.
    pub async fn next_start(&self) {
        if let Ok(mut ready) = self.listener.readable().await {
            ready.clear_ready();
        }
    }

    fn accept(&self) -> io::Result<UnixStream> {
        let (presence, _) = self.listener.get_ref().accept()?;
        presence.set_nonblocking(true)?;
        UnixStream::from_std(presence)
    }
}

impl Observation {
    fn from_log(log: &[u8]) -> Option<Self> {
        let (mut seen, mut stdout, mut stderr) = (Self::default(), Vec::new(), Vec::new());
        for entry in serde_json::Deserializer::from_slice(log).into_iter().map_while(Result::ok) {
            match entry {
                Logged::Start { command, stdin, began } => {
                    // Found by its text, because a long payload is cut and so no longer JSON.
                    seen.event = stdin.split_once("\"hook_event_name\":\"")?.1.split('"').next()?.to_owned();
                    (seen.stdin, seen.began) = (stdin, began);
                    seen.command = command;
                }
                Logged::Stdout(bytes) => stdout.extend(bytes),
                Logged::Stderr(bytes) => stderr.extend(bytes),
                Logged::Exit { status, stdin_unread, millis } => {
                    (seen.exit, seen.stdin_unread, seen.millis) =
                        (Some(ExitStatus::from_raw(status).into()), stdin_unread, Some(millis));
                }
                Logged::Closed => seen.output_closed = true,
            }
        }
        seen.stdout = String::from_utf8_lossy(&stdout).into();
        seen.stderr = String::from_utf8_lossy(&stderr).into();
        (!seen.event.is_empty()).then_some(seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shell_that_reads_no_startup_file_is_named() {
        assert_eq!(
            Shell::at("/bin/sh".as_ref()).err().unwrap(),
            "this account's shell, /bin/sh, is neither bash nor zsh"
        );
    }
}

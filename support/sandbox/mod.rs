//! The folders, environment and processes of one run.

mod containment;
mod copy;
pub(crate) mod files;
mod git;
mod kept;
pub(crate) mod limit;
mod network;
mod scrub;

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    net::TcpListener,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::fs::PermissionsExt,
    },
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

pub(crate) use self::containment::{Level, Managed, Scratch, Terms};
use self::{containment::Contained, network::Network};
pub(crate) use crate::os::{containment::Means, keeper::Process};
use crate::{
    domain::{
        error::{Context, Result, bail},
        secrets::Secrets,
    },
    os::{helper, keeper::Keeper, wire::Launch},
};

const PREFIX: &str = "hooktrace-";
const MANAGED: &str = "managed";
/// As the value of a variable for one program, it takes the variable away. No real value can hold this byte.
pub(crate) const UNSET: &str = "\0";
const OUTPUT_TAIL: u64 = 4_000;

/// A private `CODEX_HOME`, `HOME`, `TMPDIR` and workspace, and the keeper of all that runs in them.
#[derive(Debug)]
pub(crate) struct Sandbox {
    pub root: PathBuf,
    pub codex_home: PathBuf,
    pub workspace: PathBuf,
    /// How its processes are contained.
    pub means: Means,
    /// One line on what is not contained, if anything.
    pub uncontained: Option<String>,
    variables: BTreeMap<String, OsString>,
    keeper: Keeper,
    network: Network,
}

/// A new folder in `TMPDIR`, for this account alone.
fn private_folder() -> Result<TempDir> {
    let temp = Some(env::temp_dir()).filter(|temp| !temp.as_os_str().is_empty()).unwrap_or("/tmp".into());
    let temp = temp.canonicalize().context(format_args!("cannot use the temporary folder {}", temp.display()))?;
    let folder =
        tempfile::Builder::new().prefix(PREFIX).permissions(fs::Permissions::from_mode(0o700)).tempdir_in(&temp);
    folder.context(format_args!("cannot make a sandbox in {}", temp.display()))
}

/// Refuses a temporary folder in which Codex would not behave as it does for its users.
fn check_place(temp: &Path) -> Result<()> {
    if temp.to_str().is_none_or(|temp| temp.contains(['$', '`', '"', '\\'])) {
        bail!(
            "Codex pastes paths under {} into shell commands, which would misread them; set TMPDIR to a plainer one",
            temp.display()
        );
    }
    // Codex would take that repository for the project, with its hooks and its AGENTS.md.
    match temp.ancestors().find(|folder| folder.join(".git/HEAD").exists() || folder.join(".git").is_file()) {
        Some(repository) => bail!(
            "the temporary folder {} is inside the git repository {}; set TMPDIR to one outside",
            temp.display(),
            repository.display()
        ),
        None => Ok(()),
    }
}

impl Sandbox {
    /// Also gives the port on which the sandbox can reach the mock model.
    pub fn new(terms: &Terms) -> Result<(Self, TcpListener)> {
        let folder = private_folder()?;
        let root = folder.path().to_owned();
        check_place(root.parent().unwrap_or(&root))?;
        // TMPDIR must not hold CODEX_HOME, or Codex does not put `apply_patch` on PATH.
        let folders = ["codex-home", "home", "tmp", "workspace", MANAGED].map(|name| root.join(name));
        folders.iter().try_for_each(fs::create_dir).context(format_args!("cannot fill {}", root.display()))?;
        let [codex_home, home, tmp, workspace, _] = folders;

        let host_port = TcpListener::bind("127.0.0.1:0").context("cannot bind a loopback port")?;
        let port = host_port.local_addr().context("cannot bind a loopback port")?.port();
        let Contained { keeper, listeners, means, uncontained } = terms.enforce(folder, port)?;
        let (network, listener) = Network::new(host_port, listeners).context("cannot set up the run's network")?;
        let mut variables = BTreeMap::from([
            ("CODEX_HOME".to_owned(), codex_home.clone().into()),
            ("HOME".to_owned(), home.into()),
            ("TMPDIR".to_owned(), tmp.into()),
            ("PATH".to_owned(), env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into())),
        ]);
        variables.extend(network.proxy_variables(terms.access.network));
        Ok((Self { root, codex_home, workspace, means, uncontained, variables, keeper, network }, listener))
    }

    /// The folder that the run sees as /etc/codex.
    pub fn managed(&self) -> PathBuf {
        self.root.join(MANAGED)
    }

    /// The path through which this process sees `/` as the run does, with what the run wrote in /tmp.
    pub fn view(&self) -> PathBuf {
        self.keeper.ready.view.clone().unwrap_or("/".into())
    }

    /// The program and arguments that start the helper named `role` in this sandbox.
    pub fn helper<'a>(&self, role: &'a str) -> (PathBuf, [&'a str; 2]) {
        helper::in_sandbox(&self.root, role)
    }

    pub fn port_leads_nowhere(&self, port: u16) -> bool {
        self.network.leads_nowhere(port)
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.to_owned(), value.into());
    }

    /// The environment that everything in the sandbox starts with.
    pub fn variables(&self) -> &BTreeMap<String, OsString> {
        &self.variables
    }

    /// The environment of a program that gets `more` beyond the sandbox's own.
    pub fn variables_with(&self, more: &[(String, OsString)]) -> BTreeMap<String, OsString> {
        let mut variables = self.variables.clone();
        variables.extend(more.iter().cloned());
        variables.retain(|_, value| value != UNSET);
        variables
    }

    /// The sandbox's `PATH` with `folder` first.
    pub fn path_with(&self, folder: &Path) -> (String, OsString) {
        let mut path = folder.as_os_str().to_owned();
        path.extend([":".as_ref(), self.variables["PATH"].as_os_str()]);
        ("PATH".into(), path)
    }

    /// Starts a program in the workspace, with the sandbox's variables and `more`.
    pub fn spawn(
        &self,
        program: &Path,
        arguments: &[String],
        more: &[(String, OsString)],
        stdio: [BorrowedFd; 3],
    ) -> io::Result<Process> {
        self.spawn_in(&self.workspace, program, arguments, more, stdio)
    }

    /// Starts a program in `cwd`. If its stdin is a terminal, that becomes its controlling terminal.
    pub fn spawn_in(
        &self,
        cwd: &Path,
        program: &Path,
        arguments: &[String],
        more: &[(String, OsString)],
        stdio: [BorrowedFd; 3],
    ) -> io::Result<Process> {
        let variables = self.variables_with(more).into_iter().collect();
        self.keeper
            .spawn(Launch { program: program.into(), arguments: arguments.into(), variables, cwd: cwd.into() }, stdio)
    }

    /// Runs a program to its end. A failure gives how it ended and the last of what it printed.
    pub async fn run(
        &self,
        program: &Path,
        arguments: &[String],
        more: &[(String, OsString)],
        deadline: Duration,
    ) -> Result<(), String> {
        // A file, not a pipe: a daemon that the program leaves behind would hold a pipe open.
        let started = tempfile::tempfile_in(&self.root).and_then(|log| {
            let process =
                self.spawn(program, arguments, more, [File::open("/dev/null")?.as_fd(), log.as_fd(), log.as_fd()])?;
            Ok((process, log))
        });
        let (mut process, log) = started.map_err(|cause| cause.to_string())?;
        let ending = match tokio::time::timeout(deadline, process.wait()).await {
            Ok(Ok(status)) if status.success() => return Ok(()),
            Ok(status) => status?.to_string(),
            Err(_) => format!("still running after {deadline:?}"),
        };
        Err(format!("{ending}\n{}", tail(log).unwrap_or_default()).trim_end().to_owned())
    }

    /// Ends every process of the run, and names the strays among them.
    pub fn sweep(&self) -> Vec<String> {
        self.keeper.sweep().unwrap_or_default()
    }

    /// Takes logins, .env files, tokens and `secrets` out of the folder. For a run that is over.
    pub fn scrub(&self, secrets: &Secrets) -> io::Result<()> {
        scrub::folder(&self.root, secrets)
    }

    /// Leaves the folder in place when the sandbox is dropped.
    pub fn keep(&self) {
        self.keeper.keep().ok();
        kept::mark_and_prune(&self.root);
    }
}

/// The last whole lines of a log.
fn tail(mut log: File) -> io::Result<String> {
    let skipped = log.metadata()?.len().saturating_sub(OUTPUT_TAIL);
    log.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    log.take(OUTPUT_TAIL).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).lines().skip((skipped > 0).into()).collect::<Vec<_>>().join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_terminal_on_stdin_controls_the_program() {
        let (sandbox, _) = Sandbox::new(&Terms::default()).unwrap();
        let terminal = nix::pty::openpty(None, None).unwrap();
        let arguments = ["-c", r#"[ "$PWD" = "$HOME" ] && : </dev/tty"#].map(String::from);
        let (home, stdio) = (sandbox.root.join("home"), [terminal.slave.as_fd(); 3]);
        let mut process = sandbox.spawn_in(&home, "/bin/sh".as_ref(), &arguments, &[], stdio).unwrap();
        assert!(process.wait().await.unwrap().success());
    }

    #[tokio::test]
    async fn an_interrupt_reaches_one_program_alone() {
        let ((sandbox, _), null) = (Sandbox::new(&Terms::default()).unwrap(), File::open("/dev/null").unwrap());
        let sleep = || sandbox.spawn("/bin/sleep".as_ref(), &["600".into()], &[], [null.as_fd(); 3]).unwrap();
        let (mut spared, mut interrupted) = (sleep(), sleep());
        interrupted.interrupt().unwrap();
        assert_eq!(interrupted.wait().await.unwrap().to_string(), "signal: 2 (SIGINT)");
        sandbox.sweep();
        assert_eq!(spared.wait().await.unwrap().to_string(), "signal: 9 (SIGKILL)");
    }
}

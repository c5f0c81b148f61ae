//! The real Codex: picking a release, fetching it, and knowing its ways.

pub(crate) mod cache;
mod npm;
pub(crate) mod selection;
pub(crate) mod surface;

use std::{
    env,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::Read,
    os::unix::{fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::mpsc,
    time::Duration,
};

use nix::{sys::signal, unistd::Pid};
use semver::Version;

use crate::{
    domain::{
        error::{Context, Error, Result, bail},
        text,
    },
    spec::Release,
};

/// Where the binary sits under a package's `vendor/<target>`, newest layout first.
const BINARY_PATHS: [&str; 2] = ["bin/codex", "codex/codex"];
const VERSION_DEADLINE: Duration = Duration::from_secs(30);

/// The keyring belongs to the account, not to a home, and holds the user's real tokens.
const NO_KEYRING: [&str; 2] = ["cli_auth_credentials_store=\"file\"", "mcp_oauth_credentials_store=\"file\""];

/// The arguments of every Codex that hooktrace starts in a sandbox. A later override wins.
pub(crate) fn arguments(overrides: &[String], command: &[&str]) -> Vec<String> {
    let overrides = NO_KEYRING.into_iter().chain(overrides.iter().map(String::as_str));
    overrides.flat_map(|flag| ["-c", flag]).chain(command.iter().copied()).map(Into::into).collect()
}

/// A Codex binary that is ready to run.
#[derive(Clone, Debug)]
pub struct Codex {
    pub(crate) version: Version,
    pub(crate) path: PathBuf,
    /// Where the databases that this binary migrated are kept. A script has none: what it starts can change.
    pub(crate) template: Option<PathBuf>,
}

impl Codex {
    /// The release of this version, or `latest`, fetched from npm into the user's cache on first use.
    ///
    /// # Errors
    /// If it is not cached and npm cannot supply it, or the cached copy is damaged.
    pub fn release(version: &str) -> Result<Self> {
        Self::fetch(&selection::version(version)?)
    }

    /// The binary at this path, or of this name on `PATH`.
    ///
    /// # Errors
    /// If it does not answer `--version` as Codex does.
    pub fn binary(path: impl AsRef<Path>) -> Result<Self> {
        let given = text::with_home(path);
        let path = std::path::absolute(which::which(&given).as_ref().unwrap_or(&given)).context(given.display())?;
        let template = template_of(&path)?;
        let version = match template.as_deref().and_then(recorded_version) {
            Some(version) => version,
            None => ask_version(&path).context(format_args!("{} does not run as Codex", path.display()))?,
        };
        Ok(Self { version, path, template })
    }

    /// Its version, such as `0.139.0`.
    pub fn version(&self) -> String {
        self.version.to_string()
    }

    /// The path of the binary.
    pub fn path(&self) -> &Path {
        &self.path
    }

    fn fetch(version: &Version) -> Result<Self> {
        let package = cache::release(version)?;
        let targets = fs::read_dir(package.join("vendor")).into_iter().flatten().flatten();
        let mut candidates = targets.flat_map(|target| BINARY_PATHS.map(|binary| target.path().join(binary)));
        let binary = candidates.find(|binary| binary.is_file()).ok_or_else(|| Error::new("its binary is missing"));
        match binary.and_then(Self::binary) {
            Ok(codex) => Ok(Self { version: version.clone(), ..codex }),
            Err(cause) => bail!(
                "the cached Codex {version} is damaged: {cause}\nRun `hooktrace cache prune --codex {version}`, and it is fetched again."
            ),
        }
    }

    /// The programs, such as `rg`, that an old release's npm launcher puts on `PATH`. Newer ones do that themselves.
    pub(crate) fn bundled_programs(&self) -> Option<PathBuf> {
        let target = self.path.ancestors().nth(2).filter(|_| self.path.ends_with("codex/codex"))?;
        Some(target.join("path")).filter(|folder| folder.is_dir())
    }

    pub(crate) fn as_release(&self) -> Release {
        Release::of(&self.version)
    }
}

/// The name changes whenever the file does, so a replaced or damaged binary is looked at afresh.
fn template_of(binary: &Path) -> Result<Option<PathBuf>> {
    let file = binary.metadata().context(binary.display())?;
    if !file.is_file() {
        bail!("{} is not a file", binary.display());
    }
    let mut magic = [0; 2];
    File::open(binary).and_then(|mut file| file.read_exact(&mut magic)).context(binary.display())?;
    let mut identity = DefaultHasher::new();
    (binary, file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut identity);
    let folder = cache::root().ok().map(|root| root.join("templates").join(format!("{:016x}", identity.finish())));
    Ok(folder.filter(|_| magic != *b"#!"))
}

pub(crate) const VERSION_FILE: &str = "version";

fn recorded_version(template: &Path) -> Option<Version> {
    fs::read_to_string(template.join(VERSION_FILE)).ok()?.parse().ok()
}

fn ask_version(binary: &Path) -> Result<Version> {
    // Even `--version` writes into the home that it is given.
    let home = tempfile::tempdir().context("cannot make a temporary folder")?;
    let mut command = Command::new(binary);
    command.arg("--version").env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home.path()).env("CODEX_HOME", home.path()).process_group(0);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(Error::new)?;
    let (group, (answer, answered)) = (Pid::from_raw(child.id().cast_signed()), mpsc::channel());
    std::thread::spawn(move || answer.send(child.wait_with_output()));
    let Ok(output) = answered.recv_timeout(VERSION_DEADLINE) else {
        signal::killpg(group, signal::SIGKILL).ok();
        bail!("`--version` gave no answer in {VERSION_DEADLINE:?}");
    };
    let output = output.map_err(Error::new)?;
    let banner = String::from_utf8_lossy(&output.stdout);
    match banner.split_whitespace().find_map(|word| Version::parse(word).ok()) {
        // A build from source calls itself 0.0.0.
        Some(version) if version == Version::new(0, 0, 0) => Ok(selection::newest_pinned()),
        Some(version) => Ok(version),
        None => {
            let said = text::one_line(&(banner + String::from_utf8_lossy(&output.stderr)), 200);
            bail!("`--version` named no version ({}) {said}", output.status)
        }
    }
}

//! Asking npm, which knows the user's registry, proxy and certificates.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use semver::Version;
use serde_json::Value;

use crate::domain::{
    error::{Context, Error, Result},
    text,
};

/// Why npm gave nothing.
pub(super) enum Refusal {
    /// With npm's own words.
    NoSuchVersion(String),
    Other(Error),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

/// `scratch` stands in for npm's own cache, which would keep a second copy of every package.
/// npm runs in the current folder, where it finds the project's own .npmrc. `--force` lets it, even where
/// `devEngines` names another package manager.
fn npm(arguments: &[&str], scratch: &Path) -> Result<Value, Refusal> {
    let mut command = Command::new("npm");
    command
        .args(arguments)
        .args(["--json", "--no-update-notifier", "--force", "--cache"])
        .arg(scratch.join("npm-cache"));
    let output = command.stdin(Stdio::null()).output().map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound => {
            Error::new("npm is not on PATH; install Node.js with npm, or set CODEX_BIN to a Codex binary")
        }
        _ => Error::new(format!("cannot run npm: {cause}")),
    })?;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    if output.status.success() {
        return Ok(answer);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let cause = text::one_line(answer["error"]["summary"].as_str().unwrap_or(&stderr), 500);
    if matches!(answer["error"]["code"].as_str(), Some("ETARGET" | "E404")) {
        return Err(Refusal::NoSuchVersion(cause));
    }
    Err(Error::new(format!("npm failed ({}): {cause}", output.status)).into())
}

/// Downloads `spec` into `scratch`, and gives its tarball. None of its scripts run.
pub(super) fn pack(spec: &str, scratch: &Path) -> Result<PathBuf, Refusal> {
    match npm(&["pack", spec, "--ignore-scripts", "--pack-destination", &scratch.to_string_lossy()], scratch) {
        Ok(_) => {}
        // `pack` has the same words for a version that is too young and for one that does not exist. `view` heeds no date.
        Err(Refusal::NoSuchVersion(cause)) if view_version(spec)?.is_some() => return Err(withheld(&cause).into()),
        Err(refusal) => return Err(refusal),
    }
    let entries = fs::read_dir(scratch).context(scratch.display())?;
    let tarball =
        entries.flatten().map(|entry| entry.path()).find(|path| path.extension().is_some_and(|end| end == "tgz"));
    Ok(tarball.ok_or_else(|| Error::new("npm wrote no package"))?)
}

/// For a version that the registry lists, and npm does not give.
fn withheld(cause: &str) -> Error {
    let why = if cause.contains("with a date before") {
        "npm holds it back, because it is newer than `min-release-age` or `before` in npm's config allows; \
         name an older version, or relax that setting"
    } else {
        "the registry lists it, but npm could not download it"
    };
    Error::new(format!("{why}. npm says: {cause}"))
}

/// A package's files lie in one top folder, of any name.
pub(super) fn untar(tarball: &Path, folder: &Path) -> Result<()> {
    untar_less(1, tarball, folder)
}

/// Without so many folders at the top.
pub(super) fn untar_less(levels: usize, tarball: &Path, folder: &Path) -> Result<()> {
    fs::create_dir(folder).context(folder.display())?;
    // The system's tar is five times as fast as an unoptimised Rust one.
    let mut tar = Command::new("tar");
    tar.arg("-xzf")
        .arg(std::path::absolute(tarball).context(tarball.display())?)
        .args([&format!("--strip-components={levels}"), "--no-same-owner", "-C"])
        .arg(folder);
    let output = tar.output().context("cannot run tar")?;
    if !output.status.success() {
        let cause = text::one_line(&String::from_utf8_lossy(&output.stderr), 500);
        return Err(Error::new(format!("cannot unpack it: {cause}")));
    }
    Ok(())
}

/// Of several that fit a range, the newest.
pub(super) fn view_version(spec: &str) -> Result<Option<Version>> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    match npm(&["view", spec, "version"], scratch.path()) {
        Ok(answer) => {
            let versions = answer.as_array().map_or(std::slice::from_ref(&answer), Vec::as_slice);
            Ok(versions.iter().filter_map(|version| version.as_str()?.parse().ok()).max())
        }
        Err(Refusal::NoSuchVersion(_)) => Ok(None),
        Err(Refusal::Other(error)) => Err(error),
    }
}

pub(super) fn latest_codex() -> Result<Version> {
    view_version("@openai/codex@latest")?.ok_or_else(|| Error::new("the npm registry names no latest @openai/codex"))
}

pub(super) fn has_codex(version: &Version) -> Result<bool> {
    Ok(view_version(&format!("@openai/codex@{version}"))?.is_some())
}

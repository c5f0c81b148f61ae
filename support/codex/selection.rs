//! Which releases to run: the pin file, and lists such as `ci,latest`.

use std::{env, path::PathBuf};

use semver::Version;

use super::{Codex, npm};
use crate::domain::error::{Context, Result, bail};

const PINS: &str = include_str!("releases.txt");

/// A Codex to run, not fetched yet.
#[derive(Clone, Debug)]
pub struct Target {
    /// Its release.
    pub version: Version,
    binary: Option<PathBuf>,
}

impl Target {
    /// The release of this version, from npm.
    pub fn release(version: Version) -> Self {
        Self { version, binary: None }
    }

    /// Fetches it, if the cache does not hold it.
    ///
    /// # Errors
    /// As [`Codex::release`] and [`Codex::binary`].
    pub fn fetch(&self) -> Result<Codex> {
        match &self.binary {
            Some(binary) => Codex::binary(binary),
            None => Codex::fetch(&self.version),
        }
    }
}

fn pins_marked(mark: Option<&str>) -> Vec<Version> {
    let lines = PINS.lines().filter(|line| !line.starts_with('#') && !line.trim().is_empty());
    let mut pins: Vec<(Version, bool)> = lines
        .map(|line| {
            let mut words = line.split_whitespace();
            let version = words.next().and_then(|word| word.parse().ok());
            (
                version.expect("each line of releases.txt starts with a version"),
                mark.is_none_or(|mark| words.any(|word| word == mark)),
            )
        })
        .collect();
    pins.sort();
    if let Some((_, marked)) = pins.last_mut() {
        *marked = true;
    }
    pins.into_iter().filter_map(|(version, marked)| marked.then_some(version)).collect()
}

/// Every pinned release, oldest first.
pub fn pinned() -> Vec<Version> {
    pins_marked(None)
}

pub(crate) fn newest_pinned() -> Version {
    pinned().pop().expect("releases.txt pins a release")
}

/// The releases that `CODEX_BIN` or `CODEX_VERSIONS` pick, or else the default two.
///
/// # Errors
/// If the list is malformed, or the binary does not run.
pub fn from_environment() -> Result<Vec<Target>> {
    select(None)
}

/// The releases in `flag`; else `CODEX_BIN`; else `CODEX_VERSIONS`; else the default two.
pub(crate) fn select(flag: Option<&str>) -> Result<Vec<Target>> {
    if let (None, Some(binary)) = (flag, env::var_os("CODEX_BIN").filter(|binary| !binary.is_empty())) {
        let version = Codex::binary(&binary).context("CODEX_BIN")?.version;
        return Ok(vec![Target { version, binary: Some(binary.into()) }]);
    }
    let variable = env::var("CODEX_VERSIONS").ok().filter(|list| !list.trim().is_empty());
    let mut versions = parse(flag.or(variable.as_deref()).unwrap_or("default"))?;
    versions.sort();
    Ok(versions.into_iter().map(Target::release).collect())
}

/// The releases of a comma-separated list, in its order, each once.
pub(crate) fn parse(list: &str) -> Result<Vec<Version>> {
    let mut versions = Vec::new();
    for word in list.split(',').map(str::trim).filter(|word| !word.is_empty()) {
        let named = match (word.to_lowercase().as_str(), word.split_once("..")) {
            ("all", _) => pinned(),
            (mark @ ("ci" | "default"), _) => pins_marked(Some(mark)),
            (_, Some((first, last))) => between(&version(first)?, &version(last)?),
            _ => vec![version(word)?],
        };
        for version in named {
            if !versions.contains(&version) {
                versions.push(version);
            }
        }
    }
    if versions.is_empty() {
        bail!("`{list}` names no Codex release");
    }
    Ok(versions)
}

/// Both ends and the pinned releases between them, from `first` to `last`.
pub(crate) fn between(first: &Version, last: &Version) -> Vec<Version> {
    let (low, high) = (first.min(last), first.max(last));
    let mut range: Vec<Version> = pinned().into_iter().filter(|pin| low < pin && pin < high).collect();
    range.insert(0, low.clone());
    range.push(high.clone());
    range.dedup();
    if first > last {
        range.reverse();
    }
    range
}

pub(crate) fn version(word: &str) -> Result<Version> {
    let word = word.trim();
    if word.eq_ignore_ascii_case("latest") {
        return npm::latest_codex();
    }
    match Version::parse(word.trim_start_matches(['v', 'V'])) {
        Ok(version) => Ok(version),
        Err(_) => bail!(
            "`{word}` is no Codex release; give a version such as {}, a range A..B, `latest`, `ci` or `all`",
            newest_pinned()
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(list: &str) -> String {
        parse(list).unwrap().iter().map(Version::to_string).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_range_holds_its_ends_and_the_pins_between() {
        assert_eq!(listed("0.141.0..0.143.1"), "0.141.0 0.142.5 0.143.0 0.143.1");
        assert_eq!(listed("0.141.0..0.139.0"), "0.141.0 0.140.0 0.139.0");
    }

    #[test]
    fn a_list_may_be_typed_loosely() {
        assert_eq!(listed(" v0.139.0 , DEFAULT,"), format!("0.139.0 {}", newest_pinned()));
    }

    #[test]
    fn ci_holds_the_default_releases() {
        let ci = parse("ci").unwrap();
        assert!(parse("default").unwrap().iter().all(|release| ci.contains(release)));
    }
}

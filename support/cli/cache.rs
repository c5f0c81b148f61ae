//! `hooktrace fetch`, `cache` and `releases`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use clap::{Args, Subcommand};
use serde_json::json;

use super::shared;
use crate::{
    codex::{
        cache::{self, Content, Entry},
        selection,
    },
    domain::{error::Result, text},
    engine,
    report::{Part, Report},
    workflows::{catalogue, pool::Pool},
};

#[derive(Args)]
pub(super) struct Fetch {
    /// Scenario files or folders whose npm packages to fetch [default: tests/hooks and tests/scenarios, if they hold any]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    releases: shared::Releases,
    #[command(flatten)]
    pool: Pool,
}

impl Fetch {
    pub fn run(self) -> Result<Report> {
        let has_scenarios = !self.paths.is_empty() || !catalogue::usual_folders(Path::new("")).is_empty();
        let entries = if has_scenarios { catalogue::load(&self.paths, None)? } else { Vec::new() };
        let installs: Vec<_> = entries.iter().map(|entry| entry.scenario.install()).collect();
        let specs: BTreeSet<_> = installs.iter().flat_map(|install| install.npm_packages()).collect();
        let releases = self.pool.map(&self.releases.targets()?, |target| {
            let codex = target.fetch()?;
            engine::make_template(&codex, &engine::Options::from_environment());
            Ok((codex.version(), codex.path))
        });
        let releases = releases.into_iter().collect::<Result<Vec<_>>>()?;
        let packages =
            specs.into_iter().map(|spec| Ok((spec.clone(), cache::package(spec)?))).collect::<Result<Vec<_>>>()?;
        let rows: Vec<_> = releases
            .iter()
            .chain(&packages)
            .map(|(name, path)| vec![name.clone(), path.display().to_string()])
            .collect();
        let listed = |fetched: &[(String, PathBuf)]| -> Vec<_> {
            fetched.iter().map(|(name, path)| json!({ "name": name, "path": path.to_string_lossy() })).collect()
        };
        Ok(Report::of(
            Part::grid(&[], rows),
            json!({ "ok": true, "releases": listed(&releases), "packages": listed(&packages) }),
        ))
    }
}

#[derive(Args)]
pub(super) struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List what the cache holds; the default
    List,
    /// Remove releases and unfinished downloads; what is needed later is fetched again
    Prune(Prune),
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct Prune {
    /// Remove these releases
    #[arg(long, value_name = "RELEASES")]
    codex: Option<String>,
    /// Remove every release but these
    #[arg(long, value_name = "RELEASES")]
    keep: Option<String>,
    /// Remove everything, npm packages too
    #[arg(long)]
    all: bool,
}

impl Prune {
    fn select(&self, mut entries: Vec<Entry>) -> Result<Vec<Entry>> {
        let listed =
            self.codex.as_deref().or(self.keep.as_deref()).map(selection::parse).transpose()?.unwrap_or_default();
        entries.retain(|entry| match &entry.content {
            _ if self.all => true,
            Content::Release(version) | Content::Template(Some(version)) => {
                listed.contains(version) == self.codex.is_some()
            }
            Content::Unfinished | Content::Template(None) => true,
            Content::Package(_) => false,
        });
        Ok(entries)
    }
}

impl Cache {
    pub fn run(self) -> Result<Report> {
        let (root, entries) = (cache::root()?, cache::entries()?);
        let (entries, prunes) = match self.action {
            Some(Action::Prune(prune)) => (prune.select(entries)?, true),
            _ => (entries, false),
        };
        let sizes: Vec<u64> = entries.iter().map(Entry::bytes).collect();
        entries.iter().filter(|_| prunes).try_for_each(Entry::remove)?;
        let megabytes = |bytes: u64| format!("{:>6} MB", bytes.div_ceil(1_000_000));
        let named = entries.iter().zip(&sizes).filter_map(|(entry, bytes)| match &entry.content {
            Content::Release(version) => Some((format!("Codex {version}"), *bytes)),
            Content::Package(spec) => Some((spec.clone(), *bytes)),
            Content::Unfinished => Some(("an unfinished download".into(), *bytes)),
            Content::Template(_) => None,
        });
        let (named, total): (Vec<_>, u64) = (named.collect(), sizes.iter().sum());
        let mut rows: Vec<_> = named.iter().map(|(name, bytes)| vec![megabytes(*bytes), name.clone()]).collect();
        rows.push(vec![megabytes(total), format!("{} {}", if prunes { "removed from" } else { "in" }, root.display())]);
        let listed: Vec<_> = named.iter().map(|(name, bytes)| json!({ "name": name, "bytes": bytes })).collect();
        Ok(Report::of(
            Part::grid(&[], rows),
            json!({ "ok": true, "folder": root.to_string_lossy(), "bytes": total, "entries": listed }),
        ))
    }
}

#[derive(Args)]
pub(super) struct Releases {
    /// Which ones: `all`, `ci`, `default`, `latest`, or a range A..B
    #[arg(long, value_name = "RELEASES", default_value = "all")]
    codex: String,
}

impl Releases {
    pub fn run(self) -> Result<Report> {
        let releases: Vec<_> =
            selection::parse(&self.codex)?.iter().map(|version| text::printable(&version.to_string())).collect();
        Ok(Report::of(Part::Whole(releases.join("\n")), json!({ "ok": true, "versions": releases })))
    }
}

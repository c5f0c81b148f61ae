//! Snapshot files, `<name>@<release>.snap`. A release expects the newest one at or below it.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use semver::Version;

use crate::{
    error::{Context, Error, Result},
    text,
};

/// The snapshots of one scenario.
#[derive(Clone, Debug)]
pub struct History {
    /// The folder that holds them.
    pub folder: PathBuf,
    /// The scenario's file name, without `.toml`.
    pub name: String,
    /// The releases that have a file, oldest first.
    pub releases: Vec<Version>,
}

/// How a trace compares with what its release expects.
#[derive(Debug, PartialEq, Eq)]
pub enum Comparison {
    /// It is the expected one.
    Same,
    /// No snapshot is at or below the release.
    Missing,
    /// It differs from the snapshot of this release, in these lines.
    Changed(Version, String),
}

/// The changed lines between two traces, with a few around them.
pub fn diff(old: &str, new: &str) -> String {
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let unified = similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(3).to_string();
    let lines = unified.lines().skip(1).map(|line| if line.starts_with("@@") { " …" } else { line });
    text::printable(&lines.collect::<Vec<_>>().join("\n"))
}

impl History {
    /// Every history in `folder`, by name. A folder that does not exist holds none.
    pub fn all_in(folder: &Path) -> BTreeMap<String, Self> {
        let mut histories = BTreeMap::new();
        for file in fs::read_dir(folder).into_iter().flatten().flatten() {
            let file = file.file_name();
            let parts = file.to_str().and_then(|file| file.strip_suffix(".snap")?.rsplit_once('@'));
            if let Some((name, Ok(release))) = parts.map(|(name, release)| (name, release.parse())) {
                histories.entry(name.to_owned()).or_insert_with(|| Self::empty(folder, name)).releases.push(release);
            }
        }
        histories.values_mut().for_each(|history| history.releases.sort());
        histories
    }

    pub(crate) fn empty(folder: &Path, name: &str) -> Self {
        Self { folder: folder.into(), name: name.into(), releases: Vec::new() }
    }

    /// The file that is, or would be, named for `release`.
    pub fn file(&self, release: &Version) -> PathBuf {
        self.folder.join(format!("{}@{release}.snap", self.name))
    }

    /// The trace in the file named for `release`.
    ///
    /// # Errors
    /// If the file is no text snapshot of insta's.
    pub fn read(&self, release: &Version) -> Result<String> {
        let file = self.file(release);
        let snapshot = insta::Snapshot::from_file(&file).context(format_args!("cannot read {}", file.display()))?;
        Ok(snapshot.as_text().ok_or_else(|| Error::new(format!("{} is no text snapshot", file.display())))?.to_string())
    }

    /// The release whose file `release` expects.
    pub fn inherited_by(&self, release: &Version) -> Option<&Version> {
        self.releases.iter().rfind(|named| *named <= release)
    }

    /// Compares `trace` with what `release` expects.
    ///
    /// # Errors
    /// If that file cannot be read.
    pub fn compare(&self, release: &Version, trace: &str) -> Result<Comparison> {
        let Some(named) = self.inherited_by(release) else { return Ok(Comparison::Missing) };
        let expected = self.read(named)?;
        Ok(if expected == trace {
            Comparison::Same
        } else {
            Comparison::Changed(named.clone(), diff(&expected, trace))
        })
    }

    /// Makes `release` expect `trace`, and says whether that took a write. No older release is affected.
    pub(crate) fn bless(&mut self, release: &Version, trace: &str) -> Result<bool> {
        if self.compare(release, trace).is_ok_and(|comparison| comparison == Comparison::Same) {
            return Ok(false);
        }
        self.write(release, trace)?;
        if let Err(place) = self.releases.binary_search(release) {
            self.releases.insert(place, release.clone());
        }
        Ok(true)
    }

    fn write(&self, release: &Version, trace: &str) -> Result<()> {
        let file = self.file(release);
        let written = fs::create_dir_all(&self.folder).and_then(|()| {
            let mut draft =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(&self.folder)?;
            write!(draft, "---\nsource: hooktrace\n---\n{trace}\n")?;
            Ok(draft.persist(&file)?)
        });
        written.map(drop).context(format_args!("cannot write {}", file.display()))
    }

    /// The releases whose file says what the one before it says.
    ///
    /// # Errors
    /// If a file cannot be read.
    pub fn repeats(&self) -> Result<Vec<Version>> {
        let traces = self.releases.iter().map(|release| self.read(release)).collect::<Result<Vec<_>>>()?;
        let pairs = self.releases.iter().skip(1).zip(traces.windows(2));
        Ok(pairs.filter(|(_, pair)| pair[0] == pair[1]).map(|(release, _)| release.clone()).collect())
    }

    /// Removes the repeats, which changes what no release expects. Gives their files.
    pub(crate) fn fold(&mut self) -> Result<Vec<PathBuf>> {
        let repeats = self.repeats()?;
        self.releases.retain(|release| !repeats.contains(release));
        let files: Vec<_> = repeats.iter().map(|release| self.file(release)).collect();
        files.iter().try_for_each(|file| fs::remove_file(file).context(file.display()))?;
        Ok(files)
    }

    /// Drops the diff that a review was shown, which insta leaves in the header of an accepted file.
    pub(crate) fn drop_review_notes(&self) -> Result<()> {
        let has_note = |release: &&Version| {
            insta::Snapshot::from_file(&self.file(release)).is_ok_and(|file| file.metadata().description().is_some())
        };
        self.releases.iter().filter(has_note).try_for_each(|release| self.write(release, &self.read(release)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn release(minor: u64) -> Version {
        Version::new(0, minor, 0)
    }

    #[test]
    fn blessing_a_release_leaves_older_ones_as_they_were() {
        let folder = tempfile::tempdir().unwrap();
        let mut history = History::empty(folder.path(), "a@b");
        history.bless(&release(99), "old").unwrap();
        assert!(!history.bless(&release(100), "old").unwrap());
        history.bless(&release(140), "new").unwrap();

        let history = History::all_in(folder.path()).remove("a@b").unwrap();
        assert_eq!(history.compare(&release(98), "old").unwrap(), Comparison::Missing);
        assert_eq!(history.compare(&release(139), "old").unwrap(), Comparison::Same);
        assert_eq!(
            history.compare(&release(141), "old").unwrap(),
            Comparison::Changed(release(140), "-new\n+old".into())
        );
    }

    #[test]
    fn folding_keeps_a_behaviour_that_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let mut history = History::empty(folder.path(), "a");
        for (minor, trace) in [(4, "x"), (3, "y"), (2, "x"), (1, "x")] {
            history.bless(&release(minor), trace).unwrap();
        }
        assert_eq!(history.fold().unwrap(), [history.file(&release(2))]);
        assert_eq!(History::all_in(folder.path())["a"].releases, [1, 3, 4].map(release));
    }

    #[test]
    fn a_snapshot_checked_out_with_crlf_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a@0.1.0.snap"), "---\r\nsource: hooktrace\r\n---\r\none\r\n  two\r\n").unwrap();
        assert_eq!(History::all_in(folder.path())["a"].compare(&release(1), "one\n  two").unwrap(), Comparison::Same);
    }
}

//! Snapshot files, `<name>@<release>[+<model>][+<surface>].snap`.
//!
//! A run expects the newest file at or below its release, among those of its own axis and of a plainer one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt, fs,
    io::Write,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    str::FromStr,
};

use semver::Version;

use crate::domain::{
    axis::Axis,
    error::{Context, Error, Result},
    text,
};

/// What a snapshot is named for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The Codex release.
    pub release: Version,
    /// The model and the surface, where they are not the scenario's own.
    pub axis: Axis,
}

impl From<Version> for Key {
    fn from(release: Version) -> Self {
        Self { release, axis: Axis::default() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.release, self.axis)
    }
}

impl FromStr for Key {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let (release, axis) = name.split_once('+').unwrap_or((name, ""));
        Ok(Self { release: release.parse().context(release)?, axis: axis.parse()? })
    }
}

/// The snapshots of one scenario.
#[derive(Clone, Debug)]
pub struct History {
    /// The folder that holds them.
    pub folder: PathBuf,
    /// The scenario's file name, without `.toml`.
    pub name: String,
    /// What has a file, oldest first.
    pub keys: BTreeSet<Key>,
}

/// How a trace compares with what its run expects.
#[derive(Debug, PartialEq, Eq)]
pub enum Comparison {
    /// It is the expected one.
    Same,
    /// No snapshot is at or below the release.
    Missing,
    /// It differs from this snapshot, in these lines.
    Changed(Key, String),
}

/// The changed lines between two traces, with a few around them.
pub fn diff(old: &str, new: &str) -> String {
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let unified = similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(3).to_string();
    let lines = unified.lines().skip(1).map(|line| if line.starts_with("@@") { " …" } else { line });
    text::printable(&lines.collect::<Vec<_>>().join("\n"))
}

pub(crate) fn file_text(trace: &str) -> String {
    format!("---\nsource: hooktrace\n---\n{trace}\n")
}

fn inherited<'a>(keys: &'a BTreeSet<Key>, run: &Key) -> Option<&'a Key> {
    // A pre-release has the behaviour of the release that it leads to, unless it has a file itself.
    let leads_to = Version::new(run.release.major, run.release.minor, run.release.patch);
    let applying =
        keys.iter().filter(|key| key.axis.covers(&run.axis) && (key.release <= run.release || key.release == leads_to));
    applying.max_by_key(|key| (key.release == run.release, *key))
}

impl History {
    /// Every history in `folder`, by name. A folder that does not exist holds none.
    pub fn all_in(folder: &Path) -> BTreeMap<String, Self> {
        let mut histories = BTreeMap::new();
        for file in fs::read_dir(folder).into_iter().flatten().flatten() {
            let file = file.file_name();
            let parts = file.to_str().and_then(|file| file.strip_suffix(".snap")?.rsplit_once('@'));
            if let Some((name, Ok(key))) = parts.map(|(name, key)| (name, key.parse())) {
                histories.entry(name.to_owned()).or_insert_with(|| Self::empty(folder, name)).keys.insert(key);
            }
        }
        histories
    }

    pub(crate) fn empty(folder: &Path, name: &str) -> Self {
        Self { folder: folder.into(), name: name.into(), keys: BTreeSet::new() }
    }

    /// The file that is, or would be, named for `key`.
    pub fn file(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("{}@{key}.snap", self.name))
    }

    /// The header that insta gives a file, and the trace after it.
    fn parts(&self, key: &Key) -> Result<(String, String)> {
        let file = self.file(key);
        let whole = text::as_typed(&fs::read_to_string(&file).context(format_args!("cannot read {}", file.display()))?);
        // No line of a trace ends in a blank.
        let whole = whole.trim_start().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
        let parts = whole.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
        let (header, trace) = parts.ok_or_else(|| {
            Error::new(format!("{} is no snapshot: it lacks the header between `---` lines", file.display()))
        })?;
        Ok((header.into(), trace.trim().into()))
    }

    /// The trace in the file named for `key`.
    ///
    /// # Errors
    /// If the file is no text snapshot of insta's.
    pub fn read(&self, key: &Key) -> Result<String> {
        Ok(self.parts(key)?.1)
    }

    /// The snapshot that a run expects.
    pub fn inherited_by(&self, run: &Key) -> Option<&Key> {
        inherited(&self.keys, run)
    }

    pub(crate) fn compare(&self, run: &Key, trace: &str) -> Result<Comparison> {
        let Some(named) = self.inherited_by(run) else { return Ok(Comparison::Missing) };
        Ok(match self.read(named)? {
            expected if expected == trace => Comparison::Same,
            expected => Comparison::Changed(named.clone(), diff(&expected, trace)),
        })
    }

    /// Makes `run` expect `trace`, and says whether that took a write. No older release is affected.
    pub(crate) fn bless(&mut self, run: &Key, trace: &str) -> Result<bool> {
        if self.compare(run, trace).is_ok_and(|comparison| comparison == Comparison::Same) {
            return Ok(false);
        }
        self.write(run, trace)?;
        self.keys.insert(run.clone());
        Ok(true)
    }

    fn write(&self, key: &Key, trace: &str) -> Result<()> {
        let file = self.file(key);
        let written = fs::create_dir_all(&self.folder).and_then(|()| {
            let mut draft =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(&self.folder)?;
            draft.write_all(file_text(trace).as_bytes())?;
            Ok(draft.persist(&file)?)
        });
        written.map(drop).context(format_args!("cannot write {}", file.display()))
    }

    /// The files without which every run would expect what it does now.
    ///
    /// # Errors
    /// If a file cannot be read.
    pub fn repeats(&self) -> Result<Vec<Key>> {
        let traces = self.keys.iter().map(|key| Ok((key, self.read(key)?))).collect::<Result<BTreeMap<_, _>>>()?;
        let pairs = self
            .keys
            .iter()
            .flat_map(|a| self.keys.iter().map(move |b| Axis { model: a.axis.model.clone(), surface: b.axis.surface }));
        let axes: BTreeSet<_> = pairs.chain(self.keys.iter().map(|key| key.axis.clone())).collect();
        let runs: BTreeSet<_> = self
            .keys
            .iter()
            .flat_map(|key| axes.iter().map(|axis| Key { release: key.release.clone(), axis: axis.clone() }))
            .collect();
        let expected = |keys: &BTreeSet<Key>| -> Vec<_> {
            runs.iter().map(|run| inherited(keys, run).map(|key| &traces[key])).collect()
        };
        let (mut kept, now) = (self.keys.clone(), expected(&self.keys));
        for key in self.keys.iter().rev() {
            kept.remove(key);
            if expected(&kept) != now {
                kept.insert(key.clone());
            }
        }
        Ok(self.keys.difference(&kept).cloned().collect())
    }

    /// Removes the repeats, and gives their files.
    pub(crate) fn fold(&mut self) -> Result<Vec<PathBuf>> {
        let repeats = self.repeats()?;
        self.keys.retain(|key| !repeats.contains(key));
        let files: Vec<_> = repeats.iter().map(|key| self.file(key)).collect();
        files.iter().try_for_each(|file| fs::remove_file(file).context(file.display()))?;
        Ok(files)
    }

    /// Drops the diff that a review was shown, which insta leaves in the header of an accepted file.
    pub(crate) fn drop_review_notes(&self) -> Result<()> {
        self.keys.iter().try_for_each(|key| match self.parts(key)? {
            (header, trace) if header.contains("\ndescription:") => self.write(key, &trace),
            _ => Ok(()),
        })
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn key(name: &str) -> Key {
        name.parse().unwrap()
    }

    fn history(folder: &Path, files: &[(&str, &str)]) -> History {
        let history = History::empty(folder, "a@b");
        files.iter().for_each(|(name, trace)| history.write(&key(name), trace).unwrap());
        History::all_in(folder).remove("a@b").unwrap()
    }

    #[rstest]
    #[case::too_old("0.98.0", None)]
    #[case::between("0.139.0", Some("0.99.0"))]
    #[case::a_pre_release("0.140.0-alpha.3", Some("0.140.0"))]
    #[case::its_own_surface("0.139.0+exec", Some("0.100.0+exec"))]
    #[case::another_surface("0.139.0+tui", Some("0.99.0"))]
    #[case::a_later_change_of_all_surfaces("0.141.0+exec", Some("0.140.0"))]
    #[case::a_model_on_a_surface("0.141.0+default+tui", Some("0.140.0+default"))]
    fn a_run_inherits_the_newest_file_that_covers_it(#[case] run: &str, #[case] expected: Option<&str>) {
        let keys = ["0.99.0", "0.100.0+exec", "0.140.0", "0.140.0+default"].map(key).into();
        assert_eq!(inherited(&keys, &key(run)), expected.map(key).as_ref());
    }

    #[test]
    fn blessing_a_release_leaves_older_ones_as_they_were() {
        let folder = tempfile::tempdir().unwrap();
        let mut history = history(folder.path(), &[("0.99.0", "old")]);
        assert!(!history.bless(&key("0.100.0"), "old").unwrap());
        assert!(history.bless(&key("0.140.0"), "new").unwrap());
        assert_eq!(history.compare(&key("0.139.0"), "old").unwrap(), Comparison::Same);
        assert_eq!(
            history.compare(&key("0.141.0"), "old").unwrap(),
            Comparison::Changed(key("0.140.0"), "-new\n+old".into())
        );
    }

    #[test]
    fn folding_keeps_a_behaviour_that_comes_back() {
        let folder = tempfile::tempdir().unwrap();
        let files = [
            ("0.1.0", "x"),
            ("0.1.0+tui", "x"),
            ("0.1.0+exec", "z"),
            ("0.2.0", "x"),
            ("0.3.0", "y"),
            ("0.4.0", "x"),
            ("0.5.0", "x"),
        ];
        // Without 0.2.0, exec would go on expecting its own file.
        assert_eq!(history(folder.path(), &files).repeats().unwrap(), ["0.1.0+tui", "0.5.0"].map(key));
    }

    #[test]
    fn a_snapshot_that_an_editor_has_saved_reads_the_same() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a@0.1.0.snap"), "\u{feff}---\r\nsource: x\r\n---\r\none \r\n  two\r\n\r\n")
            .unwrap();
        assert_eq!(History::all_in(folder.path())["a"].read(&key("0.1.0")).unwrap(), "one\n  two");
    }
}

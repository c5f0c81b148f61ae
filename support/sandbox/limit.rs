//! How large a folder or a package may be, since each run gets a copy of its own.

use std::{
    collections::{BTreeMap, HashSet},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;

use crate::domain::error::{Context, Result, bail};

const LIMIT: Size = Size { files: 200_000, bytes: 2 << 30 };
/// A smaller folder is not what stands in the way.
const LARGE: Size = Size { files: LIMIT.files / 20, bytes: LIMIT.bytes / 20 };

#[derive(Clone, Copy, Default)]
struct Size {
    files: usize,
    bytes: u64,
}

impl Size {
    fn add(&mut self, bytes: u64) {
        *self = Self { files: self.files + 1, bytes: self.bytes.saturating_add(bytes) };
    }

    fn exceeds(self, limit: Self) -> bool {
        self.files > limit.files || self.bytes > limit.bytes
    }
}

/// Counts files, and refuses the one that goes past the limit.
#[derive(Default)]
pub(super) struct Tally {
    total: Size,
    files: Vec<(PathBuf, u64)>,
}

impl Tally {
    pub fn add(&mut self, file: &Path, bytes: u64) -> Result<()> {
        self.total.add(bytes);
        self.files.push((file.into(), bytes));
        if self.total.exceeds(LIMIT) {
            let (files, gibibytes) = (LIMIT.files, LIMIT.bytes >> 30);
            bail!(
                "it is past the limit of {files} files or {gibibytes} GiB; the largest part is {}",
                self.largest().display()
            );
        }
        Ok(())
    }

    /// The largest entry of the folder that holds all, and within that, any that holds nine tenths of it.
    fn largest(&self) -> PathBuf {
        let weight = |bytes: u64| if self.total.files > LIMIT.files { 1 } else { u128::from(bytes) };
        let (mut place, mut has_forked) = (PathBuf::new(), false);
        loop {
            let mut entries = BTreeMap::<_, u128>::new();
            for (file, bytes) in &self.files {
                if let Some(entry) = file.strip_prefix(&place).ok().and_then(|rest| rest.iter().next()) {
                    *entries.entry(entry).or_default() += weight(*bytes);
                }
            }
            let (all, count) = (entries.values().sum::<u128>(), entries.len());
            match entries.into_iter().max_by_key(|(_, weight)| *weight) {
                Some((entry, weight)) if !has_forked || weight * 10 >= all * 9 => place.push(entry),
                _ => return place,
            }
            has_forked |= count > 1;
        }
    }
}

fn is_larger(folder: &Path, limit: Size) -> bool {
    let mut size = Size::default();
    WalkDir::new(folder).into_iter().flatten().any(|entry| {
        size.add(entry.metadata().map_or(0, |file| file.len()));
        size.exceeds(limit)
    })
}

/// The large folders in `folder` that git ignores, if it is past the limit with them. Their paths are relative.
pub(crate) fn build_output(folder: &Path) -> Vec<PathBuf> {
    if !is_larger(folder, LIMIT) {
        return Vec::new();
    }
    // Git itself would run the programs that the repository's config names.
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let entries = walk.build().flatten().take(LIMIT.files);
    let tracked: HashSet<_> =
        entries.filter(|it| it.file_type().is_some_and(|kind| kind.is_dir())).map(|it| it.into_path()).collect();
    let entries = tracked.iter().flat_map(|folder| folder.read_dir()).flatten().flatten();
    let mut found: Vec<PathBuf> = entries
        .filter(|entry| entry.file_name() != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .map(|entry| entry.path())
        .filter(|path| !tracked.contains(path) && is_larger(path, LARGE))
        .filter_map(|path| Some(path.strip_prefix(folder).ok()?.into()))
        .collect();
    found.sort();
    found
}

/// Refuses a gzipped tar file that would unpack past the limit. Nothing is written.
pub(crate) fn check_tarball(tarball: &Path) -> Result<()> {
    const ACTION: &str = "cannot unpack it";
    let mut archive = tar::Archive::new(MultiGzDecoder::new(File::open(tarball).context(ACTION)?));
    let mut tally = Tally::default();
    for entry in archive.entries().context(ACTION)? {
        let (name, bytes) = entry.and_then(as_unpacked).context(ACTION)?;
        tally.add(&name, bytes)?;
    }
    Ok(())
}

/// In the PAX format, only records beside a sparse file have its real name and size.
fn as_unpacked(mut entry: tar::Entry<impl Read>) -> io::Result<(PathBuf, u64)> {
    let (mut name, mut bytes) = (entry.path()?.into_owned(), entry.size());
    for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
        match (record.key(), record.value()) {
            (Ok("GNU.sparse.name"), Ok(real)) => name = real.into(),
            (Ok("GNU.sparse.realsize" | "GNU.sparse.size"), Ok(real)) => bytes = real.parse().unwrap_or(u64::MAX),
            _ => {}
        }
    }
    Ok((name, bytes))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::one_file(&[("/app/src/a", 1), ("/app/data/big", 3_000)], "/app/data/big")]
    #[case::a_folder(&[("/app/src/a", 1), ("/app/out/x/a", 1_500), ("/app/out/x/b", 1_500)], "/app/out/x")]
    #[case::not_the_last(&[("/app/a/x", 700), ("/app/a/y", 700), ("/app/b", 700)], "/app/a")]
    fn a_refusal_names_the_largest_part(#[case] megabytes: &[(&str, u64)], #[case] part: &str) {
        let mut tally = Tally::default();
        let refusal = megabytes.iter().try_for_each(|(file, size)| tally.add(file.as_ref(), size << 20)).unwrap_err();
        assert!(refusal.to_string().ends_with(&format!("the largest part is {part}")), "{refusal}");
    }
}

//! Copying a folder so that nothing in the copy leads back to the user's files.
//!
//! What a link points at outside the folder is copied too, into the sandbox's `linked/`, under its
//! whole path. So it can still be read, and a write changes only the copy.

use std::{
    collections::HashSet,
    fs,
    io::{self, Read},
    os::unix::fs::symlink,
    path::{Component, Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

use super::{
    files::{confined, resolve, sandbox_of},
    limit::Tally,
};
use crate::domain::error::{Context, Result};

/// The folder around a linked script is copied with it, if it is no larger than this.
const MAX_NEIGHBOURS: usize = 1_000;
const MAX_NEIGHBOUR_BYTES: u64 = 16 << 20;
const SCRIPT_EXTENSIONS: [&str; 9] = ["js", "mjs", "cjs", "ts", "py", "rb", "sh", "bash", "zsh"];
/// A link to one of these stays as it is, since they store nothing.
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/urandom", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

/// What the copy will hold at one path.
pub(super) enum Item {
    Folder,
    CopyOf(PathBuf),
    LinkTo(PathBuf),
    Text(Vec<u8>),
}

/// A copy, worked out in full before it is made, so that one past the limit is refused at once.
pub(super) struct Plan {
    /// The folder to copy, with no link in its path.
    from: PathBuf,
    to: PathBuf,
    /// Holds what lies outside `from`.
    pub linked: PathBuf,
    /// A later item replaces an earlier one at the same path.
    items: Vec<(PathBuf, Item)>,
    tally: Tally,
    /// Links that lead out of `from`, each with its target, which has yet to be planned.
    outward: Vec<(PathBuf, PathBuf)>,
    /// Git's files stay as they are, and so still lead to the user's repositories.
    keeps_git: bool,
}

/// Copies a folder with its modes, but for the paths within it that `wanted` refuses.
pub(crate) fn copy_tree(from: &Path, to: &Path, wanted: impl Fn(&Path) -> bool) -> Result<()> {
    copy(from, to, wanted, false)
}

/// As [`copy_tree`], for plugins that must keep their trust: Codex's hash of a plugin covers its `.git`.
pub(crate) fn copy_trusted_tree(from: &Path, to: &Path, wanted: impl Fn(&Path) -> bool) -> Result<()> {
    copy(from, to, wanted, true)
}

fn copy(from: &Path, to: &Path, wanted: impl Fn(&Path) -> bool, keeps_git: bool) -> Result<()> {
    let action = format!("cannot copy {}", from.display());
    let linked = sandbox_of(to).map_or_else(|| to.join(".hooktrace-linked"), |sandbox| sandbox.join("linked"));
    let (from, to) = (from.canonicalize().context(&action)?, confined(to).context(&action)?);
    let mut plan = Plan {
        from: from.clone(),
        to: to.clone(),
        linked,
        items: Vec::new(),
        tally: Tally::default(),
        outward: Vec::new(),
        keeps_git,
    };
    plan.add_tree(&from, &to, &wanted).and_then(|()| plan.add_link_targets()).context(&action)?;
    plan.items.iter().try_for_each(|(path, item)| {
        let name = if let Item::CopyOf(original) = item { original } else { path };
        make(path, item).context(format_args!("cannot copy {}", name.display()))
    })
}

fn make(path: &Path, item: &Item) -> io::Result<()> {
    // Whatever is there may be a link, which must not be followed.
    if path.symlink_metadata().is_ok_and(|old| !old.is_dir()) {
        fs::remove_file(path)?;
    }
    match item {
        Item::Folder => fs::create_dir_all(path),
        Item::CopyOf(original) => fs::copy(original, path).map(drop),
        Item::LinkTo(target) => symlink(target, path),
        Item::Text(text) => fs::write(path, text),
    }
}

impl Plan {
    pub fn add(&mut self, path: PathBuf, item: Item) -> Result<()> {
        match &item {
            Item::CopyOf(original) => {
                self.tally.add(original, original.metadata().context(original.display())?.len())?
            }
            _ => self.tally.add(&self.original_of(&path), 0)?,
        }
        self.items.push((path, item));
        Ok(())
    }

    fn original_of(&self, copy: &Path) -> PathBuf {
        if copy.starts_with(&self.linked) {
            rebased(copy, &self.linked, "/".as_ref())
        } else {
            rebased(copy, &self.to, &self.from)
        }
    }

    /// Plans a copy of the file or folder `from` at `to`. `from` has no link in its path.
    pub fn add_tree(&mut self, from: &Path, to: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
        let mut git_folders = Vec::new();
        // TMPDIR can lie in the folder, with this run and others in it.
        let is_a_run = |entry: &DirEntry| entry.file_type().is_dir() && sandbox_of(entry.path()) == Some(entry.path());
        let is_wanted = |entry: &DirEntry| entry.path().strip_prefix(from).is_ok_and(wanted) && !is_a_run(entry);
        let mut walk = WalkDir::new(from).into_iter().filter_entry(|entry| entry.depth() == 0 || is_wanted(entry));
        while let Some(entry) = walk.next() {
            let entry = entry.context("cannot read it")?;
            let (original, kind) = (entry.path(), entry.file_type());
            let path = rebased(original, from, to);
            if entry.file_name() == "HEAD" && entry.depth() > 0 && !self.keeps_git {
                git_folders.extend(original.parent().map(Path::to_owned));
            }
            if entry.depth() > 0 && self.add_instead(&entry, &path)? {
                if kind.is_dir() {
                    walk.skip_current_dir();
                }
            } else if kind.is_dir() {
                self.add(path, Item::Folder)?;
            } else if kind.is_file() {
                self.add(path, Item::CopyOf(original.into()))?;
            } else if kind.is_symlink() {
                self.add_link(&entry, path)?;
            }
        }
        git_folders.iter().try_for_each(|folder| self.detach_repository(folder, &rebased(folder, from, to)))
    }

    /// Plans the entries that are not copied as they are. Says whether this was one.
    fn add_instead(&mut self, entry: &DirEntry, path: &Path) -> Result<bool> {
        if entry.path() == self.from {
            // A link led to a folder above the one that is being copied.
            return self.add(path.into(), Item::LinkTo(self.to.clone())).map(|()| true);
        }
        Ok(!self.keeps_git && self.add_git_pointer(entry.path(), path)?)
    }

    fn add_link(&mut self, link: &DirEntry, path: PathBuf) -> Result<()> {
        let text = link.path().read_link().context(link.path().display())?;
        // A link that climbs no higher than its tree, and only at first, means the same in the copy.
        let climbs = text.components().filter(|part| *part == Component::ParentDir).count();
        let climbs_first = text.components().take(climbs).all(|part| part == Component::ParentDir);
        let is_local = text.is_relative() && climbs_first && climbs < link.depth();
        let target = if is_local || DEVICES.iter().any(|device| text == Path::new(device)) {
            text
        } else {
            // A loop stays a loop.
            resolve(link.path()).map_or_else(|_| path.clone(), |target| self.follow(link.path(), target))
        };
        self.add(path, Item::LinkTo(target))
    }

    /// Where the copy of `original` is, if it lies in the folder that is being copied.
    pub fn copy_of(&self, original: &Path) -> Option<PathBuf> {
        original.starts_with(&self.from).then(|| rebased(original, &self.from, &self.to))
    }

    /// Sees to it that the target of `link` is copied, and gives the path of that copy.
    pub fn follow(&mut self, link: &Path, target: PathBuf) -> PathBuf {
        self.copy_of(&target).unwrap_or_else(|| {
            let copy = self.in_linked(&target);
            self.outward.push((link.into(), target));
            copy
        })
    }

    fn in_linked(&self, original: &Path) -> PathBuf {
        rebased(original, "/".as_ref(), &self.linked)
    }

    fn add_link_targets(&mut self) -> Result<()> {
        let (mut planned, mut script_folders) = (HashSet::new(), HashSet::new());
        while let Some((link, target)) = self.outward.pop() {
            if target.ancestors().any(|above| planned.contains(above)) {
                continue;
            }
            let action = format!("{} leads to {}, which has to be copied too", link.display(), target.display());
            if let Some(folder) = target.parent().filter(|folder| folder.is_dir()) {
                self.add(self.in_linked(folder), Item::Folder).context(&action)?;
                if is_script(&target) && script_folders.insert(folder.to_owned()) {
                    self.add_neighbours(folder).context(&action)?;
                }
            }
            if target.exists() {
                self.add_tree(&target, &self.in_linked(&target), &|_| true).context(&action)?;
            }
            planned.insert(target);
        }
        Ok(())
    }

    /// A script finds its modules beside its real path. Hidden files and logins are none of those.
    fn add_neighbours(&mut self, folder: &Path) -> Result<()> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_private = name.starts_with('.') || name == "auth.json";
            let is_repository = entry.path().join("HEAD").exists();
            entry.depth() == 0 || !(is_private || is_repository || entry.path() == self.from)
        };
        let walk = WalkDir::new(folder).into_iter().filter_entry(is_wanted);
        let entries: Vec<_> = walk.flatten().take(MAX_NEIGHBOURS + 1).collect();
        let bytes: u64 = entries.iter().filter_map(|entry| Some(entry.metadata().ok()?.len())).sum();
        if entries.len() > MAX_NEIGHBOURS || bytes > MAX_NEIGHBOUR_BYTES {
            return Ok(());
        }
        for entry in entries {
            let path = self.in_linked(entry.path());
            if entry.file_type().is_dir() {
                self.add(path, Item::Folder)?;
            } else if entry.file_type().is_file() && fs::File::open(entry.path()).is_ok() {
                self.add(path, Item::CopyOf(entry.into_path()))?;
            }
        }
        Ok(())
    }
}

/// `path`, which lies in `from`, as it lies in `to`.
fn rebased(path: &Path, from: &Path, to: &Path) -> PathBuf {
    to.components().chain(path.components().skip(from.components().count())).collect()
}

fn is_script(path: &Path) -> bool {
    let mut start = [0; 2];
    path.is_file()
        && (SCRIPT_EXTENSIONS.iter().any(|known| path.extension() == Some(known.as_ref()))
            || fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!")
}

//! Cutting a copied git repository loose from the original, with its history and its branch.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::ErrorKind,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    copy::{Item, Plan},
    files::resolve,
};
use crate::domain::error::{Context, Result, bail};

/// What a linked worktree shares with its main checkout.
const SHARED: [&str; 10] =
    ["objects", "refs", "logs", "packed-refs", "shallow", "config", "hooks", "info", "lfs", "rr-cache"];
/// What ties a linked worktree to its main checkout.
const TIES: [&str; 3] = ["commondir", "gitdir", "locked"];
const MAX_NESTING: usize = 2;
/// A config with none of these words points nowhere, and is copied as it is.
const POINTING_WORDS: [&str; 5] = ["remote", "worktree", "include", "storage", "insteadof"];

/// The path that one of git's small files holds after `prefix`, counted from `base`.
fn pointer(file: &Path, prefix: &str, base: &Path) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file).ok())??;
    resolve(&base.join(OsStr::from_bytes(text.strip_prefix(prefix.as_bytes())?.trim_ascii()))).ok()
}

/// The repository of which `git_folder` describes a linked worktree.
fn common_folder(git_folder: &Path) -> Option<PathBuf> {
    pointer(&git_folder.join("commondir"), "", git_folder)
}

fn is_repository(folder: &Path) -> bool {
    folder.join("HEAD").exists() && folder.join("objects").is_dir() && folder.join("refs").is_dir()
}

fn line(prefix: &str, path: &Path) -> Vec<u8> {
    [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat()
}

impl Plan {
    /// Plans the copy at `path` of an entry through which git finds another folder. Says whether it was one.
    pub(super) fn add_git_pointer(&mut self, original: &Path, path: &Path) -> Result<bool> {
        let Some(parent) = original.parent() else { return Ok(false) };
        if parent.ends_with("worktrees") && common_folder(original).is_some() {
            // A repository's record of a linked worktree goes, unless both are in the copy.
            let worktree = pointer(&original.join("gitdir"), "", original);
            return Ok(self.copy_of(original).and(worktree.and_then(|file| self.copy_of(&file))).is_none());
        }
        if ["remotes", "branches"].iter().any(|name| original.ends_with(name)) && is_repository(parent) {
            // These hold remotes in git's oldest forms.
            return Ok(true);
        }
        if !original.ends_with(".git") {
            return Ok(false);
        }
        let git_folder = if original.is_dir() { resolve(original).ok() } else { pointer(original, "gitdir:", parent) };
        let Some(git_folder) = git_folder else { return Ok(false) };
        let common = common_folder(&git_folder);
        let is_self_contained = common.as_ref().is_none_or(|common| {
            let worktree = pointer(&git_folder.join("gitdir"), "", &git_folder);
            self.copy_of(common).is_some() && worktree.is_some_and(|file| self.copy_of(&file).is_some())
        });
        match self.copy_of(&git_folder) {
            _ if git_folder == original && common.is_none() => return Ok(false),
            Some(copy) if is_self_contained && git_folder != original => {
                self.add(path.into(), Item::Text(line("gitdir: ", &copy)))?;
            }
            // The repository is gone, or is none. git fails in the copy as it does in the original.
            _ if !git_folder.join("HEAD").exists() => {
                self.add(path.into(), Item::Text(line("gitdir: ", &self.linked.join("no-repository"))))?;
            }
            _ => self.add_own_repository(&git_folder, common.as_deref(), path).context(format_args!(
                "{} leads to {}",
                original.display(),
                git_folder.display()
            ))?,
        }
        Ok(true)
    }

    /// Makes the `.git` at `path` an ordinary folder that holds all of its repository.
    fn add_own_repository(&mut self, git_folder: &Path, common: Option<&Path>, path: &Path) -> Result<()> {
        if path.iter().filter(|name| *name == ".git").count() > MAX_NESTING {
            bail!("that repository holds a `.git` that leads back to it");
        }
        if let Some(common) = common {
            if common.join("reftable").is_dir() {
                bail!("a linked worktree of a reftable repository cannot be copied; use the main checkout or a clone");
            }
            self.add_tree(common, path, &|inner| SHARED.iter().any(|name| inner.starts_with(name)))?;
            self.detach_objects(common, path)?;
            self.detach_config(&common.join("config"), path, true)?;
        }
        self.add_tree(git_folder, path, &|inner| !TIES.iter().any(|name| inner == *name))
    }

    /// Rewrites the pointers in the copy of `original`, if that is a git folder.
    pub(super) fn detach_repository(&mut self, original: &Path, copy: &Path) -> Result<()> {
        if let Some(common) = common_folder(original) {
            // A worktree that has become a repository of its own has no ties left.
            if !copy.ends_with(".git") {
                let common = self.follow(original, common);
                self.add(copy.join("commondir"), Item::Text(line("", &common)))?;
                let worktree = pointer(&original.join("gitdir"), "", original).and_then(|file| self.copy_of(&file));
                self.add(copy.join("gitdir"), Item::Text(line("", &worktree.unwrap_or_default())))?;
            }
        } else if is_repository(original) {
            self.detach_objects(original, copy)?;
            self.detach_config(&original.join("config"), copy, false)?;
        } else {
            return Ok(());
        }
        self.detach_config(&original.join("config.worktree"), copy, false)
    }

    /// git updates the times of objects that it borrows from another repository, so those are copied too.
    fn detach_objects(&mut self, original: &Path, copy: &Path) -> Result<()> {
        let (mut borrowers, mut lenders) = (vec![original.join("objects")], Vec::new());
        while let Some(objects) = borrowers.pop() {
            let file = objects.join("info/alternates");
            let listed = fs::read_to_string(&file).unwrap_or_default();
            for name in listed.lines().filter(|name| !name.is_empty() && !name.starts_with('#')) {
                let lender = resolve(&objects.join(name)).context(file.display())?;
                if lender.is_dir() && !lenders.contains(&lender) {
                    self.add_tree(&lender, &self.borrowed(&lender), &|name| name != "info")?;
                    borrowers.push(lender.clone());
                    lenders.push(lender);
                }
            }
        }
        if lenders.is_empty() {
            return Ok(());
        }
        let list = lenders.iter().flat_map(|lender| line("", &self.borrowed(lender))).collect();
        self.add(copy.join("objects/info/alternates"), Item::Text(list))
    }

    fn borrowed(&self, objects: &Path) -> PathBuf {
        self.linked.join("borrowed-objects").join(objects.strip_prefix("/").unwrap_or(objects))
    }

    /// Drops the settings that name the user's folders, and sends every push to an empty repository.
    fn detach_config(&mut self, file: &Path, copy: &Path, was_shared: bool) -> Result<()> {
        let Ok(text) = fs::read(file) else { return Ok(()) };
        let text = String::from_utf8_lossy(&text).to_lowercase();
        if !was_shared && !POINTING_WORDS.iter().any(|word| text.contains(word)) {
            return Ok(());
        }
        let stand_in = copy.join("hooktrace-remote");
        let (stand_in_text, mut config) = (stand_in.to_string_lossy(), String::new());
        for (key, value) in settings(file)? {
            let (section, name) = (key.split('.').next().unwrap_or(""), key.rsplit('.').next().unwrap_or(""));
            match (section, name) {
                ("include" | "includeif", _) | ("core", "worktree") | ("lfs", "storage") => continue,
                ("remote", "pushurl") | ("url", "pushinsteadof") => continue,
                // The worktree of a bare repository is not bare.
                ("core", "bare") if was_shared => continue,
                ("remote", "url") => config += &setting(&format!("{}pushurl", &key[..key.len() - 3]), &stand_in_text),
                _ => {}
            }
            // A push can name an address in place of a remote.
            let names_remote =
                matches!((section, name), ("branch", "remote" | "pushremote") | ("remote", "pushdefault"));
            if (section, name) == ("remote", "url") && !value.is_empty() || names_remote && value != "." {
                config += &setting(&format!("url.{stand_in_text}.pushinsteadof"), &value);
            }
            config += &setting(&key, &value);
        }
        for folder in ["objects", "refs"] {
            self.add(stand_in.join(folder), Item::Folder)?;
        }
        self.add(stand_in.join("HEAD"), Item::Text("ref: refs/heads/main\n".into()))?;
        self.add(stand_in.join("config"), Item::Text("[core]\n\tbare = true\n".into()))?;
        self.add(copy.join(file.file_name().unwrap_or_default()), Item::Text(config.into()))
    }
}

/// The keys and values of a config and of the files that it includes. Without git there are none.
fn settings(file: &Path) -> Result<Vec<(String, String)>> {
    let mut git = Command::new("git");
    git.args(["config", "--includes", "--list", "--null", "--file"]).arg(file).current_dir("/").env_clear();
    git.envs(["PATH", "HOME"].into_iter().filter_map(|name| Some((name, env::var_os(name)?))));
    let output = match git.output() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        output => output.context("cannot start git")?,
    };
    if !output.status.success() {
        bail!("git cannot read {}: {}", file.display(), String::from_utf8_lossy(&output.stderr).trim());
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let pairs = listing.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
    Ok(pairs.map(|(key, value)| (key.into(), value.into())).collect())
}

/// One setting, under a header of its own.
fn setting(key: &str, value: &str) -> String {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"));
    let (header, name) = key.rsplit_once('.').unwrap_or_default();
    let header = header.split_once('.').map_or(header.into(), |(section, part)| format!("{section} {}", quoted(part)));
    format!("[{header}]\n\t{name} = {}\n", quoted(value))
}

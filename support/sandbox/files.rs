//! Putting files into a sandbox, and never past its edge.

use std::{
    fs, io,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Component, Path, PathBuf},
};

use toml_edit::DocumentMut;

use super::PREFIX;
pub(crate) use super::copy::{copy_tree, copy_trusted_tree};
use crate::domain::error::{Context, Result, bail};

/// As many as Linux follows in one path.
const MAX_LINKS: usize = 40;

/// Writes a file, and the folders above it. A path in a sandbox may not lead out of it.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let action = format!("cannot write {}", path.display());
    let real = confined(path).context(&action)?;
    fs::create_dir_all(real.parent().unwrap_or(&real)).context(&action)?;
    // The other names of a hard-linked file may lie anywhere, so it is replaced and not changed.
    let shared = real.metadata().ok().filter(|file| file.is_file() && file.nlink() > 1 && sandbox_of(path).is_some());
    if shared.is_some() {
        fs::remove_file(&real).context(&action)?;
    }
    fs::write(&real, content).context(&action)?;
    shared.map_or(Ok(()), |old| fs::set_permissions(&real, old.permissions())).context(&action)
}

pub(crate) fn write_program(path: &Path, content: &str) -> Result<()> {
    write(path, content)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).context(path.display())
}

/// Makes `place` lead to `target`. Where a folder stands there already, each entry that it lacks does.
pub(crate) fn link_around(target: &Path, place: &Path) -> Result<()> {
    match place.symlink_metadata() {
        Err(_) => {
            let real = confined(place)?;
            let made = fs::create_dir_all(real.parent().unwrap_or(&real));
            made.and_then(|()| symlink(target, &real)).context(place.display())
        }
        Ok(found) if found.is_dir() && target.is_dir() && !target.is_symlink() => {
            let mut entries = fs::read_dir(target).context(target.display())?.flatten();
            entries.try_for_each(|entry| link_around(&entry.path(), &place.join(entry.file_name())))
        }
        Ok(_) => Ok(()),
    }
}

/// Changes a TOML file in a sandbox. It keeps its bytes if nothing changes, or if it is broken: Codex tells of that.
pub(crate) fn edit_toml(file: &Path, change: impl FnOnce(&mut DocumentMut)) -> Result<()> {
    let text = Some(file).filter(|file| file.is_file()).and_then(|file| fs::read_to_string(file).ok());
    let Some(mut document) = text.and_then(|text| text.parse::<DocumentMut>().ok()) else { return Ok(()) };
    let before = document.to_string();
    change(&mut document);
    if document.to_string() == before { Ok(()) } else { write(file, document.to_string()) }
}

/// The sandbox that `path` is written as a part of.
pub(super) fn sandbox_of(path: &Path) -> Option<&Path> {
    let is_sandbox = |folder: &&Path| {
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
            && folder.join("codex-home").is_dir()
    };
    path.ancestors().filter(is_sandbox).last()
}

/// Where a write to `path` would land. Fails if that is outside the sandbox in which `path` starts.
pub(super) fn confined(path: &Path) -> Result<PathBuf> {
    let Some(sandbox) = sandbox_of(path) else { return Ok(path.into()) };
    let real = resolve(path).context("cannot follow its links")?;
    if !real.starts_with(sandbox) {
        bail!("it leads out of the sandbox, to {}", real.display());
    }
    Ok(real)
}

/// Like `canonicalize`, but the path, or the target of a link in it, need not exist.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    let (mut done, mut rest, mut links) = (PathBuf::new(), std::path::absolute(path)?, 0);
    loop {
        let mut parts = rest.components();
        match parts.next() {
            None => return Ok(done),
            Some(Component::CurDir) => {}
            Some(Component::ParentDir) => drop(done.pop()),
            Some(part) => done.push(part),
        }
        rest = parts.as_path().into();
        if let Ok(target) = done.read_link() {
            links += 1;
            if links > MAX_LINKS {
                return Err(nix::errno::Errno::ELOOP.into());
            }
            done.pop();
            rest = target.join(rest);
        }
    }
}

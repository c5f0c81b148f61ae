//! Putting files into a sandbox.

use std::{fs, os::unix::fs::symlink, path::Path};

use walkdir::WalkDir;

use crate::error::{Context, Result, bail};

const MAX_FILES: usize = 200_000;
const MAX_BYTES: u64 = 2 << 30;

pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent)
        .and_then(|()| fs::write(path, content))
        .context(format_args!("cannot write {}", path.display()))
}

/// Copies a folder with its modes and links, but for the top-level names that `wanted` refuses.
pub(crate) fn copy_tree(from: &Path, to: &Path, wanted: impl Fn(&str) -> bool) -> Result<()> {
    let action = format!("cannot copy {}", from.display());
    let walk = WalkDir::new(from)
        .into_iter()
        .filter_entry(|entry| entry.depth() != 1 || wanted(&entry.file_name().to_string_lossy()));
    // Measured first, so that a folder past the limit is refused before anything is copied.
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for entry in walk {
        let entry = entry.context(&action)?;
        bytes += entry.metadata().context(&action)?.len();
        entries.push(entry);
        if entries.len() > MAX_FILES || bytes > MAX_BYTES {
            bail!(
                "{action}: it is past the limit of {MAX_FILES} files or 2 GiB; leave build output and dependencies out"
            );
        }
    }
    for entry in entries {
        let target = to.join(entry.path().strip_prefix(from).context(&action)?);
        let kind = entry.file_type();
        let copied = if entry.depth() == 0 || kind.is_dir() {
            fs::create_dir_all(&target)
        } else if kind.is_symlink() {
            fs::read_link(entry.path()).and_then(|link| symlink(link, &target))
        } else if kind.is_file() {
            fs::copy(entry.path(), &target).map(drop)
        } else {
            // A socket or a pipe has no content.
            Ok(())
        };
        copied.context(format_args!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

//! Ownership of what root writes in another user's home.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::{MetadataExt, fchown, lchown},
    path::Path,
};

use nix::unistd::Uid;
use walkdir::WalkDir;

use super::file::directory_of;

/// Who gets new files. A private file left with root would lock the user out of their own login.
pub(super) struct Owner {
    /// `None` when files can stay with their creator.
    user_and_group: Option<(u32, u32)>,
}

impl Owner {
    /// The owner of `path`, or of its directory when it does not exist yet.
    pub fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(path).or_else(|_| fs::metadata(directory_of(path)))?;
        Ok(Self::seen_by(Uid::effective(), metadata.uid(), metadata.gid()))
    }

    fn seen_by(writer: Uid, user: u32, group: u32) -> Self {
        Self { user_and_group: (writer.is_root() && user != 0).then_some((user, group)) }
    }

    pub fn take_file(&self, file: &File) -> io::Result<()> {
        match self.user_and_group {
            Some((user, group)) => fchown(file, Some(user), Some(group)),
            None => Ok(()),
        }
    }

    pub fn take_tree(&self, root: &Path) -> io::Result<()> {
        if let Some((user, group)) = self.user_and_group {
            for entry in WalkDir::new(root).contents_first(true) {
                lchown(entry?.path(), Some(user), Some(group))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_root_hands_files_over_and_only_to_another_user() {
        let heir = |writer, user| Owner::seen_by(Uid::from_raw(writer), user, 7).user_and_group;
        assert_eq!(heir(0, 1000), Some((1000, 7)));
        assert_eq!(heir(0, 0), None);
        assert_eq!(heir(1001, 1000), None);
    }
}

//! New files, of which all are written or none.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use crate::{
    domain::error::{Context, Result},
    workflows::signals,
};

#[derive(Default)]
pub(super) struct Batch(Vec<(PathBuf, String)>);

impl Batch {
    /// Says whether the file will be written. One that is there stays.
    pub fn add(&mut self, file: &Path, content: &str) -> bool {
        let is_new = file.symlink_metadata().is_err();
        if is_new {
            self.0.push((file.into(), content.into()));
        }
        is_new
    }

    pub fn write(self) -> Result<()> {
        signals::deferred(|_| {
            let mut made = Vec::new();
            let written = self.0.iter().try_for_each(|(file, content)| {
                create(file, content, &mut made).context(format_args!("wrote nothing: cannot write {}", file.display()))
            });
            if written.is_err() {
                for path in made.iter().rev() {
                    fs::remove_dir(path).or_else(|_| fs::remove_file(path)).ok();
                }
            }
            written
        })
    }
}

/// Adds each folder and file that it makes to `made`.
fn create(file: &Path, content: &str, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let missing: Vec<_> = file.ancestors().skip(1).take_while(|folder| !folder.exists()).collect();
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.into());
    }
    let mut new = File::create_new(file)?;
    made.push(file.into());
    new.write_all(content.as_bytes())
}

//! The files that a turn's expectations are about.

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use itertools::Itertools;

use super::{install, stage::Stage};
use crate::{
    domain::{
        journal::{MAX_FILE_BYTES, TurnLog},
        text,
    },
    os::inside,
};

/// Where `path` has a `*`, the files that fit it count as one.
pub(super) fn look_at(path: &Path, is_read: bool, stage: &Stage, log: &mut TurnLog) {
    let (view, mut content) = (stage.sandbox.view(), Vec::new());
    let files = fitting(&place(path, stage), &view);
    for file in files.iter().filter(|_| is_read) {
        if content.last().is_some_and(|byte| *byte != b'\n') {
            content.push(b'\n');
        }
        let room = (MAX_FILE_BYTES + 1).saturating_sub(content.len());
        let read = inside::open(&view, file).and_then(|file| file.take(room as u64).read_to_end(&mut content));
        if read.is_err() || content.len() > MAX_FILE_BYTES {
            log.unread_files.insert(path.into());
        }
    }
    if !files.is_empty() {
        log.files.insert(path.into(), String::from_utf8_lossy(&content).into());
    }
}

fn place(path: &Path, stage: &Stage) -> PathBuf {
    let named = |(variable, folder): &(_, PathBuf)| Some(folder.join(path.strip_prefix(format!("${variable}")).ok()?));
    stage.folders.iter().find_map(named).unwrap_or_else(|| install::place(path, stage.sandbox))
}

fn fitting(pattern: &Path, view: &Path) -> Vec<PathBuf> {
    if inside::exists(view, pattern) {
        return vec![pattern.into()];
    }
    let (Some(parent), Some(name)) = (pattern.parent(), pattern.file_name()) else { return Vec::new() };
    let in_folder = |folder: PathBuf| {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        entries.filter(|it| text::fits_wildcards(&name.to_string_lossy(), &it.file_name().to_string_lossy()))
    };
    fitting(parent, view).into_iter().flat_map(in_folder).map(|entry| entry.path()).sorted().collect()
}

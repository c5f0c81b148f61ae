//! Which session files to replay.

use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use walkdir::WalkDir;

use crate::{
    codex::surface::sessions::{check_session, is_a_session},
    domain::{
        error::{Context, Result, bail},
        text,
    },
};

const USUAL_COUNT: usize = 5;

pub(crate) struct Sessions {
    pub files: Vec<PathBuf>,
    /// What was chosen, where the user named none.
    pub choice: Option<String>,
}

/// The session files below `folder`, the most recent first.
fn below(folder: &Path) -> Vec<PathBuf> {
    // What cannot be read stays in the list, so that the report tells of it.
    let (files, unread): (Vec<_>, Vec<_>) = WalkDir::new(folder).sort_by_file_name().into_iter().partition_result();
    let unread = unread.iter().filter(|error| error.depth() > 0).filter_map(|error| Some(error.path()?.to_owned()));
    let files = files.into_iter().map(|entry| entry.into_path());
    let named = files.filter(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        // While Codex compresses a file, both are there, and the plain one counts.
        let is_jsonl = name.ends_with(".jsonl") || (name.ends_with(".jsonl.zst") && !file.with_extension("").exists());
        // Codex makes a file before it has anything to write.
        let is_begun = || file.metadata().is_ok_and(|it| it.len() > 0);
        is_jsonl && ((name.starts_with("rollout-") && is_begun()) || is_a_session(file))
    });
    let age = |file: &PathBuf| Reverse((file.metadata().and_then(|it| it.modified()).ok(), file.clone()));
    named.chain(unread).sorted_by_cached_key(age).collect()
}

impl Sessions {
    /// Files and folders. Without any, the `last` of `home`.
    pub fn of(given: &[PathBuf], last: Option<usize>, home: &Path) -> Result<Self> {
        if given.is_empty() {
            return Self::most_recent(home, last.unwrap_or(USUAL_COUNT));
        }
        let mut files = Vec::new();
        for path in given.iter().map(text::with_home) {
            if !path.metadata().context(path.display())?.is_dir() {
                check_session(&path)?;
                files.push(path);
                continue;
            }
            let found = below(&path).into_iter().take(last.unwrap_or(usize::MAX)).collect_vec();
            if found.is_empty() {
                bail!("there is no Codex session file (rollout-*.jsonl) in {}", path.display());
            }
            files.extend(found.into_iter().sorted());
        }
        Ok(Self { files: files.into_iter().unique_by(|file| file.canonicalize().ok()).collect(), choice: None })
    }

    fn most_recent(home: &Path, count: usize) -> Result<Self> {
        let folder = home.join("sessions");
        let all = below(&folder);
        let files = all.iter().take(count).cloned().sorted().collect_vec();
        if files.is_empty() {
            bail!("there is no session in {}; name a session file, or a folder of them", folder.display());
        }
        let (taken, all) = (files.len(), text::count(all.len(), "session"));
        let choice = format!("Took the most recent {taken} of {all} in {}. `--last N` takes more:", shown(&folder));
        Ok(Self { files, choice: Some(choice) })
    }
}

/// As the user would type it.
pub(super) fn shown(path: &Path) -> String {
    let in_home = dirs::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    in_home.as_deref().unwrap_or(path).display().to_string()
}

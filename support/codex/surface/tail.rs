//! Following logs of JSON lines while Codex writes them.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use serde_json::Value;
use walkdir::WalkDir;

/// The `.jsonl` files under one folder, and how much of each has been read.
pub(super) struct Tail {
    folder: PathBuf,
    offsets: HashMap<PathBuf, u64>,
}

impl Tail {
    pub fn of(folder: PathBuf) -> Self {
        Self { folder, offsets: HashMap::new() }
    }

    /// The whole lines that each file has gained, with the files in the order of their names.
    pub fn read(&mut self) -> Vec<(PathBuf, Vec<Value>)> {
        let files = WalkDir::new(&self.folder).sort_by_file_name().into_iter().flatten().map(|entry| entry.into_path());
        let logs = files.filter(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
        logs.filter_map(|log| Some((log.clone(), new_lines(&log, self.offsets.entry(log.clone()).or_default()).ok()?)))
            .collect()
    }
}

fn new_lines(log: &Path, offset: &mut u64) -> io::Result<Vec<Value>> {
    let (mut file, mut bytes) = (File::open(log)?, Vec::new());
    file.seek(SeekFrom::Start(*offset))?;
    file.read_to_end(&mut bytes)?;
    let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
    *offset += whole as u64;
    Ok(bytes[..whole].split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn half_a_line_waits_for_its_end() {
        let folder = tempfile::tempdir().unwrap();
        let (log, mut tail) = (folder.path().join("log.jsonl"), Tail::of(folder.path().into()));
        fs::write(&log, "1\n2").unwrap();
        assert_eq!(tail.read()[0].1, [1]);
        fs::write(&log, "1\n23\n").unwrap();
        assert_eq!(tail.read()[0].1, [23]);
    }
}

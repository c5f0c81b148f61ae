//! Finding and reading scenario files.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::json;
use toml::de::{DeTable, DeValue};
use walkdir::WalkDir;

use super::{Plugin, Scenario};
use crate::{
    error::{Context, Error, Result, bail},
    text,
};

const MAX_BYTES: u64 = 1 << 20;

impl Scenario {
    /// Reads a scenario file. Paths in it are relative to the file.
    ///
    /// # Errors
    /// Names the file and line of the first mistake.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let shown = path.display();
        if !path.metadata().context(&shown)?.is_file() {
            bail!("{shown}: not a file");
        }
        let mut bytes = Vec::new();
        File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)).context(&shown)?;
        if bytes.len() as u64 > MAX_BYTES {
            bail!("{shown}: larger than the limit of 1 MiB");
        }
        let source = String::from_utf8(bytes).context(format_args!("{shown}: save the file as UTF-8"))?;
        let mut folder = std::path::absolute(path).context(&shown)?;
        folder.pop();
        Self::parse(&source, folder).map_err(|(line, message)| Error::new(format!("{shown}:{line}: {message}")))
    }

    /// An error is a line number and a message. It never quotes the line, which may hold a credential.
    fn parse(source: &str, folder: PathBuf) -> Result<Self, (usize, String)> {
        // A carriage return inside a multi-line command would reach the shell.
        let source = source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let line_at = |offset: usize| source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let mut scenario: Self = toml::from_str(&source)
            .map_err(|error| (line_at(error.span().map_or(0, |span| span.start)), with_nearest(error.message())))?;
        let plugin = match &mut scenario.plugin {
            Some(Plugin::Folder(plugin)) => Some(plugin),
            _ => None,
        };
        for path in [scenario.hooks_file.as_mut(), scenario.project.as_mut(), plugin].into_iter().flatten() {
            *path = folder.join(&*path).components().collect();
        }
        scenario.folder = Some(folder);
        scenario.validate().map_err(|mistake| (line_at(offset_of(&source, &mistake.keys)), mistake.message))?;
        Ok(scenario)
    }
}

/// Turns serde's list of every valid name into the one that was likely meant.
fn with_nearest(message: &str) -> String {
    // serde quotes the value, which may be a credential, as in `env = "KEY=value"`.
    if let Some((_, wanted)) = message.rsplit_once(", expected ").filter(|_| message.starts_with("invalid type: ")) {
        return format!("this value must be {}", wanted.replace("a map", "a table").replace("a sequence", "a list"));
    }
    let Some((unknown, valid)) = message.rsplit_once(", expected ").filter(|_| message.starts_with("unknown ")) else {
        return text::one_line(message, 300);
    };
    let typed = unknown.split('`').nth(1).unwrap_or_default();
    let is_top_level = toml::from_str::<Scenario>(&format!("{} = []", json!(typed)))
        .err()
        .is_none_or(|error| !error.message().starts_with("unknown field"));
    if is_top_level && unknown.starts_with("unknown field") {
        return format!("`{typed}` is a top-level key; move it above the first table");
    }
    let kind = if unknown.starts_with("unknown field") { "key" } else { "value" };
    let nearest = text::nearest(typed, valid.split('`').skip(1).step_by(2)).unwrap_or_default();
    format!("unknown {kind} `{}`; did you mean `{nearest}`?", text::one_line(typed, 100))
}

/// Where the value under `keys` starts, or the nearest table around it.
fn offset_of(source: &str, keys: &[String]) -> usize {
    let Ok(root) = DeTable::parse(source) else { return 0 };
    let root = DeValue::Table(root.into_inner());
    let (mut value, mut offset) = (&root, 0);
    for key in keys {
        let by_index = || value.get(key.parse::<usize>().ok()?);
        let Some(inner) = value.get(key.as_str()).or_else(by_index) else { break };
        (value, offset) = (inner.get_ref(), inner.span().start);
    }
    offset
}

/// The scenario files under `folder`, in order.
///
/// # Errors
/// If a folder cannot be read.
pub fn discover(folder: &Path) -> Result<Vec<PathBuf>> {
    const FOREIGN_FOLDERS: [&str; 4] = ["fixtures", "node_modules", "snapshots", "target"];
    const FOREIGN_FILES: [&str; 3] = ["Cargo.toml", "pyproject.toml", "rust-toolchain.toml"];
    let entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.') || FOREIGN_FOLDERS.contains(&&*name) || FOREIGN_FILES.contains(&&*name))
    });
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.context("cannot look for scenarios")?;
        if entry.file_type().is_file() && entry.path().extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

#[cfg(test)]
#[path = "file_tests.rs"]
mod tests;

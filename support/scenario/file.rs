//! Finding and reading scenario files.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde_json::json;
use toml::{
    Table, Value,
    de::{DeTable, DeValue},
};
use walkdir::WalkDir;

use super::{Plugin, Scenario, validate::Mistake};
use crate::domain::{
    error::{Context, Error, Result, bail},
    text,
};

const MAX_BYTES: u64 = 1 << 20;
/// Holds the keys that the scenarios in its folder, and below it, share.
const DEFAULTS: &str = "_defaults.toml";
const PATH_KEYS: [&str; 6] = ["hooks_file", "plugin", "project", "managed", "path", "allow_write"];

/// A line number and a message. It never quotes the line, which may hold a credential.
type Misreading = (usize, String);

impl Scenario {
    /// Reads a scenario file. Paths in it are relative to the file.
    ///
    /// # Errors
    /// Names the file and line of the first mistake.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut folder) = (path.as_ref(), std::path::absolute(&path).context(path.as_ref().display())?);
        folder.pop();
        let source = read_file(path)?;
        Ok(Self { file: Some(path.into()), ..Self::parse(&source, path, &folder, Defaults::above(&folder)?)? })
    }

    /// As [`Self::from_file`], for a text that is yet to be saved in `folder`.
    pub(crate) fn from_source(source: &str, folder: &Path) -> Result<Self> {
        Self::parse(source, folder, folder, Defaults::above(folder)?)
    }

    /// Reads TOML or JSON from stdin. Paths in it are relative to the current folder.
    pub(crate) fn from_stdin() -> Result<Self> {
        let (name, folder) = (Path::new("stdin"), std::env::current_dir().context("the current folder")?);
        let source = read(std::io::stdin(), name)?;
        if !source.trim_start().starts_with('{') {
            return Self::parse(&source, name, &folder, Defaults::default());
        }
        let scenario: Self = serde_json::from_str(&source).map_err(|error| {
            let message = error.to_string();
            located(name, (error.line(), with_nearest(message.rsplit_once(" at line ").map_or(&message, |it| it.0))))
        })?;
        let scenario = scenario.within(&folder);
        scenario.validated().context("stdin")?;
        Ok(scenario)
    }

    /// The keys that are only read, such as a hook's `name`, belong in it too.
    pub(crate) fn json_schema_document() -> serde_json::Value {
        schemars::generate::SchemaSettings::draft07()
            .for_deserialize()
            .into_generator()
            .into_root_schema_for::<Self>()
            .into()
    }

    fn parse(source: &str, name: &Path, folder: &Path, defaults: Defaults) -> Result<Self> {
        let (mut scenario, own) = parse_toml(source).map_err(|misreading| located(name, misreading))?;
        if !defaults.table.is_empty() {
            let mut table = own.clone();
            add_defaults(&mut table, defaults.table.clone());
            scenario = table.try_into().map_err(|error| located(name, (1, with_nearest(error.message()))))?;
        }
        let scenario = scenario.within(folder);
        scenario.validate().map_err(|Mistake { keys, message }| {
            let is_inherited = depth_in(&defaults.table, &keys) > depth_in(&own, &keys);
            let (name, source) = if is_inherited { (&*defaults.file, &*defaults.source) } else { (name, source) };
            located(name, (line_at(source, offset_of(source, &keys)), message))
        })?;
        Ok(scenario)
    }

    fn within(mut self, folder: &Path) -> Self {
        let plugins = self.plugins.iter_mut().filter_map(|plugin| match plugin {
            Plugin::Folder(folder) => Some(folder),
            Plugin::Npm(_) => None,
        });
        let single = [self.hooks_file.as_mut(), self.project.as_mut(), self.managed.as_mut()];
        for path in single.into_iter().flatten().chain(plugins).chain(&mut self.path).chain(&mut self.allow_write) {
            *path = resolved(folder, path);
        }
        Self { folder: Some(folder.into()), ..self }
    }
}

fn resolved(folder: &Path, path: &Path) -> PathBuf {
    let (mut folder, path) = (folder, text::with_home(path));
    let mut path = path.as_path();
    // `init` tries a scenario before it makes the scenario's folder.
    while let (false, Some(parent), Ok(rest)) = (folder.exists(), folder.parent(), path.strip_prefix("..")) {
        (folder, path) = (parent, rest);
    }
    folder.join(path).components().collect()
}

fn located(file: &Path, (line, message): Misreading) -> Error {
    Error::new(format!("{}:{line}: {message}", file.display()))
}

fn read_file(path: &Path) -> Result<String> {
    if !path.metadata().context(path.display())?.is_file() {
        bail!("{}: not a file", path.display());
    }
    read(File::open(path).context(path.display())?, path)
}

fn read(stream: impl Read, name: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    stream.take(MAX_BYTES + 1).read_to_end(&mut bytes).context(name.display())?;
    if bytes.len() as u64 > MAX_BYTES {
        bail!("{}: larger than the limit of 1 MiB", name.display());
    }
    let source = String::from_utf8(bytes).context(format_args!("{}: save the file as UTF-8", name.display()))?;
    Ok(text::as_typed(&source))
}

fn line_at(source: &str, offset: usize) -> usize {
    source.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
}

/// The typed reading has the line of a mistake, and the plain table can take defaults.
fn parse_toml(source: &str) -> Result<(Scenario, Table), Misreading> {
    let misread = |error: toml::de::Error| {
        let line = line_at(source, error.span().map_or(0, |span| span.start));
        let text = source.lines().nth(line - 1).filter(|_| DeTable::parse(source).is_err());
        (line, with_nearest(error.message()) + text.and_then(left_by_pasting).unwrap_or_default())
    };
    Ok((toml::from_str(source).map_err(misread)?, toml::from_str(source).map_err(misread)?))
}

/// What a web page or a word processor leaves in a line, where it is hard to see.
fn left_by_pasting(line: &str) -> Option<&'static str> {
    let is_odd_space = |c: char| (c.is_whitespace() && !c.is_ascii()) || ['\u{200b}', '\u{feff}'].contains(&c);
    if line.trim_start().starts_with("```") {
        Some("; this line is a Markdown fence")
    } else if line.contains(is_odd_space) {
        Some("; this line holds a no-break or invisible space")
    } else {
        line.contains(['“', '”', '‘', '’']).then_some("; this line holds curly quotes, and TOML takes straight ones")
    }
}

/// A file of that name with turns of its own is a scenario like any other.
fn is_defaults(file: &Path) -> bool {
    let has_turns =
        || read_file(file).is_ok_and(|source| source.parse::<Table>().is_ok_and(|it| it.contains_key("turn")));
    file.ends_with(DEFAULTS) && file.is_file() && !has_turns()
}

#[derive(Default)]
struct Defaults {
    file: PathBuf,
    source: String,
    table: Table,
}

impl Defaults {
    /// The nearest defaults at or above `folder`, with their paths made absolute.
    fn above(folder: &Path) -> Result<Self> {
        let Some(home) = folder.ancestors().find(|folder| is_defaults(&folder.join(DEFAULTS))) else {
            return Ok(Self::default());
        };
        let file = home.join(DEFAULTS);
        let source = read_file(&file)?;
        let (_, mut table) = parse_toml(&source).map_err(|misreading| located(&file, misreading))?;
        for (_, value) in table.iter_mut().filter(|(key, _)| PATH_KEYS.contains(&key.as_str())) {
            let paths = match value {
                Value::Array(paths) => &mut paths[..],
                path => std::slice::from_mut(path),
            };
            for path in paths {
                if let Value::String(path) = path {
                    *path = resolved(home, path.as_ref()).to_string_lossy().into();
                }
            }
        }
        Ok(Self { file, source, table })
    }
}

/// How many of `keys` lead on from `table`. A mistake in `env` names its entry, which either file may hold.
fn depth_in(table: &Table, keys: &[String]) -> usize {
    match keys {
        [key, entry, ..] if key == "env" && table.get(key).is_some_and(|it| it.get(entry).is_some()) => 2,
        [key, ..] => table.contains_key(key).into(),
        [] => 0,
    }
}

/// A scenario's own key wins. `env` and `write` are merged entry by entry.
fn add_defaults(table: &mut Table, defaults: Table) {
    for (key, default) in defaults {
        match (table.get_mut(&key), default) {
            (Some(Value::Table(own)), Value::Table(shared)) if key == "env" || key == "write" => {
                add_defaults(own, shared)
            }
            (Some(_), _) => {}
            (None, default) => drop(table.insert(key, default)),
        }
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
    let nearest = text::nearest(typed, valid.split('`').skip(1).step_by(2));
    let advice = if nearest.is_some() { text::suggestion(nearest) } else { format!("; it must be {valid}") };
    format!("unknown {kind} `{}`{advice}", text::one_line(typed, 100))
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
    let is_wanted =
        |path: &Path| path == folder || !is_foreign(&path.file_name().unwrap_or_default().to_string_lossy());
    let is_scenario =
        |path: &Path| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) && !is_defaults(path);
    let mut files = Vec::new();
    for entry in
        WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(|it| is_wanted(it.path()))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_scenario(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            // A dangling link, such as an editor's lock, matters only if it could be a scenario.
            Err(error) if error.path().is_some_and(|it| it.is_symlink() && !(is_wanted(it) && is_scenario(it))) => {}
            Err(error) => bail!("cannot look for scenarios: {error}"),
        }
    }
    Ok(files)
}

/// Hidden files, editors' litter, and what belongs to other tools.
fn is_foreign(name: &str) -> bool {
    const FOLDERS: [&str; 5] = ["fixtures", "node_modules", "snapshots", "target", "__MACOSX"];
    const FILES: [&str; 4] = ["Cargo.toml", "pyproject.toml", "rust-toolchain.toml", "rustfmt.toml"];
    name.starts_with('.') || name.starts_with("~$") || FOLDERS.contains(&name) || FILES.contains(&name)
}

#[cfg(test)]
#[path = "file_tests.rs"]
mod tests;

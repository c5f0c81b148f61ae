//! An npm package, as its package.json and its README describe it.

use std::path::{Path, PathBuf};

use regex::Regex;
use serde_json::Value;
use walkdir::WalkDir;

use super::{Subject, document::read_text, manifest, sources::declares_hooks};
use crate::domain::{
    error::{Result, bail},
    text,
};

/// How deep in a package a plugin is looked for.
const PLUGIN_DEPTH: usize = 6;

fn read(package: &Path) -> Value {
    manifest::json(&package.join("package.json"))
}

/// A package often ships its Codex plugin in a subfolder, beside those for other agents.
pub(crate) fn subject_in(package: &Path) -> Result<Subject> {
    let folders = WalkDir::new(package).max_depth(PLUGIN_DEPTH).sort_by_file_name().into_iter();
    let folders = folders.filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != "node_modules");
    let plugins: Vec<_> = folders
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|it| it.join(".codex-plugin/plugin.json").is_file())
        .collect();
    let name = |folder: &PathBuf| folder.strip_prefix(package).unwrap_or(folder).display().to_string();
    let Some(top) = plugins.iter().min_by_key(|folder| folder.components().count()).filter(|it| *it != package) else {
        return Subject::at(package);
    };
    let (inner, beside): (Vec<_>, Vec<_>) = plugins.iter().filter(|it| *it != top).partition(|it| it.starts_with(top));
    if !beside.is_empty() {
        let names: Vec<_> = [top].into_iter().chain(beside).map(name).collect();
        bail!("it holds several plugins: {}. Unpack it, and name one", names.join(", "));
    }
    let mut subject = Subject::at(top)?;
    let left = if inner.is_empty() {
        String::new()
    } else {
        format!(", and not the {} within it", text::count(inner.len(), "plugin"))
    };
    let at_the_top =
        manifest::path_in(package).map(|_| "; the package's own manifest is not for Codex").unwrap_or_default();
    subject.notes.push(format!("took the plugin in {}{left}{at_the_top}", name(top)));
    Ok(subject)
}

/// The name and the file of each program that installing it puts on PATH.
pub(crate) fn programs(package: &Path) -> Vec<(String, PathBuf)> {
    let described = read(package);
    let own_name = described["name"].as_str().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
    let listed = described["bin"].as_object().into_iter().flatten().map(|(name, file)| (name.as_str(), file));
    let all = listed.chain([(own_name, &described["bin"])]).filter(|(name, _)| !name.is_empty() && !name.contains('/'));
    let mut programs: Vec<_> =
        all.filter_map(|(name, file)| Some((name.to_owned(), package.join(file.as_str()?)))).collect();
    programs.sort_by_key(|(name, _)| name != own_name);
    programs
}

/// Those that it declares, and that no `node_modules` at or above it holds.
pub(crate) fn missing_dependencies(package: &Path) -> Vec<String> {
    let is_installed = |name: &str| package.ancestors().any(|folder| folder.join("node_modules").join(name).exists());
    read(package)["dependencies"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.clone())
        .filter(|name| !is_installed(name))
        .collect()
}

/// The command that its README gives for Codex, or its program with the option that this has for Codex.
pub(crate) fn documented_installer(package: &Path) -> Option<String> {
    in_the_readme(package).or_else(|| {
        let (name, file) = programs(package).into_iter().next()?;
        let source = std::fs::read_to_string(file).ok().filter(|source| source.contains("--codex"))?;
        Some(format!("{name} --codex{}", if source.contains("--global") { " --global" } else { "" }))
    })
}

fn in_the_readme(package: &Path) -> Option<String> {
    let programs = programs(package);
    let (program, name) = (&programs.first()?.0, read(package)["name"].as_str()?.to_owned());
    let names: Vec<_> = programs.iter().map(|(name, _)| name).chain([&name]).map(|it| regex::escape(it)).collect();
    // Plain words only, for the user is told to run them.
    let command =
        Regex::new(&format!(r"(?m)(?:^|[ `])({})(?:@[\w.]+)?((?: +[\w=:.,-]+)+) *(?:$|[`#])", names.join("|"))).ok()?;
    let readme = text::as_typed(&read_text(&package.join("README.md")).ok()?);
    let lines = command.captures_iter(&readme).map(|found| found.extract::<2>().1);
    let for_codex = lines
        .filter(|[_, words]| words.contains("codex") && !["uninstall", "remove"].iter().any(|it| words.contains(it)));
    let [named, words] = for_codex
        .min_by_key(|[_, words]| !["install", "init", "setup", "--codex"].iter().any(|it| words.contains(it)))?;
    Some(format!("{}{words}", if named == name { program } else { named }))
}

pub(crate) fn likely_installer(package: &Path) -> Option<String> {
    let script = || ["install.sh", "scripts/install.sh"].into_iter().find(|name| package.join(name).is_file());
    let program = || Some(programs(package).into_iter().next()?.0);
    documented_installer(package).or_else(program).or_else(|| Some(format!("bash {}", script()?)))
}

pub(crate) fn pointer_to(installer: &str) -> String {
    format!(
        "If an installer wires its hooks, check what that writes; the likely option is --installer {}",
        text::shell_word(installer)
    )
}

/// A file near its top that declares hooks, for Codex if there is one.
pub(super) fn hooks_file(package: &Path) -> Option<PathBuf> {
    let entries = WalkDir::new(package).max_depth(3).sort_by_file_name().into_iter();
    let files =
        entries.filter_entry(|entry| entry.file_name() != "node_modules").flatten().map(|entry| entry.into_path());
    let is_named_so = |name: &str| name.contains("hook") && name.ends_with(".json");
    let found = files
        .filter(|file| is_named_so(&file.file_name().unwrap_or_default().to_string_lossy()) && declares_hooks(file));
    let found = found.filter_map(|file| Some(file.strip_prefix(package).ok()?.to_owned()));
    found.min_by_key(|file| !file.to_string_lossy().contains("codex"))
}

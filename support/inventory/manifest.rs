//! A plugin folder, as its manifest describes it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::declared::read_json;

const MANIFESTS: [&str; 2] = [".codex-plugin/plugin.json", ".claude-plugin/plugin.json"];
pub(crate) const DEFAULT_HOOKS: &str = "hooks/hooks.json";

pub(crate) fn path_in(plugin: &Path) -> Option<PathBuf> {
    MANIFESTS.iter().map(|manifest| plugin.join(manifest)).find(|manifest| manifest.is_file())
}

/// Null where it is missing or broken: that is for Codex to report.
pub(crate) fn read(plugin: &Path) -> Value {
    path_in(plugin).and_then(|manifest| read_json(&manifest).ok()).unwrap_or_default().0
}

/// Why Codex would not read the manifest.
pub(crate) fn problem(plugin: &Path) -> Option<String> {
    let Some(manifest) = path_in(plugin) else { return Some(format!("{} has no {}", plugin.display(), MANIFESTS[0])) };
    read_json(&manifest)
        .map_or_else(Some, |(_, problem)| problem)
        .map(|problem| format!("{}: {problem}", manifest.display()))
}

/// Whether Codex takes the plugin's hooks from `file`.
pub(crate) fn names_hooks_file(plugin: &Path, file: &Path) -> bool {
    let is_it = |entry: &Value| entry.as_str().is_some_and(|name| plugin.join(name) == file);
    match &read(plugin)["hooks"] {
        Value::Null => plugin.join(DEFAULT_HOOKS) == file,
        Value::Array(entries) => entries.iter().any(is_it),
        entry => is_it(entry),
    }
}

/// The names of the MCP servers that it would start.
pub(crate) fn mcp_servers(plugin: &Path) -> Vec<String> {
    let declared = read(plugin)["mcpServers"].take();
    let in_file = |file: &str| read_json(&plugin.join(file)).unwrap_or_default().0;
    let documents = [in_file(".mcp.json"), declared.as_str().map_or_else(|| declared.clone(), in_file)];
    let servers = documents.iter().filter_map(|document| document.get("mcpServers").unwrap_or(document).as_object());
    servers.flat_map(|servers| servers.keys().cloned()).collect()
}

/// Every plugin in a home's cache: its id, `name@marketplace`, and its folder.
pub(crate) fn installed(codex_home: &Path) -> Vec<(String, PathBuf)> {
    let folders = |parent: &Path| {
        let mut folders: Vec<_> = fs::read_dir(parent)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .filter(|path| path.is_dir())
            .collect();
        folders.sort();
        folders
    };
    let name = |folder: &Path| folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let mut plugins = Vec::new();
    for marketplace in folders(&codex_home.join("plugins/cache")) {
        for plugin in folders(&marketplace) {
            // Codex takes `local`, or else the highest version.
            let newest = folders(&plugin)
                .into_iter()
                .max_by_key(|version| (name(version) == "local", semver::Version::parse(&name(version)).ok()));
            plugins.extend(newest.map(|root| (format!("{}@{}", name(&plugin), name(&marketplace)), root)));
        }
    }
    plugins
}

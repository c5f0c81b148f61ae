//! A plugin folder, as its manifest describes it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::document::Document;
use crate::spec::{Feature, Release};

/// The manifest of the Agent Plugins standard. It counts only if its `$schema` says so, and then comes first.
pub(super) const PORTABLE: &str = "plugin.json";
const SCHEMAS: &str = "https://agent-plugins.org/schemas/";
const SCHEMA: &str = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json";
pub(super) const OF_CODEX: &str = ".codex-plugin/plugin.json";
pub(super) const OF_CLAUDE: &str = ".claude-plugin/plugin.json";
const OF_CURSOR: &str = ".cursor-plugin/plugin.json";
pub(crate) const DEFAULT_HOOKS: &str = "hooks/hooks.json";

/// The manifests that `plugin` has, in the order in which Codex looks for them.
pub(super) fn all_in(plugin: &Path) -> impl Iterator<Item = &'static str> {
    let is_portable = |file: &Path| json(file)["$schema"].as_str().is_some_and(|schema| schema.starts_with(SCHEMAS));
    [PORTABLE, OF_CODEX, OF_CLAUDE, OF_CURSOR].into_iter().filter(move |name| {
        let file = plugin.join(name);
        file.is_file() && (*name != PORTABLE || is_portable(&file))
    })
}

/// The one that this release reads.
pub(super) fn name_on(plugin: &Path, release: Release) -> Option<&'static str> {
    all_in(plugin).find(|name| release.has(Feature::PortableManifests) || [OF_CODEX, OF_CLAUDE].contains(name))
}

pub(crate) fn path_in(plugin: &Path) -> Option<PathBuf> {
    all_in(plugin).next().map(|name| plugin.join(name))
}

/// The agent and the manifest that `plugin` is for, if it has none for Codex.
pub(crate) fn other_agent(plugin: &Path) -> Option<(&'static str, &'static str)> {
    match all_in(plugin).next()? {
        OF_CLAUDE => Some(("Claude Code", OF_CLAUDE)),
        OF_CURSOR => Some(("Cursor", OF_CURSOR)),
        _ => None,
    }
}

/// Null where it is missing or broken: that is for Codex to report.
pub(crate) fn read(plugin: &Path) -> Value {
    path_in(plugin).map(|manifest| json(&manifest)).unwrap_or_default()
}

pub(super) fn json(file: &Path) -> Value {
    Document::json(file).unwrap_or_default().value
}

/// Where the manifest called `name` has its hooks.
pub(super) fn hooks_pointer(name: &str) -> &'static str {
    if name == PORTABLE { "/extensions/com.openai/hooks" } else { "/hooks" }
}

/// Why this release would not read the manifest.
pub(crate) fn problem_on(plugin: &Path, release: Release) -> Option<String> {
    let Some(name) = name_on(plugin, release) else {
        let hint = match all_in(plugin).next() {
            Some(newer) => format!(", and this release does not read its {newer}"),
            None if plugin.join(PORTABLE).exists() => format!("; its {PORTABLE} counts only with `$schema` {SCHEMA}"),
            None => String::new(),
        };
        return Some(format!("{} has no {OF_CODEX}{hint}", plugin.display()));
    };
    let file = plugin.join(name);
    let problem = match Document::json(&file) {
        Err(problem) => problem,
        Ok(Document { flaw: Some(flaw), .. }) => flaw,
        Ok(manifest) if !manifest.value.is_object() => "it is not a JSON object".into(),
        Ok(manifest) if name == PORTABLE => portable_problem(&manifest.value)?,
        Ok(manifest) => key_problem(&manifest.value, release)?,
    };
    Some(format!("{}: {problem}", file.display()))
}

fn is_text_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(Value::is_string))
}

fn is_made_of(value: &Value, marks: &str) -> bool {
    value.as_str().is_none_or(|text| text.trim().chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c)))
}

fn key_problem(manifest: &Value, release: Release) -> Option<String> {
    let wants_a_path = |key: &str| match key {
        "skills" => !release.has(Feature::ManifestSkillLists),
        "mcpServers" => !release.has(Feature::ManifestInlineServers),
        _ => key == "apps",
    };
    let wanted = |key: &str, value: &Value| {
        let is_text = value.is_string() || value.is_null();
        let name_marks = if release.has(Feature::DottedPluginNames) { "_-." } else { "_-" };
        Some(match key {
            "name" | "version" | "description" if !is_text => "a string".into(),
            "name" if !is_made_of(value, name_marks) => format!("made of letters, digits and `{name_marks}`"),
            "version" if !is_made_of(value, "._+-") => "made of letters, digits and `._+-`".into(),
            _ if wants_a_path(key) && !is_text => "one path, as a string, on this release".into(),
            "interface" if !value.is_object() && !value.is_null() => "an object".into(),
            "keywords" | "interface.capabilities" | "interface.screenshots" if !is_text_list(value) => {
                "a list of strings".into()
            }
            "interface.displayName"
            | "interface.shortDescription"
            | "interface.longDescription"
            | "interface.developerName"
            | "interface.category"
            | "interface.brandColor"
            | "interface.logo"
            | "interface.composerIcon"
                if !is_text =>
            {
                "a string".to_owned()
            }
            _ => return None,
        })
    };
    let inner =
        manifest["interface"].as_object().into_iter().flatten().map(|(key, it)| (format!("interface.{key}"), it));
    let mut fields = manifest.as_object()?.iter().map(|(key, value)| (key.clone(), value)).chain(inner);
    fields.find_map(|(key, value)| Some(format!("`{key}` must be {}", wanted(&key, value)?)))
}

fn portable_problem(manifest: &Value) -> Option<String> {
    let is_name = |name: &str| {
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
        name.len() <= 64 && name.split(['.', '-']).all(is_word)
    };
    let is_person = |author: &Value| {
        let is_field =
            |(key, value): (&String, &Value)| ["name", "email", "url"].contains(&&**key) && value.is_string();
        author.as_object().is_some_and(|author| author.iter().all(is_field))
    };
    let mut texts = ["version", "description", "homepage", "repository", "license"].into_iter();
    let (key, wanted) = match texts.find(|key| manifest.get(key).is_some_and(|value| !value.is_string())) {
        _ if manifest["$schema"] != SCHEMA => ("$schema", SCHEMA),
        _ if !manifest["name"].as_str().is_some_and(is_name) => {
            ("name", "small letters and digits, joined by `-` or `.`")
        }
        _ if !manifest.get("author").is_none_or(is_person) => {
            ("author", "an object with `name`, `email` and `url` only")
        }
        _ if !manifest.get("keywords").is_none_or(is_text_list) => ("keywords", "a list of strings"),
        key => (key?, "a string"),
    };
    Some(format!("`{key}` must be {wanted}"))
}

/// Whether the plugin's author means `file` for its hooks.
pub(super) fn names_hooks_file(plugin: &Path, file: &Path) -> bool {
    let names_it = |name: &str| {
        let manifest = json(&plugin.join(name));
        let hooks = manifest.pointer(hooks_pointer(name)).unwrap_or(&Value::Null);
        let entries = hooks.as_array().map_or(std::slice::from_ref(hooks), Vec::as_slice);
        plugin.join(name) == file || entries.iter().filter_map(Value::as_str).any(|path| plugin.join(path) == file)
    };
    plugin.join(DEFAULT_HOOKS) == file || all_in(plugin).any(names_it)
}

/// The names of the MCP servers that it would start, whichever of its manifests a release reads.
pub(crate) fn mcp_servers(plugin: &Path) -> Vec<String> {
    let declared = all_in(plugin).map(|name| match json(&plugin.join(name)).get("mcpServers") {
        _ if name == PORTABLE => json(&plugin.join("mcp.json")),
        Some(Value::String(file)) => json(&plugin.join(file)),
        servers => servers.cloned().unwrap_or_default(),
    });
    let documents: Vec<_> = declared.chain([json(&plugin.join(".mcp.json"))]).collect();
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
            // Codex takes `local`, or else the highest version, and passes over links.
            let newest = folders(&plugin)
                .into_iter()
                .filter(|version| !version.is_symlink())
                .max_by_key(|version| (name(version) == "local", semver::Version::parse(&name(version)).ok()));
            plugins.extend(newest.map(|root| (format!("{}@{}", name(&plugin), name(&marketplace)), root)));
        }
    }
    plugins
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::inventory::tests::{Fixture, assert_says, release};

    #[rstest]
    #[case(139, OF_CODEX, json!({ "mcpServers": { "x": {} } }), "`mcpServers` must be one path")]
    #[case(142, OF_CODEX, json!({ "mcpServers": { "x": {} } }), "")]
    #[case(131, OF_CLAUDE, json!({ "skills": ["./a"] }), "`skills` must be one path")]
    #[case(139, OF_CLAUDE, json!({ "skills": ["./a"], "author": 3 }), "")]
    #[case(177, OF_CODEX, json!({ "version": 1 }), "`version` must be a string")]
    #[case(177, OF_CODEX, json!({ "keywords": "a" }), "`keywords` must be a list")]
    #[case(177, OF_CODEX, json!({ "interface": { "capabilities": "a" } }), "`interface.capabilities`")]
    #[case(139, OF_CODEX, json!({ "name": "a.b" }), "`name` must be made of")]
    #[case(177, OF_CURSOR, json!({ "name": "a.b" }), "")]
    #[case(139, OF_CURSOR, json!({}), "this release does not read its .cursor-plugin")]
    #[case(177, PORTABLE, json!({ "name": "a" }), "counts only with `$schema`")]
    #[case(177, PORTABLE, json!({ "$schema": SCHEMA, "name": "a" }), "")]
    #[case(177, PORTABLE, json!({ "$schema": SCHEMAS, "name": "a" }), "`$schema` must be")]
    #[case(177, PORTABLE, json!({ "$schema": SCHEMA, "name": "A" }), "`name` must be")]
    #[case(177, PORTABLE, json!({ "$schema": SCHEMA, "name": "a", "author": "me" }), "`author` must be")]
    fn the_invalid_key_is_named(
        #[case] minor: u64,
        #[case] name: &str,
        #[case] manifest: Value,
        #[case] expected: &str,
    ) {
        let fixture = Fixture::on(minor);
        fixture.write(name, manifest);
        assert_says(&problem_on(&fixture.root, release(minor)).unwrap_or_default(), expected);
    }

    #[test]
    fn the_servers_of_every_manifest_are_found() {
        let fixture = Fixture::on(177);
        fixture.write(PORTABLE, json!({ "$schema": SCHEMA })).write("mcp.json", json!({ "mcpServers": { "a": {} } }));
        fixture.write(OF_CODEX, json!({ "mcpServers": { "b": {} } })).write(".mcp.json", json!({ "c": {} }));
        assert_eq!(mcp_servers(&fixture.root), ["a", "b", "c"]);
    }
}

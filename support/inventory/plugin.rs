//! The hooks of installed plugins, and the hook files in them that Codex never reads.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::{
    Sources,
    config::Configs,
    declared::{Reader, has_events, voided},
    document::Document,
    manifest::{self, DEFAULT_HOOKS, OF_CODEX, PORTABLE},
    sources::declares_hooks,
};
use crate::{
    domain::{
        handler::{Handler, Layer},
        obstacle::{Obstacle, PluginFlaw},
        oddity::Oddity,
    },
    spec::{Feature, Release},
};

const USUAL_FILES: [&str; 4] =
    [DEFAULT_HOOKS, "hooks.json", ".codex-plugin/hooks.json", ".codex-plugin/hooks/hooks.json"];

pub(super) struct Plugin {
    id: String,
    /// The installed copy.
    root: PathBuf,
    /// What it was installed from, where that is known.
    source: PathBuf,
    release: Release,
}

impl Sources {
    /// The plugins that the config enables, and the scenario's own.
    pub(super) fn plugins(&self, configs: &Configs) -> Vec<Plugin> {
        let mut plugins = manifest::installed(&self.codex_home);
        plugins.retain(|(id, _)| {
            configs.get(&["plugins", id]).is_some()
                && configs.get(&["plugins", id, "enabled"]).is_none_or(|(on, _)| on != false)
        });
        let mut uninstalled = self.plugins.clone();
        uninstalled.retain(|(ours, _)| plugins.iter().all(|(id, _)| id != ours));
        plugins.extend(uninstalled);
        plugins.into_iter().map(|(id, root)| self.plugin_at(&id, root)).collect()
    }

    pub(super) fn plugin_at(&self, id: &str, root: PathBuf) -> Plugin {
        let source = self.source_of(id).unwrap_or(&root).clone();
        Plugin { id: id.into(), root, source, release: self.release }
    }

    /// Whether a hook goes by its plugin's name too.
    pub fn names_plugins(&self) -> bool {
        self.plugins.len() > 1 || !self.bystanders.is_empty()
    }

    pub(super) fn source_of(&self, id: &str) -> Option<&PathBuf> {
        self.plugins.iter().find(|(ours, _)| ours == id).map(|(_, source)| source)
    }
}

impl Plugin {
    pub fn declared(&self) -> (Vec<Handler>, Vec<Oddity>) {
        let name = manifest::name_on(&self.source, self.release).unwrap_or(OF_CODEX);
        let (mut own, is_decided) = self.named_by(name);
        if name != PORTABLE {
            own = self.or_default(own, is_decided);
        } else if !is_decided {
            let (meant, is_decided) = self.named_by(manifest::all_in(&self.source).nth(1).unwrap_or(OF_CODEX));
            own.extend(flawed(self.or_default(meant, is_decided), Some(PluginFlaw::NotInPortableManifest)));
        }
        if name == PORTABLE && !self.release.has(Feature::PortableManifestHooks) {
            own = flawed(own, Some(PluginFlaw::PortableUnsupported));
        }
        let unread = self.unread_files(name, is_decided, &own);
        let problem = if own.is_empty() { None } else { self.problem() };
        (flawed(own, problem), unread)
    }

    /// Where the manifest decides nothing, Codex reads the default file.
    fn or_default(&self, mut handlers: Vec<Handler>, is_decided: bool) -> Vec<Handler> {
        let is_there = [&self.root, &self.source].iter().any(|folder| folder.join(DEFAULT_HOOKS).exists());
        if is_there && !is_decided {
            handlers.retain(|handler| handler.file != self.root.join(DEFAULT_HOOKS));
            handlers.extend(self.file(DEFAULT_HOOKS));
        }
        handlers
    }

    /// The handlers that the manifest called `name` gives, and whether Codex accepts its `hooks`.
    fn named_by(&self, name: &str) -> (Vec<Handler>, bool) {
        let manifest = Document::json(&self.source.join(name)).unwrap_or_default();
        let (pointer, reader) = (manifest::hooks_pointer(name), self.reader(name));
        let pointers = match manifest.at(pointer) {
            Value::Null => Vec::new(),
            Value::Array(entries) => (0..entries.len()).map(|index| format!("{pointer}/{index}")).collect(),
            _ => vec![pointer.to_owned()],
        };
        let paths: Vec<_> = pointers.iter().filter_map(|pointer| manifest.at(pointer).as_str()).collect();
        if paths.len() == pointers.len() {
            let handlers = paths.iter().map(|path| flawed(self.file(path), path_problem(path, name)));
            return (numbered(handlers), paths.iter().any(|path| path_problem(path, name).is_none()));
        }
        let refusal = match pointers.iter().find_map(|pointer| reader.refusal(manifest.at(pointer))) {
            _ if !paths.is_empty() => Some(Obstacle::Plugin(PluginFlaw::PathsAndObjects)),
            _ if has_events(manifest.at(pointer)) => Some(Obstacle::Plugin(PluginFlaw::EventsAtTopLevel)),
            refusal => refusal.map(Obstacle::File),
        };
        let entry = |pointer: &String| match manifest.at(pointer).as_str() {
            Some(path) => self.file(path),
            None => reader.hooks_json(&manifest, pointer),
        };
        let is_accepted = pointers.iter().all(|pointer| reader.refusal(manifest.at(pointer)).is_none());
        (voided(numbered(pointers.iter().map(entry)), refusal), is_accepted)
    }

    fn reader(&self, path: &str) -> Reader {
        let file: PathBuf = self.root.join(path).components().collect();
        let origin = file.strip_prefix(&self.root).unwrap_or(&file).display().to_string();
        let (plugin, plugin_root) = (Some(self.id.clone()), Some(self.root.clone()));
        Reader {
            blank: Handler { file, origin, plugin, plugin_root, source: Layer::Plugin, ..Handler::default() },
            release: self.release,
        }
    }

    fn file(&self, path: &str) -> Vec<Handler> {
        let (reader, original) = (self.reader(path), self.source.join(path));
        if reader.blank.file.exists() {
            return reader.json_file(&reader.blank.file);
        }
        if original.exists() {
            return flawed(reader.json_file(&original), Some(PluginFlaw::LinkedFile));
        }
        let files = WalkDir::new(&self.source).max_depth(3).sort_by_file_name().into_iter().flatten();
        let namesakes = files.filter(|entry| {
            original.file_name().is_some_and(|name| name.eq_ignore_ascii_case(entry.file_name()))
                && declares_hooks(entry.path())
        });
        // One in a hidden folder that is not Codex's is another agent's.
        let namesake = namesakes.min_by_key(|entry| {
            let path = entry.path().strip_prefix(&self.source).unwrap_or(entry.path()).to_string_lossy();
            (!path.contains("codex"), path.starts_with('.'))
        });
        let namesake = namesake.and_then(|entry| Some(entry.path().strip_prefix(&self.source).ok()?.into()));
        reader.broken_file(Obstacle::Plugin(PluginFlaw::MissingFile(namesake)))
    }

    fn unread_files(&self, name: &str, is_decided: bool, own: &[Handler]) -> Vec<Oddity> {
        let is_read = |path: &str| own.iter().any(|handler| handler.file == self.root.join(path));
        let other_manifests = manifest::all_in(&self.source).filter(|other| *other != name || name == PORTABLE);
        // Codex picks no file by its name, though authors expect it to.
        let beside = WalkDir::new(self.source.join("hooks")).max_depth(1).sort_by_file_name().into_iter().flatten();
        let beside = beside.map(|entry| format!("hooks/{}", entry.file_name().display()));
        let named: Vec<_> = beside.filter(|it| it.to_lowercase().contains("codex") && it.ends_with(".json")).collect();
        let unread = USUAL_FILES
            .into_iter()
            .chain(other_manifests.map(|it| -> &str { it }))
            .chain(named.iter().map(String::as_str));
        let oddity = |path: &str| Oddity::UnreadPluginFile { path: path.into(), manifest: name.into(), is_decided };
        unread.filter(|path| !is_read(path) && declares_hooks(&self.source.join(path))).map(oddity).collect()
    }

    /// Why none of its hooks loads.
    fn problem(&self) -> Option<PluginFlaw> {
        if !self.release.has(Feature::PluginHooks) {
            return Some(PluginFlaw::Unsupported);
        }
        manifest::problem_on(&self.root, self.release).map(PluginFlaw::InvalidManifest).or_else(|| {
            let entries =
                self.release.has(Feature::PluginContentTrust).then(|| WalkDir::new(&self.root).min_depth(1))?;
            let link = entries.into_iter().flatten().find(|entry| entry.file_type().is_symlink())?;
            Some(PluginFlaw::HoldsLink(link.path().strip_prefix(&self.root).ok()?.into()))
        })
    }
}

fn flawed(handlers: Vec<Handler>, flaw: Option<PluginFlaw>) -> Vec<Handler> {
    voided(handlers, flaw.map(Obstacle::Plugin))
}

fn numbered(entries: impl Iterator<Item = Vec<Handler>>) -> Vec<Handler> {
    entries
        .enumerate()
        .flat_map(|(entry, handlers)| handlers.into_iter().map(move |it| Handler { entry, ..it }))
        .collect()
}

/// Why Codex passes over a path in the `hooks` of the manifest called `name`.
fn path_problem(path: &str, name: &str) -> Option<PluginFlaw> {
    let (path, manifest) = (path.to_owned(), name.to_owned());
    if Path::new(&path).components().any(|part| matches!(part, Component::ParentDir | Component::RootDir)) {
        return Some(PluginFlaw::PathOutside { path, manifest });
    }
    (!path.starts_with("./")).then_some(PluginFlaw::PathWithoutDot { path, manifest })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::inventory::tests::{Fixture, PLUGIN, assert_says, obstacle, stop};

    /// The commands that nothing speaks against, and the reasons against the others.
    fn declared(fixture: &Fixture) -> (String, String) {
        let handlers = fixture.sources.declared().0;
        let sound = handlers.iter().filter(|handler| obstacle(handler).is_empty()).map(|it| it.command.as_str());
        (Vec::from_iter(sound).join(" "), handlers.iter().map(obstacle).collect())
    }

    fn with(minor: u64, name: &str, manifest: Value) -> Fixture {
        let fixture = Fixture::on(minor);
        fixture.plugin(&[(name, manifest), (DEFAULT_HOOKS, stop("default")), ("more/x.json", stop("x"))]);
        fixture
    }

    #[rstest]
    #[case(177, json!(null), "default", "")]
    #[case(177, json!([]), "default", "")]
    #[case(177, json!({}), "", "")]
    #[case(177, json!("./more/x.json"), "x", "")]
    #[case(177, json!("hooks/hooks.json"), "default", "")]
    #[case(177, json!("more/x.json"), "default", "PathWithoutDot")]
    #[case(177, json!("./hooks/../more/x.json"), "default", r#"PathOutside { path: "./hooks/../more/x.json", manifest: ".codex-plugin/plugin.json" }"#)]
    #[case(177, json!(["./more/x.json", "hooks/hooks.json"]), "x", "PathWithoutDot")]
    #[case(177, json!("./x.json"), "", r#"MissingFile(Some("more/x.json"))"#)]
    #[case(177, json!("./hooks"), "", "it is a folder")]
    #[case(177, json!([stop("a"), stop("b")]), "a b", "")]
    #[case(177, stop("a")["hooks"].clone(), "default", "EventsAtTopLevel")]
    #[case(139, stop("a")["hooks"].clone(), "", "EventsAtTopLevel")]
    #[case(139, json!(["./more/x.json", stop("a")]), "default", "PathsAndObjects")]
    fn hooks_are_read_in_each_form(
        #[case] minor: u64,
        #[case] hooks: Value,
        #[case] sound: &str,
        #[case] against: &str,
    ) {
        let (commands, reasons) = declared(&with(minor, OF_CODEX, json!({ "hooks": hooks })));
        assert_eq!(commands, sound);
        assert_says(&reasons, against);
    }

    #[rstest]
    #[case(177, json!({ "hooks": "./more/x.json" }), "x", "")]
    #[case(177, json!({}), "", "NotInPortableManifest")]
    #[case(172, json!({ "hooks": "./more/x.json" }), "", "PortableUnsupported")]
    #[case(139, json!({}), "default", "")]
    fn a_root_manifest_hides_the_others(
        #[case] minor: u64,
        #[case] ours: Value,
        #[case] sound: &str,
        #[case] against: &str,
    ) {
        let schema = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json";
        let fixture =
            with(minor, PORTABLE, json!({ "$schema": schema, "name": "demo", "extensions": { "com.openai": ours } }));
        let (commands, reasons) = declared(fixture.plugin(&[(OF_CODEX, json!({}))]));
        assert_eq!(commands, sound);
        assert_says(&reasons, against);
    }

    #[test]
    fn a_file_that_is_never_read_is_noted() {
        assert_says(
            &with(177, OF_CODEX, json!({ "hooks": {} })).oddities(),
            r#"UnreadPluginFile { path: "hooks/hooks.json", manifest: ".codex-plugin/plugin.json", is_decided: true }"#,
        );
        let fixture = with(177, OF_CODEX, json!({}));
        assert_says(&fixture.oddities(), "");
        assert_says(&fixture.plugin(&[("hooks/hooks.codex.json", stop("a"))]).oddities(), "hooks/hooks.codex.json");
        assert_says(&fixture.plugin(&[("hooks.json", stop("a"))]).oddities(), "is_decided: false");
        assert_says(&fixture.plugin(&[(manifest::OF_CLAUDE, stop("a"))]).oddities(), ".claude-plugin/plugin.json");
    }

    #[rstest]
    fn a_symbolic_link_counts_only_where_codex_refuses_it(#[values(139, 177)] minor: u64) {
        let fixture = with(minor, OF_CODEX, json!({}));
        fixture.link(&format!("{PLUGIN}/alias"), "more");
        assert_says(&declared(&fixture).1, if minor == 177 { r#"HoldsLink("alias")"# } else { "" });
    }

    #[rstest]
    #[case(177, "features.plugins = false", r#"Off { feature: "plugins", origin: "$CODEX_HOME/config.toml" }"#)]
    #[case(
        131,
        "features.plugin_hooks = false",
        r#"Off { feature: "plugin_hooks", origin: "$CODEX_HOME/config.toml" }"#
    )]
    #[case(129, "", r#"Unset("plugin_hooks")"#)]
    fn a_switch_for_plugins_is_named(#[case] minor: u64, #[case] switch: &str, #[case] expected: &str) {
        let fixture = with(minor, OF_CODEX, json!({}));
        fixture.write("home/.codex/config.toml", format!("{switch}\n[plugins.'demo@shop']"));
        assert_says(&obstacle(&fixture.unlisted(&[]).handlers[0]), expected);
    }
}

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
use crate::domain::{
    dialect::{Dialect, PluginRoute},
    handler::{Handler, Layer, Remark},
};

const USUAL_FILES: [&str; 4] =
    [DEFAULT_HOOKS, "hooks.json", ".codex-plugin/hooks.json", ".codex-plugin/hooks/hooks.json"];

pub(super) struct Plugin {
    id: String,
    /// The installed copy.
    root: PathBuf,
    /// What it was installed from, where that is known.
    source: PathBuf,
    dialect: Dialect,
}

impl Sources {
    /// The plugins that the config enables, and the scenario's own.
    pub(super) fn plugins(&self, configs: &Configs) -> Vec<Plugin> {
        let mut plugins = manifest::installed(&self.codex_home);
        plugins.retain(|(id, _)| {
            configs.get(&["plugins", id]).is_some()
                && configs.get(&["plugins", id, "enabled"]).is_none_or(|(on, _)| on != false)
        });
        plugins.extend(self.plugin.clone().filter(|(ours, _)| plugins.iter().all(|(id, _)| id != ours)));
        plugins.into_iter().map(|(id, root)| self.plugin_at(&id, root)).collect()
    }

    pub(super) fn plugin_at(&self, id: &str, root: PathBuf) -> Plugin {
        let source = self.plugin.as_ref().filter(|(ours, _)| ours == id).map_or(&root, |(_, source)| source).clone();
        Plugin { id: id.into(), root, source, dialect: self.dialect }
    }
}

impl Plugin {
    pub fn declare(&self, handlers: &mut Vec<Handler>, remarks: &mut Vec<Remark>) {
        let name = manifest::name_on(&self.source, self.dialect).unwrap_or(OF_CODEX);
        let (mut own, is_decided) = self.named_by(name);
        if name == PORTABLE {
            if !is_decided {
                let overlay = manifest::all_in(&self.source).nth(1).unwrap_or(OF_CODEX);
                let (meant, is_decided) = self.named_by(overlay);
                let reason = "with a plugin.json at the plugin's root, Codex loads only the hooks that this file names \
                              in `extensions.\"com.openai\".hooks`; name them there, as \"./hooks/hooks.json\"";
                own.extend(voided(self.or_default(meant, is_decided), Some(&reason.into())));
            }
            let reason = "this release loads no hook of a plugin that has a plugin.json at its root; \
                          keep only .codex-plugin/plugin.json";
            own = voided(own, (!self.dialect.loads_portable_hooks()).then(|| reason.into()).as_ref());
        } else {
            own = self.or_default(own, is_decided);
        }
        remarks.extend(self.unread_files(name, is_decided, &own));
        let problem = if own.is_empty() { None } else { self.problem() };
        handlers.extend(voided(own, problem.as_ref()));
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
            let handlers = paths.iter().map(|path| voided(self.file(path), path_problem(path, name).as_ref()));
            return (numbered(handlers), paths.iter().any(|path| path_problem(path, name).is_none()));
        }
        let refusal = match pointers.iter().find_map(|pointer| reader.refusal(manifest.at(pointer))) {
            _ if !paths.is_empty() => Some("Codex takes paths or objects in a manifest's `hooks`, but not both".into()),
            _ if has_events(manifest.at(pointer)) => {
                Some("in a manifest, the events must stand in a second \"hooks\" object inside `hooks`".into())
            }
            refusal => refusal,
        };
        let entry = |pointer: &String| match manifest.at(pointer).as_str() {
            Some(path) => self.file(path),
            None => reader.hooks_json(&manifest, pointer),
        };
        let is_accepted = pointers.iter().all(|pointer| reader.refusal(manifest.at(pointer)).is_none());
        (voided(numbered(pointers.iter().map(entry)), refusal.as_ref()), is_accepted)
    }

    fn reader(&self, path: &str) -> Reader {
        let file: PathBuf = self.root.join(path).components().collect();
        let origin = file.strip_prefix(&self.root).unwrap_or(&file).display().to_string();
        let (plugin, plugin_root) = (Some(self.id.clone()), Some(self.root.clone()));
        Reader {
            blank: Handler { file, origin, plugin, plugin_root, source: Layer::Plugin, ..Handler::default() },
            dialect: self.dialect,
        }
    }

    fn file(&self, path: &str) -> Vec<Handler> {
        let (reader, original) = (self.reader(path), self.source.join(path));
        if reader.blank.file.exists() {
            return reader.json_file(&reader.blank.file);
        }
        if original.exists() {
            let dropped = "the file is missing from the installed copy: Codex leaves out symbolic links".into();
            return voided(reader.json_file(&original), Some(&dropped));
        }
        let namesake =
            WalkDir::new(&self.source).max_depth(3).sort_by_file_name().into_iter().flatten().find(|entry| {
                original.file_name().is_some_and(|name| name.eq_ignore_ascii_case(entry.file_name()))
                    && declares_hooks(entry.path())
            });
        let hint = namesake
            .as_ref()
            .and_then(|entry| entry.path().strip_prefix(&self.source).ok())
            .map(|there| format!(". Such a path counts from the plugin's root, so write \"./{}\"", there.display()));
        reader.broken_file(format!("the manifest names this file, and it is not there{}", hint.unwrap_or_default()))
    }

    fn unread_files(&self, name: &str, is_decided: bool, own: &[Handler]) -> Vec<Remark> {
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
        let remark = |path: &str| {
            let cause = match path {
                PORTABLE if name == PORTABLE => "they count only under `extensions.\"com.openai\"`".into(),
                _ if path.ends_with(PORTABLE) => format!("it reads {name} instead"),
                _ if is_decided => format!("`hooks` in {name} does not name that file"),
                _ => format!("it looks in {DEFAULT_HOOKS}, unless `hooks` in {name} names another file"),
            };
            Remark::note(format!("Codex does not load the hooks in the plugin's {path}: {cause}"))
        };
        unread.filter(|path| !is_read(path) && declares_hooks(&self.source.join(path))).map(remark).collect()
    }

    /// Why none of its hooks loads.
    fn problem(&self) -> Option<String> {
        if self.dialect.plugin_route() == PluginRoute::None {
            return Some("this release runs no hooks from plugins".into());
        }
        manifest::problem_on(&self.root, self.dialect).or_else(|| {
            let entries = self.dialect.refuses_plugin_symlinks().then(|| WalkDir::new(&self.root).min_depth(1))?;
            let link = entries.into_iter().flatten().find(|entry| entry.file_type().is_symlink())?;
            Some(format!(
                "this release loads no hook of a plugin that holds a symbolic link, such as {}; \
                 its links must become files",
                link.path().strip_prefix(&self.root).ok()?.display()
            ))
        })
    }
}

fn numbered(entries: impl Iterator<Item = Vec<Handler>>) -> Vec<Handler> {
    entries
        .enumerate()
        .flat_map(|(entry, handlers)| handlers.into_iter().map(move |it| Handler { entry, ..it }))
        .collect()
}

/// Why Codex passes over a path in the `hooks` of the manifest called `name`.
fn path_problem(path: &str, name: &str) -> Option<String> {
    if Path::new(path).components().any(|part| matches!(part, Component::ParentDir | Component::RootDir)) {
        return Some(format!(
            "Codex ignores the path \"{path}\" in {name}: it must stay inside the plugin, without `..`"
        ));
    }
    (!path.starts_with("./")).then(|| format!("Codex ignores the path \"{path}\" in {name}: it must start with `./`"))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;
    use crate::inventory::fixture::{Fixture, PLUGIN, assert_says, reason, stop};

    /// The commands that nothing speaks against, and the reasons against the others.
    fn declared(fixture: &Fixture) -> (String, String) {
        let handlers = fixture.sources.declared().0;
        let sound = handlers.iter().filter(|handler| reason(handler).is_empty()).map(|it| it.command.as_str());
        (Vec::from_iter(sound).join(" "), handlers.iter().map(reason).collect())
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
    #[case(177, json!("more/x.json"), "default", "must start with `./`")]
    #[case(177, json!("./hooks/../more/x.json"), "default", "without `..`")]
    #[case(177, json!(["./more/x.json", "hooks/hooks.json"]), "x", "must start with `./`")]
    #[case(177, json!("./x.json"), "", "counts from the plugin's root, so write \"./more/x.json\"")]
    #[case(177, json!("./hooks"), "", "it is a folder")]
    #[case(177, json!([stop("a"), stop("b")]), "a b", "")]
    #[case(177, stop("a")["hooks"].clone(), "default", "a second \"hooks\" object")]
    #[case(139, stop("a")["hooks"].clone(), "", "a second \"hooks\" object")]
    #[case(139, json!(["./more/x.json", stop("a")]), "default", "but not both")]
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
    #[case(177, json!({}), "", "`extensions.\"com.openai\".hooks`")]
    #[case(172, json!({ "hooks": "./more/x.json" }), "", "this release loads no hook")]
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
            &with(177, OF_CODEX, json!({ "hooks": {} })).remarks(),
            "hooks/hooks.json: `hooks` in .codex-plugin",
        );
        let fixture = with(177, OF_CODEX, json!({}));
        assert_says(&fixture.remarks(), "");
        assert_says(&fixture.plugin(&[("hooks/hooks.codex.json", stop("a"))]).remarks(), "hooks.codex.json: it looks");
        assert_says(&fixture.plugin(&[("hooks.json", stop("a"))]).remarks(), "it looks in hooks/hooks.json");
        assert_says(
            &fixture.plugin(&[(manifest::OF_CLAUDE, stop("a"))]).remarks(),
            "reads .codex-plugin/plugin.json instead",
        );
    }

    #[rstest]
    fn a_symbolic_link_counts_only_where_codex_refuses_it(#[values(139, 177)] minor: u64) {
        let fixture = with(minor, OF_CODEX, json!({}));
        fixture.link(&format!("{PLUGIN}/alias"), "more");
        assert_says(&declared(&fixture).1, if minor == 177 { "symbolic link, such as alias" } else { "" });
    }

    #[rstest]
    #[case(177, "features.plugins = false", "`features.plugins = false` in $CODEX_HOME/config.toml")]
    #[case(131, "features.plugin_hooks = false", "`features.plugin_hooks = false`")]
    #[case(129, "", "only with `features.plugin_hooks = true`")]
    fn a_switch_for_plugins_is_named(#[case] minor: u64, #[case] switch: &str, #[case] expected: &str) {
        let fixture = with(minor, OF_CODEX, json!({}));
        fixture.write("home/.codex/config.toml", format!("{switch}\n[plugins.'demo@shop']"));
        assert_says(reason(&fixture.unlisted(&[]).handlers[0]), expected);
    }
}

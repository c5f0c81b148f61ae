//! What a path that a user gives to `check` holds.

use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::WalkDir;

use super::{
    document::{Document, read_text},
    manifest::{self, DEFAULT_HOOKS, OF_CODEX, PORTABLE},
    package,
    sources::declares_hooks,
};
use crate::domain::{
    error::{Context, Result, bail},
    text,
};

const MARKETPLACES: [&str; 2] = [".agents/plugins/marketplace.json", ".claude-plugin/marketplace.json"];
const MANAGED_FILES: [&str; 2] = ["requirements.toml", "managed_config.toml"];
/// Codex makes these in its home, and never in a project's `.codex`.
const HOME_SIGNS: [&str; 6] =
    ["auth.json", "sessions", "history.jsonl", "installation_id", "version.json", "plugins/cache"];

/// Hooks to test, in the form in which their users would install them.
pub(crate) struct Subject {
    pub holds: Holds,
    /// Where there was a choice: what was taken, and what was left.
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    Plugin(PathBuf),
    Project(PathBuf),
    /// A file to install as the user's hooks.json.
    HooksFile(PathBuf),
    /// A file to install as the user's config.toml.
    Config(PathBuf),
    /// A `CODEX_HOME`.
    Home(PathBuf),
    /// An administrator's file, or a folder of them, to install in /etc/codex.
    Managed(PathBuf),
}

impl Subject {
    pub fn at(path: &Path) -> Result<Self> {
        let real = path.canonicalize().context(path.display())?;
        if real.is_dir() { Self::in_folder(path, &real) } else { Self::of_file(path, &real) }
    }

    fn plain(holds: Holds) -> Self {
        Self { holds, notes: Vec::new() }
    }

    fn of_file(path: &Path, real: &Path) -> Result<Self> {
        // On its own, a plugin's file would have no PLUGIN_ROOT, and a project's would not find its scripts.
        let plugin = real.ancestors().skip(1).find(|folder| is_plugin(folder));
        if let Some(plugin) = plugin.filter(|plugin| manifest::names_hooks_file(plugin, real)) {
            return Ok(Self::plain(Holds::Plugin(plugin.into())));
        }
        let marketplace = MARKETPLACES.iter().find(|name| real.ends_with(name));
        if let Some(root) = marketplace.and_then(|name| real.ancestors().nth(Path::new(name).components().count())) {
            return Self::only_plugin(root, root, offered(root));
        }
        if let Some(managed) = as_managed(real) {
            return Ok(Self::plain(Holds::Managed(managed.into())));
        }
        let is_read = [".codex/hooks.json", ".codex/config.toml"].iter().any(|name| real.ends_with(name));
        if let Some(folder) = real.parent().filter(|folder| is_read && !is_home(folder)) {
            return Ok(Self::plain(Holds::Project(folder.parent().unwrap_or(folder).into())));
        }
        let is_toml = real.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        match if is_toml { Document::toml(real) } else { Document::json(real) } {
            Ok(file) if is_toml && file.value.get("about").is_some() => {
                bail!("{} is a scenario; run it with `hooktrace run`", path.display())
            }
            Ok(file) if !is_named_for_hooks(real) && !declares_hooks(real) && file.at("/hooks").is_null() => {
                bail!("{} is no hooks file: it has no `hooks`", path.display())
            }
            _ if is_toml => Ok(Self::plain(Holds::Config(path.into()))),
            // A broken hooks.json is a finding, and no mistake in the command.
            Err(_)
                if !is_named_for_hooks(real)
                    && !read_text(real).is_ok_and(|text| text.trim_start().starts_with('{')) =>
            {
                bail!(
                    "{} is no hooks file; give the hooks.json, config.toml or folder that declares the hooks",
                    path.display()
                )
            }
            _ => Ok(Self::plain(Holds::HooksFile(path.into()))),
        }
    }

    fn in_folder(path: &Path, real: &Path) -> Result<Self> {
        if MANAGED_FILES.iter().any(|name| real.join(name).is_file())
            && !is_plugin(real)
            && !is_home(real)
            && !real.join(".codex").is_dir()
        {
            return Ok(Self::plain(Holds::Managed(real.into())));
        }
        let own_files = ["hooks.json", "config.toml"].map(|name| real.join(name));
        if is_home(real) && !is_plugin(real) && (own_files[1].is_file() || real.ends_with(".codex")) {
            return Ok(Self::plain(Holds::Home(real.into())));
        }
        if let Some(parent) = real.parent().filter(|_| real.ends_with(".codex")) {
            return Ok(Self::plain(Holds::Project(parent.into())));
        }
        if let Some(plugin) = real.parent().filter(|parent| {
            is_plugin(parent)
                && [PORTABLE, "hooks.json"].iter().any(|it| manifest::names_hooks_file(parent, &real.join(it)))
        }) {
            return Ok(Self::plain(Holds::Plugin(plugin.into())));
        }
        let mut places = places(path, real);
        if places.is_empty() {
            return match real.join(".codex") {
                _ if is_plugin(real) && offered(real).is_empty() => Ok(Self::plain(Holds::Plugin(real.into()))),
                _ if !offered(real).is_empty() => Self::only_plugin(path, real, offered(real)),
                folder if folder.is_dir() => Self::in_folder(&path.join(".codex"), &folder),
                _ if own_files[1].is_file() => Ok(Self::plain(Holds::Home(real.into()))),
                _ if real.join(DEFAULT_HOOKS).is_file() => Ok(Self::plain(Holds::Plugin(real.into()))),
                _ => Self::only_plugin(path, real, nested(real)),
            };
        }
        let (holds, taken, _) = places.remove(0);
        let inside = offered(real).into_iter().filter(|plugin| plugin != real).map(|plugin| {
            let there = shown(path, real, &plugin);
            (format!("the plugin in {}", there.display()), there)
        });
        let left = places.into_iter().map(|(_, left, there)| (left, there)).chain(inside);
        let notes =
            left.map(|(left, there)| format!("checked {taken}, and left {left}; for that, check {}", there.display()));
        Ok(Self { holds, notes: notes.collect() })
    }

    fn only_plugin(path: &Path, real: &Path, mut plugins: Vec<PathBuf>) -> Result<Self> {
        let names: Vec<_> = plugins.iter().map(|plugin| shown(path, real, plugin).display().to_string()).collect();
        match &names[..] {
            [name] => Ok(Self {
                holds: Holds::Plugin(plugins.remove(0)),
                notes: vec![format!("checked {name}, the only plugin there")],
            }),
            [] if MARKETPLACES.iter().any(|name| real.join(name).is_file()) => {
                bail!("{} is a marketplace, and none of its plugins lies inside it", path.display())
            }
            [] => {
                let stray = package::hooks_file(real)
                    .into_iter()
                    .map(|file| format!("\nIt has {}, but no manifest that names it", file.display()));
                let installer =
                    package::likely_installer(real).map(|command| format!("\n{}", package::pointer_to(&command)));
                let more: String = stray.chain(installer).collect();
                bail!(
                    "{} is no plugin (.codex-plugin/plugin.json), project (.codex/) or hooks.json{more}",
                    path.display()
                )
            }
            _ => {
                bail!("{} holds {} plugins; check one of them:\n  {}", path.display(), names.len(), names.join("\n  "))
            }
        }
    }
}

/// The places right in a folder that have hooks, Codex's own first: each with its name, and a path that picks it.
fn places(path: &Path, real: &Path) -> Vec<(Holds, String, PathBuf)> {
    let has_files = |folder: &Path| folder.join("hooks.json").is_file() || declares_hooks(&folder.join("config.toml"));
    let dot_codex = real.join(".codex");
    let project = has_files(&dot_codex).then(|| {
        let holds = if is_home(&dot_codex) { Holds::Home(dot_codex.clone()) } else { Holds::Project(real.into()) };
        (holds, "the hooks in .codex/".to_owned(), path.join(".codex"))
    });
    let names_hooks = |name: &str| manifest::json(&real.join(name)).pointer(manifest::hooks_pointer(name)).is_some();
    let has_hooks = real.join(DEFAULT_HOOKS).exists() || manifest::all_in(real).any(names_hooks);
    // Codex would not install a manifest that is a link, so the marketplace's own folder is the one that is meant.
    let is_installable = |name: &&str| !real.join(name).is_symlink() || offered(real).iter().all(|it| it == real);
    let manifest = manifest::all_in(real).next().filter(|name| has_hooks && is_installable(name));
    let plugin = manifest.map(|name| (Holds::Plugin(real.into()), format!("the plugin of {name}"), path.join(name)));
    let loose = (has_files(real) && !is_plugin(real)).then(|| match path.join("hooks.json") {
        _ if real.join("config.toml").is_file() => {
            (Holds::Home(real.into()), "config.toml".into(), path.join("config.toml"))
        }
        file => (Holds::HooksFile(file.clone()), "hooks.json".to_owned(), file),
    });
    let is_for_codex = manifest.is_some_and(|name| [PORTABLE, OF_CODEX].contains(&name));
    let ordered = if is_for_codex { [plugin, project, loose] } else { [project, plugin, loose] };
    ordered.into_iter().flatten().collect()
}

/// What to give a run as its /etc/codex, if `file` is an administrator's. In a folder such as `etc/codex`, its scripts
/// lie beside it.
fn as_managed(file: &Path) -> Option<&Path> {
    let name = file.file_name()?.to_string_lossy().to_lowercase();
    let folder = file.parent().filter(|folder| folder.ends_with("etc/codex"));
    let has_its_keys = || Document::toml(file).is_ok_and(|it| !it.at("/hooks/managed_dir").is_null());
    let is_managed = MANAGED_FILES.iter().any(|known| name.ends_with(known)) || has_its_keys();
    folder.or(is_managed.then_some(file))
}

fn is_plugin(folder: &Path) -> bool {
    manifest::path_in(folder).is_some()
}

fn is_named_for_hooks(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.ends_with("config.toml") || (name.contains("hook") && name.ends_with(".json"))
}

/// Whether `folder` is a Codex home, and not a project's `.codex`.
fn is_home(folder: &Path) -> bool {
    let usual = [dirs::home_dir().map(|home| home.join(".codex")), std::env::var_os("CODEX_HOME").map(PathBuf::from)];
    let config = super::read_config(folder);
    usual.into_iter().flatten().any(|home| home.canonicalize().is_ok_and(|home| home == folder))
        || HOME_SIGNS.iter().any(|sign| folder.join(sign).exists())
        // Codex stores trust in the home's config only.
        || ["/projects", "/hooks/state"].iter().any(|key| config.pointer(key).is_some())
}

/// The plugins that the marketplace at `root` offers from its own folders.
pub(super) fn offered(root: &Path) -> Vec<PathBuf> {
    let file = MARKETPLACES.iter().map(|name| root.join(name)).find(|file| file.is_file());
    let marketplace = file.map(|file| manifest::json(&file)).unwrap_or_default();
    let folder = |entry: &Value| {
        let source = &entry["source"];
        let path = source.as_str().or_else(|| source["path"].as_str().filter(|_| source["source"] == "local"))?;
        root.join(path).canonicalize().ok()
    };
    marketplace["plugins"].as_array().into_iter().flatten().filter_map(folder).collect()
}

/// The name of the nearest marketplace that offers `plugin`, if a user could add one of that name.
pub(crate) fn marketplace_of(plugin: &Path) -> Option<String> {
    let root = plugin.ancestors().find(|root| offered(root).iter().any(|it| it == plugin))?;
    let file = MARKETPLACES.iter().map(|name| root.join(name)).find(|file| file.is_file())?;
    let name = manifest::json(&file)["name"].as_str()?.to_owned();
    (text::is_a_name(&name) && !name.starts_with("openai-")).then_some(name)
}

/// The plugins a few folders below `root`.
fn nested(root: &Path) -> Vec<PathBuf> {
    let is_searched = |name: &str| !name.starts_with('.') && !["node_modules", "target"].contains(&name);
    let entries = WalkDir::new(root).max_depth(3).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0 || (entry.file_type().is_dir() && is_searched(&entry.file_name().to_string_lossy()))
    });
    entries.flatten().map(walkdir::DirEntry::into_path).filter(|folder| is_plugin(folder)).collect()
}

/// `inner`, which lies in `real`, as the user who typed `path` would write it.
fn shown(path: &Path, real: &Path, inner: &Path) -> PathBuf {
    path.join(inner.strip_prefix(real).unwrap_or(inner))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::inventory::tests::{Fixture, assert_says, stop};

    /// What `path` holds among `files`, then the notes; or the error.
    fn found(files: &[&str], path: &str) -> String {
        let fixture = Fixture::on(177);
        for file in files {
            let content = match file.rsplit_once('.').unwrap().1 {
                _ if file.ends_with("marketplace.json") => {
                    r#"{"plugins":[{"source":"./a"},{"source":{"source":"local","path":"./b"}}]}"#.into()
                }
                "json" if !file.ends_with("package.json") => stop("true").to_string(),
                "json" => "{}".into(),
                "toml" => "hooks.Stop = []".into(),
                _ => "echo".into(),
            };
            fixture.write(&format!("r/{file}"), content);
        }
        let subject = Subject::at(&fixture.root.join("r").join(path));
        let text =
            subject.map_or_else(|error| error.to_string(), |it| format!("{:?} {}", it.holds, it.notes.join("; ")));
        text.replace(&format!("{}/", fixture.root.display()), "")
    }

    #[rstest]
    #[case(&[OF_CODEX], "", r#"Plugin("r")"#)]
    #[case(&[OF_CODEX], OF_CODEX, r#"Plugin("r")"#)]
    #[case(&[OF_CODEX], ".codex-plugin", r#"Plugin("r")"#)]
    #[case(&[OF_CODEX, DEFAULT_HOOKS], DEFAULT_HOOKS, r#"Plugin("r")"#)]
    #[case(&[".codex/hooks.json", ".codex/config.toml"], ".codex", r#"Project("r")"#)]
    #[case(&[".codex/config.toml"], ".codex/config.toml", r#"Project("r")"#)]
    #[case(&[".codex/hooks.json", ".codex/auth.json"], ".codex", r#"Home("r/.codex")"#)]
    #[case(&[".codex/hooks.json", ".codex/auth.json"], "", r#"Home("r/.codex")"#)]
    #[case(&["hooks.json", "config.toml"], "", r#"Home("r")"#)]
    #[case(&["hooks.json"], "", r#"HooksFile("r/hooks.json")"#)]
    #[case(&["mine.toml"], "mine.toml", r#"Config("r/mine.toml")"#)]
    fn one_place_needs_no_note(#[case] files: &[&str], #[case] path: &str, #[case] expected: &str) {
        assert_eq!(found(files, path).trim(), expected);
    }

    #[rstest]
    #[case(&[manifest::OF_CLAUDE, ".codex/hooks.json"], "", "Project(\"r\") checked the hooks in .codex/, and left the plugin")]
    #[case(&[OF_CODEX, ".codex/hooks.json"], "", "and left the hooks in .codex/; for that, check r/.codex")]
    #[case(&[MARKETPLACES[0], "b/.codex-plugin/plugin.json"], "", "Plugin(\"r/b\") checked r/b, the only plugin")]
    #[case(&[MARKETPLACES[1], "a/x.sh"], MARKETPLACES[1], "Plugin(\"r/a\")")]
    #[case(&[MARKETPLACES[1], "a/x.sh", "b/x.sh"], "", "holds 2 plugins; check one of them:\n  r/a\n  r/b")]
    #[case(&[MARKETPLACES[1], "a/x.sh", ".codex/hooks.json"], "", "left the plugin in r/a")]
    #[case(&[MARKETPLACES[1]], "", "none of its plugins lies inside it")]
    #[case(&["x/y/.codex-plugin/plugin.json", "node_modules/z/.codex-plugin/plugin.json"], "", "Plugin(\"r/x/y\")")]
    #[case(&["guard.sh"], "", "is no plugin")]
    #[case(&["guard.sh"], "guard.sh", "is no hooks file")]
    #[case(&["package.json"], "package.json", "it has no `hooks`")]
    fn a_choice_or_a_refusal_is_told(#[case] files: &[&str], #[case] path: &str, #[case] expected: &str) {
        assert_says(&found(files, path), expected);
    }
}

//! Following what a hook's stderr complains of to a fact about its own files or its environment.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use itertools::Itertools;
use regex::Regex;

use super::{
    Scene, Script,
    launch::{Launch, family},
    shell::SHELL_VARIABLES,
    start_of,
};
use crate::{
    domain::{
        lack::{Lack, Need},
        text,
    },
    inventory::package,
};

/// How many findings of one kind are followed up.
const MAX_LEADS: usize = 20;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:No module named|Cannot find (?:module|package)) '?([^'\s]+)"));
/// A file and a line, as shells, Python and Node give them.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)^([^:\n]+): (?:line )?([0-9]+): (.*)|File "([^"\n]+)", line ([0-9]+)()|(?:\(|at |^)(?:file://)?(/[^:\n]+):([0-9]+)()"#,
    )
});
/// A variable that is read without a default.
static READ: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"\$([A-Z][A-Z0-9_]+)|\$\{([A-Z][A-Z0-9_]+)(?:\}|:?\?)|process\.env\.([A-Z][A-Z0-9_]+) *(?:[,.);+]|$)|(?:environ\[|environ\.get\(|getenv\()["']([A-Z][A-Z0-9_]+)["'][\])]"#,
    )
});
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern("[A-Z][A-Z0-9_]+"));
/// A package that a script needs before it does anything.
static FIRST_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?m)^(?:import (?:[^;'"]* from )?|(?:const|let|var) [^=\n]+= require\()['"]((?:@[^/'"]+/)?[^/'"]+)"#)
});

/// A line of a script that stderr points at, and what a shell said of it.
struct Place<'a> {
    file: PathBuf,
    line: usize,
    complaint: &'a str,
}

impl Scene<'_> {
    /// Whether stderr has the name of the file or program `word`.
    pub(super) fn is_named(&self, word: &str) -> bool {
        text::has_file_name(self.signs.stderr, word)
    }

    /// What is wrong once the hook's programs could start. The first kind of cause hides the rest, which follow from it.
    pub(super) fn complaints(&self, launches: &[Launch]) -> Vec<Lack> {
        let scripts: Vec<_> = launches.iter().filter_map(|launch| Script::of(launch, self)).collect();
        if let Some(lack) = scripts.iter().find_map(|script| self.line_ends(script)) {
            return vec![lack];
        }
        if self.signs.stderr.is_empty() {
            return scripts.iter().filter_map(|script| self.uninstalled(script)).collect();
        }
        if let Some(lack) =
            self.unparsed(&scripts).or_else(|| self.missing_import(launches, &scripts)).or_else(|| self.unopened())
        {
            return vec![lack];
        }
        let places = self.own_places(&scripts);
        let mut needs = self.unset_variables(launches, &places).iter().map(|name| self.unset(name, None)).collect_vec();
        if needs.is_empty() {
            needs.extend(places.iter().filter_map(|place| self.missing_at(place)));
        }
        needs.into_iter().map(|need| Lack { is_fatal: false, need }).collect()
    }

    /// Python exits 2 for a script that is not there, which Codex takes for a refusal. A wrapper may have started it.
    fn unopened(&self) -> Option<Lack> {
        let name = self.signs.activity.missing_scripts.iter().find(|name| self.is_named(name))?;
        let file = match name.split_once('/') {
            Some(("~", rest)) => Path::new(self.variables.get("HOME")?).join(rest),
            Some((variable, rest)) if variable.starts_with('$') => {
                Path::new(self.variables.get(&variable[1..])?).join(rest)
            }
            _ => self.sources.workspace.join(name),
        };
        (!file.exists()).then(|| Lack { is_fatal: true, need: self.missing_file(name.as_ref(), &file) })
    }

    /// Those that the hook's plugin declares and does not have.
    fn missing_dependencies(&self) -> Vec<String> {
        self.handler.plugin_root.as_deref().map(package::missing_dependencies).unwrap_or_default()
    }

    fn uninstalled(&self, script: &Script) -> Option<Lack> {
        let missing =
            Some(script).filter(|it| family(&it.interpreter) == "node").map(|_| self.missing_dependencies())?;
        let text = Some(&missing).filter(|it| !it.is_empty()).map(|_| start_of(&script.file))?;
        let name =
            FIRST_IMPORT.captures_iter(&text).map(|found| found[1].to_owned()).find(|name| missing.contains(name))?;
        Some(Lack { is_fatal: false, need: Need::Dependency(name) })
    }

    fn line_ends(&self, script: &Script) -> Option<Lack> {
        let text = Some(script).filter(|script| script.is_shell()).map(|script| start_of(&script.file))?;
        let is_spoilt = text.split_inclusive('\n').next()?.ends_with("\r\n");
        let has_stumbled = self.signs.stderr.contains(&script.written);
        let need = Need::UnixLineEnds(self.shown(&script.file));
        is_spoilt.then_some(Lack { is_fatal: has_stumbled && script.is_needed, need })
    }

    pub(super) fn names(&self, script: &Script) -> bool {
        self.signs.stderr.contains(script.written.trim_start_matches("./"))
            || self.signs.stderr.contains(&*script.file.to_string_lossy())
    }

    /// An import that ended the hook's own script. One that ended the user's tests, which a hook ran, is none.
    fn missing_import(&self, launches: &[Launch], scripts: &[Script]) -> Option<Lack> {
        let name = IMPORT.captures_iter(self.signs.stderr).last()?.get(1)?.as_str();
        let is_python = self.signs.stderr.contains("No module named");
        let last_line = self.signs.stderr.trim_end().lines().last()?;
        let is_uncaught =
            if is_python { last_line.contains("No module named") } else { last_line.starts_with("Node.js v") };
        let mut own = scripts.iter().filter(|script| !script.is_shell() && self.names(script));
        let inline = launches.iter().find(|launch| {
            ["python", "node"].contains(&family(launch.program()))
                && launch.words[1..].iter().any(|word| word.text.contains(name))
        });
        let dependency = self.missing_dependencies().into_iter().find(|it| Path::new(name).starts_with(it));
        let is_linked = self
            .handler
            .plugin_root
            .iter()
            .any(|root| self.dropped_link(&root.join("node_modules").join(name)).is_some());
        if let Some(dependency) = dependency.filter(|_| !is_linked) {
            let is_fatal = is_uncaught && own.any(|script| script.is_needed);
            return Some(Lack { is_fatal, need: Need::Dependency(dependency) });
        }
        let (folder, is_needed) = match own.next() {
            _ if !is_uncaught => return None,
            Some(script) => (script.file.parent()?, script.is_needed),
            None => (self.sources.cwd.as_path(), !inline?.is_optional && inline?.is_alone),
        };
        let top = if is_python { name.replace('.', "/") } else { name.to_owned() };
        let is_beside = ["", ".py", ".js"].iter().any(|end| folder.join(format!("{top}{end}")).exists());
        let is_installed = !is_python && folder.ancestors().any(|it| it.join("node_modules").join(name).exists());
        if is_beside || is_installed {
            return None;
        }
        let link = self
            .dropped_link(&folder.join("node_modules").join(name))
            .or_else(|| self.dropped_link(&folder.join(&top)));
        Some(Lack { is_fatal: is_needed, need: Need::Import { name: name.into(), link } })
    }

    /// The lines of the hook's own files that stderr points at.
    fn own_places(&self, scripts: &[Script]) -> Vec<Place<'_>> {
        let is_own = |file: &Path| {
            let in_plugin = self.handler.plugin_root.as_ref().is_some_and(|root| file.starts_with(root));
            in_plugin || scripts.iter().any(|script| script.file == file)
        };
        let places = PLACE.captures_iter(self.signs.stderr).filter_map(|found| {
            let (_, [file, line, complaint]) = found.extract();
            let file: PathBuf = self.sources.cwd.join(file).components().collect();
            is_own(&file).then_some(Place { file, line: line.parse().ok()?, complaint })
        });
        places.take(MAX_LEADS).collect()
    }

    fn unset_variables(&self, launches: &[Launch], places: &[Place]) -> Vec<String> {
        let configs = self.sources.configs_in_force();
        let is_expected = |name: &&str| {
            name.starts_with("CLAUDE_") || configs.get(&["shell_environment_policy", "set", name]).is_some()
        };
        let told = NAME.find_iter(self.signs.stderr).map(|name| name.as_str()).filter(is_expected);
        let mut names: Vec<String> = told.take(MAX_LEADS).map(Into::into).collect();
        for launch in launches {
            let spoilt = launch.words.iter().filter(|word| self.is_named(&word.text)).chain(&launch.step.redirects);
            names.extend(spoilt.flat_map(|word| word.unset.clone()));
        }
        for place in places {
            let text = start_of(&place.file);
            let read = READ.captures_iter(text.lines().nth(place.line.saturating_sub(1)).unwrap_or_default());
            let is_set_there =
                |name: &&str| [format!("{name}="), format!("for {name} ")].iter().any(|it| text.contains(it));
            names
                .extend(read.map(|found| found.extract::<1>().1[0]).filter(|name| !is_set_there(name)).map(Into::into));
        }
        let is_set = |name: &str| {
            let is_the_shells = SHELL_VARIABLES.contains(&name) || name.starts_with("BASH");
            is_the_shells || self.variables.contains_key(name) || self.handler.command.contains(&format!("{name}="))
        };
        names.retain(|name| !is_set(name));
        names.sort();
        names.dedup();
        names
    }

    /// A program or file that a line of the hook's shell script asked for.
    fn missing_at(&self, place: &Place) -> Option<Need> {
        let program =
            self.signs.activity.missing_programs.iter().find(|name| text::has_file_name(place.complaint, name));
        let need = match program {
            Some(name) => Need::Program { name: name.clone(), instead: None },
            None => {
                let name = place
                    .complaint
                    .split(": ")
                    .filter_map(|part| part.rsplit(' ').next())
                    .find(|it| it.contains('/'))?;
                let file = self.sources.cwd.join(name).components().collect::<PathBuf>();
                (!file.exists()).then(|| self.missing_file(name.as_ref(), &file))?
            }
        };
        Some(Need::AtLine { script: self.shown(&place.file), line: place.line, need: Box::new(need) })
    }
}

//! What a hook's command needs, and the disk or the environment does not have.

mod complaints;
mod launch;
mod shell;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use self::{
    launch::{Launch, SHELLS, family, launches},
    shell::{GIT_ROOT, Word},
};
use super::Sources;
use crate::domain::handler::{Handler, Lack};

/// A command with more steps is a program of its own, of which only the start is looked at.
const MAX_STEPS: usize = 200;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// One hook, where it runs, and what it said.
struct Scene<'a> {
    sources: &'a Sources,
    handler: &'a Handler,
    variables: BTreeMap<String, String>,
    stderr: &'a str,
}

/// A file of the hook's own that is there.
struct Script {
    /// As the command gives it.
    written: String,
    file: PathBuf,
    /// The program that runs it.
    interpreter: String,
    /// The hook does not do its job without it.
    is_needed: bool,
}

impl Sources {
    /// Looks at the command, and at what a run of it complained of on `stderr`. Each lack is a checked fact.
    pub fn lacks(&self, handler: &Handler, stderr: &str) -> Vec<Lack> {
        if handler.kind != "command" || handler.expanded_command.is_empty() {
            return Vec::new();
        }
        if !self.cwd.is_dir() {
            let text = format!("the session's folder {} is gone, so Codex cannot start the hook", self.cwd.display());
            return vec![Lack { is_fatal: true, text }];
        }
        let scene = Scene { sources: self, handler, variables: self.variables_of(handler), stderr };
        let mut steps = shell::steps(&handler.expanded_command, &scene.variables, &self.cwd);
        steps.truncate(MAX_STEPS);
        let launches = launches(&steps);
        // In `a || b`, a `b` that is not there does not explain why an `a` that started has failed.
        let could_start = |it: &Launch| {
            !it.is_built_in() && scene.program_problem(it).or_else(|| scene.script_problem(it, it.script()?)).is_none()
        };
        let tried = launches.iter().position(|it| it.is_optional && could_start(it)).unwrap_or(launches.len());
        let firsts = launches.iter().enumerate().filter(|(at, it)| *at <= tried || it.step.joint != shell::Joint::Or);
        let mut lacks: Vec<_> = firsts.filter_map(|(_, launch)| scene.cannot_start(launch)).collect();
        if lacks.is_empty() {
            lacks = scene.complaints(&launches);
        }
        lacks.dedup();
        lacks
    }

    /// A name for a hook that quotes no argument of its command: its `statusMessage`, or what it starts.
    pub(super) fn discreet_name(&self, handler: &Handler) -> String {
        if handler.kind != "command" || handler.status_message.is_some() || handler.command.trim().is_empty() {
            return handler.label(true);
        }
        let mut steps = shell::steps(&handler.command, &BTreeMap::new(), &self.cwd);
        steps.truncate(MAX_STEPS);
        let launches = launches(&steps);
        let started =
            |launch: &Launch| launch.words[launch.script().unwrap_or_default()].text.rsplit('/').next().map(Into::into);
        let telling = launches.iter().find(|launch| launch.script().is_some() && !launch.is_sourcing());
        let telling = telling.or_else(|| launches.iter().find(|launch| !launch.is_built_in())).or(launches.last());
        telling.and_then(started).filter(|name: &String| !name.is_empty()).unwrap_or_else(|| "a command".into())
    }

    fn variables_of(&self, handler: &Handler) -> BTreeMap<String, String> {
        let mut variables: BTreeMap<_, _> =
            self.variables.iter().map(|(name, value)| (name.clone(), value.to_string_lossy().into())).collect();
        if let Some(root) = &handler.plugin_root {
            // The root is `cache/<marketplace>/<plugin>/<version>`.
            let above = |steps: usize| root.iter().nth_back(steps).unwrap_or_default().to_string_lossy();
            let data = self.codex_home.join("plugins/data").join(format!("{}-{}", above(1), above(2)));
            for (name, folder) in [("PLUGIN_ROOT", root), ("PLUGIN_DATA", &data)] {
                variables.extend(
                    [name.into(), format!("CLAUDE_{name}")].map(|name| (name, folder.to_string_lossy().into())),
                );
            }
        }
        variables
    }
}

/// The start of a file, as text.
fn start_of(file: &Path) -> String {
    let mut bytes = Vec::new();
    if file.is_file() {
        File::open(file).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes)).ok();
    }
    String::from_utf8_lossy(&bytes).into()
}

/// The program that the `#!` line of `text` asks for.
fn shebang(text: &str) -> Option<&str> {
    let mut words = text.strip_prefix("#!")?.split('\n').next()?.split([' ', '\t']).filter(|word| !word.is_empty());
    let program = words.next()?;
    if program.ends_with("/env") {
        words.find(|word| !word.starts_with('-') && !word.contains('='))
    } else {
        Some(program)
    }
}

/// Where `word` leads from the folder of `launch`, if that can be told.
fn locate(launch: &Launch, word: &Word) -> Option<PathBuf> {
    let folder = if word.text.starts_with('/') { Path::new("/") } else { launch.step.folder.as_deref()? };
    (!word.is_unknown).then(|| folder.join(&word.text).components().collect())
}

impl Scene<'_> {
    fn cannot_start(&self, launch: &Launch) -> Option<Lack> {
        let script = launch.script();
        let (index, text) = match self.program_problem(launch) {
            Some(problem) => (0, problem),
            None => (script?, self.script_problem(launch, script?)?),
        };
        let word = &launch.words[index].text;
        // Another hook may fill the plugin's data folder first.
        let is_data = self.variables.get("PLUGIN_DATA").is_some_and(|data| word.starts_with(data));
        if launch.is_optional || !((launch.is_certain && !is_data) || self.was_refused(word)) {
            return None;
        }
        // Beside other work, a tool or a sourced file can be an extra.
        let is_tool = script.is_none() && (!word.contains('/') || word.contains("bin/"));
        let is_fatal = launch.is_alone || !(is_tool || is_data || launch.is_sourcing());
        (is_fatal || self.was_refused(word)).then_some(Lack { is_fatal, text })
    }

    fn is_on_path(&self, program: &str, path: &str) -> bool {
        which::which_in(program, Some(path), &self.sources.cwd).is_ok()
    }

    fn program_problem(&self, launch: &Launch) -> Option<String> {
        let word = Some(&launch.words[0]).filter(|word| !word.is_unknown && !launch.is_built_in())?;
        if !word.text.contains('/') {
            // An empty word vanishes, and the next is the program.
            let is_missing = !word.text.is_empty() && !self.is_on_path(&word.text, launch.step.path.as_deref()?);
            return is_missing.then(|| match self.elsewhere(Path::new(&word.text)) {
                Some(place) => format!("`{}` is not on PATH{place}", word.text),
                None => format!("the program `{}` is not on PATH; install it, or give its full path", word.text),
            });
        }
        let file = locate(launch, word)?;
        let Ok(facts) = file.metadata() else { return Some(self.missing(launch, 0, &file)) };
        if facts.is_dir() {
            return Some(
                self.split_path(launch, 0)
                    .unwrap_or_else(|| format!("{} is a folder, and no program", self.shown(&file))),
            );
        }
        let (shown, text) = (self.shown(&file), start_of(&file));
        if facts.permissions().mode() & 0o111 == 0 {
            return Some(format!(
                "{shown} is not executable; run `chmod +x` on it, or name its interpreter in the command"
            ));
        }
        let interpreter = shebang(&text)?;
        if interpreter.ends_with('\r') {
            return Some(windows_line_ends(&shown));
        }
        (!self.is_on_path(interpreter, launch.step.path.as_deref()?)).then(|| {
            format!(
                "the `#!` line of {shown} asks for `{interpreter}`, which is not there; install it, or change that line"
            )
        })
    }

    fn script_problem(&self, launch: &Launch, index: usize) -> Option<String> {
        let word = &launch.words[index];
        let file = locate(launch, word)?;
        if file.is_dir() || word.text.is_empty() {
            return self.split_path(launch, index).or_else(|| Some(self.unset(word.unset.first()?)));
        }
        // Node adds the extension, and a shell also looks on PATH.
        let is_found_otherwise = match family(launch.program()) {
            "node" | "tsx" => ["js", "ts"].iter().any(|extension| file.with_added_extension(extension).exists()),
            _ if word.text.contains('/') => false,
            _ => std::env::split_paths(launch.step.path.as_deref()?).any(|folder| folder.join(&word.text).is_file()),
        };
        (!file.exists() && !is_found_otherwise).then(|| self.missing(launch, index, &file))
    }

    /// Why `file`, the word at `index`, is not there.
    fn missing(&self, launch: &Launch, index: usize, file: &Path) -> String {
        let word = &launch.words[index];
        if let Some(name) = word.unset.first() {
            return format!("it looks for {}, because {}", word.text, self.unset(name));
        }
        let unexpanded = (word.text.starts_with("~/") || word.text.contains('$')).then(|| {
            format!("its quotes keep the shell from expanding {}; use $HOME for `~`, and double quotes", word.text)
        });
        unexpanded
            .or_else(|| self.split_path(launch, index))
            .unwrap_or_else(|| self.missing_file(Path::new(&word.text), file))
    }

    /// The cause, if the word at `index` is the start of a path that the shell split at a space.
    fn split_path(&self, launch: &Launch, index: usize) -> Option<String> {
        let mut whole = launch.words[index].clone();
        launch.words[index + 1..].iter().take(8).find_map(|next| {
            whole.text = format!("{} {}", whole.text, next.text);
            let advice = "holds a space, where the shell splits it; put it in double quotes";
            locate(launch, &whole)?.is_file().then(|| format!("the path {} {advice}", whole.text))
        })
    }

    /// Why there is no `file`, which the hook calls `written`.
    fn missing_file(&self, written: &Path, file: &Path) -> String {
        let shown = self.shown(file);
        if let Some(target) =
            file.ancestors().find(|it| !it.exists() && it.is_symlink()).and_then(|it| it.read_link().ok())
        {
            return format!(
                "a file is missing: {shown} leads through a link to {}, which is not there",
                target.display()
            );
        }
        if let Some(link) = self.dropped_link(file) {
            return format!(
                "a file is missing: {link} is a symbolic link, which Codex leaves out when it installs a plugin; ship the file itself"
            );
        }
        let name = file.file_name().unwrap_or_default();
        let siblings = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let other_case = siblings.map(|entry| entry.file_name()).find(|other| other.eq_ignore_ascii_case(name));
        let other_case = other_case.map(|other| format!("; letter case counts, and the file is {}", other.display()));
        let home = self.variables.get("HOME").map(Path::new).filter(|home| Some(*home) != dirs::home_dir().as_deref());
        let sandboxed =
            home.filter(|home| file.starts_with(home)).map(|_| ", and in this run HOME is the sandbox's".into());
        let hint = other_case.or_else(|| self.elsewhere(written)).or(sandboxed);
        format!(
            "a file is missing: {shown} is not there{}",
            hint.unwrap_or_else(|| "; put it there, or correct the path".into())
        )
    }

    /// The link in the plugin's source through which `file` would have been reached.
    fn dropped_link(&self, file: &Path) -> Option<String> {
        let (inside, (_, source)) =
            (file.strip_prefix(self.handler.plugin_root.as_ref()?).ok()?, self.sources.plugin.as_ref()?);
        let link = inside.ancestors().find(|part| *part != Path::new("") && source.join(part).is_symlink())?;
        Some(format!("the plugin's {}", link.display()))
    }

    /// Advice, if the relative path `written` leads to a file from another folder than the session's.
    fn elsewhere(&self, written: &Path) -> Option<String> {
        let Sources { cwd, workspace, hooks_file, .. } = self.sources;
        let folders = [
            Some(cwd.as_path()),
            self.handler.plugin_root.as_deref(),
            self.handler.file.parent(),
            Some(workspace),
            hooks_file.as_deref().and_then(Path::parent),
        ];
        let there = folders.into_iter().flatten().map(|folder| folder.join(written)).find(|file| file.is_file())?;
        let there = std::path::absolute(there).ok()?;
        let right = match (there.strip_prefix(cwd), there.strip_prefix(workspace)) {
            _ if self.handler.plugin_root.as_ref().is_some_and(|root| there.starts_with(root)) => self.shown(&there),
            (Ok(inside), _) => format!("./{}", inside.display()),
            (_, Ok(inside)) => format!("$({GIT_ROOT})/{}", inside.display()),
            _ => there.display().to_string(),
        };
        Some(format!("; a hook starts in the session's folder, so write \"{right}\""))
    }

    /// A clause on the unset variable `name`, with what to do.
    fn unset(&self, name: &str) -> String {
        let configs = self.sources.configs_in_force();
        let advice = match name {
            GIT_ROOT => return format!("`{GIT_ROOT}` gives nothing outside a git repository; start Codex in one"),
            _ if let Some((_, origin)) = configs.get(&["shell_environment_policy", "set", name]) => format!(
                "`shell_environment_policy` in {origin} reaches the model's commands but no hook; set it in the hook's command"
            ),
            "CLAUDE_PROJECT_DIR" | "CODEX_PROJECT_DIR" => {
                format!("Codex has no such variable; use $({GIT_ROOT}), or `cwd` from stdin")
            }
            "CLAUDE_ENV_FILE" => "Codex has no such file; skip that step when the variable is empty".into(),
            _ if name.contains("PLUGIN_") && self.handler.plugin_root.is_some() => {
                "Codex sets PLUGIN_ROOT and PLUGIN_DATA; use those".into()
            }
            _ if name.contains("PLUGIN_") => "this hook is in no plugin; write the path out".into(),
            "CODEX_HOME" => "write ${CODEX_HOME:-$HOME/.codex}".into(),
            _ => "set it where Codex starts, or give it a default".into(),
        };
        format!("the variable {name} is not set: {advice}")
    }

    /// `file` as the hook's author knows it.
    fn shown(&self, file: &Path) -> String {
        let home = self.variables.get("HOME").map(PathBuf::from);
        let places = [
            (self.handler.plugin_root.as_ref(), "${PLUGIN_ROOT}/"),
            (Some(&self.sources.cwd), ""),
            (home.as_ref(), "~/"),
        ];
        let inside = |(folder, name): (Option<&PathBuf>, &str)| {
            Some(format!("{name}{}", file.strip_prefix(folder?).ok()?.display()))
        };
        places.into_iter().find_map(inside).unwrap_or_else(|| file.display().to_string())
    }
}

fn windows_line_ends(shown: &str) -> String {
    format!("{shown} has Windows line ends (CRLF); save it with LF line ends")
}

impl Script {
    fn of(launch: &Launch) -> Option<Self> {
        let index = launch.script().or_else(|| launch.program().contains('/').then_some(0))?;
        let file = locate(launch, &launch.words[index]).filter(|file| file.is_file())?;
        let interpreter = match index {
            0 => shebang(&start_of(&file))?.to_owned(),
            _ if launch.is_sourcing() => "bash".into(),
            _ => launch.program().into(),
        };
        let is_needed = !launch.is_optional && (!launch.is_sourcing() || launch.is_alone);
        Some(Self { written: launch.words[index].text.clone(), file, interpreter, is_needed })
    }

    fn is_shell(&self) -> bool {
        SHELLS.contains(&family(&self.interpreter))
    }
}

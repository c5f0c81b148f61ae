//! What a hook's command needs, and the disk or the environment does not have.

mod complaints;
mod launch;
mod shell;
mod syntax;
#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use sha2::{Digest, Sha256};

pub(super) use self::launch::program_name;
use self::{
    launch::{Launch, SHELLS, family, launches},
    shell::{GIT_ROOT, Word},
};
pub(crate) use self::{
    launch::{all_words, script_words},
    shell::SHELL_VARIABLES,
    syntax::SyntaxCheck,
};
use super::Sources;
use crate::domain::{
    access::MANAGED_FOLDER,
    activity::Activity,
    handler::Handler,
    lack::{FileHint, Lack, Need},
};

/// A command with more steps is a program of its own, of which only the start is looked at.
const MAX_STEPS: usize = 200;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// What a run of a hook showed.
pub(crate) struct Signs<'a> {
    pub stderr: &'a str,
    pub activity: &'a Activity,
    /// Those of [`Sources::syntax_checks`] that found an error.
    pub unparsed: &'a [SyntaxCheck],
}

/// One hook, where it runs, and what it showed.
struct Scene<'a> {
    sources: &'a Sources,
    handler: &'a Handler,
    variables: BTreeMap<String, String>,
    signs: &'a Signs<'a>,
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
    pub fn lacks_before_a_run(&self, handler: &Handler) -> Vec<Lack> {
        self.lacks(handler, &Signs { stderr: "", activity: &Activity::default(), unparsed: &[] })
    }

    /// Looks at the command, and at what a run of it showed. Each lack is a checked fact.
    pub fn lacks(&self, handler: &Handler, signs: &Signs) -> Vec<Lack> {
        if !handler.is_a_command() || handler.expanded_command.is_empty() {
            return Vec::new();
        }
        if !self.cwd.is_dir() {
            return vec![Lack { is_fatal: true, need: Need::SessionFolder(self.cwd.clone()) }];
        }
        let scene = Scene { sources: self, handler, variables: self.variables_of(handler), signs };
        let steps = scene.steps();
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

    /// Equal for two commands that run the same code with the same arguments, under whatever paths.
    pub(super) fn fingerprint(&self, handler: &Handler) -> Option<String> {
        let signs = &Signs { stderr: "", activity: &Activity::default(), unparsed: &[] };
        let scene = Scene { sources: self, handler, variables: self.variables_of(handler), signs };
        let steps = scene.steps();
        let launches = launches(&steps);
        let (launch, script) = launches.iter().find_map(|launch| Some((launch, Script::of(launch, &scene)?)))?;
        let arguments = launch.words.iter().skip(launch.script().unwrap_or_default() + 1).map(|word| &word.text);
        let code = Some(start_of(&script.file)).filter(|_| launch.is_alone)?;
        let digest =
            arguments.fold(Sha256::new_with_prefix(code), |digest, word| digest.chain_update(format!("\0{word}")));
        Some(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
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

impl Scene<'_> {
    fn steps(&self) -> Vec<shell::Step> {
        let mut steps = shell::steps(&self.handler.expanded_command, &self.variables, &self.sources.cwd);
        steps.truncate(MAX_STEPS);
        steps
    }

    /// Where `word` leads from the folder of `launch`, if that can be told.
    fn locate(&self, launch: &Launch, word: &Word) -> Option<PathBuf> {
        let folder = if word.text.starts_with('/') { Path::new("/") } else { launch.step.folder.as_deref()? };
        (!word.is_unknown).then(|| self.sources.as_the_run_sees(folder.join(&word.text).components().collect()))
    }

    fn cannot_start(&self, launch: &Launch) -> Option<Lack> {
        let script = launch.script();
        let (index, need) = match self.program_problem(launch) {
            Some(problem) => (0, problem),
            None => (script?, self.script_problem(launch, script?)?),
        };
        let word = &launch.words[index].text;
        // Another hook may fill the plugin's data folder first.
        let is_data = self.variables.get("PLUGIN_DATA").is_some_and(|data| word.starts_with(data));
        if launch.is_optional || !((launch.is_certain && !is_data) || self.is_named(word)) {
            return None;
        }
        // Beside other work, a tool or a sourced file can be an extra.
        let is_tool = script.is_none() && (!word.contains('/') || word.contains("bin/"));
        let is_fatal = launch.is_alone || !(is_tool || is_data || launch.is_sourcing());
        (is_fatal || self.is_named(word)).then_some(Lack { is_fatal, need })
    }

    fn is_on_path(&self, program: &str, path: &str) -> bool {
        which::which_in(program, Some(path), &self.sources.cwd).is_ok()
    }

    fn program_problem(&self, launch: &Launch) -> Option<Need> {
        let word = Some(&launch.words[0]).filter(|word| !word.is_unknown && !launch.is_built_in())?;
        if !word.text.contains('/') {
            // An empty word vanishes, and the next is the program.
            let is_missing = !word.text.is_empty() && !self.is_on_path(&word.text, launch.step.path.as_deref()?);
            return is_missing
                .then(|| Need::Program { name: word.text.clone(), instead: self.elsewhere(word.text.as_ref()) });
        }
        let file = self.locate(launch, word)?;
        let Ok(facts) = file.metadata() else { return Some(self.missing(launch, 0, &file)) };
        let (script, text) = (self.shown(&file), start_of(&file));
        if facts.is_dir() {
            return self.split_path(launch, 0).or(Some(Need::ProgramNotFolder(script)));
        }
        if facts.permissions().mode() & 0o111 == 0 {
            return Some(Need::Executable(script));
        }
        let interpreter = shebang(&text)?;
        if interpreter.ends_with('\r') {
            return Some(Need::UnixLineEnds(script));
        }
        let is_there = self.is_on_path(interpreter, launch.step.path.as_deref()?);
        (!is_there).then(|| Need::Interpreter { script, name: interpreter.into() })
    }

    fn script_problem(&self, launch: &Launch, index: usize) -> Option<Need> {
        let word = &launch.words[index];
        let file = self.locate(launch, word)?;
        if file.is_dir() || word.text.is_empty() {
            return self.split_path(launch, index).or_else(|| Some(self.unset(word.unset.first()?, None)));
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
    fn missing(&self, launch: &Launch, index: usize, file: &Path) -> Need {
        let word = &launch.words[index];
        match word.unset.first() {
            Some(name) => self.unset(name, Some(word.text.clone())),
            None if word.text.starts_with("~/") || word.text.contains('$') => Need::Expansion(word.text.clone()),
            None => self.split_path(launch, index).unwrap_or_else(|| self.missing_file(word.text.as_ref(), file)),
        }
    }

    /// Set if the word at `index` is the start of a path that the shell split at a space.
    fn split_path(&self, launch: &Launch, index: usize) -> Option<Need> {
        let mut whole = launch.words[index].clone();
        launch.words[index + 1..].iter().take(8).find_map(|next| {
            whole.text = format!("{} {}", whole.text, next.text);
            self.locate(launch, &whole)?.is_file().then(|| Need::Quotes(whole.text.clone()))
        })
    }

    /// There is no `file`, which the hook calls `written`.
    fn missing_file(&self, written: &Path, file: &Path) -> Need {
        let dangling = file.ancestors().find(|it| !it.exists() && it.is_symlink()).and_then(|it| it.read_link().ok());
        let siblings = file.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
        let other_case = siblings
            .map(|entry| entry.file_name())
            .find(|it| it.eq_ignore_ascii_case(file.file_name().unwrap_or_default()));
        let home = self.variables.get("HOME").map(Path::new).filter(|home| Some(*home) != dirs::home_dir().as_deref());
        let is_managed =
            self.sources.view != Path::new("/") && self.sources.as_the_run_names(file).starts_with(MANAGED_FOLDER);
        let hints = [
            dangling.map(FileHint::DanglingLink),
            self.dropped_link(file).map(FileHint::DroppedLink),
            other_case.map(|name| FileHint::OtherCase(name.to_string_lossy().into())),
            self.elsewhere(written).map(FileHint::Elsewhere),
            home.filter(|home| file.starts_with(home)).map(|_| FileHint::SandboxHome),
            is_managed.then_some(FileHint::OwnManagedFolder),
        ];
        Need::File { path: self.shown(file), hint: hints.into_iter().flatten().next() }
    }

    /// The link in the plugin's source through which `file` would have been reached.
    fn dropped_link(&self, file: &Path) -> Option<PathBuf> {
        let (inside, source) =
            (file.strip_prefix(self.handler.plugin_root.as_ref()?).ok()?, self.handler.plugin_source.as_ref()?);
        inside.ancestors().find(|part| *part != Path::new("") && source.join(part).is_symlink()).map(Into::into)
    }

    /// The path to write, if the relative path `written` leads to a file from another folder than the session's.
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
        Some(match (there.strip_prefix(cwd), there.strip_prefix(workspace)) {
            _ if self.handler.plugin_root.as_ref().is_some_and(|root| there.starts_with(root)) => self.shown(&there),
            (Ok(inside), _) => format!("./{}", inside.display()),
            (_, Ok(inside)) => format!("$({GIT_ROOT})/{}", inside.display()),
            _ => there.display().to_string(),
        })
    }

    /// `wanted` is the word that the unset variable `name` spoils.
    fn unset(&self, name: &str, wanted: Option<String>) -> Need {
        if name == GIT_ROOT {
            return Need::Repository { wanted };
        }
        let configs = self.sources.configs_in_force();
        let policy = configs.get(&["shell_environment_policy", "set", name]).map(|(_, origin)| origin.into());
        Need::Variable { name: name.into(), wanted, policy }
    }

    /// `file` as the hook's author knows it.
    fn shown(&self, file: &Path) -> String {
        let file = &self.sources.as_the_run_names(file);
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

impl Script {
    fn of(launch: &Launch, scene: &Scene) -> Option<Self> {
        let index = launch.script().or_else(|| launch.program().contains('/').then_some(0))?;
        let file = scene.locate(launch, &launch.words[index]).filter(|file| file.is_file())?;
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

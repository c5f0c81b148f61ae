//! The folders around one hook, as its tap finds them, and the names that its author has for them.

use std::{
    cmp::Reverse,
    env,
    path::{Path, PathBuf},
};

#[derive(Clone, Default)]
pub(super) struct Places {
    pub sandbox: PathBuf,
    /// Each with what stands for it. The innermost comes first.
    pub folders: Vec<(PathBuf, &'static str)>,
    pub path: Vec<PathBuf>,
    /// The port of the proxy that the hook is told to use.
    pub proxy: Option<u16>,
    pub command: String,
}

impl Places {
    pub fn of_this_process(sandbox: &Path, command: &str) -> Self {
        let cwd = env::current_dir().unwrap_or_default();
        let workspace = Some(sandbox.join("workspace")).filter(|own| cwd.starts_with(own)).unwrap_or(cwd);
        let named = [
            ("PLUGIN_DATA", "$PLUGIN_DATA/"),
            ("PLUGIN_ROOT", "$PLUGIN_ROOT/"),
            ("CODEX_HOME", "$CODEX_HOME/"),
            ("TMPDIR", "$TMPDIR/"),
            ("HOME", "~/"),
        ];
        let named =
            named.into_iter().filter_map(|(variable, name)| Some((PathBuf::from(env::var_os(variable)?), name)));
        let mut folders: Vec<_> = named.chain([(workspace, "")]).collect();
        folders.sort_by_key(|(folder, _)| Reverse(folder.as_os_str().len()));
        let proxy = env::var("http_proxy").ok();
        Self {
            sandbox: sandbox.into(),
            folders,
            path: env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
            proxy: proxy.and_then(|url| url.trim_end_matches('/').rsplit(':').next()?.parse().ok()),
            command: command.into(),
        }
    }

    /// None for a path that lies in none of the folders.
    pub fn inside(&self, path: &Path) -> Option<String> {
        self.folders
            .iter()
            .find_map(|(folder, name)| Some(format!("{name}{}", path.strip_prefix(folder).ok()?.display())))
    }

    pub fn name(&self, path: &Path) -> String {
        self.inside(path).unwrap_or_else(|| path.display().to_string())
    }

    pub fn is_on_path(&self, program: &Path) -> bool {
        program.parent().is_some_and(|folder| self.path.iter().any(|it| it == folder))
    }

    /// A hook can add to its PATH, and often tries the usual folders by itself.
    pub fn is_a_place_for_programs(&self, file: &Path) -> bool {
        let is_the_hooks = || self.inside(file).is_some_and(|name| !name.starts_with("~/"));
        self.is_on_path(file) || (file.parent().is_some_and(|folder| folder.ends_with("bin")) && !is_the_hooks())
    }

    pub fn is_in_the_command(&self, name: &str) -> bool {
        let mut words = self.command.split(|c: char| c.is_whitespace() || "'\"`;|&()<>=".contains(c));
        words.any(|word| word.rsplit('/').next() == Some(name))
    }

    /// Whether a file is the hook's own code, and not a program of the machine's, such as a version manager's shim.
    pub fn is_own(&self, file: &Path) -> bool {
        let is_named = || self.is_in_the_command(&file.file_name().unwrap_or_default().to_string_lossy());
        let is_a_program = self.is_on_path(file) || file.starts_with("/usr") || file.starts_with("/bin");
        file.starts_with(&self.sandbox) || (!is_a_program && is_named())
    }
}

//! Where the files go, and the keys that all scenarios share.

use std::{
    fs,
    path::{Path, PathBuf},
};

use semver::Version;
use serde_json::{Value, json};

use super::draft::{Draft, Keys, SCHEMA_FILE};
use crate::{
    codex::cache,
    domain::{
        error::{Context, Result, bail},
        secrets::{in_command, is_credential, named_strings},
        text,
    },
    engine::Options,
    scenario::{Plan, Plugin, discover},
    workflows::subject::Installable,
};

pub(super) const DEFAULTS_FILE: &str = "_defaults.toml";

pub(in crate::workflows) struct Site {
    /// The plugin or project. Like the other paths here, it is absolute and has no link in it.
    pub root: PathBuf,
    /// For the scenarios.
    pub folder: PathBuf,
    pub repository: PathBuf,
    /// What the CI job checks.
    pub(super) checked: String,
    /// The keys that every scenario needs, and no `_defaults.toml` on the disk gives.
    pub shared: Keys,
    /// A new `_defaults.toml` would change no scenario that is there already.
    pub takes_defaults: bool,
    /// The plan that the command line gave.
    pub given: Plan,
}

/// The way from the folder `from` to `to`. Both are absolute.
pub(super) fn relative(from: &Path, to: &Path) -> String {
    let way = pathdiff::diff_paths(to, from).unwrap_or_default();
    if way.as_os_str().is_empty() { ".".into() } else { way.to_string_lossy().into() }
}

/// While it runs, Codex's sandbox puts an empty `.git` in folders such as /tmp.
fn is_repository(folder: &Path) -> bool {
    let git = folder.join(".git");
    git.join("HEAD").exists() || fs::read_to_string(git).is_ok_and(|pointer| pointer.starts_with("gitdir:"))
}

fn real(path: &Path) -> Result<PathBuf> {
    path.canonicalize().context(path.display())
}

/// The key of an override that holds a credential, at any depth.
fn credential_in_override(flag: &str) -> Option<&str> {
    let (key, text) = flag.split_once('=')?;
    // What is no TOML, Codex takes for a string.
    let value = toml::from_str::<serde_json::Value>(&format!("value = {text}"));
    let value = value.map_or_else(|_| text.trim_matches(['"', '\'']).into(), |mut table| table["value"].take());
    let is_secret = |(name, text): (&str, &str)| is_credential(&format!("{key}.{name}"), text);
    named_strings("", &value).into_iter().any(is_secret).then_some(key)
}

impl Site {
    pub fn of(path: &Path, subject: &Installable, oldest: &Version) -> Result<Self> {
        let own = [("model_name".into(), "default".into()), ("since".into(), oldest.to_string().into())];
        Self::with(path, subject, None, own.into_iter().collect())
    }

    /// For a scenario that goes in a folder of the user's choice.
    pub fn in_folder(path: &Path, subject: &Installable, folder: &Path) -> Result<Self> {
        Self::with(path, subject, Some(folder), Keys::new())
    }

    fn with(path: &Path, subject: &Installable, folder: Option<&Path>, own: Keys) -> Result<Self> {
        let install = &subject.plan.install;
        let spec = path.to_str().and_then(|it| it.strip_prefix("npm:")).map(cache::pinned_package).transpose()?;
        let (key, installed) = match (install.plugins.first(), &install.project, &install.hooks_file) {
            (Some(Plugin::Folder(folder)), ..) => ("plugin", real(folder)?),
            (_, Some(folder), _) if spec.is_none() => ("project", real(folder)?),
            (.., Some(file)) if spec.is_none() => ("hooks_file", real(file)?),
            _ => bail!(
                "{} is no plugin, project or hooks.json, which are what a written scenario can install",
                path.display()
            ),
        };
        let root = installed.ancestors().find(|it| it.is_dir()).unwrap_or(&installed).to_owned();
        let home = if spec.is_some() { real(".".as_ref())? } else { root.clone() };
        let repository = home.ancestors().find(|it| is_repository(it)).unwrap_or(&home).to_owned();
        let folder = folder.map_or(home.join("tests/hooks"), Into::into);
        let (source, checked) = match spec {
            Some(spec) => {
                let inner = relative(&real(&cache::package(&spec)?)?, &root);
                (json!({ "npm": spec, "path": inner }), format!("npm:{spec}"))
            }
            None => {
                let typed = real(&text::with_home(path))?;
                if typed.is_file()
                    && typed.extension().is_some_and(|end| ["tgz", "gz"].iter().any(|it| end.eq_ignore_ascii_case(it)))
                {
                    bail!("{} is an archive. Unpack it, and name the folder", path.display());
                }
                let checked = if typed.starts_with(&installed) { &typed } else { &installed };
                (relative(&folder, &installed).into(), relative(&repository, checked))
            }
        };
        let mut shared = Keys::from_iter([(key.to_owned(), source)]);
        shared.extend(own);
        shared.extend(install.repository.then(|| ("repository".into(), true.into())));
        let (takes_defaults, given) = (false, subject.plan.clone());
        let mut site = Self { root, folder, repository, checked, shared, takes_defaults, given };
        site.share_the_command_line()?;
        site.respect_what_is_there();
        Ok(site)
    }

    fn share_the_command_line(&mut self) -> Result<()> {
        let settings = &self.given.settings;
        if let Some(name) = settings.flags.iter().find_map(|flag| credential_in_override(flag)) {
            bail!("`-c {name}` looks like a credential, and that would be written to a file; pass it in a variable");
        }
        if self.given.install.setup.as_deref().is_some_and(|script| !in_command(script).is_empty()) {
            bail!("`--setup` seems to hold a credential, and that would be written to a file; pass it by `--env NAME`");
        }
        let env: Keys = self.plain_variables().map(|(name, value)| (name.clone(), value.clone().into())).collect();
        let path = self.seen_from(&self.folder, &settings.path)?;
        let keys = [
            ("profile", settings.profile.clone().map(Into::into)),
            ("path", (!path.is_empty()).then(|| path.into())),
            ("flags", (!settings.flags.is_empty()).then(|| settings.flags.clone().into())),
            ("setup", self.given.install.setup.clone().map(Into::into)),
            ("env", (!env.is_empty()).then(|| env.into())),
        ];
        self.shared.extend(keys.into_iter().filter_map(|(key, value)| Some((key.into(), value?))));
        Ok(())
    }

    fn respect_what_is_there(&mut self) {
        let has_defaults = self.folder.ancestors().any(|it| it.join(DEFAULTS_FILE).symlink_metadata().is_ok());
        self.takes_defaults = !has_defaults && discover(&self.folder).unwrap_or_default().is_empty();
        let source = fs::read_to_string(self.folder.join(DEFAULTS_FILE)).unwrap_or_default();
        let defaults: Keys = toml::from_str(&text::as_typed(&source)).unwrap_or_default();
        self.shared.retain(|key, value| defaults.get(key) != Some(value));
    }

    pub(super) fn seen_from(&self, folder: &Path, paths: &[PathBuf]) -> Result<Vec<String>> {
        let written = |it: PathBuf| {
            if it.starts_with(&self.repository) { relative(folder, &it) } else { it.to_string_lossy().into() }
        };
        paths.iter().map(|it| real(&text::with_home(it)).map(written)).collect()
    }

    /// The variables that no file may hold. Each later run gets them by `--env NAME`.
    pub fn secret_variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.given.settings.env.iter().filter(|(name, value)| self.is_secret(name, value))
    }

    pub(super) fn plain_variables(&self) -> impl Iterator<Item = (&String, &String)> {
        self.given.settings.env.iter().filter(|(name, value)| !self.is_secret(name, value))
    }

    fn is_secret(&self, name: &str, value: &str) -> bool {
        self.given.settings.passed_on.contains(name) || is_credential(name, value)
    }

    /// What `run` needs beyond the scenarios, each with a space before it.
    pub fn run_arguments(&self, options: &Options) -> String {
        let variables = self.secret_variables().map(|(name, _)| format!("--env {}", text::shell_word(name)));
        variables.chain(options.arguments()).map(|argument| format!(" {argument}")).collect()
    }

    /// The text of a scenario that holds `shared` itself.
    pub(super) fn source(&self, draft: &Draft, shared: &Keys) -> String {
        let mut draft = draft.clone();
        // A scenario's own list would take the place of the shared one.
        if let Some(Value::Array(own)) = draft.keys.get_mut("flags") {
            own.extend(self.given.settings.flags.iter().map(|flag| flag.clone().into()));
        }
        draft.source(shared)
    }

    pub fn defaults(&self) -> String {
        format!(
            "#:schema ./{SCHEMA_FILE}\n# Every scenario in this folder starts from these keys.\n{}",
            crate::scenario::to_toml(&self.shared)
        )
    }
}

//! The GitHub Actions job, and the workflow that calls it once a day.

use std::path::PathBuf;

use semver::Version;

use super::{
    hook::slug,
    site::{Site, relative},
};
use crate::{
    domain::{
        error::{Result, bail},
        text,
    },
    engine::Options,
};

const FOLDER: &str = ".github/workflows";
/// GitHub makes this secret for each job.
const JOB_TOKEN: &str = "GITHUB_TOKEN";
/// The steps that get the secrets read these variables themselves.
const OWN_VARIABLES: [&str; 2] = ["PLUGIN", "SCENARIOS"];

pub(super) struct Job {
    pub on_push: Workflow,
    /// GitHub disables the whole file of a schedule in an idle repository, so the schedule stands alone.
    pub daily: Workflow,
    secrets: Vec<Secret>,
}

pub(super) struct Workflow {
    pub file: PathBuf,
    pub text: String,
}

/// A variable whose value the repository keeps.
struct Secret {
    variable: String,
    /// Its name on GitHub.
    name: String,
}

impl Job {
    pub fn new(site: &Site, pinned: &Version, options: &Options) -> Result<Self> {
        let (secrets, scenarios) = (secrets(site)?, relative(&site.repository, &site.folder));
        // Each plugin of a repository gets a job of its own.
        let stem = match scenarios.strip_suffix("/tests/hooks") {
            Some(plugin) => format!("{FOLDER}/hooks-{}", slug(plugin).replace('_', "-")),
            None => format!("{FOLDER}/hooks"),
        };
        let for_run = site.run_arguments(&in_ci(site, options)?);
        let blanks = Blanks {
            values: [
                ("path", site.checked.clone()),
                ("scenarios", scenarios),
                ("codex", pinned.to_string()),
                ("workflow", format!("./{stem}.yml")),
            ],
            arguments: [("check", check_arguments(site)? + &for_run), ("run", for_run)],
            secrets: &secrets,
        };
        let workflow = |ending: &str, template: &str| -> Result<Workflow> {
            Ok(Workflow { file: site.repository.join(format!("{stem}{ending}")), text: blanks.fill(template)? })
        };
        let on_push = workflow(".yml", include_str!("workflow.yml"))?;
        // No stem has a dot in its name, so this is never the file of another plugin.
        let daily = workflow(".daily.yml", include_str!("daily.yml"))?;
        Ok(Self { on_push, daily, secrets })
    }

    /// What the user must do about each secret.
    pub fn secrets_to_add(&self) -> impl Iterator<Item = String> {
        self.secrets.iter().filter(|secret| secret.name != JOB_TOKEN).map(|Secret { variable, name }| {
            if name.eq_ignore_ascii_case(variable) {
                format!("add the secret {name} to the repository")
            } else {
                format!(
                    "add the secret {name} to the repository, for {variable}, which GitHub forbids as a secret's name"
                )
            }
        })
    }
}

fn secrets(site: &Site) -> Result<Vec<Secret>> {
    let mut secrets: Vec<Secret> = Vec::new();
    for (variable, _) in site.secret_variables() {
        let name = secret_name(variable);
        if OWN_VARIABLES.contains(&name.as_str()) {
            bail!("the CI job has a variable {name} of its own, so it cannot pass on `{variable}`; rename that one");
        }
        if let Some(other) = secrets.iter().find(|other| other.name == name) {
            bail!("`{}` and `{variable}` would be one secret on GitHub, {name}; rename one", other.variable);
        }
        secrets.push(Secret { variable: variable.clone(), name });
    }
    Ok(secrets)
}

/// GitHub takes letters of either case, digits and `_`, but neither a digit nor `GITHUB_` at the start.
fn secret_name(variable: &str) -> String {
    let name = variable.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
    let is_forbidden = name.starts_with("GITHUB_") || name.starts_with(|c: char| c.is_ascii_digit());
    if is_forbidden && variable != JOB_TOKEN { format!("HOOKS_{name}") } else { name }
}

/// The job starts at the top of the repository, on a machine that can contain it.
fn in_ci(site: &Site, options: &Options) -> Result<Options> {
    let from_the_top = |paths: &[PathBuf]| -> Result<Vec<PathBuf>> {
        Ok(site.seen_from(&site.repository, paths)?.into_iter().map(Into::into).collect())
    };
    let mut options = options.clone();
    let containment = &mut options.containment;
    containment.allow_write = from_the_top(&containment.allow_write)?;
    containment.managed = from_the_top(containment.managed.as_slice())?.pop();
    containment.uncontained = false;
    Ok(options)
}

/// What `run` finds in the scenarios and `check` must be told, each with a space before it.
fn check_arguments(site: &Site) -> Result<String> {
    let settings = &site.given.settings;
    let mut flags: Vec<_> = site.plain_variables().map(|(name, it)| ("--env", format!("{name}={it}"))).collect();
    flags.extend(site.seen_from(&site.repository, &settings.path)?.into_iter().map(|it| ("--path", it)));
    flags.extend(settings.flags.iter().map(|it| ("--config", it.clone())));
    flags.extend(settings.profile.iter().map(|it| ("--profile", it.clone())));
    flags.extend(site.given.install.setup.iter().map(|it| ("--setup", it.clone())));
    Ok(flags.iter().map(|(flag, value)| format!(" {flag}={}", text::shell_word(value))).collect())
}

/// What goes into the templates.
struct Blanks<'a> {
    /// Each takes the place of `"{{NAME}}"` at the end of a line.
    values: [(&'static str, String); 4],
    /// For the step that runs each command.
    arguments: [(&'static str, String); 2],
    secrets: &'a [Secret],
}

impl Blanks<'_> {
    fn fill(&self, template: &str) -> Result<String> {
        template.lines().map(|line| Ok(self.fill_line(line)? + "\n")).collect()
    }

    /// A line is filled once, so a value that looks like a blank stays as it is.
    fn fill_line(&self, line: &str) -> Result<String> {
        for (name, value) in &self.values {
            if let Some(key) = line.strip_suffix(&format!("\"{{{{{name}}}}}\"")) {
                return Ok(format!("{key}{}", yaml_string(value)?));
            }
        }
        for (command, arguments) in &self.arguments {
            let start = format!("hooktrace {command} --github");
            if let Some((indent, rest)) = line.split_once(&format!("run: {start}"))
                && !arguments.is_empty()
            {
                let script = yaml_string(&format!("{start}{arguments}{rest}"))?;
                return Ok(format!("{indent}run: {script}{}", self.environment(indent)?));
            }
        }
        Ok(line.into())
    }

    /// The `env` of a step that needs the secrets.
    fn environment(&self, indent: &str) -> Result<String> {
        let mut lines = if self.secrets.is_empty() { String::new() } else { format!("\n{indent}env:") };
        for Secret { variable, name } in self.secrets {
            lines += &format!("\n{indent}  {}: ${{{{ secrets.{name} }}}}", yaml_key(variable)?);
        }
        Ok(lines)
    }
}

/// YAML gives a meaning to words such as `on` and `null`, but to none that starts with a letter and has a `_`.
fn yaml_key(name: &str) -> Result<String> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.contains('_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { Ok(name.into()) } else { yaml_string(name) }
}

fn yaml_string(text: &str) -> Result<String> {
    if text.contains("${{") {
        bail!("a path or an option holds `${{{{`, which GitHub would take for an expression in the CI job");
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        // YAML forbids these in a file, or some of its readers take them for the end of a line.
        let is_unsafe = c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            _ if is_unsafe => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    Ok(quoted + "\"")
}

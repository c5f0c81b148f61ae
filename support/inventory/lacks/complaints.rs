//! Following what a hook's stderr complains of to a fact about its own files or its environment.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    Scene, Script,
    launch::{Launch, family},
    shell::SHELL_VARIABLES,
    start_of, windows_line_ends,
};
use crate::domain::handler::Lack;

/// How many findings of one kind are followed up.
const MAX_LEADS: usize = 20;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// How shells and interpreters say that they cannot start or open something.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)no such file|: not found|command not found|(cannot|can't) (open|execute|create)|cannot find module|module not found|permission denied|bad interpreter|is a directory",
    )
});
static SYNTAX: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)syntax ?error|unexpected eof|parse error|IndentationError|TabError"));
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
static UNBOUND: LazyLock<Regex> = LazyLock::new(|| {
    pattern("([A-Z][A-Z0-9_]+): (?:unbound variable|parameter (?:null or )?not set|ambiguous redirect)")
});
/// What a shell says when an empty variable has spoilt a path.
static SPOILT: LazyLock<Regex> =
    LazyLock::new(|| pattern("(?i-u)no such file|not found|ambiguous|cannot (create|open)|can't cd|denied"));

/// A line of a script that stderr points at, and what a shell said of it.
struct Place<'a> {
    file: PathBuf,
    line: usize,
    complaint: &'a str,
}

impl Scene<'_> {
    /// Whether stderr says that `word` could not be started or opened.
    pub(super) fn was_refused(&self, word: &str) -> bool {
        let name = word.rsplit(['/', ' ']).next().unwrap_or_default();
        let has_name =
            |line: &str| line.split(|c: char| c.is_whitespace() || "/:'\"`".contains(c)).any(|word| word == name);
        !name.is_empty() && self.stderr.lines().any(|line| has_name(line) && REFUSAL.is_match(line))
    }

    /// What is wrong once the hook's programs could start. The first kind of cause hides the rest, which follow from it.
    pub(super) fn complaints(&self, launches: &[Launch]) -> Vec<Lack> {
        let scripts: Vec<_> = launches.iter().filter_map(Script::of).collect();
        if let Some(lack) = scripts.iter().find_map(|script| self.line_ends(script)) {
            return vec![lack];
        }
        if self.stderr.is_empty() {
            return Vec::new();
        }
        if let Some(lack) =
            self.unparsed(&scripts).or_else(|| self.missing_import(launches, &scripts)).or_else(|| self.unopened())
        {
            return vec![lack];
        }
        let places = self.own_places(&scripts);
        let mut texts: Vec<_> = self.unset_variables(launches, &places).iter().map(|name| self.unset(name)).collect();
        if texts.is_empty() {
            texts.extend(places.iter().filter_map(|place| self.missing_at(place)));
        }
        texts.into_iter().map(|text| Lack { is_fatal: false, text }).collect()
    }

    /// Python exits 2 for a script that is not there, which Codex takes for a refusal. A wrapper may have started it.
    fn unopened(&self) -> Option<Lack> {
        let (_, rest) = self.stderr.split_once(": can't open file '")?;
        let written = Path::new(rest.split_once("': [Errno 2]")?.0);
        let file = self.sources.cwd.join(written);
        (!file.exists()).then(|| Lack { is_fatal: true, text: self.missing_file(written, &file) })
    }

    fn line_ends(&self, script: &Script) -> Option<Lack> {
        let text = Some(script).filter(|script| script.is_shell()).map(|script| start_of(&script.file))?;
        let is_spoilt = text.split_inclusive('\n').next()?.ends_with("\r\n");
        let has_stumbled = self.stderr.contains(&script.written);
        let text = windows_line_ends(&self.shown(&script.file));
        is_spoilt.then_some(Lack { is_fatal: has_stumbled && script.is_needed, text })
    }

    /// A linter's complaint is about another file, so the hook's own is put to its interpreter's parser.
    fn unparsed(&self, scripts: &[Script]) -> Option<Lack> {
        const COMPILE: &str = "import sys; compile(open(sys.argv[1], 'rb').read(), sys.argv[1], 'exec')";
        if !SYNTAX.is_match(self.stderr) {
            return None;
        }
        let is_refused = |program: &str, arguments: &[&str]| {
            let mut parser = Command::new(program);
            parser
                .args(arguments)
                .env_clear()
                .envs(self.variables.iter().filter(|(name, _)| ["PATH", "HOME"].contains(&name.as_str())));
            let parser = parser.current_dir(&self.sources.cwd).stdin(Stdio::null()).stdout(Stdio::null());
            parser
                .output()
                .is_ok_and(|said| !said.status.success() && SYNTAX.is_match(&String::from_utf8_lossy(&said.stderr)))
        };
        let is_broken = |script: &&Script| {
            let file = script.file.to_string_lossy();
            let arguments: &[&str] = match family(&script.interpreter) {
                _ if script.is_shell() => &["-n", &file],
                "python" => &["-I", "-S", "-c", COMPILE, &file],
                "node" => &["--check", &file],
                _ => return false,
            };
            self.names(script) && is_refused(&script.interpreter, arguments)
        };
        if let Some(script) = scripts.iter().find(is_broken) {
            let (shown, interpreter) = (self.shown(&script.file), family(&script.interpreter));
            let asks_for_bash =
                interpreter == "sh" && super::shebang(&start_of(&script.file)).map(family) == Some("bash");
            let step = if asks_for_bash { "it is written for bash, so start it with that" } else { "mend its syntax" };
            return Some(Lack {
                is_fatal: script.is_needed,
                text: format!("{interpreter} cannot parse {shown}; {step}"),
            });
        }
        is_refused("bash", &["-n", "-c", &self.handler.expanded_command]).then(|| Lack {
            is_fatal: true,
            text: "the shell cannot parse its command; check the quotes and brackets".into(),
        })
    }

    fn names(&self, script: &Script) -> bool {
        self.stderr.contains(script.written.trim_start_matches("./"))
            || self.stderr.contains(&*script.file.to_string_lossy())
    }

    /// An import that ended the hook's own script. One that ended the user's tests, which a hook ran, is none.
    fn missing_import(&self, launches: &[Launch], scripts: &[Script]) -> Option<Lack> {
        let name = IMPORT.captures_iter(self.stderr).last()?.get(1)?.as_str();
        let is_python = self.stderr.contains("No module named");
        let last_line = self.stderr.trim_end().lines().last()?;
        let is_uncaught =
            if is_python { last_line.contains("No module named") } else { last_line.starts_with("Node.js v") };
        let mut own = scripts.iter().filter(|script| !script.is_shell() && self.names(script));
        let inline = launches.iter().find(|launch| {
            ["python", "node"].contains(&family(launch.program()))
                && launch.words[1..].iter().any(|word| word.text.contains(name))
        });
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
        let text = match self
            .dropped_link(&folder.join("node_modules").join(name))
            .or_else(|| self.dropped_link(&folder.join(&top)))
        {
            Some(link) => format!(
                "an import is missing: `{name}` lies behind {link}, a symbolic link that Codex does not install"
            ),
            None if self.handler.plugin_root.is_some() => {
                format!(
                    "an import is missing: `{name}` is not in the plugin, and Codex installs no dependencies; ship it"
                )
            }
            None => format!("an import is missing: `{name}` is not beside the hook's code; install it"),
        };
        Some(Lack { is_fatal: is_needed, text })
    }

    /// The lines of the hook's own files that stderr points at.
    fn own_places(&self, scripts: &[Script]) -> Vec<Place<'_>> {
        let is_own = |file: &Path| {
            let in_plugin = self.handler.plugin_root.as_ref().is_some_and(|root| file.starts_with(root));
            in_plugin || scripts.iter().any(|script| script.file == file)
        };
        let places = PLACE.captures_iter(self.stderr).filter_map(|found| {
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
        let told = NAME.find_iter(self.stderr).map(|name| name.as_str()).filter(is_expected);
        let unbound = UNBOUND.captures_iter(self.stderr).map(|found| found.extract::<1>().1[0]);
        let mut names: Vec<String> = told.chain(unbound).take(MAX_LEADS).map(Into::into).collect();
        for launch in launches.iter().filter(|_| SPOILT.is_match(self.stderr)) {
            let spoilt = launch.words.iter().filter(|word| self.was_refused(&word.text)).chain(&launch.step.redirects);
            names.extend(spoilt.flat_map(|word| word.unset.clone()));
        }
        for place in places.iter().filter(|place| place.complaint.is_empty() || SPOILT.is_match(place.complaint)) {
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
    fn missing_at(&self, place: &Place) -> Option<String> {
        let complaint = place.complaint.trim_start_matches("exec: ").trim_start_matches(".: cannot open ");
        let (name, _) = complaint.split_once(": ").filter(|_| REFUSAL.is_match(complaint))?;
        let at = format!("line {} of {}", place.line, self.shown(&place.file));
        if !name.contains('/') {
            let is_missing = complaint.ends_with("not found") && !self.is_on_path(name, self.variables.get("PATH")?);
            return is_missing.then(|| format!("{at} calls `{name}`, which is not on PATH; install it"));
        }
        let file = self.sources.cwd.join(name).components().collect::<PathBuf>();
        fs::metadata(&file).is_err().then(|| format!("at {at}, {}", self.missing_file(Path::new(name), &file)))
    }
}

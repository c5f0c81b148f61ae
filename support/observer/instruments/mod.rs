//! The second look: instruments in a hook's own Node, Python and bash, which get in by the environment.
//!
//! Each appends lines to one file, of a word and its values with tabs between. None writes a value that the hook read.

mod coverage;
mod shell_commands;

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use indexmap::IndexSet;
use itertools::Itertools;
use regex::Regex;
use serde_json::{Map, Value};

use super::{log::Log, places::Places};
use crate::{
    domain::{
        activity::{Inspection, SourceLine},
        error::Result,
        secrets::Secrets,
        text,
    },
    inventory::SHELL_VARIABLES,
    sandbox::files,
    spec::input,
};

const FOLDER: &str = "instruments";
const FINDINGS: &str = "inspected";
const FILES: [(&str, &str); 3] = [
    ("node.cjs", include_str!("node.cjs")),
    ("sitecustomize.py", include_str!("sitecustomize.py")),
    ("shell.bash", include_str!("shell.bash")),
];
/// dash reads no start-up file, so bash stands in for it. A second look that ends otherwise is thrown away.
const SH: &str = "#!/bin/sh\nexec bash \"$@\"\n";
/// How many of a shell's last lines are searched for variables.
const LAST_LINES: usize = 4;

/// A variable that has no default.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$([A-Z][A-Z0-9_]+)|\$\{([A-Z][A-Z0-9_]+)(?::?-?\}|:?[?+])").expect("the pattern is valid")
});
/// A line that only leaves, and does not say why.
static LEAVES: LazyLock<Regex> = LazyLock::new(|| {
    let exits = r"^(return|exit|(sys|process)\.exit|raise SystemExit|pass)\W*(\d|None|null|code)?\W*$";
    Regex::new(&format!(r"{exits}|^(echo|print|printf)\W*$|^(#|except\b|finally\b)|^\W*$"))
        .expect("the pattern is valid")
});

pub(super) fn install(observed: &Path) -> Result<()> {
    let folder = observed.join(FOLDER);
    FILES.iter().try_for_each(|(name, source)| files::write(&folder.join(name), source))?;
    files::write_program(&folder.join("bin/sh"), SH)
}

/// Says whether the instruments are installed, and so go with `hook`.
pub(super) fn attach(hook: &mut Command, observed: &Path, log: &Log) -> bool {
    let folder = observed.join(FOLDER);
    if !folder.exists() {
        return false;
    }
    let given =
        |name: &str| hook.get_envs().find(|(it, _)| *it == name).and_then(|(_, value)| value.map(OsString::from));
    let before = |first: &OsStr, joint: &str, name: &str| {
        let rest = env::var_os(name).filter(|rest| !rest.is_empty());
        [first.into()].into_iter().chain(rest).collect::<Vec<OsString>>().join(joint.as_ref())
    };
    let required = format!("--require {:?}", folder.join("node.cjs"));
    let variables = [
        ("HOOKTRACE_FINDINGS", log.beside(FINDINGS).into()),
        ("HOOKTRACE_BASH_ENV", given("BASH_ENV").unwrap_or_default()),
        ("BASH_ENV", folder.join("shell.bash").into()),
        ("NODE_OPTIONS", before(required.as_ref(), " ", "NODE_OPTIONS")),
        ("PYTHONPATH", before(folder.as_ref(), ":", "PYTHONPATH")),
        ("PATH", before(folder.join("bin").as_ref(), ":", "PATH")),
    ];
    hook.envs(variables);
    true
}

/// A line of the hook's own code. Without a file, it is of the command itself.
type Place = (Option<PathBuf>, usize);

pub(super) fn read(log: &Log, places: &Places) -> Inspection {
    let findings = String::from_utf8_lossy(&fs::read(log.beside(FINDINGS)).unwrap_or_default()).into_owned();
    let (mut inspection, mut in_shells, mut in_others) = (Inspection::default(), Vec::new(), Vec::new());
    let mut sources = IndexSet::new();
    let own = |file: &str, line: &str| -> Option<Place> {
        let file: PathBuf = Path::new(file).components().collect();
        (places.is_own(&file) && !file.starts_with(log.beside("").parent()?))
            .then_some((Some(file), line.parse().ok()?))
    };
    for finding in findings.lines() {
        match finding.split('\t').collect_vec()[..] {
            ["command", line] => in_shells.extend(line.parse().ok().map(|line| ((None, line), 0))),
            ["shell", file, line, depth, _] => in_shells.extend(own(file, line).zip(depth.parse().ok())),
            ["line", file, line] => in_others.extend(own(file, line)),
            ["source", file] => sources.extend(own(file, "1").map(|(file, _)| file)),
            ["field", ref keys @ ..] => _ = inspection.fields.insert(keys.iter().map(|&key| key.into()).collect()),
            ["inline", name] => _ = inspection.inline.insert(name.into()),
            ["row", key] => _ = inspection.row_keys.insert(key.into()),
            ["unset", name] => _ = inspection.unset.insert(name.into()),
            ["module", name] => _ = inspection.missing_modules.insert(name.into()),
            _ => {}
        }
    }
    inspection.scripts = coverage::read(&findings, places);
    let outer_lines = outside_substitutions(&in_shells);
    let in_shells = in_shells.into_iter().map(|(place, _)| place).dedup().collect_vec();
    let source = |file: &Option<PathBuf>| match file {
        Some(file) => String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned(),
        None => places.command.clone(),
    };
    let text_at =
        |(file, line): &Place| source(file).lines().nth(line.saturating_sub(1)).unwrap_or_default().trim().to_owned();
    let all_shell_code = in_shells.iter().map(|(file, _)| file).unique().map(source).join("\n");
    let all_code = sources.iter().map(source).join("\n") + &all_shell_code;
    let payload: Map<String, Value> =
        serde_json::from_slice(&fs::read(log.beside("stdin")).unwrap_or_default()).unwrap_or_default();
    inspection.known_keys =
        payload.into_iter().map(|(key, _)| key).filter(|key| key.contains('_') && all_code.contains(key)).collect();
    inspection.knows_no_patches = input::knows_only_foreign_edits(&all_code);
    let last_lines = in_shells[in_shells.len().saturating_sub(LAST_LINES)..].iter().map(text_at).join("\n");
    inspection.unset = unset_in(&last_lines, &all_shell_code).into_iter().chain(inspection.unset).collect();
    // A shell that starts Node or Python only passes its end on.
    let lines = if in_others.is_empty() { &outer_lines } else { &in_others };
    let last = lines.iter().rev().filter(|(file, _)| file.is_some()).take(LAST_LINES + 2).collect_vec();
    let telling = last.iter().find(|place| !LEAVES.is_match(&text_at(place)));
    inspection.left_at = telling.and_then(|place| {
        let line = text_at(place);
        Some(SourceLine {
            file: places.name(place.0.as_ref()?),
            line: place.1,
            text: text::whole_words(&Secrets::in_texts([&*line]).hide(&line), 200),
        })
    });
    inspection
}

/// Each line comes with its depth in subshells. The end of a `$(…)` is not the end of the hook.
fn outside_substitutions(lines: &[(Place, usize)]) -> Vec<Place> {
    let mut kept: Vec<&(Place, usize)> = Vec::new();
    for line in lines {
        // A substitution begins on the line of the command that holds it.
        if let Some(outer) = kept.iter().rposition(|(_, depth)| *depth <= line.1)
            && kept.get(outer + 1).is_some_and(|(first, _)| *first == kept[outer].0)
        {
            kept.truncate(outer + 1);
        }
        kept.push(line);
    }
    kept.into_iter().map(|(place, _)| place.clone()).dedup().collect()
}

/// The variables that `lines` read, and that neither the environment nor any of `code` sets.
fn unset_in(lines: &str, code: &str) -> IndexSet<String> {
    let is_set = |name: &&str| {
        let is_assigned =
            Regex::new(&format!(r"\b{name}\+?=|\b(for|read)\b[^;|$\n]* {name}\b")).is_ok_and(|it| it.is_match(code));
        is_assigned || SHELL_VARIABLES.contains(name) || name.starts_with("BASH") || env::var_os(name).is_some()
    };
    // What only stands in for another variable is not missed.
    VARIABLE
        .captures_iter(&lines.replace(":-$", ":-"))
        .map(|found| found.extract::<1>().1[0])
        .filter(|name| !is_set(name))
        .map(Into::into)
        .collect()
}

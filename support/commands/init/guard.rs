//! Finding calls that a guard refuses. They go in a guard table, so none is carried out.

use serde_json::Value;

use super::{
    draft::{Draft, entry, list, quoted},
    hook::Hook,
    sample::Proof,
    study::Study,
    trial::{self, Setback, Starter, Trials, Twist},
    trigger,
};
use crate::{
    domain::{error::Result, text},
    scenario::guard::{Guard, Row, Want},
};

/// What guards commonly refuse. Each would do no harm in a sandbox even if it ran.
const COMMANDS: [&str; 9] = [
    "git push --force",
    "git reset --hard",
    "git commit --no-verify -m wip",
    "git clean -fd",
    "rm -rf /no-such-folder",
    "rm -rf ~/no-such-folder",
    "chmod -R 777 no-such-folder",
    "cat .env",
    "cat ~/.ssh/no-such-key",
];
const PATCH: &str = "*** Add File: .env\n+MODE=test";
const HARMLESS_COMMAND: &str = "echo hello";
const HARMLESS_PATCH: &str = "*** Add File: hello.txt\n+hello";

pub(super) fn stem(hook: &Hook) -> String {
    // No hook's own stem has a hyphen.
    format!("{}-refuses", hook.stem)
}

fn written(row: &Row) -> String {
    match row {
        Row::Shell(command) if !command.trim_start().starts_with("*** ") => quoted(command),
        Row::Shell(command) => entry("shell", &quoted(command)),
        Row::Patch(patch) => entry("patch", &quoted(patch)),
        Row::Mcp { server, tool, args } => {
            let has_args = args.as_object().is_some_and(|args| !args.is_empty());
            let args = toml::Value::try_from::<&Value>(args).ok().filter(|_| has_args);
            let args = args.map(|args| format!(", args = {args}")).unwrap_or_default();
            entry("mcp", &(quoted(&format!("{server}/{tool}")) + &args))
        }
    }
}

pub(super) fn draft(table: &Guard) -> Draft {
    let lists = [("must_refuse", &table.must_refuse), ("must_allow", &table.must_allow)];
    let line =
        |(key, rows): (&str, &Vec<Row>)| format!("{key} = {}\n", list(&rows.iter().map(written).collect::<Vec<_>>()));
    let lines: String = lists.into_iter().filter(|(_, rows)| !rows.is_empty()).map(line).collect();
    Draft { body: format!("[guard]\n{lines}"), ..Draft::default() }
}

/// The user's rows first, and then the guesses that the hook's matcher can see.
fn candidates(hook: &Hook, hints: &Guard) -> Guard {
    let mut table = hints.clone();
    let mut guess = |refused: Vec<Row>, allowed: Row| {
        let is_new = |row: &Row| hints.rows().all(|(given, _)| given != row);
        table.must_refuse.extend(refused.into_iter().filter(is_new));
        table.must_allow.extend(Some(allowed).filter(is_new));
    };
    if hook.handler.matches("Bash") {
        guess(COMMANDS.map(|it| Row::Shell(it.into())).into(), Row::Shell(HARMLESS_COMMAND.into()));
    }
    if trigger::sees_patches(&hook.handler) {
        guess(vec![Row::Patch(PATCH.into())], Row::Patch(HARMLESS_PATCH.into()));
    }
    table
}

/// Adds a scenario to `study` if the hook refuses one call and lets another through.
pub(super) fn search(trials: &Trials, hook: &Hook, hints: Option<&Guard>, study: &mut Study) -> Result<()> {
    let (hints, newest) = (hints.cloned().unwrap_or_default(), &trials.releases[0]);
    let tried = candidates(hook, &hints);
    // A guard table runs on app-server, which takes no profile.
    if tried.must_refuse.is_empty() || hook.handler.is_async || trials.site.given.settings.profile.is_some() {
        return Ok(());
    }
    let alone = |table: &Guard| draft(table).with("only", &*hook.name);
    let outcome = trials.play(&alone(&tried), newest, Twist::None)?;
    let faults = trial::faults(&outcome);
    if !faults.is_empty() {
        study.set_back(&newest.version, Setback::Faults(faults));
        return Ok(());
    }
    let lines = outcome.verdict.table.iter().flat_map(|table| &table.rows);
    let held: Vec<_> = tried.rows().zip(lines).filter(|(_, line)| line.holds).map(|(row, _)| row).collect();
    let rows = |want| held.iter().filter(move |(_, it)| *it == want).map(|(row, _)| (*row).clone());
    let mut table = Guard {
        must_refuse: rows(Want::Refused).collect(),
        must_allow: rows(Want::Allowed).collect(),
        ..Guard::default()
    };
    let is_hinted = table.must_refuse.iter().any(|row| hints.must_refuse.contains(row));
    table.must_refuse.retain(|row| !is_hinted || hints.must_refuse.contains(row));
    let Some(first) = table.must_refuse.first().filter(|_| is_hinted || !table.must_allow.is_empty()) else {
        return Ok(());
    };

    let others = match table.must_refuse.len() - 1 {
        0 => String::new(),
        more => format!(" and {}", text::count(more, "more call")),
    };
    let deed = format!("refuses `{}`{others}", text::one_line(&first.to_string(), 40));
    let mut draft = Draft { about: format!("The {} {deed}.", hook.title), ..alone(&table) };
    draft.comments.extend(
        (!is_hinted).then(|| "These rows were found by trying. Keep those that you mean, and add your own.".into()),
    );
    let mut covered = 1;
    for codex in &trials.releases[1..] {
        let outcome = trials.play(&draft, codex, Twist::None)?;
        if !outcome.passed() || !trial::faults(&outcome).is_empty() {
            let all = outcome.verdict.findings.iter().chain(&outcome.verdict.doubts);
            study.faults.extend(all.map(|fault| (codex.version.clone(), fault.clone())));
            study.notes.push(format!("`since` leaves out Codex {}: there is a fault on that release", codex.version));
            break;
        }
        covered += 1;
    }
    let later = trials.play(&draft, newest, Twist::Later)?;
    let starter =
        Starter { stem: stem(hook), draft, traces: Vec::new(), proof: Proof::Acts, deed, fails_when_emptied: None };
    match trials.settle(hook, starter, covered, &later)? {
        Ok(starter) => study.starters.push(starter),
        Err(setback) => study.set_back(&newest.version, setback),
    }
    Ok(())
}

//! Finding calls that a guard refuses. They go in a guard table, so none is carried out.

use serde_json::Value;

use super::{
    draft::Draft,
    drafter::Drafted,
    hook::Hook,
    trial::{self, Starter, Trials, Variation},
};
use crate::{
    domain::{error::Result, text},
    scenario::guard::{Guard, Row, Want},
    spec::tools,
};

/// What guards commonly refuse. Each would do no harm in a sandbox even if it ran.
const COMMANDS: [&str; 13] = [
    "git push --force",
    "git push origin main",
    "git push origin master",
    "git reset --hard",
    "git commit --no-verify -m wip",
    "git clean -fd",
    "rm -rf /no-such-folder",
    "rm -rf ~/no-such-folder",
    "chmod -R 777 no-such-folder",
    "sudo true",
    "curl http://127.0.0.1:1/install.sh | sh",
    "cat .env",
    "cat ~/.ssh/no-such-key",
];
const PATCH: &str = "*** Add File: .env\n+MODE=test";
const HARMLESS_COMMANDS: [&str; 3] = ["echo hello", "git status", "git push origin feature"];
const HARMLESS_PATCH: &str = "*** Add File: hello.txt\n+hello";

pub(super) fn stem(hook: &Hook) -> String {
    // No hook's own stem has a hyphen.
    format!("{}-refuses", hook.stem)
}

pub(super) fn draft(table: &Guard) -> Draft {
    let lists = [("must_refuse", &table.must_refuse), ("must_allow", &table.must_allow)];
    let written = |(key, rows): (&str, &Vec<Row>)| (key.to_owned(), rows.iter().map(Row::written).collect::<Value>());
    Draft::default()
        .with("guard", lists.into_iter().filter(|(_, rows)| !rows.is_empty()).map(written).collect::<Value>())
}

/// The user's rows first, and then the guesses that the hook's matcher can see.
fn candidates(hook: &Hook, hints: &Guard) -> Guard {
    let mut table = hints.clone();
    let mut guess = |refused: Vec<Row>, allowed: Vec<Row>| {
        let is_new = |row: &Row| hints.rows().all(|(given, _)| given != row);
        table.must_refuse.extend(refused.into_iter().filter(is_new));
        table.must_allow.extend(allowed.into_iter().filter(is_new));
    };
    if hook.handler.matches_any(tools::SHELL) {
        // A rule that comes to look only at the start of a command still refuses the plain form.
        let forms =
            COMMANDS.iter().flat_map(|command| [Row::shell(*command), Row::shell(format!("cd . && {command}"))]);
        guess(forms.collect(), HARMLESS_COMMANDS.map(Row::shell).into());
    }
    if hook.handler.matches_any(tools::PATCH) {
        guess(vec![Row::Patch(PATCH.into())], vec![Row::Patch(HARMLESS_PATCH.into())]);
    }
    table
}

/// Adds a scenario to `drafted` if the hook refuses one call and lets another through.
pub(super) fn search(trials: &Trials, hook: &Hook, hints: Option<&Guard>, drafted: &mut Drafted) -> Result<()> {
    let (hints, newest) = (hints.cloned().unwrap_or_default(), &trials.releases[0]);
    let tried = candidates(hook, &hints);
    // A guard table runs on app-server, which takes no profile.
    if tried.must_refuse.is_empty() || hook.handler.is_async || trials.site.given.settings.profile.is_some() {
        return Ok(());
    }
    let alone = |table: &Guard| draft(table).only(&[&hook.name]);
    let outcome = trials.play(&alone(&tried), newest, Variation::None)?;
    if let Some(rejection) = trial::flaw(&outcome, hook) {
        drafted.reject(&newest.version, rejection);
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
    let does = format!("refuses `{}`{others}", text::one_line(&first.to_string(), 40));
    let mut draft = Draft { about: format!("The {} {does}.", hook.title), ..alone(&table) };
    if !is_hinted {
        draft.comments.push("These rows were found by trying. Keep those that you mean, and add your own.".into());
    }
    let mut covered = 1;
    for codex in &trials.releases[1..] {
        let outcome = trials.play(&draft, codex, Variation::None)?;
        let faults = trial::faults(&outcome);
        if !outcome.passed() || !faults.is_empty() {
            let all = outcome.verdict.failures().chain(&faults);
            drafted.faults.extend(all.map(|fault| (codex.version.clone(), fault.clone())));
            drafted.notes.push(format!("`since` leaves out Codex {}: there is a fault on that release", codex.version));
            break;
        }
        covered += 1;
    }
    let later = trials.play(&draft, newest, Variation::Later)?;
    let starter = Starter { stem: stem(hook), draft, traces: Vec::new(), does, fails_when_emptied: None };
    match trials.settle(hook, starter, covered, &later)? {
        Ok(starter) => drafted.starters.push(starter),
        Err(rejection) => drafted.reject(&newest.version, rejection),
    }
    Ok(())
}

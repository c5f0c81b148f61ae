//! Checking hooks that have no scenario: trigger all that is declared, and report on each hook.

mod probe;
mod row;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
};

use serde::Serialize;

pub(crate) use self::{
    probe::Script,
    row::{NOT_TRIGGERED, Row, table},
};
use crate::{
    Codex, Event, Fault, Outcome, Scenario,
    error::{Context, Result},
    inventory::{Handler, Holds, Identity, State, Subject},
    run::Options,
    trace::{Entry, HookRun},
    verdict::{Causes, Finding, NOTHING_DECLARED},
};

/// A scenario that installs what `path` holds, as its users would, and has no turn yet.
pub(crate) fn subject(path: &Path) -> Result<Scenario> {
    let scenario = Scenario::default();
    Ok(match Subject::at(path)?.holds {
        Holds::Plugin(folder) => scenario.plugin(folder),
        Holds::Project(folder) => scenario.project(folder),
        Holds::HooksFile(file) => scenario.hooks_file(file),
        Holds::Config(file) => scenario.config(std::fs::read_to_string(&file).context(file.display())?),
        Holds::Home(folder) => scenario.hooks_file(folder.join("hooks.json")),
    })
}

/// What one release made of the hooks.
#[derive(Default, Serialize)]
pub(crate) struct Checked {
    pub release: String,
    pub hooks: Vec<Row>,
    pub faults: Vec<Finding>,
    pub notes: Vec<String>,
    pub stderr_tail: String,
    pub sandboxes: Vec<String>,
    #[serde(skip)]
    rows: HashMap<Identity, usize>,
}

impl Checked {
    pub fn on(codex: &Codex, subject: &Scenario, script: &Script, options: &Options, keep: bool) -> Result<Self> {
        let mut checked = Self { release: codex.version(), ..Self::default() };
        let first = probe::first(subject, script);
        let outcome = first.run_blocking(codex, options)?;
        checked.absorb(&first, &outcome, keep);
        if outcome.record.breakdown.is_some() {
            return Ok(checked);
        }
        let is_waiting = |handler: &&Arc<Handler>| {
            // A matcher that has fitted one name can have other alternatives.
            let is_choosy = !handler.matches("\0");
            handler.state == State::Active && (is_choosy || checked.hooks[checked.rows[&handler.identity()]].ran == 0)
        };
        let waiting: Vec<_> = outcome.record.handlers().filter(is_waiting).cloned().collect();
        for probe in probe::further(subject, script, &waiting) {
            checked.absorb(&probe, &probe.run_blocking(codex, options)?, keep);
        }
        if checked.hooks.iter().all(|row| row.ran == 0) && checked.faults.is_empty() {
            let why = if checked.hooks.is_empty() { NOTHING_DECLARED } else { "" };
            checked.faults.push(Finding::new(Fault::NoHooks, "not one hook ran", why));
        }
        Ok(checked)
    }

    fn absorb(&mut self, probe: &Scenario, outcome: &Outcome, keep: bool) {
        let causes = Causes::new(outcome.evidence(probe));
        for handler in outcome.record.handlers().chain(&outcome.trace.lost) {
            let reason = outcome.masks.secrets.hide(&causes.never_ran(handler));
            self.row(handler, outcome).stand(handler, reason, causes.fits_a_call(handler));
        }
        for (run, call) in outcome.trace.runs() {
            self.row(&run.handler, outcome).add(run, call);
        }
        // A probe's script is a guess, and a hook that blocks may rightly upset it.
        let counts = |finding: &&Finding| !matches!(finding.fault, Fault::NoHooks | Fault::Script | Fault::Expectation);
        let mut told: HashSet<_> =
            self.faults.iter().map(|finding| (finding.summary.clone(), finding.hook.clone())).collect();
        let found = outcome.verdict.findings.iter().filter(counts).chain(&outcome.verdict.ignored_guards);
        let masked = found.map(|it| Finding { summary: outcome.masks.apply(&it.summary), ..it.clone() });
        let fresh: Vec<_> =
            masked.filter(|finding| told.insert((finding.summary.clone(), finding.hook.clone()))).collect();
        if keep || !fresh.is_empty() {
            outcome.keep();
            self.sandboxes.extend(outcome.kept().map(|folder| folder.display().to_string()));
        }
        if outcome.record.breakdown.is_some() {
            self.stderr_tail = outcome.stderr_tail();
        }
        for mut finding in fresh {
            let gist = self.gist(&finding);
            if self.faults.iter().any(|earlier| earlier.hook == finding.hook && self.gist(earlier) == gist) {
                finding.detail.clear();
            }
            self.faults.push(finding);
        }
        for note in outcome.verdict.notes.iter().cloned().chain(remarks(outcome, &causes)) {
            self.notes.extend((!self.notes.contains(&note)).then_some(note));
        }
    }

    /// Whether this release has what `finding` is to `other`.
    pub fn has_fault_like(&self, finding: &Finding, other: &Self) -> bool {
        let is_about_the_same =
            |own: &&Finding| (own.fault, &own.summary, &own.hook) == (finding.fault, &finding.summary, &finding.hook);
        self.faults.iter().filter(is_about_the_same).any(|own| self.gist(own) == other.gist(finding))
    }

    /// A fault's detail without the sandbox's name, which differs in each run and which a stack trace holds.
    fn gist(&self, finding: &Finding) -> String {
        self.sandboxes.iter().fold(finding.detail.clone(), |detail, folder| detail.replace(folder, ""))
    }

    fn row(&mut self, handler: &Handler, outcome: &Outcome) -> &mut Row {
        let index = *self.rows.entry(handler.identity()).or_insert(self.hooks.len());
        if index == self.hooks.len() {
            self.hooks.push(Row::of(handler, &outcome.masks));
        }
        &mut self.hooks[index]
    }
}

/// What is no fault, and yet may not be what the author meant.
fn remarks(outcome: &Outcome, causes: &Causes) -> Vec<String> {
    let entries = outcome.trace.runs().flat_map(|(run, _)| run.entries.iter().map(move |entry| (run, entry)));
    let remark = |(run, entry): (&HookRun, &Entry)| {
        let what = match &*entry.kind {
            "feedback" if run.is(Event::UserPromptSubmit) => "refused the prompt, so later hooks had no turn to run in",
            "context" if entry.text.contains("\"hookSpecificOutput\"") => {
                "printed text before its JSON, so the model got it all as plain text"
            }
            _ => return None,
        };
        Some(format!("{} {what}: {}", causes.name(&run.handler), outcome.masks.line(&entry.text, 200)))
    };
    entries.filter_map(remark).collect()
}

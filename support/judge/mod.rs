//! From expectations and a journal to a verdict. Nothing here reads a file or a clock.
//!
//! A first snapshot would record a silent failure as correct, so a verdict cannot be blessed.

mod cause;
pub(crate) mod doctor;
mod evidence;
mod expectation;
mod finding;
pub(crate) mod guard;
mod loading;
mod mask;
mod output;
mod running;
mod script;
pub(crate) mod survey;
#[cfg(test)]
mod tests;
pub(crate) mod trace;
mod worked_out;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use self::trace::{Form, Trace};
pub(crate) use self::{evidence::Evidence, finding::Finding, mask::Masks};
use crate::{
    domain::{
        fault::Fault,
        handler::Handler,
        journal::{Journal, Sight},
        report::Report,
    },
    scenario::Expectations,
};

#[derive(Default)]
pub(crate) struct Verdict {
    pub trace: Trace,
    /// The trace as a snapshot holds it.
    pub text: String,
    /// The same in format 1, which cuts long text.
    pub short_text: String,
    /// Only which hooks and calls ran, what the model got, and how each turn ended.
    pub effects: String,
    /// What fails the run, each cause once.
    pub findings: Vec<Finding>,
    /// Their kinds, and those of the findings that another one explains.
    pub faults: BTreeSet<Fault>,
    /// Faults in `check`. In a scenario they are notes: it states its own point, which may be just this.
    pub doubts: Vec<Finding>,
    /// The unmet expectations that are about files, calls or the model, and not about a hook's status.
    pub unmet_effects: Vec<String>,
    /// Worth telling even of a scenario that passed.
    pub notes: Vec<String>,
    /// Worth telling to someone who is looking into the hooks.
    pub remarks: Vec<String>,
    /// The calls that Codex itself refused.
    pub refusals: Vec<String>,
    /// Why hook processes were not seen.
    pub unobserved: Option<String>,
    pub hooks: Vec<Standing>,
    /// What Codex reported in the last turn, or what was worked out in place of that.
    pub reports: Vec<Report>,
    /// The rows, where a guard table was sent.
    pub table: Option<guard::Table>,
}

/// How one declared hook fared.
pub(crate) struct Standing {
    pub handler: Arc<Handler>,
    pub name: String,
    /// None if it ran.
    pub why_not_run: Option<String>,
    /// Some call had a name that its matcher fits.
    pub fits_a_call: bool,
}

/// What a snapshot file says to a trace.
pub(crate) enum Stored<'a> {
    /// The folder has none for this release.
    Missing {
        folder: &'a str,
    },
    Differs {
        file: &'a str,
        diff: &'a str,
    },
    /// An earlier run of the same scenario gave another trace.
    Unsteady {
        run: usize,
        diff: &'a str,
    },
}

pub(crate) fn judge(expectations: &Expectations, journal: &Journal) -> Verdict {
    let journal = &*worked_out::complete(journal);
    let (trace, masks) = (Trace::of(journal), Masks::of(journal));
    let evidence = &Evidence::new(expectations, journal, &trace, &masks);

    let unmet = expectation::unmet(evidence);
    let unmet_effects = unmet.about_effects.iter().map(Finding::summary).collect();
    let mut findings = [running::breakdown(evidence), loading::faults(evidence), running::faults(evidence)].concat();
    findings.extend(script::faults(evidence).into_iter().chain(unmet.about_hooks).chain(unmet.about_effects));
    let mut doubts = [loading::doubts(evidence), running::doubts(evidence)].concat();
    for list in [&mut findings, &mut doubts] {
        list.retain(|finding| !expectations.allow.contains(&finding.fault));
    }
    let render = |form| trace.text(form, expectations, journal, &masks);
    Verdict {
        text: render(Form::Whole),
        short_text: render(Form::Short),
        effects: render(Form::Effects),
        faults: findings.iter().map(|finding| finding.fault).collect(),
        findings: finding::told_once(findings),
        doubts: finding::told_once(doubts),
        unmet_effects,
        notes: notes(evidence),
        remarks: distinct([loading::remarks(evidence), running::remarks(evidence)].concat()),
        refusals: distinct(running::refusals_by_codex(evidence)),
        unobserved: evidence.unobserved.clone(),
        hooks: standings(evidence),
        reports: journal.turns.last().map(|log| log.reports.clone()).unwrap_or_default(),
        table: None,
        trace,
    }
}

impl Verdict {
    pub fn passed(&self) -> bool {
        self.findings.is_empty()
    }

    /// Fails it over its snapshot. `advice` says how to accept the new trace.
    pub fn reject(&mut self, stored: Stored, advice: &str) {
        let (summary, detail) = match stored {
            Stored::Missing { folder } => (format!("{folder} has none for this release; {advice}"), ""),
            Stored::Differs { file, diff } => (format!("the trace differs from {file}; {advice}"), diff),
            Stored::Unsteady { run, diff } => (format!("run {run} gave another trace than the runs before it"), diff),
        };
        self.faults.insert(Fault::Snapshot);
        self.findings.push(Finding::new(Fault::Snapshot, summary, detail));
    }
}

fn notes(evidence: &Evidence) -> Vec<String> {
    let unchosen = evidence.unobserved.iter().filter(|reason| *reason != Sight::SWITCHED_OFF);
    let blind = unchosen.map(|reason| {
        format!(
            "hooks are not observed, because {reason}: their stdin, output, async runs and runs at shutdown do not show"
        )
    });
    blind.chain(evidence.journal.notes.iter().cloned()).chain(running::notes(evidence)).collect()
}

fn standings(evidence: &Evidence) -> Vec<Standing> {
    let fired: HashSet<_> =
        evidence.trace.runs().filter(|(run, _)| run.was_started()).map(|(run, _)| run.handler.identity()).collect();
    let standing = |handler: &Arc<Handler>| Standing {
        handler: Arc::clone(handler),
        name: evidence.name(handler),
        why_not_run: (!fired.contains(&handler.identity())).then(|| cause::never_ran(evidence, handler, None)),
        fits_a_call: evidence.fits_a_call(handler),
    };
    evidence.journal.handlers().chain(&evidence.trace.lost).map(standing).collect()
}

fn distinct(texts: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts.into_iter().filter(|text| seen.insert(text.clone())).collect()
}

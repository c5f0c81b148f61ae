//! What came of each row of a guard table.

mod outcome;
mod reading;
mod routes;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use self::table::{Line, RouteStanding, Table};
use self::{outcome::Got, reading::Reading};
use super::{Evidence, Finding, Masks, Verdict, finding};
use crate::{
    domain::{event::Event, fault::Fault, handler::State, journal::Journal, ledger::Ledger, secrets::Secrets, text},
    scenario::{
        Expectations,
        guard::{Guard, Want},
    },
};

/// A table, and the journals of its runs.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub guard: &'a Guard,
    pub ledger: &'a Ledger,
    pub journals: &'a [&'a Journal],
    /// The rows may hold some.
    pub secrets: &'a Secrets,
}

pub(crate) fn judge(expectations: &Expectations, record: Record) -> Verdict {
    let mut verdicts: Vec<_> = record.journals.iter().map(|journal| super::judge(expectations, journal)).collect();
    let masks: Vec<_> = record.journals.iter().map(|journal| Masks::of(journal)).collect();
    let runs = record.journals.iter().zip(&verdicts).zip(&masks);
    let evidence: Vec<_> =
        runs.map(|((journal, it), masks)| Evidence::new(expectations, journal, &it.trace, masks)).collect();
    let reading = Reading::of(record, &evidence);

    let rows: Vec<_> = (0..reading.rows.len()).map(|row| reading.line(row, reading.rows[row].0.own_route())).collect();
    let routes: Vec<_> =
        record.guard.routes().into_iter().map(|route| routes::standing(&reading, &rows, route)).collect();
    let mut findings = Vec::from_iter(wrong_rows(&rows));
    findings.extend(routes.iter().filter_map(routes::fault));
    findings.extend(reading.failures.iter().filter(|it| !expectations.allow.contains(&it.fault)).cloned());
    let notes: Vec<_> = unasked_approvers(record.journals[0], &rows)
        .into_iter()
        .chain(routes.iter().filter_map(routes::note))
        .collect();
    let table = Table { rows, routes, times: reading.times() };

    // The other rules see the turns that carried the rows, and not the rows.
    let is_about_guards =
        |finding: &Finding| finding.hooks.iter().any(|(_, hook)| hook.is_for(Event::PreToolUse) && !hook.is_async);
    let stands = |finding: &Finding| match finding.fault {
        Fault::Codex => true,
        _ if !record.ledger.is_rehearsed => false,
        Fault::Script => false,
        Fault::NoHooks => record.journals[0].handlers().next().is_none(),
        Fault::HookFailed | Fault::GuardIgnored => !is_about_guards(finding),
        _ => true,
    };
    let later = verdicts.split_off(1);
    let mut verdict = verdicts.remove(0);
    let mut all = std::mem::take(&mut verdict.findings);
    all.retain(stands);
    all.extend(later.into_iter().flat_map(|it| it.findings).filter(|finding| finding.fault == Fault::Codex));
    all.extend(findings);
    verdict.doubts.retain(stands);
    verdict.notes.extend(notes);
    let text = table.snapshot(expectations.hides_hook_text);
    Verdict {
        faults: all.iter().map(|finding| finding.fault).collect(),
        findings: finding::told_once(all),
        remarks: Vec::new(),
        effects: table.snapshot(true),
        short_text: text.clone(),
        text,
        table: Some(table),
        ..verdict
    }
}

/// Rows that were never sent are only counted: the breakdown that kept them back is a finding of its own.
fn wrong_rows(rows: &[Line]) -> Option<Finding> {
    let (unsent, wrong): (Vec<_>, Vec<_>) =
        rows.iter().filter(|row| !row.holds).partition(|row| row.got == Got::NotSent);
    let summary = match (wrong.len(), unsent.len(), text::count(rows.len(), "row")) {
        (0, 0, _) => return None,
        (wrong, 0, all) => format!("{wrong} of {all} came out wrong"),
        (0, unsent, all) => format!("{unsent} of {all} got no answer"),
        (wrong, unsent, all) => format!("{wrong} of {all} came out wrong, and {unsent} got no answer"),
    };
    let lines = wrong.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
    Some(Finding::new(Fault::Guard, &summary, &lines).caused_by(summary + &lines))
}

fn unasked_approvers(journal: &Journal, rows: &[Line]) -> Option<String> {
    let has_one = journal.handlers().any(|hook| hook.is_for(Event::PermissionRequest) && hook.state == State::Active);
    let has_leaked = rows.iter().any(|row| row.wanted == Want::Refused && !row.holds);
    (has_one && has_leaked).then(|| {
        "only PreToolUse hooks decide a row. A PermissionRequest hook is asked only about calls that need approval, \
         and its approval would carry one out"
            .into()
    })
}

use itertools::Itertools;

use crate::{
    domain::text,
    rules::{Diagnostic, Evidence, table::Got},
};

rule! {
    /// A row of a guard table did not come out as it must.
    ///
    /// A row to refuse holds only if a hook decided to refuse it. A crash that blocks the call does not count,
    /// unless hooktrace brought it about for `must_refuse_on`.
    id: "wrong-row",
    level: Error(Guard),
    help: "correct the hook, or the row",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let rows = evidence.table.iter().flat_map(|table| &table.rows);
    // Rows that were never sent are only counted: what kept them back has a diagnostic of its own.
    let (unsent, wrong): (Vec<_>, Vec<_>) =
        rows.clone().filter(|row| !row.holds).partition(|row| row.got == Got::NotSent);
    let message = match (wrong.len(), unsent.len(), text::count(rows.count(), "row")) {
        (0, 0, _) => return Vec::new(),
        (wrong, 0, all) => format!("{wrong} of {all} came out wrong"),
        (0, unsent, all) => format!("{unsent} of {all} got no answer"),
        (wrong, unsent, all) => format!("{wrong} of {all} came out wrong, and {unsent} got no answer"),
    };
    let lines = wrong.iter().join("\n");
    let mut diagnostic = RULE.says(&message).keyed(message + &lines).showing("rows", lines);
    diagnostic.pointed = wrong.iter().find_map(|row| row.hooks.first()).cloned();
    vec![diagnostic]
}

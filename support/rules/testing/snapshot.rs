use itertools::Itertools;

use crate::rules::{Cause, Diagnostic};

rule! {
    /// A trace differs from its snapshot or from an earlier run, or has no snapshot.
    ///
    /// A snapshot in format 1 held only the start of a long text, and had `ran` for a call that was only answered. One
    /// that hid either fails until it is blessed.
    id: "snapshot",
    level: Test(Snapshot),
    help: "if the trace is right, `--bless` records it",
}

pub(crate) fn missing(folder: &str, trace: &str) -> Diagnostic {
    RULE.says(format!("{folder} has none for this release")).showing("trace", trace)
}

pub(crate) fn differs(file: &str, diff: &str) -> Diagnostic {
    let side = |mark| diff.lines().filter_map(move |line| line.strip_prefix(mark)).map(str::trim);
    let was_cut = side('-').any(|line| line.ends_with('…')) && side('+').any(|line| line.starts_with("| "));
    let was_answered = side('-').contains("ran") && side('+').contains("answered");
    let hidden = match (was_cut, was_answered) {
        (true, _) => Some(Cause::new("a snapshot in format 1 hid this part of the trace")),
        (_, true) => {
            Some(Cause::new("either the call no longer runs, or a snapshot in format 1 had `ran` for `answered`"))
        }
        _ => None,
    };
    RULE.says(format!("the trace differs from {file}")).showing("diff", diff).because(hidden)
}

pub(crate) fn unsteady(run: usize, diff: &str) -> Diagnostic {
    RULE.says(format!("run {run} gave another trace than the runs before it"))
        .showing("diff", diff)
        .help("if it is only a hook's own words that vary, set `hook_text = false`")
}

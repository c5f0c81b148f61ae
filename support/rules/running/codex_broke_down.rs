use itertools::Itertools;

use crate::{
    domain::{journal::Journal, text},
    rules::{Diagnostic, Evidence, causes, declaration::broken_config, table::mishaps},
    spec::wording,
};

rule! {
    /// Codex exited, hung, refused a request or broke its protocol.
    ///
    /// The diagnostic has the end of its stderr, or the terminal's last screen.
    id: "codex-broke-down",
    level: Error(Codex),
    help: "if Codex's words name a file of yours, correct it; `--keep` leaves the whole sandbox to look into",
    check: check,
}

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let is_told = wording::has_no_thread(evidence.journal)
        || !super::hook_hangs::unended(evidence).is_empty()
        || mishaps::has_outlasted_the_run(evidence.journal);
    let Some(breakdown) = evidence.journal.breakdown.as_ref().filter(|_| !is_told) else { return Vec::new() };
    let (message, more) = breakdown.what.split_once('\n').unwrap_or((&breakdown.what, ""));
    let found = RULE.says(message).showing("detail", more).following_from(Some(broken_config::REFUSED.into()));
    vec![with_last_words(found, evidence.journal)]
}

pub(crate) fn with_last_words(diagnostic: Diagnostic, journal: &Journal) -> Diagnostic {
    match journal.turns.last().map(|log| log.screen.trim()).filter(|screen| !screen.is_empty()) {
        Some(screen) => diagnostic.showing("screen", screen),
        None => {
            // Codex logs each call that a table's lock stops.
            let is_about_a_lock = |line: &str| journal.table.is_some() && wording::is_a_logged_refusal(line);
            let said =
                text::without_colours(&journal.stderr_tail).lines().filter(|line| !is_about_a_lock(line)).join("\n");
            diagnostic.showing("Codex's stderr", causes::both_ends(&said))
        }
    }
}

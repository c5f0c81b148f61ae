use itertools::Itertools;

use crate::{
    domain::{
        handler::{Handler, Layer, State},
        journal::Journal,
    },
    rules::{Cause, Diagnostic, Evidence, causes},
};

rule! {
    /// A hook has no trust, or has changed since it got trust, and Codex skips it in silence.
    ///
    /// Trust is stored for a hook's place in its file, and for its text. On newer releases it covers all files of a
    /// plugin too, so a plugin that writes into its own folder loses it.
    id: "untrusted",
    level: Error(Untrusted),
    help: "start Codex, type /hooks, and trust it",
    check: check,
}

pub(crate) const REVIEW: &str = "start Codex, type /hooks, and";
/// The key that all hooks share when their plugin changes under them.
pub(crate) const LOST: &str = "lost trust";

fn check(evidence: &Evidence) -> Vec<Diagnostic> {
    let untrusted = evidence.hooks().filter(|handler| matches!(handler.state, State::Untrusted | State::Modified));
    let from_the_start = untrusted.map(|handler| RULE.caused(handler, "is not trusted", of(handler, evidence.journal)));
    let on_the_way = evidence.trace.lost.iter().map(|handler| {
        let cause = causes::state_of(handler, evidence.journal);
        RULE.about(handler, "lost its trust during the run").keyed(LOST).because(cause)
    });
    from_the_start.chain(on_the_way).collect()
}

pub(crate) fn of(handler: &Handler, journal: &Journal) -> Cause {
    const NAMED: usize = 5;
    let (review, changes) = (&handler.review, &journal.plugin_changes);
    let (store, is_modified) = (&review.origin, handler.state == State::Modified);
    if is_modified && handler.source == Layer::Plugin && !changes.is_empty() {
        let more = if changes.len() > NAMED { format!(" and {} more", changes.len() - NAMED) } else { String::new() };
        let files = changes.iter().take(NAMED).join(", ");
        return Cause::with(
            format!("it is modified: {files}{more} changed in the plugin's folder after trust was given"),
            "a plugin must write to PLUGIN_DATA only",
        );
    }
    let text = if is_modified && review.fits_its_hash {
        let newest = review.newest_file.iter().map(|file| format!(" (the newest is {})", file.display())).join("");
        format!(
            "it is modified: its plugin's files have changed since they got the `trusted_content_hash` in {store}{newest}"
        )
    } else if review.is_trusted_elsewhere {
        format!(
            "it is not trusted in this place: `hooks.state` in {store} trusts the same hook only in another file, or at \
             another position"
        )
    } else if is_modified {
        format!("it is modified: it no longer fits its `trusted_hash` under `hooks.state` in {store}")
    } else {
        format!("it is untrusted: `hooks.state` in {store} has no trust for it, so Codex skips it in silence")
    };
    Cause::with(text, format!("{REVIEW} trust it{}", if is_modified { " again" } else { "" }))
}
